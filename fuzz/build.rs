//! Links LLVM into the fuzzers, as the crate's own build script does for the command.

fn main() {
    let output = std::process::Command::new("llvm-config-22").arg("--libdir").output();
    let folder = String::from_utf8(output.expect("LLVM 22 is installed").stdout).expect("a path in UTF-8");
    for flag in [format!("-L{}", folder.trim()), "-lLLVM-22".to_owned(), "-lstdc++".to_owned()] {
        println!("cargo:rustc-link-arg-bins={flag}");
    }
}
