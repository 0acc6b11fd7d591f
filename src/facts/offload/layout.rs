//! How a kernel's parameter is laid out, on either side.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::llvm::{Module, Type, TypeKind};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ParameterLayout {
    pub bytes: u64,
    /// By offset, with only the first element of each array. Empty if they are not known.
    pub scalars: Vec<ScalarMember>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ScalarMember {
    pub offset: u64,
    pub bytes: u64,
    pub class: ScalarClass,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ScalarClass {
    Integer,
    Pointer,
    Float,
    /// Vectors and 16-bit floats, which the vendors' headers define differently for the two sides.
    Other,
}

impl ParameterLayout {
    pub fn of_size(bytes: u64) -> Self {
        Self { bytes, scalars: Vec::new() }
    }

    pub fn of_type<'m>(module: Module<'m>, ty: Type<'m>) -> Self {
        const MOST_PARTS: usize = 200;
        let (bytes, mut scalars) = (module.allocation_size(ty), Vec::new());
        let mut pending: SmallVec<[_; 8]> = smallvec![(ty, 0)];
        for _ in 0..MOST_PARTS {
            let Some((part, offset)) = pending.pop() else { return Self { bytes, scalars } };
            let class = match part.kind() {
                TypeKind::Aggregate => {
                    let members = part.parts().into_iter().enumerate().rev();
                    pending.extend(
                        members.map(|(index, it)| (it, offset + module.member_offset(part, index as u32))),
                    );
                    continue;
                }
                TypeKind::Integer { .. } => ScalarClass::Integer,
                TypeKind::Pointer { .. } => ScalarClass::Pointer,
                TypeKind::Float { .. } | TypeKind::X86Float => ScalarClass::Float,
                _ => ScalarClass::Other,
            };
            scalars.push(ScalarMember { offset, bytes: module.allocation_size(part), class });
        }
        Self::of_size(bytes)
    }
}
