//! Why LLVM gave up, and the one table of the phrases that irlint looks for in its messages.
//!
//! A phrase may choose which lint reports, or which advice it gives. It never decides whether
//! anything is reported, because LLVM rewords its messages and they quote the user's names.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use super::ffi::{RawDiagnostic, RawDiagnosticKind};
use super::host;
use crate::model::{Position, to_text};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum DiagnosticKind {
    /// From `report_fatal_error`.
    FatalError,
    Unsupported,
    InlineAsm,
    Assembler,
    ResourceLimit,
    DontCall,
    /// Any other kind of `DiagnosticInfo`.
    Other,
    /// A failed `assert`, or `llvm_unreachable`.
    Assertion,
    /// A signal or an exit, with no diagnostic.
    Crash,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    /// The function that LLVM was working on.
    pub function: Option<String>,
    /// The backend's pass that was running, by its description.
    pub pass: Option<String>,
    pub position: Option<Position>,
    /// The whole first line. `Display` shortens it.
    pub(super) message: String,
}

/// What a message may be about.
#[derive(Clone, Copy)]
pub enum Topic {
    AddressSpace,
    AsmOperand,
    BrokenModule,
    CallingConvention,
    CircularInitializer,
    Comdat,
    ComdatLeader,
    CommonSymbol,
    FunctionAttribute,
    Libcall,
    LocalMemory,
    MissingFeature,
    Redefinition,
    RegisterPressure,
    ReservedRegister,
    Section,
    Stack,
    StackArguments,
    SymbolName,
    SyncScope,
    TailCall,
    UndefinedLabel,
    Variadic,
}

impl Topic {
    /// In lower case.
    fn phrases(self) -> &'static [&'static str] {
        match self {
            Self::AddressSpace => &["address space", "addrspace"],
            Self::AsmOperand => &["invalid operand for inline asm constraint"],
            Self::BrokenModule => &["broken module"],
            Self::CallingConvention => &["conv"],
            Self::CircularInitializer => &["circular"],
            Self::Comdat => &["comdat"],
            Self::ComdatLeader => &["associative comdat"],
            Self::CommonSymbol => &["common"],
            Self::FunctionAttribute => &["attribute", "segmented"],
            Self::Libcall => {
                &["libcall", "library call", "built-in function", "external symbol", "unsupported call"]
            }
            Self::LocalMemory => &["local memory"],
            Self::MissingFeature => &["requires"],
            Self::Redefinition => {
                &["already defined", "multiple times", "redefinition", "protected alias", "changed binding"]
            }
            Self::RegisterPressure => &["more registers than available"],
            Self::ReservedRegister => &["reserved"],
            Self::Section => &["section"],
            Self::Stack => &["stack"],
            Self::StackArguments => &["stack arguments", "arguments on stack", "too many arguments"],
            Self::SymbolName => &["symbol name"],
            Self::SyncScope => &["scope"],
            Self::TailCall => &["tail"],
            Self::UndefinedLabel => &["undefined temporary symbol"],
            Self::Variadic => &["variadic"],
        }
    }
}

impl Diagnostic {
    /// # Safety
    /// Its parts must be alive.
    pub(super) unsafe fn from_raw(raw: &RawDiagnostic) -> Self {
        let kind = match raw.kind {
            RawDiagnosticKind::FatalError => DiagnosticKind::FatalError,
            RawDiagnosticKind::Unsupported => DiagnosticKind::Unsupported,
            RawDiagnosticKind::InlineAsm => DiagnosticKind::InlineAsm,
            RawDiagnosticKind::Assembler => DiagnosticKind::Assembler,
            RawDiagnosticKind::ResourceLimit => DiagnosticKind::ResourceLimit,
            RawDiagnosticKind::DontCall => DiagnosticKind::DontCall,
            RawDiagnosticKind::Other => DiagnosticKind::Other,
        };
        // SAFETY: the caller promises it.
        let (function, text, position) = unsafe { (raw.function.get(), raw.text.get(), raw.position.get()) };
        let own = Self::new(kind, &String::from_utf8_lossy(text));
        let named = (!function.is_empty()).then(|| to_text(function).into_owned());
        Self { function: named.or(own.function), position, ..own }
    }

