use super::mapping::{data, list_item, report, whole_item, with_clause, yield_to_causes};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// One side of an OpenMP program reads data that the other has changed, with no transfer between.
    ///
    /// The program runs on with the old value, and nothing tells of it. These are the usual causes.
    ///
    /// - A kernel's result is mapped `to` only, or its `exit data` says `release` where it should say
    ///   `from`.
    /// - A `target update` is missing inside a data region. A `map` on the kernel does not make up for it,
    ///   because the runtime copies nothing that is already present, unless the clause says `always`.
    /// - The data is a `declare target` variable, which is always present. If it is a pointer, it is never
    ///   attached.
    /// - The result is a scalar that no clause names. That is `firstprivate`, so the kernel sets only its
    ///   own copy.
    ///
    /// Once a mapping has ended, the host may want its old value. irlint assumes so if a `target update`
    /// has fetched the data, or if the host updates it in place, as a reference version of the kernel does.
    /// Any other read of it is reported, even one that is meant. [Mapped data](../mapping.md) says what is
    /// followed.
    ///
    /// ## Example
    ///
    /// `step.c`:
    /// ```c
    /// double time_step;
    /// #pragma omp declare target enter(time_step)
    /// int main(void) {
    ///   double seen;
    ///   time_step = 0.25;
    /// #pragma omp target map(from : seen)
    ///   seen = time_step;
    ///   return seen != 0.25;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp -fopenmp-version=52 --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c step.c
    /// irlint step.o
    /// ```
    /// ```text
    /// step.c:6:1: warning: this kernel reads `time_step`, but the host has changed that since the last transfer [offload-stale-data]
    ///   |
    /// 6 | #pragma omp target map(from : seen)
    ///   | ^^^^^^^
    ///   |
    ///  ::: step.c:5:13
    ///   |
    /// 5 |   time_step = 0.25;
    ///   |             - the host writes it here
    ///   |
    ///  ::: step.c:7:10
    ///   |
    /// 7 |   seen = time_step;
    ///   |          --------- the kernel reads it here
    ///   |
    ///   = note: in `main`, in step.o
    ///   = help: add `target update to(time_step)` before the kernel
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The kernel reads 0, and the program exits with 1. Here the host stands in as the
    /// device.
    /// ```sh
    /// clang -fopenmp -fopenmp-version=52 -fopenmp-targets=x86_64-pc-linux-gnu step.c && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Transfer the data between the write and the read.
    ///
    /// ```diff
    ///    time_step = 0.25;
    /// +#pragma omp target update to(time_step)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.0, Data-Mapping Attribute Rules](https://www.openmp.org/spec-html/5.0/openmpsu109.html)
    "offload-stale-data", Warning, [Program(NEEDS, check), Review(yield_to_causes)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    let (data, item) = (data(fault), list_item(fault));
    let (writer, reader, finding) = match fault.kind {
        MappingFaultKind::StaleOnDevice { is_pointer: true, .. } => {
            let section = whole_item(&MappingFault { is_pointee: true, ..fault.clone() });
            let finding = Finding::new(format!(
                "this kernel reads the pointer {data}, which is not attached to what the host has set it to"
            ));
            (
                "host",
                "kernel",
                finding.help(format!("after the host sets it, add `target enter data map(to: {section})`")),
            )
        }
        MappingFaultKind::StaleOnDevice { has_idle_map, .. } => {
            let finding = Finding::new(format!(
                "this kernel reads {data}, but the host has changed that since the last transfer"
            ));
            let why = if fault.is_declared_target {
                "a `declare target` variable is always present"
            } else {
                "the data is already present"
            };
            let finding = match has_idle_map {
                true => finding
                    .note(format!("the kernel's `map` copies nothing, since {why}"))
                    .help(format!("write `map(always, to: {item})`")),
                false => finding.help(format!("add `target update to({item})` before the kernel")),
            };
            ("host", "kernel", finding)
        }
        MappingFaultKind::StaleOnHost { is_present } => {
            let finding =
                Finding::new(format!("this kernel writes {data}, but the host then reads its own old copy"));
            let help = match &fault.mapped_by {
                _ if is_present => format!("add `target update from({item})` before the host reads it"),
                Some(clause) if clause.is_on_kernel => format!("write `map(tofrom: {item})`"),
                _ => format!(
                    "copy all of it back where its mapping ends, with `map(from: {item})` or `map(tofrom: {item})`"
                ),
            };
            ("kernel", "host", finding.help(help))
        }
        MappingFaultKind::PrivateWrite => {
            let finding = Finding::new(format!(
                "this kernel sets only its own copy of {data}, and the host then reads the old value"
            ))
            .note("a scalar that no clause names is `firstprivate`")
            .help(format!("add `map(tofrom: {item})`"));
            return Some(with_accesses(finding, fault, "kernel", "host"));
        }
        _ => return None,
    };
    Some(with_accesses(with_clause(finding, fault), fault, writer, reader))
}

fn with_accesses(finding: Finding, fault: &MappingFault, writer: &str, reader: &str) -> Finding {
    finding
        .related(fault.write.clone(), format!("the {writer} writes it here"))
        .related(fault.access.clone(), format!("the {reader} reads it here"))
}
