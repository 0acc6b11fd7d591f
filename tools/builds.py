"""Real builds with `--wrap` and without it: what it adds in processor time, and whether the result is the same."""

import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import corpus
from llvm_tools import LAUNCHER, ROOT, Command, must, run, tool
from overhead import seconds

INPUTS = ROOT / "tools/Inputs"
WRAP = f"{LAUNCHER} --wrap "
# Linux would otherwise put the time and the count of builds into its image.
FIXED = {"KBUILD_BUILD_TIMESTAMP": "1970-01-01", "KBUILD_BUILD_VERSION": "1"}


@dataclass
class Build:
    name: str
    # Sets up an empty folder, and gives the command that builds in it. The text goes before each tool's name.
    prepare: Callable[[Path, str], Command]
    results: list[str]
    rounds: int = 3


def linux(folder: Path, wrap: str, source: Path | None = None) -> Command:
    tools = [f"{variable}={wrap}{name}" for variable, name in [("CC", "clang"), ("LD", "ld.lld")]]
    make = ["make", "-s", "-C", str(source or corpus.linux_tree()), f"O={folder}", "ARCH=i386", "LLVM=1", *tools]
    must([*make, "tinyconfig"])
    return [*make, "bzImage"]


def firmware(lto: str) -> Callable[[Path, str], Command]:
    def prepare(folder: Path, wrap: str) -> Command:
        settings = [f"CC={wrap}clang", f"LUA={corpus.lua_tree()}/src", f"LTO={lto}"]
        return ["make", "-s", "-C", folder, "-f", INPUTS / "firmware/Makefile", *settings]

    return prepare


def lua_by_make(folder: Path, wrap: str) -> Command:
    shutil.copytree(corpus.lua_tree(), folder, dirs_exist_ok=True)
    return ["make", "-s", "-C", folder, "linux", f"CC={wrap}clang"]


def lua_by_cmake(folder: Path, wrap: str) -> Command:
    launchers = [f"-DCMAKE_C_{step}_LAUNCHER={';'.join(wrap.split())}" for step in ["COMPILER", "LINKER"]]
    settings = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_BUILD_TYPE=Release", f"-DLUA={corpus.lua_tree()}/src"]
    must(["cmake", "-G", "Ninja", "-S", INPUTS / "lua", "-B", folder, *settings, *launchers])
    return ["ninja", "--quiet", "-j1", "-C", folder]


BUILDS = [
    Build("Lua by Make", lua_by_make, ["src/lua", "src/luac"]),
    Build("Lua by CMake", lua_by_cmake, ["lua", "luac"]),
    Build("Cortex-M0 firmware", firmware(""), ["firmware.elf"]),
    Build("Cortex-M0 firmware, LTO", firmware("-flto"), ["firmware.elf"]),
    Build("Linux 6.12, tinyconfig", linux, ["vmlinux", "arch/x86/boot/bzImage"], rounds=1),
]


def compare(build: Build) -> tuple[float, float, bool, int]:
    """The plain time, the added share, whether the results are the same, and how many lines irlint printed."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        folders = [Path(scratch, name) for name in ["a", "b"]]
        for folder in folders:
            folder.mkdir()
        commands = [build.prepare(folder, wrap) for folder, wrap in zip(folders, ["", WRAP], strict=True)]
        # The two take turns on one core, so that a shared machine slows them alike.
        pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        running = [subprocess.Popen([*pinned, *command], stdout=log, stderr=log) for command in commands]
        try:
            plain, wrapped = map(seconds, running)
        finally:
            log.seek(0)
            said = [
                line for line in log.read().decode(errors="replace").splitlines() if "irlint" in line or "[" in line
            ]
            print(*said, sep="\n", end="\n" if said else "")
        same = all(len({(folder / name).read_bytes() for folder in folders}) == 1 for name in build.results)
        return plain, wrapped / plain - 1, same, len(said)


def plant_faults() -> None:
    """Linux has no 64-bit division, and its vDSO has no memcpy."""
    faults = {
        "kernel/sys.c": ("__udivdi3", "u64 planted(u64 bytes, u64 time) { return bytes / time; }"),
        "arch/x86/entry/vdso/vdso32/vclock_gettime.c": (
            "memcpy",
            "struct big { char bytes[4096]; };\nvoid planted(struct big *to, struct big *from) { *to = *from; }",
        ),
    }
    with tempfile.TemporaryDirectory(dir=corpus.CORPUS) as scratch:
        source, folder = Path(scratch, "source"), Path(scratch, "build")
        shutil.copytree(corpus.linux_tree(), source, symlinks=True, copy_function=os.link)
        make = [*linux(folder, WRAP, source), f"-j{os.cpu_count()}", "KCFLAGS=-w -gline-tables-only"]
        for name, (symbol, code) in faults.items():
            text = (source / name).read_text()
            (source / name).unlink()
            (source / name).write_text(f"{text}{code}\n")
            place = f"{Path(name).name}:{(text + code).count(chr(10)) + 1}:"
            found = [line for line in run(make).stderr.splitlines() if place in line and f"`{symbol}`" in line]
            print(f"{symbol} planted in {name}: {found[0].removeprefix(str(source)) if found else 'NOT NAMED'}")
            (source / name).write_text(text)


def builds() -> None:
    os.environ.update(FIXED, PATH=f"{tool('clang').parent}{os.pathsep}{os.environ['PATH']}")
    print(f"\nBuilds under --wrap\n{'':28}{'plain s':>9}{'added':>8}{'result':>9}{'messages':>10}")
    for build in BUILDS:
        plain, added, same, said = zip(*(compare(build) for _ in range(build.rounds)), strict=True)
        shares = f"{statistics.median(plain):9.1f}{statistics.median(added):8.1%}"
        print(f"{build.name:28}{shares}{'same' if all(same) else 'DIFFER':>9}{max(said):10}", flush=True)
    plant_faults()
