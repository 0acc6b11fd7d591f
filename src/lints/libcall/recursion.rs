use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{advice, finding_at};
use crate::analysis::{SourceLanguage, walk};
use crate::facts::Libcalls;
use crate::facts::libcalls::{CallOrigin, LibraryCall};
use crate::link::{Link, Program};
use crate::lints::spelling::no_builtin;
use crate::lints::{Check, ProgramFindings};
use crate::llvm::quoted;

lint! {
    /// A library function that compiles into a call to itself, by any path.
    ///
    /// The optimiser or the backend recognises the body of `memset`, or of its helper, as a
    /// `memset`. The stack overflows; or a later pass sees the endless recursion and leaves a
    /// function with no body. The path may lead through helpers, aliases and other input files.
    ///
    /// Recursion that the programmer wrote is not reported, nor is a path through a `cold` or
    /// `noreturn` call, such as an error report. A function that has the name of a mathematical one,
    /// but another signature, gets a warning.
    ///
    /// ## Example
    ///
    /// `copy.c`:
    /// ```c
    /// struct chunk { char bytes[512]; };
    /// void *memcpy(void *to, const void *from, unsigned long size) {
    ///   for (unsigned long i = 0; i < size / sizeof(struct chunk); i++)
    ///     ((struct chunk *)to)[i] = ((const struct chunk *)from)[i];
    ///   return to;
    /// }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -ffreestanding -c -emit-llvm copy.c
    /// irlint copy.bc
    /// ```
    /// ```text
    /// copy.c:4:31: error: `memcpy` ends up calling itself: the backend will lower `llvm.memcpy.p0.p0.i64` to a call to `memcpy` [libcall-recursion]
    ///   |
    /// 4 |     ((struct chunk *)to)[i] = ((const struct chunk *)from)[i];
    ///   |                               ^
    ///   |
    ///   = note: in `memcpy`, in copy.bc
    ///   = help: write it as a loop over bytes and compile with `-fno-builtin`; no flag or attribute stops this call for a struct copy or a builtin
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program links, and dies when its stack is full.
    ///
    /// `main.c`:
    /// ```c
    /// void *memcpy(void *, const void *, unsigned long);
    /// char from[512], to[512];
    /// int main(void) { memcpy(to, from, sizeof to); }
    /// ```
    /// ```sh
    /// clang -fno-builtin main.c copy.bc && ./a.out
    /// ```
    /// ```text
    /// Segmentation fault
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile the function and all its helpers with `-fno-builtin`, or in Rust under `#![no_builtins]`.
    /// That stops only the optimiser, so also write them without struct copies, builtins and the operation
    /// that they implement.
    ///
    /// ```diff
    /// -  for (unsigned long i = 0; i < size / sizeof(struct chunk); i++)
    /// -    ((struct chunk *)to)[i] = ((const struct chunk *)from)[i];
    /// +  for (unsigned long i = 0; i < size; i++)
    /// +    ((char *)to)[i] = ((const char *)from)[i];
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang's manual page](https://clang.llvm.org/docs/CommandGuide/clang.html), on `-ffreestanding`
    /// - [`LoopIdiomRecognize.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Transforms/Scalar/LoopIdiomRecognize.cpp), which spares a function only if it has the library's name
    "libcall-recursion", Error, [Emitted(&Check::Program(super::NEEDS, check))]
}

/// A function's name, with its unit if no other unit sees it.
type Name<'a> = (&'a str, Option<usize>);

struct LinkedCallGraph<'l, 'a> {
    link: &'l Link<'a>,
    graph: DiGraph<&'a str, ()>,
    nodes: FxHashMap<Name<'a>, NodeIndex>,
    local: FxHashSet<(&'a str, usize)>,
}

impl<'l, 'a> LinkedCallGraph<'l, 'a> {
    fn new(link: &'l Link<'a>) -> Self {
        let mut this =
            Self { link, graph: DiGraph::new(), nodes: FxHashMap::default(), local: FxHashSet::default() };
        for &(unit, facts) in &link.units {
            this.local.extend(facts.get::<Libcalls>().local_names.iter().map(|name| (name.as_str(), unit)));
        }
        for &(unit, facts) in &link.units {
            let written = facts
                .get::<Libcalls>()
                .graph
                .iter()
                .flat_map(|calls| calls.callees.iter().map(|callee| (&calls.caller, callee)));
            let made = facts
                .get::<Libcalls>()
                .calls
                .iter()
                .filter(|call| call.may_close_cycle)
                .filter_map(|call| Some((call.site.function.as_ref()?, &call.symbol)));
            for (caller, callee) in written.chain(made) {
                if this.is_linked(caller, unit) {
                    let (caller, callee) = (this.node(caller, unit), this.callee(callee, unit));
                    this.graph.add_edge(caller, callee, ());
                }
            }
        }
        this
    }

    /// False for a weak definition that another unit overrides.
    fn is_linked(&self, name: &str, unit: usize) -> bool {
        self.local.contains(&(name, unit)) || self.link.definer(name).is_none_or(|definer| definer == unit)
    }

