//! `--provides`: the symbols that the link will supply from outside the inputs.

mod architecture;
mod list;
mod reader;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashSet;

use crate::llvm::Triple;
use crate::model::Gap;
#[cfg(fuzzing)]
pub(super) use reader::parse_text;

/// The definitions of one file, for one architecture.
struct Definitions {
    file: String,
    /// None for text, whose names hold for any.
    architecture: Option<&'static str>,
    names: FxHashSet<String>,
}

/// What one argument of `--provides` gave.
#[derive(Default)]
struct Supplier {
    definitions: Vec<Definitions>,
    /// Set if some of it could not be read, through no fault of the files.
    failure: Option<Gap>,
}

#[derive(Clone, Default)]
pub struct Provided(Vec<Arc<Supplier>>);

impl Provided {
    /// Each path is read once in a process, because it may be a pipe.
    pub fn read(paths: &[PathBuf]) -> Result<Self, String> {
        static READ: Mutex<Vec<(PathBuf, Arc<Supplier>)>> = Mutex::new(Vec::new());
        let mut suppliers = Vec::new();
        for path in paths {
            let mut read = READ.lock().unwrap_or_else(PoisonError::into_inner);
            let supplier = match read.iter().find(|(known, _)| known == path) {
                Some((_, supplier)) => supplier.clone(),
                None => {
                    let supplier = Arc::new(reader::read(path)?);
                    read.push((path.clone(), supplier.clone()));
                    supplier
                }
            };
            suppliers.push(supplier);
        }
        Ok(Self(suppliers))
    }

    pub fn failure(&self) -> Option<&Gap> {
        self.0.iter().find_map(|supplier| supplier.failure.as_ref())
    }

    /// After a failure any symbol may be there, and to call one missing would be a false error.
    pub fn has(&self, symbol: &str, triple: &Triple) -> bool {
        let fits = |definitions: &Definitions| match definitions.architecture {
            Some(own) => own == architecture::of_triple(triple) && definitions.names.contains(symbol),
            // `nm` prints the names of the object file.
            None => {
                definitions.names.contains(symbol)
                    || (triple.prefixes_symbols() && definitions.names.contains(&format!("_{symbol}")))
            }
        };
        self.failure().is_some() || self.definitions().any(fits)
    }

    /// A file that defines the symbol, with the architecture that it is for.
    pub fn definer(&self, symbol: &str) -> Option<(&str, &str)> {
        let definitions = self.definitions().find(|definitions| definitions.names.contains(symbol))?;
        Some((&definitions.file, definitions.architecture?))
    }

    /// The files with machine code or bitcode for this architecture.
    pub fn files_for(&self, triple: &Triple) -> impl Iterator<Item = &str> {
        let own = Some(architecture::of_triple(triple));
        self.definitions().filter(move |it| it.architecture == own).map(|it| it.file.as_str())
    }

    fn definitions(&self) -> impl Iterator<Item = &Definitions> {
        self.0.iter().flat_map(|supplier| &supplier.definitions)
    }
}
