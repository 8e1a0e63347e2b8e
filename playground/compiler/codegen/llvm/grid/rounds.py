"""Code that takes a gang from one barrier of its block to the next, or to its end.

A gang that stays together just jumps from segment to segment. Otherwise each segment has a mask of
the lanes that are due there, and the earliest runs first, so that lanes join up where they can.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.frame import Local
from playground.compiler.codegen.llvm.grid.masks import bits_of, mask_of
from playground.compiler.codegen.llvm.grid.statements import Gang, GangStatements, GangValues
from playground.compiler.codegen.llvm.ir import I1, I32, Reg, Slot
from playground.compiler.codegen.llvm.uniformity import UNIFORM
from playground.compiler.ir import tree
from playground.compiler.passes.segments import Cut, Liveness, Piece, Segment, is_busy_wait


class Round(NamedTuple):
    """Of a block. Barriers are known by their sites."""

    resumed: Reg  # the barrier that its threads have just passed, or 0
    awaited: Slot  # the one that they have come to, or 0
    first_waiter: Slot


class GangRun:
    def __init__(
        self,
        gang: Gang,
        cut: Cut,
        homes: Mapping[tree.Storage, LocalArray],
        alive: Slot,
        *,
        stays_together: bool,
        starts_full: bool,
    ) -> None:
        """`homes` hold what is kept while the gang waits. `alive` has a bit for each lane."""
        self._gang, self._cut, self._homes, self._alive = gang, cut, homes, alive
        self._function = function = gang.frame.function
        self._reports, self._liveness = gang.memories.reports, Liveness(cut)
        self._stays_together, self._starts_full = stays_together, starts_full
        self._stays_full = all(gang.spreads.of(each.condition) == UNIFORM for each in cut.pieces())
        self._labels = {each: function.label() for each in cut.segments}
        self._due = {} if stays_together else {e: function.slot(I32, start=0) for e in cut.segments}
        self._sites = {e: self._reports.site(e.barrier) for e in cut.pieces() if e.barrier}
        self._choose, self._arrive = function.label(), function.label()
        self._barrier, self._arriving = function.slot(I32), function.slot(I32)
        self._zero = function.constant(I32, 0)
        nobody = function.constant(I1, False, function.lanes)
        for each, home in homes.items():
            if isinstance(each, tree.Array):
                gang.frame.arrays[each] = home, nobody
            else:
                gang.frame.locals[each] = Local(function.slot(home.kind, home.lanes, 0), nobody)

    def run(self, round_: Round, first_thread: Reg) -> None:
        """Afterwards, the lanes that are alive all wait."""
        function = self._function
        self._resume(round_.resumed)
        for segment in self._cut.segments:
            self._segment(segment)
        function.start(self._arrive)
        if self._sites:
            self._compare_barriers(round_, first_thread)
        function.jump(self._choose)
        function.start(self._choose)
        for segment, due in self._due.items():
            with function.when(due.get().differs(0), then=self._labels[segment]):
                pass
        if self._sites and self._gang.warp.has_met:
            self._gang.warp.wait_for_block(round_.awaited.get(), self._alive.get())

    def _resume(self, barrier: Reg) -> None:
        function, start = self._function, self._function.label()
        labels = {piece: function.label() for piece in self._sites}
        cases = " ".join(f"{self._sites[piece]}, label %{label}" for piece, label in labels.items())
        function.emit(f"switch {barrier}, label %{start} [{cases}]")
        for piece, label in labels.items():
            function.start(label)
            for each in self._liveness.restored(piece):
                slot, home = self._gang.frame.locals[each].slot, self._homes[each]
                slot.set(home.load(self._zero, function.constant(I1, True)))
            function.jump(self._go_to(piece.target, self._alive.get()))
        function.start(start)
        function.jump(self._go_to(self._cut.segments[0], self._alive.get()))

    def _segment(self, segment: Segment) -> None:
        function, scratch = self._function, self._gang.frame.scratch
        function.start(self._labels[segment])
        bits, used = self._due.get(segment, self._alive).get(), scratch.used
        if self._due:
            self._due[segment].set(0)
        is_full = self._starts_full and (self._stays_full or segment is self._cut.segments[0])
        mask = (
            function.constant(I1, True, function.lanes)
            if is_full
            else mask_of(bits, function.lanes)
        )
        values = GangValues(self._gang, mask)
        statements = GangStatements(self._gang, values)
        for piece in segment.pieces:
            self._hand_over(values.mask)
            statements.extend(piece.code)
            self._exit(piece, values)
        function.emit("unreachable")
        scratch.used = used

    def _hand_over(self, mask: Reg) -> None:
        """Lanes that have left have no use for a variable, so a store need not spare them."""
        frame, spared = self._gang.frame, () if self._stays_together else self._homes
        frame.locals.update(
            {e: replace(own, mask=mask) for e, own in frame.locals.items() if e not in spared}
        )
        frame.arrays.update(
            {e: (own, mask) for e, (own, _) in frame.arrays.items() if e not in spared}
        )

    def _exit(self, piece: Piece, values: GangValues) -> None:
        function, condition = self._function, values.register(piece.condition)
        rest, leaves = function.label(), function.label()
        if condition.lanes > 1:
            destination = self._send(piece, bits_of(values.mask & condition))
            values.mask &= ~condition
            function.branch(values.mask.any(), rest, destination)
        else:
            if not condition.constant:
                function.branch(condition, leaves, rest)
                function.start(leaves)
            function.jump(self._send(piece, bits_of(values.mask)))
        function.start(rest)

    def _send(self, piece: Piece, bits: Reg) -> str:
        """Lets these lanes leave. Gives the label at which to go on, if no others are left."""
        if piece.loop and is_busy_wait(piece.loop):
            self._reports.stop_if_any_failed(piece.loop)
        elif piece.loop:
            self._reports.stop_if_unwanted(self._reports.site(piece.loop))
        if not piece.barrier:
            return self._go_to(piece.target, bits)
        for each in self._liveness.saved(piece):
            self._homes[each].store(self._zero, self._gang.frame.locals[each].slot.get(), None)
        self._barrier.set(self._sites[piece])
        self._arriving.set(bits)
        return self._arrive

    def _go_to(self, segment: Segment | None, bits: Reg) -> str:
        if segment is None:
            self._alive.set(self._alive.get() & ~bits)
        elif self._stays_together:
            return self._labels[segment]
        else:
            self._due[segment].set(self._due[segment].get() | bits)
        return self._choose

    def _compare_barriers(self, round_: Round, first_thread: Reg) -> None:
        function, barrier, awaited = self._function, self._barrier.get(), round_.awaited.get()
        with function.when(barrier.differs(awaited)):
            lane = memory.lowest_bit(self._arriving.get())
            with function.when(awaited.differs(0), rare=True):
                first = round_.first_waiter.get() - first_thread
                self._reports.reporter(awaited).note(first, self._zero, (barrier, lane))
            round_.awaited.set(barrier)
            round_.first_waiter.set(first_thread + lane)
