//! Library calls that the programmer never wrote.

mod abi_mismatch;
pub(super) mod advice;
mod banned;
mod forbidden;
mod idiom;
mod recursion;
mod unavailable;

use crate::facts::libcalls::LibraryCall;
use crate::facts::{Libcalls, Need, Symbols};
use crate::model::Finding;

pub(super) const LINTS: &[super::Lint] =
    &[forbidden::LINT, idiom::LINT, unavailable::LINT, recursion::LINT, abi_mismatch::LINT, banned::LINT];

const NEEDS: &[Need] = &[Need::of::<Libcalls>(), Need::of::<Symbols>()];

/// A finding about a call, at the call.
fn finding_at(call: &LibraryCall, message: String) -> Finding {
    Finding::new(message)
        .symbol(&call.symbol)
        .at(call.site.clone())
        .blame(call.pass.clone())
        .blame_by(call.blame_method())
}
