"""Float arithmetic for derivatives, written as a person would: no `1.0 *`, no `+ -`."""

import functools
import math
import operator
from collections.abc import Iterable

from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.types import BOOL, FLOAT

ZERO, ONE = tree.Constant(0.0, FLOAT), tree.Constant(1.0, FLOAT)
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}


def _apply(primitive: str, *operands: tree.Expression) -> tree.Expression:
    return tree.Apply(primitive, operands, FLOAT)


def split(value: tree.Expression) -> tuple[float, tree.Expression]:
    """A number and the rest, whose product is the value."""
    match value:
        case tree.Constant():
            return float(value.value), ONE
        case tree.Apply("unary -", (operand,)):
            number, rest = split(operand)
            return -number, rest
        case tree.Apply("*", (tree.Constant(number), rest)):
            return float(number), rest
        case tree.Apply("/", (tree.Apply("unary -", (top,)), bottom)):
            return -1.0, _apply("/", top, bottom)
        case tree.Apply("/", (tree.Constant(top), bottom)) if top < 0:
            return -1.0, _apply("/", tree.Constant(-top, FLOAT), bottom)
    return 1.0, value


def _joined(number: float, rest: tree.Expression) -> tree.Expression:
    if rest == ONE:
        return tree.Constant(number, FLOAT)
    if abs(number) == 1:
        return rest if number > 0 else _apply("unary -", rest)
    return _apply("*", tree.Constant(number, FLOAT), rest)


def times(left: tree.Expression, right: tree.Expression) -> tree.Expression:
    if ZERO in (left, right):
        return ZERO
    (a, first), (b, second) = split(left), split(right)
    if not 1e-30 < abs(a * b) < 1e30:  # float32 might not hold the product, though it holds each
        return _apply("*", left, right)
    match first, second:
        case _ if ONE in (first, second):
            product = second if first == ONE else first
        case _, tree.Select(condition, tree.Constant() as if_true, if_false) if _is_cheap(first):
            sides = (times(_joined(a * b, first), side) for side in (if_true, if_false))
            return tree.Select(condition, next(sides), next(sides), FLOAT)
        case _:
            product = _apply("*", first, second)
    return _joined(a * b, product)


def _is_cheap(value: tree.Expression) -> bool:
    return not walk.operands(value)


def plus(left: tree.Expression, right: tree.Expression) -> tree.Expression:
    if ZERO in (left, right):
        return right if left == ZERO else left
    number, rest = split(right)
    return _apply("-", left, _joined(-number, rest)) if number < 0 else _apply("+", left, right)


def total(terms: Iterable[tree.Expression]) -> tree.Expression:
    """Collects like terms, and puts the number last."""
    numbers: dict[tree.Expression, float] = {}
    for term in terms:
        number, rest = split(term)
        numbers[rest] = numbers.get(rest, 0.0) + number
    ordered = sorted(numbers.items(), key=lambda pair: pair[0] == ONE)
    return functools.reduce(plus, [ZERO, *(_joined(n, rest) for rest, n in ordered if n)])


def factored_total(terms: Iterable[tree.Expression]) -> tree.Expression:
    """As `total`, with the divisor of a quotient's two terms taken out."""
    match value := total(terms):
        case tree.Apply(
            "-",
            (
                tree.Apply(builtins.GUARDED_PRODUCT, (first, factor)),
                tree.Apply(builtins.GUARDED_PRODUCT, (second, other)),
            ),
        ) if factor == other:
            return _apply(builtins.GUARDED_PRODUCT, _apply("-", first, second), factor)
    return value


def is_safe_factor(factor: tree.Expression) -> bool:
    """Whether it is finite whatever the inputs are."""
    match factor:
        case tree.Constant():
            return abs(factor.value) < 1e38
        case tree.Select():
            return is_safe_factor(factor.if_true) and is_safe_factor(factor.if_false)
        case tree.Apply("+" | "-" | "*" | "unary -", operands):
            return all(map(is_safe_factor, operands))
        case tree.Apply("/", (top, tree.Constant(bottom))):
            return is_safe_factor(top) and abs(bottom) > 1e-30
    return False


def is_modest(factor: tree.Expression) -> bool:
    """Whether it is a number so near 1 in size that its place in a product hardly matters."""
    return isinstance(factor, tree.Constant) and 1 / 64 <= abs(factor.value) <= 64


def is_size(value: tree.Expression) -> bool:
    """Whether it is `float(N)`, which is zero only where there is nothing to run on."""
    match value:
        case tree.Apply("float", (tree.Extent(),)):
            return True
    return False


