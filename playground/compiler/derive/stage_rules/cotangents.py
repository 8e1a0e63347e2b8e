"""Cotangents in a value graph, and the chain rule for one operation."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from playground.compiler.derive import algebra, derivatives
from playground.compiler.errors import Span
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.builtins import GUARDED_PRODUCT, PRIMITIVES, plain_name
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import SELECT, ZERO, State, Value

_D, _RESULT, *_OPERANDS = (tree.Variable(name, FLOAT) for name in ("d", "result", "x", "y", "z"))
# A divisor so small that its reciprocal might overflow is scaled up first, and so is the quotient.
_TINY, _SCALE, ONE = (values.constant(each, FLOAT) for each in (2.0**-100, 2.0**64, 1.0))


@dataclass(frozen=True)
class Cotangent:
    """`value` where all the conditions hold, and else zero.

    They are kept apart so that a sum can skip its terms, and a product stay a plain product.
    """

    value: Value
    conditions: tuple[Value, ...] = ()

    @property
    def whole(self) -> Value:
        return values.select(values.all_of(self.conditions), self.value, ZERO)

    def where(self, conditions: Iterable[Value]) -> "Cotangent":
        return Cotangent(self.value, tuple(dict.fromkeys((*self.conditions, *conditions))))


def plus(left: Value, right: Value) -> Value:
    if ZERO in (left, right):
        return right if left is ZERO else left
    return values.operation("+", left, right)


def times(left: Value, right: Value) -> Value:
    return values.operation("*", left, right)


def total(terms: Sequence[Cotangent]) -> Cotangent:
    common = tuple(c for c in terms[0].conditions if all(c in each.conditions for each in terms))
    rest = (Cotangent(t.value, tuple(c for c in t.conditions if c not in common)) for t in terms)
    return Cotangent(functools.reduce(plus, (each.whole for each in rest)), common)


def is_operation(value: Value) -> bool:
    return isinstance(value.op, str)


def smooth_operands(value: Value) -> range:
    """The positions of those through which an operation's cotangent passes."""
    if value.type != FLOAT or value.op == SELECT:
        return range(1, 3 * (value.type == FLOAT))
    is_smooth = value.operands[0].type == FLOAT and PRIMITIVES[str(value.op)].derivatives
    return range(len(value.operands) if is_smooth else 0)


def passed_back(value: Value, position: int, d: Cotangent, result: Value) -> Cotangent:
    """An operand's share of an operation's cotangent. `result` is equal to the operation."""
    if value.op == SELECT:
        return d.where(values.conjuncts(value.operands[0], holds=position == 1))
    if value.op == "/" and position and value.operands[1].free < value.free:
        return Cotangent(_by_shared_divisor(value, d.value), d.conditions)
    operands = tuple(
        each.op if isinstance(each.op, tree.Constant) else name
        for each, name in zip(value.operands, _OPERANDS, strict=False)
    )
    apply = tree.Apply(str(value.op), operands, FLOAT)
    rule = algebra.folded(derivatives.cotangent(apply, position, _RESULT, _D))
    slope = algebra.slope(rule, _D)
    rule = algebra.zero_with(_D, rule) if slope is None else algebra.chained(_D, slope)
    if value.op == "/":
        result = _quotient(value.operands[0], value.operands[1], value.free, value.span)
    given = map(_by_reciprocals, value.operands) if value.op == GUARDED_PRODUCT else value.operands
    names = dict(zip((_D, _RESULT, *_OPERANDS), (d.value, result, *given), strict=False))
    return Cotangent(_as_value(rule, names, value), d.conditions)


def share_of(update: Value, state: State, d: Value) -> Value:
    """A state's share of the cotangent of an update that has no loops."""
    order: dict[Value, list[Cotangent]] = {}

    def visit(value: Value) -> None:
        if value not in order and state in value.free:
            for at in smooth_operands(value) if value.operands else ():
                visit(value.operands[at])
            order[value] = []

    visit(update)
    order.setdefault(update, []).append(Cotangent(d))
    for value, terms in reversed(order.items()):
        for at in smooth_operands(value) if terms and value.operands else ():
            if value.operands[at] in order:
                order[value.operands[at]].append(passed_back(value, at, total(terms), value))
    return total(order[state]).whole if order.get(state) else ZERO


def _by_shared_divisor(value: Value, d: Value) -> Value:
    """`-d * value / divisor`. What magnifies comes first, so that nothing underflows early."""
    top, bottom = value.operands
    size = values.operation("clamp", values.operation("abs", bottom), _TINY, ONE)
    first = values.operation("/", ONE, size)
    last = values.operation("/", values.constant(-1.0, FLOAT), times(bottom, first))
    quotient = _quotient(top, bottom, value.free, value.span)
    return chained(d, times(times(times(d, first), quotient), last))


def _by_reciprocals(factor: Value) -> Value:
    """A factor of a tangent, in which no element divides by what many of them share."""

    def change(value: Value) -> Value | None:
        if value.op == "/":
            return _quotient(value.operands[0], value.operands[1], value.free, value.span)
        return None if plain_name(value.op) in ("+", "-", "*", "unary -") else value

    return values.rewritten(factor, change)


def chained(d: Value, product: Value) -> Value:
    """A product with a cotangent in it is zero where that is, even if the rest is NaN."""
    return values.select(values.compared("==", d, ZERO), ZERO, product)


def _as_value(rule: tree.Expression, names: Mapping[tree.Variable, Value], of: Value) -> Value:
    operands = [_as_value(each, names, of) for each in walk.operands(rule)]
    match rule:
        case tree.Variable():
            return names[rule]
        case tree.Apply("/") if rule.type == FLOAT:
            return _quotient(operands[0], operands[1], of.free, of.span)
        case tree.Apply() | tree.Select():
            op = rule.primitive if isinstance(rule, tree.Apply) else SELECT
            return values.rebuilt(op, operands, rule.type, of.span)
    return values.node(rule, (), rule.type)


def _quotient(top: Value, bottom: Value, free: frozenset[Value], span: Span | None) -> Value:
    """Through the reciprocal, if that depends on less than the place where it stands."""
    if not bottom.free < free:
        return values.rebuilt("/", (top, bottom), FLOAT, span)
    is_tiny = values.compared("<", values.operation("abs", bottom), _TINY)
    scale = values.select(is_tiny, _SCALE, ONE)
    return times(times(top, values.operation("/", ONE, times(bottom, scale))), scale)
