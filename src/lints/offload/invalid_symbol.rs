use super::wording::{CallFindings, was_judged};
use crate::facts::offload::names::shown;
use crate::facts::offload::runtime_calls::{HostObject, SymbolCall};
use crate::link::Program;
use crate::link::offload::{NEEDS, OffloadProgram};
use crate::lints::{ProgramFindings, bytes};
use crate::model::Finding;

lint! {
    /// A `cudaMemcpyToSymbol`, or one of its kin in CUDA or HIP, whose symbol is not a device variable.
    ///
    /// The runtime knows a `__device__` or `__constant__` variable by the exact address of its shadow on the
    /// host. For any other address it returns `cudaErrorInvalidSymbol`, and copies nothing. The usual causes are a
    /// host variable, an element of the variable, its name as a string, and `&variable`, for which the C++ overload
    /// takes the address of a temporary.
    ///
    /// ## Example
    ///
    /// `upload.hip`:
    /// ```c
    /// extern "C" int hipMemcpyToSymbol(const void *, const void *, unsigned long, unsigned long = 0, int = 1);
    /// __attribute__((constant)) float weights[4];
    /// float host_weights[4];
    /// void upload() { hipMemcpyToSymbol(host_weights, weights, sizeof weights); }
    /// ```
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -g -c -emit-llvm --cuda-host-only upload.hip -o upload.bc
    /// irlint upload.bc
    /// ```
    /// ```text
    /// upload.hip:4:17: warning: `hipMemcpyToSymbol` gets `host_weights` as its symbol, which is a variable of the host [offload-invalid-symbol]
    ///   |
    /// 4 | void upload() { hipMemcpyToSymbol(host_weights, weights, sizeof weights); }
    ///   |                 ^^^^^^^^^^^^^^^^^
    ///   |
    ///   = note: in `upload()`, in upload.bc
    ///   = help: pass a variable that is declared `__device__` or `__constant__`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is copied, and nothing is printed. With CUDA, a program that looks at the result gets this
    /// text:
    /// ```text
    /// invalid device symbol
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass the device variable itself. To copy a part of it, use the function's offset.
    ///
    /// ```diff
    /// -void upload() { hipMemcpyToSymbol(host_weights, weights, sizeof weights); }
    /// +void upload() { hipMemcpyToSymbol(weights, host_weights, sizeof weights); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - NVIDIA's `driver_types.h`, on `cudaErrorInvalidSymbol`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-invalid-symbol", Warning, [Program(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let (offload, mut findings) = (program.offload(), CallFindings::new(findings));
    for (unit, calls) in offload.runtime_calls() {
        for call in calls.symbol_calls.iter().filter(|call| !was_judged(program, &[&call.symbol.object])) {
            finding(offload, unit, call)
                .into_iter()
                .for_each(|finding| findings.add(unit, &call.origin, finding));
        }
    }
}

fn finding(offload: &OffloadProgram, unit: usize, call: &SymbolCall) -> Option<Finding> {
    let gets =
        |what: &str, rest: &str| Finding::new(format!("`{}` gets {what} as its symbol{rest}", call.function));
    if let Some(id) = offload.entry_of(unit, &call.symbol.object) {
        let (name, offset) =
            (&offload.entry(id).name, u64::try_from(call.symbol.offset?).ok().filter(|&it| it > 0)?);
        let finding = gets(&format!("an address {} into {}", bytes(offset), shown(name)), "").symbol(name);
        return Some(
            finding.help(format!("pass the whole variable, and {offset} as the offset of the copy")),
        );
    }
    // A host that was compiled without its device code registers nothing.
    let registers_all =
        |unit| offload.host_of_unit(unit).map(|it| offload.hosts[it].side.registrations.unread == 0);
    match &call.symbol.object {
        HostObject::Stack => Some(
            gets("an address on the host's stack", "")
                .help("pass the device variable itself, with no `&` and no pointer to it"),
        ),
        HostObject::Literal if registers_all(unit) != Some(false) => Some(
            gets("a constant of the host", "")
                .help("pass the device variable itself, and not its name as a string"),
        ),
        HostObject::Global { name, is_defined, .. } if !offload.has_several_mains() => {
            let is_plain = match is_defined {
                true => registers_all(unit)?,
                false => {
                    registers_all(unit).is_some()
                        && registers_all(offload.host_definer(name)?.0) != Some(false)
                }
            };
            let finding = gets(&shown(name), ", which is a variable of the host").symbol(name);
            is_plain.then(|| finding.help("pass a variable that is declared `__device__` or `__constant__`"))
        }
        _ => None,
    }
}
