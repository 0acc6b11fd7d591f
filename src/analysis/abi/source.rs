//! Types in the source's own words, and the types in them whose size is up to an option.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::tables::{InterfaceBuilder, push};
use super::{Members, SizedType, SourceLanguage, SourceType, TableIndex};
use crate::llvm::{DebugTag, DebugType, Global, Metadata};

/// Damaged debug information may have cycles.
const DEEPEST: u32 = 12;

#[derive(Default)]
pub(super) struct SourceTypeCache<'m> {
    types: FxHashMap<Metadata<'m>, TableIndex>,
    names: FxHashMap<Option<Metadata<'m>>, TableIndex>,
    contents: FxHashMap<Metadata<'m>, Rc<[SizedType]>>,
}

impl<'m> InterfaceBuilder<'_, 'm> {
    pub fn source_type(&mut self, global: Global<'m>) -> Option<TableIndex> {
        let node = global.debug_type()?;
        if let Some(&known) = self.source_types.types.get(&node) {
            return Some(known);
        }
        let is_variable = global.is_variable();
        let nodes = if is_variable { vec![Some(node)] } else { node.as_debug_type().elements().collect() };
        let (mut parts, mut in_memory) = (Vec::new(), Vec::new());
        for (index, &part) in nodes.iter().enumerate() {
            parts.push(if part.is_none() && index > 0 {
                self.text("...".into())
            } else {
                self.type_name(part)
            });
            // What a register holds is compared as a part of the call.
            let is_stored =
                |part: &Metadata| is_variable || plain(*part).as_debug_type().tag != DebugTag::Enumeration;
            let own = part.filter(is_stored).filter(|&part| is_variable || !is_wchar(part));
            for memory in own.into_iter().chain(part.and_then(pointee)) {
                add_new(&mut in_memory, &self.contents(memory, DEEPEST));
            }
        }
        // Other languages describe their types too differently to compare them.
        let has_members = !is_variable && self.language == SourceLanguage::C;
        let described = nodes.iter().enumerate().filter(|_| has_members);
        let members = described.filter_map(|(index, &part)| Some((index, Members::of(part?)?))).collect();
        let is_unsigned =
            |part| matches!(plain(part).as_debug_type(), DebugType { tag: DebugTag::Unsigned, bytes: 4, .. });
        let unsigned = (0..nodes.len()).filter(|&index| nodes[index].is_some_and(is_unsigned)).collect();
        let index =
            push(&mut self.interface.source_types, SourceType { parts, in_memory, members, unsigned });
        self.source_types.types.insert(node, index);
        Some(index)
    }

    pub fn add_enumerations(&mut self) {
        let units = self.cx.module.named_metadata("llvm.dbg.cu");
        for node in units.flat_map(|unit| unit.as_debug_type().elements()).flatten() {
            let found = self.contents(node, 1);
            self.interface.enumerations.extend_from_slice(&found);
        }
    }

    fn type_name(&mut self, node: Option<Metadata<'m>>) -> TableIndex {
        if let Some(&known) = self.source_types.names.get(&node) {
            return known;
        }
        let index = self.text(spell(node, DEEPEST).into());
        self.source_types.names.insert(node, index);
        index
    }

    /// The sized types that an object of this type holds.
    fn contents(&mut self, node: Metadata<'m>, depth: u32) -> Rc<[SizedType]> {
        if let Some(known) = self.source_types.contents.get(&node) {
            return known.clone();
        }
        let (ty, mut found) = (node.as_debug_type(), Vec::new());
        match ty.tag {
            _ if depth == 0 => return found.into(),
            _ if ty.name == "wchar_t" => {
                let bytes = plain(node).as_debug_type().bytes;
                found.push(SizedType { name: self.text(ty.name), first_enumerator: None, bytes });
            }
            DebugTag::Enumeration => {
                if let Some(Some(first)) = ty.elements().next() {
                    let first_enumerator = Some(self.text(first.as_debug_type().name));
                    found.push(SizedType { name: self.text(ty.name), first_enumerator, bytes: ty.bytes });
                }
            }
            DebugTag::Pointer | DebugTag::Reference | DebugTag::Subroutine => {}
            DebugTag::Structure | DebugTag::Class | DebugTag::Union => {
                for member in ty.elements().flatten().filter_map(|member| member.as_debug_type().base) {
                    add_new(&mut found, &self.contents(member, depth - 1));
                }
            }
            _ => return ty.base.map_or_else(Rc::default, |base| self.contents(base, depth - 1)),
        }
        self.source_types.contents.entry(node).or_insert(found.into()).clone()
    }
}

/// One option changes all enumerations alike, so a few of them tell as much as all.
fn add_new(list: &mut Vec<SizedType>, more: &[SizedType]) {
    const MOST: usize = 4;
    for sized in more {
        if (list.len() < MOST || sized.first_enumerator.is_none()) && !list.contains(sized) {
            list.push(*sized);
        }
    }
}

/// The type, then what each typedef and qualifier stands for.
fn aliases(node: Metadata<'_>) -> impl Iterator<Item = Metadata<'_>> {
    let next = |node: &_| {
        let ty = Metadata::as_debug_type(*node);
        ty.base.filter(|_| matches!(ty.tag, DebugTag::Typedef | DebugTag::Const | DebugTag::Other))
    };
    std::iter::successors(Some(node), next).take(DEEPEST as usize)
}

pub(super) fn plain(node: Metadata<'_>) -> Metadata<'_> {
    aliases(node).last().unwrap_or(node)
}

fn is_wchar(node: Metadata) -> bool {
    aliases(node).any(|alias| alias.as_debug_type().name == "wchar_t")
}

fn pointee(node: Metadata<'_>) -> Option<Metadata<'_>> {
    let ty = plain(node).as_debug_type();
    ty.base.filter(|_| matches!(ty.tag, DebugTag::Pointer | DebugTag::Reference))
}

fn spell(node: Option<Metadata>, depth: u32) -> String {
    let Some(ty) = node.filter(|_| depth > 0).map(Metadata::as_debug_type) else { return "void".to_owned() };
    let base = || spell(ty.base, depth - 1);
    let tagged = |keyword: &str| format!("{keyword} {}", if ty.name.is_empty() { "{...}" } else { &ty.name });
    let with_suffix = |suffix: &str| match base() {
        base if base.ends_with('*') => base + suffix,
        base => format!("{base} {suffix}"),
    };
    match ty.tag {
        DebugTag::Structure => tagged("struct"),
        DebugTag::Union => tagged("union"),
        DebugTag::Enumeration => tagged("enum"),
        _ if !ty.name.is_empty() => ty.name.to_string(),
        DebugTag::Pointer => with_suffix("*"),
        DebugTag::Reference => with_suffix("&"),
        DebugTag::Array => base() + "[]",
        DebugTag::Const if ty.base.is_some_and(|base| base.as_debug_type().tag == DebugTag::Pointer) => {
            with_suffix("const")
        }
        DebugTag::Const => format!("const {}", base()),
        DebugTag::Subroutine => spell(ty.elements().next().flatten(), depth - 1) + "(...)",
        _ => base(),
    }
}
