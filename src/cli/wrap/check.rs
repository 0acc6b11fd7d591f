//! Runs the whole-program lints on what a linker was given.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustc_hash::FxHashSet;

use crate::cli::{lto, run};
use crate::driver::{Driver, ModuleResult, Options, Scope, find_config};
use crate::facts::{Source, record};
use crate::link::{LinkModel, LinkOutcome, LinkerRules, LtoCoverage};
use crate::llvm::isolate;
use crate::llvm::link_inputs::bitcode_symbols;
use crate::model::{Finding, Gap, Report, family};
use crate::object::linker::{LinkerArguments, LinkerInput, LinkerInputs};
use crate::object::{Input, display_name, images};
use crate::sys::mapped::map_file;
use crate::sys::{Child, Task};

const SUBJECT: &str = "this link";

pub(super) struct FinishedLink<'a> {
    pub linker: &'a Path,
    pub arguments: &'a LinkerArguments,
    pub is_gnu: bool,
    pub has_succeeded: bool,
    pub lto_objects: Vec<PathBuf>,
    /// Whether LTO took some objects from its cache.
    pub has_cached: bool,
    /// Set if the linker could not load the plugin.
    pub unwatched: Option<Gap>,
}

/// Some of the sources of a link's objects. They lead to the configuration, if the working folder does not.
pub(super) fn some_sources(arguments: &LinkerArguments) -> Vec<PathBuf> {
    if find_config::<&Path>(&std::env::current_dir().unwrap_or_default(), &[]).is_some() {
        return Vec::new();
    }
    let sources = |child: &Child| {
        let source = |input: &LinkerInput| match input.is_bitcode {
            true => Some(bitcode_symbols(child, input.content()).ok()?.1),
            false => Some(record::read(input.content()).ok()?.pop()?.source_file.0),
        };
        LinkerInputs::sample(child, arguments).files.iter().filter_map(source).collect::<Vec<_>>()
    };
    // The check of the link meets the same damage, and tells of it.
    let names = isolate::run(Task::new("find the sources of a link", 30), sources).unwrap_or_default();
    names.into_iter().map(PathBuf::from).collect()
}

impl FinishedLink<'_> {
    pub fn check(&self, options: &Options) -> Report {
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
        self.lto_objects.iter().for_each(|path| inputs.add_object(path));
        // A linker that fails has said what it could not read.
        let problems = inputs.problems.iter().filter(|_| self.has_succeeded);
        let mut gaps: Vec<_> =
            problems.map(|problem| Gap::input(format!("all of {SUBJECT}"), problem)).collect();
        let output = self.has_succeeded.then(|| map_file(child, &self.arguments.output).ok());
        let outcome = LinkOutcome {
            output: output.as_ref().map(|file| file.as_deref().unwrap_or_default()),
            lto: if self.has_cached { LtoCoverage::Partial } else { LtoCoverage::Whole },
            lto_objects: inputs.files.len() - given,
        };
        let rules = LinkerRules::of(self.arguments, &inputs.scripts, self.is_gnu);
        let model = LinkModel::new(self.arguments, &inputs, &rules, outcome);
        if self.has_succeeded && model.loaded().any(|(_, file)| file.is_bitcode) {
            gaps.extend(self.unwatched.clone());
            gaps.extend(self.has_cached.then(|| {
                Gap::input("calls between all modules", "some came from the ThinLTO cache")
                    .cure("link once without the cache")
            }));
        }
        let (real, device_inputs) = (model.real_link(), device_inputs(&model));
        let devices = run::lint(&device_inputs, options, false);
        let is_device = |result: &&ModuleResult| {
            result.facts[0].platform.as_ref().is_some_and(|platform| platform.is_device)
        };
        let devices: Vec<_> =
            devices.modules.iter().map(|(_, module)| &module.result).filter(is_device).collect();
        let conclude = |to_locate: &FxHashSet<String>| {
            let units = model.units(child, &real, driver.needs(), to_locate).into_iter();
            let hosts: Vec<_> = units
                .map(|(facts, gaps)| ModuleResult { facts: vec![facts], findings: Vec::new(), gaps })
                .collect();
            driver
                .conclude_link(&hosts.iter().chain(devices.iter().copied()).collect::<Vec<_>>(), Some(&real))
        };
        let report = conclude(&FxHashSet::default());
        let named: FxHashSet<_> =
            report.findings.iter().filter_map(|finding| finding.symbol.clone()).collect();
        let mut report = if named.is_empty() { report } else { conclude(&named) };
        if !self.has_succeeded && !report.has_error() && inputs.problems.is_empty() {
            report.findings.extend(explain_lto(&model, options));
        }
        (report, gaps)
    }
}

/// Joins the bitcode of a link that has failed once more, to find what the linker's message leaves out.
fn explain_lto(model: &LinkModel, options: &Options) -> Vec<Finding> {
    let inputs: Vec<_> =
        model.loaded().filter(|(_, file)| file.is_bitcode).map(|file| as_input(model, file)).collect();
    if inputs.is_empty() {
        return Vec::new();
    }
    let mut findings = lto::explain(&inputs, &model.visible_to_lto(), options).findings;
    // The other lints have had their say in the compiles, and in the linker.
    findings.retain(|finding| family(&finding.lint) == "link");
    findings
}

fn as_input(model: &LinkModel, (index, file): (usize, &LinkerInput)) -> Input {
    Input::from_bytes(model.source(index).origin(), index, file.content().to_vec())
}

/// The files that carry device code. The object that an offloading link makes has the same code again.
fn device_inputs(model: &LinkModel) -> Vec<Input> {
    let carries_images = |(_, file): &(usize, &LinkerInput)| {
        !file.symbols.is_shared
            && images::are_in_object(file.content())
            && record::read(file.content()).is_ok_and(|records| !records.is_empty())
    };
    model.loaded().filter(carries_images).map(|file| as_input(model, file)).collect()
}
