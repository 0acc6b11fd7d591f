//! Something that irlint could not check.

use serde::{Deserialize, Serialize};

use super::Site;

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum GapKind {
    /// A check should have run, and did not.
    Failure,
    /// irlint passes this over by design.
    Input,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    pub kind: GapKind,
    /// What was not checked. It completes "could not check".
    pub what: String,
    pub cause: String,
    /// What the user can do to have it checked.
    pub cure: Option<String>,
    pub site: Site,
}

impl Gap {
    #[cold]
    pub fn failure(what: impl Into<String>, cause: impl Into<String>) -> Self {
        let (what, cause) = (what.into(), cause.into());
        Self { kind: GapKind::Failure, what, cause, cure: None, site: Site::default() }
    }

    #[cold]
    pub fn input(what: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { kind: GapKind::Input, ..Self::failure(what, cause) }
    }

    pub fn cure(self, cure: impl Into<String>) -> Self {
        Self { cure: Some(cure.into()), ..self }
    }

    pub fn at(self, site: Site) -> Self {
        Self { site, ..self }
    }

    pub fn message(&self) -> String {
        format!("could not check {}: {}", self.what, self.cause)
    }
}
