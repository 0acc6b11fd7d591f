//! Follows one argument of `--provides` through globs, folders, archives and linker scripts.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::{Definitions, Supplier, architecture, list};
use crate::llvm::objects::{FileKind, file_kind};
use crate::llvm::{Context, OwnedModule, Triple, isolate};
use crate::model::origin;
use crate::object::file::{display_name, read_file, read_start};
use crate::object::folder::{self, FolderEntry};
use crate::object::parts::{is_foreign, may_be_stray};
use crate::object::script::{self, LinkerScript};
use crate::object::{archive, bitcode, native, time_to_read};
use crate::sys::{Task, log};

#[derive(Default)]
struct SupplierReader {
    supplier: Supplier,
    /// Each with the name of its file. One child reads them all at the end.
    modules: Vec<(String, Vec<u8>)>,
    /// Each file's device and inode. A linker script may name itself.
    seen: FxHashSet<(u64, u64)>,
}

pub fn read(path: &Path) -> Result<Supplier, String> {
    let mut reader = SupplierReader::default();
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists());
    let paths: Vec<_> = match pattern {
        Some(pattern) => {
            glob::glob(pattern).map_err(|error| format!("{pattern}: {error}"))?.flatten().collect()
        }
        None => vec![path.to_owned()],
    };
    if paths.is_empty() {
        return Err(format!("{}: no file matches", display_name(path)));
    }
    for path in paths {
        if path.is_dir() { reader.add_folder(&path) } else { reader.add_file(&path) }?;
    }
    if !reader.modules.is_empty() {
        reader.add_modules()?;
    }
    let count: usize = reader.supplier.definitions.iter().map(|definitions| definitions.names.len()).sum();
    log!("--provides={} gives {count} names", display_name(path));
    Ok(reader.supplier)
}

/// A list is given as a script that only defines its names.
pub(in crate::object) fn parse_text(content: &[u8]) -> Option<LinkerScript> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    if is_malformed || text.contains('\0') {
        return None;
    }
    match list::names(&text).filter(|_| !text.trim_start().starts_with("INCLUDE ")) {
        Some(symbols) => Some(LinkerScript { symbols, ..LinkerScript::default() }),
        None => script::parse(&text),
    }
}

impl SupplierReader {
    /// The words of a stray text file must not count as symbols, so only libraries and objects do.
    #[inline(never)]
    fn add_folder(&mut self, folder: &Path) -> Result<(), String> {
        for entry in folder::entries(folder) {
            match entry {
                FolderEntry::File(path) => {
                    let start =
                        read_start(&path).map_err(|error| format!("{}: {error}", display_name(&path)))?;
                    let is_library =
                        path.extension().is_some_and(|extension| extension == "so" || extension == "a");
                    let is_stray = match file_kind(&start) {
                        FileKind::Other => !is_library || is_foreign(&start),
                        _ => may_be_stray(&path, &start) && is_foreign(&start),
                    };
                    if !is_stray {
                        self.add_file(&path)?;
                    }
                }
                FolderEntry::NotAFile(_) => {}
                FolderEntry::Unreadable(path, problem) => {
                    return Err(format!("{}: {problem}", display_name(&path)));
                }
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        if path.metadata().is_ok_and(|file| !self.seen.insert((file.dev(), file.ino()))) {
            return Ok(());
        }
        let name = display_name(path);
        let content = read_file(path).map_err(|error| format!("{name}: {error}"))?;
        match file_kind(&content) {
            FileKind::Other => {
                let kinds = "an object, an archive, a library, a linker script nor a list of names in UTF-8";
                let script = parse_text(&content).ok_or_else(|| format!("{name}: neither {kinds}"))?;
                for file in &script.files {
                    let found = find(file, path, &script.search_folders);
                    self.add_file(&found.ok_or_else(|| {
                        format!("{name}: cannot find {file}, which this linker script names")
                    })?)?;
                }
                self.define(&name, None, script.symbols);
            }
            FileKind::Archive => {
                for member in
                    archive::members(&content, path).map_err(|problem| format!("{name}: {problem}"))?
                {
                    self.add_object(&name, Some(&member.name), member.content)?;
                }
            }
            _ => self.add_object(&name, None, content)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn add_object(&mut self, file: &str, member: Option<&str>, content: Vec<u8>) -> Result<(), String> {
        match file_kind(&content) {
            FileKind::Native => {
                let (symbols, own) = native::symbols_and_architecture(&content)
                    .map_err(|problem| format!("{}: {problem}", origin(file, member)))?;
                self.define(file, architecture::of_object(own), symbols.defined);
            }
            FileKind::Bitcode => {
                self.modules
                    .extend(bitcode::modules(content).into_iter().map(|module| (file.to_owned(), module)));
            }
            // A linker takes no symbols from it either.
            _ => log!("{} supplies nothing, as it is neither an object nor bitcode", origin(file, member)),
        }
        Ok(())
    }

    #[inline(never)]
    fn add_modules(&mut self) -> Result<(), String> {
        let modules = std::mem::take(&mut self.modules);
        let largest = modules.iter().map(|(_, content)| content.len()).max().unwrap_or_default();
        let task = Task::new("read the bitcode in --provides", time_to_read(largest as u64));
        let read = |child: &_, (_, content): &(String, Vec<u8>)| -> Result<(String, Vec<String>), String> {
            let context = Context::new(child);
            let module = OwnedModule::parse(&context, content, "", |_| None)?;
            let exported = module.view().globals().filter(|global| global.is_emitted() && !global.is_local());
            Ok((module.view().triple().into_owned(), exported.map(|global| global.link_name()).collect()))
        };
        for ((file, _), result) in modules.iter().zip(isolate::map(task, &modules, read, |_| ())) {
            match result {
                Ok(Ok((triple, names))) => {
                    let own = (!triple.is_empty()).then(|| architecture::of_triple(&Triple::new(&triple)));
                    self.define(file, own, names);
                }
                Ok(Err(problem)) => return Err(format!("{file}: {problem}")),
                Err(failure) if let Some(diagnostic) = failure.diagnostic() => {
                    return Err(format!("{file}: {diagnostic}"));
                }
                Err(failure) => {
                    self.supplier.failure =
                        Some(failure.gap(format!("which symbols are missing, without those of {file}")))
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, file: &str, architecture: Option<&'static str>, names: Vec<String>) {
        match self.supplier.definitions.last_mut() {
            Some(last) if last.file == file && last.architecture == architecture => last.names.extend(names),
            _ => self.supplier.definitions.push(Definitions {
                file: file.to_owned(),
                architecture,
                names: names.into_iter().collect(),
            }),
        }
    }
}

/// Looks where a linker would: beside the script, in the working folder, then among the libraries.
fn find(file: &str, script: &Path, search_folders: &[String]) -> Option<PathBuf> {
    let names = match file.strip_prefix("-l") {
        Some(library) => vec![format!("lib{library}.so"), format!("lib{library}.a")],
        None => vec![file.trim_start_matches('=').to_owned()],
    };
    let given = search_folders.iter().map(|folder| PathBuf::from(folder.trim_start_matches('=')));
    // GCC's own scripts are in `PREFIX/lib/gcc/TARGET/VERSION`, and name files in `PREFIX/lib/TARGET`.
    let of_gcc = script
        .ancestors()
        .nth(2)
        .and_then(|target| Some(target.parent()?.with_file_name(target.file_name()?)));
    let system = ["/usr/lib", "/usr/lib64"].map(PathBuf::from);
    let folders =
        [script.with_file_name(""), PathBuf::new()].into_iter().chain(given).chain(of_gcc).chain(system);
    folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).find(|path| path.is_file())
}
