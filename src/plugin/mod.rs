//! The front door for opt, clang, llc, lld and the other hosts of a pass plugin. It knows when a
//! host's module is ready, and how to print and fail there, but nothing about any lint.

mod backend;
mod blame;
mod check;
mod declarers;
mod host;
mod joined;
mod output;
mod session;

crate::llvm::plugin::export_plugin!(session::Session);
