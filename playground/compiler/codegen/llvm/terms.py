"""A sum whose terms are computed a vector at a time, and still added in the language's order.

The terms wait in memory. Blocks do not depend on each other, so several are added up at once.
"""

from collections.abc import Sequence

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import Scratch
from playground.compiler.codegen.llvm.ir import F64, I32, I64, Reg, Slot
from playground.compiler.ir.sums import BLOCK

_BLOCKS = 16  # at once
_CAPACITY = _BLOCKS * BLOCK


class Terms:
    """The slots are the sum's own: its unfinished block, how many terms that has, and the rest."""

    def __init__(
        self, block: Slot, count: Slot, total: Slot, each_trip: int, scratch: Scratch
    ) -> None:
        self._function = function = block.address.function
        self._block, self._count, self._total = block, count, total
        self._kind, self._each_trip = block.kind, each_trip
        self._waiting: list[Reg] = []  # the trip's terms so far
        self._start = scratch.array(self._kind, _CAPACITY + BLOCK, 1).base
        self._filled = function.slot(I32, start=count.get())
        self._pad(self._start)

    def append(self, terms: Reg, mask: Reg, leading: Reg | None) -> None:
        """Those of the running lanes. If they are the first so many, `leading` says so."""
        function, filled = self._function, self._filled
        self._waiting.append(terms)
        if len(self._waiting) < self._each_trip:
            return
        terms, self._waiting = _interleaved(self._waiting), []
        if leading:
            self._end().store(terms)
            filled.set(filled.get() + leading * self._each_trip)
        else:
            with memory.each_lane(mask, terms) as (term,):
                self._end().store(term)
                filled.set(filled.get() + 1)
        with function.when(filled.get() >= _CAPACITY):
            self._add_up(function.constant(I32, _CAPACITY))
            self._start.store(self._start.at(self._kind, _CAPACITY).load(self._kind, terms.lanes))
            filled.set(filled.get() - _CAPACITY)

    def finish(self) -> None:
        self._pad(self._end())
        self._add_up(self._filled.get())
        self._count.set(self._filled.get() & (BLOCK - 1))

    def _end(self) -> Reg:
        return self._start.at(self._kind, self._filled.get())

    def _pad(self, address: Reg) -> None:
        """With a block of -0, which added to anything leaves it as it is."""
        address.store(self._function.constant(self._kind, -0.0, BLOCK))

    def _add_up(self, count: Reg) -> None:
        arguments = self._start, count, self._block.get(), self._total.address
        self._block.set(self._function.call_own("add_blocks", _add_blocks, *arguments))


def _interleaved(vectors: Sequence[Reg]) -> Reg:
    """The first lane of each, then the second lane of each, and so on."""
    whole, *rest = vectors
    count, lanes = len(vectors), whole.lanes
    for each in rest:
        padded = each.shuffled(at % lanes for at in range(whole.lanes))
        whole = whole.shuffled(range(whole.lanes + lanes), padded)
    return (
        whole.shuffled(n * lanes + at for at in range(lanes) for n in range(count))
        if rest
        else whole
    )


def _add_blocks(terms: Reg, count: Reg, start: Reg, total: Reg) -> Reg:
    """Adds the full blocks to the total, and returns the sum of the unfinished one."""
    function, kind = terms.function, start.kind
    sums = function.slot(kind, _BLOCKS, start=0.0)  # each lane adds up one block
    sums.set(function.value(f"insertelement {sums.get()}, {start}, i32 0", kind, _BLOCKS))
    # Spare lanes repeat the last block: stale memory may hold subnormals, which are slow to add.
    last = count & -BLOCK
    blocks = [terms.at(kind, function.intrinsic("smin", last, n * BLOCK)) for n in range(_BLOCKS)]
    step, steps = (
        function.slot(I64, start=0),
        function.intrinsic("smin", count, BLOCK).cast("zext", I64),
    )
    with function.loop() as go_on_if:
        go_on_if(step.get() < steps)
        for column in _transposed([each.at(kind, step.get()).load(kind, 4) for each in blocks]):
            sums.set(sums.get() + column)
        step.set(step.get() + 4)
    each_block = function.slot(
        kind, 2 * _BLOCKS, start=sums.get().shuffled(range(2 * _BLOCKS))
    ).address
    full, at = divmod(count, BLOCK)[0], function.slot(I32, start=0)
    with function.loop() as go_on_if:
        go_on_if(at.get() < full)
        block = each_block.at(kind, at.get()).load(kind)
        total.store(total.load(F64) + (block if kind == F64 else block.cast("fpext", F64)))
        at.set(at.get() + 1)
    return each_block.at(kind, full).load(kind)


def _transposed(rows: Sequence[Reg]) -> list[Reg]:
    """The four columns of rows of four. Lanes move only within their four, which is cheap."""

    def joined(parts: Sequence[Reg]) -> Reg:
        if len(parts) == 1:
            return parts[0]
        first, second = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
        return first.shuffled(range(2 * first.lanes), second)

    def mixed(first: Reg, second: Reg, own: Sequence[tuple[int, int]]) -> Reg:
        fours = range(0, first.lanes, 4)
        return first.shuffled(
            (n + at + side * first.lanes for n in fours for side, at in own), second
        )

    a, b, c, d = (joined(rows[each::4]) for each in range(4))
    columns = []
    for low in (0, 2):
        pairs = [(0, low), (1, low), (0, low + 1), (1, low + 1)]
        top, bottom = mixed(a, b, pairs), mixed(c, d, pairs)
        columns += [mixed(top, bottom, [(0, n), (0, n + 1), (1, n), (1, n + 1)]) for n in (0, 2)]
    return columns
