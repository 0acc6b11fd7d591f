use std::cmp::Reverse;

use super::wording::at_position;
use crate::facts::offload::device::{CodeForm, Device, DeviceMemory, Symbol, SymbolKind};
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::{Image, LINK_NEEDS, LinkExtent, Node};
use crate::lints::{ProgramFindings, bytes};
use crate::model::{BlameMethod, Finding};

lint! {
    /// Code for an NVIDIA GPU with more static shared memory, constant memory or parameters than it may have.
    ///
    /// ptxas or nvlink refuses it, and names no variable: "uses too much shared data", "uses too much global
    /// constant data" or "uses too much parameter space". The finding names the largest.
    ///
    /// | What | Limit |
    /// |---|---|
    /// | The `__shared__` variables of a kernel and of all that it calls | 48 KiB |
    /// | The `__constant__` variables of a file, and of a device link | 64 KiB |
    /// | A kernel's parameters | 32,764 bytes; 4,352 before PTX 8.1 or sm_70 |
    ///
    /// It is a warning where a link may yet drop some of them.
    ///
    /// ## Example
    ///
    /// `tables.ll`:
    /// ```llvm
    /// target triple = "nvptx64-nvidia-cuda"
    /// @sines = addrspace(4) global [10000 x float] zeroinitializer
    /// @cosines = addrspace(4) global [10000 x float] zeroinitializer
    /// ```
    /// ```sh
    /// irlint tables.ll
    /// ```
    /// ```text
    /// tables.ll: error: the `__constant__` variables need 80000 bytes, but the nvptx64 device allows 65536 [offload-memory-limit]
    ///  |
    ///  = note: the largest: `sines` (40000 bytes), `cosines` (40000 bytes)
    ///  = help: make the largest `__device__`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -mcpu=sm_80 tables.ll -o tables.ptx && ptxas -arch=sm_80 tables.ptx
    /// ```
    /// ```text
    /// uses too much global constant data
    /// ```
    ///
    /// ## Fix
    ///
    /// Make a large tile dynamic shared memory, and raise the kernel's limit for that. Make a large table
    /// `__device__`. Pass a large structure by a pointer to device memory.
    ///
    /// ```diff
    /// -@cosines = addrspace(4) global [10000 x float] zeroinitializer
    /// +@cosines = addrspace(1) global [10000 x float] zeroinitializer
    /// ```
    ///
    /// ## Sources
    ///
    /// - The answers of ptxas and nvlink at each limit, which the tests in `ir-tests/cuda/` check
    "offload-memory-limit", Error, [Offload(LINK_NEEDS, check)]
}

const SHARED_BYTES: u64 = 48 << 10;
const CONSTANT_BYTES: u64 = 64 << 10;
const PARAMETER_BYTES: u64 = 32764;
const OLD_PARAMETER_BYTES: u64 = 4352;

/// What takes up the memory, each with its size.
type MemoryUsers = Vec<(String, u64)>;

fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    // A linked cubin has passed both tools.
    let is_unchecked =
        |image: &&Image| image.units.iter().any(|it| it.side.is_nvidia() && it.side.has_references);
    for image in offload.images.iter().filter(is_unchecked) {
        let in_shared = image.nodes().filter(|(_, symbol)| symbol.memory == DeviceMemory::Shared);
        let has_much_shared = total(in_shared.map(|(_, symbol)| symbol)) > SHARED_BYTES;
        for (node, _) in
            image.nodes().filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel && symbol.is_defined)
        {
            let found = [has_much_shared.then(|| shared(image, node)).flatten(), parameters(image, node)];
            findings
                .findings
                .extend(found.into_iter().flatten().map(|it| (image.units[node.unit].index, it)));
        }
        for unit in &image.units {
            let found = constants(image, unit.side.symbols.iter(), "");
            findings.findings.extend(found.map(|finding| (unit.index, unless_dropped(finding, unit.side))));
        }
    }
    for link in offload.device_links().iter().filter(|link| link.extent == LinkExtent::AllFiles) {
        let image = &link.image;
        let fits_alone =
            image.units.iter().all(|unit| constants(image, unit.side.symbols.iter(), "").is_none());
        if is_unchecked(&image) && fits_alone && !offload.has_several_mains() {
            let is_kept = |&(node, symbol): &(Node, &Symbol)| {
                symbol.is_local() || image.prevailing(&symbol.name) == Some(node)
            };
            let found = constants(
                image,
                image.nodes().filter(is_kept).map(|(_, symbol)| symbol),
                " of the device link",
            );
            findings.findings.extend(found.map(|finding| (image.units[0].index, finding.uncertain())));
        }
    }
}

