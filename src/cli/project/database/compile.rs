//! Runs the entries' commands again, for their IR.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use rustc_hash::FxHashMap;

use super::command::EntryCommand;
use super::entries::DatabaseEntry;
use super::toolchain::Toolchain;
use crate::cli::llvm_tool;
use crate::cli::project::llvm_major;
use crate::model::Gap;
use crate::sys::log;

/// What became of one entry.
pub(super) enum Product {
    /// A header to precompile, or the like.
    NoCode,
    Ir {
        file: PathBuf,
        /// None if the compiler has run its own.
        pipeline: Option<String>,
        /// Whether clang compiled what the build gives to gcc.
        is_stand_in: bool,
    },
    /// Machine code, and why there is no IR.
    Symbols(PathBuf, Gap),
    PassedOver(Gap),
    Failed(String),
}

pub(super) struct CompiledEntry<'e> {
    pub entry: &'e DatabaseEntry,
    /// The object file of the user's own build.
    pub output: Option<PathBuf>,
    pub product: Product,
}

pub(super) struct Recompiler<'a> {
    pub scratch: &'a Path,
    pub jobs: usize,
    /// Whether the user has named the pipeline of an LTO link. Clang then runs the one before the link.
    pub has_link_pipeline: bool,
    /// Whether only declarations and their types are wanted, from files that the build has compiled.
    pub is_for_types: bool,
    pub toolchains: Mutex<FxHashMap<PathBuf, Toolchain>>,
    pub files: AtomicUsize,
}

impl<'a> Recompiler<'a> {
    pub fn new(scratch: &'a Path, jobs: Option<NonZero<usize>>) -> Self {
        Self {
            scratch,
            jobs: jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get),
            has_link_pipeline: false,
            is_for_types: false,
            toolchains: Mutex::default(),
            files: AtomicUsize::default(),
        }
    }

    /// The results are in the order of the entries.
    pub fn compile_all<'e>(&self, entries: &[&'e DatabaseEntry]) -> Vec<CompiledEntry<'e>> {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files compiled, {eta} left");
        let bar = ProgressBar::new(entries.len() as u64).with_style(style.expect("the template is valid"));
        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let results = indices.map_while(|index| Some((index, self.compile(entries.get(index)?))));
            results.inspect(|_| bar.inc(1)).collect::<Vec<_>>()
        };
        let mut results = std::thread::scope(|scope| {
            // If the system has no more threads to give, fewer do the work.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let threads: Vec<_> = (1..self.jobs.min(entries.len())).map_while(spawn).collect();
            let mut results = work();
            for thread in threads {
                results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results
        });
        bar.finish_and_clear();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn compile<'e>(&self, entry: &'e DatabaseEntry) -> CompiledEntry<'e> {
        let real = |path: &Path| path.canonicalize().ok();
        let is_own_source = |word: &str| real(&entry.directory.join(word)) == real(&entry.file);
        match entry.words().and_then(|words| EntryCommand::parse(&words, &entry.file, is_own_source)) {
            Ok(command) => {
                let file = self.scratch.join(format!("{}.out", self.files.fetch_add(1, Relaxed)));
                let output = command.output.clone();
                let run = Recompilation { entry, command, file, is_for_types: self.is_for_types };
                CompiledEntry { entry, output, product: self.produce(&run).unwrap_or_else(Product::Failed) }
            }
            Err(problem) => CompiledEntry { entry, output: None, product: Product::Failed(problem) },
        }
    }

    fn produce(&self, run: &Recompilation) -> Result<Product, String> {
        let command = &run.command;
        if !command.makes_code() {
            return Ok(Product::NoCode);
        }
        if !run.entry.directory.is_dir() {
            return Err(format!("its folder {} does not exist", run.entry.directory.display()));
        }
        let (compiler, ours) = (run.compiler(), llvm_major());
        let pipeline =
            command.pipeline().filter(|_| !(self.has_link_pipeline && command.lto_phase().is_some()));
        match self.toolchain(run)? {
            _ if command.has_foreign_flags() => {
                Ok(run.already_built("irlint does not read the flags of clang-cl or `clang -cc1`".to_owned()))
            }
            Toolchain::Clang(_) | Toolchain::Gcc(_) if command.is_assembly() => {
                run.machine_code(Gap::input("assembly", "it only supplies symbols"))
            }
            Toolchain::Clang(major) | Toolchain::Flang(major) if major > ours => Err(format!(
                "{} is of LLVM {major}, whose bitcode this irlint, of LLVM {ours}, cannot read; \
                 build irlint for LLVM {major}, or configure the project with clang {ours}",
                command.compiler
            )),
            // Another version's passes do other things, so an older clang runs its own.
            Toolchain::Clang(major) => run.ir(&compiler, &[], pipeline.filter(|_| major == ours), false),
            Toolchain::Flang(_) => {
                // Later files read the modules of the user's build, which must stay as they are.
                let mut flags = command.flags.clone();
                for flag in
                    flags.iter_mut().filter(|flag| flag.starts_with("-module-dir") || flag.starts_with("-J"))
                {
                    *flag = flag.replacen("-module-dir", "-I", 1).replacen("-J", "-I", 1);
                }
                let modules = format!("-J{}", self.scratch.display());
                run.execute(&compiler, &[], &flags, &["-emit-llvm", "-gline-tables-only", &modules])?;
                Ok(Product::Ir { file: run.file.clone(), pipeline: None, is_stand_in: false })
            }
            Toolchain::Gcc(system) if command.is_c_family() => {
                let mode = if command.compiler.contains("++") { "g++" } else { "gcc" };
                let flags = [vec![format!("--driver-mode={mode}")], system].concat();
                let clang = llvm_tool("clang").ok_or(format!("clang {ours} is not installed"));
                clang.and_then(|clang| run.ir(&clang, &flags, pipeline, true)).or_else(|problem| {
                    log!("{}: {problem}", run.entry.file.display());
                    // Without the place, the files that share a cause share a line.
                    let cause = problem.rsplit("error: ").next().unwrap_or_default();
                    let gap = Gap::input(
                        "a file for gcc",
                        format!("clang cannot take its place ({cause}), so it only supplies symbols"),
                    );
                    run.machine_code(gap.cure(format!("configure the project with clang {ours}")))
                })
            }
            _ => Ok(run.already_built(format!("its compiler, {}, gives no LLVM IR", command.compiler))),
        }
    }

    fn toolchain(&self, run: &Recompilation) -> Result<Toolchain, String> {
        let (mut known, compiler) =
            (self.toolchains.lock().unwrap_or_else(PoisonError::into_inner), run.compiler());
        if !known.contains_key(&compiler) {
            let toolchain = Toolchain::of(|| run.process(&compiler));
            let failed = |error| format!("cannot run {}: {error}", run.command.compiler);
            known.insert(compiler.clone(), toolchain.map_err(failed)?);
        }
        Ok(known[&compiler].clone())
    }
}

