"""Code that gives up: on an access out of range, or on being told to stop."""

from collections.abc import Sequence
from typing import TypeAlias

from playground.compiler.codegen.llvm import protocol
from playground.compiler.codegen.llvm.ir import I32, I64, Reg
from playground.compiler.ir import tree

Site: TypeAlias = tree.Access | tree.Loop


class Reports:
    def __init__(self, launch: Reg, report: Reg) -> None:
        self._function = launch.function
        self._limit = launch.at(I64, protocol.LIMIT)
        self._report = report
        self._give_up = self._function.label()
        self.sites: list[Site] = []
        self.position = self._function.slot(I64, start=0)  # of the first lane

    def site(self, site: Site) -> Reg:
        self.sites.append(site)
        return self._function.constant(I32, len(self.sites))

    def is_wanted(self) -> Reg:
        limit = self._function.value(f"load atomic i64, {self._limit} monotonic, align 8", I64)
        return self.position.get() < limit

    def fail_if(self, failed: Reg, access: tree.Access, indices: Sequence[Reg]) -> None:
        with self._function.when(failed.any(), rare=True, then=self._give_up):
            self._report.at(I32, protocol.SITE).store(self.site(access))
            self._report.at(I32, protocol.FAILED_LANES).store(failed.cast("sext", I32))
            for axis, index in enumerate(indices):
                address = self._report.at(I32, protocol.INDICES + axis * protocol.MOST_LANES)
                address.store(index.splat(failed.lanes))

    def stop_if_unwanted(self, busiest_loop: Reg) -> None:
        with self._function.when(~self.is_wanted(), rare=True, then=self._give_up):
            self._report.at(I32, protocol.SITE).store(busiest_loop)

    def finish(self) -> None:
        """Ends the function, with the code that all ways of giving up share."""
        self._function.emit("ret void")
        self._function.start(self._give_up)
        position = self.position.get()
        self._report.at(I32, protocol.POSITION).store(position)
        self._function.value(f"atomicrmw min {self._limit}, {position} monotonic", I64)
        # Or spilled vectors straddle cache lines, and by chance a page, which doubles the time.
        self._function.finish(None, attributes="alignstack(64)")
