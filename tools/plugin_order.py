#!/usr/bin/env python3
"""Writes the linker script that puts the plugin's functions in order: first those that a clean compile runs.

Run it on a release build, and build again. A function that the script misses only costs a page fault.
"""

import re
import tempfile
from pathlib import Path

import growth
from llvm_tools import PLUGIN, ROOT, Command, must, tool
from overhead import CODE, HELPERS, TARGETS

SCRIPT = ROOT / "build-script/plugin-order.ld"
FREESTANDING = ["-O2", "-ffreestanding"]
# Every load runs these, and lld would put them after all the code.
STUBS = [".plt : { *(.plt) }", ".fini : { KEEP(*(.fini)) }"]
# The lints' pages and some large tables, which would spread the constants that a compile reads.
COLD_DATA = """SECTIONS { .rodata.cold : {
*(.rodata.*9LINT_PAGE .rodata.*11encoding_rs4data* .rodata.*13unicode_width* .rodata.*4zmij* .rodata.*7dec2flt*)
} } INSERT AFTER .rodata;
"""
# These parts of a Rust symbol change from build to build: the older mangling's hash, and the newer one's crates.
UNSTABLE = re.compile(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{8,12}(?=_)|(?<=B)[0-9A-Za-z]{1,2}(?=_)")


def functions_run(arguments: Command, folder: Path, options: str = "") -> set[str]:
    """By clang and its children."""
    with tempfile.TemporaryDirectory() as profiles:
        callgrind = ["valgrind", "--tool=callgrind", "--demangle=no", "--trace-children=yes"]
        clang: Command = [tool("clang"), f"-fpass-plugin={PLUGIN}", "-c", "-o", folder / "code.o", *arguments]
        must([*callgrind, f"--callgrind-out-file={profiles}/%p", *clang], IRLINT_OPTS=options, IRLINT_TIME_FACTOR="100")
        texts = (profile.read_text(errors="replace") for profile in Path(profiles).iterdir())
        return {name for text in texts for name in re.findall(r"^c?fn=\(\d+\) ([^'\s]+)", text, re.MULTILINE)}


def groups(folder: Path) -> dict[str, set[str]]:
    """From the commonest kind of compile to the rarest."""
    code, helpers, config, offload = (folder / name for name in ["code.c", "helpers.txt", "own.toml", "offload.c"])
    code.write_text(CODE.replace("@", "0"))
    helpers.write_text(HELPERS)
    config.write_text('freestanding = true\nprovides = ["helpers.txt"]\nwarn = ["ub"]\n')
    offload.write_text(growth.offload_program(50))
    freestanding = f"--freestanding --provides={helpers}"
    of_target = {
        name: functions_run([*flags, *FREESTANDING, code], folder, freestanding) for name, flags in TARGETS.items()
    }
    of_gpu = of_target.pop("gfx90a")
    openmp: Command = ["-fopenmp", "-nogpuinc", "-nogpulib", offload]
    for_gpu = [*openmp, "--offload-arch=gfx90a"]
    return {
        "Loading": functions_run(["-emit-llvm", "-Xclang", "-disable-llvm-passes", code], folder),
        "Any compile": functions_run(["-O2", code], folder),
        "Other targets, and --freestanding": set().union(*of_target.values()),
        "C++ with debug information": functions_run(["-O1", "-g", ROOT / "tools/Inputs/containers.cpp"], folder),
        "irlint.toml": functions_run(["-O0", code], folder, f"--config={config}"),
        "A GPU": of_gpu,
        "The device side of offloading": functions_run([*for_gpu, "--offload-device-only"], folder),
        "The host side": functions_run(for_gpu, folder),
        "A device image of machine code": functions_run([*openmp, "-fopenmp-targets=x86_64-pc-linux-gnu"], folder),
    }


def aliases_by_name() -> dict[str, list[str]]:
    """A function's section is named after only one of its symbols."""
    by_address: dict[str, list[str]] = {}
    for line in must([tool("llvm-nm"), "--defined-only", PLUGIN]).splitlines():
        address, _, name = line.split()
        by_address.setdefault(address, []).append(name)
    return {name: names for names in by_address.values() for name in names}


def main() -> None:
    aliases = aliases_by_name()
    lines, placed = (
        [f"/* Written by tools/{Path(__file__).name}. */", "SECTIONS {", *STUBS, ".text : {", "*crtbegin*(.text)"],
        set[str](),
    )
    with tempfile.TemporaryDirectory() as folder:
        for title, names in groups(Path(folder)).items():
            patterns = {UNSTABLE.sub("*", name) for ran in names for name in aliases.get(ran, [])} - placed
            lines += [f"/* {title} */", *(f"*(.text*.{pattern})" for pattern in sorted(patterns))]
            placed |= patterns
    SCRIPT.write_text("\n".join([*lines, "*(.text .text.*)", "} } INSERT AFTER .init;", COLD_DATA]))


if __name__ == "__main__":
    main()
