use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::wording::{CallFindings, along, at_position};
use crate::facts::offload::device::{Certainty, CodeForm, DeviceMemory, SymbolKind};
use crate::facts::offload::entry::EntryKind;
use crate::facts::offload::names::{self, shown, source_name};
use crate::facts::offload::runtime_calls::SymbolCall;
use crate::link::Program;
use crate::link::offload::{EntryId, Image, NEEDS, Node, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Gap};

lint! {
    /// A `__constant__` variable that one file fills, while the kernels of another read their own copy.
    ///
    /// Each file has its own copy of a `static __constant__` variable. Without relocatable device code, that holds
    /// for every `__constant__` variable that a header defines. `cudaMemcpyToSymbol` fills only the copy of the
    /// file that calls it, so the other kernels read zeros, with no error.
    ///
    /// At `-O2`, clang replaces a static copy that nothing fills by zeros. The finding is then at the copy that is
    /// filled and never read.
    ///
    /// ## Example
    ///
    /// `weights.h`:
    /// ```c
    /// struct dim3 { unsigned x, y, z; };
    /// extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    /// extern "C" int hipMemcpyToSymbol(const void *, const void *, unsigned long, unsigned long = 0, int = 1);
    /// static __attribute__((constant)) float weights[4];
    /// ```
    /// `upload.hip`:
    /// ```c
    /// #include "weights.h"
    /// void upload(const float *values) { hipMemcpyToSymbol(weights, values, sizeof weights); }
    /// ```
    /// `weigh.hip`:
    /// ```c
    /// #include "weights.h"
    /// __attribute__((global)) void weigh(float *cell, int kind) { *cell *= weights[kind]; }
    /// ```
    /// ```sh
    /// for name in upload weigh; do
    ///   hip="--offload-arch=gfx90a -nogpulib -nogpuinc -c -emit-llvm $name.hip"
    ///   clang $hip --cuda-host-only -o $name.host.bc
    ///   clang $hip --cuda-device-only --no-gpu-bundle-output -o $name.device.bc
    /// done
    /// irlint *.bc
    /// ```
    /// ```text
    /// weigh.device.bc: warning: device code reads `weights`, which only upload.host.bc fills, in a copy of its own [offload-unfilled-constant]
    ///  |
    ///  = note: in `weigh(float*, int)`
    ///  = help: fill it in the file whose kernels read it, or make it `extern` and compile with relocatable device code
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, and the kernel multiplies by zero.
    ///
    /// ## Fix
    ///
    /// Fill the variable in the file whose kernels read it. Or define it in one file, declare it `extern` in the
    /// header, and compile with relocatable device code.
    ///
    /// ```diff
    ///  __attribute__((global)) void weigh(float *cell, int kind) { *cell *= weights[kind]; }
    /// +void upload_for_weigh(const float *values) { hipMemcpyToSymbol(weights, values, sizeof weights); }
    /// @@
    /// -for name in upload weigh; do
    /// +for name in weigh; do
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, HIP Support](https://clang.llvm.org/docs/HIPSupport.html), on `-fgpu-rdc`
    /// - Runs on an H100, which the tests in `ir-tests/cuda/` record
    "offload-unfilled-constant", Warning, [Offload(NEEDS, check)]
}

const HELP: &str =
    "fill it in the file whose kernels read it, or make it `extern` and compile with relocatable device code";

/// The copies to the variables of one name in the source, each with its unit and its entry.
type SymbolFills<'a> = Vec<(usize, &'a SymbolCall, EntryId)>;

fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let mut fills: BTreeMap<_, SymbolFills> = BTreeMap::new();
    for (unit, call, id) in offload.symbol_calls().filter(|(_, call, _)| call.function.contains("ToSymbol")) {
        fills.entry(source_name(&offload.entry(id).name)).or_default().push((unit, call, id));
    }
    if fills.is_empty() || offload.has_several_mains() {
        return;
    }
    let mut reported = FxHashSet::default();
    for image in offload.images.iter().chain(&offload.compiled_ptx) {
        for (host, units) in &image.pairs {
            let file = FileInImage::new(offload, image, *host);
            let is_candidate = |&node: &Node| {
                let symbol = image.symbol(node);
                symbol.memory == DeviceMemory::Constant
                    && symbol.is_defined
                    && symbol.is_zero
                    && file.is_private(node)
            };
            let symbols = |&unit: &usize| {
                (0..image.units[unit].side.symbols.len()).map(move |symbol| Node { unit, symbol })
            };
            for node in units.iter().flat_map(symbols).filter(is_candidate) {
                let name = source_name(&image.symbol(node).name);
                let Some(fills) = fills.get(&name).filter(|_| !reported.contains(&(name.clone(), *host)))
                else {
                    continue;
                };
                if file.check(node, fills, findings) {
                    reported.insert((name, *host));
                }
            }
        }
    }
    fills.retain(|name, _| !reported.iter().any(|(known, _)| known == name));
    fills.values().for_each(|fills| check_unread(offload, fills, findings));
}

/// The code of one source file in an image.
struct FileInImage<'c, 'a> {
    offload: &'c OffloadProgram<'a>,
    image: &'c Image<'a>,
    host: usize,
    entries: FxHashMap<&'a str, Vec<EntryId>>,
}

