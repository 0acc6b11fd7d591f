//! What is known at one point of a program: its memory on both sides, and the runtime's table of mappings.

use std::rc::Rc;

use smallvec::SmallVec;

use super::datum::{Cells, Datum, ObjectId};
use super::footprint::Footprint;
use super::polynomial::Polynomial;
use super::ranges::ByteRange;
use super::shared_map::SharedMap;
use super::unknowns::{Moment, Unknowns};
use crate::analysis::host_code::SourcePlace;
use crate::facts::offload::MapType;

/// It is copied at each branch, so its parts are shared.
#[derive(Clone, Default)]
pub struct ProgramState {
    objects: SharedMap<SharedObject>,
    /// Those of the running function.
    pub variables: SharedMap<Datum>,
    pub conditions: Conditions,
    pub default_device: Polynomial,
    /// The bounds and the stride of a loop with a dynamic schedule, until its one thread has asked for them.
    pub next_chunk: Option<Rc<[Datum]>>,
    /// When code last ran that is not followed. That may have transferred any exposed variable.
    pub last_unseen: Moment,
}

/// An object that a second state has in another form than a first, and both forms. The first state may lack it.
pub type ObjectDifference = (ObjectId, Option<Rc<ObjectState>>, Rc<ObjectState>);

pub type ObjectDifferences = SmallVec<[ObjectDifference; 8]>;

/// Equal only to its own copies, which makes it quick to find what two states differ in.
#[derive(Clone)]
struct SharedObject(Rc<ObjectState>);

#[derive(Clone, Default)]
pub struct ObjectState {
    /// Code that is not followed can reach it, and may have mapped or changed it. Nothing else is then kept.
    pub has_escaped: bool,
    /// The same for a `declare target` variable. That is mapped whatever happens, so only its content is lost.
    pub is_exposed: bool,
    pub host: SideCopy,
    pub device: SideCopy,
    pub mappings: Vec<Mapping>,
    /// The device that has the mappings.
    pub device_number: Option<Polynomial>,
    /// The offsets of the pointers that are attached. Transfers leave those alone.
    pub attached: Vec<i64>,
    /// Whether a `target update from` has read it since it was mapped.
    pub is_fetched: bool,
    /// The construct that removed its last mapping.
    pub unmapped_by: Option<CodeSpot>,
    /// The last `target update` that found it unmapped.
    pub idle_update: Option<CodeSpot>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MemorySide {
    Host,
    Device,
}

/// One side's copy of an object.
#[derive(Clone, Default)]
pub struct SideCopy {
    pub cells: Cells,
    pub outdated: Vec<Outdated>,
    /// When a write or a transfer last brought any of it up to date.
    pub refreshed: Moment,
}

/// Bytes that the other side has written, or that nothing has set, on some path. On no path have they been set since.
#[derive(Clone)]
pub struct Outdated {
    pub footprint: Footprint,
    pub cause: OutdatedBy,
    pub since: Moment,
    /// The one that had mapped the bytes then. None for a `declare target` variable.
    pub clause: Option<Clause>,
}

#[derive(Clone)]
pub enum OutdatedBy {
    Allocation,
    HostWrite(CodeSpot),
    KernelWrite(CodeSpot, Rc<Construct>),
    /// The kernel had the variable by value.
    PrivateWrite(CodeSpot, Rc<Construct>),
}

/// An entry of the runtime's table.
#[derive(Clone)]
pub struct Mapping {
    pub range: ByteRange,
    /// The dynamic one, then that for `ompx_hold`.
    pub references: [u32; 2],
    /// None for a `declare target` variable, which is always present.
    pub clause: Option<Clause>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CodeSpot {
    /// An index in [`super::linked::LinkedCode::files`].
    pub file: u32,
    pub place: SourcePlace,
}

/// One run of a directive.
pub struct Construct {
    pub spot: CodeSpot,
    /// The function that the programmer wrote it in.
    pub function: ObjectId,
    /// For a `target` construct, the global that stands for its kernel.
    pub kernel: Option<ObjectId>,
}

/// One list item of a construct.
#[derive(Clone)]
pub struct Clause {
    pub construct: Rc<Construct>,
    pub map_type: MapType,
    /// The global that spells it, in a file with debug information.
    pub description: Option<ObjectId>,
}

/// What the branches on the way here have shown, the last first.
#[derive(Clone, Default)]
pub struct Conditions(Option<Rc<Condition>>);

pub struct Condition {
    /// It is 1.
    pub truth: Polynomial,
    pub taken_at: Moment,
    /// The latest moment since which this or an earlier one has had its value.
    latest_change: Moment,
    /// When the last of them that is on a flag was taken.
    latest_flag: Moment,
    earlier: Conditions,
}

impl Conditions {
    pub fn and(&self, truth: Polynomial, taken_at: Moment, unknowns: &Unknowns) -> Self {
        let latest_change = unknowns.since(&truth).max(self.latest_change());
        let latest_flag = if unknowns.is_about_size(&truth) { self.latest_flag() } else { taken_at };
        Self(Some(Rc::new(Condition { truth, taken_at, latest_change, latest_flag, earlier: self.clone() })))
    }

