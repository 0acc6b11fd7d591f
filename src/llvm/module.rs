//! A module, and the lists of globals in it.

use std::borrow::Cow;
use std::ffi::CStr;
use std::iter::successors;

use inkwell::llvm_sys::LLVMModule;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize};

use super::{Function, Global, Id};
use crate::model::to_text;

view!(Module(LLVMModule));

/// LLVM's name for the module that a full LTO makes.
pub const FULL_LTO_MODULE: &str = "ld-temp.o";

impl<'m> Module<'m> {
    pub fn id(self) -> Id {
        Id(self.raw().addr())
    }

    /// The file that the host read or compiled.
    pub fn identifier(self) -> Cow<'m, str> {
        to_text(read!(bytes <- LLVMGetModuleIdentifier(self.raw())))
    }

    /// The source file that the front end compiled.
    pub fn source_file(self) -> Cow<'m, str> {
        to_text(read!(bytes <- LLVMGetSourceFileName(self.raw())))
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
        to_text(read!(bytes <- LLVMGetModuleInlineAsm(self.raw())))
    }

    /// Adds a section that stays in the object file, and reaches no program. No view is disturbed.
    pub fn embed_excluded(self, section: &str, content: &[u8]) {
        query!(irlint_embed_excluded(self, section, content));
    }

    pub fn global(self, name: &str) -> Option<Global<'m>> {
        self.global_named(name.as_bytes()).or_else(|| {
            // The name may be the escaped form of one that is not UTF-8.
            let bytes = name.contains("\\x").then(|| <Vec<u8> as bstr::ByteVec>::unescape_bytes(name))?;
            self.global_named(&bytes)
        })
    }

    pub(super) fn global_named(self, name: &[u8]) -> Option<Global<'m>> {
        query!(Global <- irlint_named_global(self, name))
    }

    pub fn function(self, name: &str) -> Option<Function<'m>> {
        self.global(name)?.as_function()
    }

    pub fn functions(self) -> impl Iterator<Item = Function<'m>> {
        successors(read!(Function <- LLVMGetFirstFunction(self.raw())), |function| function.next())
    }

    pub fn last_function(self) -> Option<Function<'m>> {
        read!(Function <- LLVMGetLastFunction(self.raw()))
    }

    /// Newest first, as a rule: new functions go to the end of the list.
    pub fn functions_backwards(self) -> impl Iterator<Item = Function<'m>> {
        successors(self.last_function(), |at| read!(Function <- LLVMGetPreviousFunction(at.raw())))
    }

    pub fn variables(self) -> impl Iterator<Item = Global<'m>> {
        let first = read!(Global <- LLVMGetFirstGlobal(self.raw()));
        successors(first, |at| read!(Global <- LLVMGetNextGlobal(at.raw())))
    }

    pub fn aliases_and_ifuncs(self) -> impl Iterator<Item = Global<'m>> {
        let alias = read!(Global <- LLVMGetFirstGlobalAlias(self.raw()));
        let ifunc = read!(Global <- LLVMGetFirstGlobalIFunc(self.raw()));
        successors(alias, |at| read!(Global <- LLVMGetNextGlobalAlias(at.raw())))
            .chain(successors(ifunc, |at| read!(Global <- LLVMGetNextGlobalIFunc(at.raw()))))
    }

    pub fn globals(self) -> impl Iterator<Item = Global<'m>> {
        self.functions().map(|function| *function).chain(self.variables()).chain(self.aliases_and_ifuncs())
    }
}
