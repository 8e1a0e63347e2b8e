"""Values of the source language, split into what the tree holds: scalars, and arrays of them."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.types import (
    INT,
    VOID,
    ArrayType,
    Scalar,
    Struct,
    Type,
)

_LONGEST_PATH = 200  # in characters; structs in structs could make the paths of any length


@dataclass(frozen=True, slots=True)
class Stored:
    """A stretch of an array. Its start is in range, and is never assigned again."""

    array: tree.Array
    start: tree.Expression | None = None
    table: tuple[tree.Expression, ...] | None = None  # a const's elements, where they are plain


@dataclass(frozen=True, slots=True)
class Listed:
    """An array that has no storage: a constructor's, or a uniform."""

    options: tuple[tree.Expression, ...]


# One scalar from each element of an array: `points[i].x` for every i.
Strip: TypeAlias = Stored | Listed


@dataclass(frozen=True, slots=True)
class Value:
    """A part for each scalar outside any array, and a strip for each inside one: see `layout`.

    A value that can be assigned is a place. Its parts are variables, elements, or picks of those.
    """

    parts: tuple[tree.Expression, ...]
    strips: tuple[Strip, ...] = ()
    stated: Type | None = None  # scalars and vectors need none
    wrapped: Span | None = None  # of the decimal literal that this is, if it lost its sign

    @property
    def type(self) -> Type:
        if self.stated:
            return self.stated
        return Type(self.parts[0].type, len(self.parts)) if self.parts else VOID


NOTHING = Value(())


def scalar(expression: tree.Expression) -> Value:
    return Value((expression,))


def integer(number: int) -> tree.Constant:
    return tree.Constant(number, INT)


def typed(type_: Type, parts: Iterable[tree.Expression], strips: Iterable[Strip] = ()) -> Value:
    return Value(tuple(parts), tuple(strips), None if type(type_) is Type else type_)


@dataclass(frozen=True, slots=True)
class Leaf:
    scalar: Scalar
    path: str  # as the source has it, with a place for each index: `[{}].pos.x`
    arrays: tuple[ArrayType, ...] = ()  # that it lies in, outermost first

    @property
    def length(self) -> int:
        """How many scalars it stands for; at least 1, as the tree has no empty array."""
        return math.prod(each.length or 0 for each in self.arrays) or 1

    @property
    def formula(self) -> tree.Expression:
        """The length, for any shapes."""
        return functools.reduce(
            lambda a, b: tree.Apply("*", (a, b), INT), map(length_of, self.arrays)
        )

    def label(self, name: str) -> str:
        if len(self.arrays) > 1:
            return name + self.path.replace("[{}]", "") + ".flat[{}]"
        return name + self.path

    def under(self, step: str, *arrays: ArrayType) -> "Leaf":
        step = step if len(step + self.path) <= _LONGEST_PATH or arrays else "._"
        return replace(self, path=step + self.path, arrays=(*arrays, *self.arrays))


@dataclass(frozen=True, slots=True)
class Layout:
    parts: tuple[Leaf, ...]
    strips: tuple[Leaf, ...]

    def __len__(self) -> int:
        return len(self.parts) + len(self.strips)


def length_of(array: ArrayType) -> tree.Expression:
    return array.formula or integer(array.length or 0)


def layout(type_: Type) -> Layout:
    # Not cached: array types that are equal may still differ in their formulas.
    if isinstance(type_, ArrayType):
        inner = layout(type_.element)
        return Layout((), tuple(leaf.under("[{}]", type_) for leaf in inner.parts + inner.strips))
    return _fixed_layout(type_)


@functools.lru_cache(maxsize=256)
def _fixed_layout(type_: Type) -> Layout:
    if not isinstance(type_, Struct):
        return Layout(tuple(Leaf(type_.scalar, type_.selector(n)) for n in range(type_.size)), ())
    members = [(f".{name}", layout(member)) for name, member in type_.members.items()]
    return Layout(
        tuple(leaf.under(step) for step, inner in members for leaf in inner.parts),
        tuple(leaf.under(step) for step, inner in members for leaf in inner.strips),
    )


def storage_of(place: Value) -> list[tree.Storage]:
    """What a whole variable is made of."""
    return [
        *(part for part in place.parts if isinstance(part, tree.Variable)),
        *(strip.array for strip in place.strips if isinstance(strip, Stored)),
    ]


def element(strip: Strip, index: tree.Expression, span: Span) -> tree.Expression:
    options = strip.options if isinstance(strip, Listed) else strip.table
    if options and isinstance(index, tree.Constant) and 0 <= index.value < len(options):
        return options[int(index.value)]
    if isinstance(strip, Listed):
        return tree.Pick(strip.options, index, strip.options[0].type, span, "an array of length {}")
    return stored_element(strip, index, span)


def stored_element(strip: Stored, index: tree.Expression, span: Span) -> tree.Element:
    return tree.Element(strip.array, shifted(strip.start, index), span)


def shifted(start: tree.Expression | None, index: tree.Expression) -> tree.Expression:
    if start is None or start == integer(0):
        return index
    if isinstance(start, tree.Constant) and isinstance(index, tree.Constant):
        return integer(int(start.value + index.value))
    return tree.Apply("+", (start, index), INT)
