"""Runs machine code over a range of output elements, and reads what its threads report."""

import ctypes
import functools
import itertools
import math
import time
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits, options, stopping
from playground.compiler.codegen.llvm import claims, protocol
from playground.compiler.codegen.llvm.codegen import Generated
from playground.compiler.errors import KernelError
from playground.compiler.ir import faults, tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.passes.specialising import as_run, in_run, resized, with_sizes
from playground.compiler.runtime.cpu import allocation, jit, pool
from playground.compiler.runtime.cpu.handoff import BELL, Handoff
from playground.compiler.runtime.overruns import overrun

_POLL_SECONDS = 0.005
_RUNS_TO_OPTIMISE = 4  # of the longest that go without, before optimising is repaid
# The caller works too, but in turns: it notices Ctrl-C only between them.
_TURN = 16  # times the least work for threads

# The slots from STREAMS on; the uniforms; and the arrays, which must outlive every thread,
# though an interrupted caller leaves first.
Work: TypeAlias = tuple[list[int], "array[float]", object]


@dataclass(frozen=True, order=True)
class Failure:
    position: int
    lane: int
    site: int
    index: Shape


class HistoryFullError(Exception):
    """A run must start again, with room for a longer history."""


@functools.cache
def claims_code() -> jit.MachineCode:
    return jit.machine_code(claims.generate(ctypes.addressof(BELL)), optimise=False)


