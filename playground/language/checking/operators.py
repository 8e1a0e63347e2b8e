"""The typing rules of literals, conversions, constructors and operators."""

import functools
import re
from collections.abc import Callable, Sequence

from playground.language import syntax, tree
from playground.language.builtins import PRIMITIVES
from playground.language.checking.builder import Builder, Value, scalar
from playground.language.errors import CompileError, Span
from playground.language.types import (
    BOOL,
    FLOAT,
    INT,
    INTEGERS,
    UINT,
    VOID,
    Scalar,
    Type,
    converts,
    wrap,
)

_INTEGER = re.compile(r"(?:0[xX](?P<hex>[0-9a-fA-F]+)|(?P<octal>0[0-7]*)|[1-9]\d*)(?P<u>[uU]?)")
_FLOAT = re.compile(r"((\d+\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]?\d+)[fF]?")
_LONGEST_INTEGER = 40
_HINTS = {
    "%": "; use mod(x, y) for floats",
    "^": "; use pow(x, y) for a power",
    **dict.fromkeys(("<", "<=", ">", ">="), "; vectors compare with lessThan and the like"),
}
LOGICAL: dict[str, Callable[[tree.Expression, tree.Expression], tree.Expression]] = {
    "&&": tree.both,
    "||": tree.either,
    "^^": lambda a, b: apply("!=", a, b),
}


def literal(node: syntax.Literal, *, negated: bool = False) -> tree.Constant:
    if node.text in ("true", "false"):
        return tree.Constant(node.text == "true", BOOL)
    if _FLOAT.fullmatch(node.text):
        return tree.Constant(float(node.text.rstrip("fF")), FLOAT)
    match = _INTEGER.fullmatch(node.text)
    if not match:
        raise CompileError(f"'{node.text}' is not a number", node.span)
    base = 16 if match["hex"] else 8 if match["octal"] else 10
    digits = node.text.rstrip("uU")
    # GLSL would wrap 4294967295 to -1, which is never what `x / 4294967295` means.
    too_large = 2**31 + negated if base == 10 and not match["u"] else 2**32
    if len(digits) > _LONGEST_INTEGER or int(digits, base) >= too_large:
        raise CompileError("this does not fit in a 32-bit int; for a float, add '.0'", node.span)
    type_ = UINT if match["u"] else INT
    return tree.Constant(wrap(int(digits, base), type_), type_)


def apply(primitive: str, *operands: tree.Expression) -> tree.Expression:
    """Folds only what makes no rounding error, so that `-1` and `float(2)` are constants."""
    entry, first = PRIMITIVES[primitive], operands[0]
    type_ = entry.result or first.type
    if isinstance(first, tree.Constant) and (
        primitive == "unary -" or (primitive == type_ and first.type != FLOAT)
    ):
        value = entry.meaning(first.value)
        return tree.Constant(wrap(value, type_) if type_ in INTEGERS else value, type_)
    return tree.Apply(primitive, operands, type_)


def cast(value: Value, target: Scalar) -> Value:
    return Value(tuple(p if p.type == target else apply(target.value, p) for p in value.parts))


def fits(source: Type, target: Type) -> bool:
    return source.size == target.size and converts(source.scalar, target.scalar)


def convert(value: Value, target: Type, what: str, span: Span) -> Value:
    """Convert as an assignment does. `what` names the place that needs `target`."""
    if not fits(value.type, target):
        castable = value.type.size in (1, target.size) and target != VOID
        hint = f"; convert it with {target}(...)" if castable else ""
        raise CompileError(f"{what} must be {target}, but got {value.type}{hint}", span)
    return cast(value, target.scalar)


def common_scalar(values: Sequence[Value], accepts: Sequence[Scalar]) -> Scalar | None:
    """The narrowest accepted type that all the values convert to."""
    if any(value.type == VOID for value in values):
        return None
    return next(
        (each for each in accepts if all(converts(value.type.scalar, each) for value in values)),
        None,
    )


def columns(builder: Builder, values: Sequence[Value]) -> list[tuple[tree.Expression, ...]] | None:
    """The operands for each component, with scalars repeated. None if vector sizes differ."""
    size = max(len(value.parts) for value in values)
    if any(len(value.parts) not in (1, size) for value in values):
        return None
    rows = [v.parts if len(v.parts) == size else builder.shared(v).parts * size for v in values]
    return list(zip(*rows, strict=True))


def componentwise(builder: Builder, primitive: str, values: Sequence[Value]) -> Value | None:
    """A primitive over scalars and vectors. None if it does not take these types."""
    common = common_scalar(values, PRIMITIVES[primitive].accepts)
    operands = common and columns(builder, [cast(value, common) for value in values])
    return Value(tuple(apply(primitive, *column) for column in operands)) if operands else None


def unary(builder: Builder, node: syntax.Unary, operand: Value) -> Value:
    primitive = "unary -" if node.operator in "+-" else node.operator
    result = componentwise(builder, primitive, [operand])
    if result is None:
        raise CompileError(f"'{node.operator}' does not take {operand.type}", node.span)
    return operand if node.operator == "+" else result


def binary(builder: Builder, operator: str, left: Value, right: Value, span: Span) -> Value:
    result = _binary(builder, operator, left, right)
    if result is None:
        has_bool = BOOL in (left.type.scalar, right.type.scalar)
        hint = "; convert a bool with float(...)" if has_bool else _HINTS.get(operator, "")
        raise CompileError(f"'{operator}' does not take {left.type} and {right.type}{hint}", span)
    return result


def _binary(builder: Builder, operator: str, left: Value, right: Value) -> Value | None:
    if operator in ("<<", ">>") and {left.type.scalar, right.type.scalar} == set(INTEGERS):
        right = cast(right, left.type.scalar)
    result = componentwise(builder, operator, [left, right])
    if result is None or result.type.size == 1 or PRIMITIVES[operator].result != BOOL:
        return result
    if operator in ("==", "!=") and left.type.size == right.type.size:
        return fold("&&" if operator == "==" else "||", result)
    return None


def fold(operator: str, vector: Value) -> Value:
    join = LOGICAL.get(operator) or functools.partial(apply, operator)
    return scalar(functools.reduce(join, vector.parts))


def construct(builder: Builder, type_: Type, arguments: Sequence[Value], span: Span) -> Value:
    if type_ == VOID or any(argument.type == VOID for argument in arguments):
        raise CompileError("void is not a value", span)
    parts = tuple(part for argument in arguments for part in cast(argument, type_.scalar).parts)
    if len(parts) == 1 and type_.size > 1:
        return Value(builder.shared(Value(parts)).parts * type_.size)
    # GLSL lets the last argument be used in part, but not go unused.
    if len(parts) < type_.size or len(parts) - len(arguments[-1].parts) >= type_.size:
        raise CompileError(f"{type_} takes {type_.size} components, but got {len(parts)}", span)
    return Value(parts[: type_.size])
