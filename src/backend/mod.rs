//! What the backend does with a module: as seen in a host's own, or else as forecast in child processes.
//!
//! For a forecast, cheap rules pick what is worth asking about. The answer is a verdict or a gap: this
//! layer does not know which lint reports a rejection, or in what words.

mod banned;
mod compile;
mod convention;
mod culprits;
mod erasure;
mod extract;
mod forecast;
mod lowering;
mod observed;
mod probe;
mod probe_references;
mod processor;
mod references;
mod rejection;
mod remedy;
mod supply;
mod survey;
mod target;
mod verify;

pub use banned::{banned_calls, is_library_function};
pub use compile::{SUBJECT, Verdict, WholeModule};
pub use convention::{CallLayout, LayoutQuestion, Piece, layouts};
pub use culprits::ModulePart;
pub use erasure::Erasures;
pub use extract::Extract;
pub use forecast::{CallForecast, EmittedCall, is_left_undefined, rejections};
pub use probe::{Probe, ProbeCache};
pub use processor::{ProcessorCheck, Subtarget, subtargets};
pub use references::is_needed_from_library;
pub use rejection::Rejection;
pub use remedy::Remedy;
pub use supply::{calls_matter, may_be_missing, may_lack_library};
pub use survey::{Depth, Survey};
pub use target::Backend;
