"""Compiles each program with the plugin, and holds the findings to what the program does when it runs.

A program goes wrong if it fails when built with -O2, or with -O0 and UBSan's traps. It must have a finding if and only
if it goes wrong. A first line `// FLAGS` gives it flags of its own. The findings are printed for FileCheck, as the
command gives them for the same code. Usage: judge.py PLUGIN FOLDER FLAGS...
"""

import json
import os
import subprocess
import sys
from pathlib import Path

plugin, folder, common = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]


def works(command):
    subprocess.run([*command, "-o", "program"], check=True)
    try:
        return subprocess.run(["./program"], check=False, timeout=2, capture_output=True).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def findings(command):
    environment = {**os.environ, "IRLINT_OPTS": "--format=json"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in (result.stdout + result.stderr).splitlines()]


for source in sorted(path for path in folder.iterdir() if path.suffix in {".c", ".cpp"}):
    first = source.read_text().splitlines()[0]
    own = first[2:].split() if first.startswith("// -") else []
    compiler = ["clang++" if source.suffix == ".cpp" else "clang", "-w", *common, *own, source]
    subprocess.run([*compiler, "-O2", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "in.bc"], check=True)
    found = findings(["irlint", "-O2", "in.bc"])
    in_clang = findings([*compiler, "-O2", "-c", f"-fpass-plugin={plugin}", "-o", "out.o"])
    assert [it["message"] for it in in_clang] == [it["message"] for it in found], (source, in_clang, found)
    is_right = works([*compiler, "-O2"]) and works([*compiler, "-fsanitize=undefined", "-fsanitize-trap=undefined"])
    if is_right == bool(found):
        sys.exit(f"{source.name} {'works' if is_right else 'fails'}, and irlint says {found}")
    if is_right:
        subprocess.run([*compiler, "-O2", "-c", "-emit-llvm", "-o", "optimised.bc"], check=True)
        assert not findings(["irlint", "-O2", "optimised.bc"]), source
    for it in found:
        lines = "".join(f" (line {other['line']}: {other['message']})" for other in it["related"])
        print(f"{source.name}:{it['line']}: {it['message']} [{it['lint']}]{lines} by {it['pass']}")
