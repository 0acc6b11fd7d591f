mod pointers;
mod private_copies;
mod unregistered;

use crate::link::offload::NEEDS;

lint! {
    /// Device code reaches a variable that nothing maps, or a copy that host transfers never reach.
    ///
    /// The kernel follows a null pointer and crashes, or works on a copy that never gets the host's data.
    ///
    /// - A `declare target link` variable is only a null pointer on the device until a `map` sets it.
    ///   Clang maps it implicitly where the region names it, but not where a function that the region
    ///   calls does. Unless the variable is `static`, this is an error only in a whole program. It is a warning
    ///   if the inputs have `main`, leave other symbols undefined, and never map the variable.
    /// - A `static` or hidden `declare target` variable has no entry. A transfer then does nothing or
    ///   fills a new buffer, and device code still reads the initial value.
    /// - One device file may have a private copy of a variable that another defines and registers.
    ///
    /// ## Example
    ///
    /// `prices.c`:
    /// ```c
    /// int prices[4] = {10, 20, 30, 40};
    /// #pragma omp declare target link(prices)
    /// #pragma omp begin declare target
    /// int price_of(int item) { return prices[item]; }
    /// #pragma omp end declare target
    /// int main(void) {
    ///   int price;
    /// #pragma omp target map(from : price)
    ///   price = price_of(2);
    ///   return price != 30;
    /// }
    /// ```
    /// ```sh
    /// clang -g -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c prices.c
    /// irlint prices.o
    /// ```
    /// ```text
    /// prices.c:4:33: error: the target region at line 8 of `main` reaches the link variable `prices`, but nothing maps it [offload-unmapped-variable]
    ///   |
    /// 4 | int price_of(int item) { return prices[item]; }
    ///   |                                 ^^^^^^
    ///   |
    ///   = note: in `price_of`, in prices.o(gfx90a)
    ///   = note: call path: the target region at line 8 of `main` -> `price_of`
    ///   = help: name it in a `map` clause of the target region, or of a `target data` region around it; `target update` maps nothing
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Here the host stands in as the device. On an NVIDIA GPU the message is "an illegal memory access was
    /// encountered".
    /// ```sh
    /// clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu prices.c && ./a.out
    /// ```
    /// ```text
    /// Segmentation fault
    /// ```
    ///
    /// ## Fix
    ///
    /// Map a link variable on the region, or around it. Give a variable that the host transfers
    /// external linkage and default visibility, and declare it target in every file that uses it.
    ///
    /// ```diff
    /// -#pragma omp target map(from : price)
    /// +#pragma omp target map(from : price) map(to : prices)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.0, Data-Mapping Attribute Rules](https://www.openmp.org/spec-html/5.0/openmpsu109.html)
    "offload-unmapped-variable", Error,
    [
        Offload(NEEDS, pointers::check_link),
        Offload(NEEDS, pointers::check_unregistered),
        Offload(NEEDS, unregistered::check),
        Offload(NEEDS, private_copies::check)
    ]
}
