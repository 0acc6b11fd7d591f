use rustc_hash::FxHashSet;

use crate::analysis::BuildOptions;
use crate::facts::Symbols;
use crate::facts::offload::device::{Certainty, CodeForm, Symbol, Visibility};
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::{DeviceLink, Image, LINK_NEEDS, LinkExtent, Node, is_device_runtime, is_reserved};
use crate::lints::ProgramFindings;
use crate::lints::drop_repeats;
use crate::lints::offload::wording::along;
use crate::llvm::Triple;
use crate::model::{BlameMethod, Finding, Gap};
use crate::sys::is_in_c_library;

lint! {
    /// A symbol that a GPU's kernel needs, and that nothing in its device link defines.
    ///
    /// Without `-fgpu-rdc`, each CUDA or HIP file is a device program by itself, so a `__device__`
    /// function or variable of another file is out of reach. That is an error.
    ///
    /// Otherwise a device library that irlint does not see may supply the symbol, so it is a warning,
    /// and only where the inputs are the whole program. Names of the C library and of a language's
    /// runtime, such as `sin`, `__muldc3` and `_FortranAAssign`, count as supplied. With
    /// `--freestanding` they must be among the inputs or in `--provides`. What the offloading
    /// runtime and the GPU's vendor supply, such as `__kmpc_parallel_60`, `__nv_sin` and `vprintf`,
    /// is never reported.
    ///
    /// A symbol that only the host defines is reported by `offload-one-sided-variable`.
    ///
    /// ## Example
    ///
    /// `report.hip`:
    /// ```c
    /// extern __attribute__((device)) int cycle_count;
    /// __attribute__((device)) int *watched = &cycle_count;
    /// ```
    /// ```sh
    /// hip="--offload-arch=gfx90a -nogpulib -nogpuinc -g -c -emit-llvm"
    /// clang $hip --cuda-host-only report.hip -o host.bc
    /// clang $hip --cuda-device-only --no-gpu-bundle-output report.hip -o device.bc
    /// irlint host.bc device.bc
    /// ```
    /// ```text
    /// report.hip:2: error: device code for the amdgcn device uses `cycle_count`, which its link does not define [link-device-undefined]
    ///   |
    /// 2 | __attribute__((device)) int *watched = &cycle_count;
    ///   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    ///   |
    ///   = note: in device.bc
    ///   = note: without `-fgpu-rdc`, each file's device code is linked by itself
    ///   = help: define it in this file, or compile all files with `-fgpu-rdc`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -c report.hip
    /// ```
    /// ```text
    /// undefined protected symbol: cycle_count
    /// ```
    ///
    /// For CUDA, ptxas says "Unresolved extern function" and nvlink says "Undefined reference to".
    ///
    /// ## Fix
    ///
    /// Define the symbol for the device, and compile all files with `-fgpu-rdc` if it is in another.
    /// Link the device's build of a library, and name that in `--provides`.
    ///
    /// ```diff
    /// -extern __attribute__((device)) int cycle_count;
    /// +__attribute__((device)) int cycle_count;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, HIP Support](https://clang.llvm.org/docs/HIPSupport.html), on `-fgpu-rdc`
    "link-device-undefined", Error, [Offload(LINK_NEEDS, check), Review(yield_to_others)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    if program.has_linked() {
        return;
    }
    let (offload, build) = (program.offload(), program.build);
    if offload.images.iter().all(|image| image.is_partial) {
        let gap = Gap::input("the device link", "its files have code for different processors");
        findings.gaps.extend(offload.images.first().map(|image| (image.units[0].index, gap)));
    }
    let is_readable = |link: &&DeviceLink| link.image.is_gpu() && !link.image.has_form(CodeForm::Unreadable);
    for link in offload.device_links().iter().filter(is_readable) {
        let (image, is_alone) = (&link.image, link.extent == LinkExtent::OneFile);
        // The size of dynamic shared memory comes with the launch.
        let is_needed = |symbol: &Symbol| {
            !symbol.is_defined && !symbol.is_weak && symbol.visibility != Visibility::TeamMemory
        };
        let mut reported = FxHashSet::default();
        for (node, symbol) in image.nodes().filter(|(_, symbol)| is_needed(symbol)) {
            let (name, unit) = (symbol.name.as_str(), image.units[node.unit]);
            let triple = || Triple::new(unit.facts.platform.as_ref().map_or("", |platform| &platform.triple));
            if is_device_runtime(name)
                || image.definitions(name).next().is_some()
                || !reported.insert(name)
                || build.provided.has(name, &triple())
            {
                continue;
            }
            let is_library = is_reserved(name) || is_in_c_library(name);
            if is_library && (!build.freestanding || build.is_one_module) {
                continue;
            }
            let Some((unit, finding)) = at_use(program, link, node) else { continue };
            if is_alone && !is_library {
                findings.add_in(unit, advise_on_one_file(program, name, finding));
            } else if !build.is_one_module && (build.freestanding || offload.lacks_only_gpu_runtime()) {
                let help = if is_library {
                    "link the device's build of its library, and name that in `--provides`; or avoid the operation in device code"
                } else {
                    "define it for the device, or name the device library that has it in `--provides`"
                };
                findings.add_in(unit, advise_on_libraries(program, name, finding.help(help)).uncertain());
            } else {
                findings.gaps.extend(gap(program, link).map(|gap| (unit, gap)));
            }
        }
    }
}

/// Device code with no host at all is no offload program, and may be anything.
fn gap(program: &Program, link: &DeviceLink) -> Option<Gap> {
    (link.extent == LinkExtent::AllFiles)
        .then(|| program.offload().not_whole("the symbols that device code leaves undefined"))
}

/// None if the link drops every use: it keeps only what a kernel or a registered variable reaches.
fn at_use(program: &Program, link: &DeviceLink, node: Node) -> Option<(usize, Finding)> {
    let (image, name) = (&link.image, &link.image.symbol(node).name);
    let message =
        format!("device code for {} uses {}, which its link does not define", image.name, shown(name));
    let finding = Finding::new(message).symbol(name).blame_by(BlameMethod::Known);
    if let Some(path) = image.path_to(node, Certainty::AddressOnly, |_| true) {
        return Some((image.units[path.unit].index, along(finding, path)));
    }
    let (unit, site) = image.use_by(node, |user| program.offload().registration(&user.name).is_some())?;
    Some((image.units[unit].index, finding.at(site)))
}

fn advise_on_one_file(program: &Program, name: &str, finding: Finding) -> Finding {
    let finding = finding.note("without `-fgpu-rdc`, each file's device code is linked by itself");
    let definer = program
        .offload()
        .images
        .iter()
        .find_map(|image| Some(image.units[image.definitions(name).next()?.unit]));
    match definer {
        Some(unit) => finding
            .note(format!("{} defines it", unit.facts.source.origin()))
            .help("compile both files with `-fgpu-rdc`, or move the definition into this file"),
        None => finding.help("define it in this file, or compile all files with `-fgpu-rdc`"),
    }
}

fn advise_on_libraries(program: &Program, name: &str, finding: Finding) -> Finding {
    let definer = program.offload().host_definer(name).map(|(_, facts)| facts);
    let has_in_image = |image: &&Image| image.has_form(CodeForm::Linked) && !image.named(name).is_empty();
    let in_image = || Some(program.offload().images.iter().find(has_in_image)?.units[0].facts);
    match definer.filter(|facts| facts.get::<Symbols>().is_shared).or_else(in_image) {
        Some(library) => finding
            .note(format!(
                "{} has it, but device code is not linked across shared libraries",
                library.source.input
            ))
            .help("link that library's objects, or a static archive of them"),
        None => finding,
    }
}

/// The other lints know more of the cause.
fn yield_to_others(_: &BuildOptions, findings: &mut Vec<Finding>) {
    let others = [
        "offload-one-sided-variable",
        "offload-missing-symbol",
        "offload-unmapped-variable",
        "libcall-unavailable",
    ];
    drop_repeats(findings, &[LINT.info.name], &others);
}
