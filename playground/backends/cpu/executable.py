"""A compiled kernel: runs it over arrays, and turns what its threads report into errors."""

import ctypes
import math
import mmap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backends import stopping
from playground.backends.cpu import codegen, gradients, jit, pool, protocol
from playground.language import faults, limits, tree
from playground.language.errors import KernelError, TimeLimitError
from playground.language.interface import Shape
from playground.language.interpreter import Uniforms
from playground.transforms.history import lower_history
from playground.transforms.ranges import with_ranges

_POLL_SECONDS = 0.005
# In elements times characters of IR. Without loops, that is done before a thread could wake up.
_SMALL_RUN = 100_000_000


def _generate(
    module: tree.Module, dtype: np.dtype[Any]
) -> tuple[codegen.Generated, dict[str, gradients.Target]]:
    with limits.deep_stack(module.span):
        module = with_ranges(lower_history(module, limits.HISTORY))
        targets = gradients.targets(module, dtype)
        return codegen.generate(module, dtype, targets), targets


def emit(module: tree.Module, dtype: np.dtype[Any], *, assembly: bool) -> str:
    return jit.listing(_generate(module, dtype)[0].text, assembly=assembly)


@dataclass(frozen=True, order=True)
class _Failure:
    position: int
    lane: int
    site: int
    index: Shape


@dataclass(frozen=True)
class _Work:
    slots: list[int]
    uniforms: object
    memory: object  # an interrupted caller leaves before its threads do, and they need this


def _scratch(size: int) -> object:
    """Mapped afresh, so that only the part of a history that is used takes up memory."""
    return (ctypes.c_char * size).from_buffer(mmap.mmap(-1, size)) if size else None


class Executable:
    """Made from a flat module. May be run by several threads at once.

    Batched inputs, and what comes of them, have the axes of `batch` before their own.
    """

    def __init__(self, module: tree.Module, dtype: np.dtype[Any]) -> None:
        generated, self._targets = _generate(module, dtype)
        stopping.raise_if_cancelled()
        self._code = jit.MachineCode(generated.text)
        self._interface, self._uniforms, self._span = module.interface, module.uniforms, module.span
        self._dtype = dtype
        self.is_adjoint = bool(module.interface.adds_to)
        self._sites, self._layout = generated.sites, generated.layout
        self._scratch_bytes = generated.scratch_bytes
        self._has_loops = any(isinstance(site, tree.Loop) for site in self._sites)
        cost = len(generated.text) + self._scratch_bytes
        self._small_count = 0 if self._has_loops else _SMALL_RUN // cost
        most_indices = max([1, *(len(each.shape) for each in module.interface.inputs)])
        self._report_type = ctypes.c_int32 * (protocol.INDICES + most_indices * protocol.MOST_LANES)

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        output = np.empty(batch + self._interface.output_shape, self._dtype)
        work = self._work(inputs, uniforms, batch, [output.ctypes.data], output)
        self._finish(work, self._layout.chunk(output.size), output.shape, range(output.size))
        return output

    def run_adjoint(
        self,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        batch: Shape = (),
        positions: range | None = None,
    ) -> dict[str, NDArray[Any]]:
        """The gradients, by input; with `positions`, only what those output elements add."""
        shape = batch + self._interface.output_shape
        count = math.prod(shape)
        buffers = gradients.Buffers(
            self._targets, batch, count, self._layout.chunk(count), self._has_loops
        )
        work = self._work(inputs, uniforms, batch, buffers.slots(), buffers)
        if positions is None:
            self._finish(work, buffers.chunk, shape, range(count))
        else:
            self._finish(work, count, shape, positions)
        return buffers.summed(self._dtype)

    def _work(
        self,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        batch: Shape,
        result_slots: list[int],
        results: object,
    ) -> _Work:
        arrays = [np.require(array, self._dtype, ["C", "A"]) for array in inputs]
        for array, declared in zip(arrays, self._interface.inputs, strict=True):
            if array.shape != (batch if declared.batched else ()) + declared.shape:
                raise ValueError(
                    f"{declared.name} has shape {array.shape}, unlike the compiled one"
                )
        values = [uniforms[name][at] for name, type_ in self._uniforms for at in range(type_.size)]
        slots = [*(array.ctypes.data for array in arrays), *result_slots]
        return _Work(slots, (ctypes.c_double * len(values))(*values), (arrays, results))

    def _finish(self, work: _Work, chunk: int, shape: Shape, positions: range) -> None:
        failure = self._launch(work, chunk, positions.start, positions.stop)
        if failure is None:
            return
        # A vector gives up at its first bad access, but an earlier lane might have failed later.
        while earlier := self._launch(
            work, chunk, failure.position - failure.lane, failure.position
        ):
            failure = earlier
        access = self._sites[failure.site - 1]
        assert not isinstance(access, tree.Loop)
        element = tuple(map(int, np.unravel_index(failure.position, shape)))
        raise faults.out_of_bounds(access, failure.index, element, self._interface)

    def _launch(self, work: _Work, chunk: int, start: int, end: int) -> _Failure | None:
        """Computes the positions from `start` to `end`, and returns the first failure seen."""
        stopping.raise_if_cancelled()
        slots = (0, end, start, end, chunk, *work.slots)
        launch = (ctypes.c_int64 * len(slots))(*slots)

        def task(report: object) -> Callable[[], None]:
            scratch = _scratch(self._scratch_bytes)
            return lambda: self._code(launch, work.uniforms, report, scratch)

        if end - start <= self._small_count:
            reports = [self._report_type()]
            task(reports[0])()
        else:
            threads = min(pool.thread_count(), math.ceil((end - start) / chunk))
            reports = [self._report_type() for _ in range(threads)]
            if not _run_on_pool([task(report) for report in reports], launch):
                raise self._out_of_time(reports)
        return min(filter(None, map(self._failure, reports)), default=None)

    def _failure(self, report: ctypes.Array[ctypes.c_int32]) -> _Failure | None:
        site = report[protocol.SITE]
        access = self._sites[site - 1] if site else None
        if access is None or isinstance(access, tree.Loop):
            return None
        lane = report[protocol.FAILED_LANES : protocol.INDICES].index(-1)
        position = ctypes.c_int64.from_buffer(report, 4 * protocol.POSITION).value + lane
        rank = len(self._interface.input(access.input).shape) if type(access) is tree.Read else 1
        return _Failure(
            position,
            lane,
            site,
            tuple(report[protocol.INDICES + lane :: protocol.MOST_LANES][:rank]),
        )

    def _out_of_time(self, reports: Sequence[ctypes.Array[ctypes.c_int32]]) -> KernelError:
        message = f"the kernel ran past its time limit of {stopping.seconds_allowed():g} s"
        for report in reports:
            site = report[protocol.SITE]
            if site and isinstance(loop := self._sites[site - 1], tree.Loop):
                return TimeLimitError(f"{message}; does this loop end?", loop.span)
        return TimeLimitError(message, self._span)


def _run_on_pool(tasks: Sequence[Callable[[], None]], launch: ctypes.Array[ctypes.c_int64]) -> bool:
    """Whether the tasks ended in time. However this returns or raises, they are told to stop."""
    deadline, in_time = time.monotonic() + stopping.seconds_allowed(), True
    try:
        for done in [pool.start(task) for task in tasks]:
            while not done.acquire(timeout=_POLL_SECONDS):
                stopping.raise_if_cancelled()
                if time.monotonic() > deadline:
                    launch[protocol.LIMIT], in_time = 0, False
    finally:
        launch[protocol.LIMIT] = 0
    return in_time
