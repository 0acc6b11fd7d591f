//! Which calls surely come back, and which have no effect. Before the passes, few functions are marked
//! with either, and many that never return are not marked so.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ModuleContext;
use crate::llvm::{Attribute, Function, Instruction, Intrinsic, Opcode, Value};

pub struct Callees<'c, 'm> {
    pub(super) cx: &'c ModuleContext<'m>,
    /// Whether the C library's functions count. In optimised code, a `printf` before an `unreachable`
    /// is as a rule the rest of a macro for what cannot happen.
    trusts_library: bool,
    known: RefCell<FxHashMap<(Function<'m>, Property), bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Property {
    Returns,
    HasNoEffect,
}

/// How far calls are followed.
const DEEPEST: usize = 4;

impl<'c, 'm> Callees<'c, 'm> {
    pub fn new(cx: &'c ModuleContext<'m>, trusts_library: bool) -> Self {
        Self { cx, trusts_library, known: RefCell::default() }
    }

    /// For any instruction. Assembly or a volatile access may stop or reset the machine.
    pub fn comes_back(&self, instruction: Instruction<'m>) -> bool {
        self.comes_back_at(instruction, 0)
    }

    pub fn always_returns(&self, function: Function<'m>) -> bool {
        self.returns_at(function, 0)
    }

    /// Whether the instruction changes nothing but, at most, which block comes next.
    pub(super) fn has_no_effect(&self, instruction: Instruction<'m>) -> bool {
        self.has_no_effect_at(instruction, 0)
    }

    fn comes_back_at(&self, instruction: Instruction<'m>, depth: usize) -> bool {
        match instruction.called() {
            Some(_) if instruction.has(Attribute::NoReturn) => false,
            Some(called) => called.as_function().is_some_and(|callee| self.returns_at(callee, depth)),
            None => !instruction.is_volatile(),
        }
    }

    fn returns_at(&self, function: Function<'m>, depth: usize) -> bool {
        if function.has(Attribute::NoReturn) || function.has(Attribute::WillReturn) {
            return !function.has(Attribute::NoReturn);
        }
        if function.is_declaration() {
            return self.trusts_library && self.is_plain_library_function(function);
        }
        self.body_has(function, Property::Returns, depth, || {
            let goes_on = |it: Instruction<'m>| {
                it.opcode() != Opcode::LLVMUnreachable && self.comes_back_at(it, depth + 1)
            };
            !may_loop(function) && function.instructions().all(goes_on)
        })
    }

    /// LLVM knows `exit` and `execv` too, and does not say of the others that they return.
    fn is_plain_library_function(&self, function: Function<'m>) -> bool {
        const STEMS: [&str; 8] = ["printf", "put", "write", "flush", "perror", "free", "mem", "str"];
        self.cx.library().knows(function) && STEMS.iter().any(|stem| function.name().contains(stem))
    }

    fn has_no_effect_at(&self, instruction: Instruction<'m>, depth: usize) -> bool {
        match instruction.opcode() {
            Opcode::LLVMBr | Opcode::LLVMSwitch | Opcode::LLVMRet => true,
            _ if !instruction.has_side_effects() => true,
            _ if matches!(instruction.intrinsic(), Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
            Opcode::LLVMCall => instruction.callee().is_some_and(|callee| {
                let is_own_store = |it: Instruction| {
                    it.opcode() == Opcode::LLVMStore
                        && !it.is_volatile()
                        && it.operand(1).is_some_and(Value::is_alloca)
                };
                self.body_has(callee, Property::HasNoEffect, depth, || {
                    callee.instructions().all(|it| is_own_store(it) || self.has_no_effect_at(it, depth + 1))
                })
            }),
            _ => false,
        }
    }

    fn body_has(
        &self,
        function: Function<'m>,
        property: Property,
        depth: usize,
        check: impl Fn() -> bool,
    ) -> bool {
        if let Some(&known) = self.known.borrow().get(&(function, property)) {
            return known;
        }
        let holds = depth < DEEPEST && !function.is_declaration() && !function.is_interposable() && check();
        self.known.borrow_mut().insert((function, property), holds);
        holds
    }
}

/// Whether some branch goes up in the function's own order of blocks.
fn may_loop(function: Function) -> bool {
    let mut seen = FxHashSet::default();
    function.blocks().any(|block| seen.insert(block) && block.successors().any(|next| seen.contains(&next)))
}
