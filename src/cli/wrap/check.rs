//! Runs the whole-program lints on what a linker was given.

use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::exit_code;
use super::lto_objects::LtoObjects;
use crate::cli::answer::Answer;
use crate::cli::worker::CheckedModule;
use crate::cli::{lto, run};
use crate::driver::{Driver, ModuleResult, Options, Scope};
use crate::facts::{Need, Side, Source, record};
use crate::link::{LinkModel, LinkOutcome, LinkerRules, LtoCoverage, bitcode_taken};
use crate::llvm::{self, isolate};
use crate::model::{Finding, Gap, GapKind, Report, family};
use crate::object::linker::{LinkerArguments, LinkerInput, LinkerInputs};
use crate::object::{Input, display_name, images};
use crate::sys::mapped::map_file;
use crate::sys::{Child, Task};

const SUBJECT: &str = "this link";

pub(super) struct FinishedLink<'a> {
    pub linker: &'a Path,
    pub arguments: &'a LinkerArguments,
    pub is_gnu: bool,
    pub status: ExitStatus,
    pub lto_objects: LtoObjects,
    /// Set if the linker could not load the plugin.
    pub unwatched: Option<Gap>,
}

impl FinishedLink<'_> {
    /// Prints what there is to say, and gives the status to exit with.
    pub fn judge(&self, options: &Options) -> ExitCode {
        llvm::initialize_targets();
        let mut report = self.check(options);
        // As in any host, a check that failed is a finding, whose level decides.
        report.gaps.retain(|gap| gap.gap == Some(GapKind::Input));
        let answer = Answer::of_report(report, Vec::new(), options).unwrap_or_else(Answer::of_problem);
        let verdict = answer.print(std::io::stderr().lock());
        if verdict == ExitCode::SUCCESS {
            return exit_code(self.status);
        }
        if self.status.success() && self.arguments.output.is_file() {
            // Or the next `make` would take the link for done. The status tells of the error either way.
            std::fs::remove_file(&self.arguments.output).ok();
        }
        verdict
    }

    fn check(&self, options: &Options) -> Report {
        let driver = Driver::new(options, Scope::All);
        let checked =
            isolate::run(Task::new("check the link", 600), |child| self.check_in(child, &driver, options));
        let (mut report, gaps) =
            checked.unwrap_or_else(|failure| (Report::default(), vec![failure.gap(SUBJECT)]));
        let source = Source { input: display_name(&self.arguments.output), ..Source::default() };
        gaps.iter().for_each(|gap| driver.add_gap(&mut report, &source, gap));
        report
    }

    fn read_inputs<'c>(&'c self, child: &'c Child) -> LinkerInputs<'c> {
        let inputs = LinkerInputs::read(child, self.arguments, "");
        if inputs.problems.is_empty() || !self.is_gnu {
            return inputs;
        }
        // GNU ld has folders of its own, which it prints with its script.
        let answer = Command::new(self.linker).arg("--verbose").stdin(Stdio::null()).output();
        let script = answer.map(|answer| answer.stdout).unwrap_or_default();
        LinkerInputs::read(child, self.arguments, &String::from_utf8_lossy(&script))
    }

    fn check_in(&self, child: &Child, driver: &Driver, options: &Options) -> (Report, Vec<Gap>) {
        let mut inputs = self.read_inputs(child);
        let given = inputs.files.len();
        let rules = LinkerRules::of(self.arguments, &inputs, self.is_gnu);
        let bitcode = bitcode_taken(&inputs, &rules);
        let lto = self.lto_objects.add_to(child, &mut inputs, &bitcode);
        // A linker that fails has said what it could not read.
        let problems = inputs.problems.iter().filter(|_| self.status.success());
        let mut gaps: Vec<_> =
            problems.map(|problem| Gap::input(format!("all of {SUBJECT}"), problem)).collect();
        let output = self.status.success().then(|| map_file(child, &self.arguments.output).ok());
        let outcome = LinkOutcome {
            output: output.as_ref().map(|file| file.as_deref().unwrap_or_default()),
            lto,
            lto_objects: inputs.files.len() - given,
        };
        let model = LinkModel::new(self.arguments, &inputs, &rules, outcome);
        if self.status.success() && !bitcode.is_empty() {
            gaps.extend(self.unwatched.clone());
            gaps.extend((lto == LtoCoverage::Partial).then(|| {
                Gap::input("calls between all modules", "some of the objects that LTO made cannot be found")
            }));
        }
        let (real, devices) = (model.real_link(), device_code(&model, driver, options));
        let results = |units: Vec<_>| -> Vec<_> {
            let result = |(facts, gaps)| ModuleResult { facts: vec![facts], findings: Vec::new(), gaps };
            units.into_iter().map(result).collect()
        };
        let joined = results(model.bitcode_units(child, driver.needs()));
        let conclude = |to_locate: &FxHashSet<String>| {
            let hosts = results(model.units(child, &real, driver.needs(), to_locate));
            driver.conclude_link(&Vec::from_iter(hosts.iter().chain(&joined).chain(&devices)), Some(&real))
        };
        let report = conclude(&FxHashSet::default());
        let named: FxHashSet<_> =
            report.findings.iter().filter_map(|finding| finding.symbol.clone()).collect();
        let mut report = if named.is_empty() { report } else { conclude(&named) };
        if !self.status.success() && inputs.problems.is_empty() && report.findings.iter().all(is_of_link) {
            let causes = explain_lto(&model, options);
            // Bitcode shows why LTO dropped a symbol, and the objects show only that it did.
            report.findings.retain(|finding| !causes.iter().any(|cause| cause.symbol == finding.symbol));
            report.findings.extend(causes);
        }
        (report, gaps)
    }
}

