//! Whether a module is worth compiling as a whole, though no probe has shown a fault.

use std::borrow::Cow;

use crate::analysis::InlineAssemblyCalls;
use crate::backend::{Backend, Extract, Verdict};

/// Up to this many instructions, the whole module costs little more than setting a backend up.
const SMALL_MODULE: usize = 250;

impl<'m> Backend<'_, 'm> {
    /// To be asked once every other check has run.
    pub fn is_worth_a_whole_compile(self) -> bool {
        if !self.takes_extracts() {
            return self.exists() && self.needs_whole_modules();
        }
        if !self.is_module_suspect() && !self.cx.module.assembly().is_empty() {
            let alone = self.compile_one(Extract::Definitions { globals: Vec::new(), with_assembly: true });
            alone
                .as_ref()
                .and_then(Verdict::rejection)
                .into_iter()
                .for_each(|reason| self.suspect_module(reason));
        }
        self.is_module_suspect() || (self.has_started() && self.is_small())
    }

    fn is_small(self) -> bool {
        let functions = self.cx.module.functions().filter(|function| function.is_emitted());
        let mut sizes = functions.map(|function| 5 + function.instructions().take(SMALL_MODULE).count());
        sizes.try_fold(SMALL_MODULE, usize::checked_sub).is_some()
    }

    /// That of the module, and of each inline statement.
    pub fn assembly_texts(self) -> impl Iterator<Item = Cow<'m, str>> {
        let inline = self.cx.get::<InlineAssemblyCalls>().iter().filter_map(|call| call.inline_assembly());
        inline.map(|assembly| assembly.template).chain([self.cx.module.assembly()])
    }

    /// Whether the options, the host or the module name a processor or a feature.
    pub fn knows_processor(self) -> bool {
        let processor = self.processor();
        [processor.cpu, processor.features, processor.added_features] != [""; 3]
    }
}
