"""Finds the tiles and local arrays that a block of code fills afresh each time that it runs.

The way back runs that code again, so it can load them again, and they need no history.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import assignments
from playground.compiler.analysis.effects import evaluated
from playground.compiler.derive.backward.loops import Trip
from playground.compiler.ir import tree, walk
from playground.compiler.ir.memory import Memory

_Place: TypeAlias = Memory | tree.Array


@dataclass(frozen=True, slots=True)
class Refill(tree.Barrier):
    """A barrier of the block, after which no thread reads what this memory held before."""

    memory: Memory | None = None


def with_refills(main: tree.Block) -> tuple[tree.Block, set[Memory]]:
    """Also moves the declaration of each such array into the block that fills it."""
    first = {at.memory: each for each, at in accesses.accesses(main) if at.memory.space == "shared"}
    for each, address in accesses.accesses(main):
        if isinstance(accesses.action_of(each), tree.Atomic):
            first.pop(address.memory, None)
    main, refilled = _with_arrays_sunk(main), set()
    for memory, each in first.items():
        if marked := _started(main, memory, Refill(each.span, memory=memory), None):
            main = marked
            refilled.add(memory)
    return main, refilled


def _with_arrays_sunk(block: tree.Block) -> tree.Block:
    for each in block:
        if isinstance(each, tree.DeclareArray):
            others = _without_first_zeros(tuple(s for s in block if s is not each), each.array)
            if sum(_touches((own,), each.array) for own in others) == 1:
                block = _started(others, each.array, each, None) or block
    return tuple(map(_with_inner_arrays_sunk, block))


def _with_inner_arrays_sunk(each: tree.Statement) -> tree.Statement:
    if isinstance(each, tree.If):
        if_true, if_false = map(_with_arrays_sunk, (each.if_true, each.if_false))
        return replace(each, if_true=if_true, if_false=if_false)
    return replace(each, body=_with_arrays_sunk(each.body)) if isinstance(each, tree.Loop) else each


def _without_first_zeros(block: tree.Block, array: tree.Array) -> tree.Block:
    """An array starts as zeros anyway."""
    for position, each in enumerate(block):
        if _touches((each,), array) and not _is_zeroing(each, array):
            return *(own for own in block[:position] if not _is_zeroing(own, array)), *block[
                position:
            ]
    return block


def _is_zeroing(each: tree.Statement, array: tree.Array) -> bool:
    is_own = isinstance(each, tree.Store) and each.element.array == array
    return is_own and walk.own_expressions(each)[0] == tree.zero(array.type)


def _stored_index(each: tree.Statement, place: _Place) -> tree.Expression | None:
    if isinstance(each, tree.Store) and each.element.array == place:
        return each.element.index
    if isinstance(each, tree.StoreMemory) and each.address.memory == place:
        return each.address.index
    return None


def _stores(block: tree.Block, place: _Place) -> bool:
    return any(_stored_index(each, place) for each in walk.statements(block))


def _reads(block: tree.Block, place: _Place) -> bool:
    if isinstance(place, Memory):
        return place in accesses.loaded(block)
    return any(place in walk.used(*evaluated(each)) for each in walk.statements(block))


def _touches(block: tree.Block, place: _Place) -> bool:
    return _stores(block, place) or _reads(block, place)


def _started(
    block: tree.Block, place: _Place, start: tree.Statement, outermost: tree.Loop | None
) -> tree.Block | None:
    """With `start` at the head of the block that fills the place and then reads it, if one does."""
    stores = [at for at, each in enumerate(block) if _stores((each,), place)]
    reads = [at for at, each in enumerate(block) if _reads((each,), place)]
    if not (stores and reads):
        return None
    if len({*stores, *reads}) == 1:
        inner = _started_inside(block[reads[0]], place, start, outermost)
        return (*block[: reads[0]], inner, *block[reads[0] + 1 :]) if inner else None
    between = block[stores[-1] : reads[0]]
    if not between or (
        isinstance(place, Memory) and not any(map(accesses.is_block_barrier, between))
    ):
        return None
    return (
        None
        if outermost and not _Filling(outermost, block, place).is_steady(block)
        else (start, *block)
    )


def _started_inside(
    each: tree.Statement, place: _Place, start: tree.Statement, outermost: tree.Loop | None
) -> tree.Statement | None:
    if isinstance(each, tree.Loop) and not _touches((replace(each, body=()),), place):
        body = _started(each.body, place, start, outermost or each)
        return replace(each, body=body) if body else None
    if isinstance(each, tree.If) and not _touches((replace(each, if_true=()),), place):
        body = _started(each.if_true, place, start, outermost)
        return replace(each, if_true=body) if body else None
    if isinstance(each, tree.If) and not _touches((replace(each, if_false=()),), place):
        body = _started(each.if_false, place, start, outermost)
        return replace(each, if_false=body) if body else None
    return None


class _Filling:
    """Tells whether a block, somewhere in a loop, stores to the same elements on each run."""

    def __init__(self, loop: tree.Loop, block: tree.Block, place: _Place) -> None:
        self._trip, self._place = Trip(loop), place
        inside = set(walk.declared(block))
        self._moving = {each for each in assignments((loop,)) if each not in inside}
        declarations = tuple(s for s in walk.statements((loop,)) if isinstance(s, tree.Declare))
        known = -1
        while known < (known := len(self._moving)):
            self._spread(declarations + block, is_controlled=False)

    def _moves(self, value: tree.Expression) -> bool:
        return isinstance(value, tree.Action) or any(
            isinstance(each, tree.Array) or each in self._moving for each in walk.used(value)
        )

    def _spread(self, block: tree.Block, *, is_controlled: bool) -> None:
        for each in block:
            if isinstance(each, tree.If | tree.Loop):
                moves = is_controlled or self._moves(each.condition)
                self._spread(walk.inner_statements(each), is_controlled=moves)
            elif isinstance(each, tree.Declare | tree.Assign) and (
                self._moves(each.value) or (is_controlled and isinstance(each, tree.Assign))
            ):
                self._moving.add(each.variable)

    def is_steady(self, block: tree.Block) -> bool:
        return all(self._is_steady(each) for each in block if _stores((each,), self._place))

    def _is_steady(self, each: tree.Statement) -> bool:
        if not isinstance(each, tree.If | tree.Loop):
            index = _stored_index(each, self._place)
            return index is not None and not self._moves(index)
        if self._moves(each.condition) and not self._stores_either_way(each):
            return False
        return self.is_steady(walk.inner_statements(each))

    def _stores_either_way(self, each: tree.If | tree.Loop) -> bool:
        """As in `if (inside) tile[i] = x; else tile[i] = 0;`."""

        def indices(block: tree.Block) -> list[tree.Expression | None]:
            found = (
                _stored_index(own, self._place) for own in block if _stores((own,), self._place)
            )
            return [index and self._trip.expanded(index) for index in found]

        if isinstance(each, tree.Loop):
            return False
        return all(found := indices(each.if_true)) and found == indices(each.if_false)
