//! Chooses the LLVM to build for, and asks its `llvm-config`.

use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;

use crate::fail;

/// Each has a feature in `Cargo.toml`.
pub const VERSIONS: RangeInclusive<u32> = 19..=22;

pub struct LlvmConfig {
    path: PathBuf,
    pub major: u32,
}

impl LlvmConfig {
    pub fn find() -> Self {
        println!("cargo:rerun-if-env-changed=LLVM_CONFIG");
        let feature = chosen_feature();
        let candidates = match env::var_os("LLVM_CONFIG") {
            Some(path) => vec![PathBuf::from(path)],
            None => vec![format!("llvm-config-{feature}").into(), "llvm-config".into()],
        };
        let install = format!(
            "install LLVM {feature} (Debian: `apt install llvm-{feature}-dev g++`), \
             or set LLVM_CONFIG to the llvm-config of your LLVM tree, which `ninja llvm-config` builds"
        );
        let tried = candidates[0].display().to_string();
        let Some((path, version)) = candidates.into_iter().find_map(|path| {
            let version = run(&path, &["--version"]).ok()?;
            Some((path, version))
        }) else {
            fail(&format!("cannot run {tried}: {install}"))
        };
        // A feature picks llvm-sys's declarations. What irlint uses of them is the same in each older
        // version, so a user who has named no feature gets the version of the tree.
        let oldest = if env::var_os("CARGO_FEATURE_DEFAULT").is_some() { *VERSIONS.start() } else { feature };
        match version.split('.').next().and_then(|major| major.parse().ok()) {
            Some(major) if (oldest..=feature).contains(&major) => Self { path, major },
            _ => fail(&format!(
                "the feature llvm{feature} is on, but {} is LLVM {version}: {install}; \
                 irlint supports LLVM {} to {}",
                path.display(),
                VERSIONS.start(),
                VERSIONS.end()
            )),
        }
    }

    pub fn ask(&self, question: &[&str]) -> String {
        run(&self.path, question).unwrap_or_else(|complaint| {
            fail(&format!(
                "`{} {}` failed; in a build tree, run `ninja llvm-config opt llc` first\n{complaint}",
                self.path.display(),
                question[0]
            ))
        })
    }

    /// An answer that is a list of flags. It has no quotes, though a folder's name may have spaces.
    pub fn flags(&self, question: &str) -> Vec<String> {
        let answer = format!(" {}", self.ask(&[question]));
        answer.split(" -").skip(1).map(|flag| format!("-{}", flag.trim())).collect()
    }
}

fn chosen_feature() -> u32 {
    let is_on = |major: &u32| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some();
    match VERSIONS.filter(is_on).collect::<Vec<_>>()[..] {
        [major] => major,
        _ => fail("choose one LLVM, as in `--no-default-features --features llvm19`"),
    }
}

fn run(program: &PathBuf, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program).args(arguments).output().map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
