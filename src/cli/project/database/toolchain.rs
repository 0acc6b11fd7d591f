//! Asks a compiler what it is.

use std::process::{Command, Stdio};

#[derive(Clone)]
pub(super) enum Toolchain {
    /// With its major version.
    Clang(u32),
    Flang(u32),
    /// With the flags that make clang compile for the same system.
    Gcc(Vec<String>),
    Other,
}

impl Toolchain {
    /// `command` makes a command that runs the compiler.
    pub fn of(command: impl Fn() -> Command) -> std::io::Result<Self> {
        let ask =
            |question: &[&str]| command().args(question).env("LC_ALL", "C").stdin(Stdio::null()).output();
        let banner = ask(&["--version"])?.stdout;
        let banner = String::from_utf8_lossy(&banner);
        let major = |name| banner.split_once(name)?.1.split('.').next()?.parse().ok();
        if let Some(llvm) =
            major("clang version ").map(Self::Clang).or(major("flang version ").map(Self::Flang))
        {
            return Ok(llvm);
        }
        if !banner.contains("Free Software Foundation") || banner.starts_with("GNU assembler") {
            return Ok(Self::Other);
        }
        let answer = ask(&["-v", "-E", "-dM", "-xc", "/dev/null"])?;
        let (macros, details) =
            (String::from_utf8_lossy(&answer.stdout), String::from_utf8_lossy(&answer.stderr));
        let Some(target) = details.lines().find_map(|line| line.strip_prefix("Target: ")) else {
            return Ok(Self::Other);
        };
        // Clang would not find a cross compiler's C library.
        let list = details.lines().skip_while(|line| !line.starts_with("#include <...>"));
        let folders =
            list.skip(1).map_while(|line| line.strip_prefix(' ')).map(|folder| format!("-idirafter{folder}"));
        // On bare-metal Arm, gcc packs enums by default, and clang does not.
        let enums = macros.contains("__ARM_SIZEOF_MINIMAL_ENUM 1\n").then(|| "-fshort-enums".to_owned());
        Ok(Self::Gcc([format!("--target={target}")].into_iter().chain(folders).chain(enums).collect()))
    }
}
