//! Follows an OpenMP offload program from `main`, with the runtime's table of mappings and both copies of
//! its memory, to find data that is unmapped, unset or stale.
//!
//! It is an abstract interpreter of the files' [`HostCode`], and follows each call with that call's own
//! values. Lengths are polynomials in what is not known. An object whose address it loses track of
//! *escapes*, and nothing more is said of that.

mod accesses;
mod arithmetic;
mod calls;
mod control;
mod datum;
mod fault;
mod footprint;
mod fortran;
mod inert;
mod interpreter;
mod items;
mod join;
mod kernels;
mod library;
mod linked;
mod loops;
mod memory;
mod polynomial;
mod ranges;
mod shared_map;
mod state;
mod table;
mod twins;
mod unknowns;

use rustc_hash::FxHashSet;

use super::{Link, Program};
use crate::facts::{Facts, HostCode, Need, Side, Symbols};
use crate::model::Gap;
pub use fault::{MappedBy, MappingFault, MappingFaultKind};
use interpreter::Interpreter;
use linked::LinkedCode;

pub const NEEDS: &[Need] = &[Need::of::<HostCode>(), Need::of::<Side>(), Need::of::<Symbols>()];

/// What a gap says was not checked.
const SUBJECT: &str = "the data that some constructs map";

#[derive(Default)]
pub struct MappingReport {
    pub faults: Vec<MappingFault>,
    /// Each with its index in [`Program::units`].
    pub gaps: Vec<(usize, Gap)>,
}

impl MappingReport {
    pub fn of(program: &Program) -> Self {
        let mut report = Self::default();
        let hosts = || {
            program
                .units
                .iter()
                .enumerate()
                .filter_map(|(unit, facts)| Some((unit, facts.get::<Side>().as_host()?)))
        };
        if hosts().any(|(_, host)| host.registrations.is_unified()) {
            return report;
        }
        for (unit, host) in hosts() {
            if host.registrations.has_openmp_kernel() && program.units[unit].get::<HostCode>().is_empty() {
                let gap = Gap::input(SUBJECT, "that takes the host's IR, for a 64-bit little-endian target");
                report
                    .gaps
                    .push((unit, gap.cure("compile it with -flto, or build it under `irlint --wrap`")));
            }
        }
        for link in program.links.iter().filter(|link| !link.platform.is_device) {
            let files: Vec<_> =
                link.units.iter().copied().filter(|(_, facts)| !facts.get::<HostCode>().is_empty()).collect();
            if !files.is_empty() {
                report.add_link(program, link, &files);
            }
        }
        report
    }

    #[inline(never)]
    fn add_link(&mut self, program: &Program, link: &Link, files: &[(usize, &Facts)]) {
        let alone = || files.chunks(1).map(|file| Interpreter::run(&LinkedCode::new(program, None, file)));
        let reports = match link.resolution().duplicates().iter().any(|&(name, _)| name == "main") {
            true => alone().collect(),
            false => vec![Interpreter::run(&LinkedCode::new(program, Some(link), files))],
        };
        let mut told = FxHashSet::default();
        // Each compile of a real link has reported what its own file shows.
        if link.real.is_some() && reports.iter().any(|report| !report.faults.is_empty()) {
            told.extend(alone().flat_map(|report| report.faults).map(|fault| fault.identity()));
        }
        for report in reports {
            self.faults.extend(report.faults.into_iter().filter(|fault| told.insert(fault.identity())));
            self.gaps.extend(report.gaps);
        }
    }
}
