//! The runtime's table of mappings: reference counts, transfers and the attachment of pointers.
//!
//! Where versions of the runtime differ in whether they copy or attach, it is taken that they do.

use super::datum::{Address, AddressForm, Cells, Datum, ObjectId, UNBOUNDED};
use super::fault::{MappingFault, MappingFaultKind};
use super::footprint::Footprint;
use super::interpreter::{Interpreter, Stepped};
use super::items::{ListItem, MapList};
use super::library::DataMotion;
use super::memory::{Touch, least_offset};
use super::ranges::ByteRange;
use super::state::{CodeSpot, Mapping, MemorySide, Outdated, OutdatedBy, ProgramState};
use crate::facts::offload::MapType;

/// The bytes of an object that a list item names.
struct MapSection {
    object: ObjectId,
    range: ByteRange,
}

/// How a section lies to the mappings of its object. A number is the index of one.
#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Absent,
    Within(usize),
    Extends(usize),
    Unknown,
}

impl ListItem {
    pub fn has(&self, bits: i64) -> bool {
        self.clause.map_type.has(bits)
    }

    pub fn is_mapped(&self) -> bool {
        !self.has(MapType::LITERAL | MapType::PRIVATE | MapType::ATTACH)
    }

    pub fn is_empty(&self) -> bool {
        self.size.as_constant() == Some(0)
    }

    fn counter(&self) -> usize {
        usize::from(self.has(MapType::OMPX_HOLD))
    }

    /// What a pointer points to is counted even if the pointer is a member.
    fn counts_pointee(&self) -> bool {
        self.is_counted || self.has(MapType::PTR_AND_OBJ)
    }
}

