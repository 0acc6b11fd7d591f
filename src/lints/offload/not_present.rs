use super::mapping::{data, list_item, report, with_clause};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A clause says `present` of data that is not mapped, or not all of it.
    ///
    /// The runtime aborts the program when it gets there, which may be late in a long run.
    ///
    /// [Mapped data](../mapping.md) says what is followed.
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
    /// ```text
    /// grid.c:3:1: warning: this says `present` of `grid`, but that is not mapped, so the runtime aborts [offload-not-present]
    ///   |
    /// 3 | #pragma omp target map(present, alloc : grid)
    ///   | ^^^^^^^
    ///   |
    ///   = note: in `main`, in grid.o
    ///   = help: add `target enter data map(to: grid)` before it
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Here the host stands in as the device.
    /// ```sh
    /// clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu grid.c && ./a.out
    /// ```
    /// ```text
    /// device mapping required by 'present' map type modifier does not exist for host address
    /// ```
    ///
    /// ## Fix
    ///
    /// Map the data first.
    ///
    /// ```diff
    /// +#pragma omp target enter data map(to : grid)
    ///  #pragma omp target map(present, alloc : grid)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`omptarget.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/offload/src/omptarget.cpp), which aborts the program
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