def launch_slots(
    code: jit.MachineCode, rest: list[int], chunk: int, start: int, end: int, threads: int
) -> "array[int]":
    """As `protocol` has them. `rest` are those from STREAMS on."""
    chunks = -((start - end) // chunk)
    parts, counts = min(threads, chunks), protocol.STREAMS + len(rest)
    first = end, start, end, chunk, parts, -(-chunks // parts), code.address, counts
    return array("q", [*first, *rest, *[0] * parts])


class Launcher:
    def __init__(
        self, module: tree.Module, generated: Generated, work_per_element: float, elements: int
    ) -> None:
        text, is_huge = generated.text, jit.is_huge(generated.text)
        is_quick = max(elements, 1) * work_per_element <= options.current().most_work_unoptimised
        self._claim = claims_code().entry
        self._code = jit.machine_code(text, optimise=not (is_quick or is_huge))
        self._to_optimise = text if is_quick and not is_huge else ""
        self.work_per_element, self._work_done = work_per_element, 0.0
        self._module, self._interface = module, module.interface
        self._sites, self.scratch_bytes = generated.sites, generated.scratch_bytes
        self._history_bytes = generated.history_bytes
        # Huge code needs the stack of the pool's threads.
        self._callers_cost = math.inf if is_huge else work_per_element + 1
        most_indices = max([1, *(len(each.shape) for each in module.interface.inputs)])
        self._blank_report = array("i", [0]) * (
            protocol.INDICES + most_indices * protocol.MOST_LANES
        )
        self._blank_report[protocol.TURN] = -1

    def code_for(self, work: float) -> jit.MachineCode:
        """To do so many more operations with. It is optimised once they have added up."""
        if text := self._to_optimise:
            self._work_done += work
            if self._work_done > _RUNS_TO_OPTIMISE * options.current().most_work_unoptimised:
                self._code, self._to_optimise = jit.machine_code(text, optimise=True), ""
        return self._code

    def run(self, work: Work, chunk: int, shape: Shape, start: int, end: int) -> None:
        """`shape` is the output's, with the batch."""
        code = self.code_for((end - start) * self.work_per_element)
        failure = self._launch(code, work, chunk, start, end)
        if failure is None:
            return
        # A vector gives up at its first bad access, but an earlier lane might have failed later.
        while earlier := self._launch(
            code, work, chunk, failure.position - failure.lane, failure.position
        ):
            failure = earlier
        access, element, rest = self._sites[failure.site - 1], [], failure.position
        assert not isinstance(access, tree.Loop)
        is_history = isinstance(access, tree.Element) and isinstance(access.array, tree.Stack)
        if is_history and 0 <= failure.index[0] < limits.HISTORY:
            raise HistoryFullError
        for size in reversed(shape):
            rest, coordinate = divmod(rest, size)
            element.append(coordinate)
        numbers = in_run(self._uniforms(work))
        access, interface = resized(access, numbers), with_sizes(self._interface, numbers)
        raise faults.out_of_bounds(access, failure.index, tuple(element[::-1]), interface)

    def _uniforms(self, work: Work) -> Uniforms:
        values = iter(work[1])
        return {n: [*itertools.islice(values, type_.size)] for n, type_ in self._module.uniforms}

    def _launch(
        self, code: jit.MachineCode, work: Work, chunk: int, start: int, end: int, threads: int = 0
    ) -> Failure | None:
        if start >= end:
            return None
        if (end - start) * self._callers_cost < options.current().least_work_for_threads:
            launch = launch_slots(code, work[0], chunk, start, end, 1)
            report = self._blank_report[:]
            self._serve(launch, work, report, self._scratch(work))
            return self._failure(report) if report[protocol.SITE] else None
        stopping.raise_if_cancelled()
        launch = launch_slots(code, work[0], chunk, start, end, threads or pool.thread_count())
        reports = [self._blank_report[:] for _ in range(launch[protocol.PARTS])]
        work = work[0], work[1], (work[2], code)  # another thread may replace the code
        try:
            if not self._share_out(launch, work, reports, chunk * self._callers_cost):
                raise self._out_of_time(reports, end, work)
        finally:
            launch[protocol.LIMIT] = 0  # however this ends, the threads stop
        return min(filter(None, map(self._failure, reports)), default=None)

    def _share_out(
        self, launch: "array[int]", work: Work, reports: Sequence["array[int]"], chunk_cost: float
    ) -> bool:
        """Whether the run ended in time."""
        watch, tasks = _Watch(launch), []
        for part, report in enumerate(reports):
            report[protocol.PART] = part
            tasks.append(functools.partial(self._serve, launch, work, report, self._scratch(work)))
        turn = _TURN * options.current().least_work_for_threads
        own = tasks.pop(0) if chunk_cost < turn else None
        handoff = Handoff()
        others = [pool.start(task, handoff.lingering) for task in tasks]
        while own:
            reports[0][protocol.TURN] = int(turn / chunk_cost)
            own()
            if reports[0][protocol.TURN]:
                break
            watch.look()
        if own and others:
            handoff.wait_for(len(others))
        for done in others:
            while not done.acquire(timeout=_POLL_SECONDS):
                watch.look()
        return not watch.is_late

    def _scratch(self, work: Work) -> NDArray[np.uint8] | None:
        """With room for the histories before it."""
        if not (self.scratch_bytes or self._history_bytes):
            return None
        histories = self._history_bytes * work[0][protocol.HISTORY - protocol.STREAMS]
        return allocation.scratch(histories + self.scratch_bytes + 1)[histories:]

    def _serve(
        self,
        launch: "array[int]",
        work: Work,
        report: "array[int]",
        scratch: NDArray[np.uint8] | None,
    ) -> None:
        self._claim(
            launch.buffer_info()[0],
            work[1].buffer_info()[0],
            report.buffer_info()[0],
            None if scratch is None else allocation.address(scratch),
        )

    def _failure(self, report: "array[int]") -> Failure | None:
        site = report[protocol.SITE]
        access = self._sites[site - 1] if site else None
        if access is None or isinstance(access, tree.Loop):
            return None
        lane = report[protocol.FAILED_LANES : protocol.INDICES].index(-1)
        position = ctypes.c_int64.from_buffer(report, 4 * protocol.POSITION).value + lane
        rank = len(self._interface.input(access.input).shape) if type(access) is tree.Read else 1
        indices = report[protocol.INDICES + lane :: protocol.MOST_LANES]
        return Failure(position, lane, site, tuple(indices[:rank]))

    def _out_of_time(self, reports: Sequence["array[int]"], end: int, work: Work) -> KernelError:
        sites = (self._sites[each[protocol.SITE] - 1] for each in reports if each[protocol.SITE])
        loop = next((each.span for each in sites if isinstance(each, tree.Loop)), None)
        module = as_run(self._module, self._uniforms(work))
        return overrun(module, max(end // math.prod(module.interface.output_shape), 1), loop)


class _Watch:
    """Stops a run whose time is up, and raises if it is no longer wanted."""

    def __init__(self, launch: "array[int]") -> None:
        self._launch = launch
        self._deadline = time.monotonic() + stopping.seconds_allowed()
        self.is_late = False

    def look(self) -> None:
        stopping.raise_if_cancelled()
        if time.monotonic() > self._deadline:
            self._launch[protocol.LIMIT], self.is_late = 0, True
