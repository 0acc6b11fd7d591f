#!/usr/bin/env python3
"""Runs the example on each lint's page, and checks all that the page says of it.

The example must print the output that the page shows, and the real tools must print what the page quotes.
With the page's fix applied, irlint must be silent and the real tools must succeed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from llvm_tools import BUILD, ROOT, ask, in_parallel

COMMENT = re.compile(r'^lint! \{\n((?:    ///.*\n)+)    "([a-z-]+)"', re.MULTILINE)
FINDING = re.compile(r"^```text\n.*(?:error|warning): .* \[(?P<name>[a-z-]+)\]\n(?:.*\n)*?```\n", re.MULTILINE)
SECTIONS = ["Example", "Without irlint", "Fix", "Sources"]
CUDA_TOOLS = Path(os.environ.get("CUDA_ROOT", ROOT / "target/cuda/root"), "bin")
ENVIRONMENT = {
    **os.environ,
    "PATH": os.pathsep.join([str(BUILD), ask("--bindir"), os.environ["PATH"], str(CUDA_TOOLS)]),
    "LD_LIBRARY_PATH": ask("--libdir"),
    "LLVM_DISABLE_SYMBOLIZATION": "1",
    "ASAN_OPTIONS": "symbolize=0:detect_leaks=0",
}


def blocks(markdown: str, language: str) -> str:
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL))


@dataclass
class Example:
    files: dict[str, str]
    lint_script: str
    real_script: str

    def fixed(self, diff: str) -> "Example":
        """Each hunk replaces its text wherever that is, in the files and in the commands."""
        example = self
        for hunk in diff.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
            files = {name: text.replace(old, new) for name, text in example.files.items()}
            changed = Example(files, example.lint_script.replace(old, new), example.real_script.replace(old, new))
            assert changed != example, f"the example does not have this text of its fix:\n{old}"
            example = changed
        return example

    def write(self, folder: Path) -> None:
        (folder / "libfaulty.so").symlink_to(BUILD / "libfaulty.so")
        for name, text in self.files.items():
            (folder / name).write_text(text)

    def run(self, options: str = "") -> list[tuple[int, str]]:
        """The status and the output of irlint's commands, and then of the real tools'."""
        with tempfile.TemporaryDirectory() as folder:
            self.write(Path(folder))
            results = [
                # The last line keeps the shell alive, so that it can tell of a crash.
                subprocess.run(
                    ["bash", "-ec", script + "exit $?"],
                    cwd=folder,
                    env={**ENVIRONMENT, "IRLINT_OPTS": options},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    errors="replace",
                )
                for script in [self.lint_script, self.real_script]
            ]
            return [(result.returncode, result.stdout.replace(f"{folder}/", "")) for result in results]


class Page:
    def __init__(self, path: Path, comment: str, name: str) -> None:
        self.path, self.comment, self.name = path, comment, name
        text = re.sub(r"^    /// ?", "", comment, flags=re.MULTILINE)
        opening, *rest = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
        assert rest[::2] == SECTIONS, f"the sections of {name} are {rest[::2]}"
        assert opening.count("\n\n") >= 2, f"{name} does not say why the fault is bad"
        shown, without, fix, _ = rest[1::2]
        files = dict(re.findall(r"^`(\S+)`:\n```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
        self.example = Example(files, blocks(shown, "sh"), blocks(without, "sh"))
        self.output, self.fix = blocks(shown, "text"), blocks(fix, "diff")
        # What only a GPU or a special build prints has no commands, and cannot be checked here.
        self.quotes = blocks(without, "text").splitlines() if self.example.real_script else []

    def show(self, output: str) -> None:
        lines = "".join(f"    /// {line}".rstrip() + "\n" for line in output.splitlines())
        before, after = re.split(r"(?<=/// ```text\n).*?(?=    /// ```\n)", self.comment, maxsplit=1, flags=re.DOTALL)
        self.path.write_text(self.path.read_text().replace(self.comment, before + lines + after))

    def check(self, update: bool) -> None:
        (_, output), (status, real_output) = self.example.run()
        # The pages leave out what was not checked, which has nothing to do with their lints.
        output = re.sub(r"^irlint: note: .*\n| +$", "", output, flags=re.MULTILINE).rstrip() + "\n"
        assert f"[{self.name}]" in output, f"the example prints:\n{output}"
        if update:
            self.show(output)
        else:
            assert output == self.output, f"the example now prints:\n{output}"
        # A lint must declare all the facts that it needs, and not count on another to ask for them.
        (_, alone), _ = replace(self.example, real_script="").run(f"-A all -W {self.name}")
        assert f"[{self.name}]" in alone and "panicked" not in alone, f"with no other lint on, it prints:\n{alone}"

        is_seen = all(quote in real_output for quote in self.quotes) if self.quotes else status != 0
        assert is_seen or not self.example.real_script, f"the real tools end with {status}, and print:\n{real_output}"
        if self.fix:
            (lint_status, output), (status, real_output) = self.example.fixed(self.fix).run()
            assert lint_status == 0 and not re.search(r"(error|warning): ", output), f"after the fix:\n{output}"
            is_gone = status == 0 and not any(quote in real_output for quote in self.quotes)
            assert is_gone, f"after the fix, the real tools end with {status}, and print:\n{real_output}"


def all_pages() -> list[Page]:
    sources = sorted((ROOT / "src/lints").rglob("*.rs"))
    return [Page(path, *found) for path in sources for found in COMMENT.findall(path.read_text())]


def check_manual(update: bool) -> bool:
    """A finding in the README or the manual is a copy of the one on its lint's page."""
    outputs = {page.name: re.sub(r"\nirlint: \d.*\n", "", page.output) for page in all_pages()}
    is_current = True
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        text = FINDING.sub(lambda shown: f"```text\n{outputs[shown['name']]}```\n", path.read_text())
        if update:
            path.write_text(text)
        elif text != path.read_text():
            print(f"{path.name} shows a finding that is out of date")
            is_current = False
    return is_current


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write each example's output into its lint's source")
    parser.add_argument("prefixes", nargs="*", default=[""], help="only the lints whose names begin so")
    options = parser.parse_args()

    def holds(page: Page) -> bool:
        try:
            page.check(options.update)
        except AssertionError as error:
            print(f"{page.name}: {error}")
            return False
        return True

    results = in_parallel(holds, [page for page in all_pages() if page.name.startswith(tuple(options.prefixes))])
    print(f"{sum(results)} of {len(results)} pages hold")
    return 0 if check_manual(options.update) and results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
