//! Runs the checks of a whole program, and settles all findings.

use super::{Driver, ModuleResult};
use crate::facts::{Allowances, Facts, Side, Source, SourceFile};
use crate::link::{Program, RealLink};
use crate::lints::{self, Check, ProgramFindings};
use crate::model::{FileNames, Finding, Gap, GapKind, Level, Report, selects};
use crate::sys::{log, panics};

impl Driver<'_> {
    /// The report on modules that make one program, or a part of one. A finding's `module` is the
    /// index of its result.
    pub fn conclude(&self, results: &[&ModuleResult]) -> Report {
        self.conclude_link(results, None)
    }

    /// The same, with what is known of a real link of these modules.
    pub fn conclude_link(&self, results: &[&ModuleResult], real: Option<&RealLink>) -> Report {
        let (mut units, mut modules, mut findings, mut gaps) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (module, result) in results.iter().enumerate() {
            findings.extend(result.findings.iter().map(|finding| (units.len(), finding.clone())));
            let of_allowances = mistyped_allowances(&result.facts[0]);
            gaps.extend(result.gaps.iter().cloned().chain(of_allowances).map(|gap| (units.len(), gap)));
            units.extend(&result.facts);
            modules.resize(units.len(), module);
        }
        let build = self.options.of_program();
        let program = Program::new(units, &build, real);
        let of_program = self.check_program(&program);
        findings.extend(of_program.findings);
        gaps.extend(of_program.gaps);
        // An override has to note that its file was seen, even if that is clean.
        if findings.is_empty() && gaps.is_empty() && !self.options.has_overrides() {
            return Report::default();
        }
        self.report(results, &program, &modules, ProgramFindings { findings, gaps })
    }

    /// `modules` has the index of each unit's result.
    #[inline(never)]
    fn report(
        &self,
        results: &[&ModuleResult],
        program: &Program,
        modules: &[usize],
        ProgramFindings { findings, gaps }: ProgramFindings,
    ) -> Report {
        let place =
            |unit: usize, finding| Finding { module: modules[unit], ..settle(program.units[unit], finding) };
        let mut findings: Vec<_> = findings.into_iter().map(|(unit, finding)| place(unit, finding)).collect();
        self.review(&mut findings);
        let gaps = gaps.into_iter().map(|(unit, gap)| place(unit, self.describe_gap(&gap)));
        let mut report = Report::default();
        let files: Vec<_> = results.iter().map(|result| self.file_names(&result.facts[0])).collect();
        for mut finding in findings.into_iter().chain(gaps) {
            if !is_allowed_in_source(&results[finding.module].facts[0], &mut finding) {
                let file = &files[finding.module];
                self.add_in(&mut report, file, finding);
            }
        }
        report.merge_lines();
        report.sort();
        report
    }

    /// Lets each lint drop or change findings in the light of all the others.
    pub fn review(&self, findings: &mut Vec<Finding>) {
        for (_, check) in &self.checks {
            if let Check::Review(review) = check {
                review(&self.options.build, findings);
            }
        }
    }

    fn check_program(&self, program: &Program) -> ProgramFindings {
        let mut all = ProgramFindings::default();
        // A definition may only seem to be missing, because its module could not be read.
        let is_incomplete = program.units.iter().any(|facts| facts.is_incomplete);
        let has_sides = program.units.iter().any(|facts| !matches!(facts.find(), None | Some(Side::Neither)));
        for &(lint, check) in self.checks.iter().filter(|_| !program.units.is_empty()) {
            let check = match check {
                Check::Program(_, check) => check,
                Check::Offload(_, check) if has_sides => check,
                _ => continue,
            };
            let mut found = ProgramFindings::default();
            let run = || {
                panics::inject(lint.info.name);
                check(program, &mut found);
            };
            if let Err(panic) = panics::catch(run) {
                all.gaps.push((0, panic.gap(format!("for {}", lint.info.name))));
            }
            all.gaps.extend(found.gaps);
            for (unit, mut finding) in found.findings {
                if is_incomplete {
                    finding = finding.uncertain().note("an input that could not be checked may change this");
                }
                all.findings.push((unit, self.claim(lint, finding)));
            }
        }
        log!("checked {} modules and images as one program", program.units.len());
        all
    }

    fn describe_gap(&self, gap: &Gap) -> Finding {
        let describe = |&(lint, check)| {
            if let &Check::Gap(describe) = check { Some(self.claim(lint, describe(gap)?)) } else { None }
        };
        self.checks.iter().find_map(describe).expect("each kind of gap has a lint")
    }

    /// For a gap that no module's result holds.
    pub fn add_gap(&self, report: &mut Report, source: &Source, gap: &Gap) {
        self.add(report, from_source(source, self.describe_gap(gap)));
    }

    /// What an override can know a module by.
    fn file_names(&self, facts: &Facts) -> FileNames {
        if !self.options.has_overrides() {
            return FileNames::default();
        }
        let source = &facts.source;
        let file = FileNames::of_input(&[&source.input, source.file(), &facts.get::<SourceFile>().0]);
        self.options.see_file(&file);
        file
    }

    pub(super) fn add(&self, report: &mut Report, finding: Finding) {
        self.add_in(report, &FileNames::of_input(&[&finding.input]), finding);
    }

    fn add_in(&self, report: &mut Report, file: &FileNames, mut finding: Finding) {
        if self.options.has_overrides()
            && let Some(lint) = lints::all().find(|lint| lint.info.name == finding.lint)
        {
            // After LTO has joined the modules, only the position tells which file the code is from.
            let position = finding.site.inlined_at.last().or(finding.site.position.as_ref());
            let file = position.iter().fold(file.clone(), |file, at| file.with(&at.path()));
            finding.level = finding.level.min(self.options.level_in(&file, lint));
        }
        if self.options.exempts(&finding) {
            return log!("{}: exempt from {}: {}", finding.origin(), finding.lint, finding.message);
        }
        let is_on = finding.level > Level::Allow;
        if finding.gap == Some(GapKind::Input) || (finding.gap.is_some() && is_on) {
            report.gaps.push(finding.clone());
        }
        report.findings.extend(is_on.then_some(finding));
    }
}

pub(super) fn from_source(source: &Source, finding: Finding) -> Finding {
    Finding { input: source.input.clone(), member: source.member.clone(), ..finding }
}

fn settle(facts: &Facts, mut finding: Finding) -> Finding {
    if facts.is_provisional && finding.depends_on_backend {
        finding = finding
            .uncertain()
            .note("LTO may yet remove this code; the plugin in the linker tells for certain");
    }
    finding.source_file.clone_from(&facts.get::<SourceFile>().0);
    from_source(&facts.source, finding)
}

fn is_mistyped(selector: &&str) -> bool {
    !selector.is_empty() && !lints::selectors().contains(selector)
}

fn mistyped_allowances(facts: &Facts) -> impl Iterator<Item = Gap> {
    let selectors = facts.get::<Allowances>().selectors().filter(is_mistyped);
    selectors.map(|selector| Gap::input("an allowance in the source", lints::unknown(selector)))
}

/// If it is not, and a mistyped name may be why, the finding says so.
fn is_allowed_in_source(facts: &Facts, finding: &mut Finding) -> bool {
    let selectors = facts.get::<Allowances>().selectors_at(finding);
    let notes = selectors
        .iter()
        .copied()
        .filter(is_mistyped)
        .map(|name| format!("in its allowance, {}", lints::unknown(name)));
    finding.notes.extend(notes);
    selectors.iter().any(|selector| selects(selector, &finding.lint))
}
