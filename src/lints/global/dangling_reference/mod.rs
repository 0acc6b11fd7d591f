mod assembly;
mod dropped_function;

use rustc_hash::FxHashSet;

use crate::lints::Findings;
use crate::llvm::{Global, Linkage, Value};
use crate::report::{Finding, Trace, quoted};
use crate::subject::Subject;

lint! {
    /// Assembly, metadata, a comdat or a block address that outlives the symbol it names.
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
    ///
    /// ## Fix
    ///
    /// Mark what assembly names with `__attribute__((used))`, or pass it as an operand. In IR,
    /// add the global to `llvm.compiler.used`.
    "global-dangling-reference", Error,
    [Module(assembly::check), Module(check_associations), Module(check_comdats), Module(check_block_addresses), Program(dropped_function::check)]
}

fn check_associations(subject: &Subject, findings: &mut Findings) {
    let is_orphaned = |global: &Global| global.association().is_some_and(|node| node.operand(0).is_none());
    for global in subject.module.globals().filter(is_orphaned).filter(|&global| subject.is_live(global)) {
        findings.add(
            Finding::new(format!(
                "the global that {} is `!associated` with has been deleted",
                quoted(&global.name())
            ))
            .symbol(global.name())
            .at(subject.site_of(global))
            .blame(subject.setting.history.and_then(|history| history.remover_of_associate(global)))
            .fails_in([global.name()])
            .help("add the associated global to `llvm.compiler.used`"),
        );
    }
}

fn check_comdats(subject: &Subject, findings: &mut Findings) {
    if subject.triple().format != "coff" {
        return;
    }
    let mut reported = FxHashSet::default();
    for member in subject.module.globals() {
        let Some(comdat) = member.comdat().filter(|comdat| {
            comdat
                .leader(subject.module)
                .is_none_or(|leader| leader.object().and_then(Global::comdat) != Some(*comdat))
        }) else {
            continue;
        };
        if subject.is_final() && subject.is_live(member) && reported.insert(comdat) {
            let members = subject.module.globals().filter(|other| other.comdat() == Some(comdat));
            findings.add(
                Finding::new(format!("{} is in a COFF comdat whose leader {} is gone", quoted(&member.name()), quoted(&comdat.name())))
                    .symbol(comdat.name())
                    .at(subject.site_of(member))
                    .blame(subject.remover_of(&comdat.name()))
                    .fails_in(members.map(|member| member.name()))
                    .help("keep the leader with `__attribute__((used))` or `llvm.compiler.used`, or take the other members out of the comdat"),
            );
        }
    }
}

fn check_block_addresses(subject: &Subject, findings: &mut Findings) {
    let unemitted =
        subject.module.functions().filter(|function| function.linkage() == Linkage::AvailableExternally);
    for function in unemitted.filter(|_| subject.is_final()) {
        let addresses = function.blocks().filter_map(|block| block.address());
        for holder in holders(addresses.collect()).into_iter().filter(|&holder| subject.is_live(holder)) {
            findings.add(
                Finding::new(format!(
                    "{} holds the address of a label in {}, whose body is not emitted",
                    quoted(&holder.name()),
                    quoted(&function.name())
                ))
                .symbol(holder.name())
                .at(subject.site_of(if holder.position().is_some() { holder } else { *function }))
                .fails_in([holder.name()])
                .trace(Trace::Lint)
                .help("make the function `static inline`, so that its body is emitted here"),
            );
        }
    }
}

/// The globals whose initializers or bodies mention these constants.
fn holders(mut pending: Vec<Value>) -> Vec<Global> {
    let (mut holders, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        let value =
            value.as_instruction().and_then(|user| user.function()).map_or(value, |function| **function);
        if seen.insert(value) {
            match value.as_global() {
                Some(holder) => holders.push(holder),
                None => pending.extend(value.users()),
            }
        }
    }
    holders
}
