//! Picks the code that is worth a probe. A needless pick costs only time. Code that is not
//! picked is taken to compile, which only `--confirm` puts to the test.

mod assembly;
mod attributes;
mod calls;
mod module;
mod native;
mod type_class;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Probe;
use crate::analysis::ModuleContext;
use crate::llvm::{Function, Id, Instruction, InstructionRow, Opcode, Type, TypeKind};
use attributes::AttributeHazards;
use calls::CalleeClass;
use native::NativeOperations;
use type_class::TypeClass;

/// The targets whose ordinary arithmetic, calls and stack frames need no probe.
const ORDINARY_TARGETS: [&str; 10] =
    ["x86", "aarch64", "arm", "riscv", "ppc", "s390", "loongarch", "mips", "sparc", "wasm"];
/// `ccc`, `fastcc` and `coldcc`.
const EVERYDAY_CONVENTIONS: [u32; 3] = [0, 8, 9];

#[derive(Clone, Copy)]
pub struct Depth {
    /// Look for the calls that the backend will add, not only for what it rejects.
    pub calls: bool,
    /// Passes still to come may lower the intrinsics of sanitizers, profilers and the like.
    pub lowering_follows: bool,
}

pub struct Survey<'a, 'm> {
    cx: &'a ModuleContext<'m>,
    depth: Depth,
    is_unusual_target: bool,
    may_refuse_tail_calls: bool,
    /// Whether the target may have Arm's security extension.
    has_secure_state: bool,
    defines_assembly_macros: Option<bool>,
    types: FxHashMap<Type<'m>, TypeClass>,
    callees: FxHashMap<Function<'m>, CalleeClass>,
    /// The functions whose every call is an error.
    forbidden: FxHashSet<Function<'m>>,
    hazards: FxHashMap<Id, AttributeHazards>,
    native: NativeOperations<'m>,
}

impl<'a, 'm> Survey<'a, 'm> {
    pub fn new(cx: &'a ModuleContext<'m>, depth: Depth) -> Self {
        Self {
            cx,
            depth,
            is_unusual_target: !ORDINARY_TARGETS.contains(&cx.triple().intrinsic_prefix)
                || matches!(cx.triple().format, "xcoff" | "goff"),
            may_refuse_tail_calls: !matches!(cx.triple().intrinsic_prefix, "x86" | "aarch64"),
            has_secure_state: cx.triple().intrinsic_prefix == "arm",
            defines_assembly_macros: None,
            types: FxHashMap::default(),
            callees: FxHashMap::default(),
            forbidden: cx
                .module
                .functions()
                .filter(|function| function.string_attribute("dontcall-error").is_some())
                .collect(),
            hazards: FxHashMap::default(),
            native: NativeOperations::default(),
        }
    }

    pub fn probes(&mut self, functions: Vec<Function<'m>>) -> Vec<(Function<'m>, Vec<Probe<'m>>)> {
        if self.is_thorough() {
            self.native = NativeOperations::among(self.cx, &functions);
        }
        functions.into_iter().map(|function| (function, self.probes_of(function))).collect()
    }

    fn is_thorough(&self) -> bool {
        self.depth.calls || self.is_unusual_target
    }

