use super::wording::at_position;
use crate::facts::offload::entry::{EntryKind, OffloadKind};
use crate::facts::offload::layout::{ParameterLayout, ScalarClass, ScalarMember};
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::{EntryId, NEEDS, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Gap};

lint! {
    /// A parameter of a CUDA or HIP kernel that the host and the device lay out differently.
    ///
    /// The runtime copies as many bytes as the device expects from the host's argument, and compares nothing.
    /// The kernel then reads members from the wrong places, and gives wrong results with no error. The usual cause
    /// is a member or a typedef under `#ifdef __CUDA_ARCH__`, or a `long double`.
    ///
    /// It takes the host's IR. If the device is IR too, the members are compared; otherwise only the sizes are.
    ///
    /// ## Example
    ///
    /// `step.hip`:
    /// ```c
    /// struct dim3 { unsigned x, y, z; };
    /// extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    /// struct Step {
    /// #ifndef __HIP_DEVICE_COMPILE__
    ///   const char *label;
    /// #endif
    ///   float length;
    /// };
    /// __attribute__((global)) void advance(Step step, float *time) { *time += step.length; }
    /// ```
    /// ```sh
    /// hip="--offload-arch=gfx90a -nogpulib -nogpuinc -c -emit-llvm"
    /// clang $hip --cuda-host-only step.hip -o host.bc
    /// clang $hip --cuda-device-only --no-gpu-bundle-output step.hip -o device.bc
    /// irlint host.bc device.bc
    /// ```
    /// ```text
    /// host.bc: warning: parameter 1 of `advance(Step, float*)` is 16 bytes on the host, 4 on gfx90a [offload-parameter-mismatch]
    ///  |
    ///  = help: give its type the same members on both sides, with none that depends on the target
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The kernel takes a part of the label's address for the length.
    ///
    /// ## Fix
    ///
    /// Give the type the same members on both sides.
    ///
    /// ```diff
    /// -#ifndef __HIP_DEVICE_COMPILE__
    ///    const char *label;
    /// -#endif
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LLVM, Compiling CUDA with clang](https://llvm.org/docs/CompileCudaWithLLVM.html), on the two compiles and `__CUDA_ARCH__`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-parameter-mismatch", Warning, [Offload(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    if program.follows_compiles() {
        return;
    }
    let offload = program.offload();
    for (host, side) in offload.hosts.iter().enumerate() {
        let mut is_unseen = false;
        for (index, entry) in side.side.registrations.entries.iter().enumerate() {
            let kernel = EntryId { host, entry: index };
            if entry.kind == EntryKind::Kernel && entry.model != OffloadKind::OpenMp {
                findings
                    .findings
                    .extend(mismatch(offload, kernel, &mut is_unseen).map(|it| (side.index, it)));
            }
        }
        let what = "the layout of kernels' parameters";
        findings.gaps.extend(
            is_unseen
                .then(|| match side.side.transfers {
                    None => Gap::input(what, "machine code does not show it")
                        .cure("compile with -flto, or load the plugin"),
                    Some(_) => Gap::input(what, "a stub does not show the type of each"),
                })
                .map(|gap| (side.index, gap)),
        );
    }
}

fn mismatch(offload: &OffloadProgram, kernel: EntryId, is_unseen: &mut bool) -> Option<Finding> {
    let entry = offload.entry(kernel);
    for (image, node) in offload.device_symbols(kernel) {
        let symbol = image.symbol(node);
        for (index, on_device) in
            symbol.interface.iter().flat_map(|interface| &interface.parameters).enumerate()
        {
            let Some(on_host) =
                offload.entry_use(kernel).and_then(|uses| uses.parameters.get(index)?.as_ref())
            else {
                *is_unseen = true;
                continue;
            };
            let Some(difference) = difference(on_host, on_device) else { continue };
            let message =
                format!("parameter {} of {} {difference} on {}", index + 1, shown(&entry.name), image.name);
            let mut finding = Finding::new(message)
                .symbol(&entry.name)
                .at(at_position(symbol.position.as_ref().or(entry.position.as_ref())))
                .blame_by(BlameMethod::Known)
                .help("give its type the same members on both sides, with none that depends on the target");
            if on_device.bytes < on_host.bytes && clash(on_host, on_device).is_none() {
                finding =
                    finding.note("that does no harm only if the host's extra members are all at the end");
            }
            return Some(finding);
        }
    }
    None
}

fn difference(host: &ParameterLayout, device: &ParameterLayout) -> Option<String> {
    if host.bytes != device.bytes {
        return (!is_start_of(host, device))
            .then(|| format!("is {} bytes on the host, {}", host.bytes, device.bytes));
    }
    let (own, other) = clash(host, device)?;
    Some(format!("has {} on the host, and {}", described(own), described(other)))
}

/// Two members that overlap, and are not the same.
fn clash(host: &ParameterLayout, device: &ParameterLayout) -> Option<(ScalarMember, ScalarMember)> {
    use ScalarClass::*;
    let clashes = |(own, other): &(ScalarMember, ScalarMember)| {
        let overlaps = own.offset < other.offset + other.bytes && other.offset < own.offset + own.bytes;
        let is_same_place = (own.offset, own.bytes) == (other.offset, other.bytes);
        // Targets pack bit-fields into integers of different sizes, and padding is an array of bytes.
        let is_padding = |it: &ScalarMember| (it.class, it.bytes) == (Integer, 1);
        match (own.class, other.class) {
            _ if !overlaps || is_padding(own) || is_padding(other) => false,
            (Other, _) | (_, Other) | (Integer, Integer) => false,
            (Float, Integer | Pointer) | (Integer | Pointer, Float) => true,
            _ => !is_same_place,
        }
    };
    host.scalars.iter().flat_map(|&own| device.scalars.iter().map(move |&other| (own, other))).find(clashes)
}

/// Whether the host's extra members can only be at the end, where the runtime does not copy them.
fn is_start_of(host: &ParameterLayout, device: &ParameterLayout) -> bool {
    let Some((last, extra)) = device.scalars.last().zip(host.scalars.strip_prefix(&device.scalars[..]))
    else {
        return false;
    };
    device.bytes < host.bytes && !extra.iter().any(|it| (it.class, it.bytes) == (last.class, last.bytes))
}

fn described(member: ScalarMember) -> String {
    let kind = match member.class {
        ScalarClass::Float => "floating-point number",
        ScalarClass::Pointer => "pointer",
        _ => "integer",
    };
    let article = if member.bytes == 8 { "an" } else { "a" };
    format!("{article} {}-byte {kind} at offset {}", member.bytes, member.offset)
}
