//! Runs the blocks of a function in order, and joins the paths where they meet.

use std::iter::repeat_n;

use smallvec::{SmallVec, smallvec};

use super::datum::Datum;
use super::interpreter::{Activation, Interpreter, Stepped, Stop};
use super::loops::LoopRound;
use super::polynomial::Polynomial;
use super::shared_map::SharedMap;
use super::state::ProgramState;
use crate::analysis::host_code::{BlockExit, Body, CodeBlock, CodeEdge, Operator, StepKind};

/// Stands for a return among the numbers of blocks.
pub const RETURN: u32 = u32::MAX;
/// After a return, the result is the only variable.
const RESULT: u32 = 0;

/// The state in which each of some blocks is reached, in the order of the blocks. They are few.
#[derive(Default)]
pub struct Arrivals(Edges);

/// Each with its target.
type Edges = SmallVec<[(u32, ProgramState); 2]>;

impl Arrivals {
    pub fn returning(state: ProgramState) -> Self {
        Self(smallvec![(RETURN, state)])
    }

    pub fn remove(&mut self, block: u32) -> Option<ProgramState> {
        Some(self.0.remove(self.search(block).ok()?).1)
    }

    pub fn blocks(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|&(block, _)| block)
    }

    pub fn states_mut(&mut self) -> impl Iterator<Item = &mut ProgramState> {
        self.0.iter_mut().map(|(_, state)| state)
    }

    fn search(&self, block: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&block, |&(own, _)| own)
    }
}

impl IntoIterator for Arrivals {
    type Item = (u32, ProgramState);
    type IntoIter = <Edges as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The paths through an extent, other than the one that is running.
#[derive(Default)]
struct Paths {
    /// Those that the last block has just started.
    forks: Edges,
    /// This and the next have the lowest target last, and the paths to one target in the order in which they came.
    waiting: Edges,
    exits: Edges,
}

impl Paths {
    fn add(&mut self, target: u32, state: ProgramState, is_inside: bool) {
        let queue = if is_inside { &mut self.waiting } else { &mut self.exits };
        queue.insert(queue.partition_point(|other| other.0 >= target), (target, state));
    }
}

/// The blocks to run.
pub enum Extent<'r, 'a> {
    Function,
    /// The host's copy of a kernel.
    Fallback,
    /// One round of a loop, with the record of its test if the loop is being summed up.
    Round(Option<&'r mut LoopRound<'a>>),
}

impl Extent<'_, '_> {
    /// Whether an edge to this block stays inside. One back to the start does not.
    fn continues_at(&self, body: &Body, start: u32, block: u32) -> bool {
        let Some(target) = body.blocks.get(block as usize) else { return false };
        match self {
            Self::Function => true,
            Self::Fallback => target.fallback == Some(start),
            Self::Round(_) => block != start && is_in_loop(body, start, block),
        }
    }
}

fn is_in_loop(body: &Body, header: u32, block: u32) -> bool {
    let outer = |&inner: &u32| body.blocks[inner as usize].outer_header;
    std::iter::successors(body.blocks[block as usize].header, outer).any(|own| own == header)
}

/// Whether the code from this block on only picks the function's result. A front end takes two blocks for that.
fn only_returns(body: &Body, mut next: u32) -> bool {
    const MOST_BLOCKS: usize = 4;
    for _ in 0..MOST_BLOCKS {
        let Some(block) = body.blocks.get(next as usize) else { return true };
        if !block.steps.iter().all(|step| matches!(step.kind, StepKind::Move(_) | StepKind::Assign(..))) {
            return false;
        }
        match &block.exit {
            BlockExit::Branch { cases, default, .. } if cases.is_empty() => next = default.target,
            exit => return !matches!(exit, BlockExit::Branch { .. }),
        }
    }
    false
}

impl<'a> Interpreter<'a> {
    /// Whether a path to this block has nothing left to show, so that it need not be joined with others.
    pub fn leads_only_to_end(&self, frame: &Activation, block: u32) -> bool {
        self.stack.len() == 1 && !self.is_return_followed && only_returns(frame.body, block)
    }

