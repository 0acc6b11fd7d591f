#!/usr/bin/env python3
"""Lints real, working code, and prints the findings for each lint. There should be none."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import corpus
from llvm_tools import PLUGIN, ROOT, Command, Finding, in_parallel, lint, must, run, tool, undefined_symbols

Result = tuple[int, list[Finding]]


def in_host(command: Command) -> list[Finding]:
    result = run(command, IRLINT_OPTS="--format=json")
    findings = [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]
    if result.returncode != any(finding["level"] == "error" for finding in findings):
        raise SystemExit(f"{command} exited with {result.returncode}:\n{result.stderr[-2000:]}")
    return findings


def in_opt(module: Path, passes: str) -> list[Finding]:
    return in_host([tool("opt"), f"-load-pass-plugin={PLUGIN}", f"-passes={passes}", "-disable-output", module])


def watched_in_clang(sources: list[Path], levels: list[str], *flags: str) -> Result:
    start: Command = [tool("clang"), f"-fpass-plugin={PLUGIN}", "-w", "-c", "-emit-llvm", "-o", "/dev/null", *flags]
    commands = [[*start, level, source] for source in sources for level in levels]
    return len(commands), sum(in_parallel(in_host, commands), [])


def postgresql() -> Result:
    modules, linked = corpus.postgresql_modules(), corpus.postgresql_linked()
    findings = sum(in_parallel(lambda module: in_opt(module, "irlint"), [*modules, linked]), [])
    return len(modules) + 1, findings + lint("--each", *modules) + lint(*modules) + lint("--each", "-O2", *modules)


def device_runtime() -> Result:
    """The modules that llc compiles. In llc they count as final, so that the backend lints run too."""

    def in_llc(module: Path) -> list[Finding] | None:
        compile_it: Command = [tool("llc"), module, "-o", "/dev/null"]
        watched = [*compile_it, f"-load-pass-plugin={PLUGIN}"]
        if run(watched).returncode == 0:
            return []
        return in_host(watched) if run(compile_it).returncode == 0 else None

    modules = corpus.device_runtime()
    results = zip(modules, in_parallel(in_llc, modules), strict=True)
    compiled = {module: findings for module, findings in results if findings is not None}
    return len(compiled), sum(compiled.values(), lint("--each", *compiled))


def lua() -> Result:
    return watched_in_clang(corpus.lua_sources(), ["-O0", "-O2", "-Os"])


def lua_program() -> Result:
    """Builds and runs an interpreter with nothing changed but the flags: without LTO, with it, and with ThinLTO."""
    sources, findings = corpus.lua_sources(), []
    driver, program = corpus.CORPUS / "interpreter.c", corpus.CORPUS / "interpreter"
    driver.write_text(
        '#include "lauxlib.h"\n#include "lualib.h"\nint main(int count, char **words) {\n'
        "lua_State *lua = luaL_newstate(); luaL_openlibs(lua); return luaL_dostring(lua, words[1]); }"
    )
    for lto in ["-fno-lto", "-flto", "-flto=thin"]:
        flags = ["-O2", lto, f"-fpass-plugin={PLUGIN}", "-fuse-ld=lld", f"-Wl,--load-pass-plugin={PLUGIN}"]
        findings += in_host([tool("clang"), *flags, f"-I{sources[0].parent}", driver, *sources, "-lm", "-o", program])
        if not findings and must([program, "print(('ab'):rep(2), 7 // 2)"]).split() != ["abab", "3"]:
            raise SystemExit(f"the interpreter built with {lto} gives a wrong answer")
    return len(sources) + 1, findings


def sqlite() -> Result:
    return watched_in_clang([corpus.sqlite_source()], ["-O0", "-O2", "-Os"])


def rust() -> Result:
    archives, modules = corpus.rust_standard_library(), corpus.rust_bitcode()
    return len(archives) + len(modules), lint(*archives) + lint("--passes=lto<O1>", *archives) + lint(*modules)


def cpp() -> Result:
    """The shim and the test plugin, which instantiate much of LLVM's headers."""
    sources = [*sorted((ROOT / "src/llvm/shim").rglob("*.cpp")), ROOT / "ir-tests/faulty/faulty.cpp"]
    flags = must([tool("llvm-config"), "--cxxflags"]).split()
    return watched_in_clang(sources, ["-O0", "-O2"], *flags, "-fexceptions", "-fno-access-control")


PROGRAMS: dict[str, Callable[[], Result]] = {
    check.__name__: check for check in [postgresql, device_runtime, lua, lua_program, sqlite, rust, cpp]
}


def compare_calls(module: Path) -> bool:
    """Whether the calls that irlint says the backend will add are those that llc's object has."""
    output = module.with_suffix(".o")
    must([tool("llc"), "-filetype=obj", module, "-o", output])
    declared = undefined_symbols(module)
    real = undefined_symbols(output) - {"_GLOBAL_OFFSET_TABLE_"}
    predicted = {finding["symbol"] for finding in lint("--freestanding", module)}
    is_equal = predicted - declared == real - declared and predicted <= real
    print(
        f"{module.parent.name}/{module.name}: {sorted(real - declared)}"
        + ("" if is_equal else f" DIFFERS: {predicted ^ real}")
    )
    return is_equal


def calls() -> int:
    modules = []
    kernel_headers = "-idirafter/usr/include/x86_64-linux-gnu"  # They serve i386 too.
    for name, sources in {"lua": corpus.lua_sources(), "sqlite": [corpus.sqlite_source()]}.items():
        for target in ["x86_64", "i386"]:
            for level in ["-O2", "-Os"]:
                flags = [f"--target={target}-linux-gnu", level, kernel_headers, "-w", "-c", "-emit-llvm"]
                modules += corpus.compile_each(f"{name}-{target}{level}", sources, *flags)
    equal = in_parallel(compare_calls, modules)
    print(f"{sum(equal)} of {len(equal)} modules equal")
    return int(not all(equal))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--calls", action="store_true", help="compare the predicted library calls with llc's instead")
    options = parser.parse_args()
    if options.calls:
        return calls()
    total: Counter[str] = Counter()
    for name in options.only:
        modules, findings = PROGRAMS[name]()
        print(f"{name}: {modules} inputs, {len(findings)} findings", flush=True)
        for finding in findings:
            print(f"  {finding['input']}: {finding['message']} [{finding['lint']}]")
        total.update(finding["lint"] for finding in findings)
    for name, count in total.most_common():
        print(f"{count:6} {name}")
    return int(bool(total))


if __name__ == "__main__":
    sys.exit(main())
