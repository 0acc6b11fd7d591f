//! A cache keyed by type, for values that borrow. `std::any::Any` takes only `'static` ones.

use std::any::TypeId;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// A type that stands for a value in a [`TypeMap`].
pub trait TypeKey: 'static {
    type Value<'m>: 'm;
}

trait Erased {}

impl<T> Erased for T {}

/// Each type has a value for each `usize`. Nothing is removed until the map is dropped.
#[derive(Default)]
pub struct TypeMap<'m> {
    values: RefCell<FxHashMap<(TypeId, usize), Rc<dyn Erased + 'm>>>,
    /// Values must come out with the very lifetime that they went in with.
    invariant: PhantomData<*mut &'m ()>,
}

impl<'m> TypeMap<'m> {
    pub fn get<K: TypeKey>(&self, index: usize) -> Option<&K::Value<'m>> {
        let value = Rc::as_ptr(self.values.borrow().get(&(TypeId::of::<K>(), index))?);
        // SAFETY: only a `K::Value<'m>` is stored under `K`, and it neither moves nor goes while `self` lives.
        Some(unsafe { &*value.cast() })
    }

    /// `compute` may use the map too.
    pub fn get_or_insert_with<K: TypeKey>(
        &self,
        index: usize,
        compute: impl FnOnce() -> K::Value<'m>,
    ) -> &K::Value<'m> {
        self.get::<K>(index).unwrap_or_else(|| {
            let value = Rc::new(compute());
            self.values.borrow_mut().entry((TypeId::of::<K>(), index)).or_insert(value);
            self.get::<K>(index).expect("it was just inserted")
        })
    }
}
