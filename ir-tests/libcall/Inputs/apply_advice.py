"""Usage: apply_advice.py SYMBOL SOURCE FLAG...  Compiles with the flags that irlint's help gives for SYMBOL."""

import json
import re
import subprocess
import sys

symbol, source, *flags = sys.argv[1:]


def findings(*more):
    front_end = ["clang", "-O2", "-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "-o", "-"]
    module = subprocess.check_output([*front_end, source, *flags, *more])
    linted = subprocess.run(
        ["irlint", "--format=json", "--freestanding", "-O2", "-"], input=module, capture_output=True
    )
    assert linted.returncode < 2, linted.stderr
    return [finding for finding in map(json.loads, linted.stdout.splitlines()) if finding["symbol"] == symbol]


def is_needed(*more):
    compiled = subprocess.run(["clang", "-O2", "-c", source, *flags, *more, "-o", "advice.o"], capture_output=True)
    return (
        compiled.returncode != 0 or symbol in subprocess.check_output(["llvm-nm", "-u", "advice.o"], text=True).split()
    )


advice = re.search(r"compile (?:this file )?with `([^`]+)`", findings()[0]["help"]).group(1).split()
assert is_needed()
assert not is_needed(*advice), advice
assert not findings(*advice), advice
