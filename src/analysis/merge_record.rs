//! What the command notes in a module that it has made ready for LTO's pipeline. The notes are
//! metadata, so that a replay and a reproducer have them too.

use rustc_hash::FxHashMap;

use super::{Analysis, ModuleContext};
use crate::llvm::{Module, OwnedModule};

const METADATA: &str = "irlint.lto";

/// Empty for any other module.
#[derive(Default)]
pub struct MergeRecord {
    pub is_merged: bool,
    /// Whether a real linker has told which symbols stay visible.
    pub is_certain: bool,
    /// The symbols that the module's assembly may name, and that LTO is free to drop, each with its file.
    pub internalized: FxHashMap<String, String>,
    /// The same for symbols of bitcode in an archive's member that was not extracted.
    pub unextracted: FxHashMap<String, String>,
    /// Each file that has module assembly, with that text.
    pub assembly: Vec<(String, String)>,
}

impl MergeRecord {
    pub(super) fn is_in(module: Module) -> bool {
        module.named_metadata(METADATA).next().is_some()
    }

    pub fn write(&self, module: &mut OwnedModule) {
        module.add_named_strings(METADATA, &[if self.is_certain { "certain" } else { "guessed" }]);
        let sorted = |map: &FxHashMap<String, String>| {
            let mut pairs = Vec::from_iter(map.clone());
            pairs.sort_unstable();
            pairs
        };
        let lists = [
            ("internalized", &sorted(&self.internalized)),
            ("unextracted", &sorted(&self.unextracted)),
            ("assembly", &self.assembly),
        ];
        for (kind, pairs) in lists {
            pairs
                .iter()
                .for_each(|(first, second)| module.add_named_strings(METADATA, &[kind, first, second]));
        }
    }

    /// The files whose module assembly `picks` picks.
    pub fn files_where(&self, picks: impl Fn(&str) -> bool) -> Vec<String> {
        self.assembly.iter().filter(|(_, text)| picks(text)).map(|(file, _)| file.clone()).collect()
    }
}

impl Analysis for MergeRecord {
    type Output<'m> = Self;

    fn run(cx: &ModuleContext) -> Self {
        let mut record = Self::default();
        for node in cx.module.named_metadata(METADATA) {
            let [kind, first, second] = [0, 1, 2]
                .map(|index| node.operand(index).map(|text| text.string().into_owned()).unwrap_or_default());
            record.is_merged = true;
            match kind.as_str() {
                "certain" => record.is_certain = true,
                "internalized" => record.internalized.extend([(first, second)]),
                "unextracted" => record.unextracted.extend([(first, second)]),
                "assembly" => record.assembly.push((first, second)),
                _ => {}
            }
        }
        record
    }
}
