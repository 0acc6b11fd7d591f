use super::wording::{CallFindings, was_judged};
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::NEEDS;
use crate::lints::{ProgramFindings, bytes};
use crate::model::Finding;

lint! {
    /// A `cudaMemcpyToSymbol`, or one of its kin in CUDA or HIP, that runs past the end of its variable.
    ///
    /// The runtime copies nothing, and returns `cudaErrorInvalidValue`. If the program does not look at that,
    /// its kernels read the variable's old content.
    ///
    /// ## Example
    ///
    /// `upload.hip`:
    /// ```c
    /// extern "C" int hipMemcpyToSymbol(const void *, const void *, unsigned long, unsigned long = 0, int = 1);
    /// __attribute__((constant)) float weights[4];
    /// void upload(const double *values) { hipMemcpyToSymbol(weights, values, 4 * sizeof *values); }
    /// ```
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -g -c -emit-llvm --cuda-host-only upload.hip -o upload.bc
    /// irlint upload.bc
    /// ```
    /// ```text
    /// upload.hip:3:37: warning: `hipMemcpyToSymbol` copies 32 bytes, but `weights` has only 16 [offload-symbol-overrun]
    ///   |
    /// 3 | void upload(const double *values) { hipMemcpyToSymbol(weights, values, 4 * sizeof *values); }
    ///   |                                     ^^^^^^^^^^^^^^^^^
    ///   |
    ///  ::: upload.hip:2:1
    ///   |
    /// 2 | __attribute__((constant)) float weights[4];
    ///   | ------------------------------------------- the variable
    ///   |
    ///   = note: in `upload(double const*)`, in upload.bc
    ///   = help: give both ends of the copy the same type, and take its length from the variable with `sizeof`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is copied, and nothing is printed. With CUDA, a program that looks at the result gets this
    /// text:
    /// ```text
    /// invalid argument
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the source and the device variable the same type, and take the length from the variable with `sizeof`.
    ///
    /// ```diff
    /// -void upload(const double *values) { hipMemcpyToSymbol(weights, values, 4 * sizeof *values); }
    /// +void upload(const float *values) { hipMemcpyToSymbol(weights, values, sizeof weights); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - NVIDIA's `driver_types.h`, on `cudaErrorInvalidValue`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-symbol-overrun", Warning, [Offload(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let (offload, mut findings) = (program.offload(), CallFindings::new(findings));
    for (unit, call, id) in
        offload.symbol_calls().filter(|(_, call, _)| !was_judged(program, &[&call.symbol.object]))
    {
        let entry = offload.entry(id);
        // Where the two sides differ, that is the finding.
        let on_devices = offload.device_symbols(id).filter_map(|(image, node)| image.symbol(node).size);
        let Some((length, size)) = call.bytes.zip(on_devices.chain(entry.size).max()) else { continue };
        if call.end() <= Some(size) {
            continue;
        }
        let start = call.offset.filter(|&offset| offset > 0).map(|offset| format!(" at offset {offset}"));
        let message = format!(
            "`{}` copies {}{}, but {} has only {size}",
            call.function,
            bytes(length),
            start.unwrap_or_default(),
            shown(&entry.name)
        );
        let finding = Finding::new(message)
            .symbol(&entry.name)
            .related(entry.position.clone(), "the variable")
            .help("give both ends of the copy the same type, and take its length from the variable with `sizeof`");
        findings.add(unit, &call.origin, finding);
    }
}
