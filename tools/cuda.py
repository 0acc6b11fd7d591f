#!/usr/bin/env python3
"""Builds working CUDA programs with clang and with nvcc, and lints their objects and executables.

Any finding is a false one. The images that irlint read, and their kernels and variables, are compared with what
cuobjdump shows. Each program is a folder of `.cu` and `.cpp` files.
"""

import argparse
import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from llvm_tools import IRLINT, ROOT, Command, in_parallel, must, run, tool

# The kind and the processor of an image, then its kernels and its variables.
Image = tuple[str, frozenset[str], frozenset[str]]


def compilers(cuda: Path) -> dict[str, Command]:
    clang: Command = [tool("clang++"), "--offload-arch=sm_90", f"--cuda-path={cuda}"]
    nvcc: Command = [cuda / "bin/nvcc", f"-I{cuda}/include", "-arch=sm_90", "--extended-lambda"]
    return {
        "clang-O0": [*clang, "-O0"],
        "clang-O2": [*clang, "-O2", "-g"],
        "clang-lto": [*clang, "-O2", "-flto"],
        "nvcc": nvcc,
        "nvcc-rdc-O2": [*nvcc, "-O2", "-rdc=true"],
    }


def build(program: Path, form: str, folder: Path, options: argparse.Namespace) -> list[Path]:
    """The objects, then the executable. Nothing if the program cannot be built so. What is there already is kept."""
    cuda, executable = options.cuda, folder / "program"
    sources = sorted(path for path in program.iterdir() if path.suffix in (".cu", ".cpp"))
    objects = [folder / f"{source.name}.o" for source in sources]
    if not folder.exists():
        folder.mkdir(parents=True)
        flags = ["-std=c++17", "-w", f"-I{program}", f"-I{cuda}/include", *options.flag]
        for source, output in zip(sources, objects, strict=True):
            compiler = compilers(cuda)[form] if source.suffix == ".cu" else [tool("clang++"), "-O2"]
            if run([*compiler, *flags, "-c", source, "-o", output]).returncode:
                return []
        linker: Command = [tool("clang++"), "-fuse-ld=lld", "-lcudart"]
        if form.startswith("nvcc"):
            linker = [*compilers(cuda)[form], "-cudart", "shared"]
        run([*linker, *objects, f"-L{cuda}/lib64", *options.link_flag, "-o", executable])
    return [*objects, executable] if executable.exists() else []


def dumped_images(path: Path, cuda: Path) -> Counter[Image]:
    images: Counter[Image] = Counter()
    for part in run([cuda / "bin/cuobjdump", "-symbols", "-ptx", path]).stdout.split("\nFatbin ")[1:]:
        number = re.findall(r"^arch = sm_(\d+)", part, re.MULTILINE)[0]
        if part.startswith("elf"):
            kernels = re.findall(r"^STT_FUNC +\S+ +STO_ENTRY +(\S+)$", part, re.MULTILINE)
            variables = re.findall(r"^STT_(?:CUDA_)?OBJECT +\S+ +(?!STO_SHARED)\S+ +([^\s.]\S*)$", part, re.MULTILINE)
            images[f"sm_{number}", frozenset(kernels), frozenset(variables)] += 1
        elif part.startswith("ptx"):
            kernels = re.findall(r"^(?:\.visible |\.weak )?\.entry (\S+)\(", part, re.MULTILINE)
            variables = re.findall(
                r"^(?:\.visible |\.weak )?\.(?:global|const) [^=;]* ([\w$]+)[\[ ;]", part, re.MULTILINE
            )
            images[f"compute_{number}", frozenset(kernels), frozenset(variables)] += 1
    return images


def read_images(path: Path) -> Counter[Image]:
    log = run([IRLINT, path], IRLINT_LOG="1").stderr
    found = re.findall(r"\((sm_\d+|compute_\d+)[af]?\) has the kernels \[(.*?)\] and the variables \[(.*?)\]", log)
    return Counter((name, frozenset(kernels.split()), frozenset(rest.split())) for name, kernels, rest in found)


def check(job: tuple[Path, str], scratch: Path, options: argparse.Namespace) -> Counter[str]:
    program, form = job
    label, counts = f"{program.name} by {form}", Counter[str]()
    files = build(program, form, scratch / program.name / form, options)
    if not files:
        print(f"{label}: cannot be built")
        return counts
    counts[f"programs by {form}"] += 1
    for inputs in [files[:-1], files[-1:]]:
        result = run([IRLINT, *inputs])
        unchecked = re.findall(
            r".*could not check (?:the device|what the host registers|some of the host's).*", result.stderr
        )
        counts["findings"] += len(re.findall(r"\[[a-z]+-[a-z-]+\]$", result.stdout, re.MULTILINE))
        counts["unchecked"] += len(unchecked) + (result.returncode not in (0, 1))
        if result.stdout or unchecked or result.returncode:
            print(f"{label}: status {result.returncode}", result.stdout, *unchecked, sep="\n")
    # cuobjdump does not look into bitcode.
    for path in files[-1:] if "lto" in form else files:
        expected, read = dumped_images(path, options.cuda), read_images(path)
        counts["images"] += expected.total()
        if expected != read:
            counts["files that cuobjdump shows otherwise"] += 1
            print(f"{path}: only cuobjdump shows {expected - read}, and only irlint {read - expected}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path)
    parser.add_argument("--cuda", type=Path, default=ROOT / "target/cuda/root", help="what scripts/cuda-tools made")
    parser.add_argument("--flag", action="append", default=[], help="a flag for every compile")
    parser.add_argument("--link-flag", action="append", default=[], help="a flag for every link")
    parser.add_argument("--form", action="append", help="build only in this way, such as nvcc or clang-O2")
    parser.add_argument("--keep", type=Path, help="build in this folder, and keep it")
    options = parser.parse_args()
    must([options.cuda / "bin/nvcc", "--version"])
    jobs = [(program, form) for program in options.programs for form in options.form or compilers(options.cuda)]
    with tempfile.TemporaryDirectory() as scratch:
        counts = in_parallel(partial(check, scratch=options.keep or Path(scratch), options=options), jobs)
    totals = Counter[str]()
    for count in counts:
        totals.update(count)
    print(*(f"{name}: {count}" for name, count in sorted(totals.items())), sep="\n")
    raise SystemExit(any(totals[name] for name in ["findings", "unchecked", "files that cuobjdump shows otherwise"]))


if __name__ == "__main__":
    main()
