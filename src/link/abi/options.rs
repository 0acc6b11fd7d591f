//! Finds where files that were built for different ABIs share something that the difference affects.

use super::CallMismatch;
use super::definitions::LinkDefinitions;
use crate::analysis::abi::{Interface, LeafClass, Prototype, SizedType, SourceLanguage, SourceType};
use crate::llvm::demangle;
use crate::model::Gap;

/// Each pair has the user's side, then the definition's.
pub enum OptionClash {
    FloatAbi([String; 2]),
    RegisterParameters([u64; 2]),
    EnumSize { name: String, bytes: [u64; 2] },
    WcharSize([u64; 2]),
}

impl OptionClash {
    /// The option that explains why a call's values are in the wrong registers.
    pub(super) fn of_registers(pair: &CallMismatch) -> Option<Self> {
        let counts = [pair.caller, pair.callee.interface].map(|side| side.options.register_parameters);
        let has_inreg = [pair.sent(), pair.taken()]
            .map(|it| it.values.iter().filter(|value| !value.attributes.is_empty()).count());
        let regparm = (counts[0] != counts[1] && has_inreg[0] != has_inreg[1])
            .then_some(Self::RegisterParameters(counts));
        regparm.or_else(|| float_abi(pair))
    }
}

/// Only the backend can tell whether the two really differ for this call.
pub(super) fn float_abi(pair: &CallMismatch) -> Option<OptionClash> {
    fn name<'a>(interface: &'a Interface, prototype: &Prototype) -> &'a str {
        let (options, subtarget) = (&interface.options, interface.text(prototype.subtarget));
        match options.abi.as_str() {
            _ if subtarget.starts_with(r#""use-soft-float"="true""#) => "soft",
            _ if options.triple.ends_with("hf") => "hard",
            _ if options.triple.ends_with("eabi") => "softfp",
            "" => "hard",
            abi => abi,
        }
    }
    let has_float = || {
        [pair.sent(), pair.taken()]
            .iter()
            .any(|it| it.has_leaf(|leaf| matches!(leaf.class, LeafClass::Float | LeafClass::Vector)))
    };
    if !has_float() {
        return None;
    }
    let names =
        [name(pair.caller, &pair.call.prototype), name(pair.callee.interface, &pair.callee.item.prototype)];
    // These two differ only in whether the code may use the FPU.
    let are_alike = names[0] == names[1] || names.iter().all(|name| name.starts_with("soft"));
    (!are_alike).then(|| OptionClash::FloatAbi(names.map(str::to_owned)))
}

pub(super) fn in_memory_of_call(pair: &CallMismatch) -> Option<OptionClash> {
    let (caller, callee) = (pair.caller, pair.callee.interface);
    let Some(defined) = callee.source_type(pair.callee.item.prototype.source_type) else {
        // Without debug information, only a mangled name tells.
        let is_wide = || {
            ["wchar_t*", "wchar_t const*", "wchar_t&"].iter().any(|ty| demangle(pair.symbol()).contains(ty))
        };
        return wchar_clash(caller, callee.options.wchar_bytes?).filter(|_| is_wide());
    };
    // A declaration with no prototype has only its result and `...`.
    let has_prototype =
        |declared: &&SourceType| declared.parts.get(1).is_none_or(|&first| caller.text(first) != "...");
    let declared = caller.source_type(pair.call.prototype.source_type).filter(has_prototype);
    let known = match declared {
        Some(declared) => &declared.in_memory,
        // A pointer that the caller only passes on may be a handle, whose contents it never sees.
        None if pair.call.passes_object => &caller.enumerations,
        None => return None,
    };
    in_memory(caller, known, declared.is_some(), callee, defined)
}

/// `known` are the user's own types. If they are those of its declaration, no others cross.
pub(super) fn in_memory(
    user: &Interface,
    known: &[SizedType],
    is_declared: bool,
    owner: &Interface,
    defined: &SourceType,
) -> Option<OptionClash> {
    defined.in_memory.iter().find_map(|theirs| {
        let Some(first) = theirs.first_enumerator else {
            let crosses = !is_declared || known.iter().any(|own| own.first_enumerator.is_none());
            return wchar_clash(user, theirs.bytes)
                .filter(|_| crosses && owner.options.wchar_bytes == Some(theirs.bytes));
        };
        let (name, first) = (owner.text(theirs.name), owner.text(first));
        let is_same = |own: &&SizedType| {
            own.bytes != theirs.bytes
                && user.text(own.name) == name
                && own.first_enumerator.is_some_and(|it| user.text(it) == first)
        };
        let bytes = [known.iter().find(is_same)?.bytes, theirs.bytes];
        let name = if name.is_empty() { format!("enum {{{first}, ...}}") } else { format!("enum {name}") };
        Some(OptionClash::EnumSize { name, bytes })
    })
}

fn wchar_clash(user: &Interface, theirs: u64) -> Option<OptionClash> {
    user.options.wchar_bytes.filter(|&own| own != theirs).map(|own| OptionClash::WcharSize([own, theirs]))
}

/// The files differ in a type's size, and one of them does not say where it uses that type.
pub(super) fn blind_spot(definitions: &LinkDefinitions) -> Option<(usize, Gap)> {
    let of_c =
        || definitions.interfaces().filter(|(_, interface)| interface.options.language == SourceLanguage::C);
    let differs = |size: fn(&Interface) -> Option<u64>| {
        let mut sizes = of_c().filter_map(|(_, interface)| size(interface));
        sizes.next().is_some_and(|first| sizes.any(|other| other != first))
    };
    let ty = match () {
        () if differs(|interface| interface.options.wchar_bytes) => "`wchar_t`",
        () if differs(|interface| interface.options.smallest_enum_bytes) => "enumerations",
        () => return None,
    };
    let (unit, _) = of_c().find(|(_, interface)| !interface.options.has_debug_info)?;
    let cause = format!("the files differ in the size of {ty}, and this one has no debug information");
    Some((unit, Gap::input("the memory that it shares with other files", cause).cure("compile it with -g")))
}
