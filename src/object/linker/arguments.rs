//! The options that ld.lld and GNU ld share, as far as they decide which symbols exist.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The options that may take their value from the next word, without their dashes. Of those that do
/// not matter here, only the ones whose value may be the name of a file need be listed.
const WITH_VALUE: &str = "o output l library L library-path T script dT default-script e entry u undefined \
    require-defined wrap defsym b format sysroot R just-symbols z m h soname f auxiliary F filter y trace-symbol \
    Map dynamic-linker I version-script dynamic-list retain-symbols-file symbol-ordering-file \
    call-graph-ordering-file dependency-file out-implib in-implib remap-inputs-file plugin plugin-opt \
    load-pass-plugin mllvm rpath rpath-link init fini unresolved-symbols error-handling-script \
    export-dynamic-symbol export-dynamic-symbol-list thinlto-cache-dir lto lto-obj-path lto-sample-profile";

#[derive(Debug, PartialEq)]
pub(super) enum InputName {
    Path(PathBuf),
    /// The value of `-l`.
    Library(OsString),
    Script(PathBuf),
}

/// The options that hold from their place in the command line onwards.
#[derive(Clone, Copy, Default, Debug, PartialEq)]
pub(super) struct InputMode {
    pub is_static: bool,
    pub is_whole_archive: bool,
    /// Between `--start-lib` and `--end-lib`, where an object counts as an archive's member.
    pub is_lazy: bool,
    /// The number of the `--start-group` that it is in.
    pub group: Option<usize>,
    is_binary: bool,
}

#[derive(Default, Debug)]
pub struct LinkerArguments {
    pub(super) inputs: Vec<(InputName, InputMode)>,
    pub(super) search_folders: Vec<PathBuf>,
    pub(super) sysroot: PathBuf,
    pub output: PathBuf,
    pub entry: Option<String>,
    pub roots: Vec<String>,
    pub wrapped: Vec<String>,
    /// Each `--defsym`, which has the syntax of an assignment in a script.
    pub(super) assignments: Vec<String>,
    pub is_shared: bool,
    pub is_relocatable: bool,
    /// Whether it only prints something, or writes an index, IR or assembly.
    pub makes_no_code: bool,
    /// Whether the options are those for COFF or Mach-O.
    pub is_foreign: bool,
    pub collects_garbage: bool,
    pub exports_all: bool,
    pub uses_fat_objects: bool,
    /// For bitcode from `-funified-lto`.
    pub(super) forces_full_lto: bool,
    /// Whether it loads LLVM's plugin for GNU's linkers.
    pub loads_llvm_gold: bool,
    pub lto_object_path: Option<PathBuf>,
    pub thin_lto_cache: Option<PathBuf>,
    pub pass_plugins: Vec<PathBuf>,
    forbids_undefined: bool,
    pub ignores_undefined: bool,
}

impl LinkerArguments {
    /// The words follow the linker's name, and response files have been expanded.
    pub fn parse(words: &[OsString]) -> Self {
        let mut this = Self { output: "a.out".into(), ..Self::default() };
        let (mut words, mut modes) = (words.iter(), vec![InputMode::default()]);
        while let Some(word) = words.next() {
            let Some(option) = word.as_bytes().strip_prefix(b"-") else {
                this.add_input(InputName::Path(word.into()), &modes);
                continue;
            };
            let is_long = option.starts_with(b"-");
            let option = &option[usize::from(is_long)..];
            let end = option.iter().position(|&byte| byte == b'=').unwrap_or(option.len());
            let name = str::from_utf8(&option[..end]).unwrap_or_default();
            if WITH_VALUE.split(' ').any(|known| known == name) {
                // In `-L=DIR`, the `=` stands for the sysroot.
                let joined = option.get(end + usize::from(name.len() > 1)..).filter(|_| end < option.len());
                let value = joined.map(OsStr::from_bytes).or_else(|| words.next().map(OsString::as_os_str));
                this.set_value(name, value.unwrap_or_default(), &mut modes);
            } else if !this.set_flag(name, &mut modes)
                && let Some((letter, value)) = joined_value(option).filter(|_| !is_long)
            {
                this.set_value(letter, value, &mut modes);
            }
        }
        this
    }

    pub fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// Whether a reference that finds no definition fails the link.
    pub fn rejects_undefined(&self) -> bool {
        !self.ignores_undefined && (!self.is_shared || self.forbids_undefined)
    }

    fn add_input(&mut self, name: InputName, modes: &[InputMode]) {
        let mode = modes[modes.len() - 1];
        if !mode.is_binary || matches!(name, InputName::Script(_)) {
            self.inputs.push((name, mode));
        }
    }

    /// False if it is no flag that matters.
    fn set_flag(&mut self, name: &str, modes: &mut Vec<InputMode>) -> bool {
        let last = modes.len() - 1;
        let mode = &mut modes[last];
        match name {
            "Bstatic" | "static" | "dn" | "non_shared" | "n" | "N" | "nmagic" | "omagic" => {
                mode.is_static = true
            }
            "Bdynamic" | "dy" | "call_shared" => mode.is_static = false,
            "whole-archive" | "no-whole-archive" => mode.is_whole_archive = name == "whole-archive",
            "start-lib" | "end-lib" => mode.is_lazy = name == "start-lib",
            "start-group" | "(" => mode.group = Some(self.inputs.len()),
            "end-group" | ")" => mode.group = None,
            "push-state" => modes.push(modes[last]),
            "pop-state" => modes.truncate(last.max(1)),
            "shared" | "Bshareable" => self.is_shared = true,
            "r" | "i" | "Ur" | "relocatable" => self.is_relocatable = true,
            "thinlto-index-only" | "lto-emit-asm" | "lto-emit-llvm" | "version" | "help" => {
                self.makes_no_code = true;
            }
            "gc-sections" | "no-gc-sections" => self.collects_garbage = name == "gc-sections",
            "E" | "export-dynamic" | "no-export-dynamic" => self.exports_all = name != "no-export-dynamic",
            "arch" | "platform_version" => self.is_foreign = true,
            "fat-lto-objects" => self.uses_fat_objects = true,
            "no-undefined" => self.forbids_undefined = true,
            "warn-unresolved-symbols" | "noinhibit-exec" => self.ignores_undefined = true,
            // These start like an option with a joined value.
            _ => {
                return name.starts_with("lto-")
                    || ["Ttext", "Tdata", "Tbss", "Trodata"].iter().any(|start| name.starts_with(start));
            }
        }
        true
    }

