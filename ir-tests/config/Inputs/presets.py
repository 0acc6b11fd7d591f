"""Holds the presets of [[ban]] against the helpers that llc really calls for each kind of operation."""

import json
import re
import subprocess
from pathlib import Path

TARGETS = [
    "thumbv6m-none-eabi",
    "riscv32-unknown-elf",
    "msp430-unknown-elf",
    "hexagon-unknown-elf",
    "i386-pc-windows-msvc",
]


def of_float(ty: str) -> list[tuple[str, str, str]]:
    """Each operation's result, its operands' type and its text."""
    operations = [(ty, ty, f"{name} {ty} %a, %b") for name in ["fadd", "fsub", "fmul", "fdiv", "frem"]]
    operations += [("i1", ty, f"fcmp {name} {ty} %a, %b") for name in ["oeq", "olt", "oge", "ole", "ogt"]]
    operations += [
        (ty, ty, f"call {ty} @llvm.{name}.f{32 if ty == 'float' else 64}({ty} %a)") for name in ["sin", "sqrt"]
    ]
    for integer in ["i32", "i64"]:
        operations += [(integer, ty, f"{name} {ty} %a to {integer}") for name in ["fptosi", "fptoui"]]
        operations += [(ty, integer, f"{name} {integer} %a to {ty}") for name in ["sitofp", "uitofp"]]
    return operations


def of_integer(ty: str, names: str) -> list[tuple[str, str, str]]:
    return [(ty, ty, f"{name} {ty} %a, %b") for name in names.split()]


WIDENING = [("double", "float", "fpext float %a to double"), ("float", "double", "fptrunc double %a to float")]
GROUPS = {
    "double": of_float("double") + WIDENING,
    "float": of_float("float"),
    "division": of_integer("i64", "udiv sdiv urem srem"),
    "other": of_integer("i32", "udiv sdiv urem srem mul") + of_integer("i64", "mul shl lshr ashr"),
}
PRESETS = {"double-precision": ["double"], "floating-point": ["double", "float"], "64-bit-division": ["division"]}

module = "".join(
    f"define {result} @{group}_{index}({ty} %a, {ty} %b) nounwind {{\n  %r = {text}\n  ret {result} %r\n}}\n"
    for group, operations in GROUPS.items()
    for index, (result, ty, text) in enumerate(operations)
)
module += "".join(
    f"declare {ty} @llvm.{name}.f{bits}({ty})\n"
    for name in ["sin", "sqrt"]
    for ty, bits in [("float", 32), ("double", 64)]
)
for target in TARGETS:
    Path("all.ll").write_text(f'target triple = "{target}"\n{module}')
    assembly = subprocess.check_output(["llc", "all.ll", "-o", "-"], text=True)
    _, *parts = re.split(r"^_?([a-z]+_\d+):", assembly, flags=re.MULTILINE)
    calls = re.compile(r"\b(bl|call|calll|tail|jump)\s+#?[_a-z]")
    callers = {name for name, body in zip(parts[::2], parts[1::2], strict=True) if calls.search(body)}
    assert callers, target
    for preset, groups in PRESETS.items():
        Path("irlint.toml").write_text(f'[[ban]]\npreset = "{preset}"\n')
        output = subprocess.run(["irlint", "--format=json", "all.ll"], capture_output=True, text=True).stdout
        reported = {json.loads(line)["function"] for line in output.splitlines()}
        expected = {name for name in callers if name.split("_")[0] in groups}
        # This target has the C library's functions for doubles only.
        if "msvc" in target and preset == "double-precision":
            reported = {name for name in reported if not name.startswith("float")}
        assert reported == expected, (target, preset, reported ^ expected)
