use super::mapping::{data, report, whole_item, yield_to_causes};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// A kernel follows a pointer to the host's memory, or to the host's code.
    ///
    /// A GPU aborts on it. A CPU device shares the host's memory, and so hides the fault. The pointer is one of these:
    ///
    /// - It points to data that nothing maps, or whose mapping has ended.
    /// - It is a member of a mapped structure, or of `this`, and what it points to is not mapped along with it.
    /// - It is given as `is_device_ptr`, but comes from `malloc` or points at a variable.
    /// - It is the address of a function that is not declared `indirect`, or the vtable of an object that the host has made.
    ///
    /// The lint is silent under `requires unified_shared_memory`, and where the kernel tests a flag before it follows
    /// the pointer. [Mapped data](../mapping.md) says what is followed.
    ///
    /// ## Example
    ///
    /// `field.c`:
    /// ```c
    /// struct field { int n; double *v; };
    /// int main(void) {
    ///   double values[64];
    ///   struct field f = {64, values};
    /// #pragma omp target map(tofrom : f)
    ///   for (int i = 0; i < f.n; i++) f.v[i] = i;
    ///   return f.v[7] != 7;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c field.c
    /// irlint field.o
    /// ```
    /// ```text
    /// field.c:5:1: warning: this kernel follows `f.v`, which still points at the host's memory [offload-host-pointer]
    ///   |
    /// 5 | #pragma omp target map(tofrom : f)
    ///   | ^^^^^^^
    ///   |
    ///  ::: field.c:6:40
    ///   |
    /// 6 |   for (int i = 0; i < f.n; i++) f.v[i] = i;
    ///   |                                        - the kernel uses it here
    ///   |
    ///   = note: in `main`, in field.o
    ///   = help: add `map(tofrom: f.v[0:LENGTH])`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// On an NVIDIA GPU the runtime aborts the program, and names neither the pointer nor the line.
    /// ```text
    /// an illegal memory access was encountered
    /// ```
    ///
    /// ## Fix
    ///
    /// Map what the pointer points to.
    ///
    /// ```diff
    /// -#pragma omp target map(tofrom : f)
    /// +#pragma omp target map(tofrom : f, f.v[0 : 64])
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.0, Data-Mapping Attribute Rules](https://www.openmp.org/spec-html/5.0/openmpsu109.html)
    /// - [OpenMP 5.2, Device Data Environments](https://www.openmp.org/spec-html/5.2/openmpsu10.html)
    "offload-host-pointer", Warning, [Program(NEEDS, check), Review(yield_to_causes)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    let (data, item) = (data(fault), whole_item(fault));
    let named = |unnamed: &str| fault.name.as_ref().map_or(unnamed.to_owned(), |name| format!("`{name}`"));
    let map_it = format!("add `map(tofrom: {item})`");
    let (message, help) = match fault.kind {
        MappingFaultKind::Unmapped if fault.unmapped_by.is_some() => (
            format!("this kernel uses {data} after its mapping has ended"),
            format!("end the mapping after the kernel, or {map_it}"),
        ),
        MappingFaultKind::Unmapped => (format!("this kernel uses {data}, which is not mapped"), map_it),
        MappingFaultKind::Unattached => (
            format!(
                "this kernel follows {}, which still points at the host's memory",
                named("a pointer in mapped data")
            ),
            map_it,
        ),
        MappingFaultKind::UnmappedMember => (
            format!("this kernel reads the pointer {}, but only other members are mapped", named("")),
            map_it,
        ),
        MappingFaultKind::NotDeviceAddress => (
            format!("this kernel takes {} for a device address, but it is the host's", named("a pointer")),
            format!(
                "write `map(tofrom: {item})` instead, or get the address from `use_device_ptr` or `omp_target_alloc`"
            ),
        ),
        MappingFaultKind::HostFunction => (
            format!("this kernel calls {} by the host's address for it", named("a function")),
            format!("write `declare target enter({}) indirect`", fault.name.as_deref().unwrap_or("FUNCTION")),
        ),
        MappingFaultKind::HostVtable => (
            format!("this kernel uses the vtable of {}, which is the host's", named("an object")),
            "construct the object on the device, or call the function by its qualified name".to_owned(),
        ),
        _ => return None,
    };
    Some(Finding::new(message).related(fault.access.clone(), "the kernel uses it here").help(help))
}
