//! Target machines: what a subtarget can do, and running its backend.

use std::borrow::Cow;
use std::ffi::CStr;

use inkwell::llvm_sys::target_machine::LLVMOpaqueTargetMachine;
use inkwell::targets::TargetMachine;

use super::text::{Bytes, Sink, to_text};
use super::{Function, Instruction, Module, OwnedModule, Triple, Type};

view!(
    /// A target machine that a host, or a [`Machine`], owns.
    MachineView(LLVMOpaqueTargetMachine)
);

unsafe extern "C" {
    safe fn irlint_initialize_targets();
    safe fn irlint_knows_processor(triple: Bytes, cpu: Bytes, feature: Bytes) -> bool;
    safe fn irlint_machine_new(
        module: Option<Module>,
        host: Option<MachineView>,
        triple: Bytes,
        cpu: Bytes,
        features: Bytes,
        level: u32,
    ) -> Option<MachineView<'static>>;
    safe fn irlint_machine_level(machine: MachineView) -> u32;
    safe fn irlint_machine_triple<'m>(machine: MachineView<'m>) -> Bytes<'m>;
    safe fn irlint_machine_cpu<'m>(machine: MachineView<'m>) -> Bytes<'m>;
    safe fn irlint_machine_fits(machine: MachineView, triple: Bytes) -> bool;
    fn irlint_machine_adopt(machine: MachineView, module: Module, features: Bytes);
    safe fn irlint_type_is_legal(machine: MachineView, function: Function, ty: Type) -> bool;
    safe fn irlint_operation_is_legal(machine: MachineView, instruction: Instruction) -> bool;
    fn irlint_machine_emit(
        machine: MachineView,
        module: Module,
        verify: bool,
        pass_names: Option<&Sink>,
        out: Sink,
    ) -> bool;
}

/// For the command; a host has done this already.
pub fn initialize_targets() {
    irlint_initialize_targets();
}

impl Triple {
    pub fn has_backend(&self) -> bool {
        self.knows_cpu("")
    }

    pub fn knows_cpu(&self, cpu: &str) -> bool {
        irlint_knows_processor(Bytes::of(&self.text), Bytes::of(cpu), Bytes::default())
    }

    pub fn knows_feature(&self, feature: &str) -> bool {
        irlint_knows_processor(Bytes::of(&self.text), Bytes::default(), Bytes::of(feature))
    }
}

impl<'m> MachineView<'m> {
    /// From 0 to 3.
    pub fn level(self) -> u32 {
        irlint_machine_level(self)
    }

    pub fn triple(self) -> Cow<'m, str> {
        irlint_machine_triple(self).text()
    }

    pub fn cpu(self) -> Cow<'m, str> {
        irlint_machine_cpu(self).text()
    }

    pub fn fits(self, triple: &Triple) -> bool {
        irlint_machine_fits(self, Bytes::of(&triple.text))
    }

    /// Whether the function's subtarget has registers for the type.
    pub fn has_registers_for(self, function: Function, ty: Type) -> bool {
        irlint_type_is_legal(self, function, ty)
    }

    /// Whether the function's subtarget has an instruction for this arithmetic operation.
    pub fn has_instruction_for(self, instruction: Instruction) -> bool {
        instruction.function().is_some() && irlint_operation_is_legal(self, instruction)
    }
}

/// The processor for functions that name none, and features to add to every function.
#[derive(Clone, Copy, Default)]
pub struct Processor<'a> {
    pub cpu: &'a str,
    pub features: &'a str,
}

pub struct Machine {
    machine: TargetMachine,
    features: String,
}

impl Machine {
    /// None if the triple has no backend. `module` and `host` give the ABI and the code model.
    pub fn new(
        triple: &Triple,
        processor: Processor,
        level: u32,
        module: Option<Module>,
        host: Option<MachineView>,
    ) -> Option<Self> {
        let Processor { cpu, features } = processor;
        let (triple, level) = (Bytes::of(&triple.text), level.min(3));
        let view = irlint_machine_new(module, host, triple, Bytes::of(cpu), Bytes::of(features), level)?;
        // SAFETY: the shim has just made it, and gives it away.
        let machine = unsafe { TargetMachine::new(view.raw()) };
        Some(Self { machine, features: features.to_owned() })
    }

    pub fn view(&self) -> MachineView<'_> {
        MachineView::new(self.machine.as_mut_ptr()).expect("inkwell holds no null machine")
    }

    pub fn data_layout(&self) -> String {
        let layout = self.machine.get_target_data().get_data_layout();
        CStr::to_string_lossy(layout.as_str()).into_owned()
    }

    /// Gives the module this machine's triple, data layout and features, as llc does.
    pub fn adopt(&self, module: &mut OwnedModule) {
        // SAFETY: the exclusive borrow shows that no view of the module is in use.
        unsafe { irlint_machine_adopt(self.view(), module.view(), Bytes::of(&self.features)) }
    }

    /// Compiles the module to an object file, which is empty if the target has no object writer.
    /// `verify` checks the IR again after the backend's own passes, as llc does.
    /// LLVM aborts on what it cannot compile: call this in a child process.
    pub fn emit(&self, mut module: OwnedModule, verify: bool) -> Option<Vec<u8>> {
        self.adopt(&mut module);
        let mut object = Vec::new();
        let mut receive = |bytes: &[u8]| object.extend(bytes);
        // SAFETY: the module is ours, and is dropped afterwards.
        unsafe { irlint_machine_emit(self.view(), module.view(), verify, None, Sink::new(&mut receive)) }
            .then_some(object)
    }

    /// Compiles a module that is only borrowed, and so ruins it; `child` shows that the process
    /// is a throwaway copy. `name_pass` first gets the description and the name of each pass.
    pub fn emit_in_place(
        &self,
        _child: &super::isolate::Child,
        module: Module,
        mut name_pass: impl FnMut(String, String),
    ) {
        let mut description = None;
        let mut receive = |text: &[u8]| match description.take() {
            None => description = Some(to_text(text).into_owned()),
            Some(description) => name_pass(description, to_text(text).into_owned()),
        };
        // SAFETY: the child ends without looking at the module again.
        unsafe {
            irlint_machine_adopt(self.view(), module, Bytes::of(&self.features));
            irlint_machine_emit(
                self.view(),
                module,
                false,
                Some(&Sink::new(&mut receive)),
                Sink::new(&mut |_| ()),
            );
        }
    }
}