impl Interpreter<'_> {
    pub fn move_data(
        &mut self,
        state: &mut ProgramState,
        motion: DataMotion,
        arguments: &[Datum],
        spot: CodeSpot,
    ) -> Stepped {
        let Some(list) = self.read_list(state, &arguments[1], &arguments[2..], None, spot)? else {
            return Ok(());
        };
        match motion {
            DataMotion::Begin => {
                self.begin_mapping(state, &list);
                // The program reads no list that the runtime gets as its content.
                let is_read = !matches!(arguments[3], Datum::Aggregate(_));
                for item in list.items.iter().filter(|item| is_read && item.has(MapType::RETURN_PARAM)) {
                    let (slot, address) = (
                        self.offset_by(state, &arguments[3], 8 * item.index),
                        self.device_address(state, item),
                    );
                    self.store(state, &Touch::new(&slot, 8.into(), spot), address);
                }
            }
            DataMotion::End => self.end_mapping(state, &list),
            DataMotion::Update => list
                .items
                .iter()
                .filter(|item| item.is_mapped())
                .for_each(|item| self.update(state, &list, item)),
        }
        Ok(())
    }

    /// None if its object is not followed.
    fn section(&mut self, state: &mut ProgramState, list: &MapList, item: &ListItem) -> Option<MapSection> {
        let range = item
            .begin
            .as_address()
            .filter(|it| it.form == AddressForm::Host)
            .and_then(|it| ByteRange::new(it.offset.clone(), &item.size));
        let object = item
            .begin
            .as_address()
            .map(|it| it.object)
            .filter(|&id| self.is_on_device(state, id, &list.device));
        if let Some((object, range)) = object.zip(range) {
            self.unknowns.note_size(&item.size);
            return Some(MapSection { object, range });
        }
        if item.begin.as_constant().is_none() {
            self.escape_all(state, item.begin.objects());
            self.leave_unfollowed(state, list.construct.spot);
        }
        None
    }

    fn presence(&self, state: &ProgramState, MapSection { object, range }: &MapSection) -> Presence {
        let Some(mappings) = state.object(*object).map(|it| &it.mappings) else { return Presence::Unknown };
        let (is_empty, extent, mut presence) =
            (range.start == range.end, self.extent(*object), Presence::Absent);
        for (index, mapping) in mappings.iter().enumerate() {
            let gauge = self.unknowns.gauge(&mapping.range);
            let is_whole = extent.as_ref().is_some_and(|extent| gauge.covers(extent));
            if !is_empty && gauge.is_apart_from(range) {
                continue;
            }
            let overlaps = gauge.has(&range.start) || self.unknowns.gauge(range).has(&mapping.range.start);
            presence = match (overlaps, gauge.is_passed_by(range)) {
                (true, true) if !is_empty => return Presence::Extends(index),
                // If it did not fit, the runtime would abort.
                (true, false) => return Presence::Within(index),
                _ if is_whole => return Presence::Within(index),
                _ => Presence::Unknown,
            };
        }
        presence
    }

    pub fn begin_mapping(&mut self, state: &mut ProgramState, list: &MapList) {
        let mut new = Vec::new();
        for item in list.items.iter().filter(|item| item.is_mapped()) {
            if item.has(MapType::PTR_AND_OBJ) {
                let map_type = MapType(item.clause.map_type.0 & MapType::OMPX_HOLD | MapType::IMPLICIT);
                let mut pointer = ListItem { begin: item.base.clone(), size: 8.into(), ..item.clone() };
                pointer.clause.map_type = map_type;
                self.map(state, list, &pointer, &mut new);
            }
            self.map(state, list, item, &mut new);
        }
        for item in list
            .items
            .iter()
            .filter(|item| item.has(MapType::PTR_AND_OBJ | MapType::ATTACH) && !item.has(MapType::PRIVATE))
        {
            self.attach(state, item);
        }
    }

    /// `new` has the mappings that this construct has made.
    fn map(
        &mut self,
        state: &mut ProgramState,
        list: &MapList,
        item: &ListItem,
        new: &mut Vec<(ObjectId, usize)>,
    ) {
        let Some(section) = self.section(state, list, item) else { return };
        let id = section.object;
        self.judge_allocation(item, &section);
        let index = match self.presence(state, &section) {
            Presence::Absent if item.has(MapType::PRESENT) => {
                return self.abort(state, MappingFaultKind::NotPresent, item, &section, None);
            }
            Presence::Absent if item.is_empty() => return,
            // A kernel only looks a pointer up, and gives the reference back at its end.
            _ if item.is_empty() && list.construct.kernel.is_some() => return,
            Presence::Extends(index) if !item.has(MapType::IMPLICIT) => {
                return self.abort(state, MappingFaultKind::ExtendsMapping, item, &section, Some(index));
            }
            Presence::Unknown => return self.give_up(state, list, id),
            Presence::Within(index) | Presence::Extends(index) => {
                let Some(mapping) = state.object_mut(id).map(|it| &mut it.mappings[index]) else { return };
                if mapping.clause.is_some() && item.counts_pointee() {
                    mapping.references[item.counter()] += 1;
                }
                index
            }
            Presence::Absent => {
                let index = self.add_mapping(state, item, &section);
                new.push((id, index));
                index
            }
        };
        let is_alone =
            |mapping: &Mapping| mapping.clause.is_some() && mapping.references.iter().sum::<u32>() == 1;
        let is_first =
            new.contains(&(id, index)) || state.object(id).is_some_and(|it| is_alone(&it.mappings[index]));
        if item.has(MapType::TO) && (is_first || item.has(MapType::ALWAYS)) {
            self.transfer(state, &section, MemorySide::Device, !is_first);
        }
    }

    fn add_mapping(&mut self, state: &mut ProgramState, item: &ListItem, section: &MapSection) -> usize {
        self.refresh(state, section.object, MemorySide::Device, Some(&section.range));
        let (footprint, clause) = (Footprint::all_of(section.range.clone()), Some(item.clause.clone()));
        let unset = Outdated { footprint, cause: OutdatedBy::Allocation, since: 0, clause: clause.clone() };
        self.add_outdated(state, section.object, MemorySide::Device, unset);
        let mappings = &mut state.object_mut(section.object).expect("it has been looked up").mappings;
        let mut references = [0; 2];
        references[item.counter()] = 1;
        mappings.push(Mapping { range: section.range.clone(), references, clause });
        mappings.len() - 1
    }

    pub fn end_mapping(&mut self, state: &mut ProgramState, list: &MapList) {
        let (is_launch, mut found) = (list.construct.kernel.is_some(), Vec::new());
        for item in list.items.iter().rev().filter(|item| item.is_mapped() && !(is_launch && item.is_empty()))
        {
            let Some(section) = self.section(state, list, item) else { continue };
            self.judge_allocation(item, &section);
            let index = match self.presence(state, &section) {
                Presence::Within(index) => index,
                Presence::Extends(index) if item.has(MapType::IMPLICIT) => index,
                Presence::Unknown => {
                    self.give_up(state, list, section.object);
                    continue;
                }
                presence => {
                    self.pass_over(state, item, &section, presence);
                    continue;
                }
            };
            let Some(mapping) = state.object_mut(section.object).map(|it| &mut it.mappings[index]) else {
                continue;
            };
            let was_last = mapping.clause.is_some() && mapping.references.iter().sum::<u32>() == 1;
            let count = &mut mapping.references[item.counter()];
            if mapping.clause.is_some() && (item.counts_pointee() || item.has(MapType::DELETE)) {
                *count = if item.has(MapType::DELETE) { 0 } else { count.saturating_sub(1) };
            }
            found.push((item, section, index, was_last));
        }
        for (item, section, index, was_last) in &found {
            let is_gone =
                state.object(section.object).is_some_and(|it| it.mappings[*index].references == [0; 2]);
            if item.has(MapType::FROM) && (*was_last || is_gone || item.has(MapType::ALWAYS)) {
                self.transfer(state, section, MemorySide::Host, true);
            }
        }
        for (_, section, ..) in found {
            let Some(object) = state.object_mut(section.object) else { continue };
            object.mappings.retain(|mapping| mapping.references != [0; 2]);
            if object.mappings.is_empty() {
                // The programmer has chosen the moment of which the host keeps a copy.
                if std::mem::take(&mut object.is_fetched) {
                    object.host.outdated.clear();
                }
                (object.device.cells, object.device.outdated, object.attached) = Default::default();
                (object.device_number, object.unmapped_by) = (None, Some(list.construct.spot));
            }
        }
    }

    fn update(&mut self, state: &mut ProgramState, list: &MapList, item: &ListItem) {
        let Some(section) = self.section(state, list, item).filter(|_| !item.is_empty()) else { return };
        self.judge_allocation(item, &section);
        if let presence @ (Presence::Absent | Presence::Extends(_)) = self.presence(state, &section) {
            if item.has(MapType::TO | MapType::FROM) && !item.has(MapType::PRESENT) {
                let fault = self.fault_of(MappingFaultKind::IdleUpdate, item, section.object);
                self.faults.push(fault);
                state
                    .object_mut(section.object)
                    .into_iter()
                    .for_each(|it| it.idle_update = Some(list.construct.spot));
            }
            return self.pass_over(state, item, &section, presence);
        }
        for (bit, side) in [(MapType::TO, MemorySide::Device), (MapType::FROM, MemorySide::Host)] {
            if item.has(bit) {
                self.transfer(state, &section, side, true);
            }
        }
        state.object_mut(section.object).into_iter().for_each(|it| it.is_fetched |= item.has(MapType::FROM));
    }

    /// On the way out, and in an update, the runtime ignores a section that is not wholly mapped, unless it must be.
    fn pass_over(
        &mut self,
        state: &mut ProgramState,
        item: &ListItem,
        section: &MapSection,
        presence: Presence,
    ) {
        if item.has(MapType::PRESENT) {
            let partial = if let Presence::Extends(index) = presence { Some(index) } else { None };
            self.abort(state, MappingFaultKind::NotPresent, item, section, partial);
        }
    }

    fn give_up(&mut self, state: &mut ProgramState, list: &MapList, id: ObjectId) {
        self.escape(state, id);
        self.leave_unfollowed(state, list.construct.spot);
    }

    /// `other` is the index of a mapping that has a part of the section.
    fn abort(
        &mut self,
        state: &mut ProgramState,
        kind: MappingFaultKind,
        item: &ListItem,
        section: &MapSection,
        other: Option<usize>,
    ) {
        let Some(object) = state.object(section.object) else { return };
        let mapping = other.map(|index| &object.mappings[index]);
        self.faults.push(MappingFault {
            ranges: [Some(&section.range), mapping.map(|it| &it.range)].map(|range| range?.as_constants()),
            mapped_by: mapping.and_then(|it| Some(self.mapped_by(it.clause.as_ref()?))),
            unmapped_by: object.unmapped_by.filter(|_| other.is_none()).and_then(|spot| self.position(spot)),
            ..self.fault_of(kind, item, section.object)
        });
        self.escape(state, section.object);
    }

    /// Only a transfer touches the host's memory.
    fn judge_allocation(&mut self, item: &ListItem, section: &MapSection) {
        let copies =
            item.has(MapType::TO | MapType::FROM) && !item.has(MapType::IMPLICIT) && !item.is_empty();
        if let Some(extent) = self
            .extent(section.object)
            .filter(|it| copies && self.unknowns.gauge(it).is_passed_by(&section.range))
        {
            let ranges = [&section.range, &extent].map(ByteRange::as_constants);
            self.faults.push(MappingFault {
                ranges,
                ..self.fault_of(MappingFaultKind::PassesAllocation, item, section.object)
            });
        }
    }

    /// `is_asked_for` unless it only fills a new mapping. The programmer then wants the other copy's content gone.
    fn transfer(
        &mut self,
        state: &mut ProgramState,
        MapSection { object: id, range }: &MapSection,
        to: MemorySide,
        is_asked_for: bool,
    ) {
        let part = Some(range)
            .filter(|_| !self.extent(*id).is_some_and(|extent| self.unknowns.gauge(range).covers(&extent)));
        self.refresh(state, *id, to, part);
        if is_asked_for {
            self.refresh(state, *id, to.other(), part);
        }
        let Some(object) = state.object_mut(*id).filter(|it| !it.is_exposed) else { return };
        let start = least_offset(&range.start);
        let end = range.end.as_constant().map_or(UNBOUNDED, |end| end.clamp(start, UNBOUNDED));
        // Without a constant start, only what the two copies agree on is still known.
        let is_exact = range.start.as_constant().is_some() && (end < UNBOUNDED || to == MemorySide::Device);
        let (source, old) =
            (object.side(to.other()).cells.overlapping(start, end).to_vec(), object.side(to).cells.clone());
        let (mut new, mut lost) = (Cells::default(), Vec::new());
        for cell in source {
            let mut cell = cell.clip(start, end, &mut self.unknowns);
            let form = match (to, cell.datum.as_address().map(|it| it.form)) {
                (MemorySide::Device, Some(AddressForm::Host)) => AddressForm::Unattached(*id, cell.start),
                (MemorySide::Host, Some(AddressForm::Unattached(..))) => AddressForm::Host,
                _ => AddressForm::Device,
            };
            cell.datum = cell.datum.with_form(form);
            new.0.push(cell);
        }
        let cells = &mut object.side_mut(to).cells;
        if is_exact {
            cells.write(start, end - start, Datum::Aggregate(Cells::default().into()), &mut self.unknowns);
            new.0.into_iter().for_each(|cell| {
                cells.write(cell.start, cell.end - cell.start, cell.datum, &mut self.unknowns)
            });
        } else if old.overlapping(start, end) != new.0 {
            lost = cells.forget(start, end, false, &mut self.unknowns);
            lost.extend(new.pointees());
        }
        for offset in object.attached.clone() {
            let pointer = old.read(offset, 8, &mut self.unknowns);
            object.side_mut(to).cells.write(offset, 8, pointer, &mut self.unknowns);
        }
        self.escape_all(state, lost);
    }

    /// Makes the device's copy of a pointer point at the device's copy of its target, if both are present.
    fn attach(&mut self, state: &mut ProgramState, item: &ListItem) {
        let Some(holder) = item
            .base
            .as_address()
            .filter(|it| state.object(it.object).is_some_and(|it| !it.mappings.is_empty()))
        else {
            return;
        };
        // Fortran's descriptor is copied along with its address.
        let bytes = if item.has(MapType::ATTACH) { item.size.as_constant() } else { Some(8) };
        let Some((offset, bytes)) =
            holder.offset.as_constant().zip(bytes).filter(|&(offset, bytes)| offset >= 0 && bytes >= 8)
        else {
            return self.escape(state, holder.object);
        };
        let pointer = self.peek(state, &item.base, 0, 8);
        let is_absent =
            |pointee: &Address| state.object(pointee.object).is_some_and(|it| it.mappings.is_empty());
        // A lambda's capture of a variable by reference is looked up when it is used.
        let is_capture = item.has(MapType::LITERAL);
        if !is_capture && pointer.as_address().is_some_and(is_absent) {
            return;
        }
        let section = MapSection {
            object: holder.object,
            range: ByteRange { start: offset.into(), end: offset.saturating_add(bytes).into() },
        };
        self.transfer(state, &section, MemorySide::Device, false);
        if let Some(object) = state.object_mut(holder.object).filter(|it| !it.is_exposed) {
            let form = if is_capture { AddressForm::Host } else { AddressForm::Device };
            object.device.cells.write(offset, 8, pointer.with_form(form), &mut self.unknowns);
            object.attached.extend((!object.attached.contains(&offset)).then_some(offset));
        }
    }

    /// What `use_device_ptr` and `use_device_addr` give.
    fn device_address(&mut self, state: &mut ProgramState, item: &ListItem) -> Datum {
        let base = if item.has(MapType::PTR_AND_OBJ) {
            self.peek(state, &item.base, 0, 8)
        } else {
            item.base.clone()
        };
        if base.as_address().and_then(|it| state.object(it.object)).is_some_and(|it| !it.mappings.is_empty())
        {
            return base.with_form(AddressForm::Device);
        }
        self.escape_all(state, base.objects());
        self.unknowns.datum()
    }
}
