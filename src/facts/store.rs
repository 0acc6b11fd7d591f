//! Facts by their types, so that a new kind needs no change here.

use std::any::{Any, TypeId, type_name};
use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::analysis::ModuleContext;

/// One kind of data about a module. Its default stands for a module that has none of it.
pub trait Fact: Default + Serialize + DeserializeOwned + 'static {
    fn gather(cx: &ModuleContext) -> Self;
}

/// A lint's request for one kind of fact.
#[derive(Clone, Copy)]
pub struct Need {
    id: TypeId,
    name: fn() -> &'static str,
    gather: fn(&ModuleContext, &mut FactStore),
    insert_default: fn(&mut FactStore),
}

impl Need {
    pub const fn of<F: Fact>() -> Self {
        Self {
            id: TypeId::of::<F>(),
            name: type_name::<F>,
            gather: |cx, store| store.insert(F::gather(cx)),
            insert_default: |store| store.insert(F::default()),
        }
    }

    pub fn name(&self) -> &'static str {
        (self.name)().rsplit("::").next().unwrap_or_default()
    }

    pub(super) fn gather(&self, cx: &ModuleContext, store: &mut FactStore) {
        (self.gather)(cx, store);
    }
}

impl PartialEq for Need {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

trait AnyFact: Any {
    fn encode(&self) -> Vec<u8>;
}

impl<F: Fact> AnyFact for F {
    fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("postcard takes every fact")
    }
}

/// A fact that comes from a child stays encoded until it is asked for, since only then is its type known.
struct StoredFact {
    encoded: RefCell<Vec<u8>>,
    value: OnceCell<Box<dyn AnyFact>>,
}

impl Serialize for StoredFact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value.get() {
            Some(value) => serializer.serialize_bytes(&value.encode()),
            None => serializer.serialize_bytes(&self.encoded.borrow()),
        }
    }
}

impl<'de> Deserialize<'de> for StoredFact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self {
            encoded: RefCell::new(<&[u8]>::deserialize(deserializer)?.to_vec()),
            value: OnceCell::new(),
        })
    }
}

/// Its keys hold only within one build of irlint, so it must not be written to a file.
#[derive(Serialize, Deserialize)]
pub(super) struct FactStore(Vec<(u64, StoredFact)>);

fn key<F: Fact>() -> u64 {
    FxBuildHasher.hash_one(TypeId::of::<F>())
}

impl FactStore {
    pub(super) fn with_defaults(needs: &[Need]) -> Self {
        let mut store = Self(Vec::new());
        needs.iter().for_each(|need| (need.insert_default)(&mut store));
        store
    }

    pub(super) fn add_defaults(&mut self, needs: &[Need]) {
        let mut defaults = Self::with_defaults(needs).0;
        defaults.retain(|(key, _)| !self.0.iter().any(|(known, _)| known == key));
        self.0.extend(defaults);
    }

    pub fn insert<F: Fact>(&mut self, fact: F) {
        let value: Box<dyn AnyFact> = Box::new(fact);
        self.0.retain(|(known, _)| *known != key::<F>());
        self.0.push((key::<F>(), StoredFact { encoded: RefCell::default(), value: value.into() }));
    }

    pub fn get<F: Fact>(&self) -> Option<&F> {
        let (_, stored) = self.0.iter().find(|(known, _)| *known == key::<F>())?;
        let decode = || -> Box<dyn AnyFact> {
            Box::new(postcard::from_bytes::<F>(&stored.encoded.take()).expect("it was encoded as this type"))
        };
        let value: &dyn Any = &**stored.value.get_or_init(decode);
        value.downcast_ref()
    }
}
