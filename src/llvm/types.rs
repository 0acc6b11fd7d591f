//! Types.

use inkwell::llvm_sys::{LLVMType, LLVMTypeKind};
use smallvec::{SmallVec, smallvec};

use super::ffi::RawTypeKind;

view!(Type(LLVMType));

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeKind {
    Void,
    Integer {
        bits: u32,
    },
    Pointer {
        address_space: u32,
    },
    /// `float` or `double`.
    Float {
        bits: u32,
    },
    /// `half`, `bfloat`, `fp128` or `ppc_fp128`.
    RareFloat {
        bits: u32,
    },
    X86Float,
    Vector,
    ScalableVector,
    Aggregate,
    Function,
    /// A label, a token or metadata: no value of it can be stored.
    Abstract,
    /// A type of one target, such as `x86_amx` or `target(...)`.
    TargetSpecific,
}

impl<'m> Type<'m> {
    pub fn id(self) -> super::Id {
        super::Id(self.raw().addr())
    }

    #[inline]
    pub fn kind(self) -> TypeKind {
        use LLVMTypeKind::*;
        let RawTypeKind { kind, number } = query!(irlint_type_kind(self));
        match kind {
            LLVMVoidTypeKind => TypeKind::Void,
            LLVMIntegerTypeKind => TypeKind::Integer { bits: number },
            LLVMPointerTypeKind => TypeKind::Pointer { address_space: number },
            LLVMFloatTypeKind => TypeKind::Float { bits: 32 },
            LLVMDoubleTypeKind => TypeKind::Float { bits: 64 },
            LLVMHalfTypeKind | LLVMBFloatTypeKind => TypeKind::RareFloat { bits: 16 },
            LLVMFP128TypeKind | LLVMPPC_FP128TypeKind => TypeKind::RareFloat { bits: 128 },
            LLVMX86_FP80TypeKind => TypeKind::X86Float,
            LLVMVectorTypeKind => TypeKind::Vector,
            LLVMScalableVectorTypeKind => TypeKind::ScalableVector,
            LLVMStructTypeKind | LLVMArrayTypeKind => TypeKind::Aggregate,
            LLVMFunctionTypeKind => TypeKind::Function,
            LLVMLabelTypeKind | LLVMTokenTypeKind | LLVMMetadataTypeKind => TypeKind::Abstract,
            _ => TypeKind::TargetSpecific,
        }
    }

    /// The elements of a vector or aggregate; for a function, its result and then its parameters.
    pub fn parts(self) -> SmallVec<[Type<'m>; 8]> {
        let mut parts: SmallVec<[_; 8]> =
            smallvec![std::ptr::null_mut(); read!(LLVMGetNumContainedTypes(self.raw())) as usize];
        read!(LLVMGetSubtypes(self.raw(), parts.as_mut_ptr()));
        // SAFETY: the context owns the types.
        parts.into_iter().filter_map(|part| unsafe { Type::from_raw(part) }).collect()
    }

    pub fn is_variadic(self) -> bool {
        self.kind() == TypeKind::Function && read!(LLVMIsFunctionVarArg(self.raw())) != 0
    }

    pub fn text(self) -> String {
        let printed = read!(LLVMPrintTypeToString(self.raw()));
        // SAFETY: LLVM has just made the string, and gives it away.
        String::from_utf8_lossy(&unsafe { super::ffi::take_message(printed) }).into_owned()
    }
}

impl TypeKind {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float { .. } | Self::RareFloat { .. } | Self::X86Float)
    }
}
