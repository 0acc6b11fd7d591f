"""Generates links in which each definition calls a helper of its own, which nothing defines.

The linker then names the helpers of exactly the definitions that it keeps, and irlint must name the same.
"""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

irlint, linker, count, scratch = sys.argv[1:]
OPERATIONS = ["add", "sub", "or", "and", "xor", "nand", "max", "min", "umax", "umin"]
HELPERS = [f"__sync_fetch_and_{operation}_{size}" for operation in OPERATIONS for size in [1, 2, 4, 8, 16]]
NAMES = ["a", "b", "c", "d", "e", "f", "g"]
IS_LLD = linker == "ld.lld"


class Link:
    def __init__(self, seed):
        self.random, self.helpers = random.Random(seed), list(HELPERS)
        self.folder = Path(scratch, f"{linker}-{seed}")
        self.folder.mkdir()
        self.wrapped = self.random.choice(NAMES) if self.chance(0.3) else None
        self.names = NAMES + ([f"__wrap_{self.wrapped}"] if self.wrapped else [])

    def chance(self, probability):
        return self.random.random() < probability

    def run(self, *command, **options):
        return subprocess.run(command, cwd=self.folder, text=True, capture_output=True, **options)

    def definition(self, name, kinds, others):
        kind = self.random.choice(kinds)
        if kind == "common":
            return f".comm {name}, {self.random.choice([4, 8])}\n"
        section = {"comdat": f'.text.{name},"axG",@progbits,{name},comdat', "kept": f'.kept.{name},"ax"'}
        text = f".section {section.get(kind, f'.text.{name}')}\n.type {name},@function\n"
        text += f".{'weak' if kind in ('weak', 'comdat') else 'globl'} {name}\n{name}:\ncall {self.helpers.pop()}\n"
        callees = self.random.sample(
            self.names, self.random.randint(1, 3) if name == "_start" else self.random.randint(0, 2)
        )
        for callee in callees:
            is_real = callee == self.wrapped and self.chance(0.4)
            text += f"call {'__real_' * is_real}{callee}\n"
            others.add(callee)
        return text

    def object(self, name, defined=None):
        defined = defined or self.random.sample(self.names, self.random.randint(1, 3))
        # GNU ld extracts a member to replace a common symbol, which irlint does not model.
        kinds = ["strong", "strong", "strong", "weak", "weak", "comdat", "kept"] + ["common"] * IS_LLD
        callees = set()
        text = "".join(
            self.definition(symbol, ["strong"] if symbol == "_start" else kinds, callees) for symbol in defined
        )
        text += "".join(f".weak {callee}\n" for callee in sorted(callees - set(defined)) if self.chance(0.15))
        self.run("as", "-o", f"{name}.o", input=text, check=True)
        return f"{name}.o"

    def library(self, index):
        if self.chance(0.15):
            text = "".join(
                f".globl {name}\n.type {name},@function\n{name}: ret\n" for name in self.random.sample(NAMES, 2)
            )
            self.run("as", "-o", "shared.o", input=text, check=True)
            self.run(linker, "-shared", "shared.o", "-o", f"lib{index}.so", check=True)
            return [f"-l{index}"]
        members = [self.object(f"{index}-{member}") for member in range(self.random.randint(1, 3))]
        self.run("ar", self.random.choice(["rcs", "rcsT"]), f"lib{index}.a", *members, check=True)
        if self.chance(0.15):
            return ["--whole-archive", f"lib{index}.a", "--no-whole-archive"]
        if self.chance(0.2):
            (self.folder / f"script{index}").write_text(f"GROUP(lib{index}.a)")
            return [f"script{index}"]
        return [self.random.choice([f"lib{index}.a", f"-l{index}"])]

    def arguments(self):
        inputs = [self.library(index) if self.chance(0.7) else [self.object(index)] for index in range(4)]
        inputs.insert(self.random.choice([0, 0, 0, 1, 2]), [self.object("start", ["_start"])])
        words = [word for group in inputs for word in group]
        if self.chance(0.3):
            words = ["--start-group", *words, "--end-group"]
        (self.folder / "layout").write_text("ENTRY(_start) SECTIONS { .text : { *(.text*) KEEP(*(.kept.*)) } }")
        alias, target = self.random.sample([name for name in NAMES if name != self.wrapped], 2)
        options = [["--gc-sections"], ["-T", "layout"], ["-u", target]]
        words = [word for option in options if self.chance(0.5) for word in option] + words
        if self.chance(0.2):
            words += [f"--defsym={alias}=aliased", self.object("alias", ["aliased"])]
        words += [f"--wrap={self.wrapped}"] * bool(self.wrapped) + ["--error-limit=0"] * IS_LLD
        return ["-L.", "--allow-multiple-definition", *words]


kept = others = 0
for seed in range(int(count)):
    link = Link(seed)
    arguments = link.arguments()
    lines = link.run(irlint, "--format=json", "--wrap", linker, *arguments).stderr.splitlines()
    ours = {json.loads(line)["symbol"] for line in lines if line.startswith("{")}
    theirs = set(re.findall(r"undefined (?:symbol: |reference to `)(__sync\w+)", "\n".join(lines)))
    if ours != theirs:
        sys.exit(
            f"in {link.folder}, {' '.join(arguments)}: only irlint keeps {ours - theirs}, only {linker} {theirs - ours}"
        )
    kept, others = kept + len(theirs), others + len(HELPERS) - len(link.helpers) - len(theirs)
print(f"all agree, on {kept} kept definitions and {others} others")
