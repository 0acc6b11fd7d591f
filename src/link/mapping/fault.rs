//! The faults that are found, as plain data with the programmer's names.

use super::accesses::LoggedAccess;
use super::datum::{Address, AddressForm, ObjectId};
use super::interpreter::Interpreter;
use super::items::ListItem;
use super::kernels::KernelArgument;
use super::state::{Clause, CodeSpot, Construct, ObjectState, Outdated, OutdatedBy, ProgramState};
use crate::analysis::host_code::CodeDefinition;
use crate::facts::offload::MapType;
use crate::facts::offload::names::{Region, kernel_of_handle, source_name};
use crate::model::{Position, Site};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MappingFaultKind {
    /// `has_idle_map` if the kernel's own `map(to:)` found the data present, and so copied nothing.
    StaleOnDevice {
        has_idle_map: bool,
        is_pointer: bool,
    },
    /// `is_present` if the data is still mapped when the host reads it.
    StaleOnHost {
        is_present: bool,
    },
    PrivateWrite,
    Uninitialised,
    Unmapped,
    NotDeviceAddress,
    Unattached,
    /// Other members of its structure are mapped.
    UnmappedMember,
    HostFunction,
    HostVtable,
    NotPresent,
    ExtendsMapping,
    PassesAllocation,
    PassesSection {
        writes: bool,
    },
    IdleUpdate,
}

#[derive(Clone)]
pub struct MappingFault {
    pub kind: MappingFaultKind,
    /// The index in [`crate::link::Program::units`] of the file with the construct.
    pub unit: usize,
    /// That of the construct.
    pub site: Site,
    /// The symbol of its kernel, if it has one.
    pub kernel: Option<String>,
    /// The global that is at fault, or that points to the memory which is.
    pub symbol: Option<String>,
    /// The variable, as the source has it.
    pub name: Option<String>,
    /// The list item that stands for the data, such as `a[0:n]`.
    pub item: Option<String>,
    /// Whether the data is what a pointer points to, so that a clause must give its length.
    pub is_pointee: bool,
    pub is_declared_target: bool,
    pub mapped_by: Option<MappedBy>,
    /// The write that has made it stale.
    pub write: Option<Position>,
    /// The access that goes wrong.
    pub access: Option<Position>,
    pub unmapped_by: Option<Position>,
    pub idle_update: Option<Position>,
    /// The offsets of what is asked for, and of what there is, where they are constant.
    pub ranges: [Option<[i64; 2]>; 2],
}

/// The clause that has mapped the data.
#[derive(Clone)]
pub struct MappedBy {
    pub position: Option<Position>,
    pub is_to: bool,
    pub is_from: bool,
    /// Whether it is on a `target` construct, and not on a directive for data alone.
    pub is_on_kernel: bool,
}

type FaultIdentity = (usize, Site, Option<String>, std::mem::Discriminant<MappingFaultKind>);

impl MappingFault {
    /// Equal for one fault that several paths, calls or instances of a template lead to.
    pub(super) fn identity(&self) -> FaultIdentity {
        let function =
            self.kernel.as_ref().or(self.site.function.as_ref()).filter(|_| self.site.position.is_none());
        let site = Site { function: function.cloned(), ..self.site.clone() };
        (self.unit, site, self.name.clone(), std::mem::discriminant(&self.kind))
    }
}

