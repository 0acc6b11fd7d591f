#!/usr/bin/env python3
"""Compares the library calls that irlint predicts with those that llc emits, on generated modules."""

import argparse
import itertools
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from llvm_tools import has_backend, in_parallel, lint, run, tool, undefined_symbols

# Name: triple, processor, features.
TARGETS = {
    "x86-64": ("x86_64-unknown-linux-gnu", "x86-64", ""),
    "i386": ("i386-unknown-linux-gnu", "i686", ""),
    "aarch64": ("aarch64-unknown-linux-gnu", "generic", "+outline-atomics"),
    "cortex-m0": ("thumbv6m-unknown-none-eabi", "cortex-m0", ""),
    "cortex-m4f": ("thumbv7em-unknown-none-eabihf", "cortex-m4", ""),
    "rv32i": ("riscv32-unknown-elf", "generic-rv32", ""),
    "rv64gc": ("riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c"),
    "wasm32": ("wasm32-unknown-unknown", "generic", ""),
    "bpf": ("bpfel", "v3", ""),
    "amdgpu": ("amdgcn-amd-amdhsa", "gfx90a", ""),
    "nvptx": ("nvptx64-nvidia-cuda", "sm_75", ""),
    "windows": ("x86_64-pc-windows-msvc", "x86-64", ""),
    "windows-i386": ("i686-pc-windows-msvc", "pentium4", ""),
    "macos": ("arm64-apple-macosx13.0.0", "apple-m1", ""),
}
# What the object names although no library has to supply it.
NOT_FROM_A_LIBRARY = {"_GLOBAL_OFFSET_TABLE_", "__stack_pointer", "__indirect_function_table"}
INTEGERS = ["i8", "i16", "i32", "i64", "i128", "i256", "<2 x i64>"]
FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "fp128": "f128", "<2 x double>": "v2f64"}


@dataclass(frozen=True)
class Operation:
    """Instructions on `%a` and `%b`, which are loaded with the type `operand`. `%r` is stored."""

    operand: str
    body: str
    result: str = ""
    attributes: str = "nounwind"


def integer_operations() -> Iterator[Operation]:
    for kind in INTEGERS:
        constants = [] if "<" in kind else ["7", "10", "64"]
        for name, right in itertools.product(["mul", "udiv", "sdiv", "urem", "srem"], ["%b", *constants]):
            yield Operation(kind, f"%r = {name} {kind} %a, {right}", kind)
        for name, right in itertools.product(["shl", "lshr", "ashr"], ["%b", *constants[:1]]):
            yield Operation(kind, f"%r = {name} {kind} %a, {right}", kind)
        yield Operation(kind, f"%q = udiv {kind} %a, %b\n%m = urem {kind} %a, %b\n%r = xor {kind} %q, %m", kind)
        if "<" not in kind:
            yield Operation(kind, f"%r = call {kind} @llvm.ctpop.{kind}({kind} %a)", kind)
            for name in ["ctlz", "cttz"]:
                yield Operation(kind, f"%r = call {kind} @llvm.{name}.{kind}({kind} %a, i1 false)", kind)
            for name in ["smul", "umul"]:
                call = f"%s = call {{{kind}, i1}} @llvm.{name}.with.overflow.{kind}({kind} %a, {kind} %b)"
                yield Operation(kind, f"{call}\n%r = extractvalue {{{kind}, i1}} %s, 1", "i1")
    for name in ["udiv", "sdiv", "mul"]:
        yield Operation("i32", f"%x = zext i32 %a to i64\n%y = zext i32 %b to i64\n%r = {name} i64 %x, %y", "i64")
    yield Operation("i32", "%r = getelementptr [1001 x i8], ptr %p, i32 %a", "ptr")


def float_operations() -> Iterator[Operation]:
    for kind, suffix in FLOATS.items():
        scalar = "<" not in kind
        for name in ["fadd", "fmul", "fdiv", "frem"]:
            yield Operation(kind, f"%r = {name} {kind} %a, %b", kind)
        for name in ["sqrt", "sin", "exp", "exp2", "log10", "floor", "round", "rint", "fabs"]:
            yield Operation(kind, f"%r = call {kind} @llvm.{name}.{suffix}({kind} %a)", kind)
        for name in ["pow", "minnum", "copysign"]:
            yield Operation(kind, f"%r = call {kind} @llvm.{name}.{suffix}({kind} %a, {kind} %b)", kind)
        yield Operation(kind, f"%r = call {kind} @llvm.fma.{suffix}({kind} %a, {kind} %b, {kind} %a)", kind)
        both = [f"%{name} = call {kind} @llvm.{name}.{suffix}({kind} %a)" for name in ["sin", "cos"]]
        yield Operation(kind, "\n".join([*both, f"%r = fadd {kind} %sin, %cos"]), kind)
        if not scalar:
            continue
        for power in ["%n", "3"]:
            load = "%n = load volatile i32, ptr %p"
            yield Operation(kind, f"{load}\n%r = call {kind} @llvm.powi.{suffix}.i32({kind} %a, i32 {power})", kind)
        for predicate in ["olt", "ueq"]:
            yield Operation(kind, f"%r = fcmp {predicate} {kind} %a, %b", "i1")
        for integer, sign in itertools.product(["i32", "i64", "i128"], "su"):
            yield Operation(kind, f"%r = fpto{sign}i {kind} %a to {integer}", integer)
            yield Operation(integer, f"%r = {sign}itofp {integer} %a to {kind}", kind)
    for kind, (name, right) in itertools.product(
        ["float", "double"], [("fdiv", "2.0"), ("frem", "4.0"), ("fmul", "2.0")]
    ):
        yield Operation(kind, f"%r = {name} {kind} %a, {right}", kind)
    for narrow, wide in itertools.combinations(["half", "float", "double", "fp128"], 2):
        yield Operation(narrow, f"%r = fpext {narrow} %a to {wide}", wide)
        yield Operation(wide, f"%r = fptrunc {wide} %a to {narrow}", narrow)


