"""Inputs that grow along one axis each, to show that irlint's time and memory grow in step."""

from collections.abc import Callable, Iterable
from pathlib import Path

from llvm_tools import ROOT, Command, must, tool

X86 = 'target triple = "x86_64-unknown-linux-gnu"'


def write(path: Path, *lines: Iterable[str]) -> None:
    path.write_text("\n".join([X86, *(line for group in lines for line in group), ""]))


def functions(folder: Path, size: int) -> list[str]:
    body = "%y = udiv i64 %x, {}\nret i64 %y"
    write(folder / "a.ll", (f"define i64 @f{n}(i64 %x) {{\n{body.format(n % 50 + 3)}\n}}" for n in range(size)))
    return ["--freestanding"]


def variables(folder: Path, size: int) -> list[str]:
    write(folder / "a.ll", (f"@v{n} = global ptr @v{n // 2}" for n in range(size)))
    return ["--passes=globalopt"]


def offload_entries(folder: Path, size: int) -> list[str]:
    def entry(n: int) -> str:
        fields = f"i64 0, i16 1, i16 1, i32 0, ptr @v{n}, ptr @n{n}, i64 4, i64 0, ptr null"
        name = f'@n{n} = internal constant [{len(str(n)) + 2} x i8] c"v{n}\\00"'
        return f'{name}\n@e{n} = weak constant %entry {{{fields}}}, section "llvm_offload_entries"'

    shared = [f"@v{n} = global i32 0" for n in range(size)]
    layout = ["%entry = type { i64, i16, i16, i32, ptr, ptr, i64, i64, ptr }"]
    write(folder / "host.ll", layout, shared, map(entry, range(size)))
    write(
        folder / "device.ll",
        shared[size // 10 :],
        ["!llvm.module.flags = !{!0}", '!0 = !{i32 7, !"openmp-device", i32 51}'],
    )
    return []


def offload_program(size: int) -> str:
    """Correct C with this many constructs in `main`. Every five of them have an array, a branch and a loop."""
    part = """
  double *a@ = calloc(n, sizeof(double));
#pragma omp target enter data map(to : a@[0 : n])
  for (int step = 0; step < argc; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) a@[i] += i * step;
#pragma omp target update from(a@[0 : n])
    if (a@[0] < 0) return 1;
  }
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += a@[i];
#pragma omp target exit data map(delete : a@[0 : n])
"""
    head = "void *calloc(unsigned long, unsigned long);\nint main(int argc, char **argv) {\n  int n = 999 * argc;\n"
    parts = "".join(part.replace("@", str(n)) for n in range(size // 5))
    return f"{head}  double sum = 0;{parts}  return sum < 0;\n}}\n"


def offload_constructs(folder: Path, size: int) -> list[str]:
    source = folder / "main.c"
    source.write_text(offload_program(size))
    flags = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "--offload-host-only", "-c", "-emit-llvm"]
    must([tool("clang"), *flags, source, "-o", folder / "main.bc"])
    source.unlink()
    return []


def kernel_launches(folder: Path, size: int) -> list[str]:
    """A HIP object whose `main` fills a variable and launches a kernel, so many times, each with names of its own."""
    source, header = folder / "main.hip", ROOT / "ir-tests/cuda/Inputs/runtime.h"
    kernel = "__constant__ float c@;\n__global__ void k@(float *out) { *out = c@; }\n"
    launch = "  cudaMemcpyToSymbol(c@, out, 4);\n  k@<<<@ + 1, 64>>>(out);\n"
    kernels, launches = ("".join(part.replace("@", str(n)) for n in range(size)) for part in (kernel, launch))
    source.write_text(f"{kernels}int main() {{\n  float *out = allocate();\n{launches}}}\n")
    flags: Command = ["--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-include", header, "-c"]
    must([tool("clang"), *flags, source, "-o", folder / "main.o"])
    source.unlink()
    return []


def input_files(folder: Path, size: int) -> list[str]:
    for n in range(size):
        write(
            folder / f"{n}.ll",
            [f"declare void @f{n + 1}()", f"define void @f{n}() {{\ncall void @f{n + 1}()\nret void\n}}"],
        )
    return []


def findings(folder: Path, size: int) -> list[str]:
    body = "%y = udiv i128 %x, %z\nret i128 %y"
    write(folder / "a.ll", (f"define i128 @f{n}(i128 %x, i128 %z) {{\n{body}\n}}" for n in range(size)))
    return ["--freestanding"]


def reproducers(folder: Path, size: int) -> list[str]:
    return [*findings(folder, size), f"--reproducer={ROOT / 'target/reproducers'}"]


def call_chain(folder: Path, size: int) -> list[str]:
    """`memset` reaches itself through this many functions."""
    parameters = "(ptr %p, i32 %v, i64 %n)"
    names = ["memset", *(f"f{n}" for n in range(size))]
    links = (
        f"define ptr @{name}{parameters} {{\n%r = call ptr @{callee}{parameters}\nret ptr %r\n}}"
        for name, callee in zip(names, names[1:], strict=False)
    )
    clear = "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 false)"
    write(folder / "a.ll", links, [f"define ptr @{names[-1]}{parameters} {{\n{clear}\nret ptr %p\n}}"])
    return []


# Each with its usual size. A writer returns irlint's options.
INPUTS: dict[str, tuple[int, Callable[[Path, int], list[str]]]] = {
    "functions": (13_000, functions),
    "variables": (30_000, variables),
    "offload entries, a tenth missing": (2_000, offload_entries),
    "offload constructs": (500, offload_constructs),
    "kernel launches": (300, kernel_launches),
    "input files": (900, input_files),
    "findings": (5_000, findings),
    "findings with reproducers": (500, reproducers),
    "call chain": (10_000, call_chain),
}
