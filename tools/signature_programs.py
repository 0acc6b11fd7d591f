"""Writes pairs of signatures as C for signatures.py, and tells from the output of a run whether each value arrived.

A writer takes its values from the array `given`, and a reader records its values in `seen`.
Inputs/signatures/runtime.c fills the one, prints both, and explains the twins.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from signature_pairs import BOOL, DOUBLE, FLOAT, Pair, Scalar, Signature, Struct, Type, Vector, promoted

# The twin reads all of a variable `int` that the ABI defines, which `va_arg(tail, int)` would not.
EXTENDED = Scalar("extended_int", "signed", 64)


@dataclass(frozen=True)
class Slot:
    """The place in `given` or `seen` of a variable, or of one member of it."""

    expression: str
    kind: Scalar | Vector
    offset: int
    is_promoted: bool = False
    is_lane: bool = False

    @property
    def is_result(self) -> bool:
        return self.expression.startswith("result")

    def lanes(self) -> Iterator["Slot"]:
        if isinstance(self.kind, Scalar):
            yield self
            return
        for index, offset in enumerate(range(0, self.kind.size, self.kind.lane.bits // 8)):
            yield Slot(f"{self.expression}[{index}]", self.kind.lane, self.offset + offset, is_lane=True)


class Layout:
    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.size = 0

    def add(self, name: str, kind: Type, is_promoted: bool = False) -> list[Slot]:
        if isinstance(kind, Struct):
            return [slot for index, member in enumerate(kind.members) for slot in self.add(f"{name}.m{index}", member)]
        size = max(16, kind.size) if isinstance(kind, Vector) else 16
        self.size += -self.size % size + size
        self.slots.append(Slot(name, kind, self.size - size, is_promoted))
        return self.slots[-1:]


class Source:
    """A C file in the making."""

    def __init__(self) -> None:
        self.names: dict[Type, str] = {}
        self.lines: list[str] = []

    def text(self) -> str:
        types = [f"typedef {kind} {name};" for kind, name in self.names.items()]
        return "\n".join(['#include "pairs.h"', *types, *self.lines, ""])

    def spell(self, kind: Type | None) -> str:
        if kind is None or isinstance(kind, Scalar):
            return str(kind or "void")
        return self.names.setdefault(kind, f"type{len(self.names)}")

    def prototype(self, name: str, side: Signature) -> str:
        parts = [f"{self.spell(kind)} p{index}" for index, kind in enumerate(side.parameters)]
        inside = ", ".join(parts + ["..."] * (side.tail is not None)) or "void"
        return f"{side.attributes}{self.spell(side.result)} {name}({inside * side.prototyped})"

    def function(self, head: str, body: list[str]) -> None:
        self.lines += ["", f"{head} {{", *(f"  {line}" for line in body), "}"]

    def write(self, name: str, kind: Type, given: Layout, is_promoted: bool = False) -> Iterator[str]:
        yield f"{self.spell(kind)} {name};"
        for slot in given.add(name, kind, is_promoted):
            value = "GIVEN_BOOL(" if slot.kind == BOOL else f"GIVEN({self.spell(slot.kind)}, "
            yield f"{slot.expression} = {value}{slot.offset});"

    def read(self, name: str, kind: Type, seen: Layout) -> Iterator[str]:
        for slot in seen.add(name, kind):
            yield f"{'SEE_SMALL' if is_small(slot.kind) else 'SEE'}({slot.expression}, {slot.offset});"

    def define(self, name: str, side: Signature, seen: Layout, ending: list[str]) -> None:
        body: list[str] = []
        for index, kind in enumerate(side.parameters):
            if index != side.unread:
                body += self.read(f"p{index}", kind, seen)
        if side.tail:
            body += ["va_list tail;", f"va_start(tail, p{len(side.parameters) - 1});"]
            for index, kind in enumerate(map(promoted, side.tail), len(side.parameters)):
                body.append(f"{self.spell(kind)} p{index} = va_arg(tail, {self.spell(kind)});")
                body += self.read(f"p{index}", kind, seen)
            body.append("va_end(tail);")
        self.function(self.prototype(name, side), [*body, "scramble();", *ending])

    def call(self, name: str, side: Signature, seen: Layout, beginning: list[str], call: str) -> None:
        if side.result is None or side.ignores_result:
            body = [f"{call};"]
        else:
            body = [f"{self.spell(side.result)} result = {call};", *self.read("result", side.result, seen)]
        head = f"{replace(side, convention='').attributes}void {name}(void)"
        self.function(head, [*beginning, *body, "suspend();"])


def is_small(kind: Type) -> bool:
    return isinstance(kind, Scalar) and kind.kind != "float" and kind.bits <= 32


class Program:
    """The three C files of a batch. irlint sees only `callers` and `callees`."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.callers, self.callees, self.twins = Source(), Source(), Source()
        self.layouts = [(Layout(), Layout()) for _ in pairs]
        rows = [self.add(number, pair) for number, pair in enumerate(pairs)]
        self.twins.lines += ["", "const struct pair pairs[] = {", *rows, "  {0},", "};"]

    def add(self, number: int, pair: Pair) -> str:
        """Returns the pair's row in the runtime's table."""
        (given, seen), caller, callee = self.layouts[number], pair.caller, pair.callee
        arguments = [*caller.parameters, *(caller.tail or ())]
        fixed = len(caller.parameters) if caller.prototyped else 0
        values: list[str] = []
        for index, kind in enumerate(arguments):
            values += self.callers.write(f"p{index}", kind, given, index >= fixed)
        self.callers.lines += ["", f"{self.callers.prototype(f'f{number}', caller)};"]
        names = ", ".join(f"p{index}" for index in range(len(arguments)))
        self.callers.call(f"caller{number}", caller, seen, values, f"f{number}({names})")

        ending = [*self.callees.write("result", callee.result, given), "return result;"] if callee.result else []
        self.callees.define(f"f{number}", callee, seen, ending)

        twin_seen = Layout()
        twin = caller
        if not caller.prototyped:
            twin = replace(caller, prototyped=True, parameters=tuple(map(promoted, caller.parameters)))
        if twin.tail:
            twin = replace(twin, tail=tuple(EXTENDED if is_small(kind) else kind for kind in twin.tail))
        ending = [f"return GIVEN({self.twins.spell(twin.result)}, 0);"] if twin.result else []
        self.twins.define(f"twin_callee{number}", twin, twin_seen, ending)

        # The place of a result depends on no parameter, but on ARM it depends on `...`.
        twin = replace(callee, parameters=(BOOL,))
        self.twins.lines += ["", f"{self.twins.prototype(f'g{number}', twin)};"]
        self.twins.call(f"twin_caller{number}", twin, twin_seen, [], f"g{number}(0)")

        self.twins.lines.append(f"void caller{number}(void), __real_f{number}(void);")
        functions = ", ".join(f"{name}{number}" for name in ["caller", "__real_f", "twin_caller", "twin_callee"])
        return f"  {{{functions}, {given.size}, {seen.size}, {twin_seen.size}, {int(not caller.is_fixed)}}},"

    def linker_options(self) -> str:
        """Every call that is under test goes to the runtime, which passes it on."""
        options = "--wrap=f{0} --defsym=__wrap_f{0}=suspend --defsym=g{0}=suspend\n"
        return "".join(options.format(number) for number in range(len(self.layouts)))

    def failure(self, number: int, lines: list[str]) -> str | None:
        """Says what went wrong in the run of a pair, from the lines that it printed."""
        if lines[-1:] != ["survived"]:
            return lines[-1] if lines and ":" not in lines[-1] else "the process dies"
        rounds = [[bytes.fromhex(half) for half in line.split(":")] for line in lines[:-1]]
        given, seen = ([lane for slot in layout.slots for lane in slot.lanes()] for layout in self.layouts[number])
        for reader in seen:
            sources = (writer for writer in given if writer.is_result == reader.is_result)
            # One source has to explain every round, or a _Bool would often match by chance.
            source = next((one for one in sources if all(arrives(one, reader, *memory) for memory in rounds)), None)
            if source is None:
                return f"{reader.expression} does not arrive"
            # A value arrives only once. A read past the end of a struct may find another argument's copy.
            given.remove(source)
        return None


def converted(number: int, bits: int, signed: bool) -> int:
    number %= 1 << bits
    return number - (1 << bits) if signed and number >> (bits - 1) else number


def arrives(writer: Slot, reader: Slot, given: bytes, seen: bytes) -> bool:
    """An integer arrives in a type that is at least as wide, as C would convert it. A float needs the same type."""
    source, target = writer.kind, reader.kind
    assert isinstance(source, Scalar) and isinstance(target, Scalar)
    sent, got = given[writer.offset :][: (source.bits + 7) // 8], seen[reader.offset :][:16]
    if source == FLOAT and writer.is_promoted:
        source, sent = DOUBLE, struct.pack("<d", *struct.unpack("<f", sent))
    if "float" in (source.kind, target.kind):
        return (source.kind, source.bits) == (target.kind, target.bits) and got.startswith(sent)
    if target.bits < source.bits:
        return False
    number = converted(int.from_bytes(sent, "little"), source.bits, source.kind == "signed")
    number = converted(number, target.bits, target.kind == "signed")
    if is_small(target) and not reader.is_lane:
        return got.startswith(struct.pack("<qi", *[converted(number, 32, True)] * 2))
    return got.startswith(number.to_bytes(target.bits // 8, "little", signed=target.kind == "signed"))
