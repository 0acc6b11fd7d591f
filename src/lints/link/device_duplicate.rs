use rustc_hash::FxHashSet;

use crate::facts::offload::names::{FLANG_SOURCE_FILE, shown};
use crate::link::Program;
use crate::link::offload::{LINK_NEEDS, LinkExtent, Node};
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Site};

lint! {
    /// A symbol that two files of one device link define.
    ///
    /// OpenMP links the device code of all files into one image, and so do CUDA and HIP under
    /// `-fgpu-rdc`. A header that defines a `__device__` function or variable without `inline` then
    /// breaks that link, though the host's sees nothing of it.
    ///
    /// It is an error if the inputs are the whole program, and otherwise a warning.
    ///
    /// ## Example
    ///
    /// `util.h`:
    /// ```c
    /// __attribute__((device)) int widen(short value) { return value; }
    /// ```
    /// `first.hip`:
    /// ```c
    /// #include "util.h"
    /// __attribute__((device)) int first_count;
    /// ```
    /// `second.hip`:
    /// ```c
    /// #include "util.h"
    /// __attribute__((device)) int second_count;
    /// ```
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -nogpuinc -fgpu-rdc -fPIC -c first.hip second.hip
    /// irlint first.o second.o
    /// ```
    /// ```text
    /// second.o(gfx90a): warning: the device link for gfx90a has two definitions of `widen(short)`, here and in first.o(gfx90a) [link-device-duplicate]
    ///  |
    ///  = help: make it `inline` or `static`, or define it in only one file
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// clang --offload-arch=gfx90a -nogpulib -no-hip-rt -fgpu-rdc --hip-link -shared first.o second.o
    /// ```
    /// ```text
    /// duplicate symbol: widen(short)
    /// ```
    ///
    /// ## Fix
    ///
    /// Make it `inline` or `static`, or define it in one file and declare it in the header.
    ///
    /// ```diff
    /// -__attribute__((device)) int widen(short value) { return value; }
    /// +__attribute__((device)) inline int widen(short value) { return value; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, HIP Support](https://clang.llvm.org/docs/HIPSupport.html), on `-fgpu-rdc`
    "link-device-duplicate", Error, [Offload(LINK_NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    if program.has_linked() {
        return;
    }
    let offload = program.offload();
    for link in offload
        .device_links()
        .iter()
        .filter(|link| link.extent == LinkExtent::AllFiles && link.image.units.len() > 1)
    {
        let (image, mut seen) = (&link.image, FxHashSet::default());
        // Whether the linker takes a member is not known.
        let is_strong = |&node: &Node| {
            !image.symbol(node).is_weak && image.units[node.unit].facts.source.packing.archive_slot.is_none()
        };
        for (_, symbol) in image.nodes().filter(|(_, symbol)| seen.insert(&symbol.name)) {
            let mut definitions = image.definitions(&symbol.name).filter(is_strong);
            let Some((first, second)) = definitions.next().zip(definitions.next()) else { continue };
            let (earlier, unit) = (image.units[first.unit], image.units[second.unit]);
            // A build folder may hold one file in two forms, or several programs.
            let source = &unit.side.source_file;
            // A cubin does not name its source, but each object's is another file's.
            let are_packed = [earlier, unit].iter().all(|it| it.facts.source.packing.target.is_some());
            let is_named = source != FLANG_SOURCE_FILE && !(source.is_empty() && are_packed);
            if (*source == earlier.side.source_file && is_named) || offload.has_several_mains() {
                continue;
            }
            let message = format!(
                "the device link for {} has two definitions of {}, here and in {}",
                image.name,
                shown(&symbol.name),
                earlier.facts.source.origin()
            );
            let finding = Finding::new(message)
                .symbol(&symbol.name)
                .at(Site { position: image.symbol(second).position.clone(), ..Site::default() })
                .related(image.symbol(first).position.clone(), "the other definition")
                .blame_by(BlameMethod::Known)
                .help("make it `inline` or `static`, or define it in only one file");
            findings.add_in(
                unit.index,
                if offload.lacks_only_gpu_runtime() { finding } else { finding.uncertain() },
            );
        }
    }
}
