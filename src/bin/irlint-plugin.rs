//! The pass plugin, in a form that `cargo install` copies. The build script links it as a shared library.

#![no_main]

use irlint as _;
