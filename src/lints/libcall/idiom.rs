use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::analysis::ModuleContext;
use crate::analysis::library::{is_restricted, library_name, no_builtin_attribute};
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::llvm::{Copier, Function, Instruction, LlvmAnalyses, OwnedModule, Pipeline, isolate};
use crate::model::{BlameMethod, Finding, Gap, Position, Site};
use crate::sys::{Child, Task};

lint! {
    /// A loop in a no-builtin function that an unguarded pass would turn into `strlen`, `wcslen`,
    /// `memset`, `memcpy` or `memmove`.
    ///
    /// A correct optimiser leaves such loops alone, so this is off by default. It shows where a
    /// faulty one would strike, and which loops depend on the flag.
    ///
    /// The lint gives a copy of the function, without its attributes, to LLVM's own `loop-idiom`.
    /// So a scan over 16-bit or 32-bit units counts only where `wchar_t` has that size, and
    /// `strlen` and `wcslen` need LLVM 21 or later.
    ///
    /// ## Example
    ///
    /// `clear.c`:
    /// ```c
    /// void clear(char *bytes, unsigned long size) {
    ///   for (unsigned long i = 0; i < size; i++)
    ///     bytes[i] = 0;
    /// }
    /// ```
    /// ```sh
    /// clang -g -O1 -fno-builtin -c -emit-llvm clear.c
    /// irlint -W libcall-idiom clear.bc
    /// ```
    /// ```text
    /// clear.c:3:14: warning: an unguarded pass would turn a loop in `clear` into a call to `memset` [libcall-idiom]
    ///   |
    /// 3 |     bytes[i] = 0;
    ///   |              ^
    ///   |
    ///   = note: in `clear`, in clear.bc
    ///   = help: keep the no-builtin flag on this file, or make an access in the loop `volatile`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing goes wrong with a correct optimiser. With a faulty one, or without the flag, a program that
    /// has no C library fails with "undefined symbol: memset".
    ///
    /// ## Fix
    ///
    /// None is needed while the flag stays. A `volatile` access keeps the loop under any optimiser.
    ///
    /// ```diff
    /// -void clear(char *bytes, unsigned long size) {
    /// +void clear(volatile char *bytes, unsigned long size) {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`LoopIdiomRecognize.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Transforms/Scalar/LoopIdiomRecognize.cpp), the pass that makes such calls
    "libcall-idiom", Allow, [Hazard(check)]
}

/// Brings a loop of any optimisation level into the form that `loop-idiom` expects.
const PREPARATION: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm,loop-rotate,licm),\
                           simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars),instcombine<no-verify-fixpoint>)";

#[derive(Serialize, Deserialize)]
struct Idiom {
    callee: String,
    position: Option<Position>,
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let is_wanted = |function: &Function| cx.compilation.focus.is_none_or(|name| function.is_named(name));
    let restricted =
        cx.module.functions().filter(|&function| function.is_emitted() && is_restricted(function));
    let functions: Vec<_> = restricted
        .filter(|function| is_wanted(function) && cx.get::<LlvmAnalyses>().has_loop(*function))
        .collect();
    const WHAT: &str = "which loops a pass could turn into calls";
    let task = Task::new("try `loop-idiom` on copies of no-builtin functions", 60);
    let results = isolate::map(task, &functions, |child, &function| idioms(child, cx, function), |_| ());
    for (function, result) in functions.into_iter().zip(results) {
        let idioms = match result {
            Ok(Ok(idioms)) => idioms,
            Ok(Err(problem)) => {
                return cx.gap(Gap::failure(WHAT, format!("this LLVM refuses irlint's pipeline: {problem}")));
            }
            Err(failure) => {
                cx.gap(failure.gap(WHAT).at(cx.site_of(*function)));
                continue;
            }
        };
        for Idiom { callee, position } in idioms {
            if no_builtin_attribute(function, &callee).is_some() {
                findings.add(
                    Finding::new(format!(
                        "an unguarded pass would turn a loop in {} into a call to `{callee}`",
                        quoted(&function.name())
                    ))
                    .symbol(callee)
                    .at(Site { position: position.or_else(|| function.position()), ..cx.site_of(*function) })
                    .blame_by(BlameMethod::Known)
                    .help("keep the no-builtin flag on this file, or make an access in the loop `volatile`"),
                );
            }
        }
    }
}

fn idioms<'m>(child: &Child, cx: &ModuleContext<'m>, function: Function<'m>) -> Result<Vec<Idiom>, String> {
    isolate::abort_on_errors(child, cx.module);
    let wchar_sizes = cx.module.flag("wchar_size").map_or(vec![2, 4], |bytes| vec![bytes as u32]);
    let each = wchar_sizes.into_iter().map(|wchar_bytes| {
        let mut copy = Copier::new(child, cx.module, false, &[*function]).finish();
        copy.detach_definition("irlint_subject");
        copy.remove_attributes(&["optnone", "optsize", "minsize"]);
        // A triple whose library has every function.
        copy.set_triple(if cx.module.pointer_bits() == 64 {
            "x86_64-unknown-linux-gnu"
        } else {
            "i386-unknown-linux-gnu"
        });
        copy.set_flag("wchar_size", wchar_bytes);
        rewrite(copy)
    });
    Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn rewrite(mut copy: OwnedModule) -> Result<Vec<Idiom>, String> {
    fn calls<'m>(module: &'m OwnedModule) -> impl Iterator<Item = Instruction<'m>> {
        module.view().functions().flat_map(Function::instructions).filter(|call| call.callee().is_some())
    }
    let run =
        |text, copy: &mut OwnedModule| Pipeline { text, plugins: &[] }.run(copy, None, |_| (), |_, ()| ());
    run(PREPARATION, &mut copy)?;
    let before: FxHashSet<_> = calls(&copy).map(|call| call.id()).collect();
    let guards =
        ["s", "-strlen", "-wcslen", "-memset", "-memcpy", "-memmove"].map(|rest| format!("no-builtin{rest}"));
    copy.remove_attributes(&guards.each_ref().map(String::as_str));
    run("function(loop(loop-idiom))", &mut copy)?;
    let added = calls(&copy).filter(|call| !before.contains(&call.id()));
    let position = |call: Instruction| {
        call.position()
            .or_else(|| call.block()?.successors().next()?.instructions().find_map(|first| first.position()))
    };
    Ok(added
        .filter_map(|call| {
            Some(Idiom { callee: library_name(call.callee()?)?.into_owned(), position: position(call) })
        })
        .collect())
}
