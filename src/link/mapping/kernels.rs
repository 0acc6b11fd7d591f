//! Launches. The host's copy of the kernel is run as if on the device, with the device's copies of memory.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::control::{Arrivals, Extent, RETURN};
use super::datum::{Address, AddressForm, Cells, Datum, ObjectId, UNBOUNDED};
use super::fault::MappingFaultKind;
use super::footprint::Footprint;
use super::interpreter::{Activation, Interpreter, Stepped};
use super::items::MapList;
use super::linked::{DeclareTarget, LinkedGlobal};
use super::memory::{Storage, Touch};
use super::polynomial::Polynomial;
use super::ranges::ByteRange;
use super::state::{Clause, CodeSpot, Construct, MemorySide, Outdated, OutdatedBy, ProgramState};
use crate::analysis::host_code::{Fallback, LoadPurpose, LostWrite, Operand, Step, StepKind};
use crate::facts::offload::MapType;

pub struct RunningKernel {
    pub construct: Rc<Construct>,
    device: Polynomial,
    pub arguments: FxHashMap<ObjectId, (KernelArgument, Clause)>,
    /// The scalars that it has by value.
    captured: Vec<Address>,
    /// Whether it may have others. In flang's optimised code they no longer show.
    has_other_captures: bool,
    /// Objects from here on are its own.
    first_local: ObjectId,
    /// What the host had in the objects that the kernel has used as private memory.
    saved: FxHashMap<ObjectId, Cells>,
}

/// How a kernel gets the address of an object. If it gets several, the greatest counts.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum KernelArgument {
    /// As the host has it.
    Literal,
    /// That of the device's copy, if the object is mapped.
    LookedUp,
    Mapped,
    /// That of a copy of its own.
    Private,
}

impl<'a> Interpreter<'a> {
    /// `steps` are the launch and the rest of its block.
    pub fn launch(
        &mut self,
        frame: &mut Activation<'a>,
        state: &mut ProgramState,
        steps: &'a [Step],
    ) -> Stepped {
        let StepKind::Launch { arguments, fallback, lost } = &steps[0].kind else { return Ok(()) };
        let (spot, captured) =
            (CodeSpot { file: frame.file, place: steps[0].place }, std::mem::take(&mut self.captured));
        let [_, device, _, _, handle, block, ..] = &arguments[..] else { return Ok(()) };
        let [device, handle] = [device, handle].map(|operand| self.operand(frame, state, operand));
        let lists = self.launch_lists(frame, state, block);
        let kernel = handle.as_address().map_or(self.code.outside, |it| it.object);
        let list = self.read_list(state, &device, &lists, Some(kernel), spot)?;
        list.iter().for_each(|list| self.begin_mapping(state, list));
        let Some(list) = list.filter(|_| !matches!(fallback, Fallback::Missing)) else {
            // The kernel may write any `declare target` variable.
            self.escape_all(
                state,
                self.code.declared.iter().copied().chain(lists.iter().flat_map(Datum::objects)),
            );
            self.leave_unfollowed(state, spot);
            return Ok(());
        };
        self.kernel = Some(self.start_kernel(&list, captured));
        let exits = self.summed_up(|this| this.run_fallback(frame, state.clone(), steps, *fallback));
        let kernel = self.kernel.take().expect("it was just set");
        match exits?.remove(RETURN) {
            Some(end) => self.leave_kernel(state, end, kernel),
            // The host's copy may trap where the device's has code of its own.
            None => {
                self.escape_all(state, kernel.arguments.into_keys());
                self.leave_unfollowed(state, spot);
            }
        }
        self.end_mapping(state, &list);
        lost.iter().for_each(|write| self.lose_write(frame, state, &list, write));
        Ok(())
    }

    /// The fields of `__tgt_kernel_arguments` that [`Self::read_list`] takes.
    fn launch_lists(&mut self, frame: &Activation, state: &ProgramState, block: &Operand) -> [Datum; 7] {
        const FIELDS: [(u32, u32); 7] = [(4, 4), (8, 8), (16, 8), (24, 8), (32, 8), (40, 8), (48, 8)];
        let Operand::List(parts) = block else {
            let block = self.operand(frame, state, block);
            return FIELDS.map(|(at, bytes)| self.peek(state, &block, at.into(), bytes.into()));
        };
        FIELDS.map(|(at, bytes)| {
            let overlaps =
                |part: &&(u32, u32, Operand)| part.0 < at + bytes && at < part.0.saturating_add(part.1);
            match parts.0.iter().rfind(overlaps) {
                Some((offset, size, whole)) if (*offset, *size) == (at, bytes) => {
                    self.operand(frame, state, whole)
                }
                // Passes have merged the stores of several fields.
                _ => self.cells(frame.file, &frame.registers, state, parts.0.iter().filter(overlaps)).read(
                    at.into(),
                    bytes.into(),
                    &mut self.unknowns,
                ),
            }
        })
    }

