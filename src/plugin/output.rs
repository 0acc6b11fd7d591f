//! Prints findings in a host: each once, and through clang's own diagnostics where it can.

use std::cell::RefCell;
use std::io::Write;

use rustc_hash::FxHashSet;

use super::host::HostProgram;
use crate::driver::{self, Coverage, Driver, Options, Scope};
use crate::facts::Source;
use crate::llvm::{Module, host};
use crate::model::render::{self, Format};
use crate::model::{Finding, Gap, Level, Report, escape};

thread_local! {
    /// A host may check one module several times.
    static PRINTED: RefCell<FxHashSet<String>> = RefCell::default();
}

/// For an option that cannot be used.
pub(super) fn fail_with(problem: impl std::fmt::Display) -> ! {
    writeln!(std::io::stderr(), "irlint: error: {}", escape(&problem.to_string())).ok();
    host::fail()
}

/// Applies the baseline, as each report needs before it is printed.
pub(super) fn leave_out_known(options: &Options, report: &mut Report) {
    driver::apply_baseline(options, report, Coverage::Part).unwrap_or_else(|problem| fail_with(problem));
}

/// For a gap outside any check of a module.
pub(super) fn print_gap(options: &Options, source: &Source, gap: &Gap) {
    let mut report = Report::default();
    Driver::new(options, Scope::All).add_gap(&mut report, source, gap);
    leave_out_known(options, &mut report);
    print(None, options, &report, false);
    if report.has_error() {
        host::fail();
    }
}

/// `is_last` adds the count.
pub fn print(module: Option<Module>, options: &Options, report: &Report, is_last: bool) {
    let is_new = |finding: &&Finding| {
        PRINTED.with_borrow_mut(|printed| printed.insert(format!("{:?}", (finding.key(), finding.level))))
    };
    let mut new: Vec<_> = report.findings.iter().filter(is_new).cloned().collect();
    let clang = module.filter(|_| !report.findings.is_empty() && uses_clang_diagnostics(options));
    if let Some(module) = clang {
        // Clang gets no warning, since `-Werror` would make it an error.
        let is_for_clang = |finding: &mut Finding| finding.level == Level::Error;
        new.extract_if(.., is_for_clang).for_each(|finding| diagnose(module, &finding));
    }
    // One write, so that threads do not interleave. Standard output may be the host's result.
    let mut bytes = Vec::new();
    let wants_count = is_last && clang.is_none() && (!new.is_empty() || report.has_error());
    if options.format == Format::Text {
        if !new.is_empty() {
            driver::renderer().write_text(&mut bytes, &new).ok();
        }
        if wants_count {
            render::write_count(&mut bytes, &report.findings).ok();
        }
    } else if !new.is_empty() {
        let new = Report { findings: new, gaps: report.gaps.clone() };
        driver::renderer().write(&mut bytes, options.format, &new, &[]).ok();
    }
    if !bytes.is_empty() {
        anstream::AutoStream::new(std::io::stderr().lock(), options.color).write_all(&bytes).ok();
    }
}

/// Only clang's diagnostics can show a source line and go on after an error.
pub(super) fn uses_clang_diagnostics(options: &Options) -> bool {
    options.format == Format::Text && HostProgram::current() == HostProgram::Clang
}

fn diagnose(module: Module, finding: &Finding) {
    let Finding { site, .. } = finding;
    let own = site.function.as_deref().and_then(|name| module.function(name));
    // A position needs some function to travel with.
    let function = own.or_else(|| site.position.as_ref().and_then(|_| module.functions().next()));
    // Clang would print these two names as they are. A backslash may stand for a byte that is not UTF-8.
    let is_plain = |name: &str| escape(name) == name && !name.contains('\\');
    let has_plain_file = site.position.as_ref().is_none_or(|at| is_plain(&at.file));
    let function = function.filter(|function| has_plain_file && is_plain(&function.name()));
    let place = if function.is_none() { format!("{}: ", render::place(finding)) } else { String::new() };
    let mut message = format!("{place}{} [{}]", escape(&finding.message), finding.lint);
    for (label, remark) in driver::renderer().remarks(finding) {
        message += &format!("\n  {label}: {}", escape(&remark));
    }
    host::diagnose(module, function, site.position.as_ref(), &message);
}
