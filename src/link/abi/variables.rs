//! Judges each use of a variable by what its code does, and by what the definition is.

use super::definitions::LinkDefinitions;
use super::{AbiMismatches, DefinedObject, InUnit, OptionClash, Owner, VariableMismatch, options};
use crate::analysis::abi::{LeafClass, Sharing, Spot, VariableForm, VariableUse};

pub enum VariableFault {
    /// It is a copy of another size than the one that the linker keeps.
    Copy,
    Function,
    ThreadLocal,
    Constant,
    /// It is declared a pointer and defined an array.
    Array,
    /// The reverse.
    Pointer,
    /// It is used as if it had this many bytes.
    Larger(u64),
    /// Its value, or its elements, are of another kind or size.
    Type,
    /// It is used as if it had this alignment.
    Aligned(u64),
    Option(OptionClash),
}

#[inline(never)]
pub(super) fn check<'a>(definitions: &LinkDefinitions<'_, 'a>, found: &mut AbiMismatches<'a>) {
    for (unit, interface) in definitions.interfaces() {
        for item in &interface.variables {
            let user = InUnit { unit, interface, item };
            let own = [Owner { unit, interface, object: DefinedObject::Variable(item) }];
            let owners = match item.sharing {
                Sharing::Local | Sharing::Strong => &own[..],
                _ => definitions.owners(interface.text(item.name), unit),
            };
            let judge = |&owner: &Owner<'a>| {
                let (fault, spot) = match owner.object {
                    DefinedObject::Variable(defined) if std::ptr::eq(defined, item) => {
                        Some(own_fault(user, owner)?)
                    }
                    _ if is_other_copy(user, owner) && !definitions.has_several_programs() => {
                        Some((VariableFault::Copy, item.spot))
                    }
                    _ if item.sharing == Sharing::OneDefinition => return None,
                    _ => fault(user, owner),
                }
                .unzip();
                // Clang declares every `type_info` as a pointer.
                let is_news = fault.is_some()
                    || (differs(item, owner) && !interface.text(item.name).starts_with("_ZTI"));
                is_news.then_some(VariableMismatch { user, owner, fault, spot: spot.or(item.accesses.any)? })
            };
            let judged = owners.iter().map(judge).collect::<Option<Vec<_>>>();
            found
                .variables
                .extend(judged.into_iter().flatten().min_by_key(|mismatch| mismatch.fault.is_some()));
        }
    }
}

fn is_other_copy(user: InUnit<VariableUse>, owner: Owner) -> bool {
    let is_copy = user.item.sharing == Sharing::OneDefinition;
    // Instrumentation keeps its tables under reserved names, and lets their copies differ.
    let is_reserved = user.interface.text(user.item.name).starts_with("__");
    is_copy
        && !is_reserved
        && !user.item.has_section
        && owner.form().bytes != 0
        && owner.form().bytes != user.item.bytes
}

fn differs(used: &VariableUse, owner: Owner) -> bool {
    owner.form().is_function
        || (used.bytes != 0 && owner.form().bytes != 0 && used.bytes != owner.form().bytes)
}

/// Once LTO has joined the files, the declarations are gone, and only the accesses tell.
fn own_fault(user: InUnit<VariableUse>, owner: Owner) -> Option<(VariableFault, Spot)> {
    let is_joined = user.interface.options.is_joined;
    written_constant(user.item, owner).or_else(|| certain_overrun(user.item, owner)).filter(|_| is_joined)
}

fn written_constant(used: &VariableUse, owner: Owner) -> Option<(VariableFault, Spot)> {
    // A section of the programmer's own may be writable.
    used.accesses
        .written
        .filter(|_| owner.form().is_read_only && !owner.form().has_section)
        .map(|at| (VariableFault::Constant, at))
}

fn certain_overrun(used: &VariableUse, owner: Owner) -> Option<(VariableFault, Spot)> {
    let defined = owner.form();
    // The first variable of a section often stands for all of it.
    let is_past = |(end, _): &(u64, Spot)| defined.bytes != 0 && *end > defined.bytes && !defined.has_section;
    used.accesses.farthest_certain.filter(is_past).map(|(end, at)| (VariableFault::Larger(end), at))
}

