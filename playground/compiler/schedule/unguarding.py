"""Runs a loop with plain products for its guarded ones, and again as written if that matters.

A plain product differs only in being NaN, or -0, where the guarded one is 0. A tangent is linear in
each of them, so the NaN reaches the loop's result.
"""

import functools
from dataclasses import replace

from playground.compiler.ir import values
from playground.compiler.ir.builtins import plain_name
from playground.compiler.ir.folds import only_if
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import ZERO, Loop, Value

_PASS_NAN_ON = ("+", "-", "*", "unary -")


def unguarded_first(value: Value) -> Value:
    """It keeps every bit."""
    loop = Loop.of(value)
    if (
        not loop
        or value.type != FLOAT
        or len(loop.fold.states) != 2
        or loop.state in loop.goes_on.free
    ):
        return value

    @functools.cache
    def plain(part: Value) -> Value:
        name = plain_name(part.op)
        if name not in _PASS_NAN_ON or part.free.isdisjoint(loop.fold.states):
            return part
        return values.rebuilt(name, [*map(plain, part.operands)], part.type, part.span)

    update = loop.updates[loop.state]
    if (new := plain(update)) is update:
        return value
    unguarded = replace(loop, updates={**loop.updates, loop.state: new})
    quick = unguarded.between(loop.starts[loop.counter], loop.end, value.span)
    if loop.fold.is_sum and loop.starts[loop.state] is ZERO:
        return only_if(values.compared("!=", quick, quick), value, quick)
    is_sure = values.compared(">", values.operation("abs", quick), ZERO)
    return only_if(values.operation("!", is_sure), value, quick)
