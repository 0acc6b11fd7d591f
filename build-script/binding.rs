//! Has the loader look up at once the functions that a clean compile calls, and put off the others.
//!
//! A call through the GOT is bound at each load, and one through the PLT when it is first made, which costs
//! more. Rust's standard library always uses the first way, and the shim the second. So the linker sends
//! some calls of each to stubs, which go the other way.

use std::path::PathBuf;
use std::{env, fs};

use crate::link::add_to_plugin;

/// LLVM's functions, as `tools/plugin_order.py` found them. A missing or an outdated name costs only time.
const ALWAYS_CALLED: &str = include_str!("plugin-imports.txt");

/// A missing name only costs a lookup. None may be a variable, or a weak reference that Rust tests for null.
/// Nor may one be `pthread_create`: libgcc has a `__wrap_pthread_create` too, which GNU ld would link as well.
const RARELY_CALLED: &str = "
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_GetDataRelBase _Unwind_GetIP _Unwind_GetIPInfo
    _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_RaiseException
    _Unwind_SetGR _Unwind_SetIP __xpg_strerror_r _exit abort chdir chroot clock_gettime clock_nanosleep
    close closedir dirfd dl_iterate_phdr dup2 execvp fcntl fdopendir flock fork fstat64 fstatat64
    ftruncate64 getauxval gnu_get_libc_version ioctl kill lseek64 lstat64 mkdir mmap64 mprotect munmap
    open64 openat64 opendir pause pipe2 poll posix_memalign posix_spawn_file_actions_adddup2
    posix_spawn_file_actions_destroy posix_spawn_file_actions_init posix_spawnattr_destroy
    posix_spawnattr_init posix_spawnattr_setflags posix_spawnattr_setpgroup posix_spawnattr_setsigdefault
    posix_spawnp pthread_attr_destroy pthread_attr_getguardsize pthread_attr_getstack pthread_attr_init
    pthread_attr_setstacksize pthread_getattr_np pthread_join pthread_key_create pthread_key_delete
    pthread_self pthread_setname_np pthread_setspecific pwrite64 read readdir64 realpath recv recvmsg
    sendmsg setgid setgroups setpgid setsid setuid sigaddset sigemptyset signal socketpair stat64 sysconf
    unlink unlinkat waitid waitpid write writev";

pub fn add_stubs() {
    if env::var("CARGO_CFG_TARGET_ARCH").as_deref() != Ok("x86_64") {
        return;
    }
    let mut assembly = String::from(".section .note.GNU-stack,\"\",@progbits\n");
    for name in ALWAYS_CALLED.split_whitespace() {
        // Weak, so that the plugin loads in a host that lacks the function, and can say what is wrong.
        assembly += &replace(name, &format!(".weak __real_{name}\njmp *__real_{name}@GOTPCREL(%rip)"));
    }
    for name in RARELY_CALLED.split_whitespace() {
        assembly += &replace(name, &format!("jmp __real_{name}@PLT"));
    }
    // `__cxa_finalize` would search all of LLVM's destructors for the plugin's own.
    // The plugin is never unloaded, so `exit` has already run those.
    assembly += &replace("__cxa_finalize", "ret");
    let source = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("stubs.s");
    fs::write(&source, assembly).expect("Cargo's folder can be written");
    for object in cc::Build::new().debug(false).file(source).compile_intermediates() {
        add_to_plugin(object.display());
    }
}

/// Sends the plugin's calls of a function to a stub with this body, and gives the stub's assembly.
fn replace(function: &str, body: &str) -> String {
    add_to_plugin(format!("-Wl,--wrap={function}"));
    let stub = format!("__wrap_{function}");
    let start =
        format!(".section .text.{stub},\"ax\"\n.globl {stub}\n.hidden {stub}\n.type {stub},@function");
    format!("{start}\n{stub}:\n{body}\n.size {stub},.-{stub}\n")
}
