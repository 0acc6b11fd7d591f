//! The interpreter's own state, where it starts, and its steps.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::accesses::LoggedAccess;
use super::datum::{Address, AddressForm, Cells, Datum, ObjectId, UNBOUNDED};
use super::inert::{CallShape, Inertness};
use super::items::MapperRun;
use super::kernels::RunningKernel;
use super::linked::{DeclareTarget, LinkedCode};
use super::memory::Touch;
use super::polynomial::Polynomial;
use super::ranges::ByteRange;
use super::state::{CodeSpot, Mapping, ObjectState, ProgramState};
use super::unknowns::{Moment, Unknowns};
use super::{MappingFault, MappingReport, SUBJECT};
use crate::analysis::host_code::{Body, CodeDefinition, LoadPurpose, Operand, Step, StepKind, VariableName};
use crate::analysis::walk;
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::model::{Gap, Site};

pub struct Interpreter<'a> {
    pub code: &'a LinkedCode<'a>,
    pub unknowns: Unknowns,
    /// By [`ObjectId`].
    pub origins: Vec<ObjectOrigin<'a>>,
    pub steps_left: usize,
    /// Of calls and loops together.
    pub depth: u32,
    /// The running functions, the outermost first.
    pub stack: Vec<ObjectId>,
    pub visited: FxHashSet<ObjectId>,
    pub inertness: FxHashMap<CallShape, Inertness>,
    /// Empty lists, from the calls that have ended.
    spare_registers: Vec<Vec<Datum>>,
    /// All objects that have escaped share this.
    pub escaped: Rc<ObjectState>,
    pub kernel: Option<RunningKernel>,
    /// Whether the kernel is at the steps that it shares with the host's code after the launch.
    pub is_in_hoisted_code: bool,
    /// When the outermost loop or region began whose accesses are judged together, at its end.
    pub summary: Option<Moment>,
    pub log: Vec<LoggedAccess>,
    /// The loops that have turned out to hold a construct, each as its function and its header.
    pub stepped_loops: FxHashSet<(ObjectId, u32)>,
    /// The scalars that the next launch passes by value. Flang's copy of the kernel gets their addresses instead.
    pub captured: Vec<Address>,
    pub mapper: Option<MapperRun>,
    /// Whether the next loop is one over the chunks of a schedule.
    pub is_chunked: bool,
    /// The number by which the program can name the host as a device.
    pub initial_device: Polynomial,
    /// Whether anything is followed once the outermost function has returned, as it is for a constructor.
    pub is_return_followed: bool,
    /// Whether the program cannot call the function that is being followed, so that no gap in it matters.
    pub is_in_dead_code: bool,
    pub faults: Vec<MappingFault>,
    /// For each file, a construct that names something which is not followed, and whether it is the only one.
    pub unfollowed: FxHashMap<u32, (CodeSpot, bool)>,
    /// Whether some copy has had more outdated ranges than are kept.
    pub has_dropped_ranges: bool,
}

/// What holds of an object on every path.
#[derive(Default)]
pub struct ObjectOrigin<'a> {
    pub size: Option<Polynomial>,
    pub is_heap: bool,
    pub name: Option<&'a VariableName>,
    /// For heap memory, the first variable in memory that has pointed at it.
    pub holder: Option<ObjectId>,
    /// The content of a constant, which escaping does not change.
    pub constant: Option<Rc<Cells>>,
    /// When a value was last taken from it.
    pub last_loaded: Moment,
}

/// One run of a function.
pub struct Activation<'a> {
    pub function: ObjectId,
    pub file: u32,
    pub body: &'a Body,
    pub registers: Vec<Datum>,
    pub allocas: SmallVec<[ObjectId; 8]>,
}

pub enum Stop {
    /// The path ends here.
    NoReturn,
    /// A loop that was being summed up has a construct in it.
    Offloads,
    Exhausted,
}

pub type Stepped<T = ()> = Result<T, Stop>;

impl<'a> Interpreter<'a> {
    /// A program of ordinary shape takes each of its steps about once. The rest is for loops and repeated calls.
    fn budget(steps: usize) -> usize {
        200_000 + 50 * steps
    }

