"""Refuses those derivatives of a hand-written gradient that would be silently wrong."""

import functools
from collections.abc import Callable, Collection

from playground.compiler import limits
from playground.compiler.derive.linearity import first_nonlinear
from playground.compiler.derive.zero_guards import first_wide_guard
from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.interface import RESULT, upstream_of
from playground.eager.recording import NoDerivativeError
from playground.kernel import cache
from playground.kernel.units import CompilationUnit

_UNITS_KEPT = 64


def refuse_transposing(unit: CompilationUnit) -> None:
    why = "may not be linear in dy, so it has no forward mode"
    _refuse(unit, first_nonlinear, why)


def refuse_differentiating(unit: CompilationUnit) -> None:
    why = "skips work where dy is 0, so its own derivative would be wrong there; take the test out"
    _refuse(unit, first_wide_guard, why)


@functools.lru_cache(maxsize=_UNITS_KEPT)
def _refuse(
    unit: CompilationUnit, find: Callable[[tree.Module, Collection[str]], Span | None], why: str
) -> None:
    upstream = {*map(upstream_of, unit.interface.named_outputs or (RESULT,))}
    module = cache.prepared(unit)
    with limits.deep_stack(module.span):
        span = find(module, upstream)
    if span:
        raise NoDerivativeError(
            f"{span.place()}: this hand-written gradient {why}\n{span.excerpt()}"
        )
