//! Calls. A team of threads is followed as one thread that does all the work, and a task as if it ran at once.
//! A correct program allows both.

use super::control::{Arrivals, RETURN};
use super::datum::{Cells, Datum, ObjectId, UNBOUNDED};
use super::interpreter::{Activation, Interpreter, ObjectOrigin, Stepped, Stop};
use super::library::LibraryRole;
use super::memory::Touch;
use super::polynomial::Polynomial;
use super::state::{CodeSpot, ProgramState};
use crate::analysis::host_code::Operator;

/// A function with no construct is followed only up to this weight.
const HEAVIEST: usize = 30_000;

impl<'a> Interpreter<'a> {
    pub fn call(
        &mut self,
        state: &mut ProgramState,
        callee: &Datum,
        mut arguments: Vec<Datum>,
        spot: CodeSpot,
    ) -> Stepped<Datum> {
        let result = match callee
            .as_address()
            .and_then(|it| Some((it.object, self.code.global(it.object)?.role)))
        {
            None => self.call_unseen(state, self.code.outside, &arguments),
            Some((function, Some(role))) => self.call_library(state, function, role, &mut arguments, spot)?,
            Some((function, None)) if self.call_if_inert(state, function, &arguments, spot)? => {
                self.unknowns.datum()
            }
            Some((function, None)) => return self.enter(state, function, arguments),
        };
        self.recycle(arguments);
        Ok(result)
    }

    fn call_unseen(&mut self, state: &mut ProgramState, callee: ObjectId, arguments: &[Datum]) -> Datum {
        self.escape_all(state, arguments.iter().flat_map(Datum::objects).chain([callee]));
        state.last_unseen = self.unknowns.tick();
        self.unknowns.datum()
    }

    /// Arguments that are not given are unknown.
    pub fn enter(
        &mut self,
        state: &mut ProgramState,
        function: ObjectId,
        mut registers: Vec<Datum>,
    ) -> Stepped<Datum> {
        const DEEPEST: usize = 40;
        let global = &self.code[function];
        let is_wanted = global.offloads || global.weight <= HEAVIEST;
        let Some(body) = global
            .body()
            .filter(|_| is_wanted && self.stack.len() < DEEPEST && !self.stack.contains(&function))
        else {
            return Ok(self.call_unseen(state, function, &registers));
        };
        let variadic = registers.iter().skip(body.parameters as usize);
        self.escape_all(state, variadic.flat_map(Datum::objects));
        registers.resize_with(body.parameters as usize, || self.unknowns.datum());
        let since = self.unknowns.tick();
        registers.resize_with(body.registers as usize, || Datum::Unknown { since, offset: 0 });
        self.visited.insert(function);
        self.stack.push(function);
        let mut frame =
            Activation { function, file: global.file, body, registers, allocas: Default::default() };
        let variables = std::mem::take(&mut state.variables);
        let result = self.nested(|this| this.run_function(&mut frame, state));
        self.stack.pop();
        state.variables = variables;
        frame.allocas.into_iter().for_each(|id| state.remove(id));
        self.recycle(frame.registers);
        result
    }

    fn call_library(
        &mut self,
        state: &mut ProgramState,
        callee: ObjectId,
        role: LibraryRole,
        arguments: &mut Vec<Datum>,
        spot: CodeSpot,
    ) -> Stepped<Datum> {
        use LibraryRole::*;
        // A program may declare a function with too few parameters.
        let (count, since) = (arguments.len(), self.unknowns.tick());
        arguments.resize_with(count.max(9), || Datum::Unknown { since, offset: 0 });
        let (given, arguments) = (&arguments[..count], &arguments[..]);
        let is_code = |datum: &Datum| {
            datum.objects().iter().any(|&id| self.code.global(id).is_some_and(|it| it.body().is_some()))
        };
        match role {
            Harmless => {}
            Elects => return Ok(1.into()),
            Allocate { size } => {
                let size = self.number(state, &arguments[size]);
                return Ok(self.allocate_heap(state, size, Cells::default()));
            }
            AllocateZeroed => {
                let size = self.product(state, &arguments[0], &arguments[1]);
                return Ok(self.allocate_heap(state, size, Cells::of(0, UNBOUNDED, 0.into())));
            }
            AllocateAligned => {
                let size = self.number(state, &arguments[2]);
                let memory = self.allocate_heap(state, size, Cells::default());
                self.put(state, &arguments[0], 8, memory, spot);
                return Ok(0.into());
            }
            WriteFile => {
                let size = self.product(state, &arguments[1], &arguments[2]);
                self.load(state, &Touch::new(&arguments[0], size, spot), false);
            }
            Sort => self.overwrite(state, &arguments[0], spot),
            Accesses if given.iter().any(is_code) => return Ok(self.call_unseen(state, callee, given)),
            Accesses => given.iter().for_each(|argument| self.overwrite(state, argument, spot)),

            Keeps | Unknown => return Ok(self.call_unseen(state, callee, given)),

            Fork => self.fork(state, given, spot)?,
            // Lowering has shared the loop, as it does unless the bounds are in memory.
            StaticLoop { .. } if count == 0 => self.is_chunked = true,
            // This loop takes one iteration at a time, so the one thread needs a stride of one.
            StaticLoop { bytes, .. } if arguments[5].as_constant() == Some(0) => {
                self.put(state, &arguments[3], 4, 1.into(), spot);
                self.put(state, &arguments[6], bytes, 1.into(), spot);
            }
            StaticLoop { bytes, has_team_bound } => {
                // These are the runtime's `kmp_sch_static` and `kmp_distribute_static`.
                self.is_chunked =
                    !matches!(arguments[2].as_constant().map(|schedule| schedule & 0xff), Some(34 | 92));
                self.share_loop(state, &arguments[3..], bytes, has_team_bound, spot);
            }
            DynamicLoop => (state.next_chunk, self.is_chunked) = (Some(arguments[3..6].into()), true),
            NextChunk { bytes } => {
                let Some(chunk) = state.next_chunk.take() else { return Ok(0.into()) };
                self.put(state, &arguments[2], 4, 1.into(), spot);
                for (bound, value) in arguments[3..6].iter().zip(chunk.iter()) {
                    self.put(state, bound, bytes, value.clone(), spot);
                }
                return Ok(1.into());
            }
            AllocateTask => return Ok(self.allocate_task(state, &arguments[5])),
            RunTask => {
                let routine = self.peek(state, &arguments[2], 8, 8);
                self.call(state, &routine, arguments[1..3].to_vec(), spot)?;
            }

            IsInitialDevice => return Ok(i64::from(self.kernel.is_none()).into()),
            InitialDevice if self.kernel.is_none() => return Ok(Datum::Number(self.initial_device.clone())),
            InitialDevice => {}
            DefaultDevice => return Ok(Datum::Number(state.default_device.clone())),
            SetDefaultDevice => {
                let given = &arguments[0];
                let device =
                    if given.as_address().is_some() { self.peek(state, given, 0, 4) } else { given.clone() };
                state.default_device = self.number(state, &device);
            }
            Data(motion) => self.move_data(state, motion, arguments, spot)?,
            PushComponent | CountComponents if self.summary.is_some() => return Err(Stop::Offloads),
            PushComponent => self.push_component(state, arguments),
            CountComponents => {
                return Ok((self.mapper.as_ref().map_or(0, |run| run.items.len()) as i64).into());
            }

            ReadArray { descriptor } => self.read_array(state, &arguments[descriptor], spot),
            AssignArray => self.assign_array(state, &arguments[0], &arguments[1], spot),
        }
        Ok(self.unknowns.datum())
    }

