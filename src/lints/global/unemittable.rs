use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ModuleContext;
use crate::analysis::walk;
use crate::backend::{Backend, ModulePart, Rejection};
use crate::lints::{Findings, Rank};
use crate::llvm::quoted;
use crate::llvm::{Diagnostic, Global, Linkage, Opcode, Topic, Triple, TypeKind, Value};
use crate::model::{BlameMethod, Finding};

lint! {
    /// An initializer, alias, section, comdat or thread-local that the target cannot emit.
    ///
    /// The Verifier knows nothing of object formats, so the compile fails only when the backend writes the
    /// global out. Its message often does not name the global.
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
    /// ```text
    /// list.ll: error: `free_list` cannot be emitted for nvptx64-nvidia-cuda [global-unemittable]
    ///  |
    ///  = note: LLVM: Circular dependency found in global variable set
    ///  = help: break the cycle: start one pointer as null, and set it at run time
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc list.ll
    /// ```
    /// ```text
    /// LLVM ERROR: Circular dependency found in global variable set
    /// ```
    ///
    /// ## Fix
    ///
    /// Set such a value at run time, or leave out for this target what it lacks.
    ///
    /// ```diff
    /// -@free_list = global ptr @free_list
    /// +@free_list = global ptr null
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`NVPTXAsmPrinter.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/NVPTX/NVPTXAsmPrinter.cpp), which orders the initializers
    "global-unemittable", Error, [Final(check), Rejection(Rank::Operand, describe_thread_local)]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let (triple, mut plain) = (cx.triple(), FxHashSet::default());
    // One function stands for all those placed like it: compiling each would cost a whole backend.
    let mut placed_alike: FxHashMap<_, Vec<Global>> = FxHashMap::default();
    let placement = |function: Global| {
        (function.section().into_owned(), function.comdat().map(|comdat| comdat.selects_any()))
    };
    let mut suspects = Vec::new();
    for global in cx.module.globals().filter(|global| global.is_emitted() && !is_bookkeeping(*global)) {
        let is_function = global.as_function().is_some();
        let is_odd = has_odd_placement(global, triple)
            || has_odd_name(global, triple)
            || (!is_function && (has_odd_kind(global, triple) || has_odd_operands(cx, global, &mut plain)));
        if is_odd && cx.is_live(global) {
            let mut is_first = true;
            if is_function && !has_odd_name(global, triple) {
                let alike = placed_alike.entry(placement(global)).or_default();
                is_first = alike.is_empty();
                alike.push(global);
            }
            suspects.extend(is_first.then_some(ModulePart::Definition(global)));
        }
    }
    for culprit in Backend::of(cx).culprits(&suspects) {
        let (ModulePart::Definition(global), reason) = (culprit.suspect, &culprit.diagnostic) else {
            continue;
        };
        let is_function = global.as_function().is_some();
        // A function's code and a clash of names are for other lints, and a name that an
        // initializer mentions is for its own global to answer for.
        let at_fault = match () {
            () if reason.mentions(Topic::Redefinition) || reason.mentions(Topic::ComdatLeader) => None,
            () if reason.mentions(Topic::SymbolName) => has_odd_name(global, triple).then(|| vec![global]),
            () if !is_function => Some(vec![global]),
            () if reason.mentions(Topic::Section) || reason.mentions(Topic::Comdat) => {
                Some(placed_alike.get(&placement(global)).cloned().unwrap_or(vec![global]))
            }
            () => None,
        };
        if at_fault.is_none() {
            Backend::of(cx).suspect_module(reason);
        }
        for global in at_fault.unwrap_or_default() {
            findings.add(
                Finding::new(format!("{} cannot be emitted for {}", quoted(&global.name()), triple.text))
                    .symbol(global.name())
                    .at(cx.site_of(global))
                    .note(format!("LLVM: {reason}"))
                    .fails_in([global.name()])
                    .blame_by(BlameMethod::Recompile)
                    .help(help(global, reason, triple)),
            );
        }
    }
}

fn describe_thread_local<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let mut globals = rejection.instruction()?.inputs().filter_map(Value::as_global);
    let name = globals.find(|global| global.is_thread_local())?.name();
    let message = format!("{} is thread-local, which {} does not support", quoted(&name), cx.triple().text);
    Some(
        Finding::new(message)
            .symbol(&*name)
            .fails_in([name])
            .help("make it an ordinary variable, or an array with an element for each thread"),
    )
}

/// Whether it only talks to LLVM, as `llvm.used` does.
fn is_bookkeeping(global: Global) -> bool {
    global.section() == "llvm.metadata" || (global.is_reserved() && !global.name_starts_with("llvm.global_"))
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
    triple.intrinsic_prefix == "nvvm"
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
        || (triple.format == "xcoff" && global.has_attribute_where(|_| true))
        || (global.is_ifunc() && triple.format != "elf")
        || (global.linkage() == Linkage::Appending && !global.is_reserved())
        || (global.is_alias()
            && global.object().is_none_or(|object| !object.is_emitted() || object.is_common()))
        || (triple.format != "elf" && global.is_common() && global.alignment() > 32)
}

/// Whether the initializer or aliasee is more than numbers and plain addresses. `plain` keeps the
/// constants that are known not to be, since initializers share them.
fn has_odd_operands<'m>(
    cx: &ModuleContext<'m>,
    global: Global<'m>,
    plain: &mut FxHashSet<Value<'m>>,
) -> bool {
    if let Some(data) = global.initializer().filter(|value| value.is_constant_data()) {
        return data.ty().kind() == TypeKind::TargetSpecific;
    }
    let word = TypeKind::Integer { bits: cx.module.pointer_bits() };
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
    let is_address = |value: Value| value.as_global().is_some() || value.block_address_function().is_some();
    let is_short_relative = |value: Value| {
        value.expression() == Some(Opcode::LLVMTrunc)
            && value.ty().kind() == (TypeKind::Integer { bits: 32 })
            && value.operand(0).is_some_and(is_relative)
            && !cx.triple().lacks_runtime()
    };
    let is_odd = |value: Value| match value.expression() {
        _ if is_address(value) => {
            let is_label = value.as_global().is_none();
            cx.triple().lacks_runtime() || (is_label && cx.triple().format == "wasm")
        }
        // A signed pointer, which is everyday on AArch64, or the like.
        None if matches!(value.ty().kind(), TypeKind::Pointer { .. }) => {
            !value.is_constant_data() && cx.triple().intrinsic_prefix != "aarch64"
        }
        None | Some(Opcode::LLVMGetElementPtr) => false,
        Some(Opcode::LLVMIntToPtr) => !value.operands().all(Value::is_constant_data),
        Some(Opcode::LLVMPtrToInt) => value.ty().kind() != word,
        Some(_) => !is_short_relative(value),
    };
    let known = &*plain;
    let parts = |value: Value<'m>| {
        let operands = (!is_address(value) && !is_short_relative(value)).then(|| value.operands());
        operands
            .into_iter()
            .flatten()
            .filter(|operand| !operand.is_constant_data() && !known.contains(operand))
    };
    let mut search = walk(global.operands(), parts);
    if search.any(is_odd) {
        return true;
    }
    let found: Vec<_> = search.found().filter(|&value| !is_address(value)).collect();
    plain.extend(found);
    false
}

fn help(global: Global, reason: &Diagnostic, triple: &Triple) -> &'static str {
    let says = |topic| reason.mentions(topic);
    match () {
        () if says(Topic::CircularInitializer) => {
            "break the cycle: start one pointer as null, and set it at run time"
        }
        () if says(Topic::Section) && triple.format == "macho" => {
            "name the section as Mach-O does: `__SEGMENT,__section`, each part at most 16 characters"
        }
        () if says(Topic::Section) => "put it in a section that can hold its content",
        () if says(Topic::SymbolName) => {
            "name it with letters, digits, `_` and `$` alone, or give it internal linkage"
        }
        () if says(Topic::CommonSymbol) || global.is_common() => {
            "give the variable an ordinary definition, as `-fno-common` does"
        }
        () if says(Topic::Comdat) => "take it out of the comdat; weak linkage alone merges the copies",
        () if !global.is_variable() => {
            "refer to the aliased global directly, or define a function that forwards to it"
        }
        () if global.is_thread_local() => "make it an ordinary variable",
        () if says(Topic::AddressSpace) => {
            "leave it without an initial value (`poison`), and set it at run time"
        }
        () => "give it a plain initial value, and compute the real one at run time",
    }
}