def memory_operations() -> Iterator[Operation]:
    for size, align in itertools.product(["%a", "8", "40", "200", "3000"], [1, 4, 8]):
        to = f"ptr align {align} %p"
        for name in ["memcpy", "memmove"]:
            yield Operation(
                "i32", f"call void @llvm.{name}.p0.p0.i32({to}, ptr align {align} %o, i32 {size}, i1 false)"
            )
        for value in ["0", "5"]:
            yield Operation("i32", f"call void @llvm.memset.p0.i32({to}, i8 {value}, i32 {size}, i1 false)")
    for bits in [8, 32, 64, 128]:
        kind, aligned = f"i{bits}", f"seq_cst, align {bits // 8}"
        for name, value in itertools.product(["add", "xchg", "nand", "max"], ["%a", "1"]):
            yield Operation(kind, f"%r = atomicrmw {name} ptr %o, {kind} {value} {aligned}", kind)
        exchange = f"%s = cmpxchg ptr %o, {kind} %a, {kind} %b seq_cst {aligned}"
        yield Operation(kind, f"{exchange}\n%r = extractvalue {{{kind}, i1}} %s, 0", kind)
        yield Operation(kind, f"%r = load atomic {kind}, ptr %o {aligned}", kind)
        yield Operation(kind, f"store atomic {kind} %a, ptr %o {aligned}")
    yield Operation("i32", "fence seq_cst")
    for size, attributes in itertools.product(
        ["4", "64", "20000"], ["nounwind", "nounwind ssp", "nounwind sspstrong", "uwtable"]
    ):
        yield Operation("i32", f"%r = alloca [{size} x i8]", "ptr", attributes)
    yield Operation("i32", "%r = alloca i8, i32 %a", "ptr")


def module(target: str, operation: Operation) -> str:
    triple, cpu, features = TARGETS[target]
    kind, body = operation.operand, operation.body
    if target == "amdgpu" and "alloca" in body:
        body = body.replace("%r =", "%s =") + ", addrspace(5)\n%r = addrspacecast ptr addrspace(5) %s to ptr"
    store = f"store volatile {operation.result} %r, ptr %p" if operation.result else ""
    return f"""target triple = "{triple}"
define void @f(ptr %p, ptr %o) {operation.attributes} "target-cpu"="{cpu}" "target-features"="{features}" {{
%a = load volatile {kind}, ptr %p
%b = load volatile {kind}, ptr %o
{body}
{store}
ret void
}}
"""


def emitted(target: str, path: Path) -> set[str] | None:
    """The object's undefined symbols under their C names, or None if llc rejects the module."""
    cpu, output = TARGETS[target][1], path.with_suffix(".o")
    kind = "asm" if target == "nvptx" else "obj"
    if run([tool("llc"), f"-mcpu={cpu}", f"-filetype={kind}", path, "-o", output]).returncode:
        return None
    symbols = set() if kind == "asm" else undefined_symbols(output)
    if target in ("macos", "windows-i386"):
        symbols = {symbol.removeprefix("_") for symbol in symbols}
    return symbols - NOT_FROM_A_LIBRARY


def compare(target: str, operations: list[Operation], folder: Path) -> Counter[str]:
    paths = [folder / f"{target}-{index}.ll" for index in range(len(operations))]
    for path, operation in zip(paths, operations, strict=True):
        path.write_text(module(target, operation))
    symbols: dict[str, set[str]] = defaultdict(set)
    rejected = set()
    for finding in lint("--each", "--freestanding", f"--mcpu={TARGETS[target][1]}", *paths):
        if any(note.startswith("LLVM: ") for note in finding["notes"]):
            rejected.add(finding["input"])
        else:
            symbols[finding["input"]].add(finding["symbol"])
    tally: Counter[str] = Counter()
    for path, operation, real in zip(
        paths, operations, in_parallel(lambda path: emitted(target, path), paths), strict=True
    ):
        predicted = None if str(path) in rejected else symbols[str(path)]
        if predicted == real:
            verdict = "right" if real != set() else "neither"
        else:
            verdict = "false alarm" if real is not None and (predicted is None or predicted - real) else "missed"
            print(f"{verdict}: {target}: {operation.body!r} {operation.attributes}: llc {real}, irlint {predicted}")
        tally[verdict] += 1
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="this many operations for each target, not all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--targets", nargs="+", choices=TARGETS, default=[name for name in TARGETS if has_backend(TARGETS[name][0])]
    )
    options = parser.parse_args()
    generator = random.Random(options.seed)
    operations = [*integer_operations(), *float_operations(), *memory_operations()]
    total: Counter[str] = Counter()
    for target in options.targets:
        with tempfile.TemporaryDirectory() as folder:
            chosen = generator.sample(operations, options.sample) if options.sample else operations
            total += compare(target, chosen, Path(folder))
    relevant = total.total() - total["neither"]
    print(f"{total.total()} modules; {relevant} have a call or a rejection; {total['right']} of those are right")
    print(f"{total['missed']} missed, {total['false alarm']} false alarms")
    return int(total["false alarm"] > 0 or total["right"] < 0.99 * relevant or relevant == 0)


if __name__ == "__main__":
    sys.exit(main())
