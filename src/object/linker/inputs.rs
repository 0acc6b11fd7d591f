//! Finds and opens what a linker reads, through libraries, archives and scripts.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use object::read::archive::ArchiveFile;
use rustc_hash::FxHashMap;

use super::arguments::{InputMode, InputName, LinkerArguments};
use crate::llvm::link_inputs::{BitcodeFile, BitcodeSymbol, bitcode_symbols};
use crate::llvm::objects::{FileKind, file_kind};
use crate::model::to_text;
use crate::object::native::{self, Binding, Strength, Symbols};
use crate::object::script::{self, LinkerScript};
use crate::object::{display_name, sections};
use crate::sys::Child;
use crate::sys::mapped::{Mmap, map_file};

/// How deep scripts and archives may nest. Either can name itself.
const DEEPEST: usize = 16;

/// An object file, a bitcode file, a shared library, or a member of an archive.
#[derive(Clone)]
pub struct LinkerInput {
    pub path: PathBuf,
    pub member: Option<String>,
    /// For one that is extracted only if it is needed. Those of an archive share the number.
    pub archive: Option<usize>,
    /// Those in one `--start-group` or one script share the number.
    pub group: Option<usize>,
    pub bitcode: Option<BitcodeFile>,
    pub symbols: Rc<Symbols>,
    file: Rc<Mmap>,
    range: Range<usize>,
}

impl LinkerInput {
    pub fn is_bitcode(&self) -> bool {
        self.bitcode.is_some()
    }

    pub fn content(&self) -> &[u8] {
        &self.file[self.range.clone()]
    }
}

pub struct LinkerInputs<'a> {
    child: &'a Child,
    arguments: &'a LinkerArguments,
    reads_symbols: bool,
    /// In the order in which the linker meets them.
    pub files: Vec<LinkerInput>,
    /// Those that the command line names, then `--defsym` as a script.
    pub scripts: Vec<LinkerScript>,
    /// What could not be found or read.
    pub problems: Vec<String>,
    search_folders: Vec<PathBuf>,
    /// A library is often named several times.
    known: FxHashMap<PathBuf, Range<usize>>,
}

impl<'a> LinkerInputs<'a> {
    /// Quicker than [`Self::read`], since machine code gets no symbols.
    pub fn list(child: &'a Child, arguments: &'a LinkerArguments) -> Self {
        Self::new(child, arguments, "", false)
    }

    /// `built_in` is the linker's own script, whose folders are searched last.
    pub fn read(child: &'a Child, arguments: &'a LinkerArguments, built_in: &str) -> Self {
        Self::new(child, arguments, built_in, true)
    }

    fn new(child: &'a Child, arguments: &'a LinkerArguments, built_in: &str, reads_symbols: bool) -> Self {
        let (files, scripts, problems, search_folders, known) = Default::default();
        let mut this =
            Self { child, arguments, reads_symbols, files, scripts, problems, search_folders, known };
        let last =
            script::parse(built_in).into_iter().flat_map(|script| script.search_folders).map(PathBuf::from);
        let folders = arguments.search_folders.iter().cloned().chain(last);
        this.search_folders = folders.map(|folder| this.in_sysroot(&folder)).collect();
        for (name, mode) in &arguments.inputs {
            match name {
                // It is the value of an option that is not known here.
                InputName::Path(path) if !path.is_file() => {}
                InputName::Path(path) => this.add(path, *mode, 0),
                InputName::Library(library) => this.add_library(library, *mode, 0),
                InputName::Script(path) => this.add_searched(path, Path::new(""), *mode, 0),
            }
        }
        this.scripts.extend(script::parse(&(arguments.assignments.join(";") + ";")));
        this
    }

    /// Adds a file after the others, as LTO does with its output.
    pub fn add_object(&mut self, path: &Path) {
        self.add(path, InputMode::default(), 0);
    }

    fn in_sysroot(&self, path: &Path) -> PathBuf {
        let below = path.strip_prefix("=").or_else(|_| path.strip_prefix("$SYSROOT"));
        below.map_or_else(
            |_| path.to_owned(),
            |below| Path::new("/").join(&self.arguments.sysroot).join(below),
        )
    }

    fn add_library(&mut self, library: &OsStr, mode: InputMode, depth: usize) {
        let named =
            |suffix: &str| [OsStr::new("lib"), library, suffix.as_ref()].into_iter().collect::<OsString>();
        let names = match library.as_bytes().strip_prefix(b":") {
            Some(exact) => vec![OsStr::from_bytes(exact).to_owned()],
            None if mode.is_static => vec![named(".a")],
            None => vec![named(".so"), named(".a")],
        };
        let mut places =
            self.search_folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        match places.find(|place| place.is_file()) {
            Some(path) => self.add(&path, mode, depth),
            None => self.problems.push(format!("cannot find -l{}", library.display())),
        }
    }

    /// For a script, or a file that one names. `folder` is that script's.
    fn add_searched(&mut self, name: &Path, folder: &Path, mode: InputMode, depth: usize) {
        let (name, sysroot) = (self.in_sysroot(name), &self.arguments.sysroot);
        let below_sysroot =
            name.strip_prefix("/").ok().filter(|_| folder.starts_with(sysroot) && sysroot != Path::new(""));
        let folders =
            [folder, Path::new("")].into_iter().chain(self.search_folders.iter().map(PathBuf::as_path));
        let places = below_sysroot.map(|below| sysroot.join(below)).into_iter();
        let found = places.chain(folders.map(|folder| folder.join(&name))).find(|place| place.is_file());
        match found {
            Some(path) => self.add(&path, mode, depth),
            None => self.problems.push(format!("cannot find {}", display_name(&name))),
        }
    }

