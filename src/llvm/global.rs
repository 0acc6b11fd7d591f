//! Globals: variables, functions, aliases and ifuncs.

use std::borrow::Cow;

use std::iter::successors;

use inkwell::llvm_sys::comdat::{LLVMComdatSelectionKind, LLVMGetComdatSelectionKind};
use inkwell::llvm_sys::{LLVMComdat, LLVMLinkage, LLVMValue};

use super::ffi::collect;
use super::metadata::Metadata;
use super::{Block, Instruction, Module, Type, TypeKind, Value};
use crate::model::to_text;

view!(Global(LLVMValue));
view!(Function(LLVMValue));
view!(Comdat(LLVMComdat));

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Linkage {
    External,
    /// Emitted, but another definition may take its place.
    Weak,
    /// As `Weak`, and dropped when unused.
    LinkOnce,
    AvailableExternally,
    ExternalWeak,
    Appending,
    Internal,
    Private,
}

impl<'m> Global<'m> {
    pub fn module(self) -> Module<'m> {
        read!(Module <- LLVMGetGlobalParent(self.raw())).expect("a global is in a module")
    }

    pub fn linkage(self) -> Linkage {
        use LLVMLinkage::*;
        match read!(LLVMGetLinkage(self.raw())) {
            LLVMWeakAnyLinkage | LLVMWeakODRLinkage | LLVMCommonLinkage => Linkage::Weak,
            LLVMLinkOnceAnyLinkage | LLVMLinkOnceODRLinkage => Linkage::LinkOnce,
            LLVMAvailableExternallyLinkage => Linkage::AvailableExternally,
            LLVMExternalWeakLinkage => Linkage::ExternalWeak,
            LLVMAppendingLinkage => Linkage::Appending,
            LLVMInternalLinkage => Linkage::Internal,
            LLVMPrivateLinkage => Linkage::Private,
            _ => Linkage::External,
        }
    }

    /// None unless it has common linkage.
    pub fn common_size(self) -> Option<u64> {
        let is_common = read!(LLVMGetLinkage(self.raw())) == LLVMLinkage::LLVMCommonLinkage;
        is_common.then(|| self.size().unwrap_or_default())
    }

    /// Whether its linkage promises that all copies of it are alike.
    pub fn has_one_definition(self) -> bool {
        use LLVMLinkage::*;
        matches!(read!(LLVMGetLinkage(self.raw())), LLVMWeakODRLinkage | LLVMLinkOnceODRLinkage)
    }

    pub fn is_local(self) -> bool {
        query!(irlint_has_local_linkage(self))
    }

    pub fn is_declaration(self) -> bool {
        read!(LLVMIsDeclaration(self.raw())) != 0
    }

    /// Whether the object file will hold a definition.
    pub fn is_emitted(self) -> bool {
        !query!(irlint_is_declaration_for_linker(self))
    }

    /// Whether it has a name that LLVM reserves: an intrinsic, `llvm.used` and the like.
    pub fn is_reserved(self) -> bool {
        // A function knows that without a lookup of its name.
        self.as_function().map_or_else(|| self.name_starts_with("llvm."), Function::is_intrinsic)
    }

    pub fn is_variable(self) -> bool {
        !read!(LLVMIsAGlobalVariable(self.raw())).is_null()
    }

    pub fn is_alias(self) -> bool {
        !read!(LLVMIsAGlobalAlias(self.raw())).is_null()
    }

    pub fn is_ifunc(self) -> bool {
        !read!(LLVMIsAGlobalIFunc(self.raw())).is_null()
    }

    pub fn is_thread_local(self) -> bool {
        self.is_variable() && read!(LLVMIsThreadLocal(self.raw())) != 0
    }

    pub fn initializer(self) -> Option<Value<'m>> {
        self.is_variable().then(|| read!(Value <- LLVMGetInitializer(self.raw())))?
    }

    /// The function or variable behind any aliases; itself, if it is one.
    pub fn object(self) -> Option<Global<'m>> {
        query!(Global <- irlint_aliasee_object(self))
    }

    pub fn value_type(self) -> Type<'m> {
        read!(Type <- LLVMGlobalGetValueType(self.raw())).expect("every global has a type")
    }

    pub fn address_space(self) -> u32 {
        match self.ty().kind() {
            TypeKind::Pointer { address_space } => address_space,
            _ => 0,
        }
    }

    pub fn section(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_section(self)))
    }

    pub fn has_section(self) -> bool {
        !query!(bytes <- irlint_section(self)).is_empty()
    }

    pub fn comdat(self) -> Option<Comdat<'m>> {
        query!(Comdat <- irlint_comdat(self))
    }

    /// The node of `!associated`.
    pub fn association(self) -> Option<Metadata<'m>> {
        query!(Metadata <- irlint_association(self))
    }

    /// The name that other modules know it by: without the mark of an assembly label.
    pub fn link_name(self) -> String {
        let name = self.name();
        let Some(label) = name.strip_prefix('\u{1}') else { return name.into_owned() };
        super::Triple::new(&self.module().triple()).unmangled(label).to_owned()
    }

    /// The name in the object file. An unnamed global has none yet.
    pub fn symbol_name(self) -> String {
        collect(|out| query!(irlint_symbol_name(self, out))).1
    }
}

impl<'m> Comdat<'m> {
    pub fn name(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_comdat_name(self)))
    }

    /// The global that has the comdat's name.
    pub fn leader(self, module: Module<'m>) -> Option<Global<'m>> {
        module.global_named(query!(bytes <- irlint_comdat_name(self)))
    }

    /// Whether the linker may keep any one copy.
    pub fn selects_any(self) -> bool {
        self.selection_kind() == LLVMComdatSelectionKind::LLVMAnyComdatSelectionKind
    }

    /// Whether the linker keeps only one copy.
    pub fn deduplicates(self) -> bool {
        self.selection_kind() != LLVMComdatSelectionKind::LLVMNoDuplicatesComdatSelectionKind
    }

    fn selection_kind(self) -> LLVMComdatSelectionKind {
        // SAFETY: the view points at a live comdat.
        unsafe { LLVMGetComdatSelectionKind(self.raw()) }
    }
}

impl<'m> Function<'m> {
    pub fn is_intrinsic(self) -> bool {
        query!(irlint_is_intrinsic(self))
    }

    pub fn is_target_intrinsic(self) -> bool {
        query!(irlint_is_target_intrinsic(self))
    }

    /// Whether its calling convention is that of a GPU's kernels.
    pub fn is_kernel(self) -> bool {
        query!(irlint_is_kernel(self))
    }

    pub fn calling_convention(self) -> u32 {
        read!(LLVMGetFunctionCallConv(self.raw()))
    }

    pub fn entry_block(self) -> Option<Block<'m>> {
        read!(Block <- LLVMGetFirstBasicBlock(self.raw()))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'m>> {
        successors(self.entry_block(), |block| read!(Block <- LLVMGetNextBasicBlock(block.raw())))
    }

    pub fn instructions(self) -> impl Iterator<Item = Instruction<'m>> {
        self.blocks().flat_map(Block::instructions)
    }

    pub(super) fn next(self) -> Option<Function<'m>> {
        read!(Function <- LLVMGetNextFunction(self.raw()))
    }
}