    fn run_fallback(
        &mut self,
        frame: &mut Activation<'a>,
        mut state: ProgramState,
        steps: &'a [Step],
        fallback: Fallback,
    ) -> Stepped<Arrivals> {
        // Passes move what the kernel has in common with the code after it to before the branch.
        steps[0].result.into_iter().for_each(|result| frame.registers[result as usize] = 1.into());
        let has_effect = |index: usize| {
            use StepKind::*;
            matches!(
                steps[index].kind,
                Store { .. }
                    | Copy { .. }
                    | Fill { .. }
                    | Call { .. }
                    | Launch { .. }
                    | Allocate { .. }
                    | Assign(..)
            )
        };
        self.is_in_hoisted_code = true;
        let hoisted = (1..steps.len())
            .take_while(|&index| !has_effect(index))
            .try_for_each(|index| self.step(frame, &mut state, &steps[index..]));
        self.is_in_hoisted_code = false;
        hoisted?;
        let Fallback::Block(first) = fallback else { return Ok(Arrivals::returning(state)) };
        let mut ends = Arrivals::default();
        for (_, mut exit) in self.run_blocks(frame, first, state.clone(), Extent::Fallback)? {
            exit.variables = state.variables.clone();
            self.arrive(&mut ends, RETURN, exit);
        }
        Ok(ends)
    }

    fn start_kernel(&self, list: &MapList, captured: Vec<Address>) -> RunningKernel {
        let mut arguments = FxHashMap::default();
        for item in list.items.iter().filter(|item| !item.has(MapType::ATTACH)) {
            let passing = match () {
                () if item.has(MapType::PRIVATE) => KernelArgument::Private,
                () if item.has(MapType::LITERAL) && !item.has(MapType::PTR_AND_OBJ) => {
                    KernelArgument::Literal
                }
                () if item.is_empty() => KernelArgument::LookedUp,
                () => KernelArgument::Mapped,
            };
            if let Some(address) = item.begin.as_address().filter(|it| it.form == AddressForm::Host)
                && arguments.get(&address.object).is_none_or(|&(known, _)| known < passing)
            {
                arguments.insert(address.object, (passing, item.clause.clone()));
            }
        }
        let (construct, device, first_local) =
            (list.construct.clone(), list.device.clone(), ObjectId(self.origins.len() as u32));
        let code = self.code.files[construct.spot.file as usize].code;
        let has_other_captures =
            code.is_fortran && code.is_optimised && list.items.iter().any(|item| item.has(MapType::LITERAL));
        RunningKernel {
            construct,
            device,
            arguments,
            captured,
            has_other_captures,
            first_local,
            saved: FxHashMap::default(),
        }
    }

    fn leave_kernel(&mut self, state: &mut ProgramState, end: ProgramState, kernel: RunningKernel) {
        let conditions = state.conditions.clone();
        *state = end;
        state.conditions = conditions;
        for (id, cells) in kernel.saved {
            // A static variable that only the device's code knows of keeps its value, in a copy that is not followed.
            let is_kept = self.code.global(id).is_some()
                && !kernel.arguments.contains_key(&id)
                && kernel.captured.iter().all(|it| it.object != id);
            if let Some(object) = state.object_mut(id) {
                object.host.cells = cells;
                let lost = if is_kept {
                    object.host.cells.forget(0, UNBOUNDED, false, &mut self.unknowns)
                } else {
                    Vec::new()
                };
                self.escape_all(state, lost);
            }
        }
    }

    fn lose_write(
        &mut self,
        frame: &Activation,
        state: &mut ProgramState,
        list: &MapList,
        write: &LostWrite,
    ) {
        // An explicit `firstprivate` says that the programmer wants a copy.
        let item = list
            .items
            .iter()
            .find(|item| item.index == i64::from(write.item))
            .filter(|item| item.has(MapType::IMPLICIT));
        let Some((item, Datum::Address(variable))) =
            item.zip(Some(self.operand(frame, state, &write.variable)))
        else {
            return;
        };
        let Some(range) = ByteRange::new(variable.offset, &i64::from(write.bytes).into()) else { return };
        let cause = OutdatedBy::PrivateWrite(
            CodeSpot { file: frame.file, place: write.place },
            list.construct.clone(),
        );
        let outdated = Outdated {
            footprint: Footprint::all_of(range),
            cause,
            since: 0,
            clause: Some(item.clause.clone()),
        };
        self.add_outdated(state, variable.object, MemorySide::Host, outdated);
    }

