"""Break working offload programs, and check that irlint reports each mutant that really fails.

The judge is the real link and the real runtime, with the x86-64 host as the device.
Every mutant is linted twice: as separate host and device IR, and as the fat objects that were linked.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

TRIPLE = "x86_64-pc-linux-gnu"
OPENMP = ["-fopenmp", "-fopenmp-version=52", f"-fopenmp-targets={TRIPLE}", "-w"]
VARIABLE = re.compile(r"^@(\w+) = (?!internal|private|external)[\w ]*?\b(?:global|constant) .*$", re.M)
FUNCTION = re.compile(r"^define (?!internal|private|linkonce)[^@]*@(\w+)\((?s:.*?)^}$", re.M)
LINKAGE = re.compile(r"\b(?:weak|weak_odr|linkonce_odr|common|protected|hidden|dso_local) ")


def tool(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")


def must(*command, cwd):
    result = tool(*command, cwd=cwd)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed in {cwd}:\n{result.stderr}")
    return result.stdout


@dataclass(frozen=True)
class Mutant:
    kind: str
    subject: str
    source: str
    file: str  # The file to overwrite: the source, or its device side.
    text: str


class Build:
    """One program at one optimisation level, built step by step in a folder of its own."""

    def __init__(self, program, level, folder):
        self.level, self.folder = level, folder
        shutil.copytree(program, folder)
        self.sources = sorted(p.name for p in folder.iterdir() if p.suffix in (".c", ".cpp"))
        for source in self.sources:
            self.emit(source)
            self.package(source)

    def read(self, name):
        return (self.folder / name).read_text()

    def emit(self, source):
        for side in ("host", "device"):
            flags = [self.level, f"--offload-{side}-only", "-S", "-emit-llvm"]
            must("clang", *OPENMP, *flags, source, "-o", f"{source}.{side}.ll", cwd=self.folder)
        # The runtime ignores the device's own table. Left in, it would make the link fail on
        # every dropped symbol, and the runtime would never get to judge.
        device = self.read(f"{source}.device.ll")
        table = r"^(@\.offloading\.entry\.).*\n"
        (self.folder / f"{source}.device.ll").write_text(re.sub(table, "", device, flags=re.M))

    def package(self, source):
        device, image = f"{source}.device.ll", f"{source}.image"
        must("llc", "-filetype=obj", "-relocation-model=pic", device, "-o", f"{image}.o", cwd=self.folder)
        description = f"--image=file={image}.o,triple={TRIPLE},arch=generic,kind=openmp"
        must("llvm-offload-binary", description, "-o", image, cwd=self.folder)
        embed = ["-Xclang", f"-fembed-offload-object={image}"]
        must("clang", "-c", *embed, f"{source}.host.ll", "-o", f"{source}.o", cwd=self.folder)

    def outcome(self, libdir):
        """The program's exit status and output, or None if it does not link."""
        objects = [f"{source}.o" for source in self.sources]
        link = ["clang++", *OPENMP, *objects, f"-Wl,-rpath,{libdir}", "-o", "program"]
        if tool(*link, cwd=self.folder).returncode:
            return None
        result = tool("timeout", "20", "./program", cwd=self.folder)
        return result.returncode, result.stdout, "Failed to load" in result.stderr

    def findings(self, irlint, suffixes):
        inputs = [source + suffix for source in self.sources for suffix in suffixes]
        result = tool(irlint, "--format=json", *inputs, cwd=self.folder)
        if result.returncode not in (0, 1):
            sys.exit(f"irlint failed in {self.folder}:\n{result.stderr}")
        lints = (json.loads(line)["lint"] for line in result.stdout.splitlines())
        return [lint for lint in lints if lint.startswith("offload-")]

    def mutated(self, mutant, folder):
        other = Build.__new__(Build)
        other.level, other.folder, other.sources = self.level, folder, self.sources
        shutil.copytree(self.folder, folder)
        (folder / mutant.file).write_text(mutant.text)
        if mutant.file == mutant.source:
            other.emit(mutant.source)
        other.package(mutant.source)
        return other


def with_linkage(definition, linkage):
    head, name, tail = definition.partition("@") if definition.startswith("define") else ("", "", "")
    if head:
        head = LINKAGE.sub("", head).replace("define ", f"define {linkage} ")
        return head + name + tail
    return LINKAGE.sub("", definition).replace(" = ", f" = {linkage} ", 1)


