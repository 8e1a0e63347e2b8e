"""Computes a reduction in two rounds: many partial results side by side, and then their total.

A sum of the user's is cut at the blocks of `ir.sums`, so it keeps its bits. A gradient's sum or an
extreme may be cut anywhere. The cuts depend on shapes alone, never on the number of threads.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.extremes import Extreme, as_extreme
from playground.compiler.analysis.reductions import is_worth_splitting
from playground.compiler.analysis.sizes import bounds, extent, most_volume, volume
from playground.compiler.ir import sums, values
from playground.compiler.ir.folds import folded_over, only_if
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import Size, ceil_div, most, possibly
from playground.compiler.ir.types import DOUBLE, FLOAT
from playground.compiler.ir.values import ZERO, Axis, Load, Value
from playground.compiler.options import Options, Target
from playground.compiler.schedule.coalescing import coalesced
from playground.compiler.schedule.indexing import flattened, scaled, unflattened

_PARTS = 64  # enough for any machine's threads
_FEWEST_VECTORS = 8  # in a loop, for its trips to be laid across the lanes
_FEWEST_TERMS_ON_A_GPU = 2**17  # where a block of threads takes each element


def in_two_rounds(stage: Stage, setting: Setting, target: Target, options: Options) -> list[Stage]:
    """Or the stage alone, where that is better."""
    extreme = as_extreme(stage.value)
    nest = extreme.nest if extreme else nests.as_nest(stage.value)
    if not nest or nests.is_scan(stage.value) or nests.as_scatter(stage.value):
        return [stage]
    if target.block and most_volume(nest.counters) < _FEWEST_TERMS_ON_A_GPU:
        return [stage]
    reduction = _Reduction(stage, nest, extreme, setting)
    has_few = is_worth_splitting(stage.value, options, is_derived=stage.is_derived)
    if not (extreme or stage.is_derived):
        is_cut = has_few and not target.only_gathers  # the blocks' total is a float64
        return reduction.by_blocks(options.lanes) if is_cut else [stage]
    takes_lanes = (
        target.has_few_threads
        and reduction.runs_along_memory
        and most_volume(nest.counters) >= _FEWEST_VECTORS * options.lanes
        and reduction.innermost >= options.lanes
        and not any(
            each.number is None for o in nest.loops for each in (o.starts[o.counter], o.end)
        )
        and not nests.is_worth_tiling(stage.value, options)
    )
    if not (takes_lanes or has_few):
        return [stage]
    parts = math.ceil(_PARTS / most_volume(stage.axes)) if has_few and takes_lanes else _PARTS
    return reduction.freely(options.lanes if takes_lanes else None, parts if has_few else 1)


class _Reduction:
    """Its trips are the points of `_loops`, which are split until some can become axes."""

    def __init__(
        self, stage: Stage, nest: nests.Nest, extreme: Extreme | None, setting: Setting
    ) -> None:
        self._stage, self._nest, self._extreme, self._setting = stage, nest, extreme, setting
        self._span = stage.value.span
        self._loops = [Axis(extent(each)) for each in nest.counters]
        self._terms, self._tests = list(nest.terms), [*nest.conditions, *nest.limits]
        pairs = zip(nest.counters, self._loops, strict=True)
        self._substitute({each: values.shifted(own, bounds(each)[0]) for each, own in pairs})
        reads = [each for each in values.nodes(*self._terms) if isinstance(each.op, Load)]
        largest = max(reads, key=lambda each: most_volume(each.free), default=ZERO)
        last = [each for each in largest.operands if extent(each) != 1][-1:]
        self.runs_along_memory = any(self._loops[-1] in each.free for each in last)
        for at in reversed(range(1, len(self._loops))):
            parts = [*self._terms, *self._tests]
            if found := coalesced(parts, self._loops[at - 1], self._loops[at], setting):
                self._loops[at - 1 : at + 1], parts = [found[0]], found[1]
                self._terms, self._tests = parts[: len(self._terms)], parts[len(self._terms) :]
        self.innermost = most(self._loops[-1].size)

    def freely(self, lanes: int | None, parts: int) -> list[Stage]:
        lane = [self._split(len(self._loops) - 1, lanes)[1]] if lanes else []
        self._loops = self._loops[: len(self._loops) - len(lane)]
        lifted: list[Axis] = []
        while (room := parts // most_volume(lifted)) > 1 and self._loops:
            if (longest := most(self._loops[0].size)) > room:
                self._split(0, math.ceil(longest / room))
            lifted.append(self._loops.pop(0))
        start = values.constant(self._extreme.identity, FLOAT) if self._extreme else ZERO
        first, part = self._first_round([*lifted, *lane], start)
        total = self._folded([*lifted, *lane], self._nest.start, lambda s: self._joined(s, [part]))
        if self._extreme and lanes:  # which of two zeros wins depends on their order
            total = only_if(values.compared("==", total, ZERO), self._stage.value, total)
        return [first, replace(self._stage, value=total)]

    def by_blocks(self, lanes: int) -> list[Stage]:
        trips = sums.BLOCK // len(self._terms)
        if (at := self._block_boundary(trips)) is None:
            if most_volume(self._stage.axes) >= lanes:
                return [self._stage]  # dividing a flat index would cost more than it gains
            self._substitute(unflattened(flat := Axis(volume(self._loops)), self._loops))
            self._loops, at = [flat], 0
        length = trips // volume(self._loops[at + 1 :])
        whole, rest = divmod(self._loops[at].size, length)
        if isinstance(whole, Size) and whole.least < 1:
            return [self._stage]
        last = Axis(rest)
        moved: dict[Value, Value] = {self._loops[at]: values.shifted(last, whole * length)}
        terms = [values.substituted(each, moved) for each in self._terms]
        last_loops = [last, *self._loops[at + 1 :]]
        self._split(at, length, whole)
        blocks, self._loops = self._loops[: at + 1], self._loops[at + 1 :]
        is_first = values.compared("==", flattened(blocks, blocks), values.constant(0))
        first, part = self._first_round(blocks, values.select(is_first, self._nest.start, ZERO))

        def widened(total: Value, block: Value) -> Value:
            return values.operation("+", total, values.operation("double", block, type_=DOUBLE))

        zero = values.constant(0.0, DOUBLE)
        total = folded_over(
            blocks, zero, lambda s: widened(s, part), "total", self._span, is_sum=False
        )
        if rest:
            total = widened(total, self._folded(last_loops, ZERO, lambda s: self._joined(s, terms)))
        return [first, replace(self._stage, value=values.operation("float", total, type_=FLOAT))]

    def _block_boundary(self, trips: int) -> int | None:
        """The loop that blocks cut, if each takes whole runs of the loops inside it."""
        for at, loop in reversed(list(enumerate(self._loops))):
            if not at or loop.size % trips == 0:
                return at
            if isinstance(loop.size, Size) or trips % loop.size:
                break
            trips //= loop.size
        return None

    def _substitute(self, new: dict[Value, Value]) -> None:
        self._terms = [values.substituted(each, new) for each in self._terms]
        self._tests = [values.substituted(each, new) for each in self._tests]

    def _split(self, at: int, inner: int, outer: int | None = None) -> list[Axis]:
        old = self._loops[at]
        new = [Axis(outer or ceil_div(old.size, inner)), Axis(inner)]
        index = values.operation("+", scaled(new[0], inner), new[1])
        self._substitute({old: index})
        if possibly(volume(new) > old.size):
            self._tests.append(values.compared("<", index, values.constant(old.size)))
        self._loops[at : at + 1] = new
        return new

    def _first_round(self, lifted: Sequence[Axis], start: Value) -> tuple[Stage, Value]:
        """The stage of partial results, and one of them."""

        def update(state: Value) -> Value:
            added = self._joined(state, self._terms)
            return values.select(values.all_of(self._tests), added, state)

        own = self._stage.axes
        axes = (*own, *lifted) if self.runs_along_memory else (*lifted, *own)
        value = self._folded(self._loops, start, update)
        stage = self._setting.stage(f"partial_{self._stage.name}", axes, value)
        stage = replace(stage, is_derived=self._stage.is_derived)
        return stage, values.load(stage.name, axes, self._span)

    def _folded(
        self, loops: Sequence[Axis], start: Value, update: Callable[[Value], Value]
    ) -> Value:
        return folded_over(loops, start, update, "total", self._span, is_sum=not self._extreme)

    def _joined(self, state: Value, terms: Sequence[Value]) -> Value:
        join = self._extreme.join if self._extreme else functools.partial(values.operation, "+")
        return functools.reduce(join, terms, state)
