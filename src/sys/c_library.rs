//! Looks names up in this machine's C library.

use std::ffi::CString;

/// Whether the C library, with its mathematics, defines the name.
pub fn is_in_c_library(name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    // SAFETY: both names are C strings, and the handle is closed only if it was opened.
    unsafe {
        let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            return false;
        }
        let is_defined = !libc::dlsym(library, name.as_ptr()).is_null();
        libc::dlclose(library);
        is_defined
    }
}