fn total<'a>(symbols: impl Iterator<Item = &'a Symbol>) -> u64 {
    symbols.filter_map(|symbol| symbol.size).fold(0, u64::saturating_add)
}

fn by_name<'a>(symbols: impl IntoIterator<Item = &'a Symbol>) -> MemoryUsers {
    symbols.into_iter().filter_map(|symbol| Some((shown(&symbol.name), symbol.size?))).collect()
}

/// `start` ends where the number of bytes goes.
fn over_limit(image: &Image, start: String, unit: &str, limit: u64, mut users: MemoryUsers) -> Finding {
    const MOST_NAMED: usize = 5;
    let sum = users.iter().map(|&(_, size)| size).fold(0, u64::saturating_add);
    users.sort_by_key(|&(_, size)| Reverse(size));
    let largest: Vec<_> =
        users.iter().take(MOST_NAMED).map(|(name, size)| format!("{name} ({})", bytes(*size))).collect();
    Finding::new(format!("{start} {sum} bytes{unit}, but {} allows {limit}", image.name))
        .note(format!("the largest: {}", largest.join(", ")))
        .blame_by(BlameMethod::Known)
}

fn unless_dropped(finding: Finding, device: &Device) -> Finding {
    if device.awaits_lto { finding.uncertain().note("LTO may yet remove some of this") } else { finding }
}

fn shared(image: &Image, node: Node) -> Option<Finding> {
    let (kernel, device, variables) =
        (image.symbol(node), image.units[node.unit].side, image.shared_variables(node));
    (total(variables.iter().copied()) > SHARED_BYTES).then_some(())?;
    let start = format!("{} needs", shown(&kernel.name));
    let help = match device.is_openmp {
        true => "use smaller tiles, or take one out of the team's memory",
        false => "use smaller tiles, or make one `extern __shared__` and raise the kernel's limit for that",
    };
    let finding = over_limit(image, start, " of shared memory", SHARED_BYTES, by_name(variables))
        .symbol(&kernel.name)
        .at(at_position(kernel.position.as_ref()))
        .help(help);
    // nvlink drops a kernel that nothing launches, and NVIDIA documents more memory for targets such as `sm_90a`.
    let is_packed = image.units[node.unit].facts.source.packing.target.is_some();
    let may_pass = (device.form == CodeForm::Object && is_packed) || image.name.ends_with(['a', 'f']);
    Some(if may_pass { finding.uncertain() } else { unless_dropped(finding, device) })
}

fn constants<'a>(image: &Image, symbols: impl Iterator<Item = &'a Symbol>, scope: &str) -> Option<Finding> {
    let variables: Vec<_> =
        symbols.filter(|it| it.memory == DeviceMemory::Constant && it.is_defined).collect();
    (total(variables.iter().copied()) > CONSTANT_BYTES).then_some(())?;
    let largest = *variables.iter().min_by_key(|variable| Reverse(variable.size))?;
    let start = format!("the `__constant__` variables{scope} need");
    let finding = over_limit(image, start, "", CONSTANT_BYTES, by_name(variables));
    Some(
        finding
            .symbol(&largest.name)
            .at(at_position(largest.position.as_ref()))
            .help("make the largest `__device__`"),
    )
}

fn parameters(image: &Image, node: Node) -> Option<Finding> {
    let (kernel, device) = (image.symbol(node), image.units[node.unit].side);
    let sizes = kernel.interface.as_ref()?.parameters.iter().map(|parameter| parameter.bytes);
    let sum = sizes.clone().fold(0, u64::saturating_add);
    let number = device.processor.trim_start_matches("sm_").parse::<u32>().ok();
    let is_old =
        device.ptx_version.is_some_and(|version| version < 81) || number.is_some_and(|number| number < 70);
    let limit = if is_old { OLD_PARAMETER_BYTES } else { PARAMETER_BYTES };
    (sum > limit).then_some(())?;
    let users = sizes.zip(1..).map(|(size, number)| (format!("parameter {number}"), size)).collect();
    let finding =
        over_limit(image, format!("the parameters of {} need", shown(&kernel.name)), "", limit, users)
            .symbol(&kernel.name)
            .at(at_position(kernel.position.as_ref()))
            .help("pass the largest by a pointer to device memory");
    Some(match sum > PARAMETER_BYTES {
        true => unless_dropped(finding, device),
        false => {
            finding.uncertain().note(format!("from PTX 8.1 and sm_70 on, the limit is {PARAMETER_BYTES}"))
        }
    })
}
