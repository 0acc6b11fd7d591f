use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::{Cause, Suspect};
use crate::lints::Findings;
use crate::lints::backend::report_rejections;
use crate::llvm::{Global, Linkage, Opcode, Triple, TypeKind, Value};
use crate::report::{Finding, Trace, quoted};
use crate::subject::Subject;

lint! {
    /// An initializer, alias, section, comdat or thread-local that the target cannot emit.
    ///
    /// Examples are a cycle of initializers on NVPTX, an initial value for AMDGPU work-group
    /// memory, a cast that no relocation expresses, an ELF section name or a comdat on Mach-O, and
    /// a thread-local on BPF. Each unusual global is given to the real backend, whose message
    /// the finding quotes.
    ///
    /// ## Example
    ///
    /// `list.ll`:
    /// ```llvm
    /// target triple = "nvptx64-nvidia-cuda"
    /// @free_list = global ptr @free_list
    /// ```
    /// ```sh
    /// irlint list.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Set such a value at run time, or leave out for this target what it lacks.
    "global-unemittable", Error, [Module(check), Module(check_thread_locals)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    if !subject.is_final() {
        return;
    }
    let (triple, mut walked) = (subject.triple(), FxHashSet::default());
    // One function stands for all those placed like it: compiling each would cost a whole backend.
    let mut placed_alike: FxHashMap<_, Vec<Global>> = FxHashMap::default();
    let placement = |function: Global| {
        (function.section().into_owned(), function.comdat().map(|comdat| comdat.selects_any()))
    };
    let mut suspects = Vec::new();
    for global in subject.module.globals().filter(|global| global.is_emitted() && !is_bookkeeping(*global)) {
        let is_function = global.as_function().is_some();
        let is_odd = has_odd_placement(global, triple)
            || has_odd_name(global, triple)
            || (!is_function
                && (has_odd_kind(global, triple) || has_odd_operands(subject, global, &mut walked)));
        if is_odd && subject.is_live(global) {
            let alike = (is_function && !has_odd_name(global, triple))
                .then(|| placed_alike.entry(placement(global)).or_default());
            suspects.extend(
                alike.as_ref().is_none_or(|alike| alike.is_empty()).then_some(Suspect::Definition(global)),
            );
            alike.into_iter().for_each(|alike| alike.push(global));
        }
    }
    for culprit in subject.backend.culprits(&suspects) {
        let (Suspect::Definition(global), Some(reason)) = (culprit.suspect, culprit.outcome.rejection())
        else {
            continue;
        };
        // A function's code, and a clash of names, are for other lints.
        let at_fault = match global.as_function() {
            _ if reason.contains("already defined") || reason.contains("Associative COMDAT") => continue,
            Some(_) if has_odd_name(global, triple) && reason.contains("Symbol name") => vec![global],
            Some(_) if ["section", "comdat"].iter().any(|word| reason.to_lowercase().contains(word)) => {
                placed_alike.get(&placement(global)).cloned().unwrap_or(vec![global])
            }
            Some(_) => continue,
            // A name that the initializer mentions is for its own global to answer for.
            None if reason.contains("Symbol name") && !has_odd_name(global, triple) => continue,
            None => vec![global],
        };
        for global in at_fault {
            findings.add(
                Finding::new(format!("{} cannot be emitted for {}", quoted(&global.name()), triple.text))
                    .symbol(global.name())
                    .at(subject.site_of(global))
                    .note(format!("LLVM: {reason}"))
                    .fails_in([global.name()])
                    .trace(Trace::Compile)
                    .help(help(global, reason, triple)),
            );
        }
    }
}

fn check_thread_locals(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let Cause::ThreadLocal(name) = &rejection.cause else { return None };
        let message =
            format!("{} is thread-local, which {} does not support", quoted(name), subject.triple().text);
        Some(
            Finding::new(message)
                .symbol(name)
                .fails_in([name])
                .help("make it an ordinary variable, or an array with an element for each thread"),
        )
    });
}

/// Whether it only talks to LLVM, as `llvm.used` does.
fn is_bookkeeping(global: Global) -> bool {
    global.section() == "llvm.metadata"
        || (global.is_reserved() && !global.name().starts_with("llvm.global_"))
}

fn has_odd_placement(global: Global, triple: &Triple) -> bool {
    let section = global.section();
    let has_content = || global.initializer().is_none_or(|value| !value.is_zero() && !value.is_undefined());
    let odd_section = match triple.format {
        _ if section.is_empty() => false,
        "elf" => triple.lacks_runtime() && global.is_variable() || (section.contains("bss") && has_content()),
        "coff" => false,
        _ => true,
    };
    let odd_comdat = global.comdat().is_some_and(|comdat| {
        triple.format != "coff" && (!matches!(triple.format, "elf" | "wasm") || !comdat.selects_any())
    });
    odd_section || odd_comdat
}

