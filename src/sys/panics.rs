//! Catches irlint's own panics, so that they can be reported as checks that did not run.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};

use serde::{Deserialize, Serialize};

use crate::model::Gap;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static LAST_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// A panic's message, with its place in irlint's source.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("irlint panicked: {0}")]
pub struct Panic(String);

impl Panic {
    pub const CURE: &str = "this is a bug in irlint, so please report it";

    #[cold]
    pub fn gap(&self, what: impl Into<String>) -> Gap {
        Gap::failure(what, self.to_string()).cure(Self::CURE)
    }
}

/// Runs `work`. A panic in it prints nothing, so the caller must report the error.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                return print(info);
            }
            let place = info.location().map(|place| format!(" ({place})")).unwrap_or_default();
            let message = format!("{}{place}", info.payload_as_str().unwrap_or("no message"));
            // The thread may be ending, with the variable gone already.
            LAST_MESSAGE.try_with(|last| last.replace(message)).ok();
        }));
    });
    let result = IS_CATCHING.with(|is_catching| {
        let was_catching = is_catching.replace(true);
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        is_catching.set(was_catching);
        result
    });
    result.map_err(|_| Panic(LAST_MESSAGE.try_with(RefCell::take).unwrap_or_default()))
}

/// Panics if `IRLINT_TEST_PANIC` names this place. The tests use it to see that a panic is reported.
#[track_caller]
pub fn inject(place: &str) {
    static WANTED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("IRLINT_TEST_PANIC").ok());
    assert!(WANTED.as_deref() != Some(place), "injected in {place}");
}
