//! How likely a type is to trouble a backend.

use super::Survey;
use crate::analysis::walk;
use crate::llvm::{Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TypeClass {
    Plain,
    /// Needs floating-point or vector registers.
    Floating,
    Exotic,
}

impl<'m> Survey<'_, 'm> {
    #[inline]
    pub(super) fn type_class(&mut self, ty: Type<'m>) -> TypeClass {
        self.types.get(&ty).copied().unwrap_or_else(|| self.classify(ty))
    }

    #[cold]
    fn classify(&mut self, ty: Type<'m>) -> TypeClass {
        let class_of = |part: Type| match part.kind() {
            TypeKind::Float { .. } | TypeKind::Vector => TypeClass::Floating,
            TypeKind::X86Float if self.cx.triple().intrinsic_prefix == "x86" => TypeClass::Floating,
            TypeKind::X86Float
            | TypeKind::RareFloat { .. }
            | TypeKind::ScalableVector
            | TypeKind::TargetSpecific => TypeClass::Exotic,
            TypeKind::Pointer { address_space } if address_space != 0 => TypeClass::Exotic,
            _ => TypeClass::Plain,
        };
        let type_class = walk([ty], Type::parts).map(class_of).fold(TypeClass::Plain, TypeClass::max);
        self.types.insert(ty, type_class);
        type_class
    }
}
