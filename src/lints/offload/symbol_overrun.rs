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
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -c -emit-llvm --cuda-host-only upload.hip -o upload.bc
    /// irlint upload.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the source and the device variable the same type, and take the length from the variable with `sizeof`.
    "offload-symbol-overrun", Warning, [Program(NEEDS, check)]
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
