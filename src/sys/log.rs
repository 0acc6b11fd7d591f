//! The log that `IRLINT_LOG` turns on. It goes to the standard error of the first process.

use std::io::Write;
use std::sync::LazyLock;

use super::Child;
use crate::model::escape;

/// Writes a line to the log. The arguments are those of `format!`, and cost nothing if it is off.
macro_rules! log_line {
    ($($argument:tt)+) => {
        if $crate::sys::is_logging() {
            $crate::sys::write_log(&format!($($argument)+));
        }
    };
}
pub(crate) use log_line as log;

pub fn is_logging() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        std::env::var_os("IRLINT_LOG").is_some_and(|value| !value.is_empty() && value != "0")
    });
    *IS_ON
}

#[cold]
pub fn write_log(line: &str) {
    match Child::current() {
        Some(child) => child.forward_log(line),
        // One write, so that the lines of several threads stay whole.
        None => _ = std::io::stderr().write_all(format!("irlint: log: {}\n", escape(line)).as_bytes()),
    }
}