    fn set_value(&mut self, name: &str, value: &OsStr, modes: &mut [InputMode]) {
        let text = || value.to_string_lossy().into_owned();
        match name {
            "o" | "output" => self.output = value.into(),
            "l" | "library" => self.add_input(InputName::Library(value.into()), modes),
            "L" | "library-path" => self.search_folders.push(value.into()),
            "T" | "script" | "dT" | "default-script" => {
                self.add_input(InputName::Script(value.into()), modes)
            }
            "R" | "just-symbols" => self.add_input(InputName::Path(value.into()), modes),
            "e" | "entry" => self.entry = Some(text()),
            "u" | "undefined" | "require-defined" | "init" | "fini" | "export-dynamic-symbol" => {
                self.roots.push(text())
            }
            "wrap" => self.wrapped.push(text()),
            "defsym" => self.assignments.push(text()),
            "b" | "format" => modes[modes.len() - 1].is_binary = value == "binary",
            "m" => {
                self.is_foreign =
                    text().ends_with("pe") || text().ends_with("pep") || text().starts_with("wasm")
            }
            "lto" => self.forces_full_lto = value == "full",
            "sysroot" => self.sysroot = value.into(),
            "z" if value == "defs" => self.forbids_undefined = true,
            "z" if value == "undefs" => self.ignores_undefined = true,
            "unresolved-symbols" => {
                self.ignores_undefined = value == "ignore-all" || value == "ignore-in-object-files"
            }
            "plugin" => self.loads_llvm_gold |= text().contains("LLVMgold"),
            "load-pass-plugin" => self.pass_plugins.push(value.into()),
            "lto-obj-path" | "obj-path" => self.lto_object_path = Some(value.into()),
            "thinlto-cache-dir" | "cache-dir" => {
                self.thin_lto_cache = (!value.is_empty()).then(|| value.into())
            }
            "plugin-opt" => match text().split_once('=').unwrap_or((&text(), "")) {
                (name @ ("obj-path" | "cache-dir"), value) => self.set_value(name, value.as_ref(), modes),
                ("thinlto-index-only" | "emit-llvm" | "emit-asm", _) => self.makes_no_code = true,
                _ => {}
            },
            _ => {}
        }
    }
}

/// Splits `lm` or `Tflash.ld`. A word with a hyphen after `e`, `o` or `u` is a long option, such as `-eh-frame-hdr`.
fn joined_value(option: &[u8]) -> Option<(&str, &OsStr)> {
    let (letter, value) = option.split_at_checked(1)?;
    let is_joined = b"lLTz".contains(&letter[0]) || (b"eou".contains(&letter[0]) && !value.contains(&b'-'));
    is_joined.then_some((str::from_utf8(letter).ok()?, OsStr::from_bytes(value)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::{InputName, LinkerArguments};

    fn parse(line: &str) -> LinkerArguments {
        LinkerArguments::parse(&line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn each_spelling_names_the_same_input(
            inputs in vec(
                (
                    "[a-c][a-z0-9+._-]{3,8}",
                    select(&["-l@", "-l @", "--library=@", "--library @", "@", "-T@", "-T @", "--script=@"]),
                    select(&["", "-Map out.map", "-eh-frame-hdr", "-z now", "-Ttext=0x100", "-m elf_i386", "-soname a.so", "-lto-O2", "-b binary x.png -b elf"]),
                ),
                1..6,
            ),
        ) {
            let line: String = inputs.iter().map(|(name, form, filler)| format!("{filler} {} ", form.replace('@', name))).collect();
            let expected = inputs.iter().map(|(name, form, _)| match *form {
                "@" => InputName::Path(name.into()),
                _ if form.contains("-l") => InputName::Library(name.into()),
                _ => InputName::Script(name.into()),
            });
            let parsed = parse(&line);
            prop_assert_eq!(parsed.entry, None);
            prop_assert_eq!(parsed.inputs.into_iter().map(|(name, _)| name).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn modes_hold_from_their_place_on() {
        let parsed = parse("a --push-state -Bstatic --whole-archive b --pop-state -( c d -) e");
        let modes: Vec<_> = parsed
            .inputs
            .iter()
            .map(|(_, mode)| (mode.is_static, mode.is_whole_archive, mode.group))
            .collect();
        let plain = (false, false, None);
        assert_eq!(
            modes,
            [plain, (true, true, None), (false, false, Some(2)), (false, false, Some(2)), plain]
        );
    }

    #[test]
    fn a_shared_library_may_leave_symbols_undefined() {
        let lines = ["a.o", "-shared a.o", "-shared -z defs a.o", "--unresolved-symbols=ignore-all a.o"];
        assert_eq!(lines.map(|line| parse(line).rejects_undefined()), [true, false, true, false]);
    }
}
