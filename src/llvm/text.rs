//! Passing text between Rust and the shim.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::marker::PhantomData;

use bstr::ByteSlice;

/// The shim's `Bytes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Bytes<'a> {
    data: *const c_char,
    size: usize,
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    pub fn of(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self::from_c(bytes.as_ptr().cast(), bytes.len())
    }

    pub(super) fn from_c(data: *const c_char, size: usize) -> Self {
        Self { data, size, lifetime: PhantomData }
    }

    pub fn get(self) -> &'a [u8] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: whoever made this promised `size` bytes at `data` for `'a`.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.size) }
    }

    pub fn text(self) -> Cow<'a, str> {
        to_text(self.get())
    }
}

/// Escapes a name that is not UTF-8, so that different names stay different.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => bytes.escape_bytes().to_string().into(),
    }
}

/// The shim's `Sink`.
#[repr(C)]
pub struct Sink<'a> {
    state: *mut c_void,
    receive: extern "C" fn(*mut c_void, Bytes),
    lifetime: PhantomData<&'a mut ()>,
}

impl<'a> Sink<'a> {
    pub fn new<F: FnMut(&[u8])>(receiver: &'a mut F) -> Self {
        extern "C" fn receive<F: FnMut(&[u8])>(state: *mut c_void, bytes: Bytes) {
            // SAFETY: `state` is the `F` that this sink borrows exclusively.
            let receiver = unsafe { &mut *state.cast::<F>() };
            receiver(bytes.get());
        }
        Self { state: (receiver as *mut F).cast(), receive: receive::<F>, lifetime: PhantomData }
    }

    pub fn send(&self, bytes: &[u8]) {
        (self.receive)(self.state, Bytes::of(bytes));
    }
}

/// Runs `ask`, and returns its result with the text that it sent to the sink.
pub fn collect<T>(ask: impl FnOnce(Sink) -> T) -> (T, String) {
    let mut text = String::new();
    let result = ask(Sink::new(&mut |bytes| text.push_str(&to_text(bytes))));
    (result, text)
}

/// Copies a string of LLVM's C API, and frees it.
///
/// # Safety
/// It must be one for `LLVMDisposeMessage`, which nothing else frees.
pub(super) unsafe fn take_message(message: *mut c_char) -> Vec<u8> {
    // SAFETY: the caller gives a C string away.
    unsafe {
        let bytes = std::ffi::CStr::from_ptr(message).to_bytes().to_vec();
        inkwell::llvm_sys::core::LLVMDisposeMessage(message);
        bytes
    }
}

unsafe extern "C" {
    safe fn irlint_demangle(name: Bytes, out: Sink);
}

/// The name as its programmer wrote it, for C++, Rust, D and MSVC manglings.
pub fn demangle(name: &str) -> String {
    // LLVM's demanglers recurse as deep as the name nests.
    const LONGEST: usize = 4096;
    let name = name.strip_prefix('\u{1}').unwrap_or(name);
    if name.len() > LONGEST {
        return name.to_owned();
    }
    collect(|out| irlint_demangle(Bytes::of(name), out)).1
}
