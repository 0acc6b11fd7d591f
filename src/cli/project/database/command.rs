//! Takes a compile command apart, so that it can run again and write nothing into the user's build.

use std::path::{Path, PathBuf};

use crate::cli::wrap::LAUNCHERS;

/// Flags that name a file to write, or a target in one. The value may be the next word.
const OUTPUTS: [&str; 10] = [
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "--output",
    "--serialize-diagnostics",
    "-serialize-diagnostics",
    "-gen-cdb-fragment-path",
    "-dumpdir",
    "-aux-info",
];

/// The starts of flags that write further files, wrap the IR in an object, or hide where the sources are.
const UNWANTED: [&str; 20] = [
    "-save-temps",
    "--save-temps",
    "-save-stats",
    "--save-stats",
    "-ftime-trace",
    "-fproc-stat-report",
    "-foptimization-record-",
    "-fsave-optimization-record",
    "-fmodule-output",
    "-fthin-link-bitcode=",
    "-fdeps-",
    "-fdump-",
    "-fopt-info",
    "--write-dependencies",
    "--write-user-dependencies",
    "-fembed-bitcode",
    "-ffat-lto-objects",
    "-fdebug-prefix-map=",
    "-fdebug-compilation-dir=",
    "-ffile-compilation-dir=",
];

/// Flags whose next word is a value, even if it looks like a flag or a source file.
const WITH_VALUE: [&str; 9] =
    ["-Xclang", "-mllvm", "-Xassembler", "-Xlinker", "-Xpreprocessor", "-include", "-imacros", "-x", "-D"];

/// The starts of flags that change clang's pipeline in ways that the IR does not record.
const OWN_PIPELINE: [&str; 14] = [
    "-mllvm",
    "--config",
    "-fpass-plugin=",
    "-fplugin=",
    "-fsanitize",
    "-fprofile-",
    "-fcs-profile-",
    "--coverage",
    "-fveclib=",
    "-fno-vectorize",
    "-fno-tree-vectorize",
    "-fno-unroll-loops",
    "-disable-llvm-",
    "-fenable-matrix",
];

/// One command then compiles for several targets, and packs the results.
const OFFLOAD: [&str; 4] = ["--offload-", "-fopenmp-targets=", "--cuda-gpu-arch=", "-fsycl"];

const C_FAMILY: [&str; 14] =
    ["c", "i", "C", "cc", "cp", "cpp", "cxx", "c++", "CPP", "ii", "m", "mm", "cu", "hip"];

#[derive(Default, Debug, PartialEq)]
pub(super) struct EntryCommand {
    pub environment: Vec<(String, String)>,
    pub compiler: String,
    /// Without the action, the outputs, and other source files.
    pub flags: Vec<String>,
    /// What followed `--`.
    pub inputs: Vec<String>,
    pub output: Option<PathBuf>,
    /// That of `-x`, or else the file's extension.
    language: String,
    only_reads: bool,
}

impl EntryCommand {
    /// `is_own_source` tells the entry's file from others that the same command compiles.
    pub fn parse(
        words: &[String],
        file: &Path,
        is_own_source: impl Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let mut command = Self { language: extension(file).to_owned(), ..Self::default() };
        let mut rest = command.take_compiler(words).ok_or("its command names no compiler")?;
        // If no word is known to be the file, it may be any of them.
        let names_file = rest.iter().any(|word| C_FAMILY.contains(&extension(word)) && is_own_source(word));
        loop {
            let words: Vec<_> = rest.iter().take(4).map(String::as_str).collect();
            let (taken, is_kept) = match words[..] {
                [] => return Ok(command),
                ["--", ..] => {
                    command.inputs = rest[1..].to_vec();
                    (rest.len(), false)
                }
                ["-o" | "--output", output, ..] => {
                    command.output = Some(output.into());
                    (2, false)
                }
                // CMake also includes the header itself, and its precompiled form may not be built yet.
                ["-Xclang", "-include-pch" | "-dependency-file" | "-MT", "-Xclang", _] => (4, false),
                ["-Xclang", "-load", "-Xclang", plugin] => (4, !is_our_plugin(plugin)),
                ["-mllvm", option, ..] if option.starts_with("-irlint") => (2, false),
                [flag, value, ..] if WITH_VALUE.contains(&flag) => {
                    if flag == "-x" {
                        value.clone_into(&mut command.language);
                    }
                    (2, true)
                }
                [flag, _, ..] if OUTPUTS.contains(&flag) => (2, false),
                ["-E" | "-M" | "-MM" | "-fsyntax-only", ..] => {
                    command.only_reads = true;
                    (1, false)
                }
                ["-c" | "-S" | "--precompile" | "-MD" | "-MMD" | "-MP" | "-MG" | "-MV", ..] => (1, false),
                [word, ..] if !word.starts_with('-') => {
                    (1, !(names_file && C_FAMILY.contains(&extension(word)) && !is_own_source(word)))
                }
                [flag, ..] => {
                    command.add_flag(flag);
                    (1, false)
                }
            };
            command.flags.extend_from_slice(&rest[..if is_kept { taken } else { 0 }]);
            rest = &rest[taken..];
        }
    }

