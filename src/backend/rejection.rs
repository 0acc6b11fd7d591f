//! Code that the backend rejects, and what a lint may ask to tell whether the cause is its own.

use super::Probe;
use crate::llvm::{Diagnostic, Function, Instruction, Topic, Type};

pub struct Rejection<'m> {
    pub function: Function<'m>,
    /// The least that the backend was seen to reject.
    pub probe: Probe<'m>,
    pub diagnostic: Diagnostic,
}

impl<'m> Rejection<'m> {
    pub fn instruction(&self) -> Option<Instruction<'m>> {
        self.probe.instruction()
    }

    pub fn intrinsic(&self) -> Option<Function<'m>> {
        self.instruction()?.callee().filter(|callee| callee.is_intrinsic())
    }

    /// Whether a call is at fault that is no intrinsic's.
    pub fn is_ordinary_call(&self) -> bool {
        self.instruction().is_some_and(|call| call.called().is_some()) && self.intrinsic().is_none()
    }

    /// The function type and the calling convention, if passing arguments is what fails.
    pub fn signature(&self) -> Option<(Type<'m>, u32)> {
        let mentions = |topic| self.diagnostic.mentions(topic);
        match self.probe {
            Probe::Signature(_)
                if mentions(Topic::FunctionAttribute) && !mentions(Topic::CallingConvention) =>
            {
                None
            }
            Probe::Signature(function) => Some((function.value_type(), function.calling_convention())),
            _ if self.is_ordinary_call() && !mentions(Topic::ReservedRegister) => {
                self.instruction()?.call_signature()
            }
            _ => None,
        }
    }

    /// The function that is called, if a call is at fault; else the one that holds the fault.
    pub fn name(&self) -> String {
        let callee = self.instruction().and_then(Instruction::callee).filter(|callee| !callee.is_intrinsic());
        callee.unwrap_or(self.function).name().into_owned()
    }
}
