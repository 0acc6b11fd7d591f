"""Generates pairs of C signatures for signatures.py: what a caller declares, and what the callee defines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Literal


@dataclass(frozen=True)
class Scalar:
    name: str
    kind: Literal["signed", "unsigned", "float"]
    bits: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Vector:
    lane: Scalar
    size: int

    def __str__(self) -> str:
        return f"{self.lane} __attribute__((vector_size({self.size})))"


@dataclass(frozen=True)
class Struct:
    members: tuple[Scalar, ...]
    packed: bool = False

    def __str__(self) -> str:
        members = " ".join(f"{member} m{index};" for index, member in enumerate(self.members))
        return f"struct {'__attribute__((packed)) ' * self.packed}{{ {members} }}"


Type = Scalar | Vector | Struct
BOOL = Scalar("_Bool", "unsigned", 1)
INT = Scalar("int", "signed", 32)
FLOAT = Scalar("float", "float", 32)
DOUBLE = Scalar("double", "float", 64)


def promoted(kind: Type) -> Type:
    if isinstance(kind, Scalar) and kind.bits < 32:
        return INT
    return DOUBLE if kind == FLOAT else kind


@dataclass(frozen=True)
class Signature:
    """One side's view of a function. `tail` is what it passes or reads in the place of `...`."""

    result: Type | None
    parameters: tuple[Type, ...]
    tail: tuple[Type, ...] | None = None
    convention: str = ""
    avx: bool = False
    # These two apply only to a caller.
    prototyped: bool = True
    ignores_result: bool = False
    # This is the index of a parameter that a callee never reads.
    unread: int | None = None

    @property
    def attributes(self) -> str:
        return "".join(f"__attribute__(({name})) " for name in [self.convention, 'target("avx")' * self.avx] if name)

    @property
    def is_fixed(self) -> bool:
        return self.prototyped and self.tail is None

    def __str__(self) -> str:
        parts = [f"{kind}{' /* unread */' * (index == self.unread)}" for index, kind in enumerate(self.parameters)]
        if self.tail is not None:
            parts.append(f"... /* {', '.join(map(str, self.tail))} */")
        inside = (", ".join(parts) or "void") if self.prototyped else f"/* {', '.join(parts)} */"
        return f"{self.attributes}{self.result or 'void'}{' /* ignored */' * self.ignores_result} f({inside})"


@dataclass(frozen=True)
class Pair:
    caller: Signature
    callee: Signature

    def is_usable(self) -> bool:
        """Whether C allows both sides. Most conventions have no variadic form."""
        sides = [self.caller, self.callee]
        if any(side.convention for side in sides) and not all(side.is_fixed for side in sides):
            return False
        # On i386, such a vector does not survive `va_arg` even when both sides agree.
        if any(Vector(FLOAT, 8) in (side.tail or ()) for side in sides):
            return False
        return all(side.tail is None or (side.parameters and side.prototyped) for side in sides)


@dataclass(frozen=True)
class Dialect:
    """What the generator has to know of a target."""

    word_bits: int
    long_double_bits: int
    conventions: tuple[str, ...] = ()
    avx: bool = False


