//! Signatures, reduced to what decides where the arguments travel.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::analysis::ModuleContext;
use crate::analysis::library::division_width;
use crate::backend::Backend;
use crate::llvm::{Function, Instruction, Opcode, Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
enum Slot {
    Void,
    Pointer,
    Integer(u32),
    Float(u32),
    /// Too dependent on the ABI to judge.
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    result: Slot,
    parameters: Vec<Slot>,
    is_variadic: bool,
    word_bits: u32,
}

impl Slot {
    fn of(ty: Type) -> Self {
        match ty.kind() {
            TypeKind::Void => Self::Void,
            TypeKind::Pointer { .. } => Self::Pointer,
            TypeKind::Integer { bits } => Self::Integer(bits),
            TypeKind::Float { bits } | TypeKind::RareFloat { bits: bits @ 16 } => Self::Float(bits),
            _ => Self::Other,
        }
    }

    /// Whether a value sent as `self` cannot arrive as `other`. Integers that fit a word all
    /// travel alike.
    fn clashes_with(self, other: Self, word_bits: u32) -> bool {
        let words = |slot| match slot {
            Self::Integer(bits) => Some(bits.div_ceil(word_bits)),
            Self::Pointer => Some(1),
            _ => None,
        };
        match (self, other) {
            (Self::Other | Self::Void, _) | (_, Self::Other | Self::Void) => false,
            (Self::Float(_), _) | (_, Self::Float(_)) => self != other,
            _ => words(self) != words(other),
        }
    }
}

impl Signature {
    pub fn of(function: Function) -> Self {
        let mut slots: Vec<_> = function.value_type().parts().into_iter().map(Slot::of).collect();
        let (is_variadic, word_bits) =
            (function.value_type().is_variadic(), function.module().pointer_bits());
        Self { result: slots.remove(0), parameters: slots, is_variadic, word_bits }
    }

    /// The call that the backend makes of one instruction, where the instruction shows it.
    pub(super) fn of_lowering<'m>(
        cx: &ModuleContext<'m>,
        instruction: Instruction<'m>,
        symbol: &str,
    ) -> Option<Self> {
        use Opcode::*;
        let word_bits = cx.module.pointer_bits();
        let signature = |result, parameters| Some(Self { result, parameters, is_variadic: false, word_bits });
        let own = || {
            signature(
                Slot::of(instruction.ty()),
                instruction.inputs().map(|input| Slot::of(input.ty())).collect(),
            )
        };
        match (symbol, instruction.opcode()) {
            ("memcpy" | "memmove", _) => {
                signature(Slot::Void, vec![Slot::Pointer, Slot::Pointer, Slot::Integer(word_bits)])
            }
            ("memset", _) => signature(
                Slot::Void,
                vec![Slot::Pointer, Slot::Integer(32.min(word_bits)), Slot::Integer(word_bits)],
            ),
            // These once took a half in an integer register, and still do on other targets.
            ("__extendhfsf2" | "__truncsfhf2", LLVMFPExt | LLVMFPTrunc)
                if (cx.triple().architecture, cx.triple().format) == ("x86_64", "elf") =>
            {
                let has_registers =
                    Backend::of(cx).has_registers_for(instruction.function()?, instruction.ty());
                own().filter(|own| {
                    has_registers
                        && own
                            .parameters
                            .iter()
                            .chain([&own.result])
                            .all(|slot| matches!(slot, Slot::Float(16 | 32)))
                })
            }
            // Windows passes 128-bit integers by address.
            (_, LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem) if let Some(width) = division_width(symbol) => {
                own().filter(|own| own.result == Slot::Integer(width) && cx.triple().system != "windows")
            }
            (_, LLVMFRem | LLVMCall) if cx.library().knows_name(symbol) => {
                // Without floating-point registers, integers of the same size do as well.
                let float = instruction.inputs().next()?.ty();
                let has_registers = Backend::of(cx).has_registers_for(instruction.function()?, float);
                // Windows on i386 has no `fmodf`, and calls `fmod` for a float.
                let is_promoted = float.kind() == (TypeKind::Float { bits: 32 }) && !symbol.ends_with('f');
                own().filter(|_| {
                    matches!(float.kind(), TypeKind::Float { .. }) && has_registers && !is_promoted
                })
            }
            _ => None,
        }
    }

    /// As [`Self::of_lowering`], but only where no child need ask the backend about registers.
    pub(super) fn of_plain_lowering<'m>(
        cx: &ModuleContext<'m>,
        instruction: Instruction<'m>,
        symbol: &str,
    ) -> Option<Self> {
        if symbol.starts_with("mem") {
            return Self::of_lowering(cx, instruction, symbol);
        }
        let function = instruction.function()?;
        let features = function.string_attribute("target-features").unwrap_or_default();
        let has_registers = matches!(cx.triple().architecture, "x86_64" | "aarch64")
            && !function.has_attribute_like("use-soft-float")
            && !features
                .split(',')
                .any(|feature| matches!(feature, "-sse" | "-sse2" | "-fp-armv8" | "+soft-float"));
        let (result, word_bits) = (Slot::of(instruction.ty()), cx.module.pointer_bits());
        let parameters = instruction.inputs().map(|input| Slot::of(input.ty())).collect();
        (has_registers && matches!(result, Slot::Float(32 | 64))).then_some(Self {
            result,
            parameters,
            is_variadic: false,
            word_bits,
        })
    }

    /// Whether `definition` takes each wide integer as its words, as older front ends write it.
    fn is_split_in(&self, definition: &Self) -> bool {
        let word = Slot::Integer(self.word_bits);
        let words = |slot: &Slot| match *slot {
            Slot::Integer(bits) if bits > self.word_bits => {
                vec![word; bits.div_ceil(self.word_bits) as usize]
            }
            slot => vec![slot],
        };
        let split: Vec<_> = self.parameters.iter().flat_map(words).collect();
        split.len() > self.parameters.len()
            && split == definition.parameters
            && definition.result == Slot::Other
    }

    /// Whether this call goes wrong when it reaches `definition`.
    pub fn clashes_with(&self, definition: &Self, symbol: &str) -> bool {
        let clash = |(sent, taken): (&Slot, &Slot)| sent.clashes_with(*taken, self.word_bits);
        let is_judgeable = !self
            .parameters
            .iter()
            .chain(&definition.parameters)
            .chain([&self.result])
            .any(|slot| *slot == Slot::Other);
        let lacks_arguments = !self.is_variadic && definition.parameters.len() > self.parameters.len();
        // A memory function needs all three. One with no parameter at all is written in assembly.
        let drops_arguments = matches!(symbol, "memcpy" | "memmove" | "memset")
            && !definition.is_variadic
            && (1..3).contains(&definition.parameters.len());
        let lacks_result = matches!(self.result, Slot::Float(_)) && definition.result == Slot::Void;
        is_judgeable
            && !self.is_split_in(definition)
            && (lacks_arguments
                || drops_arguments
                || lacks_result
                || clash((&self.result, &definition.result))
                || self.parameters.iter().zip(&definition.parameters).any(clash))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => write!(out, "void"),
            Self::Pointer => write!(out, "ptr"),
            Self::Integer(bits) => write!(out, "i{bits}"),
            Self::Float(16) => write!(out, "half"),
            Self::Float(32) => write!(out, "float"),
            Self::Float(_) => write!(out, "double"),
            Self::Other => write!(out, "_"),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self
            .parameters
            .iter()
            .map(Slot::to_string)
            .chain(self.is_variadic.then(|| "...".to_owned()))
            .collect();
        write!(out, "{} ({})", self.result, parameters.join(", "))
    }
}
