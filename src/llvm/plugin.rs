//! Makes a [`PassPlugin`] into what a host looks for in a shared library.

use std::ffi::c_void;
use std::rc::Rc;

pub use super::ffi::classes::llvm_PassPluginLibraryInfo as PluginInfo;
use super::ffi::classes::{llvm_Module, llvm_PassBuilder, llvm_TargetMachine};
use super::ffi::{self, Bytes, CheckerCallbacks, RawPlace, Receiver};
use super::{MachineView, Module, PassBuilder};
use crate::model::to_text;

/// Where in a pipeline a check stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    /// Where the user wrote this pass.
    Named(&'a str),
    PipelineEnd,
    BeforeLink,
    AfterLink,
}

/// A panic in any of these aborts the host.
pub trait PassPlugin: 'static {
    /// Why this host cannot run the plugin, if it cannot. Gets the major versions of LLVM.
    /// The host's is unknown in a static host without the C API.
    fn mismatch(built_for: u32, host: Option<u32>) -> Option<String>;
    /// Called when the host asks for the plugin. Must not return if there is a mismatch.
    fn loaded(mismatch: Option<String>);
    /// Called for each pass builder.
    fn register(builder: PassBuilder) -> Rc<Self>;
    /// Whether this element of a pipeline is our pass. A nested one adds no pass.
    fn accepts(&self, pass: &str, is_nested: bool) -> bool;
    /// Whether to add our pass to the end of a default pipeline.
    fn follows_pipelines(&self) -> bool;
    fn check(&self, module: Module, machine: Option<MachineView>, place: Place, opt_level: u32);
    /// Only LLVM 22 and later call it. The answer says whether to skip the backend.
    fn before_codegen(module: Module, machine: MachineView) -> bool;
}

macro_rules! export_plugin {
    ($plugin:ty) => {
        #[allow(unsafe_code, reason = "no other function in the library has this name")]
        #[unsafe(export_name = "llvmGetPassPluginInfo")]
        extern "C" fn plugin_info() -> $crate::llvm::plugin::PluginInfo {
            $crate::llvm::plugin::describe::<$plugin>()
        }

        // The unit tests have no LLVM to call.
        #[cfg(not(any(llvm_since = "22", test)))]
        #[allow(unsafe_code, reason = "the loader calls each entry of this section, which is a C function")]
        #[unsafe(link_section = ".init_array")]
        #[used]
        static OPENED: extern "C" fn() = $crate::llvm::plugin::register_option::<$plugin>;
    };
}
pub(crate) use export_plugin;

pub fn describe<P: PassPlugin>() -> PluginInfo {
    // Before the result is written: its size differs between versions.
    P::loaded(mismatch::<P>());
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    // SAFETY: both strings end in a zero and are static, and the result has the size of LLVM's struct.
    unsafe {
        ffi::irlint_plugin_info(c"irlint".as_ptr(), version, Some(register::<P>), Some(before_codegen::<P>))
    }
}

/// Before LLVM 22, clang parses its options before it asks for the plugin, but after `-load` has opened the file.
#[cfg(not(any(llvm_since = "22", test)))]
pub extern "C" fn register_option<P: PassPlugin>() {
    // A host of the wrong kind is told so when it asks, and must not be called before.
    if mismatch::<P>().is_none() {
        // The first reading registers the option.
        option_values();
    }
}

/// Each value of the host's `-irlint=`, in order.
pub fn option_values() -> Vec<Vec<u8>> {
    let mut values = Vec::new();
    query!(irlint_option_values(Receiver(&mut |value: &[u8]| values.push(value.to_vec()))));
    values
}

fn mismatch<P: PassPlugin>() -> Option<String> {
    P::mismatch(query!(irlint_llvm_major()), host_major())
}

fn host_major() -> Option<u32> {
    type GetVersion = extern "C" fn(&mut u32, &mut u32, &mut u32);
    // SAFETY: the name is a C string, and that of a function of this type in every LLVM that has it.
    let get_version: Option<GetVersion> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"LLVMGetVersion".as_ptr())) };
    let mut major = 0;
    get_version?(&mut major, &mut 0, &mut 0);
    Some(major)
}

unsafe extern "C" fn register<P: PassPlugin>(raw: *mut llvm_PassBuilder) {
    // SAFETY: the host lends the builder for this call.
    let Some(plugin) = unsafe { PassBuilder::from_raw(raw) }.map(P::register) else { return };
    let callbacks = CheckerCallbacks {
        state: Rc::into_raw(plugin).cast_mut().cast(),
        accepts: Some(accepts::<P>),
        followsPipelines: Some(follows_pipelines::<P>),
        check: Some(check::<P>),
        drop: Some(release::<P>),
    };
    // SAFETY: each callback takes the state for the `P` that it is.
    unsafe { ffi::irlint_register_checker(raw, callbacks) }
}

unsafe extern "C" fn accepts<P: PassPlugin>(state: *mut c_void, pass: Bytes, is_nested: bool) -> bool {
    // SAFETY: `state` is ours until `release`, and the shim lends the text for this call.
    unsafe { (*state.cast::<P>()).accepts(&to_text(pass.get()), is_nested) }
}

unsafe extern "C" fn follows_pipelines<P: PassPlugin>(state: *mut c_void) -> bool {
    // SAFETY: `state` is ours until `release`.
    unsafe { (*state.cast::<P>()).follows_pipelines() }
}

unsafe extern "C" fn check<P: PassPlugin>(
    state: *mut c_void,
    module: *mut llvm_Module,
    machine: *mut llvm_TargetMachine,
    place: RawPlace,
    opt_level: u32,
    pass: Bytes,
) {
    // SAFETY: `state` is ours until `release`, and the running pass lends the rest for this call.
    let (plugin, module, machine, pass) = unsafe {
        (&*state.cast::<P>(), Module::from_raw(module), MachineView::from_raw(machine), to_text(pass.get()))
    };
    let place = match place {
        RawPlace::Named => Place::Named(&pass),
        RawPlace::PipelineEnd => Place::PipelineEnd,
        RawPlace::BeforeLink => Place::BeforeLink,
        RawPlace::AfterLink => Place::AfterLink,
    };
    plugin.check(module.expect("a module pass has a module"), machine, place, opt_level);
}

unsafe extern "C" fn release<P>(state: *mut c_void) {
    // SAFETY: `state` came from `Rc::into_raw`, and the shim releases it once.
    drop(unsafe { Rc::from_raw(state.cast::<P>()) });
}

unsafe extern "C" fn before_codegen<P: PassPlugin>(
    module: *mut llvm_Module,
    machine: *mut llvm_TargetMachine,
) -> bool {
    // SAFETY: the host lends both for this call.
    let lent = unsafe { Module::from_raw(module).zip(MachineView::from_raw(machine)) };
    lent.is_some_and(|(module, machine)| P::before_codegen(module, machine))
}
