"""Usage: apply_help.py SOURCE FLAG...  Prints the one finding's message, and applies each cure that its help quotes.

A flag goes on the command line, and an attribute in the place of /*HERE*/. With each, the compile must pass.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

source, *flags = sys.argv[1:]
suffix, text = Path(source).suffix, Path(source).read_text()


def build(text, flags):
    """Whether the real compiler takes the code, and what irlint finds in it."""
    Path(f"applied{suffix}").write_text(text.replace("/*HERE*/", ""))

    def run(*command):
        return subprocess.run([*command, *flags, f"applied{suffix}"], capture_output=True)

    lint = ["irlint", "--format=json"]
    if suffix == ".ll":
        compiled, linted = run("llc"), run(*lint)
    else:
        compiler = ["rustc", "--crate-type=lib", "-O"] if suffix == ".rs" else ["clang", "-O2", "-S"]
        compiled = run(*compiler, "-o", "applied.out", *(["--emit=obj"] if suffix == ".rs" else []))
        run(*compiler, "-o", "applied.ir", "--emit=llvm-ir" if suffix == ".rs" else "-emit-llvm").check_returncode()
        linted = subprocess.run([*lint, "applied.ir"], capture_output=True)
    assert linted.returncode < 2, linted.stderr
    return compiled.returncode == 0, list(map(json.loads, linted.stdout.splitlines()))


compiles, (finding,) = build(text, flags)
assert not compiles
print(finding["message"])
cures = [cure for cure in re.findall("`([^`]+)`", finding["help"]) if len(cure) > 1]
assert cures, finding["help"]
for cure in cures:
    print(cure)
    if cure.startswith("-"):
        names = [flag.split("=")[0] for flag in cure.split() if "cpu=" in flag or "arch=" in flag]
        result = build(text, [flag for flag in flags if flag.split("=")[0] not in names] + cure.split())
    else:
        result = build(text.replace("/*HERE*/", cure), flags)
    assert result == (True, []), (cure, result)