    pub(super) fn crash_text(signal: i32) -> String {
        format!("crashed with {}", ExitStatus::from_raw(signal))
    }

    /// Of the backend's pass that this thread is running, if there is one.
    pub(super) fn new(kind: DiagnosticKind, text: &str) -> Self {
        let (pass, function) =
            host::running_legacy_pass().map(|pass| (pass.description, pass.function)).unzip();
        Self { pass, function: function.flatten(), ..Self::from_text(kind, text) }
    }

    pub(super) fn from_text(kind: DiagnosticKind, text: &str) -> Self {
        let line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let line = line.trim_start_matches("<unknown>:0: ").trim_start_matches("error: ");
        // The assembler puts a place in our copy first.
        let message = match line.split_once(": error: ") {
            Some((_, message)) if kind == DiagnosticKind::Assembler => message,
            _ => line,
        };
        // Addresses differ from run to run, and the names in our copies mean nothing to the user.
        let is_noise = |word: &&str| {
            kind != DiagnosticKind::Assertion
                && ((word.starts_with("0x") && word.len() > 10) || word.contains("irlint_"))
        };
        let words: Vec<_> = message.split_whitespace().filter(|word| !is_noise(word)).collect();
        Self { kind, function: None, pass: None, position: None, message: words.join(" ") }
    }

    pub fn mentions(&self, topic: Topic) -> bool {
        let message = self.message.to_lowercase();
        topic.phrases().iter().any(|phrase| message.contains(phrase))
    }

    /// The first word that the message quotes.
    pub fn quoted_word(&self) -> Option<&str> {
        self.message.split(['\'', '"']).nth(1).filter(|word| !word.is_empty() && !word.contains(' '))
    }

    /// Whether two compiles said the same, wherever that was.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.kind, &self.message) == (other.kind, &other.message)
    }

    /// Whether they may have one cause, though the code around it differs.
    pub fn resembles(&self, other: &Self) -> bool {
        let is_crash = |kind| matches!(kind, DiagnosticKind::Crash | DiagnosticKind::Assertion);
        let opening = |diagnostic: &Self| {
            let words = diagnostic.message.split(' ').take(2);
            words.collect::<String>().replace(|c: char| c.is_ascii_digit(), "")
        };
        (is_crash(self.kind) && is_crash(other.kind))
            || (self.kind == other.kind && opening(self) == opening(other))
    }

    /// Whether two compiles failed in the same way, though perhaps with other sizes.
    pub fn is_like(&self, other: &Self) -> bool {
        let wording = |diagnostic: &Self| diagnostic.message.replace(|c: char| c.is_ascii_digit(), "");
        self.kind == other.kind && wording(self) == wording(other)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const KEPT_AT_EACH_END: usize = 120;
        let characters: Vec<_> = self.message.chars().collect();
        if characters.len() <= 2 * KEPT_AT_EACH_END || self.kind == DiagnosticKind::Assertion {
            return out.write_str(&self.message);
        }
        let start = String::from_iter(&characters[..KEPT_AT_EACH_END]);
        let end = String::from_iter(&characters[characters.len() - KEPT_AT_EACH_END..]);
        write!(out, "{start}...{end}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Diagnostic, DiagnosticKind, Topic};

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_long_name_hides_no_phrase(name in "[a-zé_]{1,600}") {
            let text = format!("<inline asm>:1:1: error: symbol '{name}' is already defined\n{name}:\n^");
            let diagnostic = Diagnostic::from_text(DiagnosticKind::Assembler, &text);
            prop_assert!(diagnostic.mentions(Topic::Redefinition));
            let shown = diagnostic.to_string();
            prop_assert!(shown.starts_with("symbol '") && shown.ends_with("already defined"));
            prop_assert!(shown.chars().count() < 250);
        }
    }
}
