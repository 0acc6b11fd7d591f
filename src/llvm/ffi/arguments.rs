//! Passing values and text between Rust and the shim.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::{Bytes, Sink, SourcePosition};
use crate::model::{Position, to_text};

/// What `query!` may pass: it is valid for as long as the call lasts.
pub trait Argument {
    type Raw;

    fn into_raw(self) -> Self::Raw;
}

macro_rules! argument {
    ($($given:ty => $raw:ty: $convert:expr;)+) => {$(
        impl Argument for $given {
            type Raw = $raw;

            fn into_raw(self) -> $raw {
                $convert(self)
            }
        }
    )+};
}

argument! {
    bool => bool: bool::from;
    i32 => i32: i32::from;
    i64 => i64: i64::from;
    u32 => u32: u32::from;
    u64 => u64: u64::from;
    usize => usize: usize::from;
    &str => Bytes: Bytes::of;
    &[u8] => Bytes: Bytes::of;
}

/// A place for a result.
impl<T: Copy> Argument for &mut T {
    type Raw = *mut T;

    fn into_raw(self) -> *mut T {
        self
    }
}

impl<T, V: Argument<Raw = *mut T>> Argument for Option<V> {
    type Raw = *mut T;

    fn into_raw(self) -> *mut T {
        self.map_or(null_mut(), V::into_raw)
    }
}

impl Bytes {
    pub const EMPTY: Self = Self { data: std::ptr::null(), size: 0 };

    pub fn of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        Self { data: bytes.as_ptr().cast(), size: bytes.len() }
    }

    /// # Safety
    /// The bytes must stay as they are for `'a`.
    pub unsafe fn get<'a>(self) -> &'a [u8] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: the caller promises it.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.size) }
    }
}

impl SourcePosition {
    pub const NONE: Self = Self { directory: Bytes::EMPTY, file: Bytes::EMPTY, line: 0, column: 0 };

    /// # Safety
    /// Its names must be alive.
    pub unsafe fn get(self) -> Option<Position> {
        // SAFETY: the caller promises it.
        let [directory, file] =
            [self.directory, self.file].map(|name| to_text(unsafe { name.get() }).into_owned());
        (self.line > 0).then_some(Position { file, line: self.line, column: self.column, directory })
    }
}

/// Lends a closure to the shim, which calls it with bytes that do not outlive the call.
pub struct Receiver<'a, F>(pub &'a mut F);

impl<F: FnMut(&[u8])> Argument for Receiver<'_, F> {
    type Raw = Sink;

    fn into_raw(self) -> Sink {
        unsafe extern "C" fn receive<F: FnMut(&[u8])>(state: *mut c_void, bytes: Bytes) {
            // SAFETY: `state` is the `F` that the receiver borrows exclusively, and the shim lends the bytes.
            unsafe { (*state.cast::<F>())(bytes.get()) }
        }
        Sink { state: std::ptr::from_mut(self.0).cast(), receive: Some(receive::<F>) }
    }
}

/// Runs `ask`, and returns its result with the text that it sent to the receiver.
pub fn collect<T>(ask: impl FnOnce(TextReceiver) -> T) -> (T, String) {
    let mut text = String::new();
    let mut append: &mut dyn FnMut(&[u8]) = &mut |bytes| text.push_str(&to_text(bytes));
    let result = ask(Receiver(&mut append));
    (result, text)
}

pub type TextReceiver<'a, 'b> = Receiver<'a, &'b mut dyn FnMut(&[u8])>;

/// Copies a string of LLVM's C API, and frees it.
///
/// # Safety
/// It must be one for `LLVMDisposeMessage`, which nothing else frees.
pub unsafe fn take_message(message: *mut std::ffi::c_char) -> Vec<u8> {
    // SAFETY: the caller gives a C string away.
    unsafe {
        let bytes = std::ffi::CStr::from_ptr(message).to_bytes().to_vec();
        inkwell::llvm_sys::core::LLVMDisposeMessage(message);
        bytes
    }
}
