//! LLVM's own analyses. Their results are cached for as long as this value lives.

use std::marker::PhantomData;

use super::{Function, Module, ffi};

view!(Managers(ffi::classes::AnalysisManagers));

/// The marker keeps `'m` from shrinking, which would let in a function that dies before the results.
pub struct LlvmAnalyses<'m>(Managers<'m>, PhantomData<*mut &'m ()>);

impl<'m> LlvmAnalyses<'m> {
    /// The module only gives the lifetime, since the results point into it.
    pub fn new(_: Module<'m>) -> Self {
        Self(query!(Managers <- irlint_analyses_new()).expect("`new` gives no null pointer"), PhantomData)
    }

    pub fn has_loop(&self, function: Function<'m>) -> bool {
        query!(irlint_has_loop(self.0, function))
    }
}

impl Drop for LlvmAnalyses<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_analyses_free(self.0.raw()) }
    }
}
