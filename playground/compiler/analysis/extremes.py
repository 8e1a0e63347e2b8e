"""Loops that find a maximum or a minimum, however that is spelled."""

import math
from dataclasses import dataclass

from playground.compiler.analysis.nests import Nest
from playground.compiler.ir import values
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import SELECT, Loop, Value


@dataclass(frozen=True)
class Extreme:
    """Runs of its terms may be folded from `identity`, and their results then joined in order.

    That keeps the bits, NaNs and the sign of a zero included.
    """

    nest: Nest  # with one term
    update: Value  # of the innermost loop's state and the term alone
    identity: float

    def join(self, best: Value, term: Value) -> Value:
        new = {self.nest.loops[-1].state: best, self.nest.terms[0]: term}
        return values.substituted(self.update, new)


def as_extreme(value: Value) -> Extreme | None:
    loops: list[Loop] = []
    conditions: list[Value] = []
    while value.type == FLOAT:
        if loop := Loop.of(value):
            is_plain = (len(loop.fold.states), loop.fold.step, loop.goes_on) == (2, 1, values.TRUE)
            if not is_plain or (loops and loop.starts[loop.state] is not loops[-1].state):
                return None
            loops.append(loop)
            value = loop.updates[loop.state]
        elif loops and value.op == SELECT and (state := loops[-1].state) in value.operands[1:]:
            holds = value.operands[2] is state
            tests = values.conjuncts(value.operands[0], holds)
            conditions += [each for each in tests if state not in each.free]
            value = value.operands[1 if holds else 2]
            if contests := [each for each in tests if state in each.free]:
                return _extreme(
                    loops, conditions, values.select(values.all_of(contests), value, state)
                )
        else:
            return _extreme(loops, conditions, value) if loops else None
    return None


def _extreme(loops: list[Loop], conditions: list[Value], update: Value) -> Extreme | None:
    best = loops[-1].state
    if update.op in ("max", "min") and best in update.operands:
        term, is_max = update.operands[update.operands[0] is best], update.op == "max"
    elif update.op == SELECT and update.operands[2] is best:
        test, term, _ = update.operands
        if test.op not in ("<", "<=", ">", ">=") or set(test.operands) != {term, best}:
            return None
        is_max = (test.op in (">", ">=")) == (test.operands[0] is term)
    else:
        return None
    nest = Nest(loops[0].starts[loops[0].state], tuple(loops), tuple(conditions), (term,))
    states = [each.state for each in loops]
    ends = (end for each in loops for end in (each.starts[each.counter], each.end))
    if not all(each.free.isdisjoint(states) for each in (term, *conditions, *ends)):
        return None
    return Extreme(nest, update, -math.inf if is_max else math.inf)
