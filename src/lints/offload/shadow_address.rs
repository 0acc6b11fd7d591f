use super::wording::{CallFindings, was_judged};
use crate::facts::offload::entry::{EntryKind, OffloadKind};
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::{EntryId, NEEDS, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// The host passes the address of a `__device__` or `__constant__` variable to a kernel.
    ///
    /// In host code, such a variable's name stands for its shadow, which is in the host's memory and holds none of
    /// the data. A kernel that follows the pointer fails with `cudaErrorIllegalAddress`, "an illegal memory access
    /// was encountered". A `__managed__` variable has one address on both sides, and is not reported.
    ///
    /// ## Example
    ///
    /// `step.hip`:
    /// ```c
    /// struct dim3 { unsigned x, y, z; };
    /// extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
    /// extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    /// __attribute__((device)) float state[64];
    /// __attribute__((global)) void step(float *cells) { *cells += 1; }
    /// void start() { step<<<dim3{1, 1, 1}, dim3{1, 1, 1}>>>(state); }
    /// ```
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -g -c -emit-llvm --cuda-host-only step.hip -o step.bc
    /// irlint step.bc
    /// ```
    /// ```text
    /// step.hip:6:20: warning: `step(float*)` is given the host's address of the device variable `state` [offload-shadow-address]
    ///   |
    /// 6 | void start() { step<<<dim3{1, 1, 1}, dim3{1, 1, 1}>>>(state); }
    ///   |                    ^^^
    ///   |
    ///  ::: step.hip:4:1
    ///   |
    /// 4 | __attribute__((device)) float state[64];
    ///   | ---------------------------------------- the variable
    ///   |
    ///   = note: in `start()`, in step.bc
    ///   = help: pass what `hipGetSymbolAddress` gives, or let the kernel name the variable
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// With CUDA, the next call that waits for the kernel fails with this text:
    /// ```text
    /// an illegal memory access was encountered
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass what `cudaGetSymbolAddress` or `hipGetSymbolAddress` gives, or let the kernel name the variable.
    ///
    /// ```diff
    /// -__attribute__((global)) void step(float *cells) { *cells += 1; }
    /// -void start() { step<<<dim3{1, 1, 1}, dim3{1, 1, 1}>>>(state); }
    /// +__attribute__((global)) void step() { *state += 1; }
    /// +void start() { step<<<dim3{1, 1, 1}, dim3{1, 1, 1}>>>(); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - NVIDIA's `driver_types.h`, on `cudaErrorIllegalAddress`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-shadow-address", Warning, [Offload(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let (offload, mut findings) = (program.offload(), CallFindings::new(findings));
    for (unit, launch, kernel) in offload.launches() {
        for address in
            launch.addresses.iter().filter(|it| !was_judged(program, &[&launch.kernel, &it.object]))
        {
            let Some(variable) = offload.entry_of(unit, &address.object).map(|id| offload.entry(id)) else {
                continue;
            };
            let is_passed = address
                .place
                .is_none_or(|(index, offset)| offset + 8 <= parameter_bytes(offload, kernel, index));
            if variable.kind != EntryKind::Variable || !is_passed {
                continue;
            }
            let runtime = if variable.model == OffloadKind::Hip { "hip" } else { "cuda" };
            let message = format!(
                "{} is given the host's address of the device variable {}",
                shown(&offload.entry(kernel).name),
                shown(&variable.name)
            );
            let finding = Finding::new(message)
                .symbol(&variable.name)
                .related(variable.position.clone(), "the variable")
                .help(format!(
                    "pass what `{runtime}GetSymbolAddress` gives, or let the kernel name the variable"
                ));
            findings.add(unit, &launch.origin, finding);
        }
    }
}

/// Zero if there is no such parameter, or neither side shows it.
fn parameter_bytes(offload: &OffloadProgram, kernel: EntryId, index: usize) -> u64 {
    let on_host = offload.entry_use(kernel).and_then(|uses| uses.parameters.get(index)?.as_ref());
    let on_device = || {
        offload
            .device_symbols(kernel)
            .find_map(|(image, node)| image.symbol(node).interface.as_ref()?.parameters.get(index))
    };
    on_host.or_else(on_device).map_or(0, |layout| layout.bytes)
}
