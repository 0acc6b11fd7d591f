#!/usr/bin/env python3
"""Shows which of the faults on the lints' pages clang, GCC and `opt -passes=lint` report too.

It takes the example of each default lint that is written in C or C++, with its own flags. A tool reports a fault if
it prints a warning or an error that the page's fix makes go away.
"""

import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from llvm_tools import IRLINT, in_parallel, must

from examples import ENVIRONMENT, Example, Page, all_pages

SOURCE = re.compile(r"\S+\.(c|cpp|cu|hip)")
WARNINGS = ["-Wall", "-Wextra"]
# Runs the example's commands without irlint, and notes each compile.
SPIES = """
clang() { echo "${@@Q}" >>compiles; }
clang++() { clang "$@"; }
irlint() { if [[ $1 == --wrap ]]; then "${@:2}"; fi; }
"""

Compile = tuple[list[str], str]
Tool = Callable[[list[Compile]], list[list[str]] | None]


def compiles_of(example: Example, folder: Path) -> list[Compile]:
    """The flags and the source of each."""
    (folder / "compiles").touch()
    subprocess.run(["bash", "-c", SPIES + example.lint_script], cwd=folder, capture_output=True, check=False)
    compiles = []
    for line in (folder / "compiles").read_text().splitlines():
        words = shlex.split(re.sub(r"'-o' '\S+'", "", line))
        flags = [word for word in words if not re.fullmatch(rf"{SOURCE.pattern}|-[wcS]|-emit-llvm|-flto.*", word)]
        compiles += [(["-O2", *flags], word) for word in words if SOURCE.fullmatch(word)]
    return compiles


def clang(compiles: list[Compile]) -> list[list[str]]:
    return [["clang", *flags, *WARNINGS, "-c", source] for flags, source in compiles]


def gcc(compiles: list[Compile]) -> list[list[str]] | None:
    """Each file alone, and then all of them with LTO. None if the example is not for this GCC's targets."""
    commands, machine = [], []
    objects: list[str] = []
    for flags, source in compiles:
        target = next((flag for flag in flags if flag.startswith("--target=")), "x86_64")
        if source.endswith((".cu", ".hip")) or not re.search("x86_64|i386", target):
            return None
        machine = ["-m32"] if "i386" in target else []
        own = [flag for flag in flags if re.fullmatch(r"-[ODmf].*", flag) and not flag.startswith("-fopenmp-")]
        objects.append(f"{len(objects)}.o")
        start = ["gcc", *machine, *own, *WARNINGS, "-c", source, "-o", objects[-1]]
        commands += [start, [*start, "-flto"]]
    return [*commands, ["gcc", *machine, *WARNINGS, "-O2", "-flto", "-r", "-flinker-output=nolto-rel", *objects]]


def lint_pass(compiles: list[Compile]) -> list[list[str]]:
    """Each file before and after the optimiser, and then all of them joined."""
    commands = []
    for stage in [["-Xclang", "-disable-llvm-passes"], []]:
        modules = [f"{index}.bc" for index in range(len(compiles))]
        for (flags, source), module in zip(compiles, modules, strict=True):
            commands.append(["clang", *flags, *stage, "-w", "-c", "-emit-llvm", source, "-o", module])
        commands.append(["llvm-link", *modules, "-o", "all.bc"])
        commands += [["opt", "-passes=lint", "-disable-output", module] for module in [*modules, "all.bc"]]
    return commands


def messages(example: Example, tool: Tool) -> set[str] | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        example.write(folder)
        compiles = compiles_of(example, folder)
        commands = tool(compiles) if compiles else None
        if commands is None:
            return None
        found = set()
        for command in commands:
            result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
            output = result.stderr.decode(errors="replace")
            pattern = r"^(?:Un\w+|Pessimization)\b.*" if tool is lint_pass else r"(?:warning|error): .*"
            found.update(re.findall(pattern, output, re.MULTILINE))
        return found


def verdicts(page: Page) -> list[str | None]:
    """For each tool its message, or "" if it is silent. None if the example is not for it."""
    answers: list[str | None] = []
    for tool in [clang, gcc, lint_pass]:
        before = messages(page.example, tool) if page.fix else None
        after = messages(page.example.fixed(page.fix), tool) if before else None
        answers.append(None if before is None else min(before - (after or set()), default=""))
    return answers


def main() -> None:
    catalogue = [line.split()[:2] for line in must([IRLINT, "--list"]).splitlines()]
    pages = [page for page in all_pages() if [page.name, "allow"] not in catalogue]
    families: dict[str, list[list[str | None]]] = {}
    for page, answers in zip(pages, in_parallel(verdicts, pages), strict=True):
        if answers[0] is not None:
            families.setdefault(page.name.split("-")[0], []).append(answers)
            print(page.name)
            for tool, answer in zip(["clang", "gcc", "lint"], answers, strict=True):
                print(f"  {tool:6}{'does not apply' if answer is None else answer or 'silent'}")
    print(f"\n{'':10}{'examples':>10}{'clang':>10}{'gcc':>10}{'lint':>10}")
    for family, rows in families.items():
        columns = [[answer for answer in column if answer is not None] for column in zip(*rows, strict=True)]
        print(f"{family:10}{len(rows):10}", *(f"{sum(map(bool, it)):4} of {len(it):2}" for it in columns), sep="")


if __name__ == "__main__":
    main()
