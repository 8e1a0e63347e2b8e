"""Runs a grid kernel with checks for races when they are due, and else without."""

import math
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from playground.compiler import limits, stopping
from playground.compiler.errors import KernelError, TimeLimitError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.passes.hazards.checks import STOP, CheckedKernel, Checker, Scope
from playground.compiler.passes.hazards.screening import Screener
from playground.compiler.passes.hazards.shadow import Shadow, scope_of
from playground.compiler.passes.instrumenting import changed_arrays
from playground.compiler.runtime.cpu.grid import GridExecutable
from playground.process import cached_property

_checks: ContextVar[bool | None] = ContextVar("hazard_checks", default=None)


def hazard_checks(enabled: bool) -> AbstractContextManager[None]:
    """Inside this block, every run of CUDA C on the CPU is checked for races, or none is.

    Outside, a kernel is checked until a run with that size of block has passed.
    """
    if not isinstance(enabled, bool | np.bool_):
        raise TypeError(f"hazard_checks takes True or False, but got {enabled!r}")
    return stopping.setting(_checks, bool(enabled))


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

    def watch(self, geometry: Geometry, arguments: Arguments) -> Shadow:
        """A checked run, whose tables tell who wrote each element."""
        return self._run_exactly(scope_of(self._kernel, geometry, arguments), geometry, arguments)

    def _run_checked(self, geometry: Geometry, arguments: Arguments) -> None:
        scope = scope_of(self._kernel, geometry, arguments)
        may_screen = self._may_repeat and scope not in self._suspected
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

    def _run_exactly(self, scope: Scope, geometry: Geometry, arguments: Arguments) -> Shadow:
        checked, executable = self._code(Checker, scope)
        shadow = Shadow(checked, geometry, arguments)
        try:
            executable.run(geometry, shadow.arguments, in_order=True)
        except KernelError as error:
            # A loop may spin on unwritten memory. After any other fault, reports mean nothing.
            is_hazard = isinstance(error, TimeLimitError) or error._message.startswith(STOP)
            if not (is_hazard and shadow.hazard()):
                raise
        if hazard := shadow.hazard():
            raise hazard
        return shadow
