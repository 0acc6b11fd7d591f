//! The entry points that a host finds in the plugin.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::passes::{PassBuilder, enter, release};
use super::text::Bytes;
use super::{MachineView, Module};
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
    follows_pipelines: extern "C" fn(*const c_void) -> bool,
    check: extern "C" fn(*const c_void, Module, RawPlace, u32, Bytes),
    drop: extern "C" fn(*const c_void),
}

/// LLVM's `PassPluginLibraryInfo`. The shim fills it in, and the build script measures it.
#[repr(C)]
struct PluginInfo([MaybeUninit<usize>; PLUGIN_INFO_SIZE / size_of::<usize>()]);

const PLUGIN_INFO_SIZE: usize = match usize::from_str_radix(env!("IRLINT_PLUGIN_INFO_SIZE"), 10) {
    Ok(size) => size,
    Err(_) => panic!("the build script gives a number"),
};

unsafe extern "C" {
    safe fn irlint_llvm_major() -> u32;
    fn irlint_plugin_info(
        name: *const c_char,
        version: *const c_char,
        register: extern "C" fn(PassBuilder),
        before_codegen: extern "C" fn(Module, MachineView) -> bool,
    ) -> PluginInfo;
    fn irlint_register_checker(builder: PassBuilder, checker: Checker);
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    // Before the result is written: its size differs between versions.
    if let Some(host) = host_major() {
        plugin::require_version(irlint_llvm_major(), host);
    }
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    // SAFETY: both strings end in a zero and are static, and the result has the size of LLVM's struct.
    unsafe { irlint_plugin_info(c"irlint".as_ptr(), version, register, before_codegen) }
}

/// None in a static host without the C API, where it is for the loader to refuse the wrong plugin.
fn host_major() -> Option<u32> {
    type GetVersion = extern "C" fn(&mut u32, &mut u32, &mut u32);
    // SAFETY: the name is a C string, and that of a function of this type in every LLVM that has it.
    let get_version: Option<GetVersion> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"LLVMGetVersion".as_ptr())) };
    let mut major = 0;
    get_version?(&mut major, &mut 0, &mut 0);
    Some(major)
}

extern "C" fn register(builder: PassBuilder) {
    extern "C" fn accepts(state: *const c_void, pass: Bytes, is_nested: bool) -> bool {
        enter(state, |session: &Session| session.accepts(&pass.text(), is_nested))
    }
    extern "C" fn follows_pipelines(state: *const c_void) -> bool {
        enter(state, Session::follows_pipelines)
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
    let state = Rc::into_raw(session).cast();
    let checker = Checker { state, accepts, follows_pipelines, check, drop: release::<Session> };
    // SAFETY: each callback takes the state for the `Session` that it is.
    unsafe { irlint_register_checker(builder, checker) }
}

/// Only LLVM 22 and later call it.
extern "C" fn before_codegen(module: Module, machine: MachineView) -> bool {
    // After a panic, which prints itself, the host's work goes on unchecked.
    catch_unwind(AssertUnwindSafe(|| plugin::check_before_codegen(module, machine))).unwrap_or(false)
}
