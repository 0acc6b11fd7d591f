use super::mapping::{data, list_item, report, with_clause};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A kernel reads data that is mapped `from` or `alloc`, and that nothing has set on the device.
    ///
    /// Such a clause only allocates. New device memory often holds zeros, or what an earlier mapping left in it,
    /// so the program may well pass its tests. [Mapped data](../mapping.md) says what is followed.
    ///
    /// ## Example
    ///
    /// `double.c`:
    /// ```c
    /// int main(void) {
    ///   double y[64];
    ///   for (int i = 0; i < 64; i++) y[i] = 3;
    /// #pragma omp target map(from : y)
    ///   for (int i = 0; i < 64; i++) y[i] *= 2;
    ///   return y[7] != 6;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c double.c
    /// irlint double.o
    /// ```
    /// ```text
    /// double.c:4:1: warning: this kernel reads `y`, but nothing has set the device's copy [offload-uninitialised-data]
    ///   |
    /// 4 | #pragma omp target map(from : y)
    ///   | ^^^^^^^
    ///   |
    ///  ::: double.c:5:37
    ///   |
    /// 5 |   for (int i = 0; i < 64; i++) y[i] *= 2;
    ///   |                                     -- the kernel reads it here
    ///   |
    ///   = note: in `main`, in double.o
    ///   = note: it is mapped by `map(from: y)`
    ///   = help: write `map(tofrom: y)`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The kernel doubles whatever was in its memory, and the program exits with 1.
    /// Here the host stands in as the device.
    /// ```sh
    /// clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu double.c && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Map the data `to` or `tofrom`, or fill it with `target update to` once it is mapped.
    ///
    /// ```diff
    /// -#pragma omp target map(from : y)
    /// +#pragma omp target map(tofrom : y)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.0, Data-Mapping Attribute Rules](https://www.openmp.org/spec-html/5.0/openmpsu109.html)
    "offload-uninitialised-data", Warning, [Program(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    let clause = fault.mapped_by.as_ref().filter(|_| fault.kind == MappingFaultKind::Uninitialised)?;
    let finding =
        Finding::new(format!("this kernel reads {}, but nothing has set the device's copy", data(fault)));
    Some(with_clause(finding, fault).related(fault.access.clone(), "the kernel reads it here").help(format!(
        "write `map({}: {})`",
        if clause.is_from { "tofrom" } else { "to" },
        list_item(fault)
    )))
}
