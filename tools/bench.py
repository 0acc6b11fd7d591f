#!/usr/bin/env python3
"""Measures what irlint costs, beside the tools that people use instead.

Instructions are counted by cachegrind, over a process and all its children. Times are the best of several runs,
except in `overhead`, `abi_cost`, `builds` and `links`, which take processor time.
"""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import corpus
import growth
from builds import builds
from links import links
from llvm_tools import IRLINT, PLUGIN, ROOT, Command, in_parallel, must, run, tool
from overhead import TARGETS, added, folders, interleaved, overhead, variants_of

REPEATS = 3
MAPPING_LINTS = ["stale-data", "uninitialised-data", "host-pointer", "not-present", "section-bounds"]


@dataclass
class Variant:
    name: str
    commands: Sequence[Command]
    options: str = ""

    def seconds(self, repeats: int = REPEATS) -> float:
        def once() -> float:
            start = time.perf_counter()
            in_parallel(self.run, self.commands)
            return time.perf_counter() - start

        return min(once() for _ in range(repeats))

    def run(self, command: Command) -> None:
        # Valgrind makes a child many times as slow.
        quiet, variables = subprocess.DEVNULL, {**os.environ, "IRLINT_OPTS": self.options, "IRLINT_TIME_FACTOR": "100"}
        if subprocess.run(command, stdout=quiet, stderr=quiet, env=variables, check=False).returncode not in (0, 1):
            raise SystemExit(f"{command} failed")

    def instructions(self) -> int:
        return sum(in_parallel(self.count, self.commands))

    def count(self, command: Command) -> int:
        """A forked child starts with its parent's counts, so it adds what it has above them in each function."""
        with tempfile.TemporaryDirectory() as folder:
            self.run(
                ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={folder}/%p", *command]
            )
            last_first = sorted(Path(folder).iterdir(), key=lambda path: -path.stat().st_mtime_ns)
            parent, *children = map(counts_by_function, last_first)
        return parent.total() + sum((child - parent).total() for child in children)


def counts_by_function(profile: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for section in profile.read_text(errors="replace").split("\nfn=")[1:]:
        name, _, lines = section.partition("\n")
        counts[name] += sum(map(int, re.findall(r"^\d+ (\d+)", lines, re.MULTILINE)))
    return counts


def compare(title: str, base: Variant, *others: Variant) -> list[int]:
    variants = [base, *others]
    counts = (
        in_parallel(Variant.instructions, variants) if len(base.commands) == 1 else [v.instructions() for v in variants]
    )
    print(f"\n{title}\n{'':42}{'instructions':>16}{'added':>10}{'seconds':>10}")
    for variant, count in zip(variants, counts, strict=True):
        print(f"{variant.name:42}{count:16,}{count / counts[0] - 1:10.2%}{variant.seconds():10.2f}", flush=True)
    return counts


def freestanding() -> str:
    libraries = [must(["gcc", f"-print-file-name={name}"]).strip() for name in ["libc.so.6", "libm.so.6"]]
    return "--freestanding " + " ".join(f"--provides={library}" for library in libraries)


def overhead_counted() -> None:
    """The compiles of `overhead`, free of the machine's noise."""
    print(f"\nclang -O2 -c, added instructions\n{'':18}{'irlint':>16}{'--freestanding':>16}")
    for size, folder, _ in folders():
        for target, flags in TARGETS.items():
            variants = [Variant(target, [command], options) for command, options in variants_of(folder, flags)]
            plain, *watched = in_parallel(Variant.instructions, variants)
            print(f"{target:11}{size:7}", *(f"{count / plain - 1:16.1%}" for count in watched), sep="", flush=True)


def opt() -> None:
    plain: Command = [tool("opt"), "-O2", "-disable-output", corpus.lua_linked()]
    watched = [[*plain, f"-load-pass-plugin={PLUGIN}"]]
    compare(
        "opt -O2 on Lua, as one module",
        Variant("plain", [plain]),
        Variant("irlint", watched),
        Variant("irlint --freestanding, libc provided", watched, freestanding()),
        Variant("irlint --freestanding, nothing provided", watched, "--freestanding"),
    )


def rivals() -> None:
    """These are too slow to count on all of Lua."""
    (module,) = [
        path
        for path in corpus.compile_each("lua-O2", corpus.lua_sources(), "-O2", *corpus.FRONT_END)
        if path.stem == "ltable"
    ]
    plain: Command = [tool("opt"), "-O2", "-disable-output", module]
    flags = {
        "irlint": f"-load-pass-plugin={PLUGIN}",
        "-verify-each": "-verify-each",
        "-print-changed": "-print-changed",
    }
    compare(
        "opt -O2 on Lua's ltable.c",
        Variant("plain", [plain]),
        *(Variant(name, [[*plain, flag]]) for name, flag in flags.items()),
    )


def clang() -> None:
    sources = corpus.lua_sources()[::8]
    plain: list[Command] = [[tool("clang"), "-O2", "-c", "-o", "/dev/null", source] for source in sources]
    watched = [[*command, f"-fpass-plugin={PLUGIN}"] for command in plain]
    compare(
        f"clang -O2 -c on every eighth file of Lua: {', '.join(source.name for source in sources)}",
        Variant("plain", plain),
        Variant("irlint", watched),
        Variant("irlint --freestanding, libc provided", watched, freestanding()),
    )


def templates() -> None:
    source = ROOT / "tools/Inputs/containers.cpp"
    (module,) = corpus.compile_each("templates", [source], "-O2", *corpus.FRONT_END)
    jobs: dict[str, tuple[Command, str]] = {
        "clang -O2 -c": ([tool("clang"), "-O2", "-c", "-o", "/dev/null", source], "-fpass-plugin"),
        "opt -O2": ([tool("opt"), "-O2", "-disable-output", module], "-load-pass-plugin"),
    }
    for job, (plain, flag) in jobs.items():
        watched = [[*plain, f"{flag}={PLUGIN}"]]
        compare(
            f"{job} on C++ containers",
            Variant("plain", [plain]),
            Variant("irlint", watched),
            Variant("irlint -A ub", watched, "-A ub"),
        )


def offloading() -> None:
    print("\nclang -fopenmp -c: plain seconds, and the added time without the lints for mapped data and with them")
    off = " ".join(f"-A offload-{name}" for name in MAPPING_LINTS)
    devices = {"x86-64": ["-fopenmp-targets=x86_64-pc-linux-gnu"], "gfx90a": ["--offload-arch=gfx90a", "-nogpulib"]}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "main.c"
        for (size, rounds), device, level in itertools.product([(5, 150), (100, 100)], devices, ["-O0", "-O2"]):
            source.write_text(growth.offload_program(size))
            flags = ["-fopenmp", "-nogpuinc", *devices[device], level, "-w", "-c"]
            plain: Command = [tool("clang"), *flags, source, "-o", source.with_suffix(".o")]
            watched: Command = [*plain, f"-fpass-plugin={PLUGIN}"]
            # At -O2 the larger file takes seconds.
            count = rounds // 10 if (size, level) == (100, "-O2") else rounds
            base, *others = interleaved([(plain, ""), (watched, off), (watched, "")], count)
            shares = "".join(f"{added(times, base):>16}" for times in others)
            print(f"{size:4} constructs {device} {level}{statistics.median(base):8.2f}{shares}", flush=True)


def one_module() -> None:
    start: Command = [tool("opt"), "-disable-verify", "-disable-output", corpus.postgresql_linked()]
    loading, _, builtin, ours = compare(
        "One pass on PostgreSQL, as one module",
        Variant("loading alone", [[*start, "-passes=no-op-module"]]),
        Variant("-passes=verify", [[*start, "-passes=verify"]]),
        Variant("-passes=lint", [[*start, "-passes=lint"]]),
        Variant("-passes=irlint", [[*start, f"-load-pass-plugin={PLUGIN}", "-passes=irlint"]]),
    )
    print(f"net of loading, irlint takes {(ours - loading) / (builtin - loading):.1%} of lint's instructions")


def peak_megabytes(command: Command) -> float:
    """The most that a process and its children use at once, with shared pages counted once."""

    def used(process: str) -> int:
        try:
            own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.MULTILINE)
            children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        except OSError:
            return 0
        return (int(own.group(1)) if own else 0) + sum(map(used, children))

    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            peak = max(peak, used(str(running.pid)))
            time.sleep(0.005)
    return peak / 1024


