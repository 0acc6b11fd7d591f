//! What a function's attributes say that could trouble a backend.

use super::Survey;
use crate::llvm::Function;

#[derive(Clone, Copy)]
pub(super) struct AttributeHazards {
    /// Features that the ABI counts on may have been taken from the subtarget.
    pub(super) lacks_fp_features: bool,
    /// Any call that it makes may fail on a reserved register, or need a helper.
    pub(super) has_special_calls: bool,
    /// It is entered in a way that not every signature allows.
    pub(super) has_special_entry: bool,
}

impl<'m> Survey<'_, 'm> {
    pub(super) fn hazards(&mut self, function: Function<'m>) -> AttributeHazards {
        let (triple, key) = (self.cx.triple(), function.function_attributes());
        if let Some(&known) = self.hazards.get(&key) {
            return known;
        }
        let own = function.string_attribute("target-features").unwrap_or_default();
        let features = || own.split(',').chain(self.cx.build.features.split(','));
        let arguments = if triple.intrinsic_prefix == "riscv" { 10..18 } else { 0..8 };
        let mut reserved =
            features().filter_map(|feature| feature.strip_prefix("+reserve-x")?.parse::<u32>().ok());
        let hazards = AttributeHazards {
            lacks_fp_features: triple.intrinsic_prefix != "arm"
                && features()
                    .any(|feature| matches!(feature, "-sse" | "-sse2" | "-x87" | "-fp-armv8" | "-neon")),
            has_special_calls: reserved.any(|register| arguments.contains(&register))
                || (self.depth.calls
                    && features()
                        .any(|feature| matches!(feature, "+retpoline-external-thunk" | "+save-restore"))),
            has_special_entry: ["interrupt", "cmse_nonsecure_entry", "split-stack"]
                .iter()
                .any(|key| function.string_attribute(key).is_some()),
        };
        self.hazards.insert(key, hazards);
        hazards
    }
}
