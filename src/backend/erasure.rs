//! Which globals the backend erases. A child runs the backend on its copy of the module itself,
//! so the handles that the host holds are there, and their callbacks run.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Backend, Piece};
use crate::llvm::isolate::{self, Child};
use crate::llvm::{DeletionHandle, DeletionListener, Id, Machine, host};

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    /// The place of the global in [`crate::llvm::Module::globals`].
    pub index: usize,
    pub pass: Option<String>,
    /// Whether an asserting handle outlives the global.
    pub is_asserted: bool,
}

struct Recorder {
    child: Child,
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
        if let Some(&index) = self.indices.get(&value) {
            let erasure = Erasure { index, pass, is_asserted };
            self.child.leave_also(&erasure);
            self.erasures.borrow_mut().push(erasure);
        }
        true
    }
}

impl Backend<'_> {
    /// If the backend fails, those that it erases until then.
    pub fn erasures(&self) -> Vec<Erasure> {
        if !self.triple.has_backend() {
            return Vec::new();
        }
        let watched = isolate::run(self.patience(&Piece::Module), |child| {
            child.abort_on_errors(self.module);
            let machine =
                Machine::new(&self.triple, self.processor, self.level, Some(self.module), self.host);
            let Some(machine) = machine else { return Vec::new() };
            let indices =
                self.module.globals().enumerate().map(|(index, global)| (global.id(), index)).collect();
            let recorder = Rc::new(Recorder {
                child: child.clone(),
                indices,
                pass_names: RefCell::default(),
                erasures: RefCell::default(),
            });
            let listener = Rc::downgrade(&recorder);
            let _handles: Vec<_> =
                self.module.globals().map(|global| DeletionHandle::new(*global, &listener)).collect();
            machine.emit_in_place(child, self.module, |description, name| {
                recorder.pass_names.borrow_mut().insert(description, name);
            });
            recorder.erasures.take()
        });
        watched.unwrap_or_else(|crash| crash.farewells())
    }
}
