//! Links the command against LLVM, be that archives or shared libraries, and the plugin so that it loads fast.

use std::env;
use std::fmt::Display;
use std::process::Command;

use crate::binding;
use crate::llvm_config::LlvmConfig;

const EXPORTS: &str = "build-script/plugin.map";
/// Puts the functions that a clean compile runs side by side, so that the host pages less in.
const ORDER: &str = "build-script/plugin-order.ld";

/// The plugin is linked twice from the same code: as `libirlint.so`, and as the "command"
/// `irlint-plugin`, because `cargo install` copies only commands.
pub fn add_to_plugin(argument: impl Display) {
    println!("cargo:rustc-link-arg-cdylib={argument}");
    println!("cargo:rustc-link-arg-bin=irlint-plugin={argument}");
}

/// On a small file, loading the plugin is half of what it costs.
pub fn link_plugin() {
    println!("cargo:rerun-if-changed={EXPORTS}");
    let root = env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    let exports = format!("--version-script={root}/{EXPORTS}");
    for flag in ["-shared", "-Wl,--undefined=llvmGetPassPluginInfo", "-Xlinker", &exports] {
        println!("cargo:rustc-link-arg-bin=irlint-plugin={flag}");
    }
    // `cargo install --git` does not read .cargo/config.toml, which also asks for this.
    add_to_plugin("-Wl,-z,lazy");
    binding::add_stubs();
    // LLVM keeps the plugin's callbacks until the process ends, so unloading it would only cost time.
    add_to_plugin("-Wl,-z,nodelete");
    // Sealing the relocated data costs a mapping and a system call, and the lazy bindings stay writable anyway.
    add_to_plugin("-Wl,-z,norelro");
    let glibc = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|output| output.stdout);
    let minor = String::from_utf8_lossy(&glibc.unwrap_or_default())
        .split('.')
        .nth(1)
        .map(|minor| minor.trim().parse());
    // An older loader cannot read such relocations.
    if matches!(minor, Some(Ok(36u32..))) {
        add_to_plugin("-Wl,-z,pack-relative-relocs");
    }
    println!("cargo:rerun-if-changed={ORDER}");
    let order = format!("-T{root}/{ORDER}");
    // Neither gold nor mold reads such a script.
    if links_with(&order) {
        add_to_plugin(order);
    }
}

/// Whether the linker that Cargo will use takes this argument.
fn links_with(argument: &str) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--crate-type=cdylib", "--crate-name=empty", "-", "--out-dir", &variable("OUT_DIR")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).output().is_ok_and(|output| output.status.success())
}

pub fn link_command(llvm: &LlvmConfig) {
    let (folder, components) = (llvm.ask(&["--libdir"]), components(llvm));
    let ask = |question| {
        let words: Vec<_> = [question].into_iter().chain(components.iter().map(String::as_str)).collect();
        llvm.ask(&words).split_whitespace().map(str::to_owned).collect::<Vec<_>>()
    };
    let libraries: Vec<_> = ask("--libnames").iter().map(|name| format!("{folder}/{name}")).collect();
    // A developer's tree changes, and its headers with it.
    libraries.iter().for_each(|library| println!("cargo:rerun-if-changed={library}"));

    let mut flags = vec![format!("-L{folder}"), format!("-Wl,-rpath,{folder}"), "-Wl,-z,now".to_owned()];
    if libraries.iter().any(|library| library.ends_with(".a")) {
        // A plugin given to --load-pass-plugin looks for LLVM in the command. `-rdynamic` would also
        // keep all of inkwell and llvm-sys, which want libraries and targets that a tree may lack.
        flags.extend(["_Z*4llvm*", "LLVM[A-Z]*"].map(|names| format!("-Wl,--export-dynamic-symbol={names}")));
        // Whole, for such a plugin, and because the shim's weak references draw nothing from an archive.
        flags.push("-Wl,--whole-archive".to_owned());
        flags.extend(libraries);
        flags.push("-Wl,--no-whole-archive".to_owned());
        flags.extend(ask("--system-libs"));
        flags.extend(["-lstdc++", "-lm", "-lc"].map(str::to_owned));
    } else {
        flags.extend(libraries);
    }
    // The other commands are small, and start at once because they do not load LLVM.
    for flag in flags {
        println!("cargo:rustc-link-arg-bin=irlint={flag}");
    }
}

/// Only what opt links too, so that a tree need not have built anything else.
fn components(llvm: &LlvmConfig) -> Vec<String> {
    let general =
        ["bitwriter", "codegen", "demangle", "ipo", "irreader", "linker", "object", "passes", "plugins"];
    let targets = llvm.ask(&["--targets-built"]).to_lowercase();
    let of_targets = targets
        .split_whitespace()
        .flat_map(|target| ["asmparser", "codegen", "desc", "info"].map(|part| format!("{target}{part}")));
    let known = llvm.ask(&["--components"]);
    let wanted = general.map(str::to_owned).into_iter().chain(of_targets);
    wanted.filter(|component| known.split_whitespace().any(|name| name == component)).collect()
}