    pub fn latest_change(&self) -> Moment {
        self.0.as_ref().map_or(0, |last| last.latest_change)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        std::iter::successors(self.0.as_deref(), |condition| condition.earlier.0.as_deref())
    }

    pub fn latest_flag(&self) -> Moment {
        self.0.as_ref().map_or(0, |last| last.latest_flag)
    }

    /// Those that both have, and the moment at which the two parted.
    pub fn common(&self, other: &Self) -> (Self, Moment) {
        let (mut left, mut right, mut parted) = (self, other, Moment::MAX);
        loop {
            let later = match (&left.0, &right.0) {
                (None, None) => return (Self::default(), parted),
                (Some(first), Some(second)) if Rc::ptr_eq(first, second) => return (left.clone(), parted),
                (Some(first), Some(second)) if first.taken_at < second.taken_at => &mut right,
                (None, Some(_)) => &mut right,
                (Some(_), _) => &mut left,
            };
            let condition = later.0.as_deref().expect("it was just matched");
            (*later, parted) = (&condition.earlier, condition.taken_at);
        }
    }
}

/// A long list would overflow the stack if each node dropped the next.
impl Drop for Conditions {
    fn drop(&mut self) {
        while let Some(mut last) = self.0.take().and_then(Rc::into_inner) {
            self.0 = last.earlier.0.take();
        }
    }
}

impl PartialEq for SharedObject {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl MemorySide {
    pub fn other(self) -> Self {
        if self == Self::Host { Self::Device } else { Self::Host }
    }
}

impl ObjectState {
    pub fn side(&self, side: MemorySide) -> &SideCopy {
        if side == MemorySide::Host { &self.host } else { &self.device }
    }

    pub fn side_mut(&mut self, side: MemorySide) -> &mut SideCopy {
        if side == MemorySide::Host { &mut self.host } else { &mut self.device }
    }

    pub fn is_declared_target(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.clause.is_none())
    }
}

impl ProgramState {
    /// None if it has escaped, or its frame is gone.
    pub fn object(&self, id: ObjectId) -> Option<&ObjectState> {
        self.objects.get(id.0).map(|shared| &*shared.0).filter(|object| !object.has_escaped)
    }

    /// Also if it has escaped.
    pub fn has(&self, id: ObjectId) -> bool {
        self.objects.get(id.0).is_some()
    }

    pub fn object_mut(&mut self, id: ObjectId) -> Option<&mut ObjectState> {
        self.object(id)?;
        self.objects.slot(id.0).as_mut().map(|shared| Rc::make_mut(&mut shared.0))
    }

    pub fn insert(&mut self, id: ObjectId, object: impl Into<Rc<ObjectState>>) {
        self.objects.insert(id.0, SharedObject(object.into()));
    }

    pub fn remove(&mut self, id: ObjectId) {
        self.objects.remove(id.0);
    }

    pub fn differences(&self, other: &Self) -> ObjectDifferences {
        let differences = self.objects.differences(&other.objects);
        differences
            .iter()
            .map(|&(id, old, new)| (ObjectId(id), old.map(|old| old.0.clone()), new.0.clone()))
            .collect()
    }
}
