//! Runs the real linker, so that LTO is watched and leaves its objects, and then has the link checked.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use xxhash_rust::xxh3::xxh3_64;

use super::check::{self, FinishedLink};
use super::launch::tool::Tool;
use super::launch::words::WrappedWords;
use super::launch::{Invocation, cannot_run, fail, file_name, joined};
use super::lto_objects::{LtoObjects, watch_cache};
use super::{exit_code, plugin_path};
use crate::driver::{ERROR_MARK_VARIABLE, Options};
use crate::model::Gap;
use crate::object::linker::LinkerArguments;

pub(super) fn run(invocation: &Invocation, tool: &Tool, words: &WrappedWords) -> ExitCode {
    let arguments = LinkerArguments::parse(&words.0);
    if arguments.is_foreign {
        return invocation.exec_unchecked("irlint checks only ELF links");
    }
    if arguments.is_partial || !arguments.has_inputs() {
        return invocation.exec();
    }
    match WrappedLinker::new(invocation, tool, &arguments) {
        Ok(linker) => {
            linker.link_and_check().unwrap_or_else(|error| cannot_run(&invocation.command[0], &error))
        }
        Err(problem) => fail(&problem),
    }
}

struct WrappedLinker<'a> {
    invocation: &'a Invocation,
    tool: &'a Tool,
    arguments: &'a LinkerArguments,
    /// All options, for the plugin in the linker.
    line: OsString,
    options: Options,
    is_lld: bool,
    /// The plugin, or why the linker cannot load it.
    plugin: Result<PathBuf, String>,
    scratch: tempfile::TempDir,
}

impl<'a> WrappedLinker<'a> {
    fn new(
        invocation: &'a Invocation,
        tool: &'a Tool,
        arguments: &'a LinkerArguments,
    ) -> Result<Self, String> {
        let (mut options, line) = check::options_of(&invocation.settings, arguments)?;
        let is_lld = file_name(tool.path.canonicalize().unwrap_or_default()).contains("lld");
        options.build.is_in_lld = is_lld;
        let plugin = match is_lld {
            true => tool.check_version("--version").and_then(|()| plugin_path()),
            false => Err("only lld loads a pass plugin".to_owned()),
        };
        let scratch =
            tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        Ok(Self { invocation, tool, arguments, line, options, is_lld, plugin, scratch })
    }

    fn link_and_check(&self) -> std::io::Result<ExitCode> {
        let cache = self.arguments.thin_lto_cache.as_ref();
        // Only objects that the plugin has seen can be told from those of other links.
        let watch = cache.filter(|_| self.plugin.is_ok()).and_then(|folder| watch_cache(folder));
        let status = self.command().status()?;
        let has_error =
            self.check(status, LtoObjects::collect(&self.lto_object_path(), cache.is_some(), watch));
        if has_error && status.success() && self.arguments.output.is_file() {
            // Or the next `make` would take the link for done.
            std::fs::remove_file(&self.arguments.output)?;
        }
        Ok(if has_error { ExitCode::FAILURE } else { exit_code(status) })
    }

    fn error_mark(&self) -> PathBuf {
        self.scratch.path().join("error")
    }

    fn lto_object_path(&self) -> PathBuf {
        self.arguments.lto_object_path.clone().unwrap_or_else(|| self.scratch.path().join("lto"))
    }

    fn command(&self) -> Command {
        let (mut command, arguments) = (self.invocation.to_command(), self.arguments);
        if self.is_lld || arguments.loads_llvm_gold {
            command.arg(joined("-plugin-opt=obj-path=", self.lto_object_path()));
        }
        if let Ok(plugin) = &self.plugin {
            command.env("IRLINT_OPTS", &self.line).env(ERROR_MARK_VARIABLE, self.error_mark());
            if !arguments.pass_plugins.iter().any(|path| file_name(path).contains("irlint")) {
                command.arg(joined("--load-pass-plugin=", plugin));
            }
            // The cache's key covers `-mllvm`. This option is inert without `-print-changed`.
            if arguments.thin_lto_cache.is_some() {
                command
                    .arg("-mllvm")
                    .arg(format!("-filter-passes=irlint-{:016x}", xxh3_64(self.line.as_bytes())));
            }
        }
        command
    }

    /// Prints what there is to say, and tells whether that has an error.
    fn check(&self, status: ExitStatus, lto_objects: LtoObjects) -> bool {
        // A linker that was interrupted has judged nothing, and neither has one that the plugin stopped.
        if status.code().is_none() || self.error_mark().exists() {
            return false;
        }
        let unwatched = self.plugin.as_ref().err().map(|why| {
            Gap::input("the passes and the backend of LTO", why).cure("link with the lld of irlint's LLVM")
        });
        let link = FinishedLink {
            linker: &self.tool.path,
            arguments: self.arguments,
            is_gnu: !self.is_lld && !file_name(&self.tool.path).contains("mold"),
            has_succeeded: status.success(),
            lto_objects,
            unwatched,
        };
        link.report(&self.options)
    }
}
