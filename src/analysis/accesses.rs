//! What code does with the memory behind one pointer.

use smallvec::SmallVec;

use crate::llvm::{Instruction, Intrinsic, Module, Opcode, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind<'m> {
    Load,
    /// With the value that is stored.
    Store(Value<'m>),
    /// As the source of a `memcpy`.
    Copy,
    /// By a `memcpy`, a `memset` or an atomic operation.
    Overwrite,
    /// The address goes where it cannot be followed.
    Escape,
    /// The address is compared, or made a number.
    Address,
}

pub struct MemoryAccess<'m> {
    pub kind: AccessKind<'m>,
    /// None for a use in an initializer.
    pub instruction: Option<Instruction<'m>>,
    /// None if it is not constant.
    pub offset: Option<i64>,
    pub bytes: Option<u64>,
    pub alignment: u64,
}

/// Stops once `visit` answers false, and then answers false itself.
pub fn visit_accesses<'m>(
    module: Module<'m>,
    root: Value<'m>,
    visit: &mut impl FnMut(MemoryAccess<'m>) -> bool,
) -> bool {
    // Chains of addresses end, except in code that cannot be reached.
    const DEEPEST: usize = 16;
    let (mut waiting, mut next) = (SmallVec::<[_; 16]>::new(), Some((root, Some(0i64), 0)));
    while let Some((pointer, offset, depth)) = next {
        for user in pointer.users() {
            let instruction = user.as_instruction();
            let opcode = instruction.map(Instruction::opcode).or_else(|| user.expression());
            let is_first = user.operand(0) == Some(pointer);
            let mut access =
                MemoryAccess { kind: AccessKind::Escape, instruction, offset, bytes: None, alignment: 1 };
            let mut is_derived = false;
            match (opcode, instruction) {
                (Some(Opcode::LLVMGetElementPtr | Opcode::LLVMBitCast | Opcode::LLVMAddrSpaceCast), _) => {
                    is_derived = is_first
                }
                (Some(Opcode::LLVMICmp | Opcode::LLVMPtrToInt), _) => access.kind = AccessKind::Address,
                (Some(Opcode::LLVMLoad), Some(load)) => {
                    (access.kind, access.bytes) = (AccessKind::Load, Some(module.store_size(load.ty())));
                    access.alignment = load.access_alignment(0);
                }
                (Some(Opcode::LLVMStore), Some(store)) if !is_first => {
                    let value = store.operand(0).unwrap_or(pointer);
                    (access.kind, access.bytes) =
                        (AccessKind::Store(value), Some(module.store_size(value.ty())));
                    access.alignment = store.access_alignment(0);
                }
                (Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg), _) if is_first => {
                    access.kind = AccessKind::Overwrite;
                    access.bytes = user.operand(1).map(|value| module.store_size(value.ty()));
                }
                (Some(Opcode::LLVMCall), Some(call)) => {
                    if matches!(call.intrinsic(), Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) {
                        continue;
                    }
                    let name =
                        call.callee().filter(|callee| callee.is_intrinsic()).map(|callee| callee.name());
                    match name.as_deref().and_then(|name| name.split('.').nth(1)) {
                        Some("assume" | "objectsize" | "prefetch") => continue,
                        Some("threadlocal") => is_derived = true,
                        Some("memcpy" | "memmove" | "memset") => {
                            access.kind = if is_first { AccessKind::Overwrite } else { AccessKind::Copy };
                            access.bytes = call.operand(2).and_then(Value::as_integer);
                            access.alignment = call.access_alignment(u32::from(!is_first));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
            if is_derived && depth < DEEPEST {
                let step = match opcode {
                    Some(Opcode::LLVMGetElementPtr) => module
                        .element_offset(user)
                        .filter(|step| step.scaled.is_none())
                        .map(|step| step.constant),
                    _ => Some(0),
                };
                waiting.push((
                    user,
                    offset.zip(step).and_then(|(from, step)| from.checked_add(step)),
                    depth + 1,
                ));
            } else if !visit(access) {
                return false;
            }
        }
        next = waiting.pop();
    }
    true
}

/// Where the last write through this pointer ends. None if that is not known.
pub(super) fn written_extent<'m>(module: Module<'m>, pointer: Value<'m>) -> Option<u64> {
    let mut extent = 0;
    let is_known = visit_accesses(module, pointer, &mut |access: MemoryAccess<'m>| {
        let end = access.offset.zip(access.bytes).map(|(offset, bytes)| bytes.saturating_add_signed(offset));
        extent = extent.max(end.unwrap_or_default());
        end.is_some()
    });
    is_known.then_some(extent)
}
