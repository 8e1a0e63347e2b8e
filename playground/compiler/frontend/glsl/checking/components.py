"""Parts of a value or a place: members, swizzles and indexing."""

from collections.abc import Sequence
from typing import cast

from playground.compiler.errors import CompileError, Span, suggestion
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import operators, values
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import (
    Stored,
    Strip,
    Value,
    integer,
    layout,
    length_of,
    scalar,
    typed,
)
from playground.compiler.ir import tree
from playground.compiler.ir.types import COMPONENTS, INT, INTEGERS, ArrayType, Matrix, Struct, Type

_ALPHABETS = (COMPONENTS, "rgba", "stpq")
_LONGEST_SWIZZLE = 4


def member(builder: Builder, whole: Value, name: syntax.Name, *, is_place: bool = False) -> Value:
    if isinstance(whole.type, Struct):
        return _struct_member(whole, whole.type, name)
    positions = _swizzle_positions(whole.type, name)
    if len(set(positions)) < len(positions):
        if is_place:
            raise CompileError("a component cannot be assigned twice at once", name.span)
        whole = builder.shared(whole)
    return Value(tuple(whole.parts[position] for position in positions))


def _struct_member(whole: Value, struct: Struct, name: syntax.Name) -> Value:
    part, strip = 0, 0
    for each, type_ in struct.members.items():
        leaves = layout(type_)
        if each == name.text:
            parts = whole.parts[part : part + len(leaves.parts)]
            return typed(type_, parts, whole.strips[strip : strip + len(leaves.strips)])
        part, strip = part + len(leaves.parts), strip + len(leaves.strips)
    hint = suggestion(name.text, struct.members) or f"; it has {', '.join(struct.members)}"
    raise CompileError(f"{struct} has no '.{name.text}'{hint}", name.span)


def _swizzle_positions(type_: Type, name: syntax.Name) -> list[int]:
    hint = ""
    if name.text in ("length", "size") and type_.shape:
        hint = "; use '.length()'"
    elif isinstance(type_, Matrix | ArrayType):
        hint = "; index it first, with [...]"
    elif type_.is_plain:  # a scalar too: TensorFlow.js's bitwiseAnd takes `.r` of a float
        hint = f"; its components are {', '.join(COMPONENTS[: type_.size])}" * (type_.size > 1)
        for alphabet in _ALPHABETS:
            positions = [alphabet[: type_.size].find(letter) for letter in name.text]
            if -1 not in positions and len(positions) <= _LONGEST_SWIZZLE:
                return positions
    raise CompileError(f"{type_} has no '.{name.text}'{hint}", name.span)


def _can_be_indexed(type_: Type) -> bool:
    return not isinstance(type_, Struct) and bool(type_.shape)


def length(type_: Type, span: Span) -> Value:
    if not _can_be_indexed(type_):
        raise CompileError(f"{type_} has no '.length()'", span)
    return scalar(length_of(type_) if isinstance(type_, ArrayType) else integer(type_.shape[0]))


def index(
    builder: Builder, whole: Value, index: Value, node: syntax.Index, *, is_place: bool = False
) -> Value:
    type_ = whole.type
    if not _can_be_indexed(type_):
        raise CompileError(f"{type_} cannot be indexed", node.span)
    if index.type not in map(Type, INTEGERS):
        raise CompileError(f"an index must be int, but got {index.type}", node.index.span)
    (position,) = operators.cast(index, INT).parts
    if isinstance(type_, ArrayType):
        return array_element(builder, whole, type_, position, node.span)
    if isinstance(type_, Matrix):
        rows = [whole.parts[row :: type_.rows] for row in range(type_.rows)]
        return _picked(builder, rows, position, node.span, "a matrix of {} columns", is_place)
    return _picked(
        builder, [whole.parts], position, node.span, "a vector of {} components", is_place
    )


def _picked(
    builder: Builder,
    choices: Sequence[tuple[tree.Expression, ...]],
    position: tree.Expression,
    span: Span,
    of: str,
    is_place: bool,
) -> Value:
    count = len(choices[0])
    if isinstance(position, tree.Constant) and 0 <= position.value < count:
        return Value(tuple(options[int(position.value)] for options in choices))
    if is_place:
        # An assignment compares the index with each position, so it has to be one of them.
        positions = tuple(map(integer, range(count)))
        position = builder.local("t", tree.Pick(positions, position, INT, span, of))
    elif len(choices) > 1:
        (position,) = builder.shared(scalar(position)).parts
    return Value(tuple(tree.Pick(each, position, each[0].type, span, of) for each in choices))


def array_element(
    builder: Builder, whole: Value, array: ArrayType, position: tree.Expression, span: Span
) -> Value:
    leaves = layout(array.element)
    stored = [strip for strip in whole.strips if isinstance(strip, Stored)]
    if leaves.strips or any(strip.start for strip in stored):
        position = _kept_in_range(builder, array, position, span)
    elif len(whole.strips) > 1:
        (position,) = builder.shared(scalar(position)).parts
    if not stored and not isinstance(position, tree.Constant):
        builder.spend(array.size)

    parts = [values.element(strip, position, span) for strip in whole.strips[: len(leaves.parts)]]
    strips: list[Strip] = []
    for strip, leaf in zip(stored[len(leaves.parts) :], leaves.strips, strict=True):
        start = values.shifted(strip.start, _times(position, leaf.formula))
        strips.append(Stored(strip.array, builder.snapshot(scalar(start)).parts[0]))
    return typed(array.element, parts, strips)


def _times(a: tree.Expression, b: tree.Expression) -> tree.Expression:
    if isinstance(a, tree.Constant) and isinstance(b, tree.Constant):
        return integer(int(a.value * b.value))
    return operators.apply("*", a, b)


def _kept_in_range(
    builder: Builder, array: ArrayType, position: tree.Expression, span: Span
) -> tree.Expression:
    """Arrays in arrays share one strip, where a stray index would land in a neighbour."""
    is_fixed = isinstance(position, tree.Constant) and not array.formula
    if is_fixed and 0 <= cast(tree.Constant, position).value < (array.length or 0):
        return position
    if builder.interface.out_of_bounds == "raise":
        # Reading an array of zeros of the same length fails just where this index should.
        zeros = builder.zeros(array)
        (position,) = builder.shared(scalar(position)).parts
        position = operators.apply("+", position, tree.Element(zeros, position, span))
    else:
        last = operators.apply("-", length_of(array), integer(1))
        position = operators.apply("clamp", position, integer(0), last)
    return builder.snapshot(scalar(position)).parts[0]
