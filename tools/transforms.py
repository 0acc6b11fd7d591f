#!/usr/bin/env python3
"""Runs LLVM's own llvm/test/Transforms, and compares each opt command with and without the plugin under --watch-only."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from llvm_tools import BUILD, PLUGIN, ROOT, ask, targets, tool

# As much of LLVM's own configuration as these tests use. A tree without LLVM_INCLUDE_TESTS has none.
CONFIG = """
import lit.formats
config.name = "Transforms"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".ll", ".test", ".txt", ".yaml"]
config.excludes = ["Inputs", "README.txt"]
config.test_source_root, config.test_exec_root = {tests!r}, {scratch!r}
config.targets, config.targets_to_build = set({targets!r}), " ".join({targets!r})
config.available_features.update({features!r})
config.environment.update({environment!r})
config.substitutions.append(("%python", {python!r}))
plugin = {plugin!r}
{recipe}
config.environment["IRLINT_OPTS"] += " --format=json"
"""


def recipe() -> str:
    """The manual's lines for a lit suite, so that it is they that are tried."""
    return (ROOT / "docs/recipes.md").read_text().split("```python")[1].split("```")[0]


def configure(tests: Path, work: Path) -> None:
    shutil.rmtree(work, ignore_errors=True)
    (work / "bin").mkdir(parents=True)
    wrapper = shlex.join([sys.executable, "-IS", str(ROOT / "tools/opt_twice.py")])
    (work / "bin/opt").write_text(f'#!/bin/sh\nexec {wrapper} "$@"\n')
    (work / "bin/opt").chmod(0o755)
    folders = [work / "bin", tool("opt").parent, tool("FileCheck").parent, os.environ["PATH"]]
    environment = {
        "PATH": os.pathsep.join(map(str, folders)),
        "LLVM_DISABLE_SYMBOLIZATION": "1",
        "TWICE_OPT": str(tool("opt")),
        "TWICE_PLUGIN": str(PLUGIN),
        "TWICE_LOG": str(work / "log"),
        "TWICE_SCRATCH": str(work),
    }
    features = [f"{target.lower()}-registered-target" for target in targets()] + ["shell", "default_triple"]
    features += ["asserts"] * (ask("--assertion-mode") == "ON")
    features += ["x86_64-linux"] * ("X86" in targets() and ask("--host-target").startswith("x86_64"))
    values = {"targets": targets(), "features": features, "environment": environment, "python": sys.executable}
    paths = {"tests": str(tests), "scratch": str(work), "plugin": str(PLUGIN)}
    (work / "lit.cfg").write_text(CONFIG.format(recipe=recipe(), **paths, **values))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --filter, go to lit.")
    parser.add_argument("source", type=Path, help="the `llvm` folder of the source that LLVM_CONFIG was built from")
    options, for_lit = parser.parse_known_args()
    source, work = options.source.absolute(), BUILD / "transforms"
    configure(source / "test/Transforms", work)
    # A test may fail for reasons of its own, so the log decides.
    subprocess.run([sys.executable, source / "utils/lit/lit.py", "--succinct", *for_lit, work], check=False)
    runs = [json.loads(line) for line in (work / "log").read_text().splitlines()]
    for run in runs:
        if run["verdict"] in ("finding", "different", "opt alone varies"):
            print(f"{run['verdict']}: {run['command']}", *run["findings"], sep="\n  ")
    counts = Counter(run["verdict"] for run in runs)
    print(f"{len(runs)} opt commands:", dict(counts))
    return 1 if counts["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
