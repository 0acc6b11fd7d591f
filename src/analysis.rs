//! Runs the lints: first on each module, then on the facts of all modules together.

use serde::{Deserialize, Serialize};

use crate::facts::{Facts, Program, Source};
use crate::lints::{self, Check};
use crate::llvm::{Id, Module, isolate};
use crate::options::Options;
use crate::report::{Finding, Level};
use crate::subject::{Setting, Subject};

/// What is kept of a module once it is dropped.
#[derive(Default, Serialize, Deserialize)]
pub struct Examination {
    /// The module's own facts, then those of any images embedded in it.
    pub facts: Vec<Facts>,
    pub findings: Vec<Finding>,
}

pub fn examine(subject: &Subject, source: Source) -> Examination {
    let findings = lints::run_checks(subject.setting.options, |check, findings| {
        match (check, subject.setting.history) {
            (Check::Module(check), _) => check(subject, findings),
            (Check::History(check), Some(history)) => check(subject, history, findings),
            _ => {}
        }
    });
    Examination { facts: Facts::gather(subject, source), findings }
}

/// The findings of a set of modules that make one program, or a part of one. A finding's `unit`
/// is the index of its examination.
pub fn conclude(examinations: &[&Examination], options: &Options) -> Vec<Finding> {
    let owners: Vec<_> = examinations
        .iter()
        .enumerate()
        .flat_map(|(index, examination)| examination.facts.iter().map(move |_| index))
        .collect();
    let program =
        Program::new(examinations.iter().flat_map(|examination| &examination.facts).collect(), options);
    let mut findings = lints::run_checks(options, |check, findings| {
        if let Check::Program(check) = check {
            check(&program, findings);
        }
    });
    let mut first_unit = 0;
    for examination in examinations {
        findings.extend(
            examination.findings.iter().map(|finding| Finding { unit: first_unit, ..finding.clone() }),
        );
        first_unit += examination.facts.len();
    }
    lints::merge_confirmations(&mut findings, &program);
    findings.retain_mut(|finding| {
        let facts = program.units[finding.unit];
        let is_about_backend =
            !finding.fails_in.is_empty() || finding.confirmed || finding.lint == "libcall-unavailable";
        if facts.is_provisional && is_about_backend {
            finding.level = Level::Warning;
            finding
                .notes
                .push("LTO may yet remove this code; the plugin in the linker tells for certain".to_owned());
        }
        finding.unit = owners[finding.unit];
        finding.input.clone_from(&facts.source.input);
        finding.member.clone_from(&facts.source.member);
        !facts.allowances.cover(finding) && !options.exempts(finding)
    });
    findings.sort_by(|left, right| left.key().cmp(&right.key()));
    findings.dedup_by(|left, right| left.key() == right.key());
    findings
}

/// The findings of one module, taken as the whole input.
pub fn lint_alone(subject: &Subject, source: Source) -> Vec<Finding> {
    conclude(&[&examine(subject, source)], subject.setting.options)
}

/// For a crash handler: the findings and the hazards in the function at hand. The module may be
/// half changed or freed, so a child process looks at it.
pub fn post_mortem(module: Id, setting: Setting, source: &dyn Fn(Module) -> Source) -> Vec<Finding> {
    let options = setting.options.with_hazards();
    let look = |child: &isolate::Child| {
        let module = child.revive(module)?;
        child.on_fresh_stack(|| {
            lint_alone(&Subject::new(module, Setting { options: &options, ..setting }), source(module))
        })
    };
    let mut findings = isolate::run(30, look).ok().flatten().unwrap_or_default();
    findings.retain(|finding| setting.focus.is_none() || finding.site.function.as_deref() == setting.focus);
    findings
}