    fn probes_of(&mut self, function: Function<'m>) -> Vec<Probe<'m>> {
        let is_thorough = self.is_thorough();
        let hazards = self.hazards(function);
        // Passing a float is worth a probe if it may lack its registers, or needs MSVC's `_fltused`.
        let floats_matter =
            hazards.lacks_fp_features || (self.depth.calls && self.cx.triple().environment == "msvc");
        let notable = if floats_matter { TypeClass::Floating } else { TypeClass::Exotic };
        let (mut probes, mut frame_bytes) = (Vec::new(), 0u64);
        if hazards.has_special_entry
            || self.is_notable_signature(function.value_type(), function.calling_convention(), notable)
        {
            probes.push(Probe::Signature(function));
        }
        function.for_each_row(|row| {
            use Opcode::*;
            let InstructionRow { opcode, instruction, .. } = row;
            let is_suspect = match opcode {
                LLVMCall | LLVMInvoke | LLVMCallBr => {
                    probes.extend(self.probe_for_call(row, notable, hazards));
                    if self.may_refuse_tail_calls && instruction.is_must_tail() {
                        probes.push(Probe::InContext(instruction));
                    }
                    return;
                }
                LLVMResume if self.depth.calls => true,
                LLVMIndirectBr => self.is_unusual_target || self.cx.triple().intrinsic_prefix == "wasm",
                LLVMBr | LLVMSwitch | LLVMRet | LLVMPHI | LLVMUnreachable | LLVMResume | LLVMLandingPad
                | LLVMCatchPad | LLVMCleanupPad | LLVMCatchSwitch | LLVMCatchRet | LLVMCleanupRet
                | LLVMExtractValue | LLVMInsertValue => false,
                LLVMGetElementPtr => {
                    self.depth.calls
                        && !instruction.operands().skip(1).all(|index| index.is_constant())
                        && !self.native.contains(function, instruction)
                }
                LLVMVAArg if instruction.ty().kind() == TypeKind::Aggregate => true,
                LLVMAlloca if !is_thorough => false,
                LLVMAlloca => instruction
                    .frame_bytes()
                    .inspect(|bytes| frame_bytes = frame_bytes.saturating_add(*bytes))
                    .is_none(),
                _ => {
                    self.is_exotic(row)
                        || (is_thorough && self.may_need_help(function, instruction, opcode, floats_matter))
                }
            };
            if is_suspect {
                let stands_alone = !matches!(opcode, LLVMResume | LLVMIndirectBr);
                probes.push(if stands_alone {
                    Probe::Operation(instruction)
                } else {
                    Probe::InContext(instruction)
                });
            }
        });
        if self.depth.calls {
            probes.extend(pairs(&probes));
        }
        if is_thorough {
            // Spills make a frame larger than its variables; few sizes keep the probes few.
            let rounded = frame_bytes.saturating_add(256).checked_next_power_of_two().unwrap_or(frame_bytes);
            probes.push(Probe::Frame(function, if frame_bytes == 0 { 0 } else { rounded }));
        }
        probes
    }

    fn is_notable_signature(&mut self, signature: Type<'m>, convention: u32, notable: TypeClass) -> bool {
        self.is_unusual_target
            || !EVERYDAY_CONVENTIONS.contains(&convention)
            || self.type_class(signature) >= notable
    }

    fn is_exotic(&mut self, row: InstructionRow<'m>) -> bool {
        use Opcode::*;
        let InstructionRow { instruction, opcode, ty, operand_type, .. } = row;
        self.type_class(ty) == TypeClass::Exotic
            || (operand_type != ty && self.type_class(operand_type) == TypeClass::Exotic)
            || (matches!(opcode, LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence)
                && !matches!(&*instruction.sync_scope(), "" | "singlethread"))
    }

    /// Whether the operation is one that some target hands to a library.
    fn may_need_help(
        &mut self,
        function: Function<'m>,
        instruction: Instruction<'m>,
        opcode: Opcode,
        floats_matter: bool,
    ) -> bool {
        use Opcode::*;
        match opcode {
            LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMShl | LLVMLShr | LLVMAShr => {
                !self.native.contains(function, instruction)
            }
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFNeg => {
                floats_matter || !self.native.contains(function, instruction)
            }
            LLVMFRem | LLVMFCmp | LLVMFPToSI | LLVMFPToUI | LLVMSIToFP | LLVMUIToFP | LLVMFPExt
            | LLVMFPTrunc | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMVAArg | LLVMAddrSpaceCast => {
                true
            }
            LLVMLoad | LLVMStore => {
                let is_thread_local = |operand: crate::llvm::Value| {
                    operand.as_global().is_some_and(|global| global.is_thread_local())
                };
                instruction.is_atomic()
                    || instruction.operands().any(|operand| {
                        is_thread_local(operand)
                            || (floats_matter && self.type_class(operand.ty()) > TypeClass::Plain)
                    })
            }
            _ => false,
        }
    }
}

/// Calls and divisions on the same operands: `sin` and `cos`, or a quotient and a remainder.
fn pairs<'m>(probes: &[Probe<'m>]) -> Vec<Probe<'m>> {
    use Opcode::*;
    let mut first_on: FxHashMap<Vec<Id>, Vec<Instruction>> = FxHashMap::default();
    let mut pairs = Vec::new();
    for probe in probes {
        let Probe::Operation(second) = *probe else { continue };
        let may_merge = match second.opcode() {
            LLVMCall => second.ty().kind().is_float() && second.inputs().count() == 1,
            opcode => matches!(opcode, LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem),
        };
        if may_merge {
            let earlier = first_on.entry(second.inputs().map(|input| input.id()).collect()).or_default();
            if !earlier
                .iter()
                .any(|first| (first.opcode(), first.called()) == (second.opcode(), second.called()))
            {
                pairs.extend(earlier.iter().map(|&first| Probe::Pair(first, second)));
                earlier.push(second);
            }
        }
    }
    pairs
}