    pub fn run(code: &'a LinkedCode<'a>) -> MappingReport {
        let mut unknowns = Unknowns::default();
        let initial_device = unknowns.fresh().into();
        let (origins, stack, visited, log, stepped_loops, captured, faults, unfollowed) = Default::default();
        let mut this = Self {
            code,
            unknowns,
            origins,
            steps_left: 0,
            depth: 0,
            stack,
            visited,
            inertness: FxHashMap::default(),
            spare_registers: Vec::new(),
            escaped: Rc::new(ObjectState { has_escaped: true, ..ObjectState::default() }),
            kernel: None,
            is_in_hoisted_code: false,
            summary: None,
            log,
            stepped_loops,
            captured,
            mapper: None,
            is_chunked: false,
            initial_device,
            is_return_followed: false,
            is_in_dead_code: false,
            faults,
            unfollowed,
            has_dropped_ranges: false,
        };
        let mut gaps = Vec::new();
        let too_long = this
            .follow_all()
            .into_iter()
            .map(|root| (root, "the code that leads to them is too long to follow"));
        let unread = code
            .ids()
            .filter(|&id| code[id].offloads && matches!(code[id].global.definition, CodeDefinition::Unread));
        let unread = unread.filter(|&id| !code[id].global.name.is_empty());
        for (id, cause) in
            too_long.chain(unread.map(|id| (id, "a loop has two entries, or a jump is computed")))
        {
            let function = &code[id];
            let site = Site { function: Some(function.global.name.clone()), ..Site::default() };
            gaps.push((code.files[function.file as usize].unit, Gap::input(SUBJECT, cause).at(site)));
        }
        if this.has_dropped_ranges {
            gaps.push((
                code.files[0].unit,
                Gap::input(SUBJECT, "too many separate parts of one object are stale"),
            ));
        }
        for (&file, &(spot, is_only)) in &this.unfollowed {
            let gap = Gap::input(SUBJECT, "it comes from, or is passed to, code that irlint cannot follow");
            let site = Site { position: this.position(spot).filter(|_| is_only), ..Site::default() };
            gaps.push((code.files[file as usize].unit, gap.at(site)));
        }
        MappingReport { faults: this.faults, gaps }
    }

    /// Gives the functions that it has had to give up on.
    fn follow_all(&mut self) -> Vec<ObjectId> {
        let code = self.code;
        let offloading = || code.ids().filter(|&id| code[id].offloads && code[id].body().is_some());
        if offloading().next().is_none() {
            return Vec::new();
        }
        let steps = code.globals.iter().filter_map(|global| global.body()).flat_map(|body| &body.blocks);
        let budget = Self::budget(steps.map(|block| block.steps.len() + 1).sum());
        let (mut state, mut given_up) = (self.initial_state(), Vec::new());
        if let Some(main) = code.main {
            self.steps_left = budget;
            given_up.extend(
                matches!(self.follow_program(state.clone(), main), Err(Stop::Exhausted)).then_some(main),
            );
        }
        if offloading().all(|id| self.visited.contains(&id)) {
            return given_up;
        }
        // Any other function may be called at any time, with anything.
        self.escape_all(&mut state, code.ids());
        let called: FxHashSet<_> = offloading().flat_map(|id| &code[id].references).collect();
        let mut roots: Vec<_> = offloading().collect();
        roots.sort_by_key(|id| called.contains(id));
        let live = code.main.map(|main| {
            let roots = [main, code.given].into_iter().chain(code.constructors());
            FxHashSet::from_iter(walk(roots, |id| code[id].references.iter().copied()))
        });
        self.steps_left = budget;
        for root in roots {
            // Such as what is left of a function that has been inlined.
            self.is_in_dead_code = live.as_ref().is_some_and(|live| !live.contains(&root));
            if !self.visited.contains(&root)
                && matches!(self.follow_root(&mut state.clone(), root, false), Err(Stop::Exhausted))
            {
                given_up.push(root);
                break;
            }
        }
        given_up
    }

    fn follow_program(&mut self, mut state: ProgramState, main: ObjectId) -> Stepped {
        let code = self.code;
        code.constructors().try_for_each(|constructor| self.follow_root(&mut state, constructor, true))?;
        // The device runs constructors of its own for its variables.
        let is_constructed = |&id: &ObjectId| state.object(id).is_some_and(|it| it.host.refreshed > 0);
        let constructed: Vec<_> = code.declared.iter().copied().filter(is_constructed).collect();
        self.escape_all(&mut state, constructed);
        self.follow_root(&mut state, main, false)
    }

    fn follow_root(&mut self, state: &mut ProgramState, root: ObjectId, is_return_followed: bool) -> Stepped {
        self.is_return_followed = is_return_followed;
        (self.kernel, self.summary, self.mapper, self.depth) = (None, None, None, 0);
        self.log.clear();
        self.enter(state, root, Vec::new()).map(drop)
    }

