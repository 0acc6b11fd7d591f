//! Advice that each language spells in its own way.
//!
//! IR from no known front end gets C's, since most of it comes from clang.

use crate::analysis::SourceLanguage;

/// Keeps a definition that only assembly, or a later pass, refers to. `subject` names the definition.
pub(super) fn keep(language: SourceLanguage, subject: &str) -> String {
    match language {
        SourceLanguage::Rust => format!("refer to {subject} from a `#[used]` static"),
        _ => format!("mark {subject} `__attribute__((used))`"),
    }
}

/// Keeps the optimiser from adding library calls. None where the compiler has no way to.
pub(super) fn no_builtin(language: SourceLanguage, flag: &str) -> Option<String> {
    match language {
        SourceLanguage::Rust => Some("give this crate `#![no_builtins]`".to_owned()),
        SourceLanguage::Fortran => None,
        SourceLanguage::C | SourceLanguage::Unknown => Some(format!("compile this file with `{flag}`")),
    }
}

pub(super) fn always_inline(language: SourceLanguage) -> &'static str {
    match language {
        SourceLanguage::Rust => "#[inline(always)]",
        _ => "static inline __attribute__((always_inline))",
    }
}

/// Picks the advice for Rust, or else that for C.
pub(super) fn rust_or<T>(language: SourceLanguage, for_rust: T, otherwise: T) -> T {
    if language == SourceLanguage::Rust { for_rust } else { otherwise }
}
