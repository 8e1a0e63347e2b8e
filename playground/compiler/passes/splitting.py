"""Splits a value into stages: what depends on fewer axes than the place where it stands.

Equal values become one stage, whichever axes or counters they are asked for with.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import (
    bounds,
    extent,
    most_trips,
    starts_anywhere,
    volume,
    work,
)
from playground.compiler.ir import values
from playground.compiler.ir.builtins import is_costly
from playground.compiler.ir.stages import Setting, Stage, buffers_read
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Fold, Load, Loop, State, Value
from playground.compiler.options import Options
from playground.compiler.passes.loop_rewrites import with_simpler_loops

# How often a value must be recomputed to repay storing it: a loop, and a costly operation.
_LOOP_REPEATS, _OPERATION_REPEATS = 2, 8
_LONG_LOOP = 64  # operations


def split(root: Stage, setting: Setting, options: Options) -> list[Stage]:
    """Each stands after those that it reads. The last is the root, or is equal to it."""
    return _Splitter(setting, options).stages(replace(root, value=with_simpler_loops(root.value)))


@dataclass(frozen=True)
class _Call:
    """A value as a function of some ints, each of which has become an axis."""

    key: Hashable  # the same for equal functions
    arguments: dict[Axis, Value]  # in the key's order
    value: Value


@dataclass(frozen=True)
class _Place:
    elements: int  # for which the code at this place runs
    loops: tuple[Loop, ...] = ()
    is_certain: bool = True  # that it does run, for all of its counters' values

    def around(self, value: Value) -> tuple[Loop, ...]:
        """The loops that the value cannot leave."""
        used = [at for at, o in enumerate(self.loops) if not value.free.isdisjoint(o.fold.states)]
        return self.loops[: max(used, default=-1) + 1]

    def runs(self, value: Value) -> int:
        return self.elements * math.prod(map(most_trips, self.around(value)))


class _Splitter:
    def __init__(self, setting: Setting, options: Options) -> None:
        self._setting, self._options = setting, options
        sizes = [math.prod(each) for each in setting.shapes.values()]
        self._most_work_on_spec = 64 * sum(sizes) ** 1.5
        self._calls: dict[Value, _Call | None] = {}
        self._cuts: dict[
            Hashable, tuple[Stage, list[Axis]]
        ] = {}  # with the axes in the key's order

    def stages(self, root: Stage) -> list[Stage]:
        pending = [root]
        for _ in range(2):  # the first cut changes what is worth storing
            for stage in pending:
                pending += self._new_cuts(stage)
        by_name, done = {each.name: each for each in pending}, dict[str, Stage]()

        def finish(stage: Stage) -> None:
            keep = None if stage is root else stage.value
            value = values.rewritten(stage.value, lambda v: None if v is keep else self._load(v))
            for name in buffers_read(value):
                if name in by_name and name not in done:
                    finish(by_name[name])
            done[stage.name] = replace(stage, value=value)

        finish(root)
        *rest, last = done.values()
        is_copy = rest and last.value is values.load(rest[-1].name, last.axes)
        return rest if is_copy and rest[-1].shape == last.shape else [*rest, last]

    def _load(self, value: Value) -> Value | None:
        if not (call := self._call(value)) or call.key not in self._cuts:
            return None
        stage, axes = self._cuts[call.key]
        indices = dict(zip(axes, call.arguments.values(), strict=True))
        given = (values.rewritten(indices[each], self._load) for each in stage.axes)
        return values.load(stage.name, list(given), value.span)

    def _new_cuts(self, stage: Stage) -> Iterator[Stage]:
        seen: set[Value] = set()
        is_cut = any(stage is each for each, _ in self._cuts.values())
        pending = [(stage.value, _Place(volume(_visited_axes(stage))))]
        for value, place in pending:
            if value in seen:
                continue
            seen.add(value)
            call = None if is_cut and value is stage.value else self._call(value)
            if call and call.key in self._cuts:
                continue
            if call and self._stays_with_its_row(value, stage):
                place = replace(place, elements=place.elements // stage.shape[-1])
            elif call and self._is_worth_storing(value, call, place):
                axes = _layout(call, stage)
                cut = self._setting.stage(value.label, axes, call.value)
                self._cuts[call.key] = cut, list(call.arguments)
                yield cut
                continue
            pending += _inner_places(value, place)

    def _stays_with_its_row(self, value: Value, stage: Stage) -> bool:
        """Whether it is better computed just before its row, which is then in the cache."""
        leading = {each for each in stage.axes[:-1] if each.size > 1}
        return (
            isinstance(value.op, Fold)
            and stage.shape[-1:] >= (self._options.shortest_row,)
            and leading <= value.free <= set(stage.axes[:-1])
            and volume(_arguments(value)) == volume(leading)
            and not _has_own_schedule(value, self._options)
            and not any(
                isinstance(each.op, Fold) and stage.axes[-1] in each.free
                for each in values.nodes(stage.value)
            )
        )

    def _is_worth_storing(self, value: Value, call: _Call, place: _Place) -> bool:
        size, runs, own = volume(call.arguments), place.runs(value), work(value)
        if size > self._options.largest_stage or runs * own < self._options.least_work_for_a_stage:
            return False
        is_certain = place.is_certain and not nests.is_scan(value)  # which runs to its latest end
        if not (is_certain or self._is_safe_on_spec(call.value)):
            return False
        if not isinstance(value.op, Fold):
            return runs >= _OPERATION_REPEATS * size
        # Among stages, a long loop stands apart from what follows it, or gradients would rerun it.
        is_long = bool(self._cuts) and not place.loops and own >= _LONG_LOOP
        return runs >= _LOOP_REPEATS * size or (
            runs >= size and (is_long or _has_own_schedule(call.value, self._options))
        )

    def _is_safe_on_spec(self, value: Value) -> bool:
        """Whether it is no more work than such inputs suggest, should no element need it."""
        found = values.nodes(value)
        indexing = frozenset().union(*(each.free for each in found if isinstance(each.op, Load)))
        total = sum(volume(e for e in each.free if not values.is_carried(e)) for each in found)
        return total <= self._most_work_on_spec and all(
            loop.counter in indexing and most_trips(loop) <= self._setting.longest_axis
            for loop in filter(None, map(Loop.of, found))
        )

    def _call(self, value: Value) -> _Call | None:
        if value not in self._calls:
            self._calls[value] = _as_call(value) if _could_be_a_stage(value) else None
        return self._calls[value]


def _visited_axes(stage: Stage) -> set[Axis]:
    """Those for which its loop is run afresh: a scan or a scatter runs one for many elements."""
    if nests.is_scan(stage.value):
        return set(stage.axes) - stage.value.operands[0].free
    scatter = nests.as_scatter(stage.value)
    return set(stage.axes) - set(scatter.keys if scatter else ())


def _has_own_schedule(value: Value, options: Options) -> bool:
    return bool(
        nests.is_worth_tiling(value, options) or nests.is_scan(value) or nests.as_scatter(value)
    )


def _could_be_a_stage(value: Value) -> bool:
    if value.type != FLOAT or values.is_carried(value) or any(map(starts_anywhere, value.free)):
        return False
    return isinstance(value.op, Fold) or (
        any(isinstance(each, State) for each in value.free)
        and any(
            isinstance(each.op, str) and each.type == FLOAT and is_costly(each.op)
            for each in values.nodes(value, stop_at=lambda inner: isinstance(inner.op, Fold))
            if each.free == value.free
        )
    )


def _inner_places(value: Value, place: _Place) -> list[tuple[Value, _Place]]:
    if loop := Loop.of(value):
        start, end = loop.starts[loop.counter].number, loop.end.number
        is_fixed = start is not None and end is not None and (end - start) * loop.fold.step > 0
        is_certain = place.is_certain and is_fixed and loop.goes_on is values.TRUE
        inside = _Place(place.elements, (*place.around(value), loop), is_certain)
        before = [(each, place) for each in (loop.end, *loop.starts.values())]
        return before + [(each, inside) for each in loop.updates.values()]
    if value.op == SELECT:
        condition, *sides = value.operands
        return [(condition, place), *((each, replace(place, is_certain=False)) for each in sides)]
    return [(each, place) for each in value.operands]


def _arguments(value: Value) -> list[Value]:
    """The ints with the fewest combinations that decide the value: `c / 4` rather than `c`."""

    def is_coarse(each: Value) -> bool:
        is_index = each.type == INT and each.op in ("/", "%") and each.free <= value.free
        return is_index and 2 * extent(each) <= volume(each.free) and not buffers_read(each)

    loop = Loop.of(value)
    if loop and nests.is_scan(value):
        return [loop.end, *values.in_order(value.free - loop.end.free)]
    found = values.nodes(value, stop_at=is_coarse)
    plain = value.free.intersection(found)
    coarse = [each for each in found if is_coarse(each) and not each.free <= plain]
    chosen = [*coarse, *values.in_order(plain)]
    return chosen if volume(chosen) < volume(value.free) else values.in_order(value.free)


def _as_call(value: Value) -> _Call:
    if (loop := Loop.of(value)) and nests.is_scan(value):
        start, is_rising = loop.starts[loop.counter], loop.fold.step > 0
        if bounds(loop.end)[not is_rising] * loop.fold.step < bounds(start)[0] * loop.fold.step:
            end = values.operation("max" if is_rising else "min", loop.end, start)
            value = replace(loop, end=end).value(value.span)
    axes = {each: Axis(extent(each)) for each in _arguments(value)}
    new = {each: values.shifted(axis, bounds(each)[0]) for each, axis in axes.items()}
    closed = values.substituted(value, new)
    found = values.nodes(closed)
    numbers = {each: at for at, each in enumerate(found)}

    def described(each: Value) -> Hashable:
        op = each.op
        if isinstance(op, Fold):
            op = replace(op, states=()), *(numbers.get(state) for state in op.states)
        size = each.size if isinstance(each, Axis) else None
        return repr(op), size, each.type, *(numbers[operand] for operand in each.operands)

    given = {axis: values.shifted(each, -bounds(each)[0]) for each, axis in axes.items()}
    arguments = {each: given[each] for each in found if isinstance(each, Axis)}
    return _Call(tuple(map(described, found)), arguments, closed)


def _layout(call: _Call, reader: Stage) -> tuple[Axis, ...]:
    """As its reader's axes and loops are; but last, if inputs have it last, the reader's last."""
    ranks = values.in_order(frozenset().union(*(each.free for each in call.arguments.values())))
    loads = (each for each in values.nodes(call.value) if isinstance(each.op, Load))
    innermost = frozenset().union(*(each.operands[-1].free for each in loads if each.operands))

    def position(axis: Axis) -> tuple[bool, int]:
        own = call.arguments[axis].free
        is_last = axis in innermost and own == set(reader.axes[-1:])
        return is_last, min(map(ranks.index, own), default=0)

    return tuple(sorted(call.arguments, key=position))
