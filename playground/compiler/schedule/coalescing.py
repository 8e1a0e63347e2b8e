"""Loop coalescing: two nested loops as one, where every read runs on from one row into the next."""

import math
from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.analysis import linear
from playground.compiler.analysis.linear import Form
from playground.compiler.analysis.ranges import is_inside
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import values
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.stages import Setting
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.values import Axis, Load, Value


def coalesced(
    roots: Sequence[Value], outer: Axis, inner: Axis, setting: Setting
) -> tuple[Axis, list[Value]] | None:
    """The one loop, and the roots in terms of it."""
    both, merged = {outer, inner}, Axis(outer.size * inner.size)
    if most(merged.size) > limits.TENSOR_ELEMENTS:
        return None
    new: dict[Value, Value] = {}
    for each in values.nodes(*roots):
        if isinstance(each.op, Load) and not both.isdisjoint(each.free):
            shape = setting.shapes[each.op.buffer]
            if (offset := _offset(each.operands, shape)) is None:
                return None
            step, rest = offset.get(inner, 0), linear.without(linear.without(offset, inner), outer)
            if offset.get(outer, 0) != step * inner.size:
                return None
            index = linear.value_of(linear.combined((rest, 1), ({merged: 1}, step)))
            flat = setting.view(each.op.buffer, (math.prod(shape),))
            new[each] = values.load(flat, [index], each.span, each.type)
    found = [values.substituted(each, new) for each in roots]
    return (merged, found) if all(both.isdisjoint(each.free) for each in found) else None


def _offset(indices: Sequence[Value], shape: Shape) -> Form | None:
    """In memory, if the read is always in range."""
    pairs = zip(indices, shape, strict=True)
    if not all(is_inside(bounds(index), size) for index, size in pairs):
        return None
    strides = (math.prod(shape[at + 1 :]) for at in range(len(shape)))
    return linear.combined(*zip(map(linear.form_of, indices), strides, strict=True))
