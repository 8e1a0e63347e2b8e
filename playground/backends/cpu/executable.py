"""A compiled kernel: runs it over arrays, and turns what its threads report into errors."""

import ctypes
import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backends import stopping
from playground.backends.cpu import codegen, ir, jit, pool, protocol
from playground.language import faults, limits, tree
from playground.language.errors import KernelError, TimeLimitError
from playground.language.interface import Shape
from playground.language.interpreter import Uniforms
from playground.transforms import flatten

_POLL_SECONDS = 0.005
# In elements times characters of IR. Without loops, that is done before a thread could wake up.
_SMALL_RUN = 100_000_000


def _generate(module: tree.Module, dtype: np.dtype[Any]) -> codegen.Generated:
    with limits.deep_stack(module.span):
        return codegen.generate(flatten(module), ir.F64 if dtype == np.float64 else ir.F32)


def emit(module: tree.Module, dtype: np.dtype[Any], *, assembly: bool) -> str:
    return jit.listing(_generate(module, dtype).text, assembly=assembly)


@dataclass(frozen=True, order=True)
class _Failure:
    position: int
    lane: int
    site: int
    index: Shape


class Executable:
    """May be run by several threads at once."""

    def __init__(self, module: tree.Module, dtype: np.dtype[Any]) -> None:
        generated = _generate(module, dtype)
        stopping.raise_if_cancelled()
        self._code = jit.MachineCode(generated.text)
        self._interface, self._uniforms, self._span = module.interface, module.uniforms, module.span
        self._dtype = dtype
        self._sites, self._layout = generated.sites, generated.layout
        has_loops = any(isinstance(site, tree.Loop) for site in self._sites)
        self._small_count = 0 if has_loops else _SMALL_RUN // len(generated.text)
        most_indices = max([1, *(len(each.shape) for each in module.interface.inputs)])
        self._report_type = ctypes.c_int32 * (protocol.INDICES + most_indices * protocol.MOST_LANES)

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        """Batched inputs, and the output, have the axes of `batch` before their own."""
        arrays = [np.require(array, self._dtype, ["C", "A"]) for array in inputs]
        for array, declared in zip(arrays, self._interface.inputs, strict=True):
            if array.shape != (batch if declared.batched else ()) + declared.shape:
                raise ValueError(
                    f"{declared.name} has shape {array.shape}, unlike the compiled one"
                )
        output = np.empty(batch + self._interface.output_shape, self._dtype)
        values = [uniforms[name][at] for name, type_ in self._uniforms for at in range(type_.size)]
        launch = functools.partial(self._launch, [output, *arrays], values)

        failure = launch(0, output.size)
        if failure is None:
            return output
        # A vector gives up at its first bad access, but an earlier lane might have failed later.
        while earlier := launch(failure.position - failure.lane, failure.position):
            failure = earlier
        access = self._sites[failure.site - 1]
        assert not isinstance(access, tree.Loop)
        element = tuple(map(int, np.unravel_index(failure.position, output.shape)))
        raise faults.out_of_bounds(access, failure.index, element, self._interface)

    def _launch(
        self, arrays: Sequence[NDArray[Any]], values: Sequence[float], start: int, end: int
    ) -> _Failure | None:
        """Computes the positions from `start` to `end`, and returns the first failure seen."""
        stopping.raise_if_cancelled()
        count, chunk = end - start, self._layout.chunk(end - start)
        slots = (start, end, end, chunk, *(array.ctypes.data for array in arrays))
        launch = (ctypes.c_int64 * len(slots))(*slots)
        uniforms = (ctypes.c_double * len(values))(*values)

        def work(report: object, _keep_alive: object = arrays) -> None:
            self._code(launch, uniforms, report)

        if count <= self._small_count:
            reports = [self._report_type()]
            work(reports[0])
        else:
            threads = min(pool.thread_count(), math.ceil(count / chunk))
            reports = [self._report_type() for _ in range(threads)]
            if not _run_on_pool([functools.partial(work, report) for report in reports], launch):
                raise self._out_of_time(reports)
        return min(filter(None, map(self._failure, reports)), default=None)

    def _failure(self, report: ctypes.Array[ctypes.c_int32]) -> _Failure | None:
        site = report[protocol.SITE]
        access = self._sites[site - 1] if site else None
        if access is None or isinstance(access, tree.Loop):
            return None
        lane = report[protocol.FAILED_LANES : protocol.INDICES].index(-1)
        position = ctypes.c_int64.from_buffer(report, 4 * protocol.POSITION).value + lane
        rank = (
            1 if isinstance(access, tree.Pick) else len(self._interface.input(access.input).shape)
        )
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
