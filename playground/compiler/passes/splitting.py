"""Splits a value into stages: what depends on fewer axes than the place where it stands.

Equal values become one stage, whichever axes or counters they are asked for with.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import (
    most_trips,
    volume,
    work,
)
from playground.compiler.ir import values
from playground.compiler.ir.stages import Setting, Stage, buffers_read
from playground.compiler.ir.values import Axis, Fold, Load, Loop, Value
from playground.compiler.options import Options
from playground.compiler.passes.loop_rewrites import with_simpler_loops
from playground.compiler.passes.outlining import (
    Call,
    Place,
    arguments_of,
    as_call,
    could_be_a_stage,
    inner_places,
)

# How often a value must be recomputed to repay storing it: a loop, and a costly operation.
_LOOP_REPEATS, _OPERATION_REPEATS = 2, 8
_LONG_LOOP = 64  # operations


def split(root: Stage, setting: Setting, options: Options) -> list[Stage]:
    """Each stands after those that it reads. The last is the root, or is equal to it."""
    return _Splitter(setting, options).stages(replace(root, value=with_simpler_loops(root.value)))


class _Splitter:
    def __init__(self, setting: Setting, options: Options) -> None:
        self._setting, self._options = setting, options
        sizes = [math.prod(each) for each in setting.shapes.values()]
        self._most_work_on_spec = 64 * sum(sizes) ** 1.5
        self._calls: dict[Value, Call | None] = {}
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
        pending = [(stage.value, Place(volume(_visited_axes(stage))))]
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
            pending += inner_places(value, place)

    def _stays_with_its_row(self, value: Value, stage: Stage) -> bool:
        """Whether it is better computed just before its row, which is then in the cache."""
        leading = {each for each in stage.axes[:-1] if each.size > 1}
        return (
            isinstance(value.op, Fold)
            and stage.shape[-1:] >= (self._options.shortest_row,)
            and leading <= value.free <= set(stage.axes[:-1])
            and volume(arguments_of(value)) == volume(leading)
            and not _has_own_schedule(value, self._options)
            and not any(
                isinstance(each.op, Fold) and stage.axes[-1] in each.free
                for each in values.nodes(stage.value)
            )
        )

    def _is_worth_storing(self, value: Value, call: Call, place: Place) -> bool:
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

    def _call(self, value: Value) -> Call | None:
        if value not in self._calls:
            self._calls[value] = as_call(value) if could_be_a_stage(value) else None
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


def _layout(call: Call, reader: Stage) -> tuple[Axis, ...]:
    """As its reader's axes and loops are; but last, if inputs have it last, the reader's last."""
    ranks = values.in_order(frozenset().union(*(each.free for each in call.arguments.values())))
    loads = (each for each in values.nodes(call.value) if isinstance(each.op, Load))
    innermost = frozenset().union(*(each.operands[-1].free for each in loads if each.operands))

    def position(axis: Axis) -> tuple[bool, int]:
        own = call.arguments[axis].free
        is_last = axis in innermost and own == set(reader.axes[-1:])
        return is_last, min(map(ranks.index, own), default=0)

    return tuple(sorted(call.arguments, key=position))
