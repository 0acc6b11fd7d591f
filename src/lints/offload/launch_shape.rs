use super::wording::{CallFindings, was_judged};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::shown;
use crate::facts::offload::runtime_calls::KernelLaunch;
use crate::link::Program;
use crate::link::offload::{EntryId, NEEDS, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A CUDA or HIP launch whose constant shape is beyond the kernel's `__launch_bounds__` or beyond any GPU.
    ///
    /// The kernel does not run. A launch returns nothing, so the program goes on with old data unless it asks
    /// `cudaGetLastError`. That gives `cudaErrorInvalidValue` for the bounds, and `cudaErrorInvalidConfiguration`
    /// for the hardware.
    ///
    /// A block has at most 1,024 threads. On NVIDIA's GPUs, a block's z is at most 64, a grid's x is below 2^31,
    /// and its y and z are at most 65,535.
    ///
    /// ## Example
    ///
    /// `fill.hip`:
    /// ```c
    /// struct dim3 { unsigned x, y, z; };
    /// extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
    /// extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    /// __attribute__((global)) void fill(float *cells) { *cells = 1; }
    /// void start(float *cells) { fill<<<dim3{1, 1, 1}, dim3{64, 32, 1}>>>(cells); }
    /// ```
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -g -O2 -c -emit-llvm --cuda-host-only fill.hip -o fill.bc
    /// irlint fill.bc
    /// ```
    /// ```text
    /// fill.hip:5:32: warning: `fill(float*)` is launched with 2048 threads in a block, but a GPU has at most 1024 [offload-launch-shape]
    ///   |
    /// 5 | void start(float *cells) { fill<<<dim3{1, 1, 1}, dim3{64, 32, 1}>>>(cells); }
    ///   |                                ^^^
    ///   |
    ///   = note: in `start(float*)`, in fill.bc
    ///   = help: launch more blocks, with at most 1024 threads in each
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The kernel does not run, and nothing is printed. With CUDA, a program that asks `cudaGetLastError`
    /// gets this text:
    /// ```text
    /// invalid configuration argument
    /// ```
    ///
    /// ## Fix
    ///
    /// Launch more blocks with fewer threads in each, or raise the kernel's `__launch_bounds__`.
    ///
    /// ```diff
    /// -void start(float *cells) { fill<<<dim3{1, 1, 1}, dim3{64, 32, 1}>>>(cells); }
    /// +void start(float *cells) { fill<<<dim3{1, 2, 1}, dim3{64, 16, 1}>>>(cells); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - NVIDIA's `driver_types.h`, on `cudaErrorInvalidConfiguration`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-launch-shape", Warning, [Offload(NEEDS, check)]
}

const MOST_THREADS: u64 = 1024;

fn check(program: &Program, findings: &mut ProgramFindings) {
    let (offload, mut findings) = (program.offload(), CallFindings::new(findings));
    for (unit, launch, kernel) in
        offload.launches().filter(|(_, launch, _)| !was_judged(program, &[&launch.kernel]))
    {
        let Some((problem, help)) = problem(offload, launch, kernel) else { continue };
        let name = &offload.entry(kernel).name;
        let finding =
            Finding::new(format!("{} is launched with {problem}", shown(name))).symbol(name).help(help);
        findings.add(unit, &launch.origin, finding);
    }
}

fn problem(offload: &OffloadProgram, launch: &KernelLaunch, kernel: EntryId) -> Option<(String, String)> {
    let threads = launch.block.iter().map(|side| side.map_or(1, u64::from)).fold(1, u64::saturating_mul);
    let count = format!(
        "{}{threads} threads in a block",
        if launch.block.contains(&None) { "at least " } else { "" }
    );
    if threads > MOST_THREADS {
        let help = format!("launch more blocks, with at most {MOST_THREADS} threads in each");
        return Some((format!("{count}, but a GPU has at most {MOST_THREADS}"), help));
    }
    // Bounds that differ between processors mean that the host chooses a shape for each.
    let bounds = offload
        .device_symbols(kernel)
        .map(|(image, node)| image.symbol(node).interface.as_ref()?.most_threads);
    let bound = bounds.collect::<Option<Vec<_>>>().and_then(|bounds| bounds.into_iter().max());
    if let Some(bound) = bound.filter(|&bound| threads > bound) {
        let help = format!(
            "launch at most {bound} threads in a block, or give the kernel `__launch_bounds__({threads})`"
        );
        return Some((format!("{count}, but is compiled for at most {bound}"), help));
    }
    let sides = [
        ("block", "z", launch.block[2], 64),
        ("grid", "x", launch.grid[0], i32::MAX as u32),
        ("grid", "y", launch.grid[1], 65535),
        ("grid", "z", launch.grid[2], 65535),
    ];
    let (shape, axis, side, most) = sides.into_iter().find(|&(.., side, most)| side > Some(most))?;
    let help =
        if axis == "x" { "launch fewer blocks, and loop in the kernel" } else { "make x the long side" };
    let problem = format!("a {shape} whose {axis} is {}, but a GPU has at most {most}", side?);
    (offload.entry(kernel).model == OffloadKind::Cuda).then(|| (problem, help.to_owned()))
}
