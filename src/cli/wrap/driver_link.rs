//! A link that a compiler's driver starts. The driver is told to take irlint for its linker, so
//! irlint gets the real arguments, with default libraries and temporary objects.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use bstr::ByteSlice;

use super::check::{self, FinishedLink};
use super::exit_code;
use super::launch::settings::WrapSettings;
use super::launch::tool::{Tool, ToolKind, kind_of};
use super::launch::words::WrappedWords;
use super::launch::{Invocation, cannot_run, fail, file_name, joined};
use super::lto_objects::LtoObjects;
use crate::driver::find_config;
use crate::object::linker::LinkerArguments;

/// Holds the real linker, the configuration that was found, and irlint's flags, in a shell's syntax.
const VARIABLE: &str = "IRLINT_WRAPPED_LINKER";

/// The stand-in leaves a file of this name beside itself.
const STARTED: &str = "started";

pub(super) fn run(mut invocation: Invocation, driver: &Tool, words: &WrappedWords) -> ExitCode {
    // If the driver rejects the command, it will say so itself.
    let Some((linker, job)) = find_linker(driver, &invocation.command[driver.place + 1..]) else {
        return invocation.exec();
    };
    if kind_of(&file_name(&linker)) != Some(ToolKind::Linker) {
        eprintln!(
            "irlint: note: this link is not checked: irlint knows only ELF linkers, and not `{}`",
            file_name(&linker).escape_debug()
        );
        return invocation.exec();
    }
    // The driver chooses flags by the linker's name, so the stand-in has the same.
    let stand_in = tempfile::tempdir().and_then(|folder| {
        let path = folder.path().join(file_name(&linker));
        std::os::unix::fs::symlink(std::env::current_exe()?, &path)?;
        Ok((folder, path))
    });
    let (_folder, stand_in) = match stand_in {
        Ok(stand_in) => stand_in,
        Err(error) => return fail(&format!("cannot make a temporary folder: {error}")),
    };
    let end = invocation.command.iter().position(|word| word == "--").unwrap_or(invocation.command.len());
    invocation.command.insert(end, joined("--ld-path=", &stand_in));
    // The linker sees no source file, so the configuration beside one must be named.
    let config = find_config(&std::env::current_dir().unwrap_or_default(), &words.sources());
    let handed = [linker.clone().into(), config.unwrap_or_default().into()]
        .into_iter()
        .chain(invocation.settings.flags.iter().cloned());
    let handed: Vec<Vec<u8>> = handed.map(OsString::into_vec).collect();
    let handed = shlex::bytes::try_join(handed.iter().map(Vec::as_slice)).expect("no argument holds a NUL");
    match invocation.to_command().env(VARIABLE, OsStr::from_bytes(&handed)).status() {
        Ok(status) => {
            // Objects that the driver compiled on the way are gone, and the plugin has seen each.
            if status.code().is_some_and(|code| code != 0)
                && !stand_in.with_file_name(STARTED).exists()
                && words.sources().is_empty()
            {
                // The host's job may have temporary copies of the objects, without their device code.
                let given = words
                    .operands()
                    .map(|path| path.as_os_str().to_owned())
                    .filter(|path| !job.contains(path));
                explain_device_link(
                    &invocation.settings,
                    &linker,
                    &given.chain(job.iter().cloned()).collect::<Vec<_>>(),
                );
            }
            exit_code(status)
        }
        Err(error) => cannot_run(&invocation.command[0], &error),
    }
}

/// For a driver that has failed before the host's link, as it does when a device's link fails.
fn explain_device_link(settings: &WrapSettings, linker: &Path, job: &[OsString]) {
    let mut arguments = LinkerArguments::parse(job);
    // No host's symbol can be missing from a link that has not run.
    arguments.ignores_undefined = true;
    let link = FinishedLink {
        linker,
        arguments: &arguments,
        is_gnu: false,
        has_succeeded: false,
        lto_objects: LtoObjects::default(),
        unwatched: None,
    };
    match check::options_of(settings, &arguments) {
        Ok((options, _)) => _ = link.report(&options),
        Err(problem) => _ = fail(&problem),
    }
}

/// The real linker's command, if a driver has started this process in its place.
pub(super) fn as_linker() -> Option<Invocation> {
    let mut handed =
        shlex::bytes::split(std::env::var_os(VARIABLE)?.as_bytes())?.into_iter().map(OsString::from_vec);
    let (linker, config, mut arguments) = (handed.next()?, handed.next()?, std::env::args_os());
    let stand_in = PathBuf::from(arguments.next()?);
    (file_name(&stand_in) == file_name(&linker)).then_some(())?;
    std::fs::write(stand_in.with_file_name(STARTED), "").ok();
    let mut settings = WrapSettings::new(handed.collect());
    settings.fallback_config = (!config.is_empty()).then(|| config.into());
    Some(Invocation { settings, command: std::iter::once(linker).chain(arguments).collect() })
}

/// Asks the driver for its jobs, of which the last is the link. It gives the linker and the
/// job's arguments, or None if there is no link.
fn find_linker(driver: &Tool, arguments: &[OsString]) -> Option<(PathBuf, Vec<OsString>)> {
    let answer = Command::new(&driver.path).arg("-###").args(arguments).stdin(Stdio::null()).output().ok()?;
    let job =
        answer.stderr.lines().rfind(|line| line.starts_with(b" \"")).filter(|_| answer.status.success())?;
    let words = shlex::bytes::split(job)?;
    // An offloading link goes through clang-linker-wrapper.
    let behind_wrapper = words.iter().find_map(|word| word.strip_prefix(b"--linker-path="));
    let is_compile = words.get(1).is_some_and(|word| word.starts_with(b"-cc1") || word == b"-fc1");
    let program = behind_wrapper.or(words.first().map(Vec::as_slice)).filter(|_| !is_compile)?;
    Some((OsStr::from_bytes(program).into(), words.into_iter().skip(1).map(OsString::from_vec).collect()))
}
