"""C's built-in operators, on operands that clang has converted."""

from playground.compiler.frontend.cuda.lowering import pointers
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.conversions import as_number, as_pointer
from playground.compiler.frontend.cuda.lowering.numbers import both, integer, select
from playground.compiler.frontend.cuda.lowering.values import (
    FLOATS,
    Value,
    format_of,
    number_value,
    pointer_value,
)
from playground.compiler.frontend.cuda.syntax import Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import BOOL, INT, LONG, ULONG

INT_TYPE = Type("number", "int", 4, 4, "int32")


def promoted(type_: Type) -> Type:
    return INT_TYPE if type_.size < 4 and format_of(type_) not in FLOATS else type_


def unary(builder: Builder, symbol: str, operand: Value, type_: Type) -> Value:
    if symbol == "+":
        return operand
    name = "unary -" if symbol == "-" else symbol
    result = builder.numbers.apply(name, as_number(builder, operand, type_))
    return number_value(result, format_of(type_))


def binary(
    builder: Builder, symbol: str, left: Value, left_type: Type, right: Value, right_type: Type
) -> Value:
    if right_type.kind == "pointer" and left_type.kind != "pointer":
        return binary(builder, symbol, right, right_type, left, left_type)
    if left_type.kind == "pointer":
        return _of_pointer(builder, symbol, left, left_type.target, right, right_type)
    numbers, format_ = builder.numbers, format_of(left_type)
    first, second = as_number(builder, left, left_type), as_number(builder, right, right_type)
    if symbol in ("<<", ">>"):
        return number_value(_shifted(builder, symbol, first, second), format_)
    if first.type == BOOL:  # an enum's values are not promoted
        first, second = numbers.cast(first, INT), numbers.cast(second, INT)
    result = numbers.apply(symbol, first, second)
    if result.type == BOOL:
        return number_value(result, Format.BOOL)
    if format_ in FLOATS and format_.size == 2:
        result = numbers.convert(result, Format.FLOAT32, format_)
    return number_value(result, format_)


def _shifted(builder: Builder, symbol: str, value: Expression, count: Expression) -> Expression:
    """C leaves a shift by the whole width undefined, but code relies on what a GPU does."""
    numbers, width = builder.numbers, 64 if value.type in (LONG, ULONG) else 32
    low, high = numbers.range_of(count)
    if 0 <= low <= high < width:
        return numbers.apply(symbol, value, numbers.cast(count, value.type))
    count = builder.shared(count)
    is_short = both(
        numbers.apply(">=", count, integer(0, count.type)),
        numbers.apply("<", count, integer(width, count.type)),
    )
    count = numbers.cast(count, value.type)
    if symbol == ">>" and value.type in (INT, LONG):
        return numbers.apply(">>", value, select(is_short, count, integer(width - 1, value.type)))
    return select(is_short, numbers.apply(symbol, value, count), tree.zero(value.type))


def _of_pointer(
    builder: Builder, symbol: str, left: Value, element: Type, right: Value, right_type: Type
) -> Value:
    pointer = as_pointer(builder, left)
    if right_type.kind != "pointer":
        count = as_number(builder, right, right_type)
        count = builder.numbers.cast(count, INT) if count.type == BOOL else count
        sign = -1 if symbol == "-" else 1
        return pointer_value(pointers.advanced(builder, pointer, count, element, sign))
    other = as_pointer(builder, right)
    if symbol == "-":
        return number_value(
            pointers.difference(builder, pointer, other, element.size), Format.INT64
        )
    return number_value(pointers.compared(builder, symbol, pointer, other), Format.BOOL)
