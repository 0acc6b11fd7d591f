//! Which globals the backend erases. A child runs the backend on its copy of the module itself,
//! so the handles that the host holds are there, and their callbacks run.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Backend, Piece};
use crate::llvm::{DeletionHandle, DeletionListener, Id, host, isolate};

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    /// The place of the global in [`crate::llvm::Module::globals`].
    pub index: usize,
    pub pass: Option<String>,
    /// Whether an asserting handle outlives the global.
    pub is_asserted: bool,
}

#[derive(Default)]
struct Recorder {
    indices: FxHashMap<Id, usize>,
    pass_names: RefCell<FxHashMap<String, String>>,
    erasures: RefCell<Vec<Erasure>>,
}

impl DeletionListener for Recorder {
    fn deleted(&self, value: Id, is_asserted: bool) -> bool {
        let names = self.pass_names.borrow();
        let pass = match host::backend_activity() {
            Some(activity) => Some(names.get(&activity.pass).cloned().unwrap_or(activity.pass)),
            // This one works while the passes are set up, when none counts as running.
            None => names.values().find(|name| *name == "global-merge").cloned(),
        };
        self.erasures.borrow_mut().extend(self.indices.get(&value).map(|&index| Erasure {
            index,
            pass,
            is_asserted,
        }));
        true
    }
}

impl Backend<'_> {
    /// Empty if the backend fails, which other lints report.
    pub fn erasures(&self) -> Vec<Erasure> {
        let machine =
            crate::llvm::Machine::new(&self.triple, self.processor, self.level, Some(self.module), self.host);
        let Some(machine) = machine else { return Vec::new() };
        let watched = isolate::run(self.patience(&Piece::Module), |child| {
            child.abort_on_errors(self.module);
            let indices =
                self.module.globals().enumerate().map(|(index, global)| (global.id(), index)).collect();
            let recorder = Rc::new(Recorder { indices, ..Recorder::default() });
            let listener = Rc::downgrade(&recorder);
            let _handles: Vec<_> =
                self.module.globals().map(|global| DeletionHandle::new(*global, &listener)).collect();
            machine.emit_in_place(child, self.module, |description, name| {
                recorder.pass_names.borrow_mut().insert(description, name);
            });
            recorder.erasures.take()
        });
        watched.unwrap_or_default()
    }
}
