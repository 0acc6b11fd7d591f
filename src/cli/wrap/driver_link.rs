//! A link that a compiler's driver starts. The driver is told to take irlint for its linker, so
//! irlint gets the real arguments, with default libraries and temporary objects.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use bstr::ByteSlice;

use super::check::FinishedLink;
use super::exit_code;
use super::launch::settings::WrapSettings;
use super::launch::tool::{Tool, ToolKind, kind_of};
use super::launch::words::WrappedWords;
use super::launch::{Invocation, cannot_run, fail, file_name, joined};
use super::lto_objects::LtoObjects;
use super::preview::LinkPreview;
use crate::driver::find_config;
use crate::object::linker::LinkerArguments;

/// Holds the real linker, the configuration that was found, and irlint's flags, in a shell's syntax.
const VARIABLE: &str = "IRLINT_WRAPPED_LINKER";

/// The stand-in leaves a file of this name beside itself.
const STARTED: &str = "started";

pub(super) fn run(mut invocation: Invocation, driver: &Tool, words: &WrappedWords) -> ExitCode {
    let jobs = jobs_of(driver, &invocation.command[driver.place + 1..]);
    // If the driver rejects the command, it will say so itself.
    let Some((linker, job)) = jobs.last().and_then(|job| as_link(job)) else { return invocation.exec() };
    if kind_of(&file_name(&linker)) != Some(ToolKind::Linker) {
        return invocation
            .exec_unchecked(&format!("irlint knows only ELF linkers, and not `{}`", file_name(&linker)));
    }
    // Objects that the driver compiles on the way are gone when it ends.
    let has_lasting_inputs = words.sources().is_empty();
    // HIP's driver gives the host's linker copies of the objects, without their device code.
    let unbundles = has_lasting_inputs && jobs.iter().flatten().any(|word| word == "-unbundle");
    let folder = match (!unbundles).then(|| add_stand_in(&mut invocation, driver, &linker)).transpose() {
        Ok(folder) => folder,
        Err(error) => return invocation.exec_unchecked(&format!("cannot make a temporary folder: {error}")),
    };
    let status = match invocation
        .to_command()
        .env(VARIABLE, handover(&invocation.settings, &linker, words))
        .status()
    {
        Ok(status) => status,
        Err(error) => return cannot_run(&invocation.command[0], &error),
    };
    // A device's link comes first, so its failure keeps the stand-in from running.
    if folder.is_some_and(|folder| folder.path().join(STARTED).exists())
        || !has_lasting_inputs
        || status.code().is_none()
    {
        return exit_code(status);
    }
    let given = words.operands().map(|path| path.as_os_str().to_owned()).filter(|path| !job.contains(path));
    judge_afterwards(&invocation.settings, &linker, &Vec::from_iter(given.chain(job.iter().cloned())), status)
}

/// The commands that a driver would run for these arguments. Empty if it rejects them.
fn jobs_of(driver: &Tool, arguments: &[OsString]) -> Vec<Vec<OsString>> {
    let answer = Command::new(&driver.path).arg("-###").args(arguments).stdin(Stdio::null()).output();
    let text =
        answer.ok().filter(|answer| answer.status.success()).map(|answer| answer.stderr).unwrap_or_default();
    let jobs = text.lines().filter(|line| line.starts_with(b" \"")).filter_map(shlex::bytes::split);
    jobs.map(|words| words.into_iter().map(OsString::from_vec).collect()).collect()
}

/// The linker and its arguments. None for a job that compiles, or that makes an archive.
fn as_link(job: &[OsString]) -> Option<(PathBuf, &[OsString])> {
    let (program, arguments) = job.split_first()?;
    // An offloading link goes through clang-linker-wrapper.
    let behind_wrapper = arguments.iter().find_map(|word| word.as_bytes().strip_prefix(b"--linker-path="));
    let is_compile =
        arguments.first().is_some_and(|word| word.as_bytes().starts_with(b"-cc1") || word == "-fc1");
    let is_archive = file_name(program).split('-').any(|part| part == "ar");
    (!is_compile && !is_archive)
        .then(|| (behind_wrapper.map_or(&**program, OsStr::from_bytes).into(), arguments))
}

/// The driver chooses flags by the linker's name, so the stand-in has the same. It lasts as long as the folder.
fn add_stand_in(
    invocation: &mut Invocation,
    driver: &Tool,
    linker: &Path,
) -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let stand_in = std::path::absolute(folder.path())?.join(file_name(linker));
    std::os::unix::fs::symlink(std::env::current_exe()?, &stand_in)?;
    let flag = if driver.kind == ToolKind::Flang { "-fuse-ld=" } else { "--ld-path=" };
    let end = invocation.command.iter().position(|word| word == "--").unwrap_or(invocation.command.len());
    invocation.command.insert(end, joined(flag, stand_in));
    Ok(folder)
}

/// The value of [`VARIABLE`].
fn handover(settings: &WrapSettings, linker: &Path, words: &WrappedWords) -> OsString {
    // The linker sees no source file, so the configuration beside one must be named.
    let config =
        find_config(&std::env::current_dir().unwrap_or_default(), &words.sources()).unwrap_or_default();
    let handed = [linker.as_os_str(), config.as_os_str()]
        .into_iter()
        .chain(settings.flags.iter().map(OsString::as_os_str));
    OsString::from_vec(shlex::bytes::try_join(handed.map(OsStr::as_bytes)).expect("no argument holds a NUL"))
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

/// For a link whose host's linker irlint has not run.
fn judge_afterwards(
    settings: &WrapSettings,
    linker: &Path,
    job: &[OsString],
    status: ExitStatus,
) -> ExitCode {
    let mut arguments = LinkerArguments::parse(job);
    // The driver's own objects are gone, so a symbol may only seem to be missing.
    arguments.ignores_undefined = true;
    match LinkPreview::of(&arguments, false).options(settings) {
        Ok((options, _)) => {
            let lto_objects = LtoObjects::default();
            FinishedLink {
                linker,
                arguments: &arguments,
                is_gnu: false,
                status,
                lto_objects,
                unwatched: None,
            }
            .judge(&options)
        }
        Err(problem) => fail(&problem),
    }
}
