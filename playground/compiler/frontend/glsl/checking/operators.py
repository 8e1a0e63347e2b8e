"""The typing rules of literals, conversions and operators."""

import functools
from collections.abc import Callable, Sequence

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import literals, syntax
from playground.compiler.frontend.glsl.checking import matrices
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import (
    Listed,
    Strip,
    Value,
    element,
    integer,
    layout,
    scalar,
    typed,
)
from playground.compiler.ir import tree
from playground.compiler.ir.builtins import PRIMITIVES
from playground.compiler.ir.types import (
    BOOL,
    FLOAT,
    INT,
    INTEGERS,
    VOID,
    ArrayType,
    Matrix,
    Scalar,
    Struct,
    Type,
    converts,
    same,
    wrap,
)

_LONGEST_FOLD = 16  # a longer one is halved, so that the tree stays shallow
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


def literal(node: syntax.Literal, *, negated: bool = False) -> Value:
    size = literals.constant(node)
    constant = apply("unary -", size) if negated else size
    is_decimal = constant.type == INT and not node.text.startswith("0")
    lost_sign = is_decimal and int(node.text) >= 2**31 + negated
    return Value((constant,), wrapped=node.span if lost_sign else None)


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
    """For scalars, vectors and matrices."""
    # `x / 4294967295` never means a division by -1.0.
    if value.wrapped and target == FLOAT:
        raise CompileError(literals.TOO_LARGE, value.wrapped)
    parts = tuple(p if p.type == target else apply(target.value, p) for p in value.parts)
    return Value(parts, stated=value.stated)


def fits(source: Type, target: Type) -> bool:
    if source.is_plain and target.is_plain:
        return source.size == target.size and converts(source.scalar, target.scalar)
    return same(source, target)


def convert(value: Value, target: Type, what: str, span: Span) -> Value:
    """Convert as an assignment does. `what` names the place that needs `target`."""
    source = value.type
    if not fits(source, target):
        castable = source.is_plain and source.size in (1, target.size) and _is_numbers(target)
        hint = f"; convert it with {target}(...)" if castable else ""
        raise CompileError(f"{what} must be {target}, but got {source}{hint}", span)
    return cast(value, target.scalar) if target.is_plain else value


def _is_numbers(type_: Type) -> bool:
    return type_.is_plain or isinstance(type_, Matrix)


def common_scalar(values: Sequence[Value], accepts: Sequence[Scalar]) -> Scalar | None:
    """The narrowest accepted type that all the values, scalars or vectors, convert to."""
    types = [value.type for value in values]
    if not all(type_.is_plain for type_ in types):
        return None
    return next((each for each in accepts if all(converts(t.scalar, each) for t in types)), None)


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
    result = elementwise(builder, primitive, [operand])
    if result is None:
        raise CompileError(f"'{node.operator}' does not take {operand.type}", node.span)
    return operand if node.operator == "+" else result


def binary(builder: Builder, operator: str, left: Value, right: Value, span: Span) -> Value:
    result = _binary(builder, operator, left, right)
    if result is None:
        hint = _hint(operator, left.type, right.type)
        raise CompileError(f"'{operator}' does not take {left.type} and {right.type}{hint}", span)
    builder.spend(len(result.parts))
    return result


def _hint(operator: str, *types: Type) -> str:
    if any(isinstance(each, ArrayType | Struct) for each in types):
        return "; arrays and structs have only '=', '==' and '!=', each with its own type"
    if any(isinstance(each, Matrix) for each in types):
        return "; the left needs as many columns as the right has rows" * (operator == "*")
    if any(each.scalar == BOOL for each in types):
        return "; convert a bool with float(...)"
    return _HINTS.get(operator, "")


def _binary(builder: Builder, operator: str, left: Value, right: Value) -> Value | None:
    types = left.type, right.type
    if not all(each.is_plain for each in types):
        return _compound(builder, operator, left, right)
    if operator in ("<<", ">>") and {each.scalar for each in types} == set(INTEGERS):
        right = cast(right, left.type.scalar)
    result = componentwise(builder, operator, [left, right])
    if result is None or result.type.size == 1 or PRIMITIVES[operator].result != BOOL:
        return result
    if operator in ("==", "!=") and left.type.size == right.type.size:
        return fold("&&" if operator == "==" else "||", result)
    return None


def _compound(builder: Builder, operator: str, left: Value, right: Value) -> Value | None:
    """Where a side is neither a scalar nor a vector."""
    if operator in ("==", "!=") and same(left.type, right.type) and left.type != VOID:
        equal = _equal(builder, left, right)
        return scalar(equal if operator == "==" else tree.negation(equal))
    if operator not in ("+", "-", "*", "/") or not are_floats(left, right):
        return None
    left, right = cast(left, FLOAT), cast(right, FLOAT)
    if operator == "*" and left.type.size > 1 and right.type.size > 1:
        return matrices.product(builder, left, right)
    return elementwise(builder, operator, [left, right])


def are_floats(*values: Value) -> bool:
    """Whether each is a scalar, a vector or a matrix that converts to floats."""
    return all(_is_numbers(each.type) and converts(each.type.scalar, FLOAT) for each in values)


def elementwise(builder: Builder, primitive: str, values: Sequence[Value]) -> Value | None:
    """As `componentwise`, and also over scalars and matrices of one type."""
    larger = {value.type for value in values if value.type.size > 1 or not value.type.is_plain}
    if not any(isinstance(each, Matrix) for each in larger):
        return componentwise(builder, primitive, values)
    result = componentwise(builder, primitive, [Value(value.parts) for value in values])
    return typed(larger.pop(), result.parts) if result and len(larger) == 1 else None


def _equal(builder: Builder, left: Value, right: Value) -> tree.Expression:
    pairs = list(zip(left.parts, right.parts, strict=True))
    tests = []
    for leaf, a, b in zip(layout(left.type).strips, left.strips, right.strips, strict=True):
        listed = [len(each.options) for each in (a, b) if isinstance(each, Listed)]
        if listed:
            builder.spend(listed[0])
            pairs += [_elements(a, b, integer(at), builder.span) for at in range(listed[0])]
            continue
        so_far = builder.local("equal", tree.TRUE)
        with builder.for_each(leaf) as index:
            test = apply("==", *_elements(a, b, index, builder.span))
            builder.assign(scalar(so_far), scalar(tree.both(so_far, test)))
        tests.append(so_far)
    return fold("&&", Value((*(apply("==", *pair) for pair in pairs), *tests))).parts[0]


def _elements(
    a: Strip, b: Strip, index: tree.Expression, span: Span
) -> tuple[tree.Expression, tree.Expression]:
    return element(a, index, span), element(b, index, span)


def fold(operator: str, vector: Value) -> Value:
    parts, middle = vector.parts, len(vector.parts) // 2
    if len(parts) > _LONGEST_FOLD:
        halves = parts[:middle], parts[middle:]
        parts = tuple(fold(operator, Value(half)).parts[0] for half in halves)
    join = LOGICAL.get(operator) or functools.partial(apply, operator)
    return scalar(functools.reduce(join, parts))