def slope(rule: tree.Expression, d: tree.Expression) -> tree.Expression | None:
    """What the rule multiplies the cotangent `d` by, if that is all that it does."""
    match rule:
        case tree.Constant(0.0):
            return ZERO
        case tree.Apply("unary -", (operand,)) if operand == d:
            return tree.Constant(-1.0, FLOAT)
        case tree.Apply("*", (first, factor)) if first == d:
            return factor
        case tree.Apply("*", (first, last)) if is_modest(last) and (rest := slope(first, d)):
            return times(last, rest)
        case tree.Apply("/", (top, tree.Constant(b))) if top == d and 1e-30 < abs(b) < 1e30:
            return tree.Constant(1 / b, FLOAT)
    return ONE if rule == d else None


def zero_with(cotangent: tree.Expression, value: tree.Expression) -> tree.Expression:
    """`value` is a multiple of the cotangent."""
    if isinstance(value, tree.Apply) and value.primitive == builtins.GUARDED_PRODUCT:
        return value
    return tree.Select(tree.Apply("==", (cotangent, ZERO), BOOL), ZERO, value, FLOAT)


def chained(cotangent: tree.Expression, factor: tree.Expression) -> tree.Expression:
    """Their product; but zero where the cotangent is, even if the factor is NaN or infinite."""
    product = times(cotangent, factor)
    return product if is_safe_factor(factor) else zero_with(cotangent, product)


def guarded(rule: tree.Expression, d: tree.Expression) -> tree.Expression:
    """A rule from the table, in which a zero on either side of each product gives zero."""
    match rule:
        case tree.Select(condition, if_true, if_false):
            return tree.Select(condition, guarded(if_true, d), guarded(if_false, d), FLOAT)
        case tree.Apply("unary -", (operand,)):
            return times(tree.Constant(-1.0, FLOAT), guarded(operand, d))
        case tree.Apply("*", (first, second)):
            is_first = d in walk.subexpressions(first)
            carried, factor = (first, second) if is_first else (second, first)
            return _guarded_product(guarded(carried, d), factor)
        case tree.Apply("/", (top, tree.Constant(number) as bottom)) if 0 < abs(number) < 1e38:
            return _apply("/", guarded(top, d), bottom)
        case tree.Apply("/", (top, bottom)) if is_size(bottom):
            return _apply("/", guarded(top, d), bottom)
        case tree.Apply("/", (top, bottom)):
            return _guarded_product(guarded(top, d), _apply("/", ONE, bottom))
    assert rule in (d, ZERO), rule
    return rule


def _guarded_product(carried: tree.Expression, factor: tree.Expression) -> tree.Expression:
    match factor:
        case tree.Constant() if is_safe_factor(factor):
            return times(carried, factor)
        case tree.Select(condition, if_true, if_false) if is_safe_factor(factor):
            sides = (_guarded_product(carried, each) for each in (if_true, if_false))
            return tree.Select(condition, next(sides), next(sides), FLOAT)
        case tree.Apply("unary -", (operand,)):
            return times(tree.Constant(-1.0, FLOAT), _guarded_product(carried, operand))
    match carried:
        case tree.Apply("unary -", (operand,)):
            return times(tree.Constant(-1.0, FLOAT), _guarded_product(operand, factor))
    return ZERO if carried == ZERO else _apply(builtins.GUARDED_PRODUCT, carried, factor)


def in_plain_order(value: tree.Expression) -> tree.Expression:
    """`a * b / c`, without the other order that a rule takes where `a * b` leaves the range."""
    match value := walk.map_operands(value, in_plain_order):
        case tree.Select(
            _,
            tree.Apply("*", (a, tree.Apply("/", (b, c)))),
            tree.Apply("/", (tree.Apply("*", factors), divisor)) as plain,
        ) if (a, b, c) == (*factors, divisor):
            return plain
    return value


def folded(value: tree.Expression) -> tree.Expression:
    """A derivative from the table, with what constant operands settle worked out."""
    value = walk.map_operands(value, folded)
    match value:
        case tree.Apply(name, (tree.Constant(a), tree.Constant(b))) if name in _COMPARISONS:
            return tree.Constant(_COMPARISONS[name](a, b), BOOL)
        case tree.Apply("abs", (tree.Constant(a),)):
            return tree.Constant(abs(a), FLOAT)
        case tree.Apply("unary -", (tree.Apply("unary -", (operand,)),)):
            return operand
        case tree.Apply("-", (tree.Constant(a), tree.Constant(b))) if _is_exact(a, b):
            return tree.Constant(a - b, FLOAT)
        case tree.Apply("pow", (base, tree.Constant(1.0))):
            return base
        case tree.Select(tree.Constant(holds), if_true, if_false):
            return if_true if holds else if_false
        case tree.Select(condition, tree.TRUE, tree.FALSE):
            return condition
    return value


def _is_exact(*numbers: float) -> bool:
    """In float32 too."""
    return all(abs(each) < 2**12 and math.fmod(each, 2**-8) == 0 for each in numbers)
