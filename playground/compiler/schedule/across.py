"""Finds loops whose trips can run side by side in the lanes, in code that is otherwise scalar.

Such a loop hands nothing from trip to trip but sums and extremes. Each lane keeps its own, except
of a sum of floats, whose terms must be added in order.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from playground.compiler.analysis.affine import Affine, Forms, apply, compare, integer
from playground.compiler.analysis.effects import Effects, evaluated
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT

FEWEST_TRIPS = 64  # that repay it
MOST_TERMS_A_TRIP = 4


@dataclass(frozen=True, slots=True)
class Across(tree.Loop):
    """Its counter goes up by 1, as far as the right side of its condition, a `<`."""


@dataclass(frozen=True, slots=True)
class Fold(tree.Accumulate):
    """Joins a value to a variable from outside an `Across`; with "=", stores to such an array."""

    operation: str
    blocks: tuple[tree.Storage, tree.Storage] | None = None  # see `blocked_sums`

    @property
    def is_ordered(self) -> bool:
        return self.operation == "+" and self.value.type == FLOAT


class Spreader:
    def __init__(self, module: tree.Module, ranges: Ranges) -> None:
        self._interface = module.interface
        self._ranges = ranges
        self._forms = Forms(module.body, dict(module.interface.extents))
        self._effects = Effects()

    def block(self, block: tree.Block) -> tree.Block:
        """Nothing may rebuild the result's loops, or they would be ordinary ones again."""
        return tuple(map(self._statement, block))

    def suits_better_than_elements(self, main: tree.Block) -> bool:
        """Whether loops run along the inputs' rows, where output elements would lie rows apart."""
        last = tree.Coordinate(len(self._interface.output_shape) - 1)
        loops = [each for each in walk.statements(self.block(main)) if isinstance(each, Across)]
        return bool(loops) and all(self._alignment(each.body, last) <= 0 for each in loops)

    def _statement(self, each: tree.Statement) -> tree.Statement:
        if isinstance(each, tree.If):
            return replace(
                each, if_true=self.block(each.if_true), if_false=self.block(each.if_false)
            )
        if isinstance(each, tree.Loop):
            return self._across(each) or replace(each, body=self.block(each.body))
        return each

    def _across(self, loop: tree.Loop) -> Across | None:
        count = self._forms.count(loop)
        if (
            not count
            or (count.step, count.has_other_exits, len(count.limits), len(loop.step))
            != (1, False, 1, 1)
            or not FEWEST_TRIPS <= self._ranges.counted_to(loop) <= 2**30
            or self._alignment(loop.body, count.counter) < 0
            or self._may_fail(loop)
        ):
            return None
        outer, ((limit, is_reached),) = self._effects.of(loop).writes, count.limits

        def folded(each: tree.Statement) -> tree.Block:
            fold = _as_fold(each)
            return (fold if fold and walk.stored(fold) in outer else each,)

        body = walk.rewritten(loop.body, folded)
        if not walk.used(limit).isdisjoint([*outer, count.counter]) or not all(
            self._is_independent(each, body, count.counter) for each in outer
        ):
            return None
        end = apply("+", limit, integer(1)) if is_reached else limit
        return Across(loop.counter, compare("<", count.counter, end), loop.step, body, loop.span)

    def _may_fail(self, loop: tree.Loop) -> bool:
        """Errors would come in another order."""
        raises = self._interface.out_of_bounds == "raise"
        return any(
            isinstance(s, tree.SetOutput | tree.Write) for s in walk.statements(loop.body)
        ) or any(
            walk.fails_itself(each) and (raises or not isinstance(each, tree.Read))
            for each in walk.expressions((loop,))
        )

    def _is_independent(
        self, outer: tree.Storage, body: tree.Block, counter: tree.Variable
    ) -> bool:
        stores = [each for each in walk.statements(body) if walk.stored(each) == outer]
        # A total of blocks has its order too.
        if outer.type == DOUBLE or not all(isinstance(each, Fold) for each in stores):
            return False
        if isinstance(outer, tree.Variable):
            operations = {each.operation for each in stores if isinstance(each, Fold)}
            if outer.type == FLOAT and "+" in operations and _most_runs(body, outer) > 1:
                # A trip's terms must stay together, which is easy only if it is sure to have all.
                certain = sum(walk.stored(each) == outer for each in body)
                if not len(stores) == certain <= MOST_TERMS_A_TRIP:
                    return False
            is_read = any(outer in walk.used(*evaluated(each)) for each in walk.statements(body))
            return len(operations) == 1 and not is_read
        return outer.type != BOOL and all(
            each.index == counter
            for each in walk.expressions(body)
            if isinstance(each, tree.Element) and each.array == outer
        )

    def _alignment(self, block: tree.Block, along: tree.Expression) -> int:
        """How many more reads go along a row as this value grows than go across rows."""
        total = 0
        for indices in _indices(block):
            *leading, last = [form.terms.get(along, 0) for form in map(self._form, indices)]
            total += -1 if any(leading) else last == 1
        return total

    def _form(self, index: tree.Expression) -> Affine:
        return self._forms.of(index) or Affine({})


def _most_runs(block: tree.Block, variable: tree.Variable) -> float:
    """How many stores to the variable the block has; countless if one is in a loop."""
    inner = (_most_runs(walk.inner_statements(each), variable) for each in block)
    return sum(
        math.inf if runs and isinstance(each, tree.Loop) else runs + (walk.stored(each) == variable)
        for each, runs in zip(block, inner, strict=True)
    )


def _indices(block: tree.Block) -> Iterator[tuple[tree.Expression, ...]]:
    return (e.indices for e in walk.expressions(block) if isinstance(e, tree.Read) and e.indices)


def _as_fold(statement: tree.Statement) -> Fold | None:
    span = statement.span
    match statement:
        case tree.Store(element, value):
            return Fold(element, value, span, "=")
        case tree.Assign(variable, tree.Apply("-", (left, right))) if left == variable:
            return Fold(variable, apply("unary -", right), span, "+")
        case tree.Assign(variable, tree.Apply("+" | "min" | "max" as name, (left, right))):
            if variable in (left, right):
                return Fold(variable, right if left == variable else left, span, name)
        case tree.Assign(variable, tree.Select(test, value, other)) if other == variable:
            return _as_extreme(variable, test, value, span)
        case tree.If(test, (tree.Assign(variable, value),), ()):
            return _as_extreme(variable, test, value, span)
    return None


def _as_extreme(
    best: tree.Variable, test: tree.Expression, value: tree.Expression, span: Span
) -> Fold | None:
    """`if (value > best) best = value;`, which unlike `max` passes over a NaN."""
    if not isinstance(test, tree.Apply) or test.primitive not in ("<", "<=", ">", ">="):
        return None
    if test.operands not in ((value, best), (best, value)):
        return None
    is_max = (test.primitive[0] == ">") == (test.operands[0] == value)
    if best.type == FLOAT:
        harmless = tree.Constant(-math.inf if is_max else math.inf, FLOAT)
        value = tree.Select(compare("==", value, value), value, harmless, FLOAT)
    return Fold(best, value, span, "max" if is_max else "min")