    /// Whether the object is followed. Only one device's table is, for each object.
    pub fn is_on_device(&mut self, state: &mut ProgramState, id: ObjectId, device: &Polynomial) -> bool {
        let Some(object) = state.object(id) else { return false };
        if object.device_number.as_ref() == Some(device) {
            return true;
        }
        if object.device_number.is_some() && !object.mappings.is_empty() {
            self.escape(state, id);
        }
        state.object_mut(id).map(|object| object.device_number = Some(device.clone())).is_some()
    }

    /// Whether the running code has this address, and not null in its place.
    pub fn is_valid_here(&self, state: &ProgramState, address: &Address) -> bool {
        let argument = self.kernel.as_ref().and_then(|kernel| kernel.arguments.get(&address.object));
        let is_mapped = || state.object(address.object).is_some_and(|object| !object.mappings.is_empty());
        argument.is_none_or(|&(passing, _)| passing != KernelArgument::LookedUp || is_mapped())
    }

    /// None if the object is not followed, or if the device cannot reach it. That is then reported.
    pub fn storage_in_kernel(
        &mut self,
        state: &mut ProgramState,
        address: &Address,
        touch: &Touch,
        writes: bool,
    ) -> Option<Storage> {
        let (kernel, id) = (self.kernel.as_mut()?, address.object);
        if id >= kernel.first_local {
            return state.object(id).map(|_| Storage::Private);
        }
        let (global, is_constant) = (self.code.global(id), self.origins[id.0 as usize].constant.is_some());
        if matches!(address.form, AddressForm::Unattached(..))
            && global.is_some_and(|it| it.global.name.starts_with("_ZTV"))
        {
            self.report_pointer(state, MappingFaultKind::HostVtable, address, touch.spot);
            return None;
        }
        let object = state.object(id)?;
        let passing = kernel
            .arguments
            .get(&id)
            .map(|&(passing, _)| passing)
            .filter(|_| address.form == AddressForm::Host);
        let is_private = passing == Some(KernelArgument::Private)
            || kernel.captured.contains(address)
            || (kernel.has_other_captures
                && passing.is_none()
                && address.form == AddressForm::Host
                && !object.is_declared_target());
        let kind = match address.form {
            AddressForm::Unattached(..) => MappingFaultKind::Unattached,
            _ if passing == Some(KernelArgument::Literal) && !object.is_declared_target() => {
                MappingFaultKind::NotDeviceAddress
            }
            _ if !object.mappings.is_empty() && !is_private => {
                let device = kernel.device.clone();
                return self.is_on_device(state, id, &device).then_some(Storage::Side(MemorySide::Device));
            }
            AddressForm::Device => MappingFaultKind::Unmapped,
            _ if passing == Some(KernelArgument::LookedUp) => MappingFaultKind::Unmapped,
            _ if global.is_some_and(|it| it.registration == Some(DeclareTarget::Link))
                && !is_private
                && !is_constant =>
            {
                MappingFaultKind::Unmapped
            }
            _ => {
                if writes {
                    kernel.saved.entry(id).or_insert_with(|| object.host.cells.clone());
                }
                return Some(Storage::Private);
            }
        };
        if touch.purpose != LoadPurpose::Incidental && touch.width.as_constant().is_none_or(|width| width > 0)
        {
            self.report_pointer(state, kind, address, touch.spot);
        }
        None
    }

    /// A function has another address on the device, unless the runtime translates it.
    pub fn judge_callee(&mut self, state: &ProgramState, callee: &Address, spot: CodeSpot) {
        let Some(kernel) = &self.kernel else { return };
        let is_from_host = matches!(callee.form, AddressForm::Unattached(..))
            || kernel.arguments.contains_key(&callee.object);
        // Only the file that defines a function registers it.
        let is_plain = |it: &LinkedGlobal| it.body().is_some() && !it.global.is_indirect;
        if is_from_host && self.code.global(callee.object).is_some_and(is_plain) {
            self.report_pointer(state, MappingFaultKind::HostFunction, callee, spot);
        }
    }
}
