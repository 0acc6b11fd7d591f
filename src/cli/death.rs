//! What a worker leaves behind as it goes, and what that says when it dies.

use super::load::{Unusable, first_complaint};
use super::worker::{Examined, Job, Report, Worker};
use crate::analysis::{self, Examination};
use crate::facts::libcalls::Demand;
use crate::facts::{Facts, Source};
use crate::lints::crash::{self, Wreck};
use crate::llvm::host;
use crate::llvm::isolate::{Child, Crash, Death};
use crate::options::Options;
use crate::report::Site;
use crate::subject::{Setting, Stage};
use crate::watch::Watch;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// How far a worker had come.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Reading,
    InPass(Wreck),
    Linting,
}

impl Worker<'_> {
    /// What to tell of a worker that died on this job.
    pub fn report_death(&self, job: Job, crash: &Crash) -> Report {
        let (member, progress) = crash.farewell().unwrap_or((None::<String>, Progress::Reading));
        let problem = match (progress, crash.death) {
            (_, Death::OutOfResources) => Unusable::Unreadable("ran out of memory".to_owned()),
            (Progress::InPass(wreck), _) => {
                let source =
                    Source { input: self.inputs[job.input].name.clone(), member, ..Source::default() };
                let findings = crash::LINT
                    .claim(crash::finding(wreck, &crash.reason()), self.options)
                    .into_iter()
                    .collect();
                let examination = Examination { facts: vec![Facts { source, ..Facts::default() }], findings };
                return Report::Examined(Examined { examination, steps: 0, unknown_words: Some(Vec::new()) });
            }
            (Progress::Reading, _) if crash.output.contains("Broken module") => {
                Unusable::Invalid(first_complaint(&crash.output))
            }
            (Progress::Reading, Death::Signal(_)) => Unusable::Unreadable(format!(
                "LLVM's reader {}: the file is damaged, or nested too deeply for the stack",
                crash.reason()
            )),
            (Progress::Reading, _) => {
                Unusable::Unreadable(format!("LLVM cannot read it: {}", crash.reason()))
            }
            (Progress::Linting, _) => Unusable::Unreadable(format!("linting it failed: {}", crash.reason())),
        };
        Report::Unusable(member, problem)
    }
}

pub fn leave_wreck_on_crash(child: &Child, watch: &Rc<Watch>, options: &Rc<Options>, source: &Source) {
    let (child, watch, options, source) =
        (child.clone(), Rc::downgrade(watch), options.clone(), source.clone());
    host::on_crash(move || {
        let Some(watch) = watch.upgrade() else { return };
        let Some((step, module)) = watch.current().zip(watch.module()) else { return };
        let function = step.unit.functions().first().copied();
        let site = Site {
            position: function.and_then(|function| function.position()),
            function: function.map(|function| function.name().into_owned()),
            instruction: None,
        };
        let leave = |hazards| {
            child.leave(&(
                &source.member,
                Progress::InPass(Wreck { pass: watch.name(step.pass), site: site.clone(), hazards }),
            ))
        };
        leave(Vec::new());
        let demand = Demand::default();
        let setting = Setting {
            stage: Stage::BeforeLink,
            focus: site.function.as_deref(),
            ..Setting::new(&options, &demand)
        };
        leave(analysis::post_mortem(module.id(), setting, &|_| source.clone()));
    });
}
