"""Writes out short loops trip by trip, so that their counters become constants."""

from collections.abc import Callable
from dataclasses import replace

from playground.compiler.analysis.affine import Forms, integer
from playground.compiler.ir import sums, tree, walk
from playground.compiler.ir.names import Names

_MOST_TRIPS = 9
_NOT_COPIED = (tree.Loop, tree.DeclareArray, tree.Write)
_LARGEST_LOOP, _LARGEST_GROWTH = 800, 1600  # in nodes, as every one takes time to compile


def unrolled(module: tree.Module, size_of: Callable[[tree.Expression], int]) -> tree.Module:
    """Changes only `main`. `size_of` says how many plain nodes one amounts to."""
    forms, names = Forms(module.main, dict(module.interface.extents)), Names.of(module)
    room = _LARGEST_GROWTH

    def change(loop: tree.Statement) -> tree.Block:
        nonlocal room
        if not isinstance(loop, tree.Loop) or not (count := forms.count(loop)):
            return (loop,)
        values, body = forms.values(count), loop.body
        if not values or count.has_other_exits or len(loop.step) > 1 or len(values) > _MOST_TRIPS:
            return (loop,)
        size = len(values) * sum(map(size_of, walk.expressions(body)))
        # Each trip's copy of an array would take memory of its own.
        is_plain = not any(isinstance(each, _NOT_COPIED) for each in walk.statements(body))
        terms = len(values) * sum(bool(sums.added_by(each)) for each in walk.statements(body))
        if terms >= sums.BLOCK:  # only a loop's sums are added in blocks
            return (loop,)
        if not is_plain or size > min(room, _LARGEST_LOOP):
            return (loop,)
        room -= size - size // len(values)
        trips: list[tree.Statement] = []
        for value in values:
            own = {each: replace(each, name=names.fresh(each.name)) for each in walk.declared(body)}
            trips += walk.renamed(body, {**own, count.counter: integer(value)})
        return tuple(trips)

    return replace(module, main=walk.rewritten(module.main, change))