    fn initial_state(&mut self) -> ProgramState {
        let (code, mut state, mut unknown) = (self.code, ProgramState::default(), Vec::new());
        let blank = Rc::new(ObjectState::default());
        for id in code.ids() {
            let (global, mut origin, mut object) =
                (&code[id], ObjectOrigin::default(), ObjectState::default());
            match &global.global.definition {
                CodeDefinition::Variable { bytes, is_constant, initial, name } => {
                    // Every file has the same weak pointer to a link variable.
                    let is_replaceable = global.global.is_weak
                        && !is_constant
                        && !global.global.name.ends_with(POINTER_SUFFIX);
                    let content =
                        self.constant(global.file, if is_replaceable { &Operand::Unknown } else { initial });
                    // Its content may have been too large to keep.
                    let kept = content.objects();
                    unknown.extend(global.references.iter().filter(|other| !kept.contains(other)));
                    object.host.cells.write(0, *bytes as i64, content, &mut self.unknowns);
                    (origin.size, origin.name) = (Some((*bytes as i64).into()), Some(name));
                    origin.constant = is_constant.then(|| Rc::new(object.host.cells.clone()));
                }
                CodeDefinition::DeclaredVariable => unknown.push(id),
                CodeDefinition::Unread if !global.global.name.is_empty() => unknown.push(id),
                _ => {}
            }
            if global.registration == Some(DeclareTarget::Enter) {
                let range =
                    ByteRange { start: 0.into(), end: origin.size.clone().unwrap_or(UNBOUNDED.into()) };
                object.mappings.push(Mapping { range, references: [1, 0], clause: None });
                object.device.cells = object.host.cells.clone();
            }
            self.origins.push(origin);
            // Most globals are functions or descriptions, which hold nothing.
            let is_blank = object.host.cells.0.is_empty() && object.mappings.is_empty();
            state.insert(id, if is_blank { blank.clone() } else { object.into() });
        }
        self.escape_all(&mut state, unknown);
        state.default_device = self.unknowns.fresh().into();
        state
    }

