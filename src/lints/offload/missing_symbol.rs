use rustc_hash::{FxHashMap, FxHashSet};

use super::wording::{ONLY_IF_USED, at_position, behind_pointer};
use crate::facts::Symbols;
use crate::facts::offload::device::{CodeForm, DeviceMemory, Expectation, Listed, SymbolKind, Visibility};
use crate::facts::offload::entry::{Entry, EntryKind, OffloadKind};
use crate::facts::offload::names::{Region, shown};
use crate::link::Program;
use crate::link::offload::NEEDS;
use crate::link::offload::{Image, Node, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::Gap;
use crate::model::{BlameMethod, Finding};

lint! {
    /// A variable or a kernel that the host registers, but that the device image does not export.
    ///
    /// The runtime looks each registered name up in the image. For a variable that it cannot find,
    /// LLVM's OpenMP runtime prints `Failed to load symbol` and goes on with wrong data; for a
    /// kernel, it crashes. The symbol may be absent, hidden, internal, or in team memory. NVIDIA's driver
    /// finds an internal symbol too.
    ///
    /// CUDA looks a name up only when the host uses it, and then returns `cudaErrorSymbolNotFound`. For a
    /// name that no input uses, or that only some of the processors lack, this is a warning.
    ///
    /// A device module that is given without its host side is held to its own `!omp_offload.info`.
    ///
    /// ## Example
    ///
    /// `tile.c`:
    /// ```c
    /// #pragma omp begin declare target
    /// #ifdef COUNT
    /// int launch_count;
    /// #endif
    /// int tile_size = 4;
    /// #pragma omp end declare target
    /// ```
    /// ```sh
    /// gpu="-fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c -emit-llvm"
    /// clang $gpu --offload-device-only tile.c -o device.bc
    /// clang $gpu --offload-host-only -DCOUNT tile.c -o host.bc
    /// irlint host.bc device.bc
    /// ```
    /// ```text
    /// device.bc: error: the host registers `launch_count`, but the amdgcn device does not define it [offload-missing-symbol]
    ///  |
    ///  = help: build both sides from the same source, with the same macros; if an optimiser dropped it, mark it `__attribute__((used))`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The runtime prints one of these lines as the program starts. After the first, it goes on.
    /// ```text
    /// Failed to load symbol launch_count
    /// Failed to load kernel
    /// ```
    ///
    /// ## Fix
    ///
    /// Build both sides from the same source with the same macros, and keep the symbol exported
    /// through every step that follows. Make a variable `static` if the host has no use for it.
    ///
    /// ```diff
    /// -clang $gpu --offload-device-only tile.c -o device.bc
    /// +clang $gpu --offload-device-only -DCOUNT tile.c -o device.bc
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, Offloading Design & Internals](https://clang.llvm.org/docs/OffloadingDesign.html)
    /// - [`omptarget.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/offload/src/omptarget.cpp), which looks each entry up
    "offload-missing-symbol", Error, [Offload(NEEDS, check)]
}

/// Why a loader cannot find a name.
#[derive(Clone, Copy)]
enum LookupFailure {
    Absent,
    NotKernel(Node),
    Unexported(Node, Visibility),
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let paired: FxHashSet<_> =
        offload.images.iter().flat_map(|image| &image.pairs).map(|(host, _)| *host).collect();
    for (place, host) in offload.hosts.iter().enumerate() {
        if !paired.contains(&place) && !host.side.registrations.entries.is_empty() {
            let gap = Gap::input(
                "what the host registers",
                "its device code is not among the inputs that irlint can read",
            );
            findings.gap_in(host.index, gap.cure("give both sides together"));
        }
    }
    for image in offload.images.iter().filter(|image| !image.has_form(CodeForm::Unreadable)) {
        let rows = image.units.iter().flat_map(|unit| &unit.side.listed);
        let mut lookup = SymbolLookup {
            image,
            seen: FxHashSet::default(),
            culprits: rows.filter_map(|row| Some((row.name.as_str(), row.culprit.as_deref()?))).collect(),
            spare_kernels: spare_kernels(program, image),
            budget: NEAREST_BUDGET,
            follows_compiles: program.follows_compiles(),
        };
        for (host, units) in &image.pairs {
            lookup.check_entries(offload, *host, units, findings);
        }
        let hosts = image.hosts_of_units();
        for (unit, device) in image.units.iter().enumerate().filter(|(unit, _)| !hosts.contains_key(unit)) {
            if device.side.listed.iter().any(|row| row.expectation == Expectation::Unknown) {
                let gap = Gap::input(
                    "some `declare target` variables",
                    "only the host side shows whether they are registered",
                );
                findings.gap_in(device.index, gap.cure("give both sides together"));
            }
            let found = device.side.listed.iter().filter_map(|row| lookup.check_row(row, unit));
            found.for_each(|finding| findings.add_in(device.index, finding));
        }
    }
}

const MAY_BE_EXTERN: &str = "this clang also lists a variable that is only declared `extern`; give the \
                             host side too, which tells";

/// How many pairs of kernel names may be compared for one image.
const NEAREST_BUDGET: usize = 100_000;

/// The kernels that no host registers. One of them may be a missing one under another name.
fn spare_kernels<'a>(program: &Program, image: &Image<'a>) -> Vec<&'a str> {
    let kernels = image
        .nodes()
        .filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel && symbol.is_defined)
        .map(|(_, symbol)| symbol.name.as_str());
    let (spare, registered): (Vec<_>, _) =
        kernels.partition(|name| program.offload().registration(name).is_none());
    if spare.is_empty() { registered } else { spare }
}

