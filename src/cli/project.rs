//! Lints a project from its build system's description.

use super::answer::Answer;
use crate::driver::Options;

/// The flags that name a project.
#[derive(clap::Args)]
pub(super) struct ProjectArguments {}

impl ProjectArguments {
    /// None unless a project is named. `files` are the other arguments.
    pub fn lint(&self, _files: &[std::path::PathBuf], _options: &Options) -> Option<Result<Answer, String>> {
        None
    }
}
