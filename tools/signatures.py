#!/usr/bin/env python3
"""Compares irlint's findings on generated pairs of a call and a definition with what running each pair shows."""

import argparse
import itertools
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

from llvm_tools import ROOT, lint, must, tool
from signature_pairs import Dialect, Generator, Pair
from signature_programs import Program

RUNTIME = ROOT / "tools/Inputs/signatures"
LINTS = {"abi-call-mismatch", "abi-option-mismatch"}
HAS_AVX = "avx" in Path("/proc/cpuinfo").read_text().split()
REQUIRED_PERCENT = 95


@dataclass(frozen=True)
class Target:
    flags: str
    dialect: Dialect
    emulator: tuple[str, ...] = ()


TARGETS = {
    "x86-64": Target("--target=x86_64-linux-gnu", Dialect(64, 80, ("ms_abi",), HAS_AVX)),
    "i386": Target(
        "--target=i386-linux-gnu -march=pentium4",
        Dialect(32, 80, ("stdcall", "fastcall", "regparm(1)", "regparm(3)"), HAS_AVX),
    ),
    "aarch64": Target("--target=aarch64-linux-gnu", Dialect(64, 128), ("qemu-aarch64",)),
    "arm": Target(
        "--target=armv7a-linux-gnueabihf -marm -mfpu=neon", Dialect(32, 64, ('pcs("aapcs")',)), ("qemu-arm",)
    ),
    "riscv64": Target("--target=riscv64-linux-gnu -march=rv64gc", Dialect(64, 128), ("qemu-riscv64",)),
}


def build(target: Target, program: Program, folder: Path) -> None:
    """Leaves `callers.bc`, `callees.bc`, and an executable `pairs` that is made from that same bitcode."""
    clang: list[str | Path] = [tool("clang"), *target.flags.split(), "-O2", "-fno-pic", "-w"]
    c = [*clang, "-std=gnu17", "-ffreestanding", "-fno-strict-aliasing", "-fno-stack-protector", f"-I{RUNTIME}", "-c"]
    for name, source in {"callers": program.callers, "callees": program.callees}.items():
        path = folder / f"{name}.c"
        path.write_text(source.text())
        must([*c, "-g", "-emit-llvm", path, "-o", path.with_suffix(".bc")])
        # Only the backend may run, so that the code is what irlint saw.
        must([*clang, "-Xclang", "-disable-llvm-passes", "-c", path.with_suffix(".bc"), "-o", path.with_suffix(".o")])
    (folder / "twins.c").write_text(program.twins.text())
    for path in [folder / "twins.c", RUNTIME / "runtime.c", RUNTIME / "switch.S"]:
        must([*c, f"-DAVX={int(target.dialect.avx)}", path, "-o", folder / f"{path.stem}.o"])
    (folder / "options").write_text(program.linker_options())
    objects = [folder / f"{name}.o" for name in ["callers", "callees", "twins", "runtime", "switch"]]
    must([tool("ld.lld"), "-static", f"@{folder / 'options'}", *objects, "-o", folder / "pairs"])


def failures(target: Target, pairs: list[Pair], folder: Path) -> list[str | None]:
    program = Program(pairs)
    build(target, program, folder)
    outputs = must([*target.emulator, folder / "pairs"]).split("end\n")[:-1]
    return [program.failure(number, output.splitlines()) for number, output in enumerate(outputs)]


def compare(name: str, pairs: list[Pair], folder: Path, verbose: bool) -> Counter[str]:
    folder.mkdir(parents=True, exist_ok=True)
    observed = failures(TARGETS[name], pairs, folder)
    messages = defaultdict(list)
    for finding in lint(folder / "callers.bc", folder / "callees.bc"):
        if finding["lint"] in LINTS:
            messages[finding["symbol"]].append(finding["message"])
    tally: Counter[str] = Counter()
    for number, (pair, failure) in enumerate(zip(pairs, observed, strict=True)):
        if failure and pair.caller == pair.callee:
            raise SystemExit(f"{name}: f{number}: the run is wrong: {failure}, though both sides are {pair.caller}")
        said = messages[f"f{number}"]
        verdict = ("found" if said else "missed") if failure else ("false alarm" if said else "arrives")
        tally[verdict] += 1
        if verbose or verdict in ("missed", "false alarm"):
            print(f"{verdict}: {name}: f{number}: {failure or 'every value arrives'}")
            print(f"  caller: {pair.caller}\n  callee: {pair.callee}")
            for message in said:
                print(f"  irlint: {message}")
    return tally


def percent_found(tally: Counter[str]) -> float:
    failing = tally["found"] + tally["missed"]
    return 100 * tally["found"] / failing if failing else 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200, help="this many pairs for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the sources, bitcode and programs here")
    parser.add_argument("--verbose", action="store_true", help="also print the pairs on which irlint is right")
    options = parser.parse_args()
    tallies = {}
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.targets:
            generator = Generator(TARGETS[name].dialect, Random(f"{options.seed} {name}"))
            pairs = list(itertools.islice(generator.pairs(), options.pairs))
            tallies[name] = compare(name, pairs, (options.keep or Path(temporary)) / name, options.verbose)
    row = "{:8} {:>6} {:>7} {:>13} {:>6} {:>7} {:>8}"
    print(row.format("target", "pairs", "arrive", "false alarms", "found", "missed", "% found"))
    for name, tally in tallies.items():
        counts = [tally["arrives"] + tally["false alarm"], tally["false alarm"], tally["found"], tally["missed"]]
        print(row.format(name, tally.total(), *counts, f"{percent_found(tally):.1f}"))
    return int(any(tally["false alarm"] or percent_found(tally) < REQUIRED_PERCENT for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
