"""Runs a grid kernel with checks for races when they are due, and else without."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler import limits, stopping
from playground.compiler.errors import KernelError, TimeLimitError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.ir.grid_faults import Thread
from playground.compiler.ir.grid_tracing import ThreadTrace, trace_thread
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.hazards.checks import STOP, CheckedKernel, Checker, Scope
from playground.compiler.passes.hazards.screening import Screener
from playground.compiler.passes.hazards.shadow import Shadow, Writers, scope_of
from playground.compiler.passes.instrumenting import changed_arrays
from playground.compiler.passes.jumps import remove_jumps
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
        traced = Thread(self.geometry, int(block), int(thread))
        return trace_thread(self.kernel, traced, self.before, self.dtype, self._seen_by_others)

    @cached_property
    def _seen_by_others(self) -> tree.Block:
        """The kernel without the results that no thread reads, and the work that goes into them."""
        with limits.deep_stack(self.kernel.module.span):
            main = remove_jumps(self.kernel.module).main
            actions = (e for e in walk.expressions(main) if isinstance(e, tree.Load | tree.Atomic))
            read = {each.address.memory for each in actions}

            def if_seen(each: tree.Statement) -> tree.Block:
                memory = each.address.memory if isinstance(each, tree.StoreMemory) else None
                return () if memory and memory.space == "global" and memory not in read else (each,)

            return pruned(walk.rewritten(main, if_seen))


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
        self._checked: dict[tuple[type, Scope], tuple[CheckedKernel, GridExecutable]] = {}
        self._suspected: set[Scope] = set()
        statements = walk.statements(kernel.module.main)
        self._may_repeat = not any(isinstance(each, tree.Print) for each in statements)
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
        scope = scope_of(self._kernel, geometry, arguments)
        may_screen = self._may_repeat and _watched.get() is None and scope not in self._suspected
        if may_screen and math.prod(geometry.grid) * scope.threads <= limits.CHECKED_ELEMENTS:
            if self._passes_screening(scope, geometry, arguments):
                return
            self._suspected.add(scope)
        self._run_exactly(scope, geometry, arguments)

    def _code(self, kind: type[Checker], scope: Scope) -> tuple[CheckedKernel, GridExecutable]:
        if (kind, scope) not in self._checked:
            with limits.deep_stack(self._kernel.module.span):
                checked = kind(self._kernel, scope).checked()
            self._checked[kind, scope] = checked, GridExecutable(checked.kernel, self._dtype)
        return self._checked[kind, scope]

    def _passes_screening(self, scope: Scope, geometry: Geometry, arguments: Arguments) -> bool:
        """If not, the arrays are as they were."""
        checked, executable = self._code(Screener, scope)
        shadow = Shadow(checked, geometry, arguments)
        saved = [(each, each.copy()) for each in changed_arrays(self._kernel, arguments).values()]
        try:
            executable.run(geometry, shadow.arguments)
            if not shadow.has_double_claims():
                return True
        except TimeLimitError:
            raise
        except KernelError:  # which fault came first may have been up to the cores
            pass
        for array, copy in saved:
            array[...] = copy
        return False

    def _run_exactly(self, scope: Scope, geometry: Geometry, arguments: Arguments) -> None:
        checked, executable = self._code(Checker, scope)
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
