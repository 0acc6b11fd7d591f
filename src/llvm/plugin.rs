//! The entry points that a host finds in the plugin.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::Module;
use super::passes::{PassBuilder, enter, release};
use super::text::Bytes;
use crate::plugin::{self, Place, Session};

#[repr(u8)]
#[allow(dead_code, reason = "the shim makes them")]
enum RawPlace {
    Named,
    PipelineEnd,
    BeforeLink,
    AfterLink,
}

#[repr(C)]
struct Checker {
    state: *const c_void,
    accepts: extern "C" fn(*const c_void, Bytes, bool) -> bool,
    check: extern "C" fn(*const c_void, Module, RawPlace, u32, Bytes),
    drop: extern "C" fn(*const c_void),
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: extern "C" fn(PassBuilder),
    #[cfg(feature = "llvm22")]
    before_codegen: extern "C" fn(Module, super::MachineView, i32, *mut c_void) -> bool,
}

unsafe extern "C" {
    safe fn irlint_plugin_api_version() -> u32;
    safe fn irlint_llvm_major() -> u32;
    fn irlint_register_checker(builder: PassBuilder, checker: Checker);
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    // Before the result is written: its size differs between versions.
    plugin::require_version(irlint_llvm_major(), inkwell::support::get_llvm_version().0);
    PluginInfo {
        api_version: irlint_plugin_api_version(),
        name: c"irlint".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register,
        #[cfg(feature = "llvm22")]
        before_codegen,
    }
}

extern "C" fn register(builder: PassBuilder) {
    extern "C" fn accepts(state: *const c_void, pass: Bytes, is_nested: bool) -> bool {
        enter(state, |session: &Session| session.accepts(&pass.text(), is_nested))
    }
    extern "C" fn check(state: *const c_void, module: Module, place: RawPlace, level: u32, pass: Bytes) {
        let pass = pass.text();
        let place = match place {
            RawPlace::Named => Place::Named(&pass),
            RawPlace::PipelineEnd => Place::PipelineEnd,
            RawPlace::BeforeLink => Place::BeforeLink,
            RawPlace::AfterLink => Place::AfterLink,
        };
        enter(state, |session: &Session| session.check(module, place, level));
    }
    let Ok(session) = catch_unwind(AssertUnwindSafe(|| Session::start(builder))) else { return };
    let checker = Checker { state: Rc::into_raw(session).cast(), accepts, check, drop: release::<Session> };
    // SAFETY: each callback takes the state for the `Session` that it is.
    unsafe { irlint_register_checker(builder, checker) }
}

#[cfg(feature = "llvm22")]
extern "C" fn before_codegen(
    module: Module,
    machine: super::MachineView,
    _kind: i32,
    _output: *mut c_void,
) -> bool {
    // After a panic, which prints itself, the host's work goes on unchecked.
    catch_unwind(AssertUnwindSafe(|| plugin::check_before_codegen(module, machine))).unwrap_or(false)
}
