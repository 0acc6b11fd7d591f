#!/usr/bin/env python3
"""Runs `opt -passes=lint` on LLVM's own tests of it, and lists each report of undefined behaviour that irlint lacks."""

import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import corpus
from llvm_tools import lint, must, run, tool

REPORT = re.compile(r"^(Undefined (?:behavior|result): .*)\n(?:.*\n)*?  (.*), !dbg", re.MULTILINE)


def lines_by_instruction(module: str) -> dict[str, set[int]]:
    """Lint names an instruction by its text alone."""
    lines = dict(re.findall(r"^(!\d+) = !DILocation\(line: (\d+)", module, re.MULTILINE))
    found = defaultdict(set)
    for text, location in re.findall(r"^  (.*), !dbg (!\d+)", module, re.MULTILINE):
        found[text].add(int(lines[location]))
    return found


def main() -> None:
    tests = corpus.llvm_source() / "llvm/test"
    outcomes: Counter[str] = Counter()
    for test in [*sorted((tests / "Analysis/Lint").glob("*.ll")), tests / "Other/lint.ll"]:
        with tempfile.NamedTemporaryFile(suffix=".ll") as numbered:
            must([tool("opt"), "-passes=debugify", "-debugify-level=locations", "-S", test, "-o", numbered.name])
            lines = lines_by_instruction(Path(numbered.name).read_text())
            reports = REPORT.findall(run([tool("opt"), "-passes=lint", "-disable-output", numbered.name]).stderr)
            findings = [it for it in lint("-W", "ub-unusual", numbered.name) if it["lint"].startswith(("ub-", "abi-"))]
        for report, instruction in reports:
            lints = {it["lint"] for it in findings if it.get("line") in lines[instruction]}
            outcome = "warning" if lints - {"ub-unusual"} else "ub-unusual" if lints else "none"
            outcomes[outcome] += 1
            if outcome != "warning":
                print(f"{outcome}: {test.name}: {report}\n  {instruction}")
    print(f"{outcomes.total()} reports: {dict(outcomes)}")


if __name__ == "__main__":
    main()
