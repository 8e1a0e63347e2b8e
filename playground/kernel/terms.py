"""One element of a gradient as a sum, with a term from each output element. On the CPU."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits, stopping
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.terms import added_terms, dy_factors
from playground.compiler.ir.interface import Shape
from playground.compiler.passes import flatten
from playground.compiler.runtime import cpu
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.kernel import cache
from playground.kernel.running import Launch
from playground.kernel.units import CompilationUnit

_MODULES_KEPT = 4
_ROUNDING = 1e-3  # of the sum of the terms' sizes: a gather adds them in float32


@dataclass(frozen=True)
class Terms:
    """The arrays have the output's shape.

    A gather that cannot be taken apart has one term a run, so its arrays have the batch's shape.
    """

    values: NDArray[Any]
    is_term: NDArray[np.bool_]
    is_linear: bool = True  # False for a gather that is known not to be linear in dy


def terms(launch: Launch, name: str, index: Shape, inputs_dy_result: Sequence[Array]) -> Terms:
    definition, bound = launch.definition, launch.bound
    arrays, dtype = launch.converted(inputs_dy_result[:-2])
    arrays += [each.astype(dtype, copy=False) for each in inputs_dy_result[-2:]]
    section, forward = definition.texts.gradients.get(name), definition.forward(bound)
    stage = definition.gradient(name, bound) if section else forward
    # Of an input with a batch, only the element's own item adds to it.
    item = index[: len(bound.batch)] if forward.interface.input(name).batched else ()
    declared = forward.interface.of_adjoint((name,)).inputs
    pairs = zip(arrays, declared, strict=True)
    own = [np.asarray(x[item]) if each.batched else x for x, each in pairs]
    run = _Runs(launch, stage, name, index[len(item) :], own, bound.batch[len(item) :], dtype)
    with np.errstate(all="ignore"):
        found = run.of_gather() if section and not section.is_adjoint else run.of_adjoint()
    shape = bound.batch[: len(item)] + found.values.shape
    values, is_term = np.zeros(shape, dtype), np.zeros(shape, bool)
    values[item], is_term[item] = found.values, found.is_term
    return Terms(values, is_term, found.is_linear)


@dataclass(frozen=True)
class _Runs:
    launch: Launch
    stage: CompilationUnit
    name: str
    index: Shape
    arrays: list[Array]
    batch: Shape
    dtype: DType

    def of_adjoint(self) -> Terms:
        compiled = _compiled(self.stage, self.name, self.dtype, is_gather=False)
        assert compiled
        kernel, names = compiled
        values = kernel.run(self.arrays, self._uniforms(names), self.batch)
        return Terms(values, ~((values == 0) & np.signbit(values)))

    def of_gather(self) -> Terms:
        gather = cache.output(self.stage, self.batch, self.dtype, devices.CPU)
        own: Any = (..., *self.index)
        runs = np.asarray(gather.run(self.arrays, self.launch.uniforms, self.batch)[own])
        each_run = np.ones(self.batch, bool)
        if not (compiled := _compiled(self.stage, self.name, self.dtype, is_gather=True)):
            return Terms(runs, each_run)
        ones, dy = np.ones(self.batch, self.dtype), self.arrays[-2]
        adjoint, names = compiled
        found = adjoint.run_adjoint([*self.arrays, ones, ones], self._uniforms(names), self.batch)
        (factors,) = found.values()
        for values in (np.where(dy == 0, 0, factors * dy), factors * dy):  # 0 * inf may be guarded
            values = np.where(factors == 0, 0, values)
            if _adds_up(values, runs):
                return Terms(values, factors != 0)
        return Terms(runs, each_run, is_linear=not np.isfinite(runs).all())

    def _uniforms(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {**self.launch.uniforms, **{n: (i,) for n, i in zip(names, self.index, strict=True)}}


def _adds_up(values: NDArray[Any], runs: NDArray[Any]) -> bool:
    slack = _ROUNDING * np.abs(values[np.isfinite(values)]).sum(dtype=np.float64)
    found, expected = (each.sum(dtype=np.float64) for each in (values, runs))
    return bool(np.isclose(found, expected, rtol=0, atol=slack, equal_nan=True))


@functools.lru_cache(maxsize=_MODULES_KEPT)
def _compiled(
    stage: CompilationUnit, name: str, dtype: DType, *, is_gather: bool
) -> tuple[cpu.Executable, tuple[str, ...]] | None:
    """`stage` is a hand-written gradient, or the kernel to derive one from."""
    stopping.raise_if_cancelled()
    module = cache.checked(stage)
    with limits.deep_stack(module.span):
        flat = flatten(module)
        if is_gather:
            found = dy_factors(flat)
        else:
            adjoint = flat if flat.interface.adds_to else derive_adjoint(flat, (name,))
            found = added_terms(adjoint, name)
    return found and (cpu.Executable(found.module, dtype), found.uniforms)