def many_modules() -> None:
    modules = corpus.postgresql_modules()
    ours = Variant("irlint", [[IRLINT, *modules]]).seconds()
    theirs = Variant("lint", [[tool("opt"), "-passes=lint", "-disable-output", module] for module in modules]).seconds()
    print(f"\nPostgreSQL's {len(modules)} modules, on {os.cpu_count()} cores")
    print(f"irlint {ours:.2f} s, opt -passes=lint file by file {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    print(f"peak memory of all processes: {peak_megabytes([IRLINT, *modules]):.0f} MB")


def abi_cost() -> None:
    modules = corpus.postgresql_modules()
    without, full = interleaved([([IRLINT, "-A", "abi", *modules], ""), ([IRLINT, *modules], "")], rounds=7)
    print(f"\nPostgreSQL takes {min(without):.1f} s without the abi lints. They add {added(full, without)}")


def scaling() -> None:
    print(f"\nAt ten times the size\n{'':34}{'size':>8}{'seconds':>16}{'times':>7}{'MB':>14}{'times':>7}")
    for name, (size, write) in growth.INPUTS.items():
        times, memory = [], []
        for scaled in (size, 10 * size):
            with tempfile.TemporaryDirectory() as folder:
                command: Command = [IRLINT, *write(Path(folder), scaled), folder]
                if run(command).returncode > 1:
                    raise SystemExit(f"irlint could not use the input for {name}")
                times.append(Variant(name, [command]).seconds(repeats=2))
                memory.append(peak_megabytes(command))
        print(f"{name:34}{size:8}{times[0]:8.2f}{times[1]:8.2f}{times[1] / times[0]:7.1f}", end="")
        print(f"{memory[0]:7.0f}{memory[1]:7.0f}{memory[1] / memory[0]:7.1f}", flush=True)


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        part.__name__: part
        for part in [
            overhead,
            overhead_counted,
            opt,
            rivals,
            clang,
            templates,
            offloading,
            one_module,
            many_modules,
            abi_cost,
            scaling,
            builds,
            links,
        ]
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        parts[name]()


if __name__ == "__main__":
    main()
