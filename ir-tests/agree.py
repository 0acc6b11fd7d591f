"""Checks each case of a file against both irlint and llc.

A case starts with a line `;--- TRIPLE[:CPU] [LINT NAME]...`. With no lint, llc must compile it and irlint must be
silent. Otherwise llc must fail, and irlint must report exactly these pairs, where NAME is a finding's symbol; --confirm
must then mark each finding and add none. `since-21` in the line skips the case on older versions of LLVM. A case
for a target that this LLVM lacks is skipped too.
"""

import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools"))
from llvm_tools import ask, has_backend, in_parallel, lint, run, tool  # noqa: E402

MAJOR = int(ask("--version").split(".")[0])


def disagreement(case):
    header, text = case.split("\n", 1)
    target, *words = header.split()
    if words and words[-1].startswith("since-") and MAJOR < int(words.pop().removeprefix("since-")):
        return None
    triple, _, cpu = target.partition(":")
    flags = [f"--mtriple={triple}"] + [f"--mcpu={cpu}"] * bool(cpu)
    expected = sorted(zip(words[::2], words[1::2], strict=True))
    with tempfile.NamedTemporaryFile("w", suffix=".ll") as file:
        print(text, file=file, flush=True)
        kind = "asm" if "nvptx" in triple else "obj"
        compiled = run([tool("llc"), *flags, f"-filetype={kind}", file.name, "-o", "/dev/null"])
        static, confirmed = lint(*flags, file.name), lint("--confirm", *flags, file.name)
    pairs = [sorted((finding["lint"], finding["symbol"] or "-") for finding in found) for found in (static, confirmed)]
    if (compiled.returncode != 0) != bool(expected):
        return f"{header}: llc exited with {compiled.returncode}: {compiled.stderr[:200]}"
    if pairs != [expected, expected] or not all(finding["confirmed"] for finding in confirmed):
        return f"{header}: irlint said {pairs[0]}, and with --confirm {confirmed}; llc: {compiled.stderr[:200]}"
    return None


cases = re.split(r"^;--- ", Path(sys.argv[1]).read_text(), flags=re.MULTILINE)[1:]
cases = [case for case in cases if has_backend(case.split()[0].partition(":")[0])]
faults = [fault for fault in in_parallel(disagreement, cases) if fault]
sys.exit("\n".join(faults) if faults or not cases else 0)
