//! Target machines: what a subtarget can do, and running its backend.

use std::borrow::Cow;
use std::ffi::CStr;

use inkwell::llvm_sys::target_machine::LLVMOpaqueTargetMachine;
use inkwell::targets::TargetMachine;

use super::ffi::{self, Argument, Bytes, Receiver, collect};
use super::{Function, Instruction, Module, OwnedModule, Triple, Type};
use crate::model::to_text;
use crate::sys::Child;

view!(
    /// A target machine that a host, or a [`Machine`], owns.
    MachineView(LLVMOpaqueTargetMachine)
);

/// For the command; a host has done this already.
pub fn initialize_targets() {
    query!(irlint_initialize_targets());
}

/// That of the LLVM that the command has linked.
pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}

impl Triple {
    pub fn has_backend(&self) -> bool {
        self.knows_cpu("")
    }

    pub fn knows_cpu(&self, cpu: &str) -> bool {
        query!(irlint_knows_processor(self.text.as_str(), cpu, ""))
    }

    /// The features that the processor has by itself. None for one that is not known.
    pub fn features_of(&self, cpu: &str) -> Option<Vec<String>> {
        let mut features = Vec::new();
        let mut receive = |name: &[u8]| features.push(to_text(name).into_owned());
        let ask = || query!(irlint_processor_features(self.text.as_str(), cpu, Receiver(&mut receive)));
        self.knows_cpu(cpu).then(ask)?;
        Some(features)
    }

    /// Each feature of the target, with those that it directly implies.
    pub fn features(&self) -> Vec<(String, Vec<String>)> {
        let lines = collect(|out| query!(irlint_target_features(self.text.as_str(), out))).1;
        let split = |line: &str| {
            let mut names = line.split(' ').map(str::to_owned);
            Some((names.next()?, names.collect()))
        };
        lines.lines().filter_map(split).collect()
    }

    pub fn processors(&self) -> Vec<String> {
        let lines = collect(|out| query!(irlint_target_processors(self.text.as_str(), out))).1;
        lines.lines().map(str::to_owned).collect()
    }

    pub fn knows_feature(&self, feature: &str) -> bool {
        query!(irlint_knows_processor(self.text.as_str(), "", feature))
    }
}

impl<'m> MachineView<'m> {
    /// From 0 to 3.
    pub fn level(self) -> u32 {
        query!(irlint_machine_level(self))
    }

    pub fn triple(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_machine_triple(self)))
    }

    pub fn cpu(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_machine_cpu(self)))
    }

    pub fn features(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_machine_features(self)))
    }

    pub fn fits(self, triple: &Triple) -> bool {
        query!(irlint_machine_fits(self, triple.text.as_str()))
    }

    pub fn integrates_assembler(self) -> bool {
        query!(irlint_machine_integrates_assembler(self))
    }

    /// Whether the function's subtarget has registers for the type. LLVM aborts on a subtarget
    /// whose processor or features it refuses.
    pub fn has_registers_for(self, _: &Child, function: Function, ty: Type) -> bool {
        query!(irlint_type_is_legal(self, function, ty))
    }

    /// Whether the function's subtarget has an instruction for this arithmetic operation.
    pub fn has_instruction_for(self, _: &Child, instruction: Instruction) -> bool {
        instruction.function().is_some() && query!(irlint_operation_is_legal(self, instruction))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Processor<'a> {
    /// For functions that name none, and for what is outside any function.
    pub cpu: &'a str,
    /// The same for features.
    pub features: &'a str,
    /// These are added to each function's own, as by llc's `-mattr`.
    pub added_features: &'a str,
}

pub struct Machine {
    machine: TargetMachine,
    added_features: String,
}

impl Machine {
    /// None if the triple has no backend. `module` gives the ABI and the code model, and `host` all options.
    pub fn new(
        _: &Child,
        triple: &Triple,
        processor: Processor,
        level: u32,
        module: Option<Module>,
        host: Option<MachineView>,
    ) -> Option<Self> {
        let Processor { cpu, features, added_features } = processor;
        let features = [features, added_features].join(",");
        let features = features.trim_matches(',');
        let (triple, level) = (triple.text.as_str(), level.min(3));
        let view = query!(MachineView <- irlint_machine_new(module, host, triple, cpu, features, level))?;
        // SAFETY: the shim has just made it, and gives it away.
        let machine = unsafe { TargetMachine::new(view.raw()) };
        Some(Self { machine, added_features: added_features.to_owned() })
    }

    pub fn view(&self) -> MachineView<'_> {
        // SAFETY: the view borrows from the owner of the machine.
        unsafe { MachineView::from_raw(self.machine.as_mut_ptr()) }.expect("inkwell holds no null machine")
    }

    pub fn data_layout(&self) -> String {
        let layout = self.machine.get_target_data().get_data_layout();
        CStr::to_string_lossy(layout.as_str()).into_owned()
    }

    /// Gives the module this machine's triple and data layout, and adds the features, as llc does.
    pub fn adopt(&self, module: &mut OwnedModule, features: &str) {
        // SAFETY: the exclusive borrow shows that no view of the module is in use.
        unsafe { ffi::irlint_machine_adopt(self.view().raw(), module.view().raw(), Bytes::of(features)) }
    }

    /// Compiles the module to an object file, which is empty if the target has no object writer, or
    /// if `assemble` is false.
    /// `verify` checks the IR again after the backend's own passes, as llc does.
    /// LLVM aborts on what it cannot compile.
    pub fn emit(&self, mut module: OwnedModule, verify: bool, assemble: bool) -> Option<Vec<u8>> {
        self.adopt(&mut module, &self.added_features);
        let mut object = Vec::new();
        let mut receive = |bytes: &[u8]| object.extend(bytes);
        let (machine, out) = (self.view().raw(), Receiver(&mut receive).into_raw());
        // SAFETY: the module is ours, and is dropped afterwards; the closure outlives the call.
        unsafe {
            ffi::irlint_machine_emit(machine, module.view().raw(), verify, assemble, std::ptr::null(), out)
        }
        .then_some(object)
    }

    /// Compiles a module that is only borrowed, and so ruins it for every view. The child therefore
    /// ends here. `name_pass` first gets the description and the name of each pass.
    pub fn emit_in_place(
        &self,
        child: &Child,
        module: Module,
        mut name_pass: impl FnMut(String, String),
    ) -> ! {
        let mut description = None;
        let mut receive = |text: &[u8]| match description.take() {
            None => description = Some(to_text(text).into_owned()),
            Some(description) => name_pass(description, to_text(text).into_owned()),
        };
        let (machine, mut discard) = (self.view().raw(), |_: &[u8]| ());
        let (names, out) = (Receiver(&mut receive).into_raw(), Receiver(&mut discard).into_raw());
        // SAFETY: the closures outlive the call, and the process ends without looking at the module again.
        unsafe {
            ffi::irlint_machine_adopt(machine, module.raw(), Bytes::of(&self.added_features));
            ffi::irlint_machine_emit(
                machine,
                module.raw(),
                false,
                self.view().integrates_assembler(),
                &names,
                out,
            );
        }
        child.exit()
    }
}
