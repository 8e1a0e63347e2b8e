"""Simplifies a value graph's ints, and settles the tests that their bounds decide."""

from playground.compiler.analysis import linear
from playground.compiler.analysis.ranges import magnitude
from playground.compiler.analysis.sizes import bounds, extent
from playground.compiler.ir import values
from playground.compiler.ir.symbolic import as_int, least, lesser, surely
from playground.compiler.ir.types import BOOL, INT
from playground.compiler.ir.values import SELECT, Value


def settled(root: Value, *, in_trips: bool = False) -> Value:
    """With `in_trips`, a number is also rid of the guards that its loops' ends repeat."""

    def change(value: Value) -> Value | None:
        if value.op == SELECT:
            return _unguarded(value) if in_trips and value.type != BOOL else None
        if value.op in linear.OPPOSITES and all(map(_is_whole, value.operands)):
            value = values.compared(str(value.op), *(each.operands[0] for each in value.operands))
            return _verdict(value) or value
        if not isinstance(value.op, str) or value.operands[0].type != INT:
            return None
        if value.type == BOOL:
            return _verdict(value)
        new = _simpler(value)
        return (
            new if new and surely(extent(new) <= extent(value)) else None
        )  # or its bounds would be lost

    return values.rewriting_upwards(change)(root)


def _is_whole(value: Value) -> bool:
    """Whether it is an int that any float holds exactly."""
    is_converted = value.op == "float" and value.operands[0].type == INT
    return is_converted and magnitude(bounds(value.operands[0])) <= 2**24


def _verdict(test: Value, *, in_trips: bool = False) -> Value | None:
    if (margin := linear.margin(test)) is None:
        return None
    if linear.is_never_negative(margin, in_trips=in_trips):
        return values.TRUE
    is_false = linear.is_never_negative(linear.negated(margin), in_trips=in_trips)
    return values.FALSE if is_false else None


def _unguarded(choice: Value) -> Value | None:
    tests = values.conjuncts(choice.operands[0])
    left = [each for each in tests if _verdict(each, in_trips=True) is not values.TRUE]
    if len(left) == len(tests):
        return None
    return values.with_operands(choice, (values.all_of(left), *choice.operands[1:]))


def _simpler(value: Value) -> Value | None:
    if value.type != INT:
        return None
    if all(each.number is not None for each in value.operands) and len(set(bounds(value))) == 1:
        return values.constant(bounds(value)[0])
    match value.op, value.operands:
        case "min" | "max", (left, right):
            for small, large in ((left, right), (right, left)):
                if linear.is_at_most(small, large):
                    return small if value.op == "min" else large
        case "clamp", (inner, low, high):
            if linear.is_at_most(low, inner) and linear.is_at_most(inner, high):
                return inner
        case "/" | "%", (dividend, divisor) if surely((divisor.number or 0) > 1):
            return _divided(dividend, as_int(divisor.number or 0), is_remainder=value.op == "%")
        case "+" | "-", _:
            form = linear.form_of(value, may_wrap=True)
            parts = (linear.form_of(each, may_wrap=True) for each in value.operands)
            if any(part.keys() - form.keys() - {linear.ONE} for part in parts):  # some cancel
                return linear.value_of(form)
            return _by_division(form)
    return None


def _by_division(form: linear.Form) -> Value | None:
    """`a - a / n * n` is `a % n`, and `a - a % n` is `a / n * n`."""
    for atom, factor in form.items():
        if atom.op in ("/", "%") and surely((by := as_int(atom.operands[1].number or 0)) > 0):
            dividend = linear.form_of(atom.operands[0], may_wrap=True)
            parts = {values.operation(op, *atom.operands): n for op, n in (("/", by), ("%", 1))}
            rest = linear.combined((form, 1), (dividend, -1), (parts, 1))
            if factor == -parts.get(atom, 0) and rest.keys().isdisjoint(
                dividend.keys() - {linear.ONE}
            ):
                return linear.value_of(rest)
    return None


def _divided(dividend: Value, divisor: int, *, is_remainder: bool) -> Value | None:
    """`(a * n + b) / n` is `a`, if `b` is less than `n` and neither is negative."""
    form = linear.form_of(dividend)
    whole = {atom: factor // divisor for atom, factor in form.items() if factor % divisor == 0}
    rest = linear.combined((form, 1), (whole, -divisor))
    highest = -linear.lowest(linear.combined((rest, -1)))
    if least(lesser(linear.lowest(whole), linear.lowest(rest), divisor - 1 - highest)) < 0:
        return None
    return linear.value_of(rest if is_remainder else whole)
