use rustc_hash::{FxHashMap, FxHashSet};

use super::wording::{along, at_position};
use crate::facts::Symbols;
use crate::facts::offload::Side;
use crate::facts::offload::device::{Certainty, CodeForm, Device, DeviceMemory, Symbol};
use crate::facts::offload::entry::EntryKind;
use crate::facts::offload::names::{self, POINTER_SUFFIX, shown};
use crate::link::Program;
use crate::link::offload::NEEDS;
use crate::link::offload::{Image, Node, OffloadProgram, is_device_runtime, is_reserved};
use crate::lints::ProgramFindings;
use crate::model::Finding;
use crate::sys::is_in_c_library;

lint! {
    /// A variable or an alias that one side uses, and only the other defines.
    ///
    /// Device code that uses a global which was never declared target leaves it undefined, and the
    /// device link fails. A `device_type(nohost)` variable in a target region does the same to the
    /// host link, through the region's fallback. In a whole program, functions are checked too.
    ///
    /// ## Example
    ///
    /// `drag.c`:
    /// ```c
    /// double drag = 0.5;
    /// #pragma omp begin declare target
    /// double slowed(double speed) { return speed * drag; }
    /// #pragma omp end declare target
    /// void step(double *speed) {
    /// #pragma omp target map(speed[0 : 1])
    ///   *speed = slowed(*speed);
    /// }
    /// ```
    /// ```sh
    /// clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c drag.c
    /// irlint drag.o
    /// ```
    /// ```text
    /// drag.c:1:8: warning: declaration is not declared in any declare target region [-Wopenmp-target]
    ///     1 | double drag = 0.5;
    ///       |        ^
    /// drag.c:3:46: note: used here
    ///     3 | double slowed(double speed) { return speed * drag; }
    ///       |                                              ^~~~
    /// 1 warning generated.
    /// drag.c:1:8: warning: declaration is not declared in any declare target region [-Wopenmp-target]
    ///     1 | double drag = 0.5;
    ///       |        ^
    /// drag.c:3:46: note: used here
    ///     3 | double slowed(double speed) { return speed * drag; }
    ///       |                                              ^~~~
    /// 1 warning generated.
    /// drag.o(gfx90a): error: device code for gfx90a uses `drag`, but only the host defines it, in drag.o [offload-one-sided-variable]
    ///  |
    ///  = note: in `slowed`
    ///  = note: call path: the target region at line 6 of `step` -> `slowed`
    ///  = help: declare it target in the file that defines it, and compile that file for the device
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Here the host stands in as the device.
    /// ```sh
    /// clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fPIC -shared drag.c
    /// ```
    /// ```text
    /// undefined reference to `drag'
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare it target, for both sides, in the file that defines it.
    ///
    /// ```diff
    /// -double drag = 0.5;
    ///  #pragma omp begin declare target
    /// +double drag = 0.5;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, Offloading Design & Internals](https://clang.llvm.org/docs/OffloadingDesign.html)
    "offload-one-sided-variable", Error, [Offload(NEEDS, check_device_uses), Offload(NEEDS, check_host_uses)]
}

const NOT_STATIC: &str =
    "drop its `static`: for `-fgpu-rdc`, clang has renamed the variable but not this use";

fn check_device_uses(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let awaits_link = |image: &&Image| {
        !image.has_form(CodeForm::Unreadable) && !image.has_form(CodeForm::Linked) && !image.is_partial
    };
    for image in offload.images.iter().filter(awaits_link) {
        let sides = ImageAndHosts::new(offload, image);
        let (has_objects, mut seen) = (image.has_form(CodeForm::Object), FxHashSet::default());
        for (node, symbol) in image.nodes().filter(|(_, symbol)| !symbol.is_defined && !symbol.is_weak) {
            let name = symbol.name.as_str();
            // The launch supplies dynamic shared memory, and NVIDIA's driver `malloc`, whatever the host defines.
            let is_supplied = symbol.memory == DeviceMemory::Shared
                || (image.is_gpu() && is_device_runtime(name) && symbol.is_code());
            if is_supplied || seen.contains(name) || image.definitions(name).next().is_some() {
                continue;
            }
            let Some(finding) = sides.finding(node) else {
                if !is_library_name(name) && !offload.is_whole() {
                    findings.gap_in(
                        image.units[node.unit].index,
                        offload.not_whole("the symbols that device code leaves undefined"),
                    );
                }
                continue;
            };
            seen.insert(name);
            let is_link = pointer_kind(offload, name) == Some(EntryKind::LinkPointer);
            let is_renamed =
                |other: &Symbol| other.is_defined && names::without_file_mark(&other.name) == name;
            let finding = finding.symbol(name).help(match () {
                () if is_link => "declare it `link` in this file too".to_owned(),
                () if image.units[node.unit].side.symbols.iter().any(is_renamed) => NOT_STATIC.to_owned(),
                () => how_to_define(image.units[node.unit].side, symbol),
            });
            // A link of IR drops what no kernel or registered variable reaches before it complains.
            let is_separate = image.units[node.unit].facts.source.packing.target.is_none();
            let keeps_all = !image.is_gpu() && (is_separate || has_objects);
            let is_kept = |user: &Symbol| keeps_all || offload.registration(&user.name).is_some();
            if let Some(path) = image.path_to(node, Certainty::AddressOnly, |_| true) {
                findings.add_in(image.units[path.unit].index, along(finding, path));
            } else if let Some((unit, site)) = image.use_by(node, is_kept) {
                findings.add_in(image.units[unit].index, finding.at(site));
            }
        }
    }
}

