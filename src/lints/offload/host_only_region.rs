use super::wording::at_position;
use crate::facts::offload::HostRegions;
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::shown;
use crate::facts::{Need, Side, Symbols};
use crate::link::Program;
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Site};

lint! {
    /// A file with OpenMP target regions that was compiled without offloading, in a program that offloads.
    ///
    /// With `-fopenmp` and no device, clang runs a target region on the host and ignores its `map` clauses, even
    /// under `OMP_TARGET_OFFLOAD=mandatory`. The region then works on the host's copy of data that other files
    /// keep on the device, and the results are wrong with no error.
    ///
    /// At `-O2`, a region with no parallel work leaves no trace in its file, and is found only under `--wrap`.
    ///
    /// ## Example
    ///
    /// `fill.c`:
    /// ```c
    /// void fill(double *cells) {
    /// #pragma omp target teams distribute map(from : cells[0 : 64])
    ///   for (int i = 0; i < 64; i++) cells[i] = i;
    /// }
    /// ```
    /// `scale.c`:
    /// ```c
    /// void scale(double *cells) {
    /// #pragma omp target map(cells[0 : 64])
    ///   cells[0] *= 2;
    /// }
    /// ```
    /// ```sh
    /// clang -fopenmp -c fill.c
    /// clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c scale.c
    /// irlint fill.o scale.o
    /// ```
    /// ```text
    /// fill.o: warning: the target region at line 2 of `fill` runs on the host, because its file was compiled without offloading [offload-host-only-region]
    ///  |
    ///  = note: in `fill`
    ///  = note: scale.o has code for a device
    ///  = help: compile this file with the same `--offload-arch` or `-fopenmp-targets` as the others
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The program gives wrong results, or is only slow.
    ///
    /// ## Fix
    ///
    /// Compile every file that has target regions with the same `--offload-arch` or `-fopenmp-targets`.
    ///
    /// ```diff
    /// -clang -fopenmp -c fill.c
    /// +clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c fill.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, Offloading Design & Internals](https://clang.llvm.org/docs/OffloadingDesign.html)
    "offload-host-only-region", Warning, [Offload(NEEDS, check)]
}

const NEEDS: &[Need] = &[Need::of::<Side>(), Need::of::<Symbols>(), Need::of::<HostRegions>()];

fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let mut hosts = offload.hosts.iter();
    let offloader =
        hosts.find(|host| host.side.registrations.entries.iter().any(|it| it.model == OffloadKind::OpenMp));
    let Some(offloader) = offloader.filter(|_| !offload.has_several_mains()) else { return };
    for &(unit, facts) in offload.host_side() {
        for region in &facts.get::<HostRegions>().0 {
            let message = format!(
                "the target region at line {} of {} runs on the host, because its file was compiled without offloading",
                region.line,
                shown(&region.parent)
            );
            let finding = Finding::new(message)
                .symbol(&region.parent)
                .at(Site { function: Some(region.parent.clone()), ..at_position(region.position.as_ref()) })
                .note(format!("{} has code for a device", offloader.facts.source.origin()))
                .blame_by(BlameMethod::Known)
                .help("compile this file with the same `--offload-arch` or `-fopenmp-targets` as the others");
            findings.add_in(unit, finding);
        }
    }
}
