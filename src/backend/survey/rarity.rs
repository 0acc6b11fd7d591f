//! How likely a type is to trouble a backend.

use super::Survey;
use crate::llvm::{Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    Plain,
    /// Needs floating-point or vector registers.
    Floating,
    Exotic,
}

impl<'m> Survey<'_, 'm> {
    pub(super) fn rarity(&mut self, ty: Type<'m>) -> Rarity {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let (mut pending, mut seen, mut rarity) = (vec![ty], rustc_hash::FxHashSet::default(), Rarity::Plain);
        while let Some(part) = pending.pop() {
            if seen.insert(part) {
                pending.extend(part.parts());
                rarity = rarity.max(match part.kind() {
                    TypeKind::Float { .. } | TypeKind::Vector => Rarity::Floating,
                    TypeKind::X86Float if self.backend.triple.family == "x86" => Rarity::Floating,
                    TypeKind::X86Float
                    | TypeKind::RareFloat { .. }
                    | TypeKind::ScalableVector
                    | TypeKind::TargetSpecific => Rarity::Exotic,
                    TypeKind::Pointer { address_space } if address_space != 0 => Rarity::Exotic,
                    _ => Rarity::Plain,
                });
            }
        }
        self.types.insert(ty, rarity);
        rarity
    }
}