    fn add(&mut self, path: &Path, mode: InputMode, depth: usize) {
        let first = self.files.len();
        if let Some(earlier) = self.known.get(path) {
            self.files.extend_from_within(earlier.clone());
        } else if let Err(problem) = self.open(path, mode, depth) {
            self.problems.push(format!("{}: {problem}", display_name(path)));
        }
        if self.known.contains_key(path) {
            for file in &mut self.files[first..] {
                let is_lazy = if file.member.is_some() { !mode.is_whole_archive } else { mode.is_lazy };
                file.archive = (is_lazy && !file.symbols.is_shared).then_some(first);
                file.group = mode.group;
            }
        }
    }

    fn open(&mut self, path: &Path, mode: InputMode, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("scripts or archives are nested more than {DEEPEST} deep"));
        }
        let (file, first) =
            (Rc::new(map_file(self.child, path).map_err(|error| error.to_string())?), self.files.len());
        match file_kind(&file) {
            FileKind::Archive => self.add_members(path, &file)?,
            FileKind::Bitcode | FileKind::Native => self.add_file(path, None, &file, 0..file.len())?,
            _ => {
                // Some options that are not known here take a text file.
                if let Some(script) = script::parse(&to_text(&file)) {
                    self.follow(script, path, mode, depth + 1);
                }
                return Ok(());
            }
        }
        self.known.insert(path.to_owned(), first..self.files.len());
        Ok(())
    }

    fn follow(&mut self, script: LinkerScript, path: &Path, mut mode: InputMode, depth: usize) {
        let folders: Vec<_> =
            script.search_folders.iter().map(|folder| self.in_sysroot(folder.as_ref())).collect();
        self.search_folders.extend(folders);
        // The command line numbers its groups from the other end.
        mode.group = mode.group.or(Some(usize::MAX - self.files.len()));
        for name in &script.files {
            match name.strip_prefix("-l") {
                Some(library) => self.add_library(library.as_ref(), mode, depth),
                None => self.add_searched(name.as_ref(), &path.with_file_name(""), mode, depth),
            }
            if depth > DEEPEST || self.problems.len() > DEEPEST {
                break;
            }
        }
        self.scripts.push(script);
    }

    fn add_members(&mut self, path: &Path, file: &Rc<Mmap>) -> Result<(), String> {
        let damaged = |error| format!("a damaged archive: {error}");
        for member in ArchiveFile::parse(&file[..]).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let name = PathBuf::from(OsStr::from_bytes(&member.decoded_name_bytes()));
            let (holder, range) = if member.is_thin() {
                let own = map_file(self.child, &path.with_file_name("").join(&name));
                let own = own.map_err(|error| format!("{}: {error}", display_name(&name)))?;
                let size = own.len();
                (Rc::new(own), 0..size)
            } else {
                let start = member.file_range().0 as usize;
                (file.clone(), start..start + member.data(&file[..]).map_err(damaged)?.len())
            };
            // A linker passes over other members, such as the metadata in Rust's libraries.
            if matches!(file_kind(&holder[range.clone()]), FileKind::Bitcode | FileKind::Native) {
                self.add_file(path, Some(display_name(&name)), &holder, range)?;
            }
        }
        Ok(())
    }

    fn add_file(
        &mut self,
        path: &Path,
        member: Option<String>,
        file: &Rc<Mmap>,
        mut range: Range<usize>,
    ) -> Result<(), String> {
        if self.arguments.uses_fat_objects
            && let Some(bitcode) =
                sections::contents(&file[range.clone()], ".llvm.lto").first().filter(|data| !data.is_empty())
        {
            let start = bitcode.as_ptr().addr() - file.as_ptr().addr();
            range = start..start + bitcode.len();
        }
        let content = &file[range.clone()];
        let (symbols, mut bitcode) = match file_kind(content) {
            FileKind::Bitcode => {
                bitcode_symbols(self.child, content).map(|(table, file)| (of_table(table), Some(file)))?
            }
            _ if self.reads_symbols => (native::symbols(content)?, None),
            _ => (Symbols::default(), None),
        };
        if let Some(file) = bitcode.as_mut().filter(|_| self.arguments.forces_full_lto) {
            (file.has_full_module, file.has_thin_module) = (true, false);
        }
        self.files.push(LinkerInput {
            path: path.to_owned(),
            member,
            archive: None,
            group: None,
            bitcode,
            symbols: Rc::new(symbols),
            file: file.clone(),
            range,
        });
        Ok(())
    }
}

fn of_table(table: Vec<BitcodeSymbol>) -> Symbols {
    let mut symbols = Symbols::default();
    for symbol in table {
        let strength = match symbol.common_size {
            Some(size) => Strength::Common(size),
            None if symbol.is_weak => Strength::Weak,
            None => Strength::Strong,
        };
        if !symbol.is_undefined {
            symbols.define(symbol.name, Binding { strength, comdat: symbol.comdat });
        } else if !symbol.is_weak {
            symbols.undefined.push(symbol.name);
        }
    }
    symbols
}
