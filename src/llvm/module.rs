//! A module, and the lists of globals in it.

use std::borrow::Cow;
use std::ffi::CStr;
use std::iter::successors;

use inkwell::llvm_sys::LLVMModule;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize};

use super::text::Bytes;
use super::{Function, Global, Id};

view!(Module(LLVMModule));

unsafe extern "C" {
    safe fn irlint_named_global<'m>(module: Module<'m>, name: Bytes) -> Option<Global<'m>>;
}

impl<'m> Module<'m> {
    pub fn id(self) -> Id {
        Id(self.raw().addr())
    }

    /// The file that the host read or compiled.
    pub fn identifier(self) -> Cow<'m, str> {
        let mut size = 0;
        let data = read!(LLVMGetModuleIdentifier(self.raw(), &mut size));
        Bytes::from_c(data, size).text()
    }

    /// The source file that the front end compiled.
    pub fn source_file(self) -> Cow<'m, str> {
        let mut size = 0;
        let data = read!(LLVMGetSourceFileName(self.raw(), &mut size));
        Bytes::from_c(data, size).text()
    }

    pub fn triple(self) -> Cow<'m, str> {
        let triple = read!(LLVMGetTarget(self.raw()));
        // SAFETY: the module keeps its triple as a C string.
        unsafe { CStr::from_ptr(triple) }.to_string_lossy()
    }

    pub fn pointer_bits(self) -> u32 {
        // SAFETY: a live module has a data layout.
        8 * unsafe { LLVMPointerSize(LLVMGetModuleDataLayout(self.raw())) }
    }

    pub fn assembly(self) -> Cow<'m, str> {
        let mut size = 0;
        let data = read!(LLVMGetModuleInlineAsm(self.raw(), &mut size));
        Bytes::from_c(data, size).text()
    }

    pub fn global(self, name: &str) -> Option<Global<'m>> {
        self.global_named(Bytes::of(name)).or_else(|| {
            // The name may be the escaped form of one that is not UTF-8.
            let bytes = name.contains("\\x").then(|| <Vec<u8> as bstr::ByteVec>::unescape_bytes(name))?;
            self.global_named(Bytes::of(&bytes))
        })
    }

    pub(super) fn global_named(self, name: Bytes) -> Option<Global<'m>> {
        irlint_named_global(self, name)
    }

    pub fn function(self, name: &str) -> Option<Function<'m>> {
        self.global(name)?.as_function()
    }

    pub fn functions(self) -> impl Iterator<Item = Function<'m>> {
        successors(Function::new(read!(LLVMGetFirstFunction(self.raw()))), |function| function.next())
    }

    /// Newest first, as a rule: new functions go to the end of the list.
    pub fn functions_backwards(self) -> impl Iterator<Item = Function<'m>> {
        let last = Function::new(read!(LLVMGetLastFunction(self.raw())));
        successors(last, |at| Function::new(read!(LLVMGetPreviousFunction(at.raw()))))
    }

    pub fn variables(self) -> impl Iterator<Item = Global<'m>> {
        let first = Global::new(read!(LLVMGetFirstGlobal(self.raw())));
        successors(first, |at| Global::new(read!(LLVMGetNextGlobal(at.raw()))))
    }

    pub fn aliases_and_ifuncs(self) -> impl Iterator<Item = Global<'m>> {
        let alias = Global::new(read!(LLVMGetFirstGlobalAlias(self.raw())));
        let ifunc = Global::new(read!(LLVMGetFirstGlobalIFunc(self.raw())));
        successors(alias, |at| Global::new(read!(LLVMGetNextGlobalAlias(at.raw()))))
            .chain(successors(ifunc, |at| Global::new(read!(LLVMGetNextGlobalIFunc(at.raw())))))
    }

    pub fn globals(self) -> impl Iterator<Item = Global<'m>> {
        self.functions().map(|function| *function).chain(self.variables()).chain(self.aliases_and_ifuncs())
    }
}
