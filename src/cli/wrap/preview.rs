//! What must be known of a link's inputs before the linker runs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::launch::settings::WrapSettings;
use crate::driver::Options;
use crate::facts::record;
use crate::link::{LinkerRules, bitcode_taken};
use crate::llvm::isolate;
use crate::object::linker::{LinkerArguments, LinkerInput, LinkerInputs};
use crate::sys::{self, Child, Task};

/// How many of a link's own files are asked for their source.
const SAMPLE: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct LinkPreview {
    /// They lead to the configuration, if the working folder does not.
    some_sources: Vec<String>,
    pub has_bitcode: bool,
    /// Whether a full LTO is sure to run, or else no ThinLTO can.
    pub has_full_lto: bool,
}

impl LinkPreview {
    pub fn of(arguments: &LinkerArguments, is_gnu: bool) -> Self {
        sys::signals::receive_child_statuses();
        // The check of the link meets the same damage, and tells of it.
        isolate::run(Task::new("look at the inputs of a link", 600), |child| {
            Self::read(child, arguments, is_gnu)
        })
        .unwrap_or_default()
    }

    fn read(child: &Child, arguments: &LinkerArguments, is_gnu: bool) -> Self {
        let inputs = LinkerInputs::list(child, arguments);
        let source = |input: &LinkerInput| match &input.bitcode {
            Some(file) => Some(file.source_file.clone()),
            None => Some(record::read(input.content()).ok()?.pop()?.source_file.0),
        };
        // A build gives its own files by relative paths.
        let own = inputs.files.iter().filter(|input| input.path.is_relative());
        let bitcode = || inputs.files.iter().filter_map(|input| input.bitcode.as_ref());
        let is_full_module_taken = || {
            let inputs = LinkerInputs::read(child, arguments, "");
            let taken = bitcode_taken(&inputs, &LinkerRules::of(arguments, &inputs, is_gnu));
            taken.iter().filter_map(|input| input.bitcode.as_ref()).any(|file| file.has_full_module)
        };
        Self {
            some_sources: own.take(SAMPLE).filter_map(source).collect(),
            has_bitcode: bitcode().next().is_some(),
            has_full_lto: bitcode().any(|file| file.has_full_module)
                && (!bitcode().any(|file| file.has_thin_module) || is_full_module_taken()),
        }
    }

    /// The options for the link, and the same as a line for the plugin in the linker.
    pub fn options(&self, settings: &WrapSettings) -> Result<(Options, OsString), String> {
        let line = settings.line(&Vec::from_iter(self.some_sources.iter().map(PathBuf::from)))?;
        Ok((Options::of_host(&[line.as_bytes().to_vec()]).map_err(|error| error.to_string())?, line))
    }
}
