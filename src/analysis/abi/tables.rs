//! The tables of an interface, in which each name, signature and type stands once.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::functions::CallGroups;
use super::source::SourceTypeCache;
use super::{AbiOptions, AbiSignature, Interface, InterfaceScope, Sharing, SourceLanguage, Spot, TableIndex};
use crate::analysis::ModuleContext;
use crate::llvm::{Function, Global, Id, Instruction, Linkage, Type, Value};

/// What a signature is made from: a function type, attributes, a convention, and any variable arguments.
type SignatureKey<'m> = (Type<'m>, [Id; 2], u32, Vec<Type<'m>>);

pub(super) struct InterfaceBuilder<'c, 'm> {
    pub cx: &'c ModuleContext<'m>,
    pub scope: InterfaceScope,
    pub language: SourceLanguage,
    pub interface: Interface,
    pub calls: CallGroups<'m>,
    pub source_types: SourceTypeCache<'m>,
    texts: FxHashMap<Cow<'m, str>, TableIndex>,
    names: FxHashMap<Global<'m>, TableIndex>,
    /// With a bit for each value that is `noundef`.
    keys: FxHashMap<SignatureKey<'m>, (TableIndex, u64)>,
    signatures: FxHashMap<AbiSignature, TableIndex>,
    subtargets: FxHashMap<Id, TableIndex>,
}

impl<'c, 'm> InterfaceBuilder<'c, 'm> {
    pub fn new(cx: &'c ModuleContext<'m>, scope: InterfaceScope, interface: Interface) -> Self {
        let (calls, source_types, texts, names, keys, signatures, subtargets) = Default::default();
        let language = cx.language();
        Self {
            cx,
            scope,
            language,
            interface,
            calls,
            source_types,
            texts,
            names,
            keys,
            signatures,
            subtargets,
        }
    }

    pub fn finish(mut self) -> Interface {
        self.add_call_groups();
        if self.scope != InterfaceScope::Inner {
            self.add_enumerations();
        } else if self.interface.calls.is_empty() {
            return Interface::default();
        }
        Interface { options: AbiOptions::of(self.cx, self.scope, self.language), ..self.interface }
    }

    pub fn text(&mut self, text: Cow<'m, str>) -> TableIndex {
        let texts = &mut self.interface.texts;
        *self.texts.entry(text).or_insert_with_key(|text| push(texts, text.to_string()))
    }

    pub fn name(&mut self, global: Global<'m>) -> TableIndex {
        *self.names.entry(global).or_insert_with(|| push(&mut self.interface.texts, global.link_name()))
    }

    pub fn spot(&mut self, value: Value<'m>) -> Spot {
        let function = value.as_instruction().and_then(Instruction::function);
        let place = value.source_place().or_else(|| function?.source_place());
        let function = function.or_else(|| value.as_function().filter(|own| !own.is_declaration()));
        let (line, column) = place.as_ref().map_or((0, 0), |(_, line, column)| (*line, *column));
        Spot {
            function: function.map(|function| self.name(*function)),
            file: place.map(|(names, ..)| names.map(|name| self.text(name))),
            line,
            column,
        }
    }

    pub fn signature_of_function(&mut self, function: Function<'m>) -> (TableIndex, u64) {
        let attributes = [function.attribute_list(), Id::default()];
        self.signature(
            **function,
            (function.value_type(), attributes, function.calling_convention(), Vec::new()),
        )
    }

    pub fn signature_of_call(&mut self, call: Instruction<'m>) -> Option<(TableIndex, u64)> {
        let (ty, convention) = call.call_signature()?;
        let inherited = call.callee().map(|callee| callee.attribute_list()).unwrap_or_default();
        let variable = match ty.is_variadic() {
            true => call.inputs().skip(ty.parts().len() - 1).map(Value::ty).collect(),
            false => Vec::new(),
        };
        Some(self.signature(*call, (ty, [call.attribute_list(), inherited], convention, variable)))
    }

    fn signature(&mut self, holder: Value<'m>, key: SignatureKey<'m>) -> (TableIndex, u64) {
        *self.keys.entry(key).or_insert_with_key(|(ty, _, convention, variable)| {
            let mut types = ty.parts();
            let fixed = ty.is_variadic().then(|| types.len() - 1);
            types.extend_from_slice(variable);
            let (signature, noundef) = AbiSignature::new(self.cx.module, holder, &types, *convention, fixed);
            let add = |signature: &AbiSignature| push(&mut self.interface.signatures, signature.clone());
            (*self.signatures.entry(signature).or_insert_with_key(add), noundef)
        })
    }

    pub fn calls_as_defined(&self, call: TableIndex, definition: TableIndex) -> bool {
        let signatures = &self.interface.signatures;
        call == definition || signatures[call as usize].calls_as_defined(&signatures[definition as usize])
    }

    pub fn subtarget(&mut self, function: Function<'m>) -> TableIndex {
        const KEYS: [&str; 5] = [
            "use-soft-float",
            "target-cpu",
            "target-features",
            "min-legal-vector-width",
            "prefer-vector-width",
        ];
        if let Some(&known) = self.subtargets.get(&function.function_attributes()) {
            return known;
        }
        let attribute = |key| Some(format!("{key:?}={:?} ", function.string_attribute(key)?));
        let index = self.text(KEYS.into_iter().filter_map(attribute).collect());
        self.subtargets.insert(function.function_attributes(), index);
        index
    }
}

pub(super) fn push<T>(table: &mut Vec<T>, item: T) -> TableIndex {
    table.push(item);
    (table.len() - 1) as TableIndex
}

impl Sharing {
    pub(super) fn of(global: Global) -> Self {
        match global.linkage() {
            Linkage::Internal | Linkage::Private => Self::Local,
            // No other module can refer to it, and two of them are not the same.
            _ if global.is_named("") => Self::Local,
            _ if global.is_declaration() => Self::Declared,
            Linkage::External => Self::Strong,
            _ if global.has_one_definition() => Self::OneDefinition,
            Linkage::AvailableExternally => Self::Declared,
            _ => Self::Weak,
        }
    }
}
