#!/usr/bin/env python3
"""Writes the linker script that puts the plugin's functions in order: first those that a clean compile runs.

It also lists the functions of LLVM's that such a compile calls, for build-script/binding.rs.
Run it on a release build, and build again. A function that either file misses costs only time.
"""

import re
import tempfile
from pathlib import Path

import growth
from llvm_tools import PLUGIN, ROOT, Command, must, run, tool
from overhead import CODE, HELPERS, TARGETS

SCRIPT = ROOT / "build-script/plugin-order.ld"
IMPORTS = ROOT / "build-script/plugin-imports.txt"
FREESTANDING = ["-O2", "-ffreestanding"]
STUB = "__wrap_"
# Every load runs these, and lld would put them after all the code.
START = [".plt : { *(.plt) }", ".fini : { KEEP(*(.fini)) }", ".text : {", "*crtbegin*(.text)", f"*(.text.{STUB}*)"]
# The lints' pages, the tables for unwinding, and the constants of libraries that a clean compile does not use.
# They would spread the constants that it reads.
COLD_DATA = """SECTIONS { .rodata.cold : {
*(.rodata.*9LINT_PAGE .rodata.*7dec2flt* .rodata.*7flt2dec* .rodata.*12unicode_data*)
*(.rodata.*5gimli* .rodata.*6object4read* .rodata.*10serde_core* .rodata.*8iced_x86*)
*.rlib:*(EXCLUDE_FILE(*libirlint-* *libstd-* *libcore-* *liballoc-* *liblexopt-* *libshlex-*) .rodata.[._]*)
} .gcc_except_table : { *(.gcc_except_table .gcc_except_table.*) } } INSERT AFTER .rodata;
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


def imports_called(ran: set[str], folder: Path) -> set[str]:
    """Those that were bound at their first call, and those whose stub ran. The code is in the folder."""
    clang: Command = [tool("clang"), f"-fpass-plugin={PLUGIN}", "-O2", "-c", folder / "code.c", "-o", folder / "code.o"]
    bound = re.findall(rf"file {re.escape(str(PLUGIN))} .* symbol `(\w+)'", run(clang, LD_DEBUG="bindings").stderr)
    relocations = must([tool("llvm-readelf"), "--relocations", PLUGIN])
    # A weak function is bound at the load, called or not. With a stub, the shim's test for null would always pass.
    lazy = set(bound) - set(re.findall(r"(?:GLOB_DAT|_64) +\w{16} (\w+)", relocations))
    called = lazy | {name.removeprefix(STUB) for name in ran if name.startswith(STUB)}
    return {name for name in called if "4llvm" in name}


def aliases_by_name() -> dict[str, list[str]]:
    """A function's section is named after only one of its symbols."""
    by_address: dict[str, list[str]] = {}
    for line in must([tool("llvm-nm"), "--defined-only", PLUGIN]).splitlines():
        address, _, name = line.split()
        by_address.setdefault(address, []).append(name)
    return {name: names for names in by_address.values() for name in names}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        by_title = groups(Path(folder))
        IMPORTS.write_text("\n".join(sorted(imports_called(by_title["Any compile"], Path(folder)))) + "\n")
    aliases = {name: names for name, names in aliases_by_name().items() if not name.startswith(STUB)}
    lines, placed = [f"/* Written by tools/{Path(__file__).name}. */", "SECTIONS {", *START], set[str]()
    for title, names in by_title.items():
        patterns = {UNSTABLE.sub("*", name) for ran in names for name in aliases.get(ran, [])} - placed
        lines += [f"/* {title} */", *(f"*(.text*.{pattern})" for pattern in sorted(patterns))]
        placed |= patterns
    SCRIPT.write_text("\n".join([*lines, "*(.text .text.*)", "} } INSERT AFTER .init;", COLD_DATA]))


if __name__ == "__main__":
    main()
