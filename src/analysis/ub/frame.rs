//! Evaluates one function, block by block in reverse postorder, once. It follows only the edges that
//! the known values allow. A loop's header forgets each variable that the loop sets.

use std::iter::repeat_with;
use std::mem::take;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::known::{Form, Known};
use super::memory::{RECENT_LOCALS, RecentLocal};
use super::outline::Outline;
use super::scan::Scan;
use super::{FaultKind, Oddity, Suspect, UbScope, UndefinedUse};
use crate::llvm::{Attribute, Decoded, Instruction, Opcode, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// To find its faults for any arguments.
    Function,
    /// To find its result and its faults for one call. It stops where the way is no longer certain.
    Call { depth: usize },
    /// To find which of its blocks one call can get to.
    Reach,
}

/// Where a block goes on.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Unreached,
    Nowhere,
    Only(usize),
    Anywhere,
}

/// For each variable, an index in [`Frame::knowns`], or [`VARIES`].
type State = SmallVec<[u32; 12]>;
pub(super) const VARIES: u32 = u32::MAX;

/// [`Frame::knowns`] and [`Frame::values`].
pub(super) type FrameTables<'m> = (Vec<Known<'m>>, FxHashMap<Value<'m>, u32>);

pub(super) struct Frame<'f, 'm> {
    pub scan: &'f Scan<'f, 'm>,
    pub outline: &'f Outline<'m>,
    pub goal: Goal,
    pub suspects: Vec<Suspect<'m>>,
    /// The index of the block at hand.
    pub block: usize,
    pub state: State,
    /// It starts with each variable's unset value, at the variable's own index.
    pub knowns: Vec<Known<'m>>,
    /// An instruction or an argument that is not here is opaque.
    pub values: FxHashMap<Value<'m>, u32>,
    /// What the edges so far bring to each block that is still to come, and the first block that they come from.
    entries: Vec<Option<(State, usize)>>,
    flows: SmallVec<[Flow; 8]>,
    /// How many of `entries` are filled.
    waiting: usize,
    /// Whether some path has ended or gone round a loop, or a call on it may not have come back.
    pub may_have_left: bool,
    /// Whether the block at hand has had a call so far.
    pub has_called: bool,
    /// Whether a value from another function has ruled out an edge, and so shaped all that is known since.
    has_imported_branch: bool,
    /// Each `ret` that is reached, with its value if that is a known integer.
    returns: SmallVec<[Option<i64>; 1]>,
    pub may_assume: bool,
    /// For each loop with a counter, by its header: how many rounds it makes.
    pub rounds: FxHashMap<usize, i64>,
    /// The pointers that the block at hand has accessed since its last call.
    pub recent_accesses: SmallVec<[(Value<'m>, Instruction<'m>); 8]>,
    /// The last few `alloca`s that were accessed, the newest first.
    pub recent_locals: [RecentLocal<'m>; RECENT_LOCALS],
    /// For oddities alone: the first access through each pointer.
    pub first_accesses: FxHashMap<Value<'m>, Instruction<'m>>,
}

impl Drop for Frame<'_, '_> {
    fn drop(&mut self) {
        // Clearing a larger table would cost each later frame more than a new one does.
        const LARGEST: usize = 1024;
        if self.values.capacity() <= LARGEST {
            self.knowns.clear();
            self.values.clear();
            self.scan.spare_tables.borrow_mut().push((take(&mut self.knowns), take(&mut self.values)));
        }
    }
}

impl<'f, 'm> Frame<'f, 'm> {
    pub fn new(scan: &'f Scan<'f, 'm>, outline: &'f Outline<'m>, goal: Goal) -> Self {
        // A guess at how many values will be known, since growing the table costs as much as filling it.
        let expected = outline.variables.len() + 6 * outline.blocks.len() + 4;
        let (knowns, mut values) = scan.spare_tables.borrow_mut().pop().unwrap_or_default();
        values.reserve(expected);
        Self {
            scan,
            outline,
            goal,
            suspects: Vec::new(),
            block: 0,
            state: State::new(),
            knowns,
            values,
            entries: if outline.blocks.len() > 1 {
                repeat_with(|| None).take(outline.blocks.len()).collect()
            } else {
                Vec::new()
            },
            flows: smallvec![Flow::Unreached; outline.blocks.len()],
            waiting: 0,
            may_have_left: false,
            has_called: false,
            has_imported_branch: false,
            returns: SmallVec::new(),
            may_assume: false,
            rounds: FxHashMap::default(),
            recent_accesses: SmallVec::new(),
            recent_locals: Default::default(),
            first_accesses: FxHashMap::default(),
        }
    }

