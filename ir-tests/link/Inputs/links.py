"""Usage: links.py SEED COUNT.  Generates LTO links, and holds irlint to what ld.lld makes of each.

Functions reach each other by calls, by inline assembly and by module assembly, across full LTO, ThinLTO,
machine code and an archive. A link is broken if ld.lld fails, or leaves a call without its function.
"""

import random
import re
import subprocess
import sys
from pathlib import Path

HEADER = """target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
"""
TOOLS = {"full": ["llvm-as"], "thin": ["opt", "--thinlto-bc"], "native": ["llc", "-filetype=obj"]}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def write_file(generator, index, count):
    """File N defines the function N, which refers to some of the later ones."""
    name = f"f{index}" if index else "_start"
    top, body = [], []
    for callee in [f"f{later}" for later in range(index + 1, count) if generator.random() < 0.6]:
        way = generator.choice(["call", "call", "inline", "module"])
        if way == "call":
            top.append(f"declare void @{callee}()")
            body.append(f"call void @{callee}()")
        elif way == "inline":
            body.append(f'call void asm sideeffect "call {callee}", ""()')
        else:
            top.append(f'module asm "call {callee}"')
    if generator.random() < 0.2:
        top.append(f'@llvm.used = appending global [1 x ptr] [ptr @{name}], section "llvm.metadata"')
    linkage = generator.choice(["", "", "weak"])
    # ThinLTO's imports are beyond irlint, and it imports nothing that is `noinline`.
    lines = [*top, f"define {linkage} void @{name}() noinline {{", 'call void asm sideeffect "nop", ""()', *body]
    Path(f"{index}.ll").write_text(HEADER + "\n".join([*lines, "ret void", "}\n"]))
    form = generator.choice(["full", "full", "thin", "native"] if index else ["full", "thin"])
    subprocess.check_call([*TOOLS[form], f"{index}.ll", "-o", f"{index}.o"])
    return f"{index}.o"


def is_broken(inputs):
    if run("ld.lld", *inputs, "-o", "image").returncode != 0:
        return True
    return re.search(r"callq\s+0x0\b", run("llvm-objdump", "-d", "image").stdout) is not None


generator, verdicts = random.Random(int(sys.argv[1])), []
for case in range(int(sys.argv[2])):
    count = generator.randint(2, 4)
    files = [write_file(generator, index, count) for index in range(count)]
    members = [file for file in files[1:] if generator.random() < 0.35]
    inputs = [file for file in files if file not in members]
    Path("lib.a").unlink(missing_ok=True)
    if members:
        subprocess.check_call(["llvm-ar", "rc", "lib.a", *members])
        inputs.append("lib.a")
    result = run("irlint", "--passes=lto<O2>", "--freestanding", *inputs)
    verdicts.append(is_broken(inputs))
    assert result.returncode == 0 and ("[link-" in result.stdout) == verdicts[-1], (case, verdicts[-1], result)
assert set(verdicts) == {False, True}
print(f"{len(verdicts)} links, {sum(verdicts)} broken")
