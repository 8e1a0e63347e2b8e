"""Runs a grid kernel with checks for races when they are due, and else without."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler import limits, stopping
from playground.compiler.errors import KernelError, TimeLimitError
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.ir.grid_faults import Thread
from playground.compiler.ir.grid_tracing import ThreadTrace, trace_thread
from playground.compiler.passes.hazards.checks import STOP, Aliases, CheckedKernel, with_checks
from playground.compiler.passes.hazards.shadow import Shadow, Writers, watched_memories
from playground.compiler.runtime.cpu.grid import GridExecutable
from playground.process import cached_property

_checks: ContextVar[bool | None] = ContextVar("hazard_checks", default=None)
_watched: ContextVar[list["WatchedLaunch"] | None] = ContextVar("watched", default=None)


def hazard_checks(enabled: bool) -> AbstractContextManager[None]:
    """Inside this block, every run of CUDA C on the CPU is checked for races, or none is.

    Outside, a kernel is checked until a run with that size of block has passed.
    """
    if not isinstance(enabled, bool | np.bool_):
        raise TypeError(f"hazard_checks takes True or False, but got {enabled!r}")
    return stopping.setting(_checks, bool(enabled))


@dataclass(frozen=True, eq=False)
class WatchedLaunch:
    kernel: GridKernel
    geometry: Geometry
    dtype: np.dtype[Any]
    arguments: Arguments  # the very arrays
    before: Arguments  # copies of them, from before the run
    shadow: Shadow

    def writers(self, parameter: str) -> Writers:
        (memory,) = (each.memory for each in self.kernel.parameters if each.name == parameter)
        assert memory
        return self.shadow.writers(memory)

    def trace(self, block: int, thread: int) -> ThreadTrace:
        traced = Thread(self.geometry, block, thread)
        return trace_thread(self.kernel, traced, self.before, self.dtype)


@contextmanager
def watching() -> Iterator[list[WatchedLaunch]]:
    """Checks each launch inside, and lists it, even if it fails."""
    launches: list[WatchedLaunch] = []
    with stopping.setting(_watched, launches), hazard_checks(True):
        yield launches


class CheckedGrid:
    """Each form of the code is compiled at its first use."""

    def __init__(self, kernel: GridKernel, dtype: np.dtype[Any]) -> None:
        self._kernel, self._dtype = kernel, dtype
        self._checked: dict[tuple[Aliases, ...], tuple[CheckedKernel, GridExecutable]] = {}
        self._passed: set[tuple[tuple[int, ...], bool]] = set()

    @cached_property
    def _plain(self) -> GridExecutable:
        return GridExecutable(self._kernel, self._dtype)

    def run(self, geometry: Geometry, arguments: Arguments) -> None:
        # Each size of block has its own code, and a single block says nothing of several.
        wanted, kind = _checks.get(), (geometry.block, geometry.grid == (1, 1, 1))
        if wanted or (wanted is None and kind not in self._passed):
            self._run_checked(geometry, arguments)
            self._passed.add(kind)
        else:
            self._plain.run(geometry, arguments)

    def _run_checked(self, geometry: Geometry, arguments: Arguments) -> None:
        watched = watched_memories(self._kernel, arguments)
        if watched not in self._checked:
            with limits.deep_stack(self._kernel.module.span):
                checked = with_checks(self._kernel, watched)
            self._checked[watched] = checked, GridExecutable(checked.kernel, self._dtype)
        checked, executable = self._checked[watched]
        shadow = Shadow(checked, geometry, arguments)
        if (launches := _watched.get()) is not None:
            before = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
            launches.append(
                WatchedLaunch(self._kernel, geometry, self._dtype, arguments, before, shadow)
            )
        try:
            executable.run(geometry, shadow.arguments, in_order=True)
        except KernelError as error:
            # A loop may spin on unwritten memory. After any other fault, reports mean nothing.
            is_hazard = isinstance(error, TimeLimitError) or error._message.startswith(STOP)
            if not (is_hazard and shadow.hazard()):
                raise
        if hazard := shadow.hazard():
            raise hazard