/// One entry's command, with an output in the scratch folder.
struct Recompilation<'e> {
    entry: &'e DatabaseEntry,
    command: EntryCommand,
    file: PathBuf,
    is_for_types: bool,
}

impl Recompilation<'_> {
    fn compiler(&self) -> PathBuf {
        let name = &self.command.compiler;
        if name.contains('/') { self.entry.directory.join(name) } else { name.into() }
    }

    fn process(&self, program: &Path) -> Command {
        let mut process = Command::new(program);
        process.current_dir(&self.entry.directory).envs(self.command.environment.iter().cloned());
        // ccache may stand in the compiler's place, as a link. Nobody would ask it for these files again.
        process.env("CCACHE_DISABLE", "1").env("PWD", &self.entry.directory).stdin(Stdio::null());
        process
    }

    fn ir(
        &self,
        clang: &Path,
        first: &[String],
        pipeline: Option<String>,
        is_stand_in: bool,
    ) -> Result<Product, String> {
        let mut last = vec!["-emit-llvm", "-Qunused-arguments", "-fno-crash-diagnostics"];
        if pipeline.is_some() || self.is_for_types {
            last.extend(["-Xclang", "-disable-llvm-passes"]);
        }
        if self.is_for_types {
            // Some of clang's warnings are errors, such as for old C that gcc accepts.
            last.extend(["-g", "-Wno-everything"]);
        } else if !self.command.has_line_tables() {
            last.push("-gline-tables-only");
        }
        self.execute(clang, first, &self.command.flags, &last)?;
        Ok(Product::Ir { file: self.file.clone(), pipeline, is_stand_in })
    }

    fn machine_code(&self, gap: Gap) -> Result<Product, String> {
        if self.is_for_types {
            return Ok(Product::PassedOver(gap));
        }
        self.execute(&self.compiler(), &[], &self.command.flags, &["-fno-lto"])?;
        Ok(Product::Symbols(self.file.clone(), gap))
    }

    /// irlint cannot tell what an unknown compiler would write, so it does not run one.
    fn already_built(&self, cause: String) -> Product {
        let object = self.command.output.as_ref().map(|output| self.entry.directory.join(output));
        match object.filter(|object| object.is_file()) {
            Some(object) => Product::Symbols(
                object,
                Gap::input("a file", format!("{cause}, so its object only supplies symbols")),
            ),
            None => Product::PassedOver(
                Gap::input("a file", cause).cure("build the project, so that its object supplies symbols"),
            ),
        }
    }

    fn execute(
        &self,
        program: &Path,
        first: &[String],
        flags: &[String],
        last: &[&str],
    ) -> Result<(), String> {
        let mut process = self.process(program);
        // The added flags may cause warnings, which `-Werror` must not turn into a failure.
        process
            .args(first)
            .args(flags)
            .args(last)
            .args(["-w", "-fdiagnostics-color=never", "-c", "-o"])
            .arg(&self.file);
        if !self.command.inputs.is_empty() {
            process.arg("--").args(&self.command.inputs);
        }
        log!(
            "running {:?} in {}",
            Vec::from_iter([process.get_program()].into_iter().chain(process.get_args())),
            self.entry.directory.display()
        );
        let output =
            process.output().map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        let text = String::from_utf8_lossy(&output.stderr);
        let complaint =
            text.lines().find(|line| line.to_lowercase().contains("error: ")).or(text.lines().next());
        match output.status {
            status if !status.success() => {
                Err(format!("it does not compile: {}", complaint.map_or(status.to_string(), str::to_owned)))
            }
            _ if !self.file.is_file() => Err("its command writes no object file".to_owned()),
            _ => Ok(()),
        }
    }
}
