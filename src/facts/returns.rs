//! Which of a module's functions always return, and which rely on another module's not to.

use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::ModuleContext;
use crate::analysis::ub::Callees;
use crate::model::Site;

#[derive(Default, Serialize, Deserialize)]
pub struct Returns {
    /// The symbols of the functions that always return.
    pub returning: Vec<String>,
    /// Each `unreachable` that its function gets to if all of these symbols' functions return.
    pub dead_ends: Vec<(Site, Vec<String>)>,
}

impl Fact for Returns {
    fn gather(cx: &ModuleContext) -> Self {
        let (mut found, callees) = (Self::default(), Callees::new(cx, false));
        for function in cx.module.functions().filter(|it| !cx.build.is_one_module && cx.is_live(**it)) {
            if let Some((end, foreign)) =
                callees.dead_end(function).filter(|(_, foreign)| !foreign.is_empty())
            {
                found
                    .dead_ends
                    .push((cx.site(end), foreign.iter().map(|callee| callee.link_name()).collect()));
            } else if !function.is_local() && callees.always_returns(function) {
                found.returning.push(function.link_name());
            }
        }
        found
    }
}