    /// Gives the function's result.
    pub fn run_function(&mut self, frame: &mut Activation<'a>, state: &mut ProgramState) -> Stepped<Datum> {
        // Most calls in C++ are of functions with one block, which have no paths to join.
        if let [block @ CodeBlock { exit: BlockExit::Return(result), .. }] = &frame.body.blocks[..] {
            self.run_steps(frame, state, block)?;
            return Ok(self.operand(frame, state, result));
        }
        let mut exits = self.run_blocks(frame, 0, std::mem::take(state), Extent::Function)?;
        *state = exits.remove(RETURN).ok_or(Stop::NoReturn)?;
        Ok(state.variables.remove(RESULT).unwrap_or_else(|| self.unknowns.datum()))
    }

    fn run_steps(
        &mut self,
        frame: &mut Activation<'a>,
        state: &mut ProgramState,
        block: &'a CodeBlock,
    ) -> Stepped {
        self.spend(block.steps.len() + 1)?;
        (0..block.steps.len()).try_for_each(|index| self.step(frame, state, &block.steps[index..]))
    }

    /// Gives the states on the edges that leave the extent.
    pub fn run_blocks(
        &mut self,
        frame: &mut Activation<'a>,
        start: u32,
        mut state: ProgramState,
        mut extent: Extent,
    ) -> Stepped<Arrivals> {
        let (body, mut block, mut paths) = (frame.body, start, Paths::default());
        loop {
            let is_own_header = block == start && matches!(extent, Extent::Round(_));
            let onward = match body.blocks[block as usize].header == Some(block) && !is_own_header {
                true => {
                    let exits =
                        self.nested(|this| this.run_loop(frame, block, std::mem::take(&mut state)))?;
                    paths.forks = exits.0;
                    None
                }
                false => self.run_block(frame, block, &mut state, start, &mut extent, &mut paths.forks)?,
            };
            let continues_at = |target| extent.continues_at(body, start, target);
            match onward {
                // Most code is a straight line, which need not wait.
                Some(target)
                    if continues_at(target) && paths.waiting.last().is_none_or(|next| target < next.0) =>
                {
                    block = target;
                    continue;
                }
                Some(target) => paths.add(target, std::mem::take(&mut state), continues_at(target)),
                None => {
                    for (target, state) in std::mem::take(&mut paths.forks) {
                        if !(matches!(extent, Extent::Function) && self.leads_only_to_end(frame, target)) {
                            paths.add(target, state, continues_at(target));
                        }
                    }
                }
            }
            match self.join_first(&mut paths.waiting) {
                Some(next) => (block, state) = next,
                None => {
                    return Ok(Arrivals(std::iter::from_fn(|| self.join_first(&mut paths.exits)).collect()));
                }
            }
        }
    }

    /// Takes all the states with the lowest target.
    fn join_first(&mut self, queue: &mut Edges) -> Option<(u32, ProgramState)> {
        let last = queue.pop()?;
        let others = queue.iter().rev().take_while(|other| other.0 == last.0).count();
        if others == 0 {
            return Some(last);
        }
        let mut states = queue.drain(queue.len() - others..).map(|(_, state)| state).chain([last.1]);
        Some((last.0, self.join_all(&mut states, others + 1)))
    }

    /// Neighbours differ least, so they are joined first. One by one, many early returns would take quadratic time.
    fn join_all(&mut self, states: &mut impl Iterator<Item = ProgramState>, count: usize) -> ProgramState {
        if count == 1 {
            return states.next().expect("they have been counted");
        }
        let (mut state, later) = (self.join_all(states, count / 2), self.join_all(states, count - count / 2));
        self.join(&mut state, &later);
        state
    }

    pub fn arrive(&mut self, arrivals: &mut Arrivals, block: u32, state: ProgramState) {
        match arrivals.search(block) {
            Ok(earlier) => self.join(&mut arrivals.0[earlier].1, &state),
            Err(place) => arrivals.0.insert(place, (block, state)),
        }
    }

