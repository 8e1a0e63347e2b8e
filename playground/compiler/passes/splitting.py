"""Splits a value into stages: what depends on fewer axes than the place where it stands.

Equal values become one stage, whichever axes or counters they are asked for with.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis import nests
from playground.compiler.analysis.cost import visited_axes
from playground.compiler.analysis.ranges import magnitude
from playground.compiler.analysis.reductions import is_worth_splitting
from playground.compiler.analysis.sizes import (
    bounded_like,
    bounds,
    most_volume,
    starts_anywhere,
    volume,
    work,
)
from playground.compiler.ir import values
from playground.compiler.ir.builtins import is_costly
from playground.compiler.ir.stages import Setting, Stage, buffers_read
from playground.compiler.ir.symbolic import Size, most_elements, surely
from playground.compiler.ir.types import INTEGERS
from playground.compiler.ir.values import Axis, Load, Value
from playground.compiler.options import Options
from playground.compiler.passes.loop_rewrites import with_simpler_loops
from playground.compiler.passes.outlining import (
    Call,
    Place,
    as_call,
    could_be_a_stage,
    inner_places,
    is_safe_on_spec,
)

# How often a value must be recomputed to repay storing it: a loop, and a costly operation.
_LOOP_REPEATS, _OPERATION_REPEATS = 2, 8
_MOST_TO_SPARE = 4
_LONG_LOOP = 64  # operations


class _Cut(NamedTuple):
    stage: Stage
    call: Call

    def serves(self, call: Call) -> bool:
        pairs = zip(self.call.arguments, call.arguments, strict=True)
        return call.key == self.call.key and all(
            surely(own.size >= other.size) for own, other in pairs
        )


class Splitter:
    """`is_for_gradients` also stores what a gradient would otherwise compute several times."""

    def __init__(self, setting: Setting, options: Options, *, is_for_gradients: bool) -> None:
        self.setting, self.options, self._is_for_gradients = setting, options, is_for_gradients
        self._calls: dict[Value, Call | None] = {}
        self._cuts: list[_Cut] = []
        self._finished: set[str] = set()
        self._shared: set[Hashable] = set()

    def share(self, roots: Sequence[Value]) -> None:
        """Has it store the outermost loops that several of these roots have, and so run once."""
        earlier: set[Hashable] = set()

        def key(value: Value) -> Hashable:
            call = self._call(value) if values.is_loop(value) or _is_elementary(value) else None
            return call and call.key

        def is_known(value: Value) -> bool:
            return values.is_loop(value) and key(value) in earlier

        for root in map(with_simpler_loops, roots):
            own = values.nodes(root, stop_at=is_known)
            keys = set(filter(None, map(key, own)))
            self._shared |= keys & earlier
            earlier |= keys

    def stages(self, root: Stage) -> list[Stage]:
        """The new ones, each after those that it reads. The last is the root, or is equal to it."""
        root = replace(root, value=with_simpler_loops(root.value))
        pending, repeated = [root], self._repeated(root.value) | self._shared
        for _ in range(2):  # the first cut changes what is worth storing
            for stage in pending:
                pending += self._new_cuts(stage, repeated)
        by_name, done = {each.name: each for each, _ in self._cuts}, list[Stage]()

        def finish(stage: Stage) -> None:
            keep = None if stage is root else stage.value
            value = values.rewritten(stage.value, lambda v: None if v is keep else self._load(v))
            for name in buffers_read(value):
                if name in by_name and name not in self._finished:
                    finish(by_name[name])
            self._finished.add(stage.name)
            done.append(replace(stage, value=value))

        finish(root)
        *rest, last = done
        is_copy = rest and last.value is rest[-1].load(last.axes)
        return rest if is_copy and rest[-1].shape == last.shape else done

    def _repeated(self, root: Value) -> set[Hashable]:
        """The keys of the elementary functions that are wanted in more than one place."""
        calls = (self._call(each) for each in values.nodes(root) if _is_elementary(each))
        counts = Counter(each.key for each in calls if each)
        return {key for key, count in counts.items() if count + self._is_for_gradients > 1}

    def _load(self, value: Value) -> Value | None:
        if not (call := self._call(value)) or not (cut := self._cut_for(call)):
            return None
        stage, indices = (
            cut.stage,
            dict(zip(cut.call.arguments, call.arguments.values(), strict=True)),
        )
        given = (values.rewritten(indices[each], self._load) for each in stage.axes)
        return bounded_like(stage.load(list(given), value.span), value)

    def _cut_for(self, call: Call) -> _Cut | None:
        """One that is computed anyway; or else the largest, which may serve others too."""
        return max(
            (each for each in self._cuts if each.serves(call)),
            key=lambda each: (each.stage.name in self._finished, most_volume(each.stage.axes)),
            default=None,
        )

    def _new_cuts(self, stage: Stage, repeated: set[Hashable]) -> Iterator[Stage]:
        seen: set[Value] = set()
        is_cut = any(stage is each for each, _ in self._cuts)
        scatter = nests.as_scatter(stage.value)
        keyed = frozenset(scatter.keys if scatter else ())
        pending = [(stage.value, Place(most_volume(visited_axes(stage)), keyed=keyed))]
        for value, place in pending:
            if value in seen:
                continue
            seen.add(value)
            call = None if is_cut and value is stage.value else self._call(value)
            if call and self._cut_for(call):
                continue
            if call and self._is_worth_storing(value, call, place, call.key in repeated):
                axes = _layout(call, stage)
                cut = self.setting.stage(
                    value.label or str(value.op) * _is_elementary(value), axes, call.value
                )
                self._cuts.append(_Cut(cut, call))
                yield cut
                continue
            pending += inner_places(value, place)

    def _is_worth_storing(self, value: Value, call: Call, place: Place, is_repeated: bool) -> bool:
        size, runs, own = most_volume(call.arguments), place.runs(value), work(value)
        if size > self.options.largest_stage or runs * own < self.options.least_work_for_a_stage:
            return False
        is_certain = place.is_certain and not nests.is_scan(value)  # which runs to its latest end
        if not (is_certain or is_safe_on_spec(call.value, self.setting)):
            return False
        if not values.is_loop(value):
            is_modest = size <= min(runs, max(map(most_elements, self.setting.shapes.values())))
            if place.loops and is_repeated and is_modest:
                return True
            return could_be_a_stage(value) and runs >= _OPERATION_REPEATS * size
        # Among stages, a long loop stands apart from what follows it, or gradients would rerun it.
        is_among_stages = bool(self._cuts) or (
            self._is_for_gradients and bool(nests.as_nest(value))
        )
        is_long = is_among_stages and not place.loops and own >= _LONG_LOOP
        # As a stage, a loop inside the loop of a few elements gets all lanes and threads.
        has_few = place.elements < self.options.fewest_elements
        gains_lanes = (
            has_few and place.elements < size <= self.options.most_held and own >= _LONG_LOOP
        )
        # With run-time sizes, the quotient and the remainder of an axis may have values to spare.
        is_folded = nests.is_scan(call.value) and not nests.is_scan(value)
        if is_folded and isinstance(volume(call.arguments), Size):
            runs *= _MOST_TO_SPARE
        return runs >= _LOOP_REPEATS * size or (
            runs >= size
            and (
                is_repeated or is_long or gains_lanes or has_own_schedule(call.value, self.options)
            )
        )

    def _call(self, value: Value) -> Call | None:
        if value not in self._calls:
            could_be = self._fits_a_buffer(value) and (
                could_be_a_stage(value) or _is_elementary(value)
            )
            self._calls[value] = as_call(value) if could_be else None
        return self._calls[value]

    def _fits_a_buffer(self, value: Value) -> bool:
        return value.type not in INTEGERS or (
            magnitude(bounds(value)) <= self.options.largest_stored_int
        )


def _is_elementary(value: Value) -> bool:
    """Whether it is a function that takes longer than to store its result and read it back."""
    is_costly_function = isinstance(value.op, str) and is_costly(value.op) and value.op != "/"
    return is_costly_function and not (
        values.is_carried(value) or any(map(starts_anywhere, value.free))
    )


def has_own_schedule(value: Value, options: Options) -> bool:
    return bool(
        nests.is_worth_tiling(value, options)
        or nests.is_scan(value)
        or nests.as_scatter(value)
        or is_worth_splitting(value, options)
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