impl Interpreter<'_> {
    pub fn position(&self, spot: CodeSpot) -> Option<Position> {
        self.code.files[spot.file as usize].code.position(spot.place)
    }

    /// The list item as the source has it.
    pub fn spelling(&self, description: ObjectId) -> Option<&str> {
        let global = self.code.global(description)?;
        let CodeDefinition::Description(text) = &global.global.definition else { return None };
        // Clang writes the item and then the file, and flang the file first.
        text.split(';').nth(1 + usize::from(self.is_fortran(global.file))).filter(|&item| item != "unknown")
    }

    fn is_fortran(&self, file: u32) -> bool {
        self.code.files[file as usize].code.is_fortran
    }

    fn variable_name(&self, id: ObjectId) -> Option<String> {
        let Some(global) = self.code.global(id) else {
            return self.origins[id.0 as usize]
                .name
                .map(|it| it.name.clone())
                .filter(|name| !name.is_empty());
        };
        let name = source_name(&global.global.name);
        // A clause has no scope of a module or of a function before the name.
        let is_scoped = self.is_fortran(global.file) || global.global.name.starts_with("_ZZ");
        let plain = if is_scoped {
            name.rsplit("::").next()
        } else {
            name.rsplit('.').next().filter(|_| !name.starts_with('.'))
        };
        plain.map(str::to_owned)
    }

    pub fn mapped_by(&self, clause: &Clause) -> MappedBy {
        MappedBy {
            position: self.position(clause.construct.spot),
            is_to: clause.map_type.has(MapType::TO),
            is_from: clause.map_type.has(MapType::FROM),
            is_on_kernel: clause.construct.kernel.is_some(),
        }
    }

    pub fn fault(
        &self,
        kind: MappingFaultKind,
        construct: &Construct,
        id: ObjectId,
        clause: Option<&Clause>,
    ) -> MappingFault {
        let kernel =
            construct.kernel.and_then(|handle| kernel_of_handle(&self.code.global(handle)?.global.name));
        // Passes may have inlined the function, but the kernel's name still tells it.
        let function = kernel
            .and_then(Region::parse)
            .map_or(&*self.code[construct.function].global.name, |it| it.parent);
        let (origin, item) =
            (&self.origins[id.0 as usize], clause.and_then(|clause| self.spelling(clause.description?)));
        let variable = if origin.is_heap { origin.holder } else { Some(id) };
        let in_clause = item.map(|item| {
            item.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map_or(item, |(name, _)| name)
        });
        let symbol = variable.and_then(|id| self.code.global(id)).map(|it| it.global.name.clone());
        MappingFault {
            kind,
            unit: self.code.files[construct.spot.file as usize].unit,
            site: Site {
                position: self.position(construct.spot),
                function: Some(function.to_owned()),
                ..Site::default()
            },
            kernel: kernel.map(str::to_owned),
            symbol: symbol.filter(|name| !name.starts_with('.') && !name.is_empty()),
            name: in_clause.map(str::to_owned).or_else(|| self.variable_name(variable?)),
            item: item.map(str::to_owned),
            is_pointee: origin.is_heap && !self.is_fortran(construct.spot.file),
            is_declared_target: false,
            mapped_by: clause.map(|clause| self.mapped_by(clause)),
            write: None,
            access: None,
            unmapped_by: None,
            idle_update: None,
            ranges: [None; 2],
        }
    }

    /// For a fault of the list item itself.
    pub fn fault_of(&self, kind: MappingFaultKind, item: &ListItem, id: ObjectId) -> MappingFault {
        MappingFault { mapped_by: None, ..self.fault(kind, &item.clause.construct, id, Some(&item.clause)) }
    }

    pub fn report_read(&mut self, object: &ObjectState, read: &LoggedAccess, outdated: &Outdated) {
        use MappingFaultKind::*;
        let running = self.kernel.as_ref();
        let (kind, construct, write) = match (&outdated.cause, running) {
            (OutdatedBy::KernelWrite(write, by), _) => {
                (StaleOnHost { is_present: !object.mappings.is_empty() }, by, Some(write))
            }
            (OutdatedBy::PrivateWrite(write, by), _) => (PrivateWrite, by, Some(write)),
            (OutdatedBy::Allocation, Some(kernel)) => (Uninitialised, &kernel.construct, None),
            (OutdatedBy::HostWrite(write), Some(kernel)) => {
                let has_idle_map = kernel.arguments.get(&read.object).is_some_and(|(passing, clause)| {
                    *passing == KernelArgument::Mapped
                        && clause.map_type.has(MapType::TO)
                        && !clause.map_type.has(MapType::IMPLICIT)
                });
                let is_pointer = self.origins[read.object.0 as usize].size == Some(8.into())
                    && object.host.cells.pointees().next().is_some();
                (StaleOnDevice { has_idle_map, is_pointer }, &kernel.construct, Some(write))
            }
            (_, None) => return,
        };
        if kind == Uninitialised
            && let Some(fault) = self.unmapped_member(read)
        {
            return self.faults.push(fault);
        }
        self.faults.push(MappingFault {
            is_declared_target: object.is_declared_target(),
            write: write.and_then(|&spot| self.position(spot)),
            access: self.position(read.spot),
            idle_update: object.idle_update.and_then(|spot| self.position(spot)),
            ..self.fault(kind, construct, read.object, outdated.clause.as_ref())
        });
    }

    /// For a kernel's read of bytes that are not set or not mapped, if they are a member that is a pointer.
    pub fn unmapped_member(&self, read: &LoggedAccess) -> Option<MappingFault> {
        let (offset, members) =
            (read.sweep.first.as_ref()?.as_constant()?, &self.origins[read.object.0 as usize].name?.pointers);
        let (_, member) = members.iter().find(|&&(at, _)| at == offset as u64 && !read.writes())?;
        let whole =
            self.fault(MappingFaultKind::UnmappedMember, &self.kernel.as_ref()?.construct, read.object, None);
        let name = Some(format!("{}.{member}", whole.name.as_ref()?));
        Some(MappingFault { name, is_pointee: true, access: self.position(read.spot), ..whole })
    }

    /// For an address that the device cannot use. A flag may well say that the pointer is not to be followed.
    pub fn report_pointer(
        &mut self,
        state: &ProgramState,
        kind: MappingFaultKind,
        address: &Address,
        spot: CodeSpot,
    ) {
        let is_optional = self.summary.is_some_and(|start| state.conditions.latest_flag() > start);
        let Some(kernel) = self.kernel.as_ref().filter(|_| !is_optional) else { return };
        let clause_of = |id| kernel.arguments.get(&id).map(|(_, clause)| clause);
        let mut fault = self.fault(kind, &kernel.construct, address.object, clause_of(address.object));
        (fault.item, fault.mapped_by) = (None, None);
        fault.is_pointee |= clause_of(address.object).is_some() && !self.is_fortran(spot.file);
        if let (AddressForm::Unattached(holder, offset), false) =
            (address.form, kind == MappingFaultKind::HostFunction)
        {
            let mapping = state.object(holder).and_then(|it| it.mappings.first()?.clause.as_ref());
            fault = self.fault(kind, &kernel.construct, holder, clause_of(holder).or(mapping));
            if kind == MappingFaultKind::Unattached {
                (fault.name, fault.item, fault.is_pointee) =
                    (self.member_name(&fault, holder, offset), None, true);
            }
        } else if kind == MappingFaultKind::HostFunction {
            fault.name = self.variable_name(address.object);
        }
        let unmapped_by = state
            .object(address.object)
            .and_then(|it| self.position(it.unmapped_by.filter(|_| it.mappings.is_empty())?));
        self.faults.push(MappingFault { access: self.position(spot), unmapped_by, ..fault });
    }

    /// How the source would name the pointer at this offset in the object that `of` is about.
    fn member_name(&self, of: &MappingFault, holder: ObjectId, offset: i64) -> Option<String> {
        let (origin, whole) = (&self.origins[holder.0 as usize], of.name.as_deref()?);
        let members = origin.name.map_or(&[][..], |name| &name.pointers);
        match members.iter().find(|&&(at, _)| at == offset as u64) {
            Some((_, member)) if whole.starts_with("this") || whole == "*this" => Some(member.clone()),
            Some((_, member)) if of.item.as_ref().is_some_and(|item| item.ends_with(']')) => {
                Some(format!("{whole}->{member}"))
            }
            Some((_, member)) => Some(format!("{whole}.{member}")),
            None => (origin.size == Some(8.into()) && !origin.is_heap).then(|| whole.to_owned()),
        }
    }
}
