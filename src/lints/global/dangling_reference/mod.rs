mod assembly;
mod dropped_function;

use rustc_hash::FxHashSet;

use crate::analysis::ModuleContext;
use crate::analysis::holders;
use crate::lints::{Check, Findings};
use crate::llvm::quoted;
use crate::llvm::{Global, Linkage};
use crate::model::{BlameMethod, Finding};

lint! {
    /// Assembly, metadata, a comdat or a block address that outlives the symbol it names.
    ///
    /// The optimiser cannot see such a reference, so it deletes or renames the symbol as if nothing needed
    /// it. The link then fails, or the backend crashes, with no word of the pass that did it.
    ///
    /// LLVM keeps a global alive for its uses, and these are not uses:
    ///
    /// - Module or inline assembly names a `static` that a pass has deleted or renamed, or that
    ///   ThinLTO has promoted to `NAME.llvm.HASH`. The link fails.
    /// - The target of `!associated` is deleted, which leaves a null operand. The backend crashes.
    /// - On COFF, the global that leads a comdat is deleted, and other members stay.
    /// - A block address points into an `available_externally` body, which is never emitted.
    /// - The AMDGPU backend drops a function whose features its GPU lacks. Its callers call null,
    ///   or fail to link. Callers that read an `__oclc_` constant are taken to check the GPU first.
    ///   If no kernel of the module leads to the caller, this is a warning.
    ///
    /// A deletion shows only while irlint watches the pipeline: afterwards, the name in the
    /// assembly is an ordinary undefined symbol.
    ///
    /// ## Example
    ///
    /// `stub.c`:
    /// ```c
    /// static int on_signal(int code) { return code + 40; }
    /// __asm__(".globl entry_stub; entry_stub: jmp on_signal");
    /// int first(void) { return on_signal(2); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -O2 -fpass-plugin="$(irlint --print-plugin)" -c stub.c
    /// ```
    /// ```text
    /// error: stub.c: module assembly refers to `on_signal`, which has been deleted [global-dangling-reference]
    ///   note: caused by the pass `inline`
    ///   help: mark it `__attribute__((used))`, or pass it to the assembly as an operand
    /// 1 error generated.
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// clang --target=x86_64-linux-gnu -O2 -c stub.c
    /// ld.lld -e entry_stub stub.o
    /// ```
    /// ```text
    /// undefined symbol: on_signal
    /// ```
    ///
    /// ## Fix
    ///
    /// Mark what assembly names with `__attribute__((used))`, or pass it as an operand. In IR,
    /// add the global to `llvm.compiler.used`.
    ///
    /// ```diff
    /// -static int on_signal(int code) { return code + 40; }
    /// +__attribute__((used)) static int on_signal(int code) { return code + 40; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `llvm.compiler.used` global variable](https://llvm.org/docs/LangRef.html#gv-llvmcompilerused)
    "global-dangling-reference", Error,
    [
        Emitted(&Check::Module(assembly::check_module)),
        Emitted(&Check::Module(assembly::check_inline)),
        Cause(check_associations),
        Final(check_comdats),
        Final(check_block_addresses),
        Program(dropped_function::NEEDS, dropped_function::check)
    ]
}

fn check_associations(cx: &ModuleContext, findings: &mut Findings) {
    let is_orphaned = |global: &Global| global.association().is_some_and(|node| node.operand(0).is_none());
    for global in cx.module.globals().filter(is_orphaned).filter(|&global| cx.is_live(global)) {
        findings.add(
            Finding::new(format!(
                "the global that {} is `!associated` with has been deleted",
                quoted(&global.name())
            ))
            .symbol(global.name())
            .at(cx.site_of(global))
            .blame(cx.compilation.history.and_then(|history| history.remover_of_associate(global)))
            .fails_in([global.name()])
            .help("add the associated global to `llvm.compiler.used`"),
        );
    }
}

const KEEP_LEADER: &str = "keep the leader with `__attribute__((used))` or `llvm.compiler.used`, \
                           or take the other members out of the comdat";

fn check_comdats(cx: &ModuleContext, findings: &mut Findings) {
    if cx.triple().format != "coff" {
        return;
    }
    let mut reported = FxHashSet::default();
    for member in cx.module.globals() {
        let Some(comdat) = member.comdat().filter(|comdat| {
            comdat
                .leader(cx.module)
                .is_none_or(|leader| leader.object().and_then(Global::comdat) != Some(*comdat))
        }) else {
            continue;
        };
        if cx.is_live(member) && reported.insert(comdat) {
            let members = cx.module.globals().filter(|other| other.comdat() == Some(comdat));
            let (name, leader) = (quoted(&member.name()), quoted(&comdat.name()));
            findings.add(
                Finding::new(format!("{name} is in a COFF comdat whose leader {leader} is gone"))
                    .symbol(comdat.name())
                    .at(cx.site_of(member))
                    .blame(cx.remover_of(&comdat.name()))
                    .fails_in(members.map(|member| member.name()))
                    .help(KEEP_LEADER),
            );
        }
    }
}

fn check_block_addresses(cx: &ModuleContext, findings: &mut Findings) {
    let unemitted =
        cx.module.functions().filter(|function| function.linkage() == Linkage::AvailableExternally);
    for function in unemitted {
        let addresses = function.blocks().filter_map(|block| block.address());
        for holder in addresses.flat_map(holders).filter(|&holder| cx.is_live(holder)) {
            findings.add(
                Finding::new(format!(
                    "{} holds the address of a label in {}, whose body is not emitted",
                    quoted(&holder.name()),
                    quoted(&function.name())
                ))
                .symbol(holder.name())
                .at(cx.site_of(if holder.position().is_some() { holder } else { *function }))
                .fails_in([holder.name()])
                .blame_by(BlameMethod::Relint)
                .help("make the function `static inline`, so that its body is emitted here"),
            );
        }
    }
}
