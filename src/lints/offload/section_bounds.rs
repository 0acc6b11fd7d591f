use super::mapping::{data, report, whole_item, with_clause, yield_to_causes};
use crate::link::Program;
use crate::link::mapping::{MappingFault, MappingFaultKind, NEEDS};
use crate::lints::ProgramFindings;
use crate::model::Finding;

lint! {
    /// An array section is shorter than what a kernel uses, or longer than its allocation or its mapping.
    ///
    /// A section says exactly which bytes exist on the device, and the runtime checks no access against it.
    /// So a wrong one corrupts memory without a word, or aborts the program.
    ///
    /// - A kernel that goes past its section reads or overwrites other device memory.
    /// - A transfer that goes past the allocation does the same to the host's memory.
    /// - A section that extends one which is already mapped makes the runtime abort.
    ///
    /// Lengths need not be constant: `n + 1`, `2 * n` and `n` are all known to be more than `n / 2`. An access is judged
    /// only if every round of its loops makes it. [Mapped data](../mapping.md) says what is followed.
    ///
    /// ## Example
    ///
    /// `half.c`:
    /// ```c
    /// void fill(int n) {
    ///   double a[n];
    /// #pragma omp target map(from : a[0 : n / 2])
    ///   for (int i = 0; i < n; i++) a[i] = i;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -flto -c half.c
    /// irlint half.o
    /// ```
    /// ```text
    /// half.c:3:1: warning: this kernel writes outside the mapped section of `a` [offload-section-bounds]
    ///   |
    /// 3 | #pragma omp target map(from : a[0 : n / 2])
    ///   | ^^^^^^^
    ///   |
    ///  ::: half.c:4:36
    ///   |
    /// 4 |   for (int i = 0; i < n; i++) a[i] = i;
    ///   |                                    - this is the access
    ///   |
    ///   = note: in `fill`, in half.o
    ///   = note: it is mapped by `map(from: a[0:n / 2])`
    ///   = help: map all that the kernel uses, as `a`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// For the first two, nothing is printed. For the third, the runtime says this:
    /// ```text
    /// explicit extension not allowed
    /// ```
    ///
    /// ## Fix
    ///
    /// Correct the section. Its second number is a length, not an end, and counts elements, not bytes.
    ///
    /// ```diff
    /// -#pragma omp target map(from : a[0 : n / 2])
    /// +#pragma omp target map(from : a[0 : n])
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.0, Data-Mapping Attribute Rules](https://www.openmp.org/spec-html/5.0/openmpsu109.html)
    /// - [`Mapping.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/offload/src/OpenMP/Mapping.cpp), which refuses to extend a mapping
    "offload-section-bounds", Warning, [Program(NEEDS, check), Review(yield_to_causes)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    report(program, findings, describe);
}

fn describe(fault: &MappingFault) -> Option<Finding> {
    let (data, item) = (data(fault), whole_item(fault));
    let (message, [asked, given], help) = match fault.kind {
        MappingFaultKind::PassesSection { writes } => (
            format!(
                "this kernel {} outside the mapped section of {data}",
                if writes { "writes" } else { "reads" }
            ),
            ["the kernel uses", "the section has"],
            format!("map all that the kernel uses, as `{item}`"),
        ),
        MappingFaultKind::PassesAllocation => (
            format!("this transfers a section that goes outside {data}"),
            ["the section has", "the object has"],
            format!("transfer no more than the object has, as `{item}`"),
        ),
        MappingFaultKind::ExtendsMapping => (
            format!("this section extends what is already mapped of {data}, so the runtime aborts"),
            ["this section has", "the mapped one has"],
            format!("map all of it the first time, as `{item}`"),
        ),
        _ => return None,
    };
    let mut finding =
        with_clause(Finding::new(message), fault).related(fault.access.clone(), "this is the access");
    if let [Some([start, end]), Some([first, limit])] = fault.ranges {
        let (last, highest) = (end - 1, limit - 1);
        finding =
            finding.note(format!("{asked} bytes {start} to {last}, and {given} bytes {first} to {highest}"));
    }
    Some(finding.help(help))
}