    /// For a new frame. Arguments that are not given are opaque. False if it stopped before the end.
    pub fn run(&mut self, arguments: &[Known<'m>]) -> bool {
        for &variable in &self.outline.variables {
            let unset = self.intern(Known::own(Form::Undefined(Some(variable))));
            self.state.push(unset);
        }
        if !arguments.is_empty() {
            let parameters = self.outline.function.arguments();
            parameters.zip(arguments).for_each(|(parameter, &argument)| self.set(parameter, argument));
        }
        let is_for_call = matches!(self.goal, Goal::Call { .. });
        let may_stop = is_for_call || (self.scan.is_optimised && !self.outline.promises_not_to_return());
        for block in 0..self.outline.blocks.len() {
            if block > 0 {
                if self.outline.is_entry_only {
                    return false;
                }
                let Some((state, _)) = self.entries[block].take() else { continue };
                (self.state, self.block, self.has_called) = (state, block, false);
                self.waiting -= 1;
                self.recent_accesses.clear();
            }
            self.flows[block] = Flow::Nowhere;
            if let Some(found) = self.outline.loop_at(block) {
                self.enter_loop(found);
            }
            for decoded in self.outline.blocks[block].decoded() {
                if (may_stop && !self.is_certain()) || (is_for_call && !self.spend_fuel()) {
                    return false;
                }
                if !self.step(decoded) {
                    self.may_have_left = true;
                    break;
                }
            }
        }
        true
    }

    fn spend_fuel(&self) -> bool {
        self.scan.fuel.replace(self.scan.fuel.get().saturating_sub(1)) > 0
    }

    /// False if the path ends here.
    fn step(&mut self, decoded: Decoded<'m>) -> bool {
        use Opcode::*;
        let instruction = decoded.instruction;
        match decoded.opcode {
            LLVMCall => return self.call(instruction),
            LLVMInvoke => {
                let comes_back = self.call(instruction);
                self.leave((!comes_back).then_some(1));
            }
            LLVMCallBr => {
                self.call(instruction);
                self.leave(None);
            }
            opcode @ (LLVMBr | LLVMSwitch) => self.branch(opcode, instruction),
            LLVMIndirectBr => {
                self.check_indirect_branch(instruction);
                self.leave(None);
            }
            LLVMRet => {
                let result = decoded.first.map(|result| self.known(result));
                self.check_return(instruction, result);
                self.returns.push(result.and_then(Known::exact));
                return false;
            }
            LLVMUnreachable => {
                self.check_unreachable(instruction);
                return false;
            }
            LLVMResume | LLVMCleanupRet | LLVMCatchRet | LLVMCatchSwitch => {
                self.may_have_left = true;
                self.leave(None);
            }
            _ => self.evaluate(decoded),
        }
        true
    }

    fn branch(&mut self, opcode: Opcode, branch: Instruction<'m>) {
        if self.outline.successors(self.block).len() < 2 {
            return self.leave(None);
        }
        let condition = branch.operand(0).expect("a choice has a condition");
        let known = self.known(condition);
        self.check_defined(known, UndefinedUse::Condition, branch);
        let successor = known.exact().map(|value| match opcode {
            Opcode::LLVMBr => usize::from(value == 0),
            _ => branch.switch_successor(value),
        });
        self.has_imported_branch |= successor.is_some() && known.is_imported;
        self.leave(successor);
    }

    /// Hands the state to the successor with this index, or else to all.
    fn leave(&mut self, only: Option<usize>) {
        let all = self.outline.successors(self.block);
        let targets = only.map_or(all, |only| &all[only..=only]);
        self.flows[self.block] = only.map_or(Flow::Anywhere, |only| Flow::Only(all[only]));
        for (place, &target) in targets.iter().enumerate() {
            if target <= self.block {
                self.may_have_left = true;
            } else if let Some((entry, first)) = self.entries[target].take() {
                self.entries[target] = Some((self.merged(entry, first, target), first));
            } else {
                let is_last = place + 1 == targets.len();
                let state = if is_last { take(&mut self.state) } else { State::from_slice(&self.state) };
                self.entries[target] = Some((state, self.block));
                self.waiting += 1;
            }
        }
    }

    /// Joins the state at hand to the one that the block `first` has brought to `join`.
    fn merged(&mut self, mut entry: State, first: usize, join: usize) -> State {
        // That is the shape of an `if` with no `else`.
        let is_skip = self.outline.predecessors(join).len() == 2
            && self.outline.loop_at(first).is_none()
            && self.outline.condition(first).is_some();
        if entry == self.state {
            return entry;
        }
        for (variable, theirs) in entry.iter_mut().enumerate() {
            let ours = self.state[variable];
            if *theirs == ours || *theirs == VARIES {
                continue;
            }
            let known = self.knowns[*theirs as usize];
            *theirs = match (known.form, self.knowns.get(ours as usize)) {
                (_, Some(other)) if *other == known => ours,
                (Form::Undefined(Some(variable)), _) if is_skip => {
                    let form = Form::HalfSet { variable, branch: self.outline.terminator(first), join };
                    self.intern(Known { form, ..known })
                }
                _ => VARIES,
            };
        }
        entry
    }

    pub fn intern(&mut self, known: Known<'m>) -> u32 {
        self.knowns.push(known);
        self.knowns.len() as u32 - 1
    }

    pub fn set(&mut self, value: Value<'m>, known: Known<'m>) {
        let index = self.intern(known);
        self.values.insert(value, index);
    }

    /// Whether every call of the function gets to the instruction at hand.
    pub fn is_certain(&self) -> bool {
        self.waiting == 0 && !self.may_have_left
    }

    /// After a run of the entry alone: whether every call goes on to one block, which a whole run would evaluate.
    pub fn goes_on_certainly(&self) -> bool {
        self.outline.is_entry_only && self.waiting == 1 && !self.may_have_left
    }

    pub fn is_reached(&self, block: usize) -> bool {
        self.flows[block] != Flow::Unreached
    }

    /// For an edge from a block that has been evaluated.
    pub fn is_taken(&self, from: usize, to: usize) -> bool {
        matches!(self.flows[from], Flow::Anywhere) || self.flows[from] == Flow::Only(to)
    }

    pub fn may_return(&self) -> bool {
        !self.returns.is_empty()
    }

    /// The integer that every `ret` gives.
    pub fn result(&self) -> Option<i64> {
        let (&first, rest) = self.returns.split_first()?;
        first.filter(|_| rest.iter().all(|&other| other == first))
    }

    /// Whether the code is as its programmer wrote it, for any arguments.
    pub fn is_as_written(&self) -> bool {
        self.goal == Goal::Function && !self.scan.is_optimised
    }

    /// Keeps a fault of the instruction at hand, which `cause` makes undefined. Unless the programmer
    /// wrote that very fault, it may be on a path that never runs, so it must be certain.
    pub fn suspect(&mut self, cause: Known<'m>, suspect: Suspect<'m>) {
        let is_written = self.is_as_written() && !cause.is_imported && !self.has_imported_branch;
        if is_written || self.is_certain() {
            self.suspects.push(suspect);
        }
    }

    pub fn wants_oddities(&self) -> bool {
        self.scan.scope == UbScope::AlsoOddities && self.goal == Goal::Function
    }

    pub fn note_oddity(&mut self, oddity: Oddity, instruction: Instruction<'m>) {
        if self.wants_oddities() {
            self.suspects.push(Suspect::new(FaultKind::Odd(oddity), instruction));
        }
    }

    /// After a `setjmp`, a variable may hold whatever a later store has left in it.
    pub fn check_returns_twice(&mut self, call: Instruction<'m>) {
        if call.has(Attribute::ReturnsTwice) {
            self.state.fill(VARIES);
        }
    }

    pub(super) fn check_whole_function(&mut self) {
        self.check_endings();
        if self.is_as_written() {
            self.check_idle_loops();
        }
    }
}
