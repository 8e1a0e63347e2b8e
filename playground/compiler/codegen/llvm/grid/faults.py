"""Code that reports a block's first failure.

A routine that finds one notes it and returns, having touched no memory. Its caller goes on as far
as its next question whether to stop, so that no access needs a branch of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from playground.compiler.codegen.llvm import memory, protocol
from playground.compiler.codegen.llvm.grid import protocol as fields
from playground.compiler.codegen.llvm.grid.masks import bits_of, in_lane
from playground.compiler.codegen.llvm.ir import I32, I64, Reg
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.ir import tree
from playground.compiler.ir.grid_faults import Waiting

Place: TypeAlias = tree.Access | tree.Loop | tree.Address | tree.Assert | tree.Print | Waiting


class Reporter(NamedTuple):
    """What a routine is given so that it can fail."""

    launch: Reg
    report: Reg
    site: Reg

    def note(self, lane: Reg, value: Reg, other: tuple[Reg, Reg] | None = None) -> None:
        """`other` is the site and the lane of a thread that waits elsewhere."""
        report, function = self.report, self.report.function
        with function.when(report.at(I32, fields.FAULT).load(I32).equals(0)):
            gang = report.at(I32, fields.GANG).load(I32)
            noted = {fields.FAULT: self.site, protocol.SITE: self.site}
            noted |= {fields.THREAD: gang + lane, fields.VALUE: value}
            if other:
                noted |= {fields.OTHER_SITE: other[0], fields.OTHER_THREAD: gang + other[1]}
            for offset, each in noted.items():
                report.at(I32, offset).store(each)
            limit, block = self.launch.at(I64, protocol.LIMIT), report.at(I32, protocol.POSITION)
            position = function.value(f"load i64, {block}, align 4", I64)
            function.value(f"atomicrmw min {limit}, {position} monotonic", I64)


class GridReports(Reports):
    def __init__(self, launch: Reg, report: Reg) -> None:
        super().__init__(launch, report)
        self._launch = launch
        self.places: list[Place] = []

    def site(self, site: Place) -> Reg:
        self.places.append(site)
        return self._function.constant(I32, len(self.places))

    def reporter(self, site: Reg) -> Reporter:
        return Reporter(self._launch, self._report, site)

    def start_block(self) -> None:
        self._report.at(I32, protocol.POSITION).store(self.position.get())

    def start_gang(self, first_thread: Reg) -> None:
        self._report.at(I32, fields.GANG).store(first_thread)

    def has_failed(self) -> Reg:
        return self._report.at(I32, fields.FAULT).load(I32).differs(0)

    def stop_if_failed(self) -> None:
        with self._function.when(self.has_failed(), rare=True, then=self._give_up):
            pass

    def stop_if_any_failed(self, loop: tree.Loop) -> None:
        """Even a later block, which may have held the lock that this loop waits for."""
        function, end = self._function, self._launch.at(I64, protocol.END).load(I64)
        limit = function.value(f"load atomic i64, {self._limit} monotonic, align 8", I64)
        with function.when(limit < end, rare=True, then=self._give_up):
            self._report.at(I32, protocol.SITE).store(self.site(loop))

    def fail_if(self, failed: Reg, access: Place, indices: Sequence[Reg]) -> None:
        self.fail_where(failed, None, access, *indices)

    def fail_where(self, is_bad: Reg, mask: Reg | None, place: Place, value: Reg) -> None:
        """`is_bad` may be one bool for all lanes, which is quicker to test."""
        function = self._function
        if mask and is_bad.lanes > 1:
            is_bad, mask = is_bad & mask, None
        with function.when(is_bad.any(), rare=True):
            bits = bits_of(mask or is_bad)
            with function.when(bits.differs(0), then=self._give_up):
                lane = memory.lowest_bit(bits)
                function.call_library(
                    _fail, *self.reporter(self.site(place)), lane, in_lane(value, lane)
                )


def _fail(launch: Reg, report: Reg, site: Reg, lane: Reg, value: Reg) -> None:
    Reporter(launch, report, site).note(lane, value)
