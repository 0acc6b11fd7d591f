//! Lints that the source allows for one function or variable:
//! `__attribute__((annotate("irlint::allow(LINT, ...)")))`, or the IR attribute `"irlint-allow"="LINT,..."`.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::ModuleContext;
use crate::llvm::Value;
use crate::model::Finding;

/// The selectors for each global's name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Allowances(FxHashMap<String, Vec<String>>);

impl Fact for Allowances {
    fn gather(cx: &ModuleContext) -> Self {
        let (module, mut allowances) = (cx.module, Self::default());
        for function in module.functions() {
            if let Some(list) = function.string_attribute("irlint-allow") {
                allowances.add(**function, &list);
            }
        }
        let annotations = module.global("llvm.global.annotations").and_then(|table| table.initializer());
        for entry in annotations.into_iter().flat_map(Value::operands) {
            let text =
                entry.operand(1).and_then(|text| text.strip_casts().as_global()?.initializer()?.as_string());
            let list =
                text.as_deref().and_then(|text| text.strip_prefix("irlint::allow(")?.strip_suffix(')'));
            if let Some((global, list)) = entry.operand(0).zip(list) {
                allowances.add(global.strip_casts(), list);
            }
        }
        allowances
    }
}

impl Allowances {
    fn add(&mut self, global: Value, list: &str) {
        self.0
            .entry(global.name().into_owned())
            .or_default()
            .extend(list.split(',').map(|selector| selector.trim().to_owned()));
    }

    pub fn selectors(&self) -> impl Iterator<Item = &str> {
        self.0.values().flatten().map(String::as_str)
    }

    /// Those on the finding's function and on its symbol.
    pub fn selectors_at(&self, finding: &Finding) -> Vec<&str> {
        let names = [&finding.site.function, &finding.symbol].into_iter().flatten();
        names.filter_map(|name| self.0.get(name)).flatten().map(String::as_str).collect()
    }
}
