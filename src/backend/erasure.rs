//! Which globals the backend erases. A child runs the backend on its copy of the module itself,
//! so the handles that the host holds are there, and their callbacks run.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::compile::Unanswered;
use super::{Backend, Extract};
use crate::analysis::{Analysis, ModuleContext};
use crate::llvm::{DeletionHandle, DeletionListener, Global, Id, host, isolate};
use crate::model::Gap;
use crate::sys::{Child, Task, Termination};

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    pub pass: Option<String>,
    /// Whether an asserting handle outlives the global.
    pub is_asserted: bool,
}

/// Finding them takes a whole run of the backend. If that fails, they are those until then.
pub struct Erasures;

struct Recorder {
    child: Child,
    /// The place of each global in its module.
    indices: FxHashMap<Id, usize>,
    pass_names: RefCell<FxHashMap<String, String>>,
}

impl DeletionListener for Recorder {
    fn deleted(&self, value: Id, is_asserted: bool) -> bool {
        let names = self.pass_names.borrow();
        let pass = match host::running_legacy_pass() {
            Some(pass) => Some(names.get(&pass.description).cloned().unwrap_or(pass.description)),
            // This one works while the passes are set up, when none counts as running.
            None => names.values().find(|name| *name == "global-merge").cloned(),
        };
        if let Some(&index) = self.indices.get(&value) {
            self.child.checkpoint(&(index, Erasure { pass, is_asserted }));
        }
        true
    }
}

impl Analysis for Erasures {
    type Output<'m> = Vec<(Global<'m>, Erasure)>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Self::Output<'m> {
        const WHAT: &str = "which globals the backend erases";
        let (backend, globals) = (Backend::of(cx), Vec::from_iter(cx.module.globals()));
        let watch = |child: &Child| -> Option<()> {
            isolate::abort_on_errors(child, cx.module);
            let machine = backend.machine(child)?;
            let indices = globals.iter().map(|global| global.id()).zip(0..).collect();
            let recorder = Rc::new(Recorder { child: *child, indices, pass_names: RefCell::default() });
            let listener = Rc::downgrade(&recorder);
            let _handles: Vec<_> =
                globals.iter().map(|global| DeletionHandle::new(**global, &listener)).collect();
            machine.emit_in_place(child, cx.module, |description, name| {
                recorder.pass_names.borrow_mut().insert(description, name);
            })
        };
        let task = Task::new("see which globals the backend erases", Extract::Module.time_limit(cx));
        // A child that has run the backend exits, and so leaves only its checkpoints.
        let Some(Err(ending)) = backend.exists().then(|| isolate::run(task, watch)) else {
            backend.record_gap(&Extract::Module, &Unanswered::NoBackend);
            return Vec::new();
        };
        match ending.diagnostic() {
            _ if matches!(ending.termination, Termination::Exited(0)) => {}
            Some(diagnostic) => {
                cx.gap(Gap::input(WHAT, format!("the backend fails before it has finished: {diagnostic}")));
                backend.suspect_module(diagnostic);
            }
            None => cx.gap(ending.gap(WHAT)),
        }
        ending.checkpoints().map(|(index, erasure): (usize, _)| (globals[index], erasure)).collect()
    }
}