def symbol_mutants(build, source):
    file = f"{source}.device.ll"
    device, host = build.read(file), build.read(f"{source}.host.ll")
    sizes = dict(re.findall(r"^@\.offloading\.entry\.(\w+) = .*entry_name[.\d]*, i64 (\d+),", host, re.M))
    for match in [*VARIABLE.finditer(device), *FUNCTION.finditer(device)]:
        name, definition = match[1], match[0]
        is_variable = match.re is VARIABLE
        replacements = [
            ("drop", f"@{name} = external global i8" if is_variable else f"declare void @{name}()"),
            ("hide", with_linkage(definition, "hidden")),
            ("hide", with_linkage(definition, "internal")),
        ]
        if is_variable and name in sizes:
            for size in (int(sizes[name]) // 2, int(sizes[name]) + 8):
                resized = f"@{name} = weak protected global [{size} x i8] zeroinitializer, align 16"
                replacements.append(("resize", resized))
        for kind, replacement in replacements:
            yield Mutant(kind, name, source, file, device.replace(definition, replacement))
        yield Mutant("rename", name, source, file, re.sub(rf"([@$]){name}\b", rf"\1{name}_x", device))


def map_mutants(build, source):
    """Removes each map clause of a link variable; with its last clause goes a data directive."""
    everything = "".join(build.read(f"{name}.host.ll") for name in build.sources)
    text = build.read(source)
    for match in re.finditer(r" map\((?:to|tofrom) ?: ?(\w+)[^)]*\)", text):
        if re.search(rf"@(_ZL\d+)?{match[1]}(_[0-9a-f]+)?_decl_tgt_ref_ptr", everything):
            rest = text[: match.start()] + text[match.end() :]
            rest = re.sub(r"^#pragma omp target (enter )?data$", "", rest, flags=re.M)
            yield Mutant("unmap", match[1], source, source, rest)


def choose(mutants, count, seed):
    """Takes the same number of each kind, so that the rare kinds are always tried."""
    generator = random.Random(seed)
    kinds = sorted({mutant.kind for _, mutant in mutants})
    for kind in kinds:
        pool = [pair for pair in mutants if pair[1].kind == kind]
        yield from generator.sample(pool, min(len(pool), count // len(kinds)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, help="folders of C or C++ sources")
    parser.add_argument("--irlint", required=True)
    parser.add_argument("--scratch", required=True, type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=30)
    options = parser.parse_args()
    os.environ["OMP_TARGET_OFFLOAD"] = "mandatory"
    shutil.rmtree(options.scratch, ignore_errors=True)
    options.scratch.mkdir(parents=True)
    libdir = must("llvm-config", "--libdir", cwd=options.scratch).strip()
    forms = {"IR": [".host.ll", ".device.ll"], "objects": [".o"]}

    expected, mutants = {}, []
    for program in options.programs:
        for level in ("-O0", "-O2"):
            build = Build(program, level, options.scratch / f"{program.name}{level}")
            expected[build] = build.outcome(libdir)
            if expected[build] is None or expected[build][0] or expected[build][2]:
                sys.exit(f"{build.folder} does not work: {expected[build]}")
            if any(build.findings(options.irlint, suffixes) for suffixes in forms.values()):
                sys.exit(f"false alarm in {build.folder}")
            for source in build.sources:
                found = [*symbol_mutants(build, source), *map_mutants(build, source)]
                mutants += [(build, mutant) for mutant in found]

    counts = Counter()
    for number, (build, mutant) in enumerate(choose(mutants, options.count, options.seed)):
        broken = build.mutated(mutant, options.scratch / f"mutant{number}")
        fails = broken.outcome(libdir) != expected[build]
        counts["mutants"] += 1
        counts["failing"] += fails
        for form, suffixes in forms.items():
            lints = broken.findings(options.irlint, suffixes)
            verdict = ("reported" if lints else "missed") if fails else ("flagged" if lints else "quiet")
            counts[verdict, form] += 1
            print(f"{verdict} in {form}: {mutant.kind} {mutant.subject}", build.folder.name, *set(lints))
    print(f"{counts['mutants']} mutants, {counts['failing']} fail")
    for form in forms:
        print(f"{form}: {counts['missed', form]} missed, {counts['flagged', form]} flagged but ran")


if __name__ == "__main__":
    main()
