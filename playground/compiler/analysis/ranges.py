"""Bounds on ints: proves accesses in range, and settles the tests and clamps that it can.

What it proves holds where the access stands, under the conditions around it. So this runs after
every transform that moves code. Nothing may be concluded from a loop having ended, as GPU threads
leave loops early when a run fails or is stopped.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from playground.compiler import stopping
from playground.compiler.analysis import affine
from playground.compiler.analysis.affine import Affine, Count, Forms
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import (
    greater,
    least,
    lesser,
    most,
    possibly,
    surely,
    truncated,
)
from playground.compiler.ir.types import BOOL, INT

Interval: TypeAlias = tuple[int, int]  # both ends included
ANY: Interval = -(2**31), 2**31 - 1
# How much of a condition is searched for facts. Flags and `?:` could make that take for ever.
_MOST_TESTS, _LARGEST_TEST = 64, 64


class _Known(NamedTuple):
    expression: tree.Expression
    bounds: Interval = ANY
    form: Affine | None = None


def _fitting(*values: int) -> Interval:
    low, high = lesser(*values), greater(*values)
    return (low, high) if ANY[0] <= least(low) and most(high) <= ANY[1] else ANY


def magnitude(bounds: Interval) -> int:
    """No int within them is larger, whatever the sizes are."""
    return max(-least(bounds[0]), most(bounds[1]))


def is_inside(bounds: Interval, size: int) -> bool:
    """Whether every index within them is sure to be in range."""
    return surely(bounds[0] >= 0) and surely(bounds[1] < size)


def _overlap(a: Interval, b: Interval) -> Interval:
    """Where there is none the code never runs, and either will do."""
    if b is ANY:
        return a
    low, high = greater(a[0], b[0]), lesser(a[1], b[1])
    return (low, high) if possibly(low <= high) else a


def interval_of(primitive: str, operands: Sequence[Interval]) -> Interval:
    (a, b), (c, d) = operands[0], operands[-1]
    match primitive:
        case "+":
            return _fitting(a + c, b + d)
        case "-":
            return _fitting(a - d, b - c)
        case "unary -":
            return _fitting(-a, -b)
        case "*":
            return _fitting(a * c, a * d, b * c, b * d)
        case "/" if least(c) > 0:
            return _fitting(*(truncated(x, y) for x in (a, b) for y in dict.fromkeys((c, d))))
        case "%" if least(c) > 0:
            return greater(lesser(a, 0), 1 - d), lesser(greater(b, 0), d - 1)
        case "&" if least(c) >= 0:
            return 0, d
        case "abs":
            return _fitting(greater(a, -b, 0), abs(a), abs(b))
        case "min":
            return lesser(a, c), lesser(b, d)
        case "max":
            return greater(a, c), greater(b, d)
        case "clamp":
            return interval_of("min", [interval_of("max", operands[:2]), operands[2]])
    return ANY


def _verdict(primitive: str, left: Interval, right: Interval) -> bool | None:
    if primitive[0] == ">":
        primitive, left, right = affine.MIRRORED[primitive], right, left
    (a, b), (c, d) = left, right
    if primitive[0] == "<":
        gap = int(primitive == "<")
        return True if surely(b + gap <= c) else False if surely(a + gap > d) else None
    equal = True if a == b == c == d else False if surely(b < c) or surely(d < a) else None
    return equal if equal is None or primitive == "==" else not equal


def _allowed(primitive: str, other: Interval) -> Interval:
    """The values for which `value <primitive> other` can hold."""
    low, high = other
    return {
        "<": (ANY[0], high - 1),
        "<=": (ANY[0], high),
        ">": (low + 1, ANY[1]),
        ">=": (low, ANY[1]),
        "==": other,
    }.get(primitive, ANY)


def _winner(primitive: str, operands: Sequence[_Known]) -> _Known | None:
    """The operand that a min, a max or a clamp always gives."""
    if primitive == "clamp":
        lower = _winner("max", operands[:2])
        return lower and _winner("min", [lower, operands[2]])
    if primitive in ("min", "max"):
        for small, large in (operands, operands[::-1]):
            if surely(small.bounds[1] <= large.bounds[0]):
                return small if primitive == "min" else large
    return None


def whole_output(module: tree.Module) -> list[Interval]:
    return [(0, greater(size - 1, 0)) for size in module.interface.output_shape]


class Ranges:
    """Takes a flat module's statements in order. `coordinates` bounds the elements that run."""

    def __init__(
        self,
        module: tree.Module,
        coordinates: Sequence[Interval],
        unknown_trips: float = math.inf,
        measure: Callable[[Any], Any] = most,
    ) -> None:
        """`measure` gives what a run-time size counts as in `work`."""
        self._unknown_trips, self._measure = unknown_trips, measure
        self._module, self._interface = module, module.interface
        self._forms = Forms(module.main, dict(module.interface.extents))
        self._atoms: dict[tree.Expression, Interval] = {
            tree.Coordinate(axis): bounds for axis, bounds in enumerate(coordinates)
        }
        self._variables: dict[tree.Variable, _Known] = {}
        self._facts: dict[Affine, Interval] = {}
        self._work: dict[int, tuple[tree.Statement, float]] = {}
        self._exact: dict[
            int, tree.Apply
        ] = {}  # by id, as equal nodes stand under other conditions
        self._most_trips: dict[tree.Variable, float] = {}

    def module(self) -> tree.Module:
        return replace(self._module, main=self.block(self._module.main))

    def work(self, block: tree.Block) -> float:
        """At most about how many operations it takes, if it has been through `block`."""
        total: float = 0
        for each in block:
            if id(each) not in self._work:
                own = 1 + len(walk.subexpressions(*walk.own_expressions(each)))
                if isinstance(each, tree.DeclareArray) and type(each.array) is tree.Array:
                    own += self._measure(each.array.length)
                trips = self._measure(self.trips(each)) if isinstance(each, tree.Loop) else 1
                inner = self.work(walk.inner_statements(each))
                self._work[id(each)] = (
                    each,
                    (self._unknown_trips if most(trips) > 2**30 else trips) * (own + inner),
                )
            total += self._work[id(each)][1]
        return total

    def block(self, block: tree.Block) -> tree.Block:
        return tuple([new for statement in block for new in self._statement(statement)])

    def limit(self, atom: tree.Extent | tree.Coordinate, bounds: Interval) -> None:
        self._atoms[atom] = bounds

    def bounds(self, value: tree.Expression) -> Interval:
        """`ANY` if it may overflow. Its variables must have been through `block`."""
        return self._visit(value).bounds

    def is_exact(self, apply: tree.Apply) -> bool:
        """Whether int arithmetic that `block` gave can neither overflow nor divide by zero."""
        return id(apply) in self._exact

    def most_trips(self, loop: tree.Loop) -> float:
        """Of a loop that has been through `block`."""
        return most(self.trips(loop))

    def trips(self, loop: tree.Loop) -> float:
        """As `most_trips`, in terms of the sizes."""
        return self._most_trips.get(loop.counter.variable, math.inf) if loop.counter else math.inf

    def _statement(self, statement: tree.Statement) -> tree.Block:
        stopping.raise_if_cancelled()
        match statement:
            case tree.If():
                return self._if(statement)
            case tree.Loop():
                return (self._loop(statement),)
            case tree.Declare(variable) if variable in self._forms.definitions:
                known = self._visit(statement.value)
                if isinstance(known.expression, tree.Constant) and variable.type in (BOOL, INT):
                    self._variables[variable] = known
                elif variable.type == INT:
                    self._atoms[variable] = known.bounds
                    form = known.form or Affine.of(variable)
                    self._variables[variable] = _Known(variable, known.bounds, form)
                else:
                    self._variables.pop(variable, None)
                return (tree.Declare(variable, known.expression, statement.span),)
        return (walk.map_own_expressions(statement, self._expression),)

    def _if(self, statement: tree.If) -> tree.Block:
        condition = self._expression(statement.condition)
        if isinstance(condition, tree.Constant):
            return self.block(statement.if_true if condition.value else statement.if_false)
        branches = []
        for block, holds in ((statement.if_true, True), (statement.if_false, False)):
            with self._assuming(condition if block else tree.TRUE, holds):
                branches.append(self.block(block))
        return (tree.If(condition, branches[0], branches[1], statement.span),)

    def _loop(self, loop: tree.Loop) -> tree.Loop:
        counter = loop.counter and walk.map_own_expressions(loop.counter, self._expression)
        if count := self._forms.count(loop):
            self._variables.pop(count.counter, None)  # it is past its limit at the last test
        condition = self._expression(loop.condition)
        step = tuple(walk.map_own_expressions(each, self._expression) for each in loop.step)
        if count:
            low, high = self._atoms[count.counter] = self._counter_bounds(count)
            self._variables[count.counter] = _Known(
                count.counter, (low, high), Affine.of(count.counter)
            )
            trips = math.inf if (low, high) == ANY else (high - low) // abs(count.step) + 1
            self._most_trips[count.counter] = min(trips, self._window(count), key=most)
        with self._assuming(condition, True):
            return tree.Loop(counter, condition, step, self.block(loop.body), loop.span)

    def _window(self, count: Count) -> float:
        """The most trips of a loop whose ends move together, such as from `c - 2` to `c + 2`."""

        def among(extreme: str, end: tree.Expression) -> Iterator[Affine]:
            end = self._forms.looked_through(end)
            if isinstance(end, tree.Apply) and end.primitive == extreme:
                for operand in end.operands:
                    yield from among(extreme, operand)
            elif (known := self._visit(end)).form and magnitude(known.bounds) < 2**30:
                yield known.form

        lows = list(among("max", count.start)) if count.step == 1 else []
        gaps = (
            high - low + is_reached
            for low in lows
            for limit, is_reached in count.limits
            for high in among("min", limit)
        )
        widths = (greater(each.constant, 1) for each in gaps if not each.terms)
        return min(widths, key=most, default=math.inf)

    def _counter_bounds(self, count: Count) -> Interval:
        start, rising = self._visit(count.start).bounds, count.step > 0
        ends = [
            self._visit(limit).bounds[rising] - (0 if reached else 1 if rising else -1)
            for limit, reached in count.limits
        ]
        last = (lesser if rising else greater)(*ends or [ANY[rising]])
        if _fitting(last + count.step) == ANY:
            return ANY  # it may wrap around
        return (start[0], greater(last, start[0])) if rising else (lesser(last, start[1]), start[1])

    @contextmanager
    def _assuming(self, condition: tree.Expression, holds: bool) -> Iterator[None]:
        before: dict[Affine, Interval] = {}
        for test in self._tests(condition, holds):
            left, right = map(self._visit, test.operands)
            name = test.primitive
            for side, relation, other in (
                (left, name, right),
                (right, affine.MIRRORED[name], left),
            ):
                if side.form and side.form.terms:
                    before.setdefault(side.form, self._facts.get(side.form, ANY))
                    self._facts[side.form] = _overlap(side.bounds, _allowed(relation, other.bounds))
        yield
        self._facts |= before

    def _tests(self, condition: tree.Expression, holds: bool) -> Iterator[tree.Apply]:
        """Comparisons of ints that hold."""
        pending = [affine.implied(condition, holds)]
        for _ in range(_MOST_TESTS):
            while pending and (test := next(pending[-1], None)) is None:
                pending.pop()
            match test if pending else None:
                case None:
                    return
                case tree.Apply(name, (left, _)) as found if (
                    name in affine.MIRRORED and left.type == INT and _is_plain(found)
                ):
                    yield found
                case (tree.Variable() as flag) | tree.Apply("!", (tree.Variable() as flag,)):
                    if (definition := self._forms.looked_through(flag)) is not flag:
                        pending.append(affine.implied(definition, test is flag))

    def _expression(self, expression: tree.Expression) -> tree.Expression:
        return self._visit(expression).expression

    def _visit(self, expression: tree.Expression) -> _Known:
        known = self._by_kind(expression)
        if known.form is None:
            return known
        low = high = known.form.constant
        for atom, factor in known.form.terms.items():
            ends, is_falling = self._atom(atom), factor < 0
            low, high = low + factor * ends[is_falling], high + factor * ends[not is_falling]
        bounds = _overlap(known.bounds, _fitting(low, high))
        bounds = _overlap(bounds, self._facts.get(known.form, ANY))
        if not known.form.terms and not walk.can_fail(known.expression):
            return _Known(affine.integer(low), bounds, known.form)
        return _Known(known.expression, bounds, known.form)

    def _atom(self, atom: tree.Expression) -> Interval:
        return _overlap(self._atoms.get(atom, ANY), self._facts.get(Affine.of(atom), ANY))

    def _by_kind(self, expression: tree.Expression) -> _Known:
        match expression:
            case tree.Variable():
                return self._variables.get(expression) or _Known(expression)
            case tree.Apply():
                return self._apply(expression)
            case tree.Select():
                return self._select(expression)
            case tree.Read(indices=tuple(indices)):
                known = [self._visit(index) for index in indices]
                shape = self._interface.input(expression.input).shape
                inside = all(
                    is_inside(each.bounds, n) for each, n in zip(known, shape, strict=True)
                )
                new = tuple([each.expression for each in known])
                return _Known(
                    tree.Read(expression.input, new, expression.span, inside, expression.type)
                )
            case tree.Element(array):
                index = self._visit(expression.index)
                inside = is_inside(index.bounds, array.length)
                return _Known(tree.Element(array, index.expression, expression.span, inside))
            case tree.Pick():
                return _Known(walk.map_operands(expression, self._expression))
        return _Known(expression, ANY, self._forms.of(expression))

    def _apply(self, apply: tree.Apply) -> _Known:
        name, operands = apply.primitive, [self._visit(each) for each in apply.operands]
        new = tree.Apply(name, tuple([each.expression for each in operands]), apply.type)
        if name == "!" and isinstance(new.operands[0], tree.Constant):
            return _Known(tree.Constant(not new.operands[0].value, BOOL))
        if apply.operands[0].type != INT:
            return _Known(new)
        bounds = [each.bounds for each in operands]
        if name in affine.MIRRORED:
            verdict = _verdict(name, *bounds)
            settled = verdict is not None and not walk.can_fail(new)
            return _Known(tree.Constant(bool(verdict), BOOL) if settled else new)
        if apply.type != INT:
            return _Known(new)
        if (winner := _winner(name, operands)) and not walk.can_fail(new):
            return winner
        if (own := interval_of(name, bounds)) != ANY:
            self._exact[id(new)] = new
        return _Known(new, own, affine.combined(name, [each.form for each in operands]))

    def _select(self, select: tree.Select) -> _Known:
        condition = self._expression(select.condition)
        if isinstance(condition, tree.Constant):
            return self._visit(select.if_true if condition.value else select.if_false)
        sides = []
        for side, holds in ((select.if_true, True), (select.if_false, False)):
            has_use_for_facts = side.type == INT or walk.operands(side)
            with self._assuming(condition if has_use_for_facts else tree.TRUE, holds):
                sides.append(self._visit(side))
        first, second = sides
        if (first.expression, second.expression) == (tree.TRUE, tree.FALSE):
            return _Known(condition)
        new = tree.Select(condition, first.expression, second.expression, select.type)
        return _Known(new, _fitting(*first.bounds, *second.bounds))


def _is_plain(test: tree.Expression) -> bool:
    parts = walk.subexpressions(test)
    return len(parts) <= _LARGEST_TEST and not any(isinstance(e, tree.Select) for e in parts)
