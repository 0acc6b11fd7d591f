#!/usr/bin/env python3
"""Compares irlint with llc on llvm-stress modules, with and without --confirm."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from llvm_tools import has_backend, in_parallel, lint, must, run, tool

TARGETS = {
    "x86_64-unknown-linux-gnu": "x86-64",
    "aarch64-unknown-linux-gnu": "generic",
    "thumbv6m-none-eabi": "cortex-m0",
    "riscv64-unknown-linux-gnu": "generic-rv64",
    "powerpc64le-unknown-linux-gnu": "pwr8",
    "wasm32-unknown-unknown": "generic",
    "hexagon-unknown-linux-musl": "hexagonv68",
    "mipsel-unknown-linux-gnu": "mips32r2",
    "avr-unknown-unknown": "atmega328p",
    "sparc-unknown-linux-gnu": "v8",
    "bpfel": "v3",
    "nvptx64-nvidia-cuda": "sm_75",
}


def generate(folder: Path, seed: int) -> Path:
    path = folder / f"{seed}.ll"
    scalable = ["--enable-scalable-vectors"] if seed % 8 == 0 else []
    must([tool("llvm-stress"), *scalable, f"-seed={seed}", f"-size={20 + seed % 5 * 30}", "-o", path])
    return path


def fails(flags: list[str], path: Path) -> bool:
    kind = "asm" if "nvptx" in flags[0] else "obj"
    try:
        return run([tool("llc"), *flags, f"-filetype={kind}", path, "-o", "/dev/null"], timeout=40).returncode != 0
    except subprocess.TimeoutExpired:
        return True


def compare(triple: str, paths: list[Path]) -> Counter[str]:
    flags = [f"--mtriple={triple}", f"--mcpu={TARGETS[triple]}"]
    failing = {
        str(path)
        for path, failed in zip(paths, in_parallel(lambda path: fails(flags, path), paths), strict=True)
        if failed
    }
    # Random code is full of undefined behaviour, which is nothing to llc.
    static = {finding["input"] for finding in lint("--each", "--allow=ub", *flags, *paths)}
    confirmed = {finding["input"] for finding in lint("--each", "--allow=ub", "--confirm", *flags, *paths)}
    wrong = {"false alarm": (static | confirmed) - failing, "missed by --confirm": failing - confirmed}
    for verdict, inputs in wrong.items():
        for path in sorted(inputs):
            print(f"{verdict}: {triple}, seed {Path(path).stem}")
    print(f"{triple}: llc fails on {len(failing)}, {len(static & failing)} of them found without --confirm")
    counts = {verdict: len(inputs) for verdict, inputs in wrong.items()}
    return Counter(modules=len(paths), failing=len(failing), static=len(static & failing), **counts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="seeds 1 to this, for each target")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = in_parallel(lambda seed: generate(Path(folder), seed), range(1, options.seeds + 1))
        total: Counter[str] = sum((compare(triple, paths) for triple in TARGETS if has_backend(triple)), Counter())
    print(f"{total['modules']} modules; llc fails on {total['failing']}; {total['static']} found without --confirm")
    print(f"{total['missed by --confirm']} missed by --confirm, {total['false alarm']} false alarms")
    return int(total["missed by --confirm"] + total["false alarm"] > 0 or total["failing"] == 0)


if __name__ == "__main__":
    sys.exit(main())
