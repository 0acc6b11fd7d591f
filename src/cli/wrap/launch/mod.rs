//! Starts a wrapped command. A compile needs only a few more flags, so the launcher in `src/bin`
//! shares this folder and never loads LLVM. Nothing here may use the rest of the crate.

pub mod settings;
pub mod tool;
pub mod words;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use settings::WrapSettings;
use tool::{Tool, ToolKind};
use words::{CommandKind, WrappedWords};

/// `irlint OPTIONS --wrap COMMAND`.
pub struct Invocation {
    pub settings: WrapSettings,
    pub command: Vec<OsString>,
}

/// A command that links, and that the full program must run.
#[allow(dead_code, reason = "the launcher only hands it on")]
pub struct PendingLink {
    pub tool: Tool,
    pub words: WrappedWords,
}

impl Invocation {
    /// None if this process has no `--wrap` with a command after it.
    pub fn current() -> Option<Self> {
        let mut flags: Vec<_> = std::env::args_os().skip(1).collect();
        let place = flags.iter().take_while(|word| *word != "--").position(|word| word == "--wrap")?;
        let command = flags.split_off(place).split_off(1);
        (!command.is_empty()).then(|| Self { settings: WrapSettings::new(flags), command })
    }

    /// Becomes the command, unless it links. The error is the status after a failure to start it.
    pub fn launch(&mut self) -> Result<PendingLink, ExitCode> {
        let Some(tool) = Tool::of(&self.command) else { return Err(self.exec()) };
        let words = match WrappedWords::new(&self.command[tool.place + 1..], Path::new("")) {
            Ok(words) => words,
            Err(problem) => return Err(self.exec_unchecked(&problem)),
        };
        let kind = words.kind(tool.kind == ToolKind::Linker);
        if kind == CommandKind::Other {
            return Err(self.exec());
        }
        if tool.kind != ToolKind::Linker {
            if let Err(problem) = tool.check_version("-dumpversion") {
                return Err(self.exec_unchecked(&problem));
            }
            self.add_plugin(&tool, &words).map_err(|problem| fail(&problem))?;
        }
        if kind == CommandKind::Link { Ok(PendingLink { tool, words }) } else { Err(self.exec()) }
    }

    fn add_plugin(&mut self, tool: &Tool, words: &WrappedWords) -> Result<(), String> {
        let sources = words.sources();
        if sources.is_empty() {
            return Ok(());
        }
        let (plugin, options) = (super::plugin_path()?, self.settings.line(&sources)?);
        let mut own = vec![joined("-fpass-plugin=", &plugin)];
        // A second copy of the pass would say everything twice.
        own.retain(|_| !words.names_plugin());
        let flags: Vec<_> = if tool.kind == ToolKind::Flang {
            // Flang parses `-mllvm` before it loads a plugin.
            self.settings.variable = Some(options);
            own
        } else {
            if env!("IRLINT_LLVM_MAJOR").parse().is_ok_and(|major: u32| major < 22) {
                own.extend(["-load".into(), plugin.into()]);
            }
            own.extend(["-mllvm".into(), joined("-irlint=", options)]);
            // Through `-Xclang` they reach no assembler or linker, which would reject them.
            let passed = own.into_iter().flat_map(|flag| ["-Xclang".into(), flag]);
            ["--start-no-unused-arguments".into()]
                .into_iter()
                .chain(passed)
                .chain(["--end-no-unused-arguments".into()])
                .collect()
        };
        self.command.splice(tool.place + 1..tool.place + 1, flags);
        Ok(())
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .envs(self.settings.variable.iter().map(|options| ("IRLINT_OPTS", options)));
        command
    }

    pub fn exec(&self) -> ExitCode {
        cannot_run(&self.command[0], &self.to_command().exec())
    }

    pub fn exec_unchecked(&self, why: &str) -> ExitCode {
        eprintln!("irlint: note: this command is not checked: {}", why.replace(char::is_control, " "));
        self.exec()
    }
}

/// The statuses are a shell's.
pub fn cannot_run(program: &OsStr, error: &std::io::Error) -> ExitCode {
    eprintln!(
        "irlint: error: cannot run {}: {error}",
        program.to_string_lossy().replace(char::is_control, " ")
    );
    ExitCode::from(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
}

pub fn fail(problem: &str) -> ExitCode {
    eprintln!("irlint: error: {}", problem.replace(char::is_control, " "));
    ExitCode::from(2)
}

pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    [flag.as_ref(), value.as_ref()].into_iter().collect()
}

pub fn file_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}
