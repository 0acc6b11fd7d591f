use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::Piece;
use crate::lints::Findings;
use crate::llvm::{Function, Global};
use crate::report::{Finding, Trace, quoted};
use crate::subject::Subject;

lint! {
    /// An AMDGPU kernel that needs more work-group memory (LDS) than its GPU has.
    ///
    /// A kernel pays for the `__shared__` variables of all the functions that it calls. One that
    /// reaches over 64 KiB of them is compiled to find out.
    ///
    /// ## Example
    ///
    /// `tile.ll`:
    /// ```llvm
    /// target triple = "amdgcn-amd-amdhsa"
    /// @tile = internal addrspace(3) global [20000 x float] poison
    /// define amdgpu_kernel void @multiply() "target-cpu"="gfx90a" {
    ///   store volatile float 0.0, ptr addrspace(3) @tile
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint tile.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Use smaller tiles, or move a variable to global memory.
    "backend-shared-memory", Error, [Module(check)]
}

const SHARED_ADDRESS_SPACE: u32 = 3;
const KERNEL_CONVENTION: u32 = 91;
/// What every GPU since gfx7 has.
const SAFE_BYTES: u64 = 64 << 10;

fn check(subject: &Subject, findings: &mut Findings) {
    if subject.triple().family != "amdgcn" || !subject.is_final() {
        return;
    }
    let is_shared = |global: &Global| global.address_space() == SHARED_ADDRESS_SPACE && global.is_emitted();
    let variables: Vec<_> = subject.module.globals().filter(is_shared).collect();
    if bytes(&variables) <= SAFE_BYTES {
        return;
    }
    let mut reached: FxHashMap<Function, Vec<Global>> = FxHashMap::default();
    for &variable in &variables {
        functions_reaching(variable)
            .into_iter()
            .for_each(|function| reached.entry(function).or_default().push(variable));
    }
    for kernel in
        subject.module.functions().filter(|function| function.calling_convention() == KERNEL_CONVENTION)
    {
        let Some(used) =
            reached.get(&kernel).filter(|used| bytes(used) > SAFE_BYTES && subject.is_live(*kernel))
        else {
            continue;
        };
        let mut globals = with_callees(kernel, |callee| reached.contains_key(&callee));
        globals.extend(used);
        let outcome = subject.backend.compile_one(Piece::Definitions { globals, with_assembly: false });
        let Some(reason) = outcome.rejection().filter(|reason| reason.contains("local memory")) else {
            continue;
        };
        let mut largest = used.clone();
        largest.sort_by_key(|variable| std::cmp::Reverse(variable.size()));
        let sizes: Vec<_> = largest
            .iter()
            .take(3)
            .map(|&variable| format!("{} ({} bytes)", quoted(&variable.name()), bytes(&[variable])))
            .collect();
        findings.add(
            Finding::new(format!("{} needs more work-group memory than its GPU has", quoted(&kernel.name())))
                .symbol(kernel.name())
                .at(subject.site_of(*kernel))
                .note(format!("the largest that it reaches: {}", sizes.join(", ")))
                .note(format!("LLVM: {reason}"))
                .fails_in([kernel.name()])
                .trace(Trace::Settled)
                .help("use smaller tiles, or move a variable to global memory"),
        );
    }
}

fn bytes(variables: &[Global]) -> u64 {
    variables.iter().filter_map(|variable| variable.size()).fold(0, u64::saturating_add)
}

/// The functions that use the variable, and all that call those.
fn functions_reaching(variable: Global) -> Vec<Function> {
    let (mut functions, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![*variable]);
    while let Some(value) = pending.pop() {
        for user in value.users() {
            let holder = user.as_instruction().and_then(|instruction| instruction.function());
            let next = holder.map_or(user, |function| **function);
            if user.as_global().is_none() && seen.insert(next) {
                functions.extend(holder);
                pending.push(next);
            }
        }
    }
    functions
}

fn with_callees<'m>(kernel: Function<'m>, is_wanted: impl Fn(Function<'m>) -> bool) -> Vec<Global<'m>> {
    let (mut all, mut seen, mut pending) = (Vec::new(), FxHashSet::from_iter([kernel]), vec![kernel]);
    while let Some(function) = pending.pop() {
        all.push(*function);
        let callees = function.instructions().filter_map(|call| call.callee());
        pending.extend(callees.filter(|&callee| is_wanted(callee) && seen.insert(callee)));
    }
    all
}