impl<'c, 'a> FileInImage<'c, 'a> {
    fn new(offload: &'c OffloadProgram<'a>, image: &'c Image<'a>, host: usize) -> Self {
        let mut entries: FxHashMap<_, Vec<_>> = FxHashMap::default();
        offload
            .entries_in(image, host)
            .for_each(|(id, entry)| entries.entry(entry.name.as_str()).or_default().push(id));
        Self { offload, image, host, entries }
    }

    fn is_private(&self, node: Node) -> bool {
        self.image.symbol(node).is_local()
            || self.image.has_form(CodeForm::Linked)
            || self.offload.hosts[self.host].side.is_relocatable == Some(false)
    }

    /// Whether the host may use the entry of this name. Another file may use one that is exported.
    fn may_be_used(&self, name: &str) -> bool {
        let may_be_used = |&id: &EntryId| {
            self.offload.entry_use(id).is_none_or(|uses| {
                self.offload.is_used(id)
                    || (!uses.host_names.is_empty() && !self.offload.lacks_only_gpu_runtime())
            })
        };
        self.entries.get(name).is_some_and(|ids| ids.iter().any(may_be_used))
    }

    /// The answer says whether it has reported the variable.
    fn check(&self, node: Node, fills: &SymbolFills, findings: &mut ProgramFindings) -> bool {
        let (offload, image, variable) = (self.offload, self.image, self.image.symbol(node));
        let (unit, is_registered) =
            (image.units[node.unit], self.entries.contains_key(variable.name.as_str()));
        let fill = fills.iter().find(|&&(.., id)| offload.entry(id).size == variable.size);
        let Some(&(_, call, filled)) = fill.filter(|_| !self.may_be_used(&variable.name)) else {
            return false;
        };
        // A header may define a kernel too. The runtime then knows it by one file's copy.
        let others = &offload.hosts[filled.host].side.registrations.entries;
        let is_own = |name: &str| {
            others.iter().filter(|it| it.name == name).count() == usize::from(filled.host == self.host)
        };
        let runs = |kernel: &str| self.may_be_used(kernel) && (names::is_local(kernel) || is_own(kernel));
        let filler = match &call.origin.site.function {
            Some(function) if filled.host == self.host => format!("the file of {}", shown(function)),
            _ => offload.hosts[filled.host].facts.source.origin(),
        };
        let message = format!(
            "device code reads {}, which only {filler} fills, in a copy of its own",
            shown(&variable.name)
        );
        let finding = Finding::new(message)
            .symbol(&variable.name)
            .at(at_position(variable.position.as_ref()))
            .related(call.origin.site.position.clone(), "the other copy is filled here")
            .blame_by(BlameMethod::Known)
            .help(HELP);
        let finding = match unit.side.has_references {
            true => image.path_to(node, Certainty::Possible, runs).map(|path| along(finding, path)),
            // Clang keeps a variable that it does not register only if device code uses it.
            false if !is_registered && self.entries.keys().any(|&it| runs(it)) => Some(finding),
            false => {
                let has_ptx =
                    offload.compiled_ptx.iter().any(|it| it.pairs.iter().any(|pair| pair.0 == self.host));
                let gap = Gap::input(
                    "whether kernels read a constant that another file fills",
                    "linked code does not show it",
                );
                findings.gaps.extend(
                    (!has_ptx).then(|| (unit.index, gap.cure("embed PTX too, or give the device's bitcode"))),
                );
                None
            }
        };
        finding.map(|finding| findings.add_in(unit.index, finding)).is_some()
    }
}

/// For a static variable whose other copies the optimiser may have folded away.
fn check_unread(offload: &OffloadProgram, fills: &SymbolFills, findings: &mut ProgramFindings) {
    let is_unread = |(image, node): (&Image, Node)| {
        let device = image.units[node.unit].side;
        let has_kernel = || device.symbols.iter().any(|symbol| symbol.kind == SymbolKind::Kernel);
        image.symbol(node).memory == DeviceMemory::Constant
            && if device.has_references { image.use_by(node, |_| true).is_none() } else { !has_kernel() }
    };
    let is_in_vain = |&(.., id): &(usize, &SymbolCall, EntryId)| {
        offload.device_symbols(id).map(is_unread).min() == Some(true)
    };
    let (unit, call, id) = fills[0];
    let name = &offload.entry(id).name;
    if !names::is_local(name) || !fills.iter().all(is_in_vain) {
        return;
    }
    let is_read_by_host =
        offload.symbol_calls().any(|(_, call, used)| used == id && !call.function.contains("ToSymbol"));
    let container = |id| offload.entry_use(id).and_then(|uses| uses.container);
    let has_other_kernel = offload.hosts.iter().enumerate().any(|(host, side)| {
        let kernels =
            side.side.registrations.entries.iter().enumerate().filter(|(_, it)| it.kind == EntryKind::Kernel);
        kernels
            .map(|(entry, _)| EntryId { host, entry })
            .any(|it| (host, container(it)) != (id.host, container(id)))
    });
    if has_other_kernel && !is_read_by_host {
        let message =
            format!("`{}` fills {}, but no device code reads this file's copy", call.function, shown(name));
        let finding = Finding::new(message)
            .symbol(name)
            .note("it is `static`, so the kernels of any other file have a copy that stays zero")
            .help(HELP);
        CallFindings::new(findings).add(unit, &call.origin, finding);
    }
}
