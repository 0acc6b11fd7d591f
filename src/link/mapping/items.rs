//! Reads the lists that a construct hands to the runtime, and runs their mappers.

use std::rc::Rc;

use super::datum::{Datum, ObjectId};
use super::interpreter::{Interpreter, Stepped, Stop};
use super::polynomial::Polynomial;
use super::state::{Clause, CodeSpot, Construct, ProgramState};
use crate::facts::offload::MapType;

#[derive(Clone)]
pub struct ListItem {
    pub base: Datum,
    pub begin: Datum,
    pub size: Polynomial,
    pub clause: Clause,
    /// Its place in the construct's lists, which a mapper's components share.
    pub index: i64,
    /// The runtime counts no reference for a member of a structure, nor for a mapper's first component.
    pub is_counted: bool,
}

/// A call of a user-defined mapper.
pub struct MapperRun {
    of: ListItem,
    pub items: Vec<ListItem>,
    /// Whether it has taken one path that is known for sure.
    pub is_exact: bool,
}

/// The list items of one construct, and the device that it is for.
pub struct MapList {
    pub construct: Rc<Construct>,
    pub device: Polynomial,
    pub items: Vec<ListItem>,
}

impl Interpreter<'_> {
    /// `lists` are the runtime's arguments: the count, then the arrays of bases, beginnings, sizes, map types,
    /// descriptions and mappers, each as its address or as its content. None if they are not known, and then all
    /// that they name has escaped.
    pub fn read_list(
        &mut self,
        state: &mut ProgramState,
        device: &Datum,
        lists: &[Datum],
        kernel: Option<ObjectId>,
        spot: CodeSpot,
    ) -> Stepped<Option<MapList>> {
        if self.summary.is_some() && self.kernel.is_none() {
            return Err(Stop::Offloads);
        }
        let is_written = |id: &&ObjectId| !self.code[**id].global.name.contains(".omp");
        let function =
            *self.stack.iter().rfind(is_written).or(self.stack.last()).expect("a function is running");
        let construct = Rc::new(Construct { spot, function, kernel });
        let device = if device.as_constant() == Some(-1) {
            state.default_device.clone()
        } else {
            self.number(state, device)
        };
        // On the host itself, nothing is mapped or copied.
        let may_be_host = device
            .subtract(&self.initial_device)
            .is_some_and(|it| it.as_constant().is_some_and(|it| it >= 0))
            || device.as_constant().is_some_and(|number| number < 0);
        let items = match may_be_host || self.kernel.is_some() {
            true => None,
            false => self.read_items(state, lists, &construct)?,
        };
        if items.is_none() {
            self.escape_all(state, lists.iter().flat_map(Datum::objects));
            self.leave_unfollowed(state, spot);
        }
        Ok(items.map(|items| MapList { construct, device, items }))
    }

    /// For a construct that may transfer anything which has escaped.
    pub fn leave_unfollowed(&mut self, state: &mut ProgramState, spot: CodeSpot) {
        state.last_unseen = self.unknowns.tick();
        if !self.is_in_dead_code {
            let (first, is_only) = self.unfollowed.entry(spot.file).or_insert((spot, true));
            *is_only &= *first == spot;
        }
    }

    fn read_items(
        &mut self,
        state: &mut ProgramState,
        lists: &[Datum],
        construct: &Rc<Construct>,
    ) -> Stepped<Option<Vec<ListItem>>> {
        let Some(count) = lists[0].as_constant() else { return Ok(None) };
        self.spend(count.clamp(0, u32::MAX.into()) as usize)?;
        let mut items = Vec::new();
        for index in 0..count {
            let [base, begin, size, map_type, description, mapper] =
                [1, 2, 3, 4, 5, 6].map(|list| match &lists[list] {
                    Datum::Aggregate(content) => content.read(8 * index, 8, &mut self.unknowns),
                    address => self.peek(state, address, 8 * index, 8),
                });
            let Some(map_type) =
                map_type.as_constant().map(MapType).filter(|it| !it.has(MapType::NON_CONTIG))
            else {
                return Ok(None);
            };
            // Flang names an array only in the item for its descriptor, which comes before.
            let inherited = items
                .last()
                .filter(|_| map_type.has(MapType::MEMBER_OF))
                .and_then(|it: &ListItem| it.clause.description);
            let own = description.as_address().map(|it| it.object).filter(|&id| self.spelling(id).is_some());
            let clause = Clause { construct: construct.clone(), map_type, description: own.or(inherited) };
            let size = self.number(state, &size);
            let item =
                ListItem { base, begin, size, clause, index, is_counted: !map_type.has(MapType::MEMBER_OF) };
            match lists[6].as_constant().or(mapper.as_constant()) {
                Some(0) => items.push(item),
                _ => items.extend(self.run_mapper(state, &mapper, item)?),
            }
        }
        Ok(Some(items))
    }

    fn run_mapper(
        &mut self,
        state: &mut ProgramState,
        mapper: &Datum,
        item: ListItem,
    ) -> Stepped<Vec<ListItem>> {
        let description = item.clause.description.map_or(0.into(), Datum::from);
        let size = Datum::Number(item.size.clone());
        let arguments = vec![
            0.into(),
            item.base.clone(),
            item.begin.clone(),
            size,
            item.clause.map_type.0.into(),
            description,
        ];
        self.mapper = Some(MapperRun { of: item.clone(), items: Vec::new(), is_exact: true });
        let result = self.call(state, mapper, arguments, item.clause.construct.spot);
        let run = self.mapper.take().expect("it was just set");
        result?;
        if run.is_exact && !run.items.is_empty() {
            return Ok(run.items);
        }
        self.escape_all(state, item.base.objects().into_iter().chain(item.begin.objects()));
        Ok(vec![item])
    }

    pub fn push_component(&mut self, state: &mut ProgramState, arguments: &[Datum]) {
        let size = self.number(state, &arguments[3]);
        let Some(run) = &mut self.mapper else { return };
        let Some(map_type) = arguments[4].as_constant().map(MapType) else { return run.is_exact = false };
        run.items.push(ListItem {
            base: arguments[1].clone(),
            begin: arguments[2].clone(),
            size,
            clause: Clause { map_type, ..run.of.clause.clone() },
            index: run.of.index,
            is_counted: !run.items.is_empty() && !map_type.has(MapType::MEMBER_OF),
        });
    }
}