    /// Passes over variables and launchers, and returns the words after the compiler.
    fn take_compiler<'w>(&mut self, mut words: &'w [String]) -> Option<&'w [String]> {
        loop {
            let (word, rest) = words.split_first()?;
            let name = word.rsplit('/').next().unwrap_or(word);
            words = match word.split_once('=').filter(|(variable, _)| !variable.contains(['/', '-'])) {
                Some((variable, value)) => {
                    self.environment.push((variable.to_owned(), value.to_owned()));
                    rest
                }
                None if name == "env" || LAUNCHERS.contains(&name) => rest,
                None if name.starts_with("irlint") => {
                    &rest[rest.iter().position(|word| word == "--wrap")? + 1..]
                }
                // As in `distcc -c main.c`.
                None if word.starts_with('-') => {
                    "cc".clone_into(&mut self.compiler);
                    return Some(words);
                }
                None => {
                    word.clone_into(&mut self.compiler);
                    return Some(rest);
                }
            };
        }
    }

    /// For a flag of one word.
    fn add_flag(&mut self, flag: &str) {
        let joined_output =
            flag.strip_prefix("--output=").or(flag.strip_prefix("-o").filter(|_| !flag.starts_with("-obj")));
        let plugin = flag.strip_prefix("-fpass-plugin=").or(flag.strip_prefix("-fplugin="));
        if let Some(output) = joined_output {
            self.output = Some(output.into());
        } else if let Some(map) = flag.strip_prefix("-ffile-prefix-map=") {
            self.flags.push(format!("-fmacro-prefix-map={map}"));
        } else if let Some(list) = flag.strip_prefix("-Wp,") {
            let (mut kept, mut parts) = (Vec::new(), list.split(','));
            while let Some(part) = parts.next() {
                match part {
                    "-MD" | "-MMD" | "-MF" | "-MT" | "-MQ" => _ = parts.next(),
                    "-MP" => {}
                    _ => kept.push(part),
                }
            }
            self.flags.extend((!kept.is_empty()).then(|| format!("-Wp,{}", kept.join(","))));
        } else if let Some(list) = flag.strip_prefix("-Wa,") {
            let kept: Vec<_> = list.split(',').filter(|part| !asks_for_listing(part)).collect();
            self.flags.extend((!kept.is_empty()).then(|| format!("-Wa,{}", kept.join(","))));
        } else if !OUTPUTS.iter().chain(&UNWANTED).any(|start| flag.starts_with(start))
            && !plugin.is_some_and(is_our_plugin)
        {
            if let Some(language) = flag.strip_prefix("-x") {
                language.clone_into(&mut self.language);
            }
            self.flags.push(flag.to_owned());
        }
    }

    /// False for a command that only checks, preprocesses, or precompiles a header.
    pub fn makes_code(&self) -> bool {
        let is_header =
            self.language.ends_with("-header") || ["h", "hh", "hpp", "hxx"].contains(&&*self.language);
        !self.only_reads && !is_header && !self.has_flag(&["-emit-pch"])
    }

    /// Whether it has the flags of clang-cl or of clang's inner stages, which mean other things.
    pub fn has_foreign_flags(&self) -> bool {
        self.compiler.contains("clang-cl") || self.has_flag(&["--driver-mode=cl", "-cc1"])
    }

    pub fn is_assembly(&self) -> bool {
        ["s", "S", "sx", "asm", "assembler", "assembler-with-cpp"].contains(&&*self.language)
    }

    pub fn is_c_family(&self) -> bool {
        C_FAMILY.contains(&&*self.language) || self.language.starts_with("objective-")
    }

    fn has_flag(&self, starts: &[&str]) -> bool {
        self.flags.iter().any(|flag| starts.iter().any(|start| flag.starts_with(start)))
    }

    /// The flags that the driver itself reads, from the last to the first.
    fn driver_flags(&self) -> impl Iterator<Item = &str> {
        let is_value = |index: usize| index > 0 && WITH_VALUE.contains(&&*self.flags[index - 1]);
        (0..self.flags.len()).rev().filter(move |&index| !is_value(index)).map(|index| &*self.flags[index])
    }

    pub fn has_line_tables(&self) -> bool {
        let says = |flag| match flag {
            "-g0" | "-ggdb0" => Some(false),
            "-g" | "-g1" | "-g2" | "-g3" => Some(true),
            _ => (flag.starts_with("-gdwarf-") || flag.starts_with("-ggdb")).then_some(true),
        };
        self.driver_flags().find_map(says).unwrap_or(false)
    }

    /// The start of the name of its pipeline, if it compiles for LTO.
    pub fn lto_phase(&self) -> Option<&'static str> {
        match self
            .driver_flags()
            .find(|flag| ["-flto", "-fno-lto"].contains(flag) || flag.starts_with("-flto="))?
        {
            "-fno-lto" => None,
            "-flto=thin" => Some("thinlto-pre-link"),
            _ => Some("lto-pre-link"),
        }
    }

    /// What clang would run on the IR. None if only clang itself can.
    pub fn pipeline(&self) -> Option<String> {
        if self.has_flag(&OWN_PIPELINE)
            || self.has_flag(&OFFLOAD)
            || ["cu", "cuda", "hip"].contains(&&*self.language)
        {
            return None;
        }
        let level = match self
            .driver_flags()
            .find_map(|flag| flag.strip_prefix("-O").filter(|level| !level.starts_with("bj")))
        {
            None => "0",
            Some("" | "g") => "1",
            Some(level @ ("0" | "1" | "2" | "s" | "z")) => level,
            Some(_) => "3",
        };
        Some(format!("{}<O{level}>", self.lto_phase().unwrap_or("default")))
    }
}

