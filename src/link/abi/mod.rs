//! Pairs each use of a symbol with its definition, and finds where the two disagree.

mod calls;
mod definitions;
mod options;
mod party;
mod passing;
mod transfer;
mod variables;
mod wasm;

use std::borrow::Cow;

use super::{Link, Program};
use crate::analysis::abi::{AbiSignature, CallUse, DefinedFunction, Interface, Spot, VariableUse};
use crate::facts::{Need, Symbols};
use crate::model::Gap;
use definitions::LinkDefinitions;
pub use definitions::{DefinedObject, Owner};
pub use options::OptionClash;
pub use passing::CallFault;
pub use transfer::{TransferFault, ValueFault};
pub use variables::VariableFault;

pub const NEEDS: &[Need] = &[Need::of::<Interface>(), Need::of::<Symbols>()];

/// One thing in the interface of the unit with this index in [`Program::units`].
pub struct InUnit<'a, T> {
    pub unit: usize,
    pub interface: &'a Interface,
    pub item: &'a T,
}

impl<T> Clone for InUnit<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for InUnit<'_, T> {}

#[derive(Default)]
pub struct AbiMismatches<'a> {
    pub calls: Vec<CallMismatch<'a>>,
    /// The calls of what is defined as a variable.
    pub called_variables: Vec<(InUnit<'a, CallUse>, &'a str, Owner<'a>)>,
    pub variables: Vec<VariableMismatch<'a>>,
    /// What could not be checked, with its unit. Each list is for the lint that would have had the finding.
    pub call_gaps: Vec<(usize, Gap)>,
    pub copy_gaps: Vec<(usize, Gap)>,
    pub option_gaps: Vec<(usize, Gap)>,
}

/// A call, and a definition that it reaches.
pub struct CallMismatch<'a> {
    pub unit: usize,
    pub caller: &'a Interface,
    pub call: Cow<'a, CallUse>,
    pub callee: InUnit<'a, DefinedFunction>,
    /// Whether the call only stands for the callers of a copy of the function that the linker drops.
    pub is_copy: bool,
    /// With neither of these, the two differ, but all works.
    pub fault: Option<CallFault>,
    pub clash: Option<OptionClash>,
}

pub struct VariableMismatch<'a> {
    pub user: InUnit<'a, VariableUse>,
    pub owner: Owner<'a>,
    /// None if the two differ, but all works.
    pub fault: Option<VariableFault>,
    pub spot: Spot,
}

impl<'a> AbiMismatches<'a> {
    pub(super) fn of(program: &Program<'a>) -> Self {
        let mut found = Self::default();
        for link in &program.links {
            let has_uses = |interface: &Interface| {
                !(interface.calls.is_empty()
                    && interface.variables.is_empty()
                    && interface.functions.is_empty())
            };
            if link.units.iter().any(|(_, facts)| has_uses(facts.get())) {
                found.add_link(link);
            }
        }
        found
    }

    #[inline(never)]
    fn add_link(&mut self, link: &Link<'a>) {
        let definitions = LinkDefinitions::new(link);
        calls::check(&definitions, self);
        variables::check(&definitions, self);
        self.copy_gaps.extend(definitions.uncompared_copies());
        self.option_gaps.extend(options::blind_spot(&definitions));
    }
}

impl<'a> VariableMismatch<'a> {
    pub fn symbol(&self) -> &'a str {
        self.user.interface.text(self.user.item.name)
    }
}

impl<'a> CallMismatch<'a> {
    pub fn symbol(&self) -> &'a str {
        self.callee.interface.text(self.callee.item.name)
    }

    pub fn sent(&self) -> &'a AbiSignature {
        self.caller.signature(&self.call.prototype)
    }

    pub fn taken(&self) -> &'a AbiSignature {
        self.callee.interface.signature(&self.callee.item.prototype)
    }

    pub fn subtargets_differ(&self) -> bool {
        self.caller.text(self.call.prototype.subtarget)
            != self.callee.interface.text(self.callee.item.prototype.subtarget)
    }

    pub fn is_harmful(&self) -> bool {
        self.fault.is_some() || self.clash.is_some()
    }
}
