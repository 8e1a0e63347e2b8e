"""Collects the stages and adjoint launches that a gradient is made of."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from playground.compiler.analysis.nests import is_worth_tiling
from playground.compiler.analysis.sizes import extent, most_volume
from playground.compiler.derive.stage_rules.cotangents import Cotangent, plus
from playground.compiler.ir import values
from playground.compiler.ir.folds import folded_over
from playground.compiler.ir.stages import Stage, Step
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.values import ZERO, Axis, Load, Value
from playground.compiler.passes.splitting import Splitter


class Steps:
    def __init__(self, splitter: Splitter) -> None:
        self._splitter, self.setting, self.options = splitter, splitter.setting, splitter.options
        self.done: list[Step] = []

    def buffer(
        self, wish: str, axes: Sequence[Value], value: Value, *, is_sum: bool = False
    ) -> str:
        """The value over these axes. `is_sum` says that it may add its terms in any order."""
        shape = tuple(map(extent, axes))
        name = value.op.buffer if isinstance(value.op, Load) else None
        if name and (value.operands, self.setting.shapes[name]) == (tuple(axes), shape):
            return name
        own = tuple(map(Axis, shape))  # as new axes, they are laid out in this order
        value = values.substituted(value, dict(zip(axes, own, strict=True)))
        *earlier, last = self.split(self.setting.stage(wish, own, value))
        self.done += [*earlier, replace(last, is_derived=is_sum)]
        return last.name

    def stored(self, wish: str, axes: Sequence[Value], value: Value) -> Value:
        return values.load(self.buffer(wish, axes, value), axes, value.span)

    def stored_if(self, wanted: Value, wish: str, axes: Sequence[Axis], value: Value) -> Value:
        """Where it is not wanted, it may be anything. So it is shared with no equal value."""
        stage = replace(self.setting.stage(wish, tuple(axes), value), wanted_if=wanted)
        self.done.append(stage)
        return values.load(stage.name, axes, value.span)

    def split(self, root: Stage) -> list[Stage]:
        return self._splitter.stages(root)

    def summed(
        self, d: Cotangent, over: Collection[Value], like: Value, name: str = ""
    ) -> Cotangent:
        """The cotangent of `like`, which does not depend on the axes that are summed over."""
        loops = in_memory_order(over, d.whole)
        kept = tuple(each for each in d.conditions if each.free.isdisjoint(over))

        def added(total: Value) -> Value:
            return values.select(values.all_of(d.conditions), plus(total, d.value), total)

        name = name or "d_" + (like.label or (like.op.buffer if isinstance(like.op, Load) else "t"))
        value = folded_over(loops, ZERO, added, name, like.span or d.value.span, is_sum=True)
        # Tiles write in any order. Other sums are quicker along their terms, and then transposed.
        axes = in_memory_order(
            value.free, like if is_worth_tiling(value, self.options) else d.whole
        )
        if values.is_loop(value) and most_volume(axes) <= self.options.largest_stage:
            value = values.load(self.buffer(name, axes, value, is_sum=True), axes, like.span)
        return Cotangent(value, kept)


def in_memory_order(axes: Iterable[Value], reader: Value) -> list[Axis]:
    """As the largest read that the value makes has them, after those that it does not have."""
    loads = [each for each in values.nodes(reader) if isinstance(each.op, Load)]
    indices = max(loads, key=lambda each: most_volume(each.free)).operands if loads else ()

    def depth(axis: Value) -> int:
        return max((at for at, index in enumerate(indices) if axis in index.free), default=-1)

    own = (each for each in values.in_order(axes) if isinstance(each, Axis))
    return sorted(own, key=lambda axis: (extent(axis) != 1, depth(axis), most(extent(axis))))
