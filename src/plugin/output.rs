//! Prints findings in a host: each once, and through clang's own diagnostics where it can.

use super::MEMORY;
use crate::input::images;
use crate::lints;
use crate::llvm::objects::{self, FileKind};
use crate::llvm::{Module, host};
use crate::options::Options;
use crate::report::{self, Finding, Format, Level, text};
use std::io::Write;

pub fn print(module: Module, options: &Options, findings: &[Finding], is_last: bool) {
    let is_new = |finding: &&Finding| {
        MEMORY
            .with_borrow_mut(|memory| memory.printed.insert(format!("{:?}", (finding.key(), finding.level))))
    };
    let new: Vec<_> = findings.iter().filter(is_new).cloned().collect();
    if !findings.is_empty() && uses_clang_diagnostics(options) {
        return new.iter().for_each(|finding| diagnose(module, finding));
    }
    // One write, so that threads do not interleave. Standard output may be the host's result.
    let mut bytes = Vec::new();
    if options.format == Format::Text {
        text::write_findings(&mut bytes, &new).ok();
        if is_last && (!new.is_empty() || report::has_error(findings)) {
            text::write_count(&mut bytes, findings).ok();
        }
    } else if !new.is_empty() {
        report::write(&mut bytes, options.format, &new).ok();
    }
    if !bytes.is_empty() {
        anstream::AutoStream::new(std::io::stderr().lock(), options.color_choice()).write_all(&bytes).ok();
    }
}

/// Not through clang's diagnostics, where `-Werror` would fail a sound build for it.
pub fn tell_of_unread_bundles(module: Module, options: &Options) {
    let is_bundle = |container: &&[u8]| objects::file_kind(container) == FileKind::OffloadBundle;
    let is_wanted = |lint| options.level(lint) > Level::Allow && lints::family(lint.name) == "offload";
    if objects::has_bundle_reader()
        || options.watch_only
        || !images::containers_in(module).iter().any(is_bundle)
        || !lints::all().any(is_wanted)
    {
        return;
    }
    let warning = format!(
        "irlint: warning: the device code in {} was not checked, because this host lacks LLVM's reader for \
         offload bundles; give the object file to the `irlint` command, built for LLVM 22 or later",
        text::escape(&module.identifier())
    );
    if MEMORY.with_borrow_mut(|memory| memory.printed.insert(warning.clone())) {
        eprintln!("{warning}");
    }
}

/// Only clang's diagnostics can show a source line and go on after an error.
pub fn uses_clang_diagnostics(options: &Options) -> bool {
    options.format == Format::Text
        && std::env::current_exe().is_ok_and(|path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"clang"))
        })
}

fn diagnose(module: Module, finding: &Finding) {
    let Finding { site, .. } = finding;
    let own = site.function.as_deref().and_then(|name| module.function(name));
    // A position needs some function to travel with.
    let function = own.or_else(|| site.position.as_ref().and_then(|_| module.functions().next()));
    let place = if function.is_none() { format!("{}: ", text::place(finding)) } else { String::new() };
    let mut message = format!("{place}{} [{}]", text::escape(&finding.message), finding.lint);
    for (label, remark) in text::remarks(finding) {
        message += &format!("\n  {label}: {}", text::escape(&remark));
    }
    host::diagnose(module, function, site.position.as_ref(), finding.level == Level::Error, &message);
}
