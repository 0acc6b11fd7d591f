//! What is known of a value, on every path to its use.

use crate::llvm::{Instruction, Opcode, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Known<'m> {
    pub form: Form<'m>,
    /// Whether it comes from another function, so that only inlining would bring it here.
    pub is_imported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form<'m> {
    /// An integer, or a pointer that was made of one. Null is 0.
    Number(Number),
    /// This far from a value of which nothing more is known. The offset is None if it varies.
    Offset(Value<'m>, Option<Number>),
    /// A member or an element of what is at the null pointer.
    NearNull,
    /// With the variable that nothing has set, if it comes from one.
    Undefined(Option<Value<'m>>),
    /// A variable that is unset if `branch` went straight to the block with the index `join`.
    HalfSet { variable: Value<'m>, branch: Instruction<'m>, join: usize },
}

/// Sign-extended from its own width.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    Exact(i64),
    /// It goes in equal steps through the rounds of the loop whose header has this index.
    Counted {
        first: i64,
        last: i64,
        header: usize,
    },
}

impl<'m> Known<'m> {
    pub fn own(form: Form<'m>) -> Self {
        Self { form, is_imported: false }
    }

    /// Nothing is known of it but that it equals itself.
    pub fn opaque(value: Value<'m>) -> Self {
        Self::own(Form::Offset(value, Some(Number::Exact(0))))
    }

    pub fn integer(value: i64) -> Self {
        Self::own(Form::Number(Number::Exact(value)))
    }

    pub fn number(self) -> Option<Number> {
        if let Form::Number(number) = self.form { Some(number) } else { None }
    }

    pub fn exact(self) -> Option<i64> {
        if let Form::Number(Number::Exact(value)) = self.form { Some(value) } else { None }
    }

    pub fn base(self) -> Option<Value<'m>> {
        if let Form::Offset(base, _) = self.form { Some(base) } else { None }
    }

    pub fn base_and_offset(self) -> Option<(Value<'m>, i64)> {
        let Form::Offset(base, Some(Number::Exact(offset))) = self.form else { return None };
        Some((base, offset))
    }

    pub fn is_undefined(self) -> bool {
        matches!(self.form, Form::Undefined(_) | Form::HalfSet { .. })
    }

    /// For a value that was worked out from `other` too.
    pub fn using(self, other: Self) -> Self {
        Self { is_imported: self.is_imported || other.is_imported, ..self }
    }
}

impl Number {
    /// `change` must keep equal steps equal.
    pub fn map(self, change: impl Fn(i64) -> Option<i64>) -> Option<Self> {
        Some(match self {
            Self::Exact(value) => Self::Exact(change(value)?),
            Self::Counted { first, last, header } => {
                Self::Counted { first: change(first)?, last: change(last)?, header }
            }
        })
    }

    pub fn add(self, other: Self) -> Option<Self> {
        match (self, other) {
            (number, Self::Exact(term)) | (Self::Exact(term), number) => {
                number.map(|value| value.checked_add(term))
            }
            _ => None,
        }
    }

    /// None if it does not fit in this many bits, with its sign.
    pub fn within(self, bits: u32) -> Option<Self> {
        self.map(|value| (sign_extend(value, bits) == value).then_some(value))
    }
}

/// From the lowest 1 to 64 bits.
pub(super) fn sign_extend(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

pub(super) fn zero_extend(value: i64, bits: u32) -> u64 {
    (value as u64) << (64 - bits) >> (64 - bits)
}

/// The result of a binary operator on integers of 1 to 64 bits. None if it has none.
///
/// LLVM's own folder would add its constants to the host's context, and costs several times as much.
pub(super) fn fold(opcode: Opcode, left: i64, right: i64, bits: u32) -> Option<i64> {
    use Opcode::*;
    let [dividend, unsigned] = [left, right].map(|value| zero_extend(value, bits));
    let amount = (unsigned < u64::from(bits)).then_some(unsigned);
    let result = match opcode {
        LLVMAdd => left.wrapping_add(right),
        LLVMSub => left.wrapping_sub(right),
        LLVMMul => left.wrapping_mul(right),
        LLVMAnd => left & right,
        LLVMOr => left | right,
        LLVMXor => left ^ right,
        LLVMShl => left << amount?,
        LLVMLShr => (dividend >> amount?) as i64,
        LLVMAShr => left >> amount?,
        LLVMUDiv => dividend.checked_div(unsigned)? as i64,
        LLVMURem => dividend.checked_rem(unsigned)? as i64,
        LLVMSDiv => left.checked_div(right)?,
        LLVMSRem => left.checked_rem(right)?,
        _ => return None,
    };
    Some(sign_extend(result, bits))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn folds_as_the_machine_computes(left: i8, right in prop_oneof![any::<i8>(), -1..9i8]) {
            use Opcode::*;
            let (dividend, unsigned) = (left as u8, right as u8);
            let results = [
                (LLVMAdd, Some(left.wrapping_add(right))),
                (LLVMSub, Some(left.wrapping_sub(right))),
                (LLVMMul, Some(left.wrapping_mul(right))),
                (LLVMAnd, Some(left & right)),
                (LLVMOr, Some(left | right)),
                (LLVMXor, Some(left ^ right)),
                (LLVMShl, left.checked_shl(unsigned.into())),
                (LLVMLShr, dividend.checked_shr(unsigned.into()).map(|it| it as i8)),
                (LLVMAShr, left.checked_shr(unsigned.into())),
                (LLVMUDiv, dividend.checked_div(unsigned).map(|it| it as i8)),
                (LLVMURem, dividend.checked_rem(unsigned).map(|it| it as i8)),
                (LLVMSDiv, (right != 0).then(|| left.wrapping_div(right))),
                (LLVMSRem, (right != 0).then(|| left.wrapping_rem(right))),
            ];
            for (opcode, result) in results {
                prop_assert_eq!(fold(opcode, left.into(), right.into(), 8), result.map(i64::from));
            }
        }
    }
}