fn fault(user: InUnit<VariableUse>, owner: Owner) -> Option<(VariableFault, Spot)> {
    let (used, accesses, defined) = (user.item, &user.item.accesses, owner.form());
    if used.is_thread_local != defined.is_thread_local {
        return Some((VariableFault::ThreadLocal, accesses.any?));
    }
    if defined.is_function {
        // Code is read on purpose as bytes, to copy it or to check it.
        let is_value = !matches!(used.form, VariableForm::Array(_)) && used.bytes != 1;
        return accesses.direct.filter(|_| is_value).map(|at| (VariableFault::Function, at));
    }
    written_constant(used, owner)
        .or_else(|| of_source(user, owner))
        .or_else(|| larger(used, owner))
        .or_else(|| certain_overrun(used, owner))
        .or_else(|| aligned(user, owner))
}

/// What only a definition in IR can show.
fn of_source(user: InUnit<VariableUse>, owner: Owner) -> Option<(VariableFault, Spot)> {
    use LeafClass::{Float, Pointer};
    use VariableForm::{Array, PointerToArray, Scalar};
    let DefinedObject::Variable(defined) = owner.object else { return None };
    let (used, accesses) = (user.item, &user.item.accesses);
    let clash = owner.interface.source_type(defined.source_type).and_then(|ty| {
        options::in_memory(user.interface, &user.interface.enumerations, false, owner.interface, ty)
    });
    if let Some(clash) = clash.filter(|_| used.bytes != 0 || matches!(used.form, Array(_))) {
        return Some((VariableFault::Option(clash), accesses.direct.or(accesses.escaped)?));
    }
    let is_one_pointer = |form, bytes| matches!(form, Array(Some((Pointer, each))) if bytes <= each);
    let reach = accesses.indexed.map_or(accesses.farthest.map_or(0, |(end, _)| end), |_| u64::MAX);
    let (fault, at) = match (used.form, defined.form) {
        _ if defined.has_section => return None,
        (Scalar(Pointer), Array(_)) if !is_one_pointer(defined.form, defined.bytes) => {
            (VariableFault::Array, accesses.direct)
        }
        (Array(_), Scalar(Pointer) | PointerToArray)
            if accesses.direct.is_some() && !is_one_pointer(used.form, reach) =>
        {
            (VariableFault::Pointer, accesses.direct)
        }
        (Array(_), PointerToArray) if accesses.direct.is_none() => (VariableFault::Pointer, accesses.escaped),
        (Scalar(own), Scalar(theirs)) if (own == Float) != (theirs == Float) => {
            (VariableFault::Type, accesses.direct)
        }
        (Scalar(own), Scalar(theirs)) if used.bytes < defined.bytes && used.bytes > 1 => {
            let is_low_half = own != Float && theirs != Pointer && !user.interface.options.is_big_endian;
            (VariableFault::Type, accesses.direct.filter(|_| !is_low_half))
        }
        // An array of bytes may stand for anything.
        (Array(Some((own, size))), Array(Some((theirs, each)))) if size > 1 && each > 1 => (
            VariableFault::Type,
            accesses.direct.filter(|_| size != each || (own == Float) != (theirs == Float)),
        ),
        _ => return None,
    };
    Some((fault, at?))
}

fn larger(used: &VariableUse, owner: Owner) -> Option<(VariableFault, Spot)> {
    let (accesses, bytes) = (&used.accesses, owner.form().bytes);
    let past = accesses.farthest.filter(|(end, _)| *end > bytes).map(|(_, at)| at);
    // A symbol of which only the address matters is often declared as some scalar.
    let escaped = accesses.escaped.filter(|_| !matches!(used.form, VariableForm::Scalar(_)));
    let at = past.or(accesses.indexed).or(escaped).filter(|_| bytes != 0 && used.bytes > bytes)?;
    Some((VariableFault::Larger(used.bytes), at))
}

fn aligned(user: InUnit<VariableUse>, owner: Owner) -> Option<(VariableFault, Spot)> {
    /// X86 takes smaller accesses at any address, and gives large arrays this alignment unasked.
    const VECTOR: u64 = 16;
    let (used, real) = (user.item, owner.form().alignment);
    // The linker gives a common symbol the greatest alignment of all its copies.
    if real == 0
        || used.alignment <= real
        || (used.sharing, owner.sharing()) == (Sharing::Weak, Some(Sharing::Weak))
    {
        return None;
    }
    let is_x86 = user.interface.options.target().intrinsic_prefix == "x86";
    let relied_on =
        used.accesses.most_aligned.filter(|&(bytes, _)| bytes > real && (bytes >= VECTOR || !is_x86));
    // Whoever gets the address may use a wide vector. More alignment than that needs is mostly for the cache.
    let asked_for = used.accesses.escaped.filter(|_| used.alignment > VECTOR && real < 2 * VECTOR);
    Some((VariableFault::Aligned(used.alignment), relied_on.map(|(_, at)| at).or(asked_for)?))
}
