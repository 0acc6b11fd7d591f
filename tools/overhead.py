"""What the plugin adds to clang on correct code, by user plus system time, children included."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from llvm_tools import PLUGIN, Command, run, tool

TARGETS = {
    "x86-64": ["--target=x86_64-linux-gnu"],
    "Cortex-M0": ["--target=thumbv6m-none-eabi", "-mcpu=cortex-m0"],
    "RV32": ["--target=riscv32-unknown-elf", "-march=rv32ic"],
    "wasm32": ["--target=wasm32"],
    "BPF": ["--target=bpfel"],
    "gfx90a": ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"],
}
# How many copies of the code, and how many rounds.
SIZES = {"tiny": (1, 400), "small": (5, 250), "large": (60, 60)}
HELPERS = "__aeabi_uidiv __aeabi_uidivmod __aeabi_lmul __aeabi_memcpy4 __udivsi3 __umodsi3 __mulsi3 __muldi3 memcpy"
# Every target compiles this, and the two small ones call helpers for it.
CODE = """
struct queue_@ { unsigned head, size, items[6]; };
static unsigned slot_@(const struct queue_@ *queue, unsigned at) { return (queue->head + at) % queue->size; }
void copy_@(struct queue_@ *to, const struct queue_@ *from) { *to = *from; }
unsigned mean_@(const struct queue_@ *queue, unsigned count) {
  unsigned long long sum = @;
  for (unsigned at = 0; at < count; at++) sum = sum * 31 + queue->items[slot_@(queue, at)];
  return (unsigned)(sum >> 7) / count;
}
"""


def seconds(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"{process.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def interleaved(variants: list[tuple[Command, str]], rounds: int) -> list[list[float]]:
    """Each variant's times. They run in turn on one core, and each round starts with the next of them.

    Running them at once would steady the times, but they would warm the caches for each other, and hide a small cost.
    """
    times: list[list[float]] = [[] for _ in variants]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    for first in range(rounds):
        for index in ((first + step) % len(variants) for step in range(len(variants))):
            command, options = variants[index]
            times[index].append(seconds(subprocess.Popen(command, env={**os.environ, "IRLINT_OPTS": options})))
    os.sched_setaffinity(0, cores)
    return times


def added(times: list[float], plain: list[float]) -> str:
    """The median share over the rounds, and its standard error."""
    low, median, high = statistics.quantiles([own / base - 1 for own, base in zip(times, plain, strict=True)], n=4)
    # For a normal distribution, that error is 0.93 of the interquartile range, over the root of the count.
    error = 0.93 * (high - low) / len(times) ** 0.5
    return f"{median:.1%} ± {100 * error:.1f}"


def measure(folder: Path, flags: list[str], rounds: int) -> str:
    variants = variants_of(folder, flags)
    objects, children = set(), 0
    for command, options in variants:
        children += run(command, IRLINT_OPTS=options, IRLINT_LOG="1").stderr.count("starting a child")
        objects.add((folder / "code.o").read_bytes())
    times = interleaved(variants, rounds)
    shares = "".join(f"{added(row, times[0]):>16}" for row in times[1:])
    same = "same" if len(objects) == 1 else "DIFFER"
    return f"{1000 * statistics.median(times[0]):10.1f}{shares}{children:10}{same:>9}"


def variants_of(folder: Path, flags: list[str]) -> list[tuple[Command, str]]:
    """Without the plugin, with it, and with it under --freestanding."""
    plain: Command = [tool("clang"), *flags, "-O2", "-ffreestanding", "-c", folder / "code.c", "-o", folder / "code.o"]
    watched: Command = [*plain, f"-fpass-plugin={PLUGIN}"]
    return [(plain, ""), (watched, ""), (watched, f"--freestanding --provides={folder}/helpers.txt")]


def folders() -> Iterator[tuple[str, Path, int]]:
    """For each size, its name, a folder with the code, and the number of rounds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "helpers.txt").write_text(HELPERS)
        for size, (copies, rounds) in SIZES.items():
            (folder / "code.c").write_text("".join(CODE.replace("@", str(copy)) for copy in range(copies)))
            yield size, folder, rounds


def overhead() -> None:
    print(f"\nclang -O2 -c\n{'':18}{'plain, ms':>10}{'irlint':>16}{'--freestanding':>16}{'children':>10}{'objects':>9}")
    for size, folder, rounds in folders():
        for target, flags in TARGETS.items():
            print(f"{target:11}{size:7}{measure(folder, flags, rounds)}", flush=True)