/// The definition must be in the memory that the device's declaration names.
fn how_to_define(user: &Device, symbol: &Symbol) -> String {
    let mark = match symbol.memory {
        _ if user.is_openmp => "declare it target",
        DeviceMemory::Constant => "mark it `__constant__`",
        _ => "mark it `__device__`",
    };
    format!("{mark} in the file that defines it, and compile that file for the device")
}

fn is_library_name(name: &str) -> bool {
    is_reserved(name) || is_in_c_library(name)
}

fn pointer_kind(offload: &OffloadProgram, variable: &str) -> Option<EntryKind> {
    Some(offload.registration(&format!("{variable}{POINTER_SUFFIX}"))?.1.kind)
}

/// An image, and the host sides of its units.
struct ImageAndHosts<'c, 'a> {
    offload: &'c OffloadProgram<'a>,
    image: &'c Image<'a>,
    hosts: FxHashMap<usize, usize>,
    /// Those hosts, as indices in [`Program::units`].
    paired: FxHashSet<usize>,
    /// For each unit, the statics of its host side.
    statics: FxHashSet<(usize, &'a str)>,
    listed: FxHashSet<&'a String>,
}

impl<'c, 'a> ImageAndHosts<'c, 'a> {
    fn new(offload: &'c OffloadProgram<'a>, image: &'c Image<'a>) -> Self {
        let hosts = image.hosts_of_units();
        let statics = |(&unit, &host): (&usize, &usize)| {
            offload.hosts[host].side.statics.iter().map(move |name| (unit, name.as_str()))
        };
        Self {
            offload,
            image,
            paired: image.pairs.iter().map(|&(host, _)| offload.hosts[host].index).collect(),
            statics: hosts.iter().flat_map(statics).collect(),
            listed: offload.hosts.iter().flat_map(|host| &host.side.listed).collect(),
            hosts,
        }
    }

    /// For a symbol that the image leaves undefined, if no file that is not given can supply it.
    fn finding(&self, node: Node) -> Option<Finding> {
        let (offload, symbol) = (self.offload, self.image.symbol(node));
        let name = symbol.name.as_str();
        let message =
            format!("device code for {} uses {}, but only the host defines it", self.image.name, shown(name));
        // The optimiser may have folded the host's static away, but its name can still tell.
        if self.statics.contains(&(node.unit, name)) || (names::is_local(name) && !symbol.is_code()) {
            return Some(Finding::new(message));
        }
        let is_programs_own = || offload.is_whole() && !is_library_name(name);
        let Some((index, definer)) = offload.host_definer(name) else {
            let is_folded = !symbol.is_code()
                && self.hosts.contains_key(&node.unit)
                && !offload.host_imports().contains(name);
            let note =
                "the host side has no trace of it, as happens to a static that the optimiser has folded";
            return (is_folded && is_programs_own()).then(|| Finding::new(message).note(note).uncertain());
        };
        let is_others_finding = offload.registration(name).is_some()
            || pointer_kind(offload, name) == Some(EntryKind::SharedPointer);
        // The link for a CPU device takes the host's libraries too.
        let is_library = definer.source.packing.archive_slot.is_some() || definer.get::<Symbols>().is_shared;
        let may_have_device_half = !self.paired.contains(&index)
            && match definer.get::<Side>() {
                Side::Host(host) => {
                    symbol.is_code() || host.transfers.is_none() || self.listed.contains(&symbol.name)
                }
                _ => symbol.is_code() && self.image.is_gpu(),
            };
        // A function may have a version for the device in a file or a library of its own.
        let may_be_supplied = may_have_device_half
            || (is_library && !self.image.is_gpu())
            || (symbol.is_code() && !is_programs_own());
        (!may_be_supplied && !is_others_finding)
            .then(|| Finding::new(format!("{message}, in {}", definer.source.origin())))
    }
}

fn check_host_uses(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    if offload.images.is_empty() {
        return;
    }
    // A definition counts if its host side is here to show that it has none.
    let hosts: Vec<_> = offload.images.iter().map(Image::hosts_of_units).collect();
    let device_definition = |name: &str| {
        offload.images.iter().zip(&hosts).find_map(|(image, hosts)| {
            Some((image, image.definitions(name).find(|node| hosts.contains_key(&node.unit))?))
        })
    };
    // Any other undefined symbol means another file, which could define these too.
    let Some(unresolved) =
        offload.unresolved().filter(|names| names.iter().all(|name| device_definition(name).is_some()))
    else {
        let is_device_only = |name: &String| {
            offload.host_definer(name).is_none()
                && !is_library_name(name)
                && device_definition(name).is_some()
        };
        for &(index, facts) in offload.host_side() {
            if facts.get::<Symbols>().undefined.iter().any(is_device_only) {
                findings.gap_in(
                    index,
                    offload.not_whole("symbols that the host uses and only the device defines"),
                );
            }
        }
        return;
    };
    let mut unresolved: FxHashSet<_> = unresolved.iter().copied().collect();
    for &(index, facts) in offload.host_side() {
        for name in facts.get::<Symbols>().undefined.iter().filter(|name| unresolved.remove(name.as_str())) {
            let Some((image, node)) = device_definition(name) else { continue };
            let finding =
                Finding::new(format!("the host uses {}, but only {} defines it", shown(name), image.name))
                    .symbol(name)
                    .at(at_position(image.symbol(node).position.as_ref()))
                    .note("a target region is compiled for the host too, as its fallback")
                    .help("define it for the host as well, without `device_type(nohost)`");
            findings.add_in(index, finding);
        }
    }
}
