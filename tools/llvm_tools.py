"""Where the build and LLVM's tools are, and how the scripts here run them."""

import json
import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).parent.parent.absolute()
BUILD = Path(os.environ.get("IRLINT_BUILD", ROOT / "target/release")).absolute()
IRLINT = BUILD / "irlint"
# What an installation has as `bin/irlint`.
LAUNCHER = BUILD / "irlint-launcher"
PLUGIN = BUILD / "libirlint.so"

Command = Sequence[str | Path]
Finding = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def ask(question: str) -> str:
    return subprocess.check_output([os.environ.get("LLVM_CONFIG", "llvm-config-22"), question], text=True).strip()


def targets() -> list[str]:
    return ask("--targets-built").split()


@cache
def tool(name: str) -> Path:
    """From the LLVM in use. A tree need build only opt and llc: the rest may be Debian's of the same version."""
    own = Path(ask("--bindir")) / name
    packaged = Path(f"/usr/lib/llvm-{ask('--version').split('.')[0]}/bin") / name
    return packaged if packaged.exists() and not own.exists() else own


def run(command: Command, timeout: float | None = None, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail, or crash without leaving a trace."""
    variables = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **environment}
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, env=variables, check=False
    )


@cache
def has_backend(triple: str) -> bool:
    return run([tool("llc"), f"--mtriple={triple}", "/dev/null", "-o", "/dev/null"]).returncode == 0


def must(command: Command, **environment: str) -> str:
    result = run(command, None, **environment)
    if result.returncode:
        raise SystemExit(f"{' '.join(map(str, command))[:300]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def lint(*arguments: str | Path) -> list[Finding]:
    """The findings of a run that must be able to use all its inputs."""
    result = run([IRLINT, "--format=json", *arguments])
    if result.returncode not in (0, 1):
        raise SystemExit(f"irlint exited with {result.returncode}:\n{result.stderr[-2000:]}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def undefined_symbols(path: Path) -> set[str]:
    return set(must([tool("llvm-nm"), "--undefined-only", "--format=just-symbols", path]).split())


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, items))
