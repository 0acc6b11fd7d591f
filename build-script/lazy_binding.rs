//! Lets the loader put off the C functions that a clean compile does not call.
//!
//! Rust's standard library is built to call through the GOT, whose entries are all looked up at every load.
//! So the linker sends those calls to stubs, which jump through the PLT.

use std::path::PathBuf;
use std::{env, fs};

use crate::link::add_to_plugin;

/// A missing name only costs a lookup. None may be a variable, or a weak reference that Rust tests for null.
const RARELY_CALLED: &str = "
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_GetDataRelBase _Unwind_GetIP _Unwind_GetIPInfo
    _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_RaiseException
    _Unwind_SetGR _Unwind_SetIP __xpg_strerror_r _exit abort chdir chroot clock_gettime clock_nanosleep close
    closedir dirfd dl_iterate_phdr dlsym dup2 execvp fcntl fdopendir flock fork fstat64 fstatat64 ftruncate64
    getauxval getcwd gnu_get_libc_version ioctl kill lseek64 lstat64 mkdir mmap64 mprotect munmap open64 openat64
    opendir pause pipe2 poll posix_memalign posix_spawn_file_actions_adddup2 posix_spawn_file_actions_destroy
    posix_spawn_file_actions_init posix_spawnattr_destroy posix_spawnattr_init posix_spawnattr_setflags
    posix_spawnattr_setpgroup posix_spawnattr_setsigdefault posix_spawnp pthread_attr_destroy
    pthread_attr_getguardsize pthread_attr_getstack pthread_attr_init pthread_attr_setstacksize pthread_create
    pthread_getattr_np pthread_join pthread_key_create pthread_key_delete pthread_self pthread_setname_np
    pthread_setspecific pwrite64 read readdir64 readlink realpath recv recvmsg sendmsg setgid setgroups setpgid
    setsid setuid sigaddset sigaltstack sigemptyset signal socketpair stat64 sysconf unlink unlinkat waitid
    waitpid write writev";

pub fn add_stubs() {
    if env::var("CARGO_CFG_TARGET_ARCH").as_deref() != Ok("x86_64") {
        return;
    }
    let mut assembly = String::from(".section .note.GNU-stack,\"\",@progbits\n");
    for name in RARELY_CALLED.split_whitespace() {
        let stub = format!("__wrap_{name}");
        assembly += &format!(".section .text.{stub},\"ax\"\n.globl {stub}\n.hidden {stub}\n");
        assembly += &format!(".type {stub},@function\n{stub}: jmp __real_{name}@PLT\n");
        add_to_plugin(format!("-Wl,--wrap={name}"));
    }
    let source = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("stubs.s");
    fs::write(&source, assembly).expect("Cargo's folder can be written");
    for object in cc::Build::new().debug(false).file(source).compile_intermediates() {
        add_to_plugin(object.display());
    }
}
