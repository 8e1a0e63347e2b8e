"""The rule for a linear recurrence whose decay many elements share, as in an online softmax.

Keeping every element's states would take as much memory as the loop takes time. But the sum of the
states times their cotangents obeys the same recurrence, has the same gradient, and is one float.
"""

import functools
from collections.abc import Collection
from dataclasses import replace

from playground.compiler.analysis.sizes import most_volume
from playground.compiler.derive.stage_rules.cotangents import chained, plus, times
from playground.compiler.derive.stage_rules.steps import in_memory_order
from playground.compiler.ir import values
from playground.compiler.ir.builtins import GUARDED_PRODUCT, plain_name
from playground.compiler.ir.folds import folded_over
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import SELECT, ZERO, Loop, State, Value

_LEAST_SHARING = 4


class _NotLinearError(Exception):
    pass


def projected(value: Value, d: Value) -> Value | None:
    """A loop with fewer axes, whose elements add up to those of this one times `d`."""
    loop = Loop.of(value)
    if not loop or len(loop.fold.states) != 2 or loop.fold.is_sum:
        return None
    state, update = loop.state, loop.updates[loop.state]
    try:
        steering = [
            loop.end,
            loop.goes_on,
            loop.starts[loop.counter],
            *_coefficients(update, state),
        ]
    except _NotLinearError:
        return None
    shared = value.free.difference(*(each.free for each in steering))
    if state in loop.goes_on.free or most_volume(shared) < _LEAST_SHARING:
        return None
    own = State(FLOAT, state.label)

    @functools.cache
    def project(part: Value) -> Value:
        if state not in part.free:
            return _dot(d, part, shared)
        if part is state:
            return own
        is_kept = [
            at == 0
            if part.op == SELECT
            else plain_name(part.op) in ("*", "/") and state not in each.free
            for at, each in enumerate(part.operands)
        ]
        pairs = zip(part.operands, is_kept, strict=True)
        return values.with_operands(part, [each if kept else project(each) for each, kept in pairs])

    starts = {**loop.starts, own: project(loop.starts[state])}
    new = replace(loop, starts=starts, updates={**loop.updates, own: project(update)})
    return new.taking(own).value(value.span)


def _coefficients(update: Value, state: State) -> list[Value]:
    """What the state is multiplied by, and what chooses among its ways."""
    found: list[Value] = []
    for each in values.nodes(update, stop_at=lambda part: state not in part.free):
        others = [operand for operand in each.operands if state not in operand.free]
        if each is state or state not in each.free or each.op in ("+", "-", "unary -"):
            continue
        if plain_name(each.op) == "*" and others:
            found += others
        elif each.op in (SELECT, "/") and (steers := each.operands[each.op == "/"]) in others:
            found.append(steers)
        else:
            raise _NotLinearError
    return found


def _dot(d: Value, term: Value, over: Collection[Value]) -> Value:
    """With the term's factors outside the sum, where they can be, so that it can be tiled."""
    if term is ZERO:
        return ZERO
    if term.op in ("+", "-") and all(e.op == GUARDED_PRODUCT for e in term.operands):  # a tangent's
        return values.operation(str(term.op), *(_dot(d, each, over) for each in term.operands))
    is_product = plain_name(term.op) == "*"
    for outer, inner in (term.operands, term.operands[::-1]) if is_product else ():
        if outer.free.isdisjoint(over):
            return values.operation(str(term.op), _dot(d, inner, over), outer)
    product = chained(d, times(d, term))
    axes = in_memory_order(over, product)
    return folded_over(axes, ZERO, lambda s: plus(s, product), "dot", term.span, is_sum=True)
