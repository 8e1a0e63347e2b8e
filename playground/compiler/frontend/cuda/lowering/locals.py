"""A thread's own objects: variables, or arrays where they are indexed at run time."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

from playground.compiler import limits
from playground.compiler.frontend.cuda.lowering import pointers
from playground.compiler.frontend.cuda.lowering.bits import is_zero, overlapping, regrouped
from playground.compiler.frontend.cuda.lowering.branches import chosen
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.numbers import integer
from playground.compiler.frontend.cuda.lowering.pointers import PointerCell, Shape
from playground.compiler.frontend.cuda.lowering.values import (
    FLOATS,
    SIZES,
    UNSIGNED,
    Guess,
    Leaf,
    Piece,
    Place,
    Pointer,
    Target,
    UnsupportedError,
    Value,
    formats_in,
    shifted,
    uniform_leaves,
)
from playground.compiler.frontend.cuda.syntax import VOID, Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Constant, Expression
from playground.compiler.ir.types import DOUBLE, FLOAT

_MOST_VARIABLES = 32  # a larger object is an array, however it is indexed
_MOST_CHOICES = 64  # for an index into an object that holds pointers, which no array can


class Local(Target):
    def __init__(self, name: str, label: str, type_: Type, guess: Guess) -> None:
        self.name, self._label, self._type, self._guess = name, label, type_, guess
        self._formats = formats_in(type_)
        self._has_pointers = None in self._formats
        count = type_.size // pointers.scalar_size(type_)
        if count > limits.ARRAY_ELEMENTS:
            raise UnsupportedError(f"this is past the limit of {limits.ARRAY_ELEMENTS:,} elements")
        self._is_indexed = (
            count > _MOST_VARIABLES and bool(self._formats) and not self._has_pointers
        )
        self._shapes: dict[int, Shape] = {}

    def start(
        self, builder: Builder, value: Value, *, is_fixed: bool = False, may_share: bool = False
    ) -> None:
        """Declares it. A fixed one never changes; one that may share takes over its variables."""
        self._builder, self.is_live = builder, True
        builder.live.append(self)
        self._fixed: Value | None = None
        self._cells: dict[int, Piece] = {}
        self._pointers: dict[int, PointerCell] = {}
        self._arrays: dict[Format, tree.Array] = {}
        format_ = self._guess.format
        self._format = format_ if format_ and self._type.size % SIZES[format_] == 0 else None
        if self._is_indexed:
            self._start_arrays(value)
        elif is_fixed:
            self._fix(value, may_share)
        else:
            self._start_variables(value)

    def _names(self, leaf: Leaf) -> tuple[str, str]:
        return self.name + leaf.path, self._label and self._label + leaf.path

    def _fix(self, value: Value, may_share: bool) -> None:
        builder, leaves = self._builder, self._builder.leaves(self._type)
        if {each.format for each in value} <= {*self._formats}:
            value = regrouped(builder, value, leaves)
        by_offset, pieces = {each.offset: each for each in leaves}, []
        for piece in value:
            leaf, content = by_offset.get(piece.offset, Leaf(0, None)), piece.content
            name, label = self._names(leaf)
            if isinstance(content, Pointer):
                element = leaf.type.target if leaf.type and leaf.type.kind == "pointer" else VOID
                content = pointers.settled(builder, content, element, name, label)
            elif label or not (
                builder.is_unchanging(content) or (may_share and isinstance(content, tree.Variable))
            ):
                kept = builder.keep(content, name, label)
                if not isinstance(content, Constant) or content.type in (FLOAT, DOUBLE):
                    content = kept
            pieces.append(piece._replace(content=content))
        self._fixed = tuple(pieces)

    def _start_variables(self, value: Value) -> None:
        builder, leaves = self._builder, self._builder.leaves(self._type)
        if self._format and not self._has_pointers:
            leaves = tuple(
                Leaf(each.offset, each.format, f"[{at}]" if self._type.kind != "number" else "")
                for at, each in enumerate(uniform_leaves(self._format, self._type.size))
            )
        given = {each.offset for each in value}
        for leaf, piece in zip(leaves, self._fitted(value, leaves), strict=True):
            name, label = self._names(leaf)
            if isinstance(first := piece.content, Pointer):
                # A unit of one scalar spares a second pass for the usual `p += n`.
                is_plain = leaf.type and leaf.type.kind == "pointer" and not leaf.type.is_reference
                unit = pointers.scalar_size(leaf.type.target) if leaf.type and is_plain else 0
                shape = self._shapes.get(leaf.offset, Shape(unit=unit))
                shape = self._shapes[leaf.offset] = (
                    shape.including(first) if leaf.offset in given else shape
                )
                self._pointers[leaf.offset] = PointerCell(builder, shape, first, name, label)
            else:
                variable = builder.declare(name, first, label)
                self._cells[leaf.offset] = Piece(leaf.offset, leaf.format, variable, self._guess)

    def _start_arrays(self, value: Value) -> None:
        """One for each format, which spans the whole object."""
        builder = self._builder
        for format_ in [self._format] if self._format else filter(None, self._formats):
            length = self._type.size // SIZES[format_]
            label = self._label and f"{self._label}[{{}}]"
            array = tree.Array(
                builder.name(self.name), format_.scalar, length, integer(length), label
            )
            self._arrays[format_] = array
            builder.emit(tree.DeclareArray(array, builder.span))
        if pieces := tuple(each for each in value if not is_zero(each)):
            place = Place(Pointer.to(self), self._type, builder.span)
            elements = self._elements(place)
            fitted = self._fitted(pieces, tuple(elements))
            builder.assign(
                (element, cast(Expression, piece.content))
                for element, piece in zip(elements.values(), fitted, strict=True)
                if not is_zero(piece)
            )

    def _fitted(self, value: Value, leaves: tuple[Leaf, ...]) -> Value:
        """For storing. If it can, the object takes on the value's format for the next pass."""
        own = {each.offset: each.format for each in leaves}
        self._guess.is_stale |= any(each.guess.is_stale for each in value if each.guess)
        for offset, format_, content, _ in () if self._has_pointers else value:
            if format_ is None or isinstance(content, Constant) or own.get(offset) == format_:
                continue
            if format_ in FLOATS or not FLOATS.isdisjoint(own.values()):
                self._guess.want(format_)
        if self._guess.is_stale:  # this pass is lost, and must not mislead the value's source
            value = tuple(each._replace(guess=None) for each in value)
        return regrouped(self._builder, value, leaves)

    def read(self, place: Place) -> Value:
        if self._arrays:
            elements = self._elements(place).items()
            return tuple(Piece(each.offset, each.format, at, self._guess) for each, at in elements)
        return self._at_each_offset(place, place.type, partial(self._read_at, place.type))

    def write(self, place: Place, value: Value) -> None:
        if self._fixed is not None and value:
            raise UnsupportedError(f"changing '{self.name}', which is const here, is not supported")
        if self._arrays:
            elements = self._elements(place)
            fitted = self._fitted(value, tuple(elements))
            contents = [cast(Expression, each.content) for each in fitted]
            self._builder.assign(zip(elements.values(), contents, strict=True))
        else:
            self._at_each_offset(place, VOID, partial(self._write_at, place.type, value))

    def _at_each_offset(self, place: Place, result: Type, access: Callable[[int], Value]) -> Value:
        builder, pointer = self._builder, place.pointer

        def outside() -> Value:
            builder.require(tree.FALSE, "bounds", f"this is outside {self.name}", place.span)
            return ()

        last = self._type.size - place.type.size
        if not pointer.terms:
            is_inside = 0 <= pointer.constant <= last and pointer.is_near == tree.TRUE
            return access(pointer.constant) if is_inside else outside()
        if not self._has_pointers:
            self._is_indexed = builder.findings.has_news = bool(self._formats)
            return ()
        step = math.gcd(*(scale for _, scale in pointer.terms))
        wanted = [each[:2] for each in builder.leaves(place.type)]
        own = {each[:2] for each in builder.leaves(self._type)}
        offsets = [
            at
            for at in range(pointer.constant % step, last + 1, step)
            if all((at + offset, format_) in own for offset, format_ in wanted)
        ]
        if len(offsets) > _MOST_CHOICES or pointer.is_cast:
            raise UnsupportedError(
                f"'{self.name}' holds pointers, so an index at run time may choose among "
                f"{_MOST_CHOICES} of its parts at most, and only as they are declared"
            )
        unit = pointers.granule(pointer)
        index = builder.snapshot(pointers.index_of(builder, pointer, unit, self.name, place.span))
        cases = [
            (builder.numbers.apply("==", index, integer(at // unit)), partial(access, at))
            for at in offsets
        ]
        return chosen(builder, [*cases, (tree.TRUE, outside)], result)

    def _pieces(self) -> Value:
        if self._fixed is not None:
            return self._fixed
        held = [Piece(at, None, cell.pointer()) for at, cell in self._pointers.items()]
        return tuple(sorted([*self._cells.values(), *held], key=lambda each: each.offset))

    def _overlapping(self, type_: Type, offset: int) -> list[Piece]:
        """Not in the padding at its end, where a derived struct may keep fields."""
        if not (leaves := self._builder.leaves(type_)):
            return []
        last = leaves[-1]
        return overlapping(
            self._pieces(), offset, last.offset + (SIZES[last.format] if last.format else 1)
        )

    def _read_at(self, type_: Type, offset: int) -> Value:
        value = shifted(tuple(self._overlapping(type_, offset)), -offset)
        if all(0 <= at <= type_.size - (SIZES[own] if own else 1) for at, own, *_ in value):
            return value
        return regrouped(self._builder, value, self._builder.leaves(type_))

    def _write_at(self, type_: Type, value: Value, offset: int) -> Value:
        builder, old = self._builder, self._overlapping(type_, offset)
        value = shifted(value, offset)
        for at, format_, *_ in old:  # the rest of a scalar that is written in part
            others = range(at, at + (SIZES[format_] if format_ else 0))
            kept = [Leaf(n, Format.UINT8) for n in others if not offset <= n < offset + type_.size]
            value += (
                regrouped(builder, tuple(each._replace(guess=None) for each in old), kept)
                if kept
                else ()
            )
        pairs: list[tuple[tree.Variable, Expression]] = []
        fitted = self._fitted(value, tuple(Leaf(each.offset, each.format) for each in old))
        for cell, (at, _, content, _) in zip(old, fitted, strict=True):
            if not isinstance(content, Pointer):
                pairs.append((cast(tree.Variable, cell.content), content))
                continue
            shape = self._shapes[at] = self._shapes[at].including(content)
            if shape == self._pointers[at].shape:
                pairs += self._pointers[at].assignments(content)
            else:  # the rest of this pass goes on with the wider shape, to find what follows
                builder.findings.has_news = True
                self._pointers[at] = PointerCell(builder, shape, content, self.name, "")
        builder.assign(pairs)
        return ()

    def _elements(self, place: Place) -> dict[Leaf, tree.Element]:
        builder, pointer = self._builder, place.pointer
        leaves = builder.leaves(place.type)
        if any(each.format is None for each in leaves):
            raise UnsupportedError("keeping a pointer in an array of numbers is not supported")
        if len(self._arrays) == 1 and leaves:
            (own,) = self._arrays
            is_whole = place.type.size % SIZES[own] == 0 and place.type.alignment >= min(
                SIZES[own], 2
            )
            if {each.format for each in leaves} != {own}:
                if not is_whole:
                    return self._refine(leaves)
                leaves = uniform_leaves(own, place.type.size)
        elif pointer.is_cast or any(each.format not in self._arrays for each in leaves):
            return self._refine(leaves)
        starts: dict[Format, Expression] = {}
        elements = {}
        for leaf in leaves:
            format_ = cast(Format, leaf.format)
            if format_ not in starts:
                index = pointers.index_of(builder, pointer, SIZES[format_], self.name, place.span)
                starts[format_] = builder.snapshot(index) if len(leaves) > 1 else index
            index = builder.numbers.apply(
                "+", starts[format_], integer(leaf.offset // SIZES[format_])
            )
            elements[leaf] = tree.Element(self._arrays[format_], index, place.span)
        return elements

    def _refine(self, leaves: tuple[Leaf, ...]) -> dict[Leaf, tree.Element]:
        """Asks the next pass for one array, whose elements are no larger than these leaves."""
        formats = sorted((each.format for each in leaves if each.format), key=SIZES.__getitem__)
        if formats and not self._guess.is_stale:
            if self._guess.revisions == 0 and formats[0] in FLOATS and len(self._arrays) == 1:
                self._guess.want(formats[0])
            else:
                self._guess.insist(
                    UNSIGNED[min(SIZES[each] for each in (formats[0], *self._arrays))]
                )
        return {}


def retyped(place: Place, type_: Type, offset: int = 0, *, is_cast: bool = False) -> Place:
    pointer = place.pointer.moved(offset)
    return Place(replace(pointer, is_cast=True) if is_cast else pointer, type_, place.span)
