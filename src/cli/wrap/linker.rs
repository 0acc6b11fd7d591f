//! Runs the real linker, so that LTO is watched and leaves its objects, and then has the link checked.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use xxhash_rust::xxh3::xxh3_64;

use super::check::FinishedLink;
use super::launch::tool::Tool;
use super::launch::words::WrappedWords;
use super::launch::{Invocation, cannot_run, fail, file_name, joined};
use super::lto_objects::LtoPlaces;
use super::preview::LinkPreview;
use super::{exit_code, plugin_path};
use crate::driver::ERROR_MARK_VARIABLE;
use crate::model::Gap;
use crate::object::linker::LinkerArguments;

pub(super) fn run(invocation: &Invocation, tool: &Tool, words: &WrappedWords) -> ExitCode {
    let arguments = LinkerArguments::parse(&words.0);
    if arguments.is_foreign {
        return invocation.exec_unchecked("irlint checks only ELF links");
    }
    if arguments.makes_no_code || !arguments.has_inputs() {
        return invocation.exec();
    }
    match tempfile::tempdir() {
        Ok(scratch) => {
            link(invocation, tool, &arguments, scratch.path()).unwrap_or_else(|problem| fail(&problem))
        }
        Err(error) => invocation.exec_unchecked(&format!("cannot make a temporary folder: {error}")),
    }
}

fn link(
    invocation: &Invocation,
    tool: &Tool,
    arguments: &LinkerArguments,
    scratch: &Path,
) -> Result<ExitCode, String> {
    let name = file_name(tool.path.canonicalize().unwrap_or_default());
    let (is_lld, is_gnu) = (name.contains("lld"), !name.contains("lld") && !name.contains("mold"));
    let preview = LinkPreview::of(arguments, is_gnu);
    let (mut options, line) = preview.options(&invocation.settings)?;
    options.build.is_in_lld = is_lld;

    let (mut command, error_mark) = (invocation.to_command(), scratch.join("error"));
    let (mut places, mut unwatched) = (None, None);
    if preview.has_bitcode {
        let loaded = if is_lld {
            load_plugin(&mut command, tool, arguments, &line)
        } else {
            Err("only lld loads a pass plugin".to_owned())
        };
        command.env(ERROR_MARK_VARIABLE, &error_mark);
        unwatched = loaded.err().map(|why| {
            Gap::input("the passes and the backend of LTO", why).cure("link with the lld of irlint's LLVM")
        });
        if !arguments.is_relocatable && (is_lld || arguments.loads_llvm_gold) {
            places = Some(LtoPlaces::arrange(&mut command, arguments, scratch, is_lld, preview.has_full_lto));
        }
    }
    let status = match command.status() {
        Ok(status) => status,
        Err(error) => return Ok(cannot_run(&invocation.command[0], &error)),
    };
    // A partial link is judged with the final one. A linker that was stopped has judged nothing.
    if arguments.is_relocatable || status.code().is_none() || error_mark.exists() {
        return Ok(exit_code(status));
    }
    let lto_objects = places.map(LtoPlaces::collect).unwrap_or_default();
    Ok(FinishedLink { linker: &tool.path, arguments, is_gnu, status, lto_objects, unwatched }.judge(&options))
}

/// `line` has all options. The error says why lld cannot load the plugin.
fn load_plugin(
    command: &mut Command,
    lld: &Tool,
    arguments: &LinkerArguments,
    line: &OsStr,
) -> Result<(), String> {
    let plugin = lld.check_version("--version").and_then(|()| plugin_path())?;
    command.env("IRLINT_OPTS", line);
    if !arguments.pass_plugins.iter().any(|path| file_name(path).contains("irlint")) {
        command.arg(joined("--load-pass-plugin=", plugin));
    }
    // The cache's key covers `-mllvm`. This option is inert without `-print-changed`.
    if arguments.thin_lto_cache.is_some() {
        command.arg("-mllvm").arg(format!("-filter-passes=irlint-{:016x}", xxh3_64(line.as_bytes())));
    }
    Ok(())
}