/// PTX cannot quote a name, and the backend mends only those of local symbols.
fn has_odd_name(global: Global, triple: &Triple) -> bool {
    triple.family == "nvvm"
        && !global.is_local()
        && !global.is_reserved()
        && global.name().contains(|c: char| !c.is_ascii_alphanumeric() && !"_$.@\u{1}".contains(c))
}

fn has_odd_kind(global: Global, triple: &Triple) -> bool {
    let is_restricted = triple.lacks_runtime() || !matches!(triple.format, "elf" | "macho" | "coff");
    let is_plain_variable =
        global.is_variable() && !global.is_thread_local() && global.linkage() != Linkage::Appending;
    let has_special_space = global.address_space() > u32::from(triple.is_gpu());
    (is_restricted && !is_plain_variable)
        || has_special_space
        || (global.is_ifunc() && triple.format != "elf")
        || (global.linkage() == Linkage::Appending && !global.is_reserved())
        || (global.is_alias()
            && global.object().is_none_or(|object| !object.is_emitted() || object.is_common()))
        || (triple.format != "elf" && global.is_common() && global.alignment() > 32)
}

/// Whether the initializer or aliasee is more than numbers and plain addresses.
fn has_odd_operands<'m>(
    subject: &Subject<'m>,
    global: Global<'m>,
    walked: &mut FxHashSet<Value<'m>>,
) -> bool {
    if let Some(data) = global.initializer().filter(|value| value.is_plain_data()) {
        return data.ty().kind() == TypeKind::TargetSpecific;
    }
    let word = TypeKind::Integer { bits: subject.module.pointer_bits() };
    let is_address_of = |value: Option<Value>, wanted: &dyn Fn(Value) -> bool| {
        let address = value
            .filter(|value| value.expression() == Some(Opcode::LLVMPtrToInt))
            .and_then(|value| value.operand(0));
        address.is_some_and(|address| {
            wanted(address.operand(0).filter(|_| address.expression().is_some()).unwrap_or(address))
        })
    };
    // The distance from the table itself, or from a label, is an ordinary relative pointer.
    let is_relative = |value: Value| {
        value.expression() == Some(Opcode::LLVMSub)
            && is_address_of(value.operand(1), &|base| {
                base == *global || base.block_address_function().is_some()
            })
    };
    let mut pending: Vec<_> = global.operands().collect();
    while let Some(value) = pending.pop() {
        let is_odd = match value.expression() {
            _ if value.as_global().is_some() || value.block_address_function().is_some() => {
                let is_label = value.as_global().is_none();
                if subject.triple().lacks_runtime() || (is_label && subject.triple().format == "wasm") {
                    return true;
                }
                continue;
            }
            // A signed pointer, which is everyday on AArch64, or the like.
            None if matches!(value.ty().kind(), TypeKind::Pointer { .. }) => {
                !value.is_plain_data() && subject.triple().family != "aarch64"
            }
            None | Some(Opcode::LLVMGetElementPtr) => false,
            Some(Opcode::LLVMIntToPtr) => !value.operands().all(Value::is_plain_data),
            Some(Opcode::LLVMPtrToInt) => value.ty().kind() != word,
            Some(Opcode::LLVMTrunc)
                if value.ty().kind() == (TypeKind::Integer { bits: 32 })
                    && value.operand(0).is_some_and(is_relative)
                    && !subject.triple().lacks_runtime() =>
            {
                continue;
            }
            Some(_) => true,
        };
        if is_odd {
            walked.clear();
            return true;
        }
        pending.extend(value.operands().filter(|operand| {
            !operand.is_plain_data()
                && (operand.as_global().is_some()
                    || subject.triple().lacks_runtime()
                    || walked.insert(*operand))
        }));
    }
    false
}

fn help(global: Global, reason: &str, triple: &Triple) -> &'static str {
    let says = |word: &str| reason.to_lowercase().contains(word);
    match () {
        () if says("circular") => "break the cycle: start one pointer as null, and set it at run time",
        () if says("section") && triple.format == "macho" => {
            "name the section as Mach-O does: `__SEGMENT,__section`, each part at most 16 characters"
        }
        () if says("section") => "put it in a section that can hold its content",
        () if says("symbol name") => {
            "name it with letters, digits, `_` and `$` alone, or give it internal linkage"
        }
        () if says("common") || global.is_common() => {
            "give the variable an ordinary definition, as `-fno-common` does"
        }
        () if says("comdat") => "take it out of the comdat; weak linkage alone merges the copies",
        () if !global.is_variable() => {
            "refer to the aliased global directly, or define a function that forwards to it"
        }
        () if global.is_thread_local() => "make it an ordinary variable",
        () if says("address space") || says("addrspace") => {
            "leave it without an initial value (`poison`), and set it at run time"
        }
        () => "give it a plain initial value, and compute the real one at run time",
    }
}
