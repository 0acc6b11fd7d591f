//! Runs the real linker, so that LTO is watched and leaves its objects, and then has the link checked.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use xxhash_rust::xxh3::xxh3_64;

use super::check::{self, FinishedLink};
use super::launch::tool::Tool;
use super::launch::words::WrappedWords;
use super::launch::{Invocation, cannot_run, fail, file_name, joined};
use super::{exit_code, plugin_path};
use crate::cli::answer::Answer;
use crate::driver::Options;
use crate::model::{Gap, GapKind};
use crate::object::linker::LinkerArguments;
use crate::{llvm, sys};

pub(super) fn run(invocation: &Invocation, tool: &Tool, words: &WrappedWords) -> ExitCode {
    let arguments = LinkerArguments::parse(&words.0);
    if arguments.is_foreign {
        return invocation.exec_unchecked("irlint checks only ELF links");
    }
    if arguments.is_partial || !arguments.has_inputs() {
        return invocation.exec();
    }
    sys::signals::receive_child_statuses();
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
        let line = invocation.settings.line(&check::some_sources(arguments))?;
        let mut options = Options::of_host(&[line.as_bytes().to_vec()]).map_err(|error| error.to_string())?;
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
        let marker = self.failure_marker();
        let uses_cache = marker.as_ref().is_some_and(|marker| !marker.exists());
        let status = self.command(uses_cache).status()?;
        if !status.success() && uses_cache && self.lto_objects().1 {
            // Only to get every object: the user has seen the linker's messages.
            let mut again = self.command(false);
            again
                .arg("-o")
                .arg(self.scratch.path().join("output"))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()?;
        }
        let has_error = self.check(status);
        if let Some(marker) = marker {
            // A cache that cannot be written has nothing stale in it.
            if has_error { std::fs::write(marker, "") } else { std::fs::remove_file(marker) }.ok();
        }
        if has_error && status.success() && self.arguments.output.is_file() {
            // Or the next `make` would take the link for done.
            std::fs::remove_file(&self.arguments.output)?;
        }
        Ok(if has_error { ExitCode::FAILURE } else { exit_code(status) })
    }

    /// While this file exists, the last link of this output had an error. Such a link has filled the
    /// ThinLTO cache, which would hide the error from the next one.
    fn failure_marker(&self) -> Option<PathBuf> {
        let output = std::path::absolute(&self.arguments.output).ok()?;
        let name = format!("irlint-failed-{:016x}", xxh3_64(output.as_os_str().as_bytes()));
        Some(self.arguments.thin_lto_cache.as_ref()?.join(name))
    }

    fn lto_object_path(&self) -> PathBuf {
        self.arguments.lto_object_path.clone().unwrap_or_else(|| self.scratch.path().join("lto"))
    }

    fn command(&self, uses_cache: bool) -> Command {
        let (mut command, arguments) = (self.invocation.to_command(), self.arguments);
        if self.is_lld || arguments.loads_llvm_gold {
            command.arg(joined("-plugin-opt=obj-path=", self.lto_object_path()));
            if arguments.thin_lto_cache.is_some() && !uses_cache {
                command.arg(if self.is_lld { "--thinlto-cache-dir=" } else { "-plugin-opt=cache-dir=" });
            }
        }
        if let Ok(plugin) = &self.plugin {
            command.env("IRLINT_OPTS", &self.line);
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

    /// The objects that LTO has left, and whether it took any from its cache. For those, and for a
    /// first task that had nothing to do, the file is empty or absent.
    fn lto_objects(&self) -> (Vec<PathBuf>, bool) {
        let first = self.lto_object_path();
        let (name, folder) = (file_name(&first), first.with_file_name("."));
        let task = |path: &Path| match file_name(path).strip_prefix(&name)? {
            "" => Some(0),
            number => number.parse::<usize>().ok(),
        };
        let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut tasks: Vec<_> = paths.filter_map(|path| Some((task(&path)?, path))).collect();
        tasks.sort();
        let (made, empty): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|(_, path)| path.metadata().is_ok_and(|file| file.len() > 0));
        let has_cached = self.arguments.thin_lto_cache.is_some()
            && (!self.is_lld || empty.iter().any(|&(task, _)| task > 0));
        (made.into_iter().map(|(_, path)| path).collect(), has_cached)
    }

    /// Prints what there is to say, and tells whether that has an error.
    fn check(&self, status: ExitStatus) -> bool {
        // A linker that was interrupted has judged nothing.
        if status.code().is_none() {
            return false;
        }
        llvm::initialize_targets();
        let (lto_objects, has_cached) = self.lto_objects();
        let unwatched = self.plugin.as_ref().err().map(|why| {
            Gap::input("the passes and the backend of LTO", why).cure("link with the lld of irlint's LLVM")
        });
        let link = FinishedLink {
            linker: &self.tool.path,
            arguments: self.arguments,
            is_gnu: !self.is_lld && !file_name(&self.tool.path).contains("mold"),
            has_succeeded: status.success(),
            lto_objects,
            has_cached,
            unwatched,
        };
        let mut report = link.check(&self.options);
        // As in any host, a check that failed is a finding, whose level decides.
        report.gaps.retain(|gap| gap.gap == Some(GapKind::Input));
        let answer = Answer::of_report(report, Vec::new(), &self.options).unwrap_or_else(Answer::of_problem);
        answer.print(std::io::stderr().lock()) != ExitCode::SUCCESS
    }
}
