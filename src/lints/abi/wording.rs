//! How the findings of this family name types, and show both sides.

use crate::analysis::abi::{
    AbiSignature, AbiType, CalleeRef, FunctionRef, Interface, Passing, Prototype, SourceLanguage,
};
use crate::link::Program;
use crate::link::abi::{CallMismatch, DefinedObject, Owner, VariableMismatch};
use crate::llvm::Location;
use crate::model::{BlameMethod, Finding, Position};

/// A function as one side of a call has it.
#[derive(Clone, Copy)]
pub(super) struct Spelling<'a> {
    interface: &'a Interface,
    prototype: Prototype,
    pub signature: &'a AbiSignature,
}

impl<'a> Spelling<'a> {
    /// The call's, then the definition's.
    pub fn of(pair: &CallMismatch<'a>) -> [Self; 2] {
        [(pair.caller, pair.call.prototype), (pair.callee.interface, pair.callee.item.prototype)].map(
            |(interface, prototype)| Self {
                interface,
                prototype,
                signature: interface.signature(&prototype),
            },
        )
    }

    fn source(self) -> Vec<&'a str> {
        let parts = self.interface.source_type(self.prototype.source_type).map(|ty| &ty.parts);
        parts.into_iter().flatten().map(|&part| self.interface.text(part)).collect()
    }

    pub fn number(self, value: usize) -> usize {
        self.signature.source_number(value)
    }

    pub fn argument_count(self) -> usize {
        self.signature.count_arguments(&self.signature.values)
    }

    pub fn follows_source(self) -> bool {
        self.interface.follows_source(&self.prototype)
    }

    /// Between backticks: in the source's words where they are known, and else in IR's.
    pub fn ty(self, value: usize) -> String {
        let source = self.source();
        let known = source
            .get(self.number(value))
            .filter(|&&part| part != "..." && (value == 0 || self.follows_source()));
        format!("`{}`", known.map_or_else(|| self.ir_type(value), |part| part.to_string()))
    }

    fn ir_type(self, value: usize) -> String {
        let own = &self.signature.values[value];
        match own.passing {
            Passing::Plain => format!("{}{}", own.ty, own.attributes),
            Passing::SignExtended => format!("{} signext{}", own.ty, own.attributes),
            Passing::ZeroExtended => format!("{} zeroext{}", own.ty, own.attributes),
            Passing::ByValue { .. } => format!("byval({})", own.ty),
            Passing::StructReturn { .. } => "ptr sret".to_owned(),
        }
    }

    pub fn returns(self) -> String {
        let is_void =
            self.signature.values[0].ty == AbiType::Void && self.signature.struct_return().is_none();
        if is_void { "nothing".to_owned() } else { self.ty(0) }
    }

    pub fn in_ir(self) -> String {
        let parameters = (1..self.signature.named_values().len()).map(|value| self.ir_type(value));
        let parameters = Vec::from_iter(parameters.chain(self.signature.fixed.map(|_| "...".to_owned())));
        let convention = if self.signature.convention == 0 {
            String::new()
        } else {
            format!("cc {} ", self.signature.convention)
        };
        format!("`{convention}{} ({})`", self.ir_type(0), parameters.join(", "))
    }

    /// None without debug information, and for a declaration that has no prototype.
    pub fn in_source(self) -> Option<String> {
        let source = self.source();
        let (result, parameters) =
            source.split_first().filter(|(_, parameters)| parameters.first() != Some(&"..."))?;
        if parameters.is_empty() && !self.follows_source() {
            return None;
        }
        Some(match self.interface.options.language {
            SourceLanguage::Rust => {
                format!("`fn({}) -> {}`", parameters.join(", "), result.replace("void", "()"))
            }
            _ => format!(
                "`{result} ({})`",
                if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") }
            ),
        })
    }

    pub fn is_alike_in_source(self, other: Self) -> bool {
        self.in_source().is_some_and(|own| Some(own) == other.in_source())
    }

    pub fn whole(self) -> String {
        self.in_source().unwrap_or_else(|| self.in_ir())
    }

    fn position(self) -> Option<Position> {
        self.interface.site(self.prototype.spot).position
    }
}

pub(super) fn location(location: &Location) -> String {
    match location {
        Location::Register(register) => format!("in {}", register.name),
        Location::Stack(offset) => format!("at byte {offset} of the stack"),
    }
}

/// Points at the definition, or names its file where no line is known.
fn with_definition(
    finding: Finding,
    program: &Program,
    unit: usize,
    position: Option<Position>,
    how: &str,
) -> Finding {
    match position {
        Some(_) => finding.related(position, format!("it is defined here{how}")),
        None => finding.note(format!("it is defined in {}{how}", program.units[unit].source.origin())),
    }
}

/// A finding at the call, which shows both signatures.
pub(super) fn at_call(program: &Program, pair: &CallMismatch, message: String) -> Finding {
    let [call, callee] = Spelling::of(pair);
    // Types of one name may have two layouts.
    let is_alike = call.is_alike_in_source(callee);
    let shown = |side: Spelling| {
        if is_alike { format!("{}, which is {} in IR", side.whole(), side.in_ir()) } else { side.whole() }
    };
    let finding = Finding::new(message).symbol(pair.symbol()).at(pair.caller.site(pair.call.spot));
    let finding = with_definition(
        finding,
        program,
        pair.callee.unit,
        callee.position(),
        &format!(" as {}", shown(callee)),
    );
    let finding = match call.position().filter(|_| call.in_source().is_some() && !pair.is_copy) {
        Some(position) => finding.related(Some(position), format!("it is declared here as {}", shown(call))),
        None => finding.note(format!(
            "this {} it as {}",
            if pair.is_copy { "file has" } else { "call takes" },
            shown(call)
        )),
    };
    // Only within a module can a pass have made the two differ.
    let may_be_new =
        matches!(pair.call.callee, CalleeRef::Function(FunctionRef::Own(_))) && !pair.call.is_in_input;
    finding.blame_by(if may_be_new { BlameMethod::Relint } else { BlameMethod::Known })
}

/// A variable's type in the source's words, between backticks.
pub(super) fn defined_type(owner: &Owner) -> Option<String> {
    let DefinedObject::Variable(variable) = owner.object else { return None };
    Some(format!(
        "`{}`",
        owner.interface.text(*owner.interface.source_type(variable.source_type)?.parts.first()?)
    ))
}

pub(super) fn with_owner(finding: Finding, program: &Program, owner: &Owner) -> Finding {
    let spot = match owner.object {
        DefinedObject::Function(function) => Some(function.prototype.spot),
        DefinedObject::Variable(variable) => Some(variable.spot),
        DefinedObject::Native(_) => None,
    };
    let position = spot.and_then(|spot| owner.interface.site(spot).position);
    let how = defined_type(owner).map(|ty| format!(" as {ty}")).unwrap_or_default();
    with_definition(finding, program, owner.unit, position, &how).blame_by(BlameMethod::Known)
}

/// A finding at the access, which shows the definition.
pub(super) fn at_access(program: &Program, mismatch: &VariableMismatch, message: String) -> Finding {
    let finding =
        Finding::new(message).symbol(mismatch.symbol()).at(mismatch.user.interface.site(mismatch.spot));
    with_owner(finding, program, &mismatch.owner)
}

pub(super) const ONE_HEADER: &str = "in a header that both files include";
