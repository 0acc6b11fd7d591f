//! Lints that the source allows for one function or variable:
//! `__attribute__((annotate("irlint::allow(LINT, ...)")))`, or the IR attribute `"irlint-allow"="LINT,..."`.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::llvm::{Module, Value};
use crate::options::selects;
use crate::report::Finding;

/// The selectors for each global's name.
#[derive(Default, Serialize, Deserialize)]
pub struct Allowances(FxHashMap<String, Vec<String>>);

impl Allowances {
    pub fn gather(module: Module) -> Self {
        let mut allowances = Self::default();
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

    fn add(&mut self, global: Value, list: &str) {
        self.0
            .entry(global.name().into_owned())
            .or_default()
            .extend(list.split(',').map(|selector| selector.trim().to_owned()));
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        let names = [&finding.site.function, &finding.symbol].into_iter().flatten();
        names.filter_map(|name| self.0.get(name)).flatten().any(|selector| selects(selector, &finding.lint))
    }
}