    /// Gives the target, if the state goes on to just one. Otherwise the states that go on are put in `forks`.
    fn run_block(
        &mut self,
        frame: &mut Activation<'a>,
        block: u32,
        state: &mut ProgramState,
        start: u32,
        extent: &mut Extent,
        forks: &mut Edges,
    ) -> Stepped<Option<u32>> {
        let block = &frame.body.blocks[block as usize];
        match self.run_steps(frame, state, block) {
            Err(Stop::NoReturn) => return Ok(None),
            result => result?,
        }
        Ok(match &block.exit {
            BlockExit::Unreachable => None,
            BlockExit::Return(result) => {
                let result = self.code[frame.function].has_result.then(|| self.operand(frame, state, result));
                state.variables = SharedMap::default();
                result.into_iter().for_each(|result| state.variables.insert(RESULT, result));
                Some(RETURN)
            }
            BlockExit::Branch { cases, default, .. } if cases.is_empty() => {
                Some(self.take(frame, state, default))
            }
            BlockExit::Branch { on, cases, default } => {
                let on = self.operand(frame, state, on);
                match &self.choices(state, &on, cases, default)[..] {
                    [(_, only)] => Some(self.take(frame, state, only)),
                    choices => self.branch(frame, state, choices, start, extent, forks),
                }
            }
        })
    }

    /// The edges that can be taken, each with what is 1 if it is.
    fn choices(
        &mut self,
        state: &mut ProgramState,
        on: &Datum,
        cases: &'a [(i64, CodeEdge)],
        default: &'a CodeEdge,
    ) -> SmallVec<[(Polynomial, &'a CodeEdge); 2]> {
        let (on, mut choices) = (self.number(state, on), SmallVec::new());
        for (value, edge) in cases {
            let difference = self.unknowns.binary(Operator::Subtract, &on, &(*value).into());
            let truth = self.unknowns.is_zero(difference);
            match self.known_truth(state, &truth) {
                Some(true) => return smallvec![(truth, edge)],
                Some(false) => {}
                None => choices.push((truth, edge)),
            }
        }
        let truth = match &choices[..] {
            [(only, _)] => self.unknowns.not(only),
            _ => self.unknowns.fresh().into(),
        };
        choices.push((truth, default));
        choices
    }

    /// As [`Self::run_block`], for several choices.
    fn branch(
        &mut self,
        frame: &Activation,
        state: &mut ProgramState,
        choices: &[(Polynomial, &CodeEdge)],
        start: u32,
        extent: &mut Extent,
        forks: &mut Edges,
    ) -> Option<u32> {
        if let Some(mapper) = &mut self.mapper {
            mapper.is_exact = false;
        }
        let stays = |edge: &CodeEdge| is_in_loop(frame.body, start, edge.target);
        if let (Extent::Round(round), [first, second]) = (extent, choices)
            && stays(first.1) != stays(second.1)
        {
            let ((goes_on, onward), (_, out)) =
                if stays(first.1) { (first, second) } else { (second, first) };
            let exit = self.fork_to(frame, state.clone(), out);
            match round {
                // How many rounds there are is no flag that later code tests again.
                None => {
                    forks.extend([exit, self.fork_to(frame, std::mem::take(state), onward)]);
                    return None;
                }
                Some(round) => {
                    if let Some(goes_on) = self.note_test(round, goes_on, exit) {
                        return goes_on.then(|| self.take(frame, state, onward));
                    }
                }
            }
        }
        // What follows an `assert` is not conditional in any way that matters.
        let is_dead_end = |edge: &CodeEdge| frame.body.blocks[edge.target as usize].is_dead_end;
        let is_only_way = choices.iter().filter(|(_, edge)| !is_dead_end(edge)).count() == 1;
        for ((truth, edge), mut state) in choices.iter().zip(repeat_n(std::mem::take(state), choices.len())) {
            if is_dead_end(edge) || !is_only_way {
                state.conditions = state.conditions.and(truth.clone(), self.unknowns.tick(), &self.unknowns);
            }
            forks.push(self.fork_to(frame, state, edge));
        }
        None
    }

    fn fork_to(
        &mut self,
        frame: &Activation,
        mut state: ProgramState,
        edge: &CodeEdge,
    ) -> (u32, ProgramState) {
        (self.take(frame, &mut state, edge), state)
    }

    /// Gives the edge's target.
    #[inline]
    fn take(&mut self, frame: &Activation, state: &mut ProgramState, edge: &CodeEdge) -> u32 {
        if !edge.moves.is_empty() {
            let moves =
                edge.moves.iter().map(|(variable, value)| (*variable, self.operand(frame, state, value)));
            for (variable, value) in moves.collect::<SmallVec<[_; 2]>>() {
                state.variables.insert(variable, value);
            }
        }
        edge.target
    }
}
