"""A value graph's ints as sums of whole multiples, and what that proves about comparisons."""

import functools
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.analysis.ranges import ANY, magnitude
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import values
from playground.compiler.ir.symbolic import as_int, least, lesser, most, surely
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import State, Value

Form: TypeAlias = Mapping[Value, int]  # each atom's factor, and under ONE the constant
ONE = values.constant(1)
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_DEEPEST_PROOF = 3


def combined(*parts: tuple[Form, int]) -> Form:
    """The sum of forms, each times a number."""
    total: dict[Value, int] = {}
    for form, scale in parts:
        for atom, factor in form.items():
            total[atom] = total.get(atom, 0) + factor * scale
    return {atom: factor for atom, factor in total.items() if factor}


def form_of(value: Value, *, may_wrap: bool = False) -> Form:
    """With `may_wrap` it holds only modulo 2^32, and no bounds are asked for."""

    @functools.cache
    def of(each: Value) -> Form:
        if each.number is not None:
            return combined(({ONE: 1}, as_int(each.number)))
        if each.op in ("+", "-", "unary -", "*") and (may_wrap or bounds(each) != ANY):
            first, last = of(each.operands[0]), of(each.operands[-1])
            if each.op != "*":
                return combined((first, each.op != "unary -"), (last, 1 if each.op == "+" else -1))
            for factor, other in ((first, last), (last, first)):
                if factor.keys() <= {ONE}:
                    return combined((other, factor.get(ONE, 0)))
        return {each: 1}

    return of(value)


def value_of(form: Form) -> Value:
    total = None
    for atom in sorted(form.keys() - {ONE}, key=lambda each: (surely(form[each] < 0), each.serial)):
        is_subtracted = total is not None and surely(form[atom] < 0)
        term = values.operation("*", atom, values.constant(form[atom] * (-1) ** is_subtracted))
        total = values.operation("-" if is_subtracted else "+", total, term) if total else term
    return values.shifted(total or values.constant(0), form.get(ONE, 0))


def without(form: Form, atom: Value) -> Form:
    return {each: factor for each, factor in form.items() if each is not atom}


def margin(test: Value) -> Form | None:
    """For an inequality of ints, what is at least zero just where it holds."""
    name = test.op
    if name == "!":
        test = test.operands[0]
        name = OPPOSITES.get(test.op) if isinstance(test.op, str) else None
    if name not in ("<", "<=", ">", ">=") or test.operands[0].type != INT:
        return None
    sign, (left, right) = 1 if name in (">", ">=") else -1, map(form_of, test.operands)
    return combined((left, sign), (right, -sign), ({ONE: -1}, name in ("<", ">")))


def negated(form: Form) -> Form:
    """The margin of the opposite test."""
    return combined((form, -1), ({ONE: 1}, -1))


def lowest(form: Form) -> int:
    return sum(lesser(*(factor * end for end in bounds(atom))) for atom, factor in form.items())


def is_modest(form: Form) -> bool:
    """Whether no int that is made from it can overflow."""
    sizes = (most(abs(factor)) * magnitude(bounds(atom)) for atom, factor in form.items())
    return sum(sizes) < limits.TENSOR_ELEMENTS


def is_never_negative(form: Form, *, in_trips: bool = False, depth: int = _DEEPEST_PROOF) -> bool:
    """With `in_trips`, only where each counter is between its loop's start and end."""

    def limits(atom: Value, is_lower: bool) -> Iterator[Form]:
        if atom.op == ("max" if is_lower else "min"):
            yield from map(form_of, atom.operands)
        elif in_trips and isinstance(atom, State) and atom.counts:
            start, end, step = atom.counts
            last = combined((form_of(end), 1), ({ONE: 1}, -1 if step > 0 else 1))
            yield form_of(start) if is_lower == (step > 0) else last

    def holds_with(atom: Value, limit: Form) -> bool:
        rest = combined((without(form, atom), 1), (limit, form[atom]))
        return is_never_negative(rest, in_trips=in_trips, depth=depth - 1)

    return surely(lowest(form) >= 0) or any(
        all(holds_with(atom, form_of(each)) for each in atom.operands)
        if atom.op == ("min" if factor > 0 else "max")
        else any(holds_with(atom, limit) for limit in limits(atom, factor > 0))
        for atom, factor in (form.items() if depth else ())
        if least(factor) > 0 or most(factor) < 0
    )


def is_at_most(small: Value, large: Value) -> bool:
    return is_never_negative(combined((form_of(large), 1), (form_of(small), -1)))
