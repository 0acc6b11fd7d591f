#!/usr/bin/env python3
"""Watches -O2 on real programs as their front ends emit them, and prints the findings of the `ub` lints."""

import argparse
import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import corpus
import mismatches
from llvm_tools import ROOT, Command, in_parallel, lint, must, run, tool
from recipes import RECIPES

BUILT = corpus.CORPUS / "undefined"
FRONT_END_CC = ROOT / "tools/Inputs/front-end-cc"
PATH = f"{tool('clang').parent}{os.pathsep}{os.environ['PATH']}"
JOBS = f"-j{os.cpu_count()}"


def built_once(name: str, build: Callable[[Path], None]) -> list[Path]:
    """The objects of a build that hold bitcode."""
    folder = BUILT / name
    if not (folder / "built").exists():
        folder.mkdir(parents=True, exist_ok=True)
        build(folder)
        (folder / "built").touch()
    return sorted(path for path in folder.rglob("*.o") if path.read_bytes().startswith(b"BC"))


def postgresql(folder: Path) -> None:
    tree = corpus.unpacked("postgresql", lambda: corpus.upstream_archive("postgresql-15/bookworm"))
    configure: Command = [tree / "configure", "--without-readline", "--without-zlib", f"CC={FRONT_END_CC}"]
    must(["env", "--chdir", folder, *configure, "CFLAGS=-O2 -g"], PATH=PATH)
    # The server's link is made to fail at once: only its objects are wanted.
    run(["make", "-C", folder / "src/backend", JOBS, "COPT=-flto -w", "LDFLAGS_EX=--no-link"], PATH=PATH)


def linux(folder: Path) -> None:
    tree = corpus.linux_tree()
    make: Command = ["make", "-s", "-C", tree, f"O={folder}", "ARCH=x86_64", "LLVM=1", f"CC={FRONT_END_CC}"]
    must([*make, "tinyconfig"], PATH=PATH)
    options = ["64BIT", "PRINTK", "LTO_CLANG_THIN", "DEBUG_KERNEL", "DEBUG_INFO_DWARF5"]
    must([tree / "scripts/config", "--file", folder / ".config", *(word for it in options for word in ["-e", it])])
    must([*make, "olddefconfig"], PATH=PATH)
    # What the build links on its way, such as the vDSO, may fail without the optimiser.
    run([*make, "--keep-going", JOBS, "."], PATH=PATH)


def llvm(folder: Path) -> None:
    """Heavy C++: LLVM's support library and its IR, without assertions, so that `llvm_unreachable` is a builtin."""
    source = corpus.llvm_source() / "llvm/lib"
    sources = [path for part in ["Support", "IR", "Demangle"] for path in sorted((source / part).glob("*.cpp"))]
    flags = [f"-I{must(['llvm-config-19', '--includedir']).strip()}", "-std=c++17", "-DNDEBUG", "-O2", "-gmlt"]
    # A few need headers that only LLVM's own build generates.
    compile_it: Command = [tool("clang++"), *flags, *corpus.FRONT_END]
    in_parallel(lambda path: run([*compile_it, path, "-o", folder / f"{path.stem}.o"]), sources)


def from_recipe(name: str) -> list[Path]:
    recipe, tree = RECIPES[name], mismatches.prepared_tree(name)
    clang: Command = [tool("clang"), "-g", "-Wno-everything", *corpus.FRONT_END]
    flang: Command = [tool("flang"), "-g", "-emit-llvm"]
    return mismatches.compile_all(recipe, tree, BUILT / name, clang, flang, ".bc")


PROGRAMS: dict[str, Callable[[], list[Path]]] = {
    **{build.__name__: partial(built_once, build.__name__, build) for build in [postgresql, linux, llvm]},
    **{name: partial(from_recipe, name) for name in RECIPES},
    "rust": corpus.rust_standard_library,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--all", action="store_true", help="also count the findings of the lints that are off")
    options = parser.parse_args()
    for name in options.only:
        inputs = PROGRAMS[name]()
        flags = ["--each", "-O2", *(["-W", "ub"] if options.all else [])]
        findings = [finding for finding in lint(*flags, *inputs) if finding["lint"].startswith("ub-")]
        print(f"{name}: {len(inputs)} inputs, {dict(Counter(it['lint'] for it in findings))}", flush=True)
        for it in [] if options.all else findings:
            print(f"  {it.get('file') or it['input']}:{it.get('line')}: {it['message']} [{it['lint']}]")


if __name__ == "__main__":
    main()