/// Joins the bitcode of a link that has failed once more, to find what the linker's message leaves out.
fn explain_lto(model: &LinkModel, options: &Options) -> Vec<Finding> {
    let inputs: Vec<_> =
        model.loaded().filter(|(_, file)| file.is_bitcode()).map(|file| as_input(model, file)).collect();
    if inputs.is_empty() {
        return Vec::new();
    }
    let mut findings = lto::explain(&inputs, &model.visible_to_lto(), options).findings;
    // The other lints have had their say in the compiles, and in the linker.
    findings.retain(|finding| is_of_link(finding) && finding.gap.is_none());
    findings
}

fn is_of_link(finding: &Finding) -> bool {
    family(&finding.lint) == "link" || finding.gap.is_some()
}

fn as_input(model: &LinkModel, (index, file): (usize, &LinkerInput)) -> Input {
    Input::from_bytes(model.source(index).origin(), index, file.content().to_vec())
}

/// The facts of the device images in the link's files. The compiles have checked each by itself.
fn device_code(model: &LinkModel, driver: &Driver, options: &Options) -> Vec<ModuleResult> {
    // The object that an offloading link makes has the same code again, and no record.
    let carries_images = |(_, file): &(usize, &LinkerInput)| {
        !file.symbols.is_shared
            && images::are_in_object(file.content())
            && record::read(file.content()).is_ok_and(|records| !records.is_empty())
    };
    let inputs: Vec<_> = model.loaded().filter(carries_images).map(|file| as_input(model, file)).collect();
    if inputs.is_empty() {
        return Vec::new();
    }
    let modules = run::lint(&inputs, &options.only(&driver.lints_needing(Need::of::<Side>())), false).modules;
    let mut results = Vec::new();
    for (job, module) in modules {
        let Some(CheckedModule { mut result, .. }) = Rc::into_inner(module) else { continue };
        let host = model.source(inputs[job.input].argument);
        result.findings.clear();
        result.gaps.retain(|gap| gap.kind == GapKind::Failure);
        for facts in &mut result.facts {
            facts.add_defaults(driver.needs());
            // An image is paired with the host side that has its file and its place in the archive.
            (facts.source.input, facts.source.packing.archive_slot) =
                (host.input.clone(), host.packing.archive_slot);
        }
        results.extend(
            result.facts[0].platform.as_ref().is_some_and(|platform| platform.is_device).then_some(result),
        );
    }
    results
}