    fn product(&mut self, state: &mut ProgramState, left: &Datum, right: &Datum) -> Polynomial {
        let (left, right) = (self.number(state, left), self.number(state, right));
        self.unknowns.binary(Operator::Multiply, &left, &right)
    }

    fn put(&mut self, state: &mut ProgramState, pointer: &Datum, bytes: i64, value: Datum, spot: CodeSpot) {
        self.store(state, &Touch::new(pointer, bytes.into(), spot), value);
    }

    fn allocate_heap(&mut self, state: &mut ProgramState, size: Polynomial, cells: Cells) -> Datum {
        // The device's own heap needs no mapping.
        if self.kernel.is_some() {
            return self.unknowns.datum();
        }
        self.allocate(
            state,
            ObjectOrigin { size: Some(size), is_heap: true, ..ObjectOrigin::default() },
            cells,
        )
        .into()
    }

    /// A `kmp_task_t` starts with the address of the shared variables, and that of its routine.
    fn allocate_task(&mut self, state: &mut ProgramState, routine: &Datum) -> Datum {
        let shared = self.allocate(state, ObjectOrigin::default(), Cells::default());
        let mut cells = Cells::of(0, 8, shared.into());
        cells.write(8, 8, routine.clone(), &mut self.unknowns);
        self.allocate(state, ObjectOrigin::default(), cells).into()
    }

    fn fork(&mut self, state: &mut ProgramState, arguments: &[Datum], spot: CodeSpot) -> Stepped {
        let Some([_, _, body, shared @ ..]) = Some(arguments) else { return Ok(()) };
        let mut arguments = self.empty_list();
        arguments.extend([self.unknowns.datum(), self.unknowns.datum()]);
        arguments.extend_from_slice(shared);
        if self.summary.is_some() {
            return self.call(state, body, arguments, spot).map(drop);
        }
        let (faults, mut copy) = (self.faults.len(), state.clone());
        let summed_up = self.summed_up(|this| {
            this.call(&mut copy, body, arguments.clone(), spot)?;
            Ok(Arrivals::returning(copy))
        });
        match summed_up {
            Err(Stop::Offloads) => {
                self.faults.truncate(faults);
                self.call(state, body, arguments, spot)?;
            }
            exits => *state = exits?.remove(RETURN).ok_or(Stop::NoReturn)?,
        }
        Ok(())
    }

    /// The thread keeps the bounds of the whole loop. `results` start at the flag for the last iteration.
    fn share_loop(
        &mut self,
        state: &mut ProgramState,
        results: &[Datum],
        bytes: i64,
        has_team_bound: bool,
        spot: CodeSpot,
    ) {
        let [lower, upper] = [1, 2].map(|index| self.peek(state, &results[index], 0, bytes));
        let [first, last] = [&lower, &upper].map(|bound| self.number(state, bound));
        let stride = self.unknowns.or_fresh(last.subtract(&first).and_then(|it| it.plus(1)));
        self.put(state, &results[0], 4, 1.into(), spot);
        if has_team_bound {
            self.put(state, &results[3], bytes, upper, spot);
        }
        self.put(state, &results[3 + usize::from(has_team_bound)], bytes, Datum::Number(stride), spot);
    }
}