    fn node(&mut self, name: &'a str, unit: usize) -> NodeIndex {
        let key = (name, self.local.contains(&(name, unit)).then_some(unit));
        *self.nodes.entry(key).or_insert_with(|| self.graph.add_node(name))
    }

    fn callee(&mut self, name: &'a str, unit: usize) -> NodeIndex {
        let is_local = self.local.contains(&(name, unit));
        self.node(if is_local { name } else { self.link.referent(name, unit) }, unit)
    }

    /// For each function that `start` reaches, its caller on a shortest path.
    fn paths_from(&self, start: NodeIndex) -> FxHashMap<NodeIndex, NodeIndex> {
        let mut search = walk([start], |caller| self.graph.neighbors(caller));
        let reached: Vec<_> = search.by_ref().collect();
        reached.into_iter().filter_map(|node| Some((node, search.path_back_from(node).nth(1)?))).collect()
    }
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    for link in
        program.links_with(|libcalls: &Libcalls| libcalls.calls.iter().any(|call| call.may_close_cycle))
    {
        check_link(program, link, findings);
    }
}

#[inline(never)]
fn check_link(program: &Program, link: &Link, findings: &mut ProgramFindings) {
    let defined: FxHashMap<_, _> = link
        .units
        .iter()
        .flat_map(|(_, facts)| &facts.get::<Libcalls>().definitions)
        .map(|definition| (definition.name.as_str(), definition.is_standard))
        .collect();
    let calls = link
        .units
        .iter()
        .flat_map(|&(unit, facts)| facts.get::<Libcalls>().calls.iter().map(move |call| (unit, call)));
    let may_return = |unit, symbol| defined.contains_key(symbol) || link.referent(symbol, unit) != symbol;
    let closers: Vec<_> = calls
        .filter(|(unit, call)| call.may_close_cycle && may_return(*unit, call.symbol.as_str()))
        .collect();
    if closers.is_empty() {
        return;
    }
    let mut calls = LinkedCallGraph::new(link);
    let components = kosaraju_scc(&calls.graph).into_iter().enumerate();
    let component: FxHashMap<_, _> =
        components.flat_map(|(index, nodes)| nodes.into_iter().map(move |node| (node, index))).collect();
    let (mut paths, mut reported) = (FxHashMap::default(), FxHashSet::default());
    for (unit, call) in closers {
        let Some(caller) = call.site.function.as_deref().filter(|caller| calls.is_linked(caller, unit))
        else {
            continue;
        };
        let (caller, callee) = (calls.node(caller, unit), calls.callee(&call.symbol, unit));
        if component.get(&caller) == component.get(&callee) && reported.insert((caller, callee)) {
            let callers = paths.entry(callee).or_insert_with(|| calls.paths_from(callee));
            let backwards = std::iter::successors(Some(caller), |node| callers.get(node).copied());
            let path: Vec<_> = backwards.map(|node| calls.graph[node]).collect();
            let message =
                format!("`{0}` ends up calling itself: {1} `{0}`", call.symbol, advice::cause(call));
            let mut finding = finding_at(call, message).help(help(call, program.units[unit].language));
            // Such a function does not serve as the library's, so it goes wrong only if the program calls it.
            if is_math(call) && defined.get(call.symbol.as_str()) == Some(&false) {
                finding = finding.uncertain().note("its signature is not that of the library's function");
            }
            findings.add_in(
                unit,
                if path.len() > 1 { finding.note(describe(&path, &call.symbol)) } else { finding },
            );
        }
    }
}

/// Whether the backend makes it of an intrinsic that stands for a function of the math library.
fn is_math(call: &LibraryCall) -> bool {
    let is_from_intrinsic = call.operation.as_ref().is_some_and(|operation| operation.starts_with("llvm."));
    is_from_intrinsic && !call.symbol.starts_with('_') && !advice::is_memory_function(&call.symbol)
}

/// `backwards` runs from the last caller to the library function.
fn describe(backwards: &[&str], symbol: &str) -> String {
    const SHOWN: usize = 4;
    let mut steps: Vec<_> = backwards.iter().rev().copied().chain([symbol]).collect();
    let hidden = steps.len().saturating_sub(2 * SHOWN + 1);
    steps.drain(SHOWN.min(steps.len())..(SHOWN + hidden).min(steps.len()));
    let mut steps: Vec<_> = steps.into_iter().map(quoted).collect();
    if hidden > 0 {
        steps.insert(SHOWN, format!("{hidden} more"));
    }
    format!("the path is {}", steps.join(" -> "))
}

fn help(call: &LibraryCall, language: SourceLanguage) -> String {
    let rewrite = format!("write `{}` without the operation that it implements", call.symbol);
    match advice::avoid(call, language) {
        Some(_) if call.origin == CallOrigin::Pass && !call.is_standard => {
            "take \"alloc-variant-zeroed\" off the allocator's declaration in this module".to_owned()
        }
        Some(avoid) => avoid,
        // An operator becomes this call whatever the flags.
        None => match no_builtin(language, "-fno-builtin").filter(|_| is_math(call)) {
            Some(flag) => format!("{rewrite}; if it only calls another library function, {flag}"),
            None => format!("{rewrite}; no flag stops this call"),
        },
    }
}
