use super::mapping::{data, list_item, report};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A `target update` names data that is not mapped, and so does nothing.
    ///
    /// The runtime passes over such an update without a word. That is often harmless, as when each kernel maps the
    /// data for itself, so this lint is off by default. Where the data is then read stale or unset,
    /// [offload-stale-data](offload-stale-data.md) or [offload-uninitialised-data](offload-uninitialised-data.md)
    /// reports that, and points at the update.
    ///
    /// ## Example
    ///
    /// `scale.c`:
    /// ```c
    /// double scale[4];
    /// int main(void) {
    ///   scale[1] = 9;
    /// #pragma omp target update to(scale)
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c scale.c
    /// irlint -W offload-idle-update scale.o
    /// ```
    /// ```text
    /// scale.c:4:1: warning: this `target update` does nothing, because its section of `scale` is not mapped [offload-idle-update]
    ///   |
    /// 4 | #pragma omp target update to(scale)
    ///   | ^^^^^^^
    ///   |
    ///   = note: in `main`, in scale.o
    ///   = help: add `target enter data map(alloc: scale)` before it
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, and nothing is copied.
    ///
    /// ## Fix
    ///
    /// Map the data first, or declare the variable target. If nothing needs the update, remove it.
    ///
    /// ```diff
    /// +#pragma omp target enter data map(alloc : scale)
    ///  #pragma omp target update to(scale)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`omptarget.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/offload/src/omptarget.cpp), where such an update "becomes a noop"
    "offload-idle-update", Allow, [Program(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    (fault.kind == MappingFaultKind::IdleUpdate).then(|| {
        Finding::new(format!(
            "this `target update` does nothing, because its section of {} is not mapped",
            data(fault)
        ))
        .help(format!("add `target enter data map(alloc: {})` before it", list_item(fault)))
    })
}
