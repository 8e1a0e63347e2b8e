"""The kinds of loop that have schedules and derivative rules of their own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from playground.compiler.analysis import linear
from playground.compiler.analysis.sizes import bounds, extent, most_volume, starts_anywhere
from playground.compiler.ir import values
from playground.compiler.ir.symbolic import possibly, surely
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Load, Loop, State, Value
from playground.compiler.options import Options


@dataclass(frozen=True)
class Nest:
    """A sum of the same few terms in each trip of loops that carry nothing else."""

    start: Value
    loops: tuple[Loop, ...]  # the outermost first
    conditions: tuple[Value, ...]  # under which a trip has terms
    terms: tuple[Value, ...]

    @property
    def counters(self) -> tuple[State, ...]:
        return tuple(each.counter for each in self.loops)

    @property
    def offsets(self) -> list[Value]:
        return [values.shifted(each, -bounds(each)[0]) for each in self.counters]

    @property
    def limits(self) -> list[Value]:
        """What says whether counters that are within their bounds are those of a trip."""
        found = []
        for loop in self.loops:
            counter, start = loop.counter, loop.starts[loop.counter]
            if possibly(bounds(start)[1] > bounds(counter)[0]):
                found.append(values.compared(">=", counter, start))
            if possibly(bounds(loop.end)[0] <= bounds(counter)[1]):
                found.append(values.compared("<", counter, loop.end))
        return found


def as_nest(value: Value) -> Nest | None:
    loops: list[Loop] = []
    conditions: list[Value] = []
    while True:
        if loop := Loop.of(value):
            is_plain = (len(loop.fold.states), loop.fold.step, loop.goes_on) == (2, 1, values.TRUE)
            if not (loop.fold.is_sum and is_plain):
                return None
            if loops and loop.starts[loop.state] is not loops[-1].state:
                return None
            loops.append(loop)
            value = loop.updates[loop.state]
        elif loops and value.op == SELECT and loops[-1].state in value.operands[1:]:
            holds = value.operands[2] is loops[-1].state
            conditions += values.conjuncts(value.operands[0], holds)
            value = value.operands[1 if holds else 2]
        else:
            break
    terms: list[Value] = []
    while loops and value.op in ("+", "-"):
        sign, is_first = value.op, loops[-1].state in value.operands[0].free
        value, term = value.operands[:: 1 if is_first else -1]
        terms.insert(0, term if sign == "+" else values.operation("unary -", term))
    if not terms or value is not loops[-1].state:
        return None
    return Nest(loops[0].starts[loops[0].state], tuple(loops), tuple(conditions), tuple(terms))


def is_scan(value: Value) -> bool:
    """Whether it is a loop that depends on some axis only through where it stops."""
    loop = Loop.of(value)
    if not loop or abs(loop.fold.step) != 1 or loop.goes_on is not values.TRUE:
        return False
    others = frozenset().union(*(each.free for each in value.operands[1:]))
    return (
        loop.state is not loop.counter
        and loop.starts[loop.counter].number is not None
        and not loop.end.free <= others
    )


def scanned_axis(value: Value) -> Axis | None:
    """The one along which a scan makes one more trip for each element, so one run gives all."""
    if not (loop := Loop.of(value)) or not is_scan(value):
        return None
    along, (first, last) = values.in_order(loop.end.free)[0], bounds(loop.end)
    start = bounds(loop.starts[loop.counter])[0]
    is_ahead = surely(first >= start if loop.fold.step > 0 else last <= start)
    is_plain = is_ahead and loop.end is values.shifted(along, first)
    return along if is_plain and isinstance(along, Axis) else None


@dataclass(frozen=True)
class Scatter:
    """A sum whose terms each go to the one element that computed keys select."""

    nest: Nest  # with no mention of the keys' axes
    keys: dict[Value, Value]  # by axis
    counts_every_trip: bool  # as where the other elements add a zero


def as_scatter(value: Value) -> Scatter | None:
    if not (nest := as_nest(value)):
        return None
    conditions, terms = list(nest.conditions), nest.terms
    is_choice = len(terms) == 1 and terms[0].op == SELECT and terms[0].operands[2] is values.ZERO
    if pads := is_choice and not (conditions or nest.limits):
        conditions, terms = [*values.conjuncts(terms[0].operands[0])], terms[0].operands[1:2]
    keys: dict[Value, Value] = {}
    others: list[Value] = []
    for test in conditions:
        match key_of(test, value.free - keys.keys(), nest.counters):
            case axis, key, *tests if test.op == "==":
                keys[axis] = key
                others += tests
            case _:
                others.append(test)
    ends = (end for each in nest.loops for end in (each.starts[each.counter], each.end))
    parts = [nest.start, *keys.values(), *ends]
    if not keys or any(not each.free.isdisjoint(keys) for each in parts):
        return None
    zero = values.constant(0)
    selected = values.renaming(
        {
            axis: values.operation("clamp", key, zero, values.constant(extent(axis) - 1))
            for axis, key in keys.items()
        }
    )
    rest = Nest(nest.start, nest.loops, tuple(map(selected, others)), tuple(map(selected, terms)))
    return Scatter(rest, keys, pads)


def key_of(test: Value, axes: frozenset[Value], counters: Sequence[State]) -> list[Value]:
    """If it compares a key with an axis: the axis, the key as an int, and what else must hold."""
    if test.op not in ("==", "!=") or test.free.isdisjoint(counters):
        return []
    if test.operands[0].type == INT:
        form = linear.form_of(values.operation("-", *test.operands), may_wrap=True)
        for axis in values.in_order(axes.intersection(form)):
            rest = linear.without(form, axis)
            # Not with a slice's origin in the key, or each slice would go through all the terms.
            atoms = rest.keys() - {linear.ONE}
            if abs(form[axis]) == 1 and all(each.free and axis not in each.free for each in atoms):
                return [axis, linear.value_of(linear.combined((rest, -form[axis])))]
    for key, other in (test.operands, test.operands[::-1]):
        if (
            other.op == "float"
            and other.operands[0] in axes
            and surely(extent(other.operands[0]) <= 2**24)
        ):
            whole = values.operation("int", key, type_=INT)
            is_whole = values.compared("==", values.operation("float", whole, type_=FLOAT), key)
            return [other.operands[0], whole, is_whole]
    return []


@dataclass(frozen=True)
class Contraction:
    """A sum whose terms read some things along one group of axes, and others along another.

    A tile of elements then needs far fewer reads than its elements would one by one.
    """

    nest: Nest
    groups: tuple[tuple[Value, ...], tuple[Value, ...]]
    batch: tuple[Value, ...]  # the other axes


def is_worth_tiling(value: Value, options: Options) -> bool:
    if not (found := as_contraction(value)):
        return False
    rows, columns, terms = map(most_volume, (*found.groups, found.nest.counters))
    return (
        min(rows, columns) >= options.least_tile[0]
        and terms >= options.least_tile[1]
        and rows * columns * terms >= options.least_terms_to_tile
    )


def as_contraction(value: Value) -> Contraction | None:
    if not (nest := as_nest(value)) or any(map(starts_anywhere, nest.counters)):
        return None
    reads = [
        each
        for each in values.nodes(*nest.terms, *nest.conditions)
        if isinstance(each.op, Load) and not each.free <= value.free
    ]
    by_reads: dict[frozenset[Value], list[Value]] = defaultdict(list)
    for axis in values.in_order(value.free):
        if possibly(extent(axis) > 1):
            by_reads[frozenset(each for each in reads if axis in each.free)].append(axis)
    pairs = [
        (tuple(first), tuple(second))
        for at, (own, first) in enumerate(by_reads.items())
        for other, second in list(by_reads.items())[at + 1 :]
        if own and other and own.isdisjoint(other)
    ]
    if not pairs:
        return None
    groups = max(pairs, key=lambda pair: min(map(most_volume, pair)))
    batch = [each for each in values.in_order(value.free) if each not in groups[0] + groups[1]]
    return Contraction(nest, groups, tuple(batch))
