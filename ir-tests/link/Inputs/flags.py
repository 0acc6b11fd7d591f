"""Gives modules with random flags to llvm-link and to irlint, which must agree on whether they conflict."""

import random
import subprocess
from pathlib import Path

generator = random.Random(1)
verdicts = set()
for _ in range(40):
    files = []
    for index in range(generator.randint(2, 3)):
        behavior, value = generator.choice([1, 1, 2, 4, 7, 8]), generator.randint(1, 2)
        files.append(f"flags{index}.ll")
        Path(files[-1]).write_text(
            'target triple = "x86_64-unknown-linux-gnu"\n'
            f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 {behavior}, !"mode", i32 {value}}}\n'
        )
    fails = subprocess.run(["llvm-link", *files, "-o", "/dev/null"], capture_output=True).returncode != 0
    result = subprocess.run(["irlint", "--passes=lto<O2>", *files], capture_output=True, text=True)
    reported = "[link-flag-conflict]" in result.stdout
    assert (reported, result.returncode) == (fails, int(fails)), (result, [Path(file).read_text() for file in files])
    verdicts.add(fails)
assert verdicts == {False, True}
