"""Code that keeps each thread's time, and asks whether a record is ordered before it.

A record is a long: from the top, the block's number plus one, a time in the block, the site and the
thread. So later ones are larger, and zero is none.
"""

from collections import Counter

from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import WARP_SIZE, GridKernel
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.tree import Expression, both, either, negation
from playground.compiler.ir.types import INT, UINT
from playground.compiler.passes.instrumenting import Writer, all_of, op, select

THREAD_BITS = 10
MOST_THREADS = 2**THREAD_BITS
BLOCK_SHIFT = "block shift"  # a table of one number: the bit at which a record's block starts
# Of a block: the latest time that a barrier with a mask gave out, and whether any thread acquired.
_LATEST, _ACQUIRED = "latest time", "has acquired"
_ALL_LANES = tree.Constant(2**WARP_SIZE - 1, UINT)


def thread_of(record: Expression) -> Expression:
    return op("&", op("int", record), MOST_THREADS - 1)


class Ordering:
    def __init__(self, code: Writer, kernel: GridKernel, site_bits: int, threads: int) -> None:
        self._code, self._tick = code, 1 << (site_bits + THREAD_BITS)
        self._threads, self._has_fences = threads, kernel.has_fences
        masks = _masks_in(code.original)
        self.has_warp_barriers, self._has_tiles = bool(masks), bool(masks - {_ALL_LANES})
        shift = code.load(code.table(BLOCK_SHIFT), 0)
        self.block_start = code.let("start", op("<<", op("+", code.block_number, 1), shift))
        self.epoch = code.let("epoch", op("+", self.block_start, self._tick))
        # The thread's last barrier of any kind: its time, and which lanes of the warp it was for.
        self._now = code.let("now", self.epoch) if masks else self.epoch
        self._group = code.let("group", _ALL_LANES)
        self._has_acquired = code.let("has_acquired", tree.FALSE)

    def record(self, site: int) -> tree.Variable:
        own = op("long", op("+", self._code.thread, site << THREAD_BITS))
        return self._code.let("record", op("+", self._now, own))

    def is_recent(self, record: Expression, space: str) -> Expression:
        """Whether it is of this epoch or, in global memory, of another block."""
        in_epoch = op(">=", record, self.epoch)
        return either(in_epoch, self._is_foreign(record)) if space == "global" else in_epoch

    def _is_foreign(self, record: Expression) -> Expression:
        return both(op("!=", record, 0), op("<", record, self.block_start))

    def is_unordered(self, record: Expression, space: str) -> tree.Variable:
        code, other = self._code, thread_of(record)
        found = both(op(">=", record, self.epoch), op("!=", other, code.thread))
        if self.has_warp_barriers:
            in_warp = op("<", op("^", other, code.thread), WARP_SIZE)
            known = self._known(op("&", other, WARP_SIZE - 1))
            found = both(found, negation(both(in_warp, op("<", record, known))))
        if self._has_fences:
            found = both(found, negation(self._has_acquired))
        if space == "global":
            conditions = [self._is_foreign(record)]
            if self._has_fences:
                conditions.append(op("==", code.load(*self._shared(_ACQUIRED)), 0))
            found = either(found, all_of(*conditions))
        return code.let("is_unordered", found)

    def _known(self, lane: Expression) -> Expression:
        """The time before which that lane's accesses are ordered before this thread."""
        if not self._has_tiles:
            return self._now
        in_group = op("!=", op("&", op(">>", self._group, op("uint", lane)), 1), 0)
        older = self._code.load(*self._clock(self._code.thread, lane))
        return select(in_group, self._now, older)

    def _clock(self, thread: Expression, lane: Expression) -> tuple[Memory, Expression]:
        clocks = self._code.block_table("vector clocks", WARP_SIZE * self._threads)
        return clocks, op("+", op("*", lane, self._threads), thread)

    def _shared(self, name: str) -> tuple[Memory, int]:
        return self._code.block_table(name, 1), 0

    def acquire(self) -> None:
        """After an atomic on global memory."""
        if self._has_fences:
            self._code.set(self._has_acquired, tree.TRUE)
            self._code.store(*self._shared(_ACQUIRED), self.block_start)

    def barrier(self, barrier: tree.Barrier) -> None:
        code = self._code
        if barrier.mask:
            self._warp_barrier(code.let("mask", barrier.mask))
            return
        code.add(barrier)
        if self._has_fences:
            code.set(self._has_acquired, tree.FALSE)
        if not self.has_warp_barriers:
            code.set(self.epoch, op("+", self.epoch, self._tick))
            return
        code.set(self.epoch, self._next_time())
        code.set(self._now, self.epoch)
        code.set(self._group, _ALL_LANES)
        code.add(tree.Barrier(code.span))  # so that all have read the latest time before it moves

    def _next_time(self) -> Expression:
        latest = self._code.load(*self._shared(_LATEST))
        return op("+", op("max", latest, self._now), self._tick)

    def _warp_barrier(self, mask: tree.Variable) -> None:
        code = self._code
        code.add(tree.Barrier(code.span, mask))
        leader = code.leader(code.let("lanes", tree.Ballot(tree.TRUE, mask, code.span)))
        if self._has_tiles:
            self._join_clocks(mask, leader)
        time = code.let("time", self._next_time())
        with code.when(op("==", code.lane, leader)):
            code.store(*self._shared(_LATEST), time)
        code.set(self._now, tree.Shuffle(time, leader, mask, code.span))

    def _join_clocks(self, mask: tree.Variable, leader: tree.Variable) -> None:
        """Lanes that also met at their last barrier already know the same of the others."""
        code = self._code
        differ = code.let("differ", tree.Ballot(op("!=", self._group, mask), mask, code.span))
        with code.when(both(op("!=", differ, 0), op("!=", mask, _ALL_LANES))):
            gatherer = code.let("gatherer", op("+", op("-", code.thread, code.lane), leader))
            with code.counting(WARP_SIZE) as lane:
                known = self._known(lane)
                code.let("old", tree.Atomic("max", code.at(*self._clock(gatherer, lane)), (known,)))
            code.add(tree.Barrier(code.span, mask))
            with code.counting(WARP_SIZE) as lane:
                joined = code.load(*self._clock(gatherer, lane))
                code.store(*self._clock(code.thread, lane), joined)
        code.set(self._group, mask)


def _masks_in(main: tree.Block) -> set[Expression]:
    """Of its barriers, with each variable that is set just once replaced by its value."""
    statements = list(walk.statements(main))
    counts = Counter(map(walk.stored, statements))
    values = {
        each.variable: each.value
        for each in statements
        if isinstance(each, tree.Declare) and counts[each.variable] == 1
    }

    def resolved(mask: Expression) -> Expression:
        while isinstance(mask, tree.Variable) and mask in values:
            mask = values[mask]
        return _ALL_LANES if mask == op("uint", tree.Constant(-1, INT)) else mask

    return {resolved(e.mask) for e in statements if isinstance(e, tree.Barrier) and e.mask}