struct SymbolLookup<'i, 'a> {
    image: &'i Image<'a>,
    seen: FxHashSet<&'a str>,
    /// The passes that the watch saw take a name away.
    culprits: FxHashMap<&'a str, &'a str>,
    spare_kernels: Vec<&'a str>,
    budget: usize,
    /// Whether each file's compile has given its warnings.
    follows_compiles: bool,
}

impl<'a> SymbolLookup<'_, 'a> {
    fn lookup_failure(&self, name: &str, is_kernel: bool, own_units: &[usize]) -> Option<LookupFailure> {
        let image = self.image;
        let Some(definition) = image.definitions(name).next() else {
            let local = own_units
                .iter()
                .find_map(|&unit| image.named_in(name, unit))
                .filter(|&node| image.symbol(node).is_defined);
            let Some(local) = local else { return Some(LookupFailure::Absent) };
            // NVIDIA's driver finds a symbol that is not `.visible`, as long as no link drops it.
            let is_found = image.units[local.unit].side.is_nvidia()
                && image.symbol(local).memory != DeviceMemory::Shared;
            return (!is_found).then_some(LookupFailure::Unexported(local, Visibility::Internal));
        };
        // The linker gives a symbol the narrowest visibility that any file gives it.
        let visibilities = image.named(name).iter().map(|&node| (node, image.symbol(node).visibility));
        match visibilities
            .into_iter()
            .find(|(_, visibility)| matches!(visibility, Visibility::Hidden | Visibility::TeamMemory))
        {
            Some((node, visibility)) => Some(LookupFailure::Unexported(node, visibility)),
            None => (is_kernel && image.is_gpu() && image.symbol(definition).kind != SymbolKind::Kernel)
                .then_some(LookupFailure::NotKernel(definition)),
        }
    }

    fn check_entries(
        &mut self,
        offload: &OffloadProgram<'a>,
        host: usize,
        units: &[usize],
        findings: &mut ProgramFindings,
    ) {
        for (id, entry) in offload.entries_in(self.image, host) {
            let host = offload.hosts[host];
            let is_kernel = entry.kind == EntryKind::Kernel;
            let Some(failure) = self
                .seen
                .insert(&entry.name)
                .then(|| self.lookup_failure(&entry.name, is_kernel, units))
                .flatten()
            else {
                continue;
            };
            // CUDA looks a symbol up only when the host uses it, and nvlink drops the others.
            let is_unused = entry.model == OffloadKind::Cuda && !offload.is_used(id);
            let has_own_container = offload.entry_use(id).is_some_and(|uses| uses.container.is_some());
            let is_for_some = entry.model == OffloadKind::Cuda && offload.device_symbols(id).next().is_some();
            let is_dropped = is_unused && host.facts.get::<Symbols>().is_shared && !has_own_container;
            if is_dropped || (self.follows_compiles && (is_unused || is_for_some)) {
                continue;
            }
            let symbol = behind_pointer(&entry.name, Some(host.side));
            if units.is_empty() {
                // One finding says it all for a file that has no code in this image.
                return findings.add_in(host.index, self.not_compiled(entry, symbol));
            }
            let mut finding = self.finding(symbol, is_kernel, failure, entry.model);
            if is_unused {
                finding = finding.uncertain().note(ONLY_IF_USED);
            } else if is_for_some {
                finding = finding
                    .uncertain()
                    .note("another processor's code has it, so the host may use it only there");
            }
            finding.site.position = finding.site.position.or_else(|| entry.position.clone());
            let unit = match failure {
                LookupFailure::Absent => self.image.units[units[0]],
                LookupFailure::NotKernel(node) | LookupFailure::Unexported(node, _) => {
                    self.image.units[node.unit]
                }
            };
            let culprit = self.culprits.get(entry.name.as_str()).map(|&pass| pass.to_owned());
            findings.add_in(unit.index, finding.blame(culprit));
        }
    }

    fn check_row(&mut self, row: &'a Listed, unit: usize) -> Option<Finding> {
        if row.expectation == Expectation::Unknown || !self.seen.insert(&row.name) {
            return None;
        }
        let failure = self.lookup_failure(&row.name, row.is_kernel, &[unit])?;
        let finding = self
            .finding(behind_pointer(&row.name, None), row.is_kernel, failure, OffloadKind::OpenMp)
            .blame(row.culprit.clone());
        Some(match row.expectation {
            Expectation::Likely => finding.uncertain().note(MAY_BE_EXTERN),
            _ => finding,
        })
    }

    fn not_compiled(&self, entry: &Entry, symbol: &str) -> Finding {
        let image = &self.image.name;
        Finding::new(format!(
            "the host registers {}, but this file, unlike others, has no code for {image}",
            shown(symbol)
        ))
        .symbol(symbol)
        .at(at_position(entry.position.as_ref()))
        .blame_by(BlameMethod::Known)
        .help("compile every file for the same devices")
    }

    fn finding(
        &mut self,
        symbol: &str,
        is_kernel: bool,
        failure: LookupFailure,
        model: OffloadKind,
    ) -> Finding {
        const SAME_SOURCE: &str = "build both sides from the same source, with the same macros";
        let image = &self.image.name;
        let is_const = model != OffloadKind::OpenMp && !is_kernel && symbol.starts_with("_ZL");
        let (problem, help) = match failure {
            LookupFailure::Absent | LookupFailure::Unexported(_, Visibility::Internal) if is_const => (
                format!("{image} does not export it"),
                "drop its `const`, which makes it internal on the device".to_owned(),
            ),
            LookupFailure::Absent if is_kernel => (
                format!("{image} has no such kernel"),
                format!("{SAME_SOURCE}; no type or tag in the kernel's name may depend on the target"),
            ),
            LookupFailure::Absent => (
                format!("{image} does not define it"),
                format!("{SAME_SOURCE}; if an optimiser dropped it, mark it `__attribute__((used))`"),
            ),
            LookupFailure::NotKernel(_) => (
                format!("on {image} it is not a kernel"),
                "give it the target's calling convention for kernels".to_owned(),
            ),
            LookupFailure::Unexported(_, Visibility::TeamMemory) => (
                format!("on {image} it is in team memory, which has no symbol"),
                "make it `static`, so that the host does not register it".to_owned(),
            ),
            LookupFailure::Unexported(_, Visibility::Hidden) => (
                format!("it is hidden on {image}"),
                "give it protected or default visibility in every device file".to_owned(),
            ),
            LookupFailure::Unexported(..) => (
                format!("it is internal on {image}"),
                "keep it external, and on the export list of any `internalize` step".to_owned(),
            ),
        };
        let mut finding = Finding::new(format!("the host registers {}, but {problem}", shown(symbol)))
            .symbol(symbol)
            .help(help);
        match failure {
            LookupFailure::Absent if is_kernel => finding.notes.extend(self.nearest_kernel(symbol)),
            LookupFailure::Absent => {}
            LookupFailure::NotKernel(node) | LookupFailure::Unexported(node, _) => {
                finding.site = at_position(self.image.symbol(node).position.as_ref())
            }
        }
        finding
    }

    fn nearest_kernel(&mut self, missing: &str) -> Option<String> {
        self.budget = self.budget.checked_sub(self.spare_kernels.len())?;
        let nearest = self.spare_kernels.iter().min_by_key(|kernel| strsim::levenshtein(kernel, missing))?;
        let symbols = if Region::parse(missing).is_some() {
            format!(": `{nearest}`, for the host's `{missing}`")
        } else {
            String::new()
        };
        Some(format!("the nearest kernel on {} is {}{symbols}", self.image.name, shown(nearest)))
    }
}
