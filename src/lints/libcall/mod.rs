//! Library calls that the programmer never wrote.

mod abi_mismatch;
mod advice;
mod forbidden;
mod idiom;
mod recursion;
mod unavailable;

use crate::facts::libcalls::LibraryCall;
use crate::report::Finding;

pub const LINTS: &[super::Lint] =
    &[forbidden::LINT, idiom::LINT, unavailable::LINT, recursion::LINT, abi_mismatch::LINT];

/// A finding about a call, at the call.
fn finding_at(call: &LibraryCall, message: String) -> Finding {
    Finding::new(message)
        .symbol(&call.symbol)
        .at(call.site.clone())
        .blame(call.pass.clone())
        .trace(call.trace())
}
