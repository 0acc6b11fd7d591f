#!/usr/bin/env python3
"""Prints the findings of the `abi` lints on real programs, beside the symbols that gcc's link-time warnings name."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import corpus
from llvm_tools import Command, Finding, in_parallel, lint, must, run, tool
from recipes import RECIPES, Recipe

BUILT = corpus.CORPUS / "mismatches"
HARMLESS = "abi-harmless-mismatch"
GCC_WARNING = re.compile(r"^([^:\n]+):[\d:]+ warning: [^'\n]*'([^'\n]+)'.*\[-W(?:lto-type-mismatch|odr)\]$", re.M)


@dataclass
class Program:
    inputs: list[Path]
    # This is None for a program that gcc does not build.
    flagged_by_gcc: set[str] | None = None
    # Objects without IR. They can only supply symbols.
    native: list[Path] = field(default_factory=list)


def is_fortran(source: str) -> bool:
    """The files that Fortran includes have no usual suffix, so anything but C counts."""
    return Path(source).suffix not in {".c", ".h", ".l", ".y"}


def compile_all(recipe: Recipe, tree: Path, folder: Path, c: Command, fortran: Command, suffix: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    c = [*c, *recipe.c.split(), *(f"-idirafter{corpus.debian_package(name)}/usr/include" for name in recipe.headers)]
    # The two compilers cannot read each other's module files.
    fortran = [*fortran, *recipe.fortran.split(), f"-J{folder}"]

    def compile_one(source: str) -> Path:
        output = folder / f"{Path(source).name}{suffix}"
        if not output.exists():
            start = fortran if is_fortran(source) else c
            # Run from the top of the tree, both compilers give a file the same short name.
            must(["env", "--chdir", tree, *start, "-O2", "-w", "-c", source, "-o", output])
        return output

    if recipe.first:
        compile_one(recipe.first)
    return in_parallel(compile_one, recipe.files(tree))


def gcc_symbols(objects: list[Path], log: Path) -> set[str]:
    if not log.exists():
        # A partial link merges the declarations, which is where the warnings come from, and generates no code.
        result = run(["gcc", "-flto", "-r", "-nostdlib", *objects, "-o", log.with_suffix(".o")], LC_ALL="C")
        if result.returncode:
            raise SystemExit(f"gcc could not link {log.parent}:\n{result.stderr[-2000:]}")
        log.write_text(result.stderr)
    # Gcc names a Fortran symbol as the source does, without the underscore that the linker sees.
    return {
        f"{name}_" if is_fortran(file) and name != "__BLNK__" else name
        for file, name in GCC_WARNING.findall(log.read_text())
    }


def prepared_tree(name: str) -> Path:
    tree, prepared = RECIPES[name].tree(), BUILT / name / "prepared"
    if not prepared.exists():
        must(["env", "--chdir", tree, "sh", "-ec", RECIPES[name].prepare])
        prepared.parent.mkdir(parents=True, exist_ok=True)
        prepared.touch()
    return tree


def from_recipe(name: str) -> Program:
    recipe, folder, tree = RECIPES[name], BUILT / name, prepared_tree(name)
    clang: Command = [tool("clang"), "-g", "-emit-llvm", "-Wno-everything"]
    modules = compile_all(recipe, tree, folder / "llvm", clang, [tool("flang"), "-g", "-emit-llvm"], ".bc")
    objects = compile_all(recipe, tree, folder / "gcc", ["gcc", "-flto"], ["gfortran", "-flto", "-std=legacy"], ".o")
    return Program(modules, gcc_symbols(objects, folder / "gcc-link.txt"))


def postgresql() -> Program:
    return Program(corpus.postgresql_modules())


def linux() -> Program:
    """With ThinLTO, the C files stay bitcode. The members that come from assembly are native objects."""
    tree, folder = corpus.linux_tree(), BUILT / "linux"
    # These make up vmlinux.a, which make builds only on the way to generating code.
    archives = [folder / name for name in ["built-in.a", "lib/lib.a", "arch/x86/lib/lib.a"]]
    if not all(archive.exists() for archive in archives):
        make: Command = ["make", "-s", "-C", tree, f"O={folder}", "ARCH=x86_64", f"LLVM={tool('clang').parent}/"]
        must([*make, "tinyconfig"])
        options = ["64BIT", "PRINTK", "LTO_CLANG_THIN", "DEBUG_INFO_DWARF5"]
        switches = [word for option in options for word in ["--enable", option]]
        must([tree / "scripts/config", "--file", folder / ".config", *switches])
        must([*make, "olddefconfig"])
        must([*make, f"-j{os.cpu_count()}", "."])
    listings = [must([tool("llvm-ar"), "t", archive]) for archive in archives]
    members = [Path(member) for listing in listings for member in listing.splitlines()]
    native = [member for member in members if member.read_bytes().startswith(b"\x7fELF")]
    return Program([member for member in members if member not in native], native=native)


PROGRAMS: dict[str, Callable[[], Program]] = {
    "postgresql": postgresql,
    **{name: partial(from_recipe, name) for name in RECIPES},
    "linux": linux,
}


def symbols(findings: list[Finding]) -> set[str]:
    return {finding["symbol"] for finding in findings}


def report(name: str, program: Program) -> None:
    provided = [f"--provides={path}" for path in program.native]
    everything = lint("-W", HARMLESS, *provided, *program.inputs)
    findings = [finding for finding in everything if finding["lint"].startswith("abi-")]
    harmful = [finding for finding in findings if finding["lint"] != HARMLESS]
    harmless = symbols([finding for finding in findings if finding["lint"] == HARMLESS])
    print(f"{name}: {len(program.inputs)} modules, {len(harmful)} findings, {len(harmless)} symbols under {HARMLESS}")
    for finding in harmful:
        place = ":".join(str(finding[key]) for key in ["file", "line"] if finding.get(key)) or finding["input"]
        print(f"  {finding['symbol']}: {place}: {finding['message']} [{finding['lint']}]")
    if program.flagged_by_gcc is not None:
        ours, theirs = symbols(harmful), program.flagged_by_gcc
        for title, group in [("both", ours & theirs), ("only irlint", ours - theirs), ("only gcc", theirs - ours)]:
            names = [f"{symbol}*" if symbol in harmless - ours else symbol for symbol in sorted(group)]
            print(f"  {title} ({len(group)}):", *names)
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="A star marks a symbol that irlint calls harmless.")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    for name in parser.parse_args().only:
        report(name, PROGRAMS[name]())


if __name__ == "__main__":
    main()
