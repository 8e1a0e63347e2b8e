"""One element of a gradient or of a scatter as a sum, with a term from each run. On the CPU."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits, stopping
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.terms import added_terms, dy_factors
from playground.compiler.ir.interface import Interface, Shape, dtype_of
from playground.compiler.passes import flatten
from playground.compiler.runtime import cpu
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.kernel import arguments, cache
from playground.kernel.running import Launch
from playground.kernel.units import CompilationUnit

_MODULES_KEPT = 4
_ROUNDING = 1e-3  # of the sum of the terms' sizes: a gather adds them in float32


@dataclass(frozen=True)
class Terms:
    """The arrays have the shape of the output, or of the domain that the code runs over.

    A gather that cannot be taken apart has one term a run, so its arrays have the batch's shape.
    """

    values: NDArray[Any]
    is_term: NDArray[np.bool_]
    is_linear: bool = True  # False for a gather that is known not to be linear in dy


def terms(launch: Launch, name: str, index: Shape, inputs_dy_result: Sequence[Array]) -> Terms:
    """Of an input's gradient. Of a kernel with named outputs, it must be a hand-written adjoint."""
    definition, bound, count = launch.definition, launch.bound, len(launch.bound.inputs)
    operands = [*launch.converted(inputs_dy_result[:count])[0], *inputs_dy_result[count:]]
    if section := definition.texts.gradients.get(name):
        unit = definition.gradient(name, bound)
        return _terms(launch, unit, unit.interface, name, index, operands, not section.is_adjoint)
    unit = definition.forward(bound)
    return _terms(launch, unit, unit.interface.of_adjoint((name,)), name, index, operands)


def points(launch: Launch, output: str, index: Shape, operands: Sequence[Array]) -> Terms:
    """Of a scatter's output. Where that holds ints, a point that adds 0 has no term."""
    unit = launch.sections[output].run.unit
    return _terms(launch, unit, unit.interface, output, index, operands)


def _terms(
    launch: Launch,
    unit: CompilationUnit,
    interface: Interface,
    name: str,
    index: Shape,
    operands: Sequence[Array],
    is_gather: bool = False,
) -> Terms:
    batch, dtype = launch.bound.batch, arguments.float_dtype(launch.bound.inputs, operands)
    # Of a tensor with a batch, only the element's own item adds to it.
    item = index[: len(batch)] if interface.input(name).batched else ()
    own = [
        np.asarray(x[item] if each.batched else x, dtype_of(each.type, dtype))
        for x, each in zip(operands, interface.given, strict=True)
    ]
    run = _Runs(launch, unit, name, index[len(item) :], own, batch[len(item) :], dtype)
    with np.errstate(all="ignore"):
        found = run.of_gather() if is_gather else run.of_adjoint()
    shape = batch[: len(item)] + found.values.shape
    values, is_term = np.zeros(shape, found.values.dtype), np.zeros(shape, bool)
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
        is_nothing = np.signbit(values) if values.dtype.kind == "f" else True
        return Terms(values, ~((values == 0) & is_nothing))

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
    """`stage` is a hand-written gradient, a scatter, or the kernel to derive a gradient from."""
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
