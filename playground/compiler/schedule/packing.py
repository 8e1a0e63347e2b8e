"""Stores an operand of a tiled sum in the order in which tiles read it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playground.compiler.analysis.sizes import bounds, extent, volume
from playground.compiler.ir import values
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import ceil_div, most
from playground.compiler.ir.values import Axis, Fold, Load, Value
from playground.compiler.schedule.indexing import at_most, in_panels

_PAGE, _CACHE_LINE = 1024, 16  # floats


@dataclass(frozen=True)
class Panels:
    """A buffer, viewed as [*batch, panel, term, place in the panel]."""

    buffer: str
    batch: tuple[Value, ...]
    view: Shape
    stage: Stage | None  # that fills it, unless the operand already lies so

    def at(self, batch: Mapping[Value, Value], panel: Value, term: Value, place: Value) -> Value:
        return values.load(self.buffer, [*(batch[each] for each in self.batch), panel, term, place])


def packed(
    operand: Value,
    group: Sequence[Value],
    counters: Sequence[Value],
    width: int,
    setting: Setting,
) -> Panels:
    """In panels of `width` elements of the group. What fills up the last means nothing."""
    batch = tuple(values.in_order(operand.free.difference(group, counters)))
    has_loops = any(isinstance(each.op, Fold) for each in values.nodes(operand))
    # Rows that lie a page apart would compete for one set of the cache.
    is_padded = width == 1 and volume(counters) % _PAGE == 0 and not has_loops
    sizes = {each: extent(each) for each in (*batch, *group, *counters)}
    sizes[counters[0]] += is_padded * ceil_div(_CACHE_LINE, most(volume(counters[1:])))
    terms = math.prod(sizes[each] for each in counters)
    view = (*map(extent, batch), ceil_div(volume(group), width), terms, width)
    order = [*batch, *group, *counters] if width == 1 else [*batch, *counters, *group]
    if (
        isinstance(operand.op, Load)
        and width in (1, volume(group))
        and [each for each in operand.operands if each.number != 0] == order
        and [n for n in setting.shapes[operand.op.buffer] if n != 1]
        == [sizes[each] for each in order if sizes[each] != 1]
        and not any(bounds(each)[0] for each in order)
    ):
        return Panels(setting.view(operand.op.buffer, view), batch, view, None)
    own = {each: Axis(sizes[each]) for each in (*batch, *counters, *(group if width == 1 else ()))}
    new = {each: values.shifted(axis, bounds(each)[0]) for each, axis in own.items()}
    if width == 1:
        axes = [own[each] for each in order]
    else:
        panel, place = Axis(view[-3]), Axis(width)
        new |= in_panels(panel, place, width, group)
        if has_loops:  # past the end a read is harmless, and stays a plain load; a loop may not be
            new |= {each: at_most(new[each], bounds(each)[1]) for each in group}
        axes = [*(own[each] for each in batch), panel, *(own[each] for each in counters), place]
    stage = setting.stage(f"packed_{operand.label}", tuple(axes), values.substituted(operand, new))
    return Panels(setting.view(stage.name, view), batch, view, stage)
