//! Stands in front of a C or C++ compiler, and notes what a build script compiles with it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::{env, fs, io};

use crate::note::{CompileNote, NOTE_VERSION, digest, note_name, notes_folder};
use crate::status::exit_code;
use crate::words::{CommandKind, WrappedWords};

/// The variables that tell a compiler where headers are.
const VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// Runs the next compiler of this name on the `PATH`.
pub fn run(name: &str, arguments: &[OsString]) -> io::Result<ExitCode> {
    let own = env::current_exe()?;
    let is_own = |folder: &PathBuf| folder.join(name).canonicalize().is_ok_and(|file| file == own);
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let place = folders.iter().position(is_own).unwrap_or(0);
    // ccache also runs the next program of its name, which must not be this one again.
    folders.retain(|folder| !is_own(folder));
    let join = |folders: &[PathBuf]| env::join_paths(folders).map_err(io::Error::other);
    let directory = env::current_dir()?;
    let compiler =
        which::which_in(name, Some(join(&folders[place..])?), &directory).map_err(io::Error::other)?;
    let mut command = Command::new(&compiler);
    command.args(arguments).env("PATH", join(&folders)?);

    let words = WrappedWords::new(arguments, &directory).ok();
    let words = words.filter(|words| words.kind(false) == CommandKind::Compile);
    let Some((out_dir, words)) = env::var_os("OUT_DIR").zip(words) else { return Err(command.exec()) };
    let status = command.status()?;
    for source in sources(&words).into_iter().filter(|_| status.success()) {
        // The build must go on. The full program reports an object that has no note.
        write_note(&notes_folder(out_dir.as_ref()), &compiler, &words, &directory, &source).ok();
    }
    Ok(exit_code(status))
}

fn sources(words: &WrappedWords) -> Vec<PathBuf> {
    let is_assembly = |path: &&Path| path.extension().is_some_and(|end| end == "s" || end == "S");
    words.operands().filter(is_assembly).map(Path::to_owned).chain(words.sources()).collect()
}

fn object_of(source: &Path, words: &[String]) -> PathBuf {
    let named = words.iter().enumerate().rev().find_map(|(index, word)| match word.strip_prefix("-o")? {
        "" => words.get(index + 1).map(String::as_str),
        joined => Some(joined),
    });
    named.map_or_else(|| Path::new(&crate::file_name(source)).with_extension("o"), PathBuf::from)
}

fn write_note(
    folder: &Path,
    compiler: &Path,
    arguments: &WrappedWords,
    directory: &Path,
    source: &Path,
) -> io::Result<()> {
    let variables = VARIABLES.iter().filter_map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
    let arguments = arguments.0.iter().map(|word| word.display().to_string());
    let words = Vec::from_iter(variables.chain([compiler.display().to_string()]).chain(arguments));
    let object = object_of(source, &words);
    // Reading a pipe or a terminal would never end.
    if !object.is_file() {
        return Ok(());
    }
    let note = CompileNote {
        version: NOTE_VERSION,
        directory: directory.to_owned(),
        source: directory.join(source),
        source_digest: digest(&fs::read(source)?),
        words,
    };
    fs::create_dir_all(folder)?;
    // Two compiles at once may make the same object.
    let unfinished = folder.join(format!("{}.tmp", process::id()));
    fs::write(&unfinished, serde_json::to_vec(&note)?)?;
    fs::rename(unfinished, folder.join(note_name(&fs::read(object)?)))
}
