//! Asks the real backend, about small extracts of a module and always in a child process.
//!
//! Cheap rules pick what is worth asking about. The answer is a verdict or a gap: this layer does
//! not know which lint reports a rejection, or in what words.

mod compile;
mod culprits;
mod erasure;
mod extract;
mod forecast;
mod lowering;
mod probe;
mod probe_references;
mod references;
mod rejection;
mod supply;
mod survey;
mod target;
mod verify;

pub use compile::{SUBJECT, Verdict, WholeModule};
pub use culprits::Suspect;
pub use erasure::Erasures;
pub use extract::Extract;
pub use forecast::{CallForecast, EmittedCall, rejections};
pub use probe::{Probe, ProbeCache};
pub use rejection::Rejection;
pub use supply::{may_be_missing, may_lack_library};
pub use survey::{Depth, Survey};
pub use target::Backend;
