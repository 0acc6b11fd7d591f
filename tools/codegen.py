#!/usr/bin/env python3
"""Compares irlint with llc on LLVM's own llvm/test/CodeGen, with each test's triple, processor and features.

What llc does with each of Debian's tests is kept in target/corpus, so only the first run pays for it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from corpus import CORPUS, llvm_source
from llvm_tools import IRLINT, ask, in_parallel, run, tool

SECONDS = 60
FILES_PER_RUN = 40
# llc's names for architectures, where a triple spells them otherwise.
ARCHITECTURES = {"x86": "i386", "x86-64": "x86_64", "ppc32": "powerpc", "systemz": "s390x"}
# These have no object writer.
ASSEMBLY_ONLY = ("nvptx", "xcore")


@dataclass(frozen=True)
class Case:
    test: str
    flags: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([self.test, *self.flags])


def flags_of(command: str, own_triple: str) -> tuple[str, ...]:
    def values(option: str) -> list[str]:
        return [value.strip("'\"") for value in re.findall(rf"\s--?{option}[= ]\s*([^\s|<>]+)", command)]

    triple = (values("mtriple") or [own_triple])[-1]
    for name in values("march"):
        architecture, (own, dash, rest) = ARCHITECTURES.get(name, name), triple.partition("-")
        triple = triple if own.startswith(architecture) else architecture + dash + rest
    options = {"mtriple": triple, "mcpu": "".join(values("mcpu")[-1:]), "mattr": ",".join(values("mattr"))}
    return tuple(f"--{name}={value}" for name, value in options.items() if value)


def cases_of(folder: Path, path: Path) -> set[Case]:
    """The test's first llc command, and each one that is meant to fail."""
    text = path.read_text(errors="replace")
    script = "\n".join(re.findall(r"RUN:(.*)", text)).replace("\\\n", " ")
    commands = re.findall(r"(\bnot (?:--crash )?)?\bllc(\s[^|\n]*)", script)
    own = re.search(r'^target triple = "(.+)"', text, re.MULTILINE)
    triple = own.group(1) if own else ask("--host-target")
    chosen = [flags_of(words, triple) for index, (fails, words) in enumerate(commands) if fails or not index]
    return {Case(str(path.relative_to(folder)), flags) for flags in chosen if "%" not in "".join(flags)}


def outcome(folder: Path, case: Case) -> str:
    """`compiles`, `timeout`, or `rejects: ` and llc's words."""
    kind = "asm" if case.flags[0].removeprefix("--mtriple=").startswith(ASSEMBLY_ONLY) else "obj"
    try:
        result = run([tool("llc"), *case.flags, f"-filetype={kind}", folder / case.test, "-o", "/dev/null"], SECONDS)
    except subprocess.TimeoutExpired:
        return "timeout"
    words = next((line for line in result.stderr.splitlines() if "error" in line.lower()), "a crash")
    return f"rejects: {words[:200]}" if result.returncode else "compiles"


def outcomes(folder: Path, cases: list[Case], kept: Path) -> dict[Case, str]:
    kept.parent.mkdir(parents=True, exist_ok=True)
    known = dict(map(json.loads, kept.read_text().splitlines())) if kept.exists() else {}

    def find(case: Case) -> str:
        if str(case) not in known:
            known[str(case)] = outcome(folder, case)
            with kept.open("a") as file:
                file.write(json.dumps([str(case), known[str(case)]]) + "\n")
        return str(known[str(case)])

    return dict(zip(cases, in_parallel(find, cases), strict=True))


def lint(folder: Path, batch: list[Case], options: list[str]) -> list[tuple[str, str]]:
    """For each case, the worst of what irlint says, and the lints that say it."""
    paths = [str(folder / case.test) for case in batch]
    # Tests of the backend use null and `undef` freely.
    result = run([IRLINT, "--each", "--allow=ub", "--format=json", *options, *batch[0].flags, *paths])
    findings = [json.loads(line) for line in result.stdout.splitlines()]

    def judge(path: str) -> tuple[str, str]:
        if problem := re.search(rf"^irlint: error: (--m|{re.escape(path)}: ).*", result.stderr, re.MULTILINE):
            return "unusable", problem.group().removeprefix(f"irlint: error: {path}: ")[:100]
        own = [finding for finding in findings if finding["input"] == path]
        levels = {finding["level"] for finding in own if not finding["lint"].startswith("unchecked-")}
        worst = min(levels, default="unchecked" if own else "silent")
        return worst, " ".join(sorted({finding["lint"] for finding in own}))

    return list(map(judge, paths))


def verdict(of_llc: str, of_irlint: str) -> str:
    if of_irlint == "unusable":
        return "not valid IR or options for this LLVM"
    if of_llc == "timeout":
        return "llc does not finish"
    if of_llc == "compiles":
        return {"error": "FALSE ERROR", "silent": "compiles"}.get(of_irlint, f"compiles, {of_irlint}")
    return {"error": "rejected, found", "warning": "rejected, found as a warning"}.get(of_irlint, "rejected, missed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=Path, help="llvm/test/CodeGen, in place of that in Debian's llvm-toolchain-19")
    parser.add_argument("--match", default="", help="only the tests whose path has this regular expression")
    parser.add_argument("--rejected", action="store_true", help="lint only what llc rejects")
    parser.add_argument("--confirm", action="store_true", help="give irlint --confirm")
    arguments = parser.parse_args()
    folder = arguments.tests or llvm_source() / "llvm/test/CodeGen"
    paths = [path for path in folder.rglob("*.ll") if re.search(arguments.match, str(path.relative_to(folder)))]
    # Tests in another folder may change between two runs.
    kept = Path(os.devnull) if arguments.tests else CORPUS / f"codegen-llc-{ask('--version')}.jsonl"
    of_llc = outcomes(folder, sorted({case for path in paths for case in cases_of(folder, path)}, key=str), kept)

    alike = defaultdict(list)
    for case, result in of_llc.items():
        if result.startswith("rejects") or not arguments.rejected:
            alike[case.flags].append(case)
    batches = [cases[at : at + FILES_PER_RUN] for cases in alike.values() for at in range(0, len(cases), FILES_PER_RUN)]
    results = in_parallel(lambda batch: lint(folder, batch, ["--confirm"] * arguments.confirm), batches)
    counts: Counter[str] = Counter()
    for batch, of_batch in zip(batches, results, strict=True):
        for case, (worst, lints) in zip(batch, of_batch, strict=True):
            counts[kind := verdict(of_llc[case], worst)] += 1
            if kind.startswith(("FALSE", "compiles, ", "rejected, missed", "rejected, found as", "not valid")):
                print(f"{kind}: {case}: {lints or of_llc[case]}")
    print(*(f"{count:6} {kind}" for kind, count in sorted(counts.items())), sep="\n")
    found, false = counts["rejected, found"] + counts["rejected, found as a warning"], counts["FALSE ERROR"]
    rejected = found + counts["rejected, missed"]
    print(f"{false} false errors; {found} of {rejected} rejections found ({found / max(rejected, 1):.1%})")
    sys.exit(false > 0)


if __name__ == "__main__":
    main()
