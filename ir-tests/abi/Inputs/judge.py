"""Compiles each source twice, as a user and as a definer, and holds irlint to what the linked program does.

A first line `// USER FLAGS | DEFINER FLAGS` gives each side its flags. The program must fail if and only if irlint
reports something. The findings are printed for FileCheck. Usage: judge.py FOLDER FLAGS...
"""

import json
import subprocess
import sys
from pathlib import Path

folder, common = Path(sys.argv[1]), sys.argv[2:]
start = ["-m32", "-nostdlib", "-static", str(Path(__file__).with_name("start32.c"))] if "-m32" in common else []
for source in sorted(path for path in folder.iterdir() if path.suffix in {".c", ".cpp"}):
    first = source.read_text().splitlines()[0]
    user, definer = first[2:].split("|") if first.startswith("//") and "|" in first else ("", "")
    modules = [f"{source}.{side}.bc" for side in ["user", "definer"]]
    for module, flags in zip(modules, [f"-DUSER {user}", definer], strict=True):
        subprocess.run(["clang", "-w", "-c", "-emit-llvm", *common, *flags.split(), source, "-o", module], check=True)
    lint = subprocess.run(["irlint", "--format=json", *modules], stdout=subprocess.PIPE, text=True, check=True)
    findings = [json.loads(line) for line in lint.stdout.splitlines()]
    level = [flag for flag in common if flag.startswith("-O")]
    link = subprocess.run(["clang", "-w", *start, *level, *modules, "-o", "program"], check=False)
    works = link.returncode == 0 and subprocess.run(["./program"], check=False).returncode == 0
    if works == bool(findings):
        sys.exit(f"{source.name} {'works' if works else 'fails'}, and irlint says {findings}")
    for finding in findings:
        print(f"{source.name}: {finding['message']} [{finding['lint']}]")
