use rustc_hash::FxHashMap;

use super::wording::{CallFindings, was_judged};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::{shown, source_name};
use crate::link::Program;
use crate::link::offload::{EntryId, NEEDS, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A CUDA or HIP launch that asks for more dynamic shared memory than its kernel may have.
    ///
    /// On NVIDIA's GPUs, a kernel's static and dynamic shared memory together are at most 48 KiB, unless the host
    /// raises the kernel's limit first. The kernel does not run, and `cudaGetLastError` gives
    /// `cudaErrorInvalidValue`. AMD's GPUs before gfx950 have 64 KiB, and no way to raise that.
    ///
    /// A `cudaFuncSetAttribute` counts wherever it is among the inputs. If its kernel is not a constant, it counts
    /// for every kernel.
    ///
    /// ## Example
    ///
    /// `sort.cu`:
    /// ```c
    /// struct dim3 { unsigned x, y, z; };
    /// extern "C" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
    /// extern "C" int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
    /// extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    /// __attribute__((global)) void sort(int *keys) { *keys = 0; }
    /// void start(int *keys) { sort<<<dim3{1, 1, 1}, dim3{256, 1, 1}, 64 * 1024>>>(keys); }
    /// ```
    /// ```sh
    /// touch empty
    /// clang --offload-arch=sm_80 -nogpulib -nogpuinc -g -w -O2 -c -emit-llvm --cuda-host-only \
    ///   -Xclang -fcuda-include-gpubinary -Xclang empty sort.cu -o sort.bc
    /// irlint sort.bc
    /// ```
    /// ```text
    /// sort.cu:6:29: warning: a launch of `sort(int*)` asks for 65536 bytes of dynamic shared memory, but may have only 49152 [offload-dynamic-shared-memory]
    ///   |
    /// 6 | void start(int *keys) { sort<<<dim3{1, 1, 1}, dim3{256, 1, 1}, 64 * 1024>>>(keys); }
    ///   |                             ^^^
    ///   |
    ///   = note: in `start(int*)`, in sort.bc
    ///   = help: before the launch, call `cudaFuncSetAttribute((const void *)sort, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536)`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The kernel does not run, and nothing is printed. A program that asks `cudaGetLastError` gets this
    /// text:
    /// ```text
    /// invalid argument
    /// ```
    ///
    /// ## Fix
    ///
    /// Call `cudaFuncSetAttribute` with `cudaFuncAttributeMaxDynamicSharedMemorySize` before the launch, or use
    /// a smaller tile.
    ///
    /// ```diff
    /// -void start(int *keys) { sort<<<dim3{1, 1, 1}, dim3{256, 1, 1}, 64 * 1024>>>(keys); }
    /// +void start(int *keys) { sort<<<dim3{1, 1, 1}, dim3{256, 1, 1}, 48 * 1024>>>(keys); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - NVIDIA's `cuda_runtime_api.h`, on `cudaFuncSetAttribute`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-dynamic-shared-memory", Warning, [Offload(NEEDS, check)]
}

const NVIDIA_BYTES: u64 = 48 << 10;
const AMD_BYTES: u64 = 64 << 10;

fn check(program: &Program, findings: &mut ProgramFindings) {
    let (offload, mut findings) = (program.offload(), CallFindings::new(findings));
    let (opt_ins, mut static_bytes) = (opt_ins(offload), FxHashMap::default());
    for (unit, launch, kernel) in
        offload.launches().filter(|(_, launch, _)| !was_judged(program, &[&launch.kernel]))
    {
        let Some(bytes) = launch.shared_bytes.filter(|&bytes| bytes > 0) else { continue };
        let entry = offload.entry(kernel);
        let is_cuda = entry.model == OffloadKind::Cuda;
        if !is_cuda && !has_only_small_gpus(offload, kernel) {
            continue;
        }
        let fixed = *static_bytes.entry(kernel).or_insert_with(|| {
            offload.device_symbols(kernel).map(|(image, node)| image.shared_bytes(node)).min().unwrap_or(0)
        });
        let raised = [None, Some(entry.name.as_str())]
            .iter()
            .filter_map(|key| opt_ins.get(key))
            .max()
            .filter(|_| is_cuda);
        let usual = if is_cuda { NVIDIA_BYTES } else { AMD_BYTES }.saturating_sub(fixed);
        let allowed = raised.map_or(usual, |&raised| raised.max(usual));
        if bytes <= allowed {
            continue;
        }
        let mut finding = Finding::new(format!(
            "a launch of {} asks for {bytes} bytes of dynamic shared memory, but may have only {allowed}",
            shown(&entry.name)
        ));
        finding.notes.extend(
            (fixed > 0 && raised.is_none()).then(|| format!("its static shared memory takes {fixed} bytes")),
        );
        finding
            .notes
            .extend(raised.map(|_| "that is the most that `cudaFuncSetAttribute` allows it".to_owned()));
        let help = match is_cuda {
            true => format!(
                "before the launch, call `cudaFuncSetAttribute((const void *){}, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes})`",
                as_expression(&source_name(&entry.name))
            ),
            false => "use a smaller tile".to_owned(),
        };
        findings.add(unit, &launch.origin, finding.symbol(&entry.name).help(help));
    }
}

/// The highest limit that is set for the kernel of each name, and under None for kernels that are not known.
fn opt_ins<'a>(offload: &OffloadProgram<'a>) -> FxHashMap<Option<&'a str>, u64> {
    let mut limits = FxHashMap::default();
    for (unit, calls) in offload.runtime_calls() {
        for opt_in in &calls.opt_ins {
            let kernel = opt_in.kernel.as_ref().and_then(|kernel| offload.entry_of(unit, kernel));
            let limit = limits.entry(kernel.map(|kernel| offload.entry(kernel).name.as_str())).or_default();
            *limit = opt_in.bytes.unwrap_or(u64::MAX).max(*limit);
        }
    }
    limits
}

fn has_only_small_gpus(offload: &OffloadProgram, kernel: EntryId) -> bool {
    let families = ["gfx7", "gfx8", "gfx90", "gfx94", "gfx10", "gfx11", "gfx120"];
    let is_small = |name: &str| families.iter().any(|family| name.starts_with(family));
    offload.device_symbols(kernel).map(|(image, _)| is_small(&image.name)).min() == Some(true)
}

/// A demangled function, without its parameters and the result type of a template.
fn as_expression(signature: &str) -> String {
    let signature = signature.replace("(anonymous namespace)::", "");
    let mut depth = 0;
    let opens_parameters = |mark| {
        depth += i32::from(mark == ')') - i32::from(mark == '(');
        depth == 0
    };
    let end = if signature.ends_with(')') { signature.rfind(opens_parameters) } else { None };
    signature[..end.unwrap_or(signature.len())].trim_start_matches("void ").to_owned()
}