class Generator:
    def __init__(self, dialect: Dialect, random: Random) -> None:
        self.dialect, self.random = dialect, random
        widths = {"char": 8, "short": 16, "int": 32, "long": dialect.word_bits, "long long": 64}
        self.integers = [
            BOOL,
            *(Scalar("signed char" if bits == 8 else name, "signed", bits) for name, bits in widths.items()),
            *(Scalar(f"unsigned {name}", "unsigned", bits) for name, bits in widths.items()),
        ]
        self.floats = [FLOAT, DOUBLE, Scalar("long double", "float", dialect.long_double_bits)]
        self.pointer = Scalar("void *", "unsigned", dialect.word_bits)
        self.scalars = [*self.integers, *self.floats, *[INT, self.pointer] * 3, FLOAT, DOUBLE, DOUBLE]

    def struct(self) -> Struct:
        count = self.random.choice([1, 2, 2, 2, 3, 3, 4, 6])
        # Several targets have a rule of their own for a struct of one floating-point type.
        if self.random.random() < 0.2:
            return Struct((self.random.choice([FLOAT, DOUBLE]),) * count)
        return Struct(tuple(self.random.choices(self.scalars, k=count)))

    def type(self) -> Type:
        roll = self.random.random()
        if roll < 0.05:
            return Vector(self.random.choice([INT, FLOAT]), self.random.choice([8, 16, 16]))
        return self.struct() if roll < 0.22 else self.random.choice(self.scalars)

    def signature(self) -> Signature:
        count = self.random.randint(0, self.random.choice([4, 6, 12]))
        result = self.type() if self.random.random() < 0.8 else None
        signature = Signature(result, tuple(self.type() for _ in range(count)))
        roll = self.random.random()
        if roll < 0.05:
            return self.variadic(signature)
        return self.other_convention(signature) if roll < 0.12 else signature

    def variadic(self, side: Signature) -> Signature:
        if side.tail is not None or not side.parameters:
            return side
        fixed = self.random.randint(1, len(side.parameters))
        return replace(side, parameters=side.parameters[:fixed], tail=side.parameters[fixed:])

    def other_convention(self, side: Signature) -> Signature:
        others = [name for name in ["", *self.dialect.conventions] if name != side.convention]
        return replace(side, convention=self.random.choice(others)) if others else side

    def similar(self, kind: Type) -> Type:
        """A type that a stale declaration might have in the place of this one."""
        choose = self.random.choice
        if isinstance(kind, Vector):
            resized: Type = replace(kind, size=8 if kind.size == 16 else 16)
            return choose([resized, Struct((kind.lane,) * (kind.size // 4))])
        if isinstance(kind, Struct):
            longer = replace(kind, members=(*kind.members, choose(self.scalars)))
            shorter: Type = replace(kind, members=kind.members[:-1]) if kind.members[1:] else kind.members[0]
            return choose([longer, shorter, replace(kind, packed=not kind.packed)])
        if kind == self.pointer:
            return choose(self.integers)
        if kind.kind == "float":
            return choose([*self.floats, INT, choose(self.integers)])
        return choose([*self.integers, self.pointer, self.pointer, FLOAT, DOUBLE])

    def other_result(self, side: Signature) -> Signature:
        if side.result is None:
            return replace(side, result=self.type())
        return replace(side, result=self.random.choice([None, self.type(), *[self.similar(side.result)] * 3]))

    def other_parameters(self, side: Signature) -> Signature:
        old = side.parameters
        edits = [(*old, self.type())]
        if old:
            index = self.random.randrange(len(old))
            before, kind, after = old[:index], old[index], old[index + 1 :]
            swapped, other = list(old), self.random.randrange(len(old))
            swapped[index], swapped[other] = old[other], kind
            edits += [old[:-1], (*before, *after), (*before, self.type(), kind, *after), tuple(swapped)]
            edits += [(*before, self.similar(kind), *after)] * 4
        for index, kind in enumerate(old):
            if isinstance(kind, Struct):
                edits.append((*old[:index], *kind.members, *old[index + 1 :]))
                edits.append((*old[:index], self.similar(kind), *old[index + 1 :]))
        return replace(side, parameters=self.random.choice(edits))

    def on_one_side(self, edit: Callable[[Signature], Signature], pair: Pair) -> Pair:
        if self.random.random() < 0.5:
            return replace(pair, caller=edit(pair.caller))
        return replace(pair, callee=edit(pair.callee))

    def one_side_variadic(self, pair: Pair) -> Pair:
        if self.random.random() < 0.5:
            return replace(pair, caller=self.variadic(pair.caller))
        # No signature shows what va_arg reads, so the caller passes just those types.
        callee = self.variadic(pair.callee)
        parameters = (*callee.parameters, *map(promoted, callee.tail or ()))
        return Pair(replace(pair.caller, parameters=parameters, tail=None), callee)

    def unread_parameter(self, pair: Pair) -> Pair:
        old = pair.callee.parameters
        index = self.random.choice([len(old), self.random.randint(0, len(old))])
        # The new parameter either replaces one, or is one that the caller does not know of.
        rest = old[index + self.random.randint(0, 1) :]
        return replace(pair, callee=replace(pair.callee, parameters=(*old[:index], self.type(), *rest), unread=index))

    def wide_vector(self, pair: Pair) -> Pair:
        vector, as_result = Vector(FLOAT, 32), self.random.random() < 0.5

        def widen(side: Signature) -> Signature:
            side = replace(side, avx=self.random.random() < 0.5)
            return replace(side, result=vector) if as_result else replace(side, parameters=(vector, *side.parameters))

        return Pair(widen(pair.caller), widen(pair.callee))

    def mutate(self, pair: Pair) -> Pair:
        weighted: list[tuple[int, Callable[[], Pair]]] = [
            (20, lambda: self.on_one_side(self.other_parameters, pair)),
            (8, lambda: self.on_one_side(self.other_result, pair)),
            (4 * bool(self.dialect.conventions), lambda: self.on_one_side(self.other_convention, pair)),
            (4, lambda: self.one_side_variadic(pair)),
            (3, lambda: self.unread_parameter(pair)),
            (2, lambda: replace(pair, caller=replace(pair.caller, prototyped=False))),
            (2, lambda: replace(pair, caller=replace(self.other_result(pair.caller), ignores_result=True))),
            (2 * self.dialect.avx, lambda: self.wide_vector(pair)),
        ]
        return self.random.choice([mutation for weight, mutation in weighted for _ in range(weight)])()

    def pairs(self) -> Iterator[Pair]:
        while True:
            signature = self.signature()
            pair = Pair(signature, signature)
            for _ in range(self.random.choices([0, 1, 2], [1, 8, 1])[0]):
                pair = self.mutate(pair)
            if pair.is_usable():
                yield pair
