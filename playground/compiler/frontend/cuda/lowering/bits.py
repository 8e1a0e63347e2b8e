"""Reads bytes in another format than the one that they were written in."""

import math
from collections.abc import Iterable

from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.numbers import integer, select
from playground.compiler.frontend.cuda.lowering.values import (
    FLOATS,
    NULL,
    SIZES,
    UNSIGNED,
    Leaf,
    Piece,
    Pointer,
    UnsupportedError,
    Value,
)
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Constant, Expression
from playground.compiler.ir.types import FLOAT, INT, LONG, UINT, ULONG

_MIXED = "reading a pointer's bytes as a number, or a number's as a pointer, is not supported"


def is_zero(piece: Piece) -> bool:
    content = piece.content
    return isinstance(content, Constant) and content.value == 0 and str(content.value) != "-0.0"


def overlapping(value: Value, offset: int, size: int) -> list[Piece]:
    return [
        each
        for each in value
        if offset - (SIZES[each.format] if each.format else 1) < each.offset < offset + size
    ]


def regrouped(builder: Builder, value: Value, leaves: Iterable[Leaf]) -> Value:
    """The same bytes, with one piece for each leaf."""
    exact = {each.offset: each for each in value}
    pieces = []
    for offset, format_, *_ in leaves:
        piece = exact.get(offset)
        if piece and piece.format == format_:
            pieces.append(piece)
        elif format_:
            near = [exact[at] for at in range(offset - 7, offset + 8) if at in exact]
            pieces.append(Piece(offset, format_, number_at(builder, tuple(near), offset, format_)))
        elif piece and not is_zero(piece):
            raise UnsupportedError(_MIXED)
        else:
            pieces.append(Piece(offset, None, Pointer.to(NULL)))
    return tuple(pieces)


def number_at(builder: Builder, value: Value, offset: int, format_: Format) -> Expression:
    numbers, size = builder.numbers, SIZES[format_]
    scalar = ULONG if size == 8 else UINT
    total: Expression = integer(0, scalar)
    for piece in overlapping(value, offset, size):
        start, own, content, guess = piece
        if own is None or isinstance(content, Pointer):
            raise UnsupportedError(_MIXED)
        if (start, own) == (offset, format_):
            return content
        if is_zero(piece):
            continue
        if FLOATS.isdisjoint((own, format_)):
            if (start, SIZES[own]) == (offset, size):
                return numbers.convert(content, own, format_)
        elif guess and not isinstance(content, Constant):
            guess.want(format_)
        builder.spend(8)
        bits = _to_bits(builder, content, own)
        if start < offset:
            bits = numbers.apply(">>", bits, integer(8 * (offset - start), bits.type))
        bits = numbers.apply(
            "<<", numbers.cast(bits, scalar), integer(8 * max(0, start - offset), scalar)
        )
        total = numbers.apply("|", bits, total)
    return (
        tree.zero(format_.scalar)
        if total == integer(0, scalar)
        else _from_bits(builder, total, format_)
    )


def _to_bits(builder: Builder, value: Expression, format_: Format) -> Expression:
    """A uint, or a ulong."""
    apply, cast = builder.numbers.apply, builder.numbers.cast
    match format_:
        case Format.FLOAT32:
            return apply("floatBitsToUint", value)
        case Format.FLOAT64:
            return cast(apply("doubleBitsToLong", value), ULONG)
        case Format.BFLOAT16:
            return apply(">>", apply("floatBitsToUint", value), integer(16, UINT))
        case Format.FLOAT16:
            return _half_to_bits(builder, builder.shared(value))
    unsigned = builder.numbers.convert(value, format_, UNSIGNED[SIZES[format_]])
    return cast(unsigned, ULONG if SIZES[format_] == 8 else UINT)


def _from_bits(builder: Builder, bits: Expression, format_: Format) -> Expression:
    """Of the low bits."""
    numbers = builder.numbers
    match format_:
        case Format.FLOAT32:
            return numbers.apply("uintBitsToFloat", bits)
        case Format.FLOAT64:
            return numbers.apply("longBitsToDouble", numbers.cast(bits, LONG))
        case Format.BFLOAT16:
            return numbers.apply("uintBitsToFloat", numbers.apply("<<", bits, integer(16, UINT)))
        case Format.FLOAT16:
            return _half_from_bits(builder, builder.shared(numbers.cast(bits, INT)))
        case Format.BOOL:
            bits = numbers.apply("&", bits, integer(0xFF, UINT))
    return numbers.convert(bits, Format.UINT64 if bits.type == ULONG else Format.UINT32, format_)


# A half has 10 bits of fraction to a float's 23, and its exponent's bias is less by 112.
_REBIAS = 112 << 10


def _half_to_bits(builder: Builder, value: Expression) -> Expression:
    apply, cast = builder.numbers.apply, builder.numbers.cast
    size = apply("abs", value)
    normal = apply("-", apply(">>", apply("floatBitsToInt", size), integer(13)), integer(_REBIAS))
    special = select(apply("==", value, value), integer(0x7C00), integer(0x7FFF))
    large = select(apply("<", size, Constant(math.inf, FLOAT)), normal, special)
    small = cast(apply("*", size, Constant(2.0**24, FLOAT)), INT)
    sign = apply("&", apply(">>", apply("floatBitsToInt", value), integer(16)), integer(0x8000))
    rest = select(apply("<", size, Constant(2.0**-14, FLOAT)), small, large)
    return cast(apply("|", sign, rest), UINT)


def _half_from_bits(builder: Builder, bits: Expression) -> Expression:
    apply, cast = builder.numbers.apply, builder.numbers.cast
    rest = builder.shared(apply("&", bits, integer(0x7FFF)))
    rebias = select(apply("<", rest, integer(0x7C00)), integer(_REBIAS), integer(2 * _REBIAS))
    large = apply("intBitsToFloat", apply("<<", apply("+", rest, rebias), integer(13)))
    small = apply("*", cast(rest, FLOAT), Constant(2.0**-24, FLOAT))
    size = builder.shared(select(apply("<", rest, integer(0x400)), small, large))
    is_positive = apply("==", apply("&", bits, integer(0x8000)), integer(0))
    return select(is_positive, size, apply("unary -", size))
