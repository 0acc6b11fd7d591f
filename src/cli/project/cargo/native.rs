//! Turns a native library into inputs: bitcode for each object whose command is known, and else machine code.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::BuildScript;
use serde::{Deserialize, Serialize};

use super::note::{CompileNote, digest, note_name, notes_folder};
use crate::cli::project::database::{self, DatabaseEntry};
use crate::cli::project::{llvm_major, paths};
use crate::llvm::isolate;
use crate::model::{Gap, origin};
use crate::object::{Input, Payload, read_file};
use crate::sys::{Child, Task, log};

/// One object, or a whole library of which none is known.
#[derive(Serialize, Deserialize)]
pub(super) struct NativeUnit {
    pub name: String,
    pub file: PathBuf,
    /// Why `file` is machine code.
    pub gap: Option<Gap>,
}

/// `scratch` is on the file system of the target folder, and must last as long as the units do.
pub(super) fn units_of(library: &Path, scripts: &[BuildScript], scratch: &Path) -> Vec<NativeUnit> {
    let mut out_dirs = Vec::from_iter(scripts.iter().map(|script| paths::resolved(script.out_dir.as_ref())));
    // Two scripts can make the same object from sources whose types differ.
    out_dirs.sort_by_key(|out_dir| (!library.starts_with(out_dir), out_dir.clone()));
    let folders =
        Vec::from_iter(out_dirs.iter().map(|out_dir| notes_folder(out_dir)).filter(|folder| folder.is_dir()));
    let whole =
        || vec![NativeUnit { name: paths::shown(library), file: library.into(), gap: Some(unknown()) }];
    let scratch = tempfile::tempdir_in(scratch).map(tempfile::TempDir::keep);
    let Ok(scratch) = scratch else { return whole() };
    let split = |child: &Child| split(child, library, &folders, &scratch);
    let Ok(Some(mut members)) = isolate::run(Task::new("read a native library", 600), split) else {
        return whole();
    };

    let (mut waiting, mut entries) = (Vec::new(), Vec::new());
    for (unit, path) in &mut members {
        let read = |path| Some((path, CompileNote::from_bytes(&read_file(path).ok()?)?));
        let Some((path, note)) = path.as_deref().and_then(read) else { continue };
        unit.name = paths::shown(&note.source);
        let stored = stored_bitcode(path, &note);
        if !read_file(&note.source).is_ok_and(|content| digest(&content) == note.source_digest) {
            unit.gap = Some(changed());
        } else if is_newer(&stored, path) {
            log!("{}: using the bitcode of an earlier run", unit.name);
            (unit.file, unit.gap) = (stored, None);
        } else {
            entries.push(DatabaseEntry::new(note.directory, note.source, note.words));
            waiting.push((unit, stored));
        }
    }
    for ((unit, stored), result) in waiting.into_iter().zip(database::compile_for_types(&entries, &scratch)) {
        match result {
            Ok(file) => {
                (unit.file, unit.gap) = (if fs::rename(&file, &stored).is_ok() { stored } else { file }, None)
            }
            Err(gap) => unit.gap = Some(*gap),
        }
    }
    members.into_iter().map(|(unit, _)| unit).collect()
}

/// Each object as a file of its own, with the path of its note. None if all is machine code without a note.
fn split(
    child: &Child,
    library: &Path,
    folders: &[PathBuf],
    scratch: &Path,
) -> Option<Vec<(NativeUnit, Option<PathBuf>)>> {
    let (input, mut objects) = (Input::from_compiler(paths::shown(library), library.into()), Vec::new());
    for part in input.parts(child).into_iter().filter(|part| part.packing.target.is_none()) {
        let gap = part.payload.ir().is_none().then(unknown);
        if let Payload::Native(content) | Payload::Bitcode(content) = part.payload {
            let name = note_name(&content);
            let note = folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file());
            objects.push((origin(&input.name, part.member.as_deref()), content, gap, note));
        }
    }
    objects.iter().any(|(.., gap, note)| gap.is_none() || note.is_some()).then_some(())?;
    let write = |(index, (name, content, gap, note))| {
        let file = scratch.join(format!("{index}.o"));
        fs::write(&file, content).ok()?;
        Some((NativeUnit { name, file, gap }, note))
    };
    objects.into_iter().enumerate().map(write).collect()
}

/// Named after the command, so that an edit of the source leaves no old bitcode behind.
fn stored_bitcode(path: &Path, note: &CompileNote) -> PathBuf {
    let command = format!("{:?}", (&note.directory, &note.source, &note.words));
    path.with_file_name(format!("{}-llvm{}.bc", digest(command.as_bytes()), llvm_major()))
}

/// The note is written anew whenever the script compiles the file, so this also covers its headers.
fn is_newer(bitcode: &Path, note: &Path) -> bool {
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    time(bitcode) > time(note)
}

fn unknown() -> Gap {
    Gap::input("the types in native code", "irlint did not see it compiled, so it only supplies symbols").cure(
        "have the build script compile it from source, with a compiler that it finds on the PATH, as with CC=gcc",
    )
}

fn changed() -> Gap {
    Gap::input(
        "the types in native code",
        "its source has changed or gone since the build script compiled it, so it only supplies symbols",
    )
    .cure("have the script keep the file, and print `cargo::rerun-if-changed` for it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_note_of_version_1_is_read() {
        let text =
            r#"{"version":1,"directory":"/p","source":"/p/a.c","source_digest":"1f","words":["/bin/cc"]}"#;
        let note = CompileNote::from_bytes(text.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&note).unwrap(), text);
        assert_eq!(note_name(b""), "99aa06d3014798d86001c324468d497f.json");
        assert_eq!(CompileNote::from_bytes(text.replace(":1,", ":2,").as_bytes()), None);
        assert_eq!(CompileNote::from_bytes(&text.as_bytes()[1..]), None);
    }
}
