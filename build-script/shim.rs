//! Compiles the C++ shim with LLVM's own flags.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::fail;
use crate::link::add_to_plugin;
use crate::llvm_config::LlvmConfig;

const SHIM: &str = "src/llvm/shim";
/// For the plugin alone: the command has LLVM's own C API.
const C_API: &str = "src/llvm/shim/c_api";
const PLUGIN_INFO_SIZE: &str = "build-script/plugin_info_size.cpp";

pub fn compile(llvm: &LlvmConfig) {
    println!("cargo:rerun-if-changed={SHIM}");
    println!("cargo:rerun-if-changed={PLUGIN_INFO_SIZE}");
    let compiler = compiler(llvm);
    compiler.clone().files(sources(SHIM)).compile("irlint_shim");
    for object in compiler.clone().files(sources(C_API)).compile_intermediates() {
        add_to_plugin(object.display());
    }
    println!("cargo:rustc-env=IRLINT_PLUGIN_INFO_SIZE={}", plugin_info_size(&compiler));
}

fn compiler(llvm: &LlvmConfig) -> cc::Build {
    let headers = llvm.ask(&["--includedir"]);
    if !Path::new(&headers).join("llvm/IR/Module.h").exists() {
        fail(&format!("{headers} has no LLVM headers (Debian: `apt install llvm-{}-dev`)", llvm.major));
    }
    let mut build = cc::Build::new();
    for flag in llvm.flags("--cxxflags") {
        match flag.strip_prefix("-I") {
            // Warnings are for our code, not for LLVM's headers.
            Some(folder) if folder != "/usr/include" => build.flag("-isystem").flag(folder),
            _ => build.flag(flag),
        };
    }
    if llvm.ask(&["--assertion-mode"]) == "OFF" {
        build.define("NDEBUG", None);
    }
    println!("cargo:rerun-if-env-changed=IRLINT_WERROR");
    build
        .cpp(true)
        .debug(false)
        .opt_level(2)
        .flag("-fno-rtti")
        // Without it, none of the shim's functions can be inlined into another.
        .flag("-fno-semantic-interposition")
        // So that a `std::bad_alloc` stops at the shim's `noexcept` functions, and never reaches Rust.
        .flag("-fexceptions")
        // The shim reads private members: of value handles, attribute sets, instructions,
        // diagnostics and the PassBuilder.
        .flag("-fno-access-control")
        .warnings(true)
        .extra_warnings(true)
        .warnings_into_errors(env::var_os("IRLINT_WERROR").is_some());
    build
}

fn sources(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the shim is part of the crate").flatten();
    let is_source = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "cpp");
    let mut sources: Vec<_> = entries.map(|entry| entry.path()).filter(is_source).collect();
    sources.sort();
    sources
}

/// rustc exports only Rust's own functions, so Rust must pass on the struct that the shim fills.
fn plugin_info_size(compiler: &cc::Build) -> String {
    let program = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join("plugin_info_size");
    let output = |command: &mut Command| match command.output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into_owned(),
        Ok(output) => fail(&format!("{PLUGIN_INFO_SIZE}: {}", String::from_utf8_lossy(&output.stderr))),
        Err(error) => fail(&format!("{PLUGIN_INFO_SIZE}: {error}")),
    };
    output(compiler.get_compiler().to_command().arg(PLUGIN_INFO_SIZE).arg("-o").arg(&program));
    output(&mut Command::new(program))
}