fn extension(path: &(impl AsRef<Path> + ?Sized)) -> &str {
    path.as_ref().extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

/// For a flag of the GNU assembler, as in `-alms=main.lst`.
fn asks_for_listing(flag: &str) -> bool {
    let letters = flag.split('=').next().and_then(|name| name.strip_prefix("-a"));
    letters.is_some_and(|letters| letters.chars().all(|letter| "cdghlmns".contains(letter)))
}

fn is_our_plugin(path: &str) -> bool {
    path.ends_with("libirlint.so") || path.ends_with("irlint-plugin")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(line: &str) -> EntryCommand {
        EntryCommand::parse(&shlex::split(line).unwrap(), Path::new("a.c"), |word| word == "a.c").unwrap()
    }

    #[test]
    fn the_last_level_and_lto_mode_choose_the_pipeline() {
        for (flags, pipeline) in [
            ("", Some("default<O0>")),
            ("-O3 -Os", Some("default<Os>")),
            ("-Og -ObjC", Some("default<O1>")),
            ("-Ofast -Xlinker -O1", Some("default<O3>")),
            ("-O2 -flto=auto -flto-jobs=2", Some("lto-pre-link<O2>")),
            ("-O -flto -flto=thin", Some("thinlto-pre-link<O1>")),
            ("-O2 -flto -fno-lto", Some("default<O2>")),
            ("-O2 -fplugin=/x/libirlint.so -mllvm -irlint=--confirm", Some("default<O2>")),
            ("-O2 -mllvm -disable-loop-idiom-all", None),
            ("-O2 -x hip", None),
        ] {
            assert_eq!(parse(&format!("clang -c a.c {flags}")).pipeline().as_deref(), pipeline, "{flags}");
        }
    }

    #[test]
    fn launchers_and_other_sources_are_left_out() {
        let command = parse("env A=b=c /bin/irlint --confirm --wrap ccache cc -include x.c b.c a.c -oa.o");
        assert_eq!(command.environment, [("A".to_owned(), "b=c".to_owned())]);
        assert_eq!((&*command.compiler, command.flags.join(" ")), ("cc", "-include x.c a.c".to_owned()));
        assert_eq!(command.output, Some("a.o".into()));
        assert_eq!(parse("distcc -c a.c").compiler, "cc");
    }

    const KEPT: &[&str] =
        &["-O2", "-I inc", "-D -o", "-Xclang -O1", "-Wp,-DX", "-mllvm -o", "-Wa,-a32", "-fno-builtin"];
    const WRITES: &[&str] = &[
        "-o out",
        "-oout",
        "--output=out",
        "-MD -MF out",
        "-MFout",
        "-MT out",
        "-MJ out",
        "-Wp,-MMD,out",
        "-Wp,-MD,out,-MP",
        "-ftime-trace=out",
        "--serialize-diagnostics out",
        "-Xclang -dependency-file -Xclang out",
        "-save-temps",
        "-Wa,-a,-ad,-alms=out",
    ];

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn only_the_flags_that_write_are_dropped(
            flags in prop::collection::vec(prop::sample::select([KEPT, WRITES].concat()), 0..10)
        ) {
            let kept: Vec<_> = ["a.c"].iter().chain(flags.iter().filter(|flag| KEPT.contains(flag))).copied().collect();
            prop_assert_eq!(parse(&format!("cc -c a.c {}", flags.join(" "))).flags.join(" "), kept.join(" "));
        }

        #[test]
        fn any_words_parse(words in prop::collection::vec("-(-|o|x|MF|Xclang|Wp,-MD|mllvm)?|irlint|--wrap|ccache|=|é?", 0..6)) {
            if let Ok(command) = EntryCommand::parse(&words, Path::new("a.c"), |_| false) {
                prop_assert!(command.flags.len() + command.inputs.len() <= words.len());
            }
        }
    }
}
