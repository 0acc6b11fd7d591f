use rustc_hash::FxHashMap;

use crate::analysis::{CallGraph, HostBackend, ModuleContext, holders, walk};
use crate::backend::{Backend, Extract};
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::llvm::{Diagnostic, Function, Global, Topic};
use crate::model::{BlameMethod, Finding};

lint! {
    /// An AMDGPU kernel that needs more work-group memory (LDS) than its GPU has.
    ///
    /// The backend stops the compile, and names none of the variables. A kernel pays for the `__shared__`
    /// variables of all the functions that it calls, so the cause may be far from it.
    ///
    /// A kernel that reaches over 64 KiB of them is compiled to find out.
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
    /// ```text
    /// tile.ll: error: `multiply` needs more work-group memory than its GPU has [backend-shared-memory]
    ///  |
    ///  = note: in `multiply`
    ///  = note: the largest that it reaches: `tile` (80000 bytes)
    ///  = note: LLVM: <unknown>:0:0: local memory (80000) exceeds limit (65536) in function 'multiply'
    ///  = help: use smaller tiles, or move a variable to global memory
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc tile.ll
    /// ```
    /// ```text
    /// local memory (80000) exceeds limit (65536)
    /// ```
    ///
    /// ## Fix
    ///
    /// Use smaller tiles, or move a variable to global memory.
    ///
    /// ```diff
    /// -@tile = internal addrspace(3) global [20000 x float] poison
    /// +@tile = internal addrspace(3) global [16000 x float] poison
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`AMDGPUAsmPrinter.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/AMDGPU/AMDGPUAsmPrinter.cpp), which checks the limit
    "backend-shared-memory", Error, [Suspicion(Topic::LocalMemory, check)]
}

const SHARED_ADDRESS_SPACE: u32 = 3;

/// What every GPU since gfx7 has.
const SAFE_BYTES: u64 = 64 << 10;

fn check(cx: &ModuleContext, findings: &mut Findings) {
    if cx.triple().intrinsic_prefix == "amdgcn" {
        check_kernels(cx, findings);
    }
}

#[inline(never)]
fn check_kernels(cx: &ModuleContext, findings: &mut Findings) {
    let is_shared = |global: &Global| global.address_space() == SHARED_ADDRESS_SPACE && global.is_emitted();
    let variables: Vec<_> = cx.module.globals().filter(is_shared).collect();
    if bytes(&variables) <= SAFE_BYTES {
        return;
    }
    let mut reached: FxHashMap<Function, Vec<Global>> = FxHashMap::default();
    for &variable in &variables {
        for function in walk(functions_using(variable), |function| functions_using(*function)) {
            reached.entry(function).or_default().push(variable);
        }
    }
    for kernel in cx.module.functions().filter(|function| function.is_kernel()) {
        let Some(used) = reached.get(&kernel).filter(|used| bytes(used) > SAFE_BYTES && cx.is_live(*kernel))
        else {
            continue;
        };
        let callees = |function| {
            cx.get::<CallGraph>().callees(function).into_iter().filter(|callee| reached.contains_key(callee))
        };
        let globals = walk([kernel], callees).map(|function| *function).chain(used.iter().copied()).collect();
        let is_too_much = |reason: &Diagnostic| reason.mentions(Topic::LocalMemory);
        let mut reason = None;
        if !matches!(cx.compilation.host_backend, HostBackend::Follows) {
            let extract = Extract::Definitions { globals, with_assembly: false };
            reason = Backend::of(cx).rejection_if(extract, is_too_much);
            if reason.is_none() {
                continue;
            }
        }
        let mut largest = used.clone();
        largest.sort_by_key(|variable| std::cmp::Reverse(variable.size()));
        let sizes: Vec<_> = largest
            .iter()
            .take(3)
            .map(|&variable| format!("{} ({} bytes)", quoted(&variable.name()), bytes(&[variable])))
            .collect();
        let mut finding =
            Finding::new(format!("{} needs more work-group memory than its GPU has", quoted(&kernel.name())))
                .symbol(kernel.name())
                .at(cx.site_of(*kernel))
                .note(format!("the largest that it reaches: {}", sizes.join(", ")))
                .fails_in([kernel.name()])
                .blame_by(BlameMethod::Known)
                .help("use smaller tiles, or move a variable to global memory");
        finding.notes.extend(reason.map(|reason| format!("LLVM: {reason}")));
        findings.add(finding);
    }
}

fn bytes(variables: &[Global]) -> u64 {
    variables.iter().filter_map(|variable| variable.size()).fold(0, u64::saturating_add)
}

fn functions_using(global: Global<'_>) -> impl Iterator<Item = Function<'_>> {
    holders(*global).filter_map(|holder| holder.as_function())
}
