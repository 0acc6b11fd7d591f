//! Finds LLVM, compiles the C++ shim against it, and links it into the command alone.
//! The plugin takes LLVM from its host: a second copy would clash with a static one.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const SHIM: &str = "src/llvm/shim";

fn main() {
    println!("cargo:rerun-if-changed={SHIM}");
    println!("cargo:rerun-if-env-changed=LLVM_CONFIG");
    let llvm = LlvmConfig::find(wanted_version());
    compile_shim(&llvm);
    link_command(&llvm);
}

fn fail(message: &str) -> ! {
    eprintln!("error: {message}");
    exit(1)
}

fn wanted_version() -> u32 {
    let enabled = |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
    match (19..=22).filter(enabled).collect::<Vec<_>>()[..] {
        [major] => major,
        _ => fail("choose one LLVM, as in `--no-default-features --features llvm19`"),
    }
}

struct LlvmConfig(PathBuf);

impl LlvmConfig {
    fn find(wanted: u32) -> Self {
        let candidates = match env::var_os("LLVM_CONFIG") {
            Some(path) => vec![PathBuf::from(path)],
            None => vec![format!("llvm-config-{wanted}").into(), "llvm-config".into()],
        };
        let install = format!(
            "install LLVM {wanted} (Debian: `apt install llvm-{wanted}-dev g++`), \
             or set LLVM_CONFIG to the llvm-config of your LLVM tree"
        );
        let tried = candidates[0].display().to_string();
        let Some((llvm, version)) = candidates.into_iter().map(Self).find_map(|llvm| {
            let version = llvm.try_ask(&["--version"])?;
            Some((llvm, version))
        }) else {
            fail(&format!("cannot run {tried}: {install}"))
        };
        if version.split('.').next() != Some(&wanted.to_string()) {
            fail(&format!(
                "the feature llvm{wanted} is on, but {} is LLVM {version}: {install}; \
                 for LLVM 19 to 21, build with `--no-default-features --features llvmNN`",
                llvm.0.display()
            ));
        }
        llvm
    }

    fn try_ask(&self, question: &[&str]) -> Option<String> {
        let output = Command::new(&self.0).args(question).output().ok()?;
        let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        output.status.success().then_some(answer)
    }

    fn ask(&self, question: &[&str]) -> String {
        self.try_ask(question)
            .unwrap_or_else(|| fail(&format!("`{} {}` failed", self.0.display(), question.join(" "))))
    }
}

fn compile_shim(llvm: &LlvmConfig) {
    let headers = llvm.ask(&["--includedir"]);
    if !Path::new(&headers).join("llvm/IR/Module.h").exists() {
        fail(&format!("{headers} has no LLVM headers (Debian: `apt install llvm-NN-dev`)"));
    }
    let mut build = cc::Build::new();
    for flag in llvm.ask(&["--cxxflags"]).split_whitespace() {
        match flag.strip_prefix("-I") {
            // Warnings are for our code, not for LLVM's headers.
            Some(folder) if folder != "/usr/include" => build.flag("-isystem").flag(folder),
            _ => build.flag(flag),
        };
    }
    if llvm.ask(&["--assertion-mode"]) == "OFF" {
        build.define("NDEBUG", None);
    }
    let mut sources: Vec<_> = fs::read_dir(SHIM)
        .expect("the shim is part of the crate")
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();
    println!("cargo:rerun-if-env-changed=IRLINT_WERROR");
    build
        .cpp(true)
        .debug(false)
        .opt_level(2)
        .flag("-fno-rtti")
        // LLVM keeps the handle list and the PassBuilder's target machine private.
        .flag("-fno-access-control")
        .warnings(true)
        .extra_warnings(true)
        .warnings_into_errors(env::var_os("IRLINT_WERROR").is_some())
        .files(sources)
        .compile("irlint_shim");
}

fn link_command(llvm: &LlvmConfig) {
    let folder = llvm.ask(&["--libdir"]);
    let libraries = llvm.ask(&["--libs", "--system-libs"]);
    let mut flags = vec![format!("-L{folder}"), format!("-Wl,-rpath,{folder}")];
    flags.extend(libraries.split_whitespace().map(str::to_owned));
    if llvm.ask(&["--shared-mode"]) == "static" {
        // A plugin given to --load-pass-plugin looks for LLVM in the command.
        flags.extend(["-rdynamic", "-lstdc++", "-lm", "-lc"].map(str::to_owned));
    }
    for flag in flags {
        println!("cargo:rustc-link-arg-bins={flag}");
    }
}
