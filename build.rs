//! Finds LLVM, compiles the C++ shim against it, and links it into the command alone.
//! The plugin takes LLVM from its host: a second copy would clash with a static one.

#[path = "build-script/binding.rs"]
mod binding;
#[path = "build-script/link.rs"]
mod link;
#[path = "build-script/llvm_config.rs"]
mod llvm_config;
#[path = "build-script/shim.rs"]
mod shim;

use llvm_config::{LlvmConfig, VERSIONS};

fn main() {
    let llvm = LlvmConfig::find();
    // `cfg(llvm_since = "22")` is Rust's form of the shim's `LLVM_SINCE(22)`.
    for major in VERSIONS {
        println!("cargo:rustc-check-cfg=cfg(llvm_since, values(\"{major}\"))");
        if major <= llvm.major {
            println!("cargo:rustc-cfg=llvm_since=\"{major}\"");
        }
    }
    println!("cargo:rustc-env=IRLINT_LLVM_MAJOR={}", llvm.major);
    println!("cargo:rustc-env=IRLINT_LLVM_BINDIR={}", llvm.ask(&["--bindir"]));
    // Before the shim, which takes long: a tree that lacks a library should say so at once.
    link::link_command(&llvm);
    link::link_plugin();
    shim::compile(&llvm);
}

fn fail(message: &str) -> ! {
    eprintln!("error: {message}");
    std::process::exit(1)
}