    pub fn origin(&mut self, id: ObjectId) -> &mut ObjectOrigin<'a> {
        &mut self.origins[id.0 as usize]
    }

    pub fn allocate(&mut self, state: &mut ProgramState, origin: ObjectOrigin<'a>, cells: Cells) -> ObjectId {
        let (id, mut object) = (ObjectId(self.origins.len() as u32), ObjectState::default());
        origin.size.iter().for_each(|size| self.unknowns.note_size(size));
        self.origins.push(origin);
        object.host.cells = cells;
        state.insert(id, object);
        id
    }

    pub fn spend(&mut self, steps: usize) -> Stepped {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Stop::Exhausted)?;
        Ok(())
    }

    /// Keeps the interpreter's own stack within bounds.
    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Stepped<T>) -> Stepped<T> {
        const DEEPEST: u32 = 100;
        self.depth += 1;
        let result = if self.depth > DEEPEST { Err(Stop::Exhausted) } else { run(self) };
        self.depth -= 1;
        result
    }

    fn constant(&mut self, file: u32, operand: &Operand) -> Datum {
        self.operand_in(file, &[], &ProgramState::default(), operand)
    }

    pub fn operand(&mut self, frame: &Activation, state: &ProgramState, operand: &Operand) -> Datum {
        self.operand_in(frame.file, &frame.registers, state, operand)
    }

    pub fn operands(&mut self, frame: &Activation, state: &ProgramState, operands: &[Operand]) -> Vec<Datum> {
        let mut data = self.empty_list();
        data.extend(operands.iter().map(|operand| self.operand(frame, state, operand)));
        data
    }

    pub fn empty_list(&mut self) -> Vec<Datum> {
        self.spare_registers.pop().unwrap_or_default()
    }

    /// Keeps the memory of a list for a later [`Self::empty_list`].
    pub fn recycle(&mut self, mut data: Vec<Datum>) {
        data.clear();
        self.spare_registers.push(data);
    }

    #[inline]
    fn operand_in(
        &mut self,
        file: u32,
        registers: &[Datum],
        state: &ProgramState,
        operand: &Operand,
    ) -> Datum {
        match operand {
            Operand::Unknown => self.unknowns.datum(),
            &Operand::Integer(number) => number.into(),
            &Operand::Register(register) => registers[register as usize].clone(),
            Operand::Variable(variable) => {
                state.variables.get(*variable).cloned().unwrap_or_else(|| self.unknowns.datum())
            }
            &Operand::Global(index, offset) => {
                let object = self.code.resolve(file, index);
                Datum::Address(Address {
                    object,
                    offset: offset.into(),
                    form: AddressForm::Host,
                    may_be_null: false,
                })
            }
            Operand::Aggregate(parts) | Operand::List(parts) => {
                Datum::Aggregate(Rc::new(self.cells(file, registers, state, &parts.0)))
            }
        }
    }

    #[inline(never)]
    pub fn cells<'p>(
        &mut self,
        file: u32,
        registers: &[Datum],
        state: &ProgramState,
        parts: impl IntoIterator<Item = &'p (u32, u32, Operand)>,
    ) -> Cells {
        let parts = parts.into_iter();
        let mut cells = Cells(Vec::with_capacity(parts.size_hint().0));
        for (offset, bytes, part) in parts {
            let part = self.operand_in(file, registers, state, part);
            cells.write(i64::from(*offset), i64::from(*bytes), part, &mut self.unknowns);
        }
        cells
    }

    /// Runs the first of these, which are the rest of a block.
    pub fn step(
        &mut self,
        frame: &mut Activation<'a>,
        state: &mut ProgramState,
        steps: &'a [Step],
    ) -> Stepped {
        let step = &steps[0];
        let spot = CodeSpot { file: frame.file, place: step.place };
        let result = match &step.kind {
            StepKind::Move(operand) => self.operand(frame, state, operand),
            StepKind::Assign(variable, operand) => {
                let datum = self.operand(frame, state, operand);
                state.variables.insert(*variable, datum);
                return Ok(());
            }
            StepKind::Allocate { bytes, count, name } => {
                let count = self.operand(frame, state, count);
                let size = self.number(state, &count).scale(*bytes as i64);
                let id = self.allocate(
                    state,
                    ObjectOrigin { size, name: name.as_deref(), ..ObjectOrigin::default() },
                    Cells::default(),
                );
                frame.allocas.push(id);
                id.into()
            }
            &StepKind::Load { ref pointer, bytes, may_be_pointer, purpose } => {
                let pointer = self.operand(frame, state, pointer);
                let purpose = match (purpose, self.is_in_hoisted_code) {
                    (LoadPurpose::Fallback, true) | (LoadPurpose::Merged, _) => LoadPurpose::Use,
                    (LoadPurpose::Fallback, false) | (_, true) => LoadPurpose::Incidental,
                    _ => purpose,
                };
                if purpose == LoadPurpose::Capture && self.code.files[frame.file as usize].code.is_fortran {
                    self.captured.extend(pointer.as_address().cloned());
                }
                let touch =
                    Touch { may_be_pointer, purpose, ..Touch::new(&pointer, i64::from(bytes).into(), spot) };
                self.load(state, &touch, step.result.is_some())
            }
            &StepKind::Store { ref pointer, bytes, may_be_pointer, ref value } => {
                let [pointer, value] = [pointer, value].map(|operand| self.operand(frame, state, operand));
                self.store(
                    state,
                    &Touch { may_be_pointer, ..Touch::new(&pointer, i64::from(bytes).into(), spot) },
                    value,
                );
                return Ok(());
            }
            StepKind::Copy { to, from, length } => {
                let [to, from, length] =
                    [to, from, length].map(|operand| self.operand(frame, state, operand));
                let length = self.number(state, &length);
                let content = self.load(
                    state,
                    &Touch { is_copy: true, ..Touch::new(&from, length.clone(), spot) },
                    true,
                );
                self.store(state, &Touch::new(&to, length, spot), content);
                return Ok(());
            }
            StepKind::Fill { to, byte, length } => {
                let [to, byte, length] =
                    [to, byte, length].map(|operand| self.operand(frame, state, operand));
                let content = if byte.as_constant() == Some(0) { byte } else { self.unknowns.datum() };
                let length = self.number(state, &length);
                self.store(state, &Touch::new(&to, length, spot), content);
                return Ok(());
            }
            StepKind::Call { callee, arguments } => {
                let is_direct = matches!(callee, Operand::Global(..));
                let (callee, arguments) =
                    (self.operand(frame, state, callee), self.operands(frame, state, arguments));
                callee
                    .as_address()
                    .filter(|_| !is_direct)
                    .into_iter()
                    .for_each(|it| self.judge_callee(state, it, spot));
                self.call(state, &callee, arguments, spot)?
            }
            StepKind::Launch { .. } => {
                self.launch(frame, state, steps)?;
                0.into()
            }
            kind => self.compute(frame, state, kind),
        };
        if let Some(register) = step.result {
            frame.registers[register as usize] = result;
        }
        Ok(())
    }
}
