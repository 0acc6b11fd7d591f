//! What a function's attributes say that could trouble a backend.

use super::Survey;
use crate::backend::Backend;
use crate::llvm::{Attribute, Function};

/// How the string attributes begin that front ends put on ordinary functions.
const EVERYDAY_ATTRIBUTES: [&str; 17] = [
    "alloc-",
    "approx-func-",
    "branch-",
    "denormal-fp-",
    "disable-tail-calls",
    "frame-pointer",
    "guarded-control-stack",
    "irlint-",
    "less-precise-",
    "min-legal-vector-width",
    "no-",
    "probe-stack",
    "sign-return-address",
    "stack-protector-buffer-size",
    "target-",
    "tune-cpu",
    "unsafe-fp-math",
];

#[derive(Clone, Copy)]
pub(super) struct AttributeHazards {
    /// Features that the ABI counts on may have been taken from the subtarget.
    pub(super) lacks_fp_features: bool,
    /// Any call that it makes may fail on a reserved register, or need a helper.
    pub(super) has_special_calls: bool,
    /// It may be entered in a way that not every signature or system allows.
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
        let has = |feature: &str| features().any(|own| own == feature);
        // LLVM's own assembler takes next to no MIPS16 code.
        if has("+mips16") || function.string_attribute("mips16").is_some() {
            Backend::of(self.cx).suspect_module("it has MIPS16 code");
        }
        // A platform's own register is far above those for arguments.
        let arguments = if triple.intrinsic_prefix == "riscv" { 10..18 } else { 0..8 };
        let number = |register: &str| register.trim_start_matches(char::is_alphabetic).parse::<u32>().ok();
        let mut reserved = features().filter_map(|feature| number(feature.strip_prefix("+reserve-")?));
        let hazards = AttributeHazards {
            lacks_fp_features: triple.intrinsic_prefix != "arm"
                && features()
                    .any(|feature| matches!(feature, "-sse" | "-sse2" | "-x87" | "-fp-armv8" | "-neon")),
            has_special_calls: reserved.any(|register| arguments.contains(&register))
                || (self.depth.calls
                    && features()
                        .any(|feature| matches!(feature, "+retpoline-external-thunk" | "+save-restore"))),
            has_special_entry: function.has(Attribute::ShadowCallStack)
                || function.has_attribute_where(|key| {
                    !EVERYDAY_ATTRIBUTES.iter().any(|start| key.starts_with(start))
                }),
        };
        self.hazards.insert(key, hazards);
        hazards
    }
}
