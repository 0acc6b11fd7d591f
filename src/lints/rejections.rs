//! Gives each rejection by the backend to one lint.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::{Check, Lint};
use crate::analysis::ModuleContext;
use crate::backend::{Rejection, rejections};
use crate::model::{BlameMethod, Finding, Symptom};

/// How sure a lint's condition is to name the cause. Several may hold, and the first rank wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The instruction is of a kind that can fail for only one cause.
    Construct,
    /// One of its operands is.
    Operand,
    /// It asks for more than the target has.
    Limit,
    /// The target has no way to lower it.
    Lowering,
    Type,
    /// For the one lint that takes whatever is left, so that no rejection is lost.
    Fallback,
}

/// Lints that are off take part too, or their faults would fall to another lint.
fn classify<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> (&'static Lint, Finding) {
    static RANKED: LazyLock<Vec<(&Lint, &Check)>> = LazyLock::new(|| {
        let rank = |check: &Check| if let Check::Rejection(rank, _) = check { Some(*rank) } else { None };
        let checks = super::all().flat_map(|lint| lint.checks.iter().map(move |check| (lint, check)));
        let mut ranked: Vec<_> = checks.filter(|(_, check)| rank(check).is_some()).collect();
        ranked.sort_by_key(|(_, check)| rank(check));
        ranked
    });
    let describe = |&(lint, check): &(&'static Lint, &Check)| {
        let Check::Rejection(_, describe) = check else { return None };
        Some((lint, describe(cx, rejection)?))
    };
    RANKED.iter().find_map(describe).expect("one lint takes any rejection")
}

fn symptom(lint: &Lint, finding: &Finding) -> Symptom {
    Symptom::Rejected { lint: lint.info.name.to_owned(), symbol: finding.symbol.clone() }
}

pub fn symptom_of<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Symptom {
    let (lint, finding) = classify(cx, rejection);
    symptom(lint, &finding)
}

/// One finding for each cause in each function, with its place and LLVM's words.
pub fn report_rejections(cx: &ModuleContext) -> Vec<(&'static Lint, Finding)> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for rejection in rejections(cx) {
        let (lint, mut finding) = classify(cx, rejection);
        let symptom = symptom(lint, &finding);
        if seen.insert((rejection.function, symptom.clone())) {
            finding.symbol.get_or_insert_with(|| rejection.name());
            let finding = finding
                .at(cx.site_in(*rejection.function, rejection.instruction()))
                .note(format!("LLVM: {}", rejection.diagnostic))
                .blame(rejection.instruction().and_then(|call| cx.compilation.history?.author(call)))
                .fails_in([rejection.function.name()])
                .blame_by(BlameMethod::FollowCode(symptom));
            found.push((lint, finding));
        }
    }
    found
}
