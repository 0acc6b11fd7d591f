#!/usr/bin/env python3
"""Deletes or flips the map clauses of working C and C++ programs, one at a time, and counts the mutants that irlint reports.

Each is built under `irlint --wrap` and run on the x86-64 device. A mutant fails if its status or its output is not the original's.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from llvm_tools import IRLINT, ask, in_parallel, run, tool

COMPILERS = {".c": "clang", ".cpp": "clang++"}
OPENMP = ["-fopenmp", "-fopenmp-version=52", "-fopenmp-targets=x86_64-pc-linux-gnu", "-g", "-w"]
LINTS = re.compile(r"\[offload-(?:stale-data|uninitialised-data|host-pointer|not-present|section-bounds)\]")
DIRECTIVE = re.compile(r"^[ \t]*#\s*pragma\s+omp\s+target\b(?:.*\\[ \t]*\n)*.*", re.MULTILINE)
NESTED = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
CLAUSE = re.compile(rf"\b(map|to|from)\s*\(({NESTED})\)")
MAP_TYPE = re.compile(r"^([\w\s,()]*?)\b(tofrom|to|from|alloc|release|delete)\s*:")
FLIPS = {"to": ["from"], "from": ["to"], "tofrom": ["to", "from"]}

Outcome = tuple[int, str]


@dataclass(frozen=True)
class Mutant:
    program: Path
    source: Path | None = None
    text: str = ""
    change: str = "none"


def sources(program: Path) -> list[Path]:
    return [path for path in (sorted(program.iterdir()) if program.is_dir() else [program]) if path.suffix in COMPILERS]


def flipped(directive: str, name: str, items: str) -> Iterator[str]:
    if name != "map":
        yield f"{FLIPS[name][0]}({items})"
        return
    typed = MAP_TYPE.match(items)
    modifiers, old, rest = (typed[1], typed[2], items[typed.end() :]) if typed else ("", "tofrom", items)
    # A directive that only enters or exits has no opposite direction.
    one_way = {"to": ["alloc"], "from": ["release"]} if re.search(r"(enter|exit)\s+data", directive) else FLIPS
    yield from (f"map({modifiers}{new}:{rest})" for new in one_way.get(old, []))


def mutants(program: Path) -> Iterator[Mutant]:
    for source in sources(program):
        text = source.read_text(errors="replace")
        for directive in DIRECTIVE.finditer(text):
            clauses, line = list(CLAUSE.finditer(directive[0])), text.count("\n", 0, directive.start()) + 1
            is_only = len(clauses) == 1 and re.search(r"target\s+(enter|exit|data|update)", directive[0])
            for clause in clauses:
                for new in ["", *flipped(directive[0], clause[1], clause[2])]:
                    changed = directive[0][: clause.start()] + new + directive[0][clause.end() :]
                    whole = (
                        text[: directive.start()] + ("" if is_only and not new else changed) + text[directive.end() :]
                    )
                    yield Mutant(
                        program, source, whole, " ".join(f"line {line}: {clause[0]} -> {new or 'nothing'}".split())
                    )


def try_out(mutant: Mutant, level: str, runs: int = 1) -> tuple[list[Outcome], bool] | None:
    """How each run ends, and whether irlint reports a mapping. None if it does not build."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(shutil.copy(path, scratch)) for path in sources(mutant.program)]
        if mutant.source:
            (Path(scratch) / mutant.source.name).write_text(mutant.text)
        compiler = tool(max(COMPILERS[path.suffix] for path in files))
        flags = [*OPENMP, level, f"-I{sources(mutant.program)[0].parent}", f"-Wl,-rpath,{ask('--libdir')}", "-lm"]
        built = run(["env", "--chdir", scratch, IRLINT, "--wrap", compiler, *files, *flags])
        if built.returncode:
            return None
        return [outcome(Path(scratch)) for _ in range(runs)], bool(LINTS.search(built.stderr))


def outcome(folder: Path) -> Outcome:
    # Without the first two, new device memory is zero or has an earlier mapping's data, and so hides a missing transfer.
    settings = {
        "MALLOC_PERTURB_": "90",
        "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": "0",
        "OMP_TARGET_OFFLOAD": "mandatory",
    }
    try:
        result = run(["env", "--chdir", folder, "./a.out"], 2, **settings)
    except subprocess.TimeoutExpired:
        return -1, "timeout"
    return result.returncode, re.sub(r"0x[0-9a-f]+", "", result.stdout)


@cache
def expected(program: Path, level: str) -> Outcome | None:
    """None unless the program works, prints the same each time, and has no finding."""
    outcomes, is_reported = try_out(Mutant(program), level, runs=3) or ([], True)
    return None if is_reported or len(set(outcomes)) > 1 or outcomes[0][0] else outcomes[0]


def judge(mutant: Mutant, level: str) -> tuple[bool, bool] | None:
    """Whether it fails, and whether it is reported."""
    tried = expected(mutant.program, level) and try_out(mutant, level)
    return (tried[0][0] != expected(mutant.program, level), tried[1]) if tried else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, help="each a source file, or a folder of them")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--per-program", type=int, default=6, help="so that no large program outweighs the rest")
    parser.add_argument("--level", default="-O0")
    parser.add_argument("--keep", type=Path, help="a file for each mutant's text and verdict, to run them on a GPU")
    options = parser.parse_args()
    chance, chosen = random.Random(options.seed), []
    for program in options.programs:
        own = list(mutants(program.absolute()))
        chosen += chance.sample(own, min(len(own), options.per_program))
    chosen = chance.sample(chosen, min(len(chosen), options.count))
    verdicts = in_parallel(partial(judge, level=options.level), chosen)
    judged = [(mutant, verdict) for mutant, verdict in zip(chosen, verdicts, strict=True) if verdict]
    for mutant, (fails, is_reported) in judged:
        if fails != is_reported:
            print(f"{'missed' if fails else 'passes here'}: {mutant.source}: {mutant.change}")
    if options.keep:
        options.keep.write_text(json.dumps([[vars(mutant), *verdict] for mutant, verdict in judged], default=str))
    counts = Counter(verdict for _, verdict in judged)
    for fails, words in [(True, "fail"), (False, "pass")]:
        print(f"{counts[fails, True]} of the {counts[fails, True] + counts[fails, False]} that {words} are reported")


if __name__ == "__main__":
    main()
