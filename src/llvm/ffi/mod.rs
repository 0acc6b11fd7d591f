//! The shim's functions, as `scripts/bindings` declares them, and the macros that call into LLVM.

/// Declares a view: a pointer to something that LLVM owns.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident($pointee:ty)) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub struct $name<'m>(std::ptr::NonNull<$pointee>, std::marker::PhantomData<&'m ()>);

        impl $name<'_> {
            /// # Safety
            /// Unless it is null, it must point at a live object of this kind for the view's lifetime.
            pub(in crate::llvm) unsafe fn from_raw(raw: *const $pointee) -> Option<Self> {
                Some(Self(std::ptr::NonNull::new(raw.cast_mut())?, std::marker::PhantomData))
            }

            pub(in crate::llvm) fn raw(self) -> *mut $pointee {
                self.0.as_ptr()
            }
        }

        impl $crate::llvm::ffi::Argument for $name<'_> {
            type Raw = *mut $pointee;

            fn into_raw(self) -> Self::Raw {
                self.raw()
            }
        }
    };
}

/// Calls a function of LLVM's C API that only reads. `View <- call` wraps the result, and
/// `bytes <- call` adds the last argument, by which the function gives a string's size.
macro_rules! read {
    (bytes <- $function:ident($argument:expr)) => {{
        let mut size = 0;
        let data = read!($function($argument, &mut size));
        // SAFETY: the string belongs to the module or its context, which outlive the caller's view.
        unsafe { $crate::llvm::ffi::Bytes { data, size }.get() }
    }};
    ($view:ident <- $function:ident($($argument:expr),*)) => {{
        let raw = read!($function($($argument),*));
        // SAFETY: the result belongs to the module or its context, which outlive the caller's view.
        unsafe { $view::from_raw(raw) }
    }};
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: each pointer comes from a live view whose type is the kind the function expects.
        unsafe { inkwell::llvm_sys::core::$function($($argument),*) }
    };
}

/// As `read!`, for a function of the shim that accepts any live object of its parameters' classes.
macro_rules! query {
    (bytes <- $($call:tt)+) => {{
        let bytes = query!($($call)+);
        // SAFETY: the bytes are static or belong to an argument, which outlives the caller's view.
        unsafe { bytes.get() }
    }};
    ($view:ident <- $($call:tt)+) => {{
        let raw = query!($($call)+);
        // SAFETY: the result belongs to an argument, which outlives the caller's view.
        unsafe { $view::from_raw(raw) }
    }};
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: an `Argument` is a view or a borrow, so each pointer is live during the call.
        unsafe { $crate::llvm::ffi::$function($($crate::llvm::ffi::Argument::into_raw($argument)),*) }
    };
}

mod arguments;

use inkwell::llvm_sys::{self, LLVMOpcode, LLVMTypeKind, LLVMValue};

pub(super) use arguments::{Argument, Receiver, TextReceiver, collect, take_message};
pub use generated::*;

#[allow(non_snake_case, dead_code, reason = "the names are C++'s, and only the shim makes some variants")]
mod generated {
    use super::classes::*;
    use super::{LLVMOpcode, LLVMTypeKind};
    include!("generated.rs");
}

/// LLVM's classes. As in the C API, all kinds of value share one pointer type.
#[allow(non_camel_case_types, reason = "bindgen chooses the names")]
pub(super) mod classes {
    use super::{LLVMValue, llvm_sys};

    macro_rules! opaque {
        ($($name:ident),+) => {$(
            #[repr(C)]
            pub struct $name([u8; 0]);
        )+};
    }
    opaque!(llvm_LazyCallGraph_SCC, llvm_ModuleSlotTracker, llvm_NamedMDNode, llvm_PassBuilder);
    opaque!(llvm_TargetLibraryInfoImpl, llvm_ValueHandleBase);
    opaque!(AnalysisManagers, Copier, Observation);

    pub type llvm_AllocaInst = LLVMValue;
    pub type llvm_BasicBlock = llvm_sys::LLVMBasicBlock;
    pub type llvm_BlockAddress = LLVMValue;
    pub type llvm_Comdat = llvm_sys::LLVMComdat;
    pub type llvm_Function = LLVMValue;
    pub type llvm_GlobalObject = LLVMValue;
    pub type llvm_GlobalValue = LLVMValue;
    pub type llvm_Instruction = LLVMValue;
    pub type llvm_LLVMContext = llvm_sys::LLVMContext;
    pub type llvm_MDNode = llvm_sys::LLVMOpaqueMetadata;
    pub type llvm_Metadata = llvm_sys::LLVMOpaqueMetadata;
    pub type llvm_Module = llvm_sys::LLVMModule;
    pub type llvm_TargetMachine = llvm_sys::target_machine::LLVMOpaqueTargetMachine;
    pub type llvm_Type = llvm_sys::LLVMType;
    pub type llvm_Value = LLVMValue;

    /// The shim fills it in, and the build script measures it.
    #[repr(C)]
    pub struct llvm_PassPluginLibraryInfo(
        [std::mem::MaybeUninit<usize>; PLUGIN_INFO_SIZE / size_of::<usize>()],
    );

    const PLUGIN_INFO_SIZE: usize = match usize::from_str_radix(env!("IRLINT_PLUGIN_INFO_SIZE"), 10) {
        Ok(size) => size,
        Err(_) => panic!("the build script gives a number"),
    };
}
