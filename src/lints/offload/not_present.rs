use super::mapping::{data, list_item, report, with_clause};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A clause says `present` of data that is not mapped, or not all of it.
    ///
    /// The runtime aborts when it gets there. [Mapped data](../mapping.md) says what is followed.
    ///
    /// ## Example
    ///
    /// `grid.c`:
    /// ```c
    /// double grid[64];
    /// int main(void) {
    /// #pragma omp target map(present, alloc : grid)
    ///   grid[7] = 1;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp -fopenmp-version=51 --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c grid.c
    /// irlint grid.o
    /// ```
    ///
    /// ## Fix
    ///
    /// Map the data first, here with `#pragma omp target enter data map(to: grid)`.
    "offload-not-present", Warning, [Program(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    (fault.kind == MappingFaultKind::NotPresent).then_some(())?;
    let state =
        if fault.mapped_by.is_some() { "only a part of that is mapped" } else { "that is not mapped" };
    let finding =
        Finding::new(format!("this says `present` of {}, but {state}, so the runtime aborts", data(fault)));
    Some(
        with_clause(finding, fault)
            .help(format!("add `target enter data map(to: {})` before it", list_item(fault))),
    )
}
