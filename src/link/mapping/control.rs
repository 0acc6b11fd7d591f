//! Runs the blocks of a function in order, and joins the paths where they meet.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use super::datum::Datum;
use super::interpreter::{Activation, Interpreter, Stepped, Stop};
use super::loops::LoopRound;
use super::polynomial::Polynomial;
use super::shared_map::SharedMap;
use super::state::ProgramState;
use crate::analysis::host_code::{BlockExit, Body, CodeBlock, CodeEdge, Operator};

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

/// The blocks to run.
pub enum Extent<'r> {
    Function,
    /// The host's copy of a kernel.
    Fallback,
    /// One round of a loop, with the record of its test if the loop is being summed up.
    Round(Option<&'r mut LoopRound>),
}

impl Extent<'_> {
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

impl<'a> Interpreter<'a> {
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
        state: ProgramState,
        mut extent: Extent,
    ) -> Stepped<Arrivals> {
        let (body, mut pending, mut exits) = (frame.body, BTreeMap::<_, Vec<_>>::new(), Edges::new());
        let mut next = Some((start, state));
        while let Some((block, state)) = next.take() {
            let is_own_header = block == start && matches!(extent, Extent::Round(_));
            let edges = match body.blocks[block as usize].header == Some(block) && !is_own_header {
                true => self.nested(|this| this.run_loop(frame, block, state))?.0,
                false => self.run_block(frame, block, state, start, &mut extent)?,
            };
            // Most code is a straight line, which need not wait in the map.
            let is_straight = edges.len() == 1 && pending.is_empty();
            for (target, state) in edges {
                match extent.continues_at(body, start, target) {
                    true if is_straight => next = Some((target, state)),
                    true => pending.entry(target).or_default().push(state),
                    false => exits.push((target, state)),
                }
            }
            if let Some((block, states)) = pending.pop_first() {
                next = Some((block, self.join_all(states)));
            }
        }
        Ok(self.join_by_target(exits))
    }

    fn join_by_target(&mut self, edges: Edges) -> Arrivals {
        if edges.len() < 2 {
            return Arrivals(edges);
        }
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        edges.into_iter().for_each(|(target, state)| by_target.entry(target).or_default().push(state));
        Arrivals(by_target.into_iter().map(|(target, states)| (target, self.join_all(states))).collect())
    }

    /// Neighbours differ least, so they are joined first. One by one, many early returns would take quadratic time.
    fn join_all(&mut self, mut states: Vec<ProgramState>) -> ProgramState {
        if states.len() == 1 {
            return states.remove(0);
        }
        let later = states.split_off(states.len() / 2);
        let (mut state, later) = (self.join_all(states), self.join_all(later));
        self.join(&mut state, &later);
        state
    }

    pub fn arrive(&mut self, arrivals: &mut Arrivals, block: u32, state: ProgramState) {
        match arrivals.search(block) {
            Ok(earlier) => self.join(&mut arrivals.0[earlier].1, &state),
            Err(place) => arrivals.0.insert(place, (block, state)),
        }
    }

    fn run_block(
        &mut self,
        frame: &mut Activation<'a>,
        block: u32,
        mut state: ProgramState,
        start: u32,
        extent: &mut Extent,
    ) -> Stepped<Edges> {
        let block = &frame.body.blocks[block as usize];
        match self.run_steps(frame, &mut state, block) {
            Err(Stop::NoReturn) => return Ok(SmallVec::new()),
            result => result?,
        }
        Ok(match &block.exit {
            BlockExit::Unreachable => SmallVec::new(),
            BlockExit::Return(result) => {
                let result = self.operand(frame, &state, result);
                state.variables = SharedMap::default();
                state.variables.insert(RESULT, result);
                smallvec![(RETURN, state)]
            }
            BlockExit::Branch { cases, default, .. } if cases.is_empty() => {
                smallvec![self.take(frame, state, default)]
            }
            BlockExit::Branch { on, cases, default } => {
                let on = self.operand(frame, &state, on);
                let choices = self.choices(&mut state, &on, cases, default);
                self.branch(frame, state, &choices, start, extent)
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

    fn branch(
        &mut self,
        frame: &Activation,
        state: ProgramState,
        choices: &[(Polynomial, &CodeEdge)],
        start: u32,
        extent: &mut Extent,
    ) -> Edges {
        if let [(_, only)] = choices {
            return smallvec![self.take(frame, state, only)];
        }
        if let Some(mapper) = &mut self.mapper {
            mapper.is_exact = false;
        }
        let stays = |edge: &CodeEdge| is_in_loop(frame.body, start, edge.target);
        if let (Extent::Round(round), [first, second]) = (extent, choices)
            && stays(first.1) != stays(second.1)
        {
            let ((goes_on, onward), (_, out)) =
                if stays(first.1) { (first, second) } else { (second, first) };
            let exit = self.take(frame, state.clone(), out);
            match round {
                // How many rounds there are is no flag that later code tests again.
                None => return smallvec![exit, self.take(frame, state, onward)],
                Some(round) => match self.note_test(round, goes_on, exit) {
                    Some(true) => return smallvec![self.take(frame, state, onward)],
                    Some(false) => return SmallVec::new(),
                    None => {}
                },
            }
        }
        // What follows an `assert` is not conditional in any way that matters.
        let is_dead_end = |edge: &CodeEdge| frame.body.blocks[edge.target as usize].is_dead_end;
        let is_only_way = choices.iter().filter(|(_, edge)| !is_dead_end(edge)).count() == 1;
        let mut edges = SmallVec::new();
        for (truth, edge) in choices {
            let mut state = state.clone();
            if is_dead_end(edge) || !is_only_way {
                state.conditions = state.conditions.and(truth.clone(), self.unknowns.tick(), &self.unknowns);
            }
            edges.push(self.take(frame, state, edge));
        }
        edges
    }

    fn take(&mut self, frame: &Activation, mut state: ProgramState, edge: &CodeEdge) -> (u32, ProgramState) {
        let moves: Vec<_> = edge
            .moves
            .iter()
            .map(|(variable, value)| (*variable, self.operand(frame, &state, value)))
            .collect();
        moves.into_iter().for_each(|(variable, value)| state.variables.insert(variable, value));
        (edge.target, state)
    }
}
