//! Runs a pipeline of the new pass manager on a module that irlint owns.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;

use super::ffi::classes::llvm_PassBuilder;
use super::ffi::{self, Argument, Bytes, collect};
use super::{MachineView, Module, OwnedModule, PassBuilder};

/// A pipeline in opt's syntax, and the plugins that its passes come from.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub text: &'a str,
    pub plugins: &'a [PathBuf],
}

impl Pipeline<'_> {
    /// `prepare` may add observers. `finish` gets what it returned, while passes still have names.
    pub fn run<P, T>(
        self,
        module: &mut OwnedModule,
        machine: Option<MachineView>,
        mut prepare: impl FnMut(PassBuilder) -> P,
        finish: impl FnOnce(Module, P) -> T,
    ) -> Result<T, String> {
        unsafe extern "C" fn call(state: *mut c_void, builder: *mut llvm_PassBuilder) {
            // SAFETY: `state` is the closure that `run` lends, and the shim lends the builder for this call.
            unsafe { (*state.cast::<&mut dyn FnMut(Option<PassBuilder>)>())(PassBuilder::from_raw(builder)) }
        }
        let (module, mut finish, mut prepared, mut result) = (module.view(), Some(finish), None, None);
        let mut hook: &mut dyn FnMut(Option<PassBuilder>) = &mut |builder| match builder {
            Some(builder) => prepared = Some(prepare(builder)),
            None => {
                // A panic must not unwind through the shim.
                let both = finish.take().zip(prepared.take());
                result = both
                    .map(|(finish, prepared)| catch_unwind(AssertUnwindSafe(|| finish(module, prepared))));
            }
        };
        let plugins: Vec<_> =
            self.plugins.iter().map(|path| Bytes::of(path.as_os_str().as_encoded_bytes())).collect();
        let (text, state, machine) = (Bytes::of(self.text), (&raw mut hook).cast(), machine.into_raw());
        // SAFETY: the module is borrowed exclusively; the paths and the closure outlive the call.
        let ((), error) = collect(|error| unsafe {
            let (paths, count) = (plugins.as_ptr(), plugins.len());
            ffi::irlint_run_pipeline(
                module.raw(),
                machine,
                text,
                paths,
                count,
                Some(call),
                state,
                error.into_raw(),
            );
        });
        Ok(result.ok_or(error)?.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
