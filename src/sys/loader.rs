//! What the dynamic loader knows of this process.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The library or the program that this code is in.
pub fn own_file() -> Option<PathBuf> {
    // SAFETY: zeroes are a valid `Dl_info`, and the name that it gets lives as long as this code.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_file as *const _, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// Whether this code's reference to the symbol can be bound.
pub fn can_bind(symbol: &str) -> bool {
    // SAFETY: the name is a C string, and the address is not used.
    CString::new(symbol)
        .is_ok_and(|name| unsafe { !libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).is_null() })
}
