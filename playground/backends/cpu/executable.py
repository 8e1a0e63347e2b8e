"""A compiled kernel, which runs over NumPy arrays."""

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.backends import stopping
from playground.backends.cpu import allocation, codegen, gradients, jit
from playground.backends.cpu.launch import Launcher, Work
from playground.backends.cpu.plan import Plan, make_plan
from playground.language import limits, tree
from playground.language.interface import Shape
from playground.language.interpreter import Uniforms

_HEAVY_ELEMENT = 500  # operations
_STREAMED_ABOVE = 2**23  # bytes of results


def _generate(
    module: tree.Module, dtype: np.dtype[Any], batch: Shape
) -> tuple[Plan, codegen.Generated]:
    with limits.deep_stack(module.span):
        plan = make_plan(module, dtype, math.prod(batch + module.interface.output_shape))
        return plan, codegen.generate(plan, dtype)


def emit(module: tree.Module, dtype: np.dtype[Any], batch: Shape, *, assembly: bool) -> str:
    return jit.listing(_generate(module, dtype, batch)[1].text, assembly=assembly)


class _Code:
    def __init__(self, module: tree.Module, dtype: np.dtype[Any], batch: Shape) -> None:
        plan, generated = _generate(module, dtype, batch)
        stopping.raise_if_cancelled()
        self.launcher = Launcher(module, generated, plan.work, batch)
        self.layout, self.targets, self.replan_from = plan.layout, plan.targets, plan.replan_from
        self.is_heavy = plan.work > _HEAVY_ELEMENT


class Executable:
    """Made from a flat module. It is a `backends.protocol.Executable`.

    It compiles once more if a batch comes that makes a large run of small items.
    """

    def __init__(self, module: tree.Module, dtype: np.dtype[Any]) -> None:
        self._module, self._interface, self._dtype = module, module.interface, dtype
        self._code = _Code(module, dtype, ())
        self._code_for_large: _Code | None = None
        self._uniforms = [(name, at) for name, type_ in module.uniforms for at in range(type_.size)]
        self.is_adjoint = bool(module.interface.adds_to)

    def _code_for(self, batch: Shape, count: int) -> _Code:
        if count < self._code.replan_from:
            return self._code
        self._code_for_large = self._code_for_large or _Code(self._module, self._dtype, batch)
        return self._code_for_large

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        shape = batch + self._interface.output_shape
        output = allocation.empty(shape, self._dtype)
        work, count = self._work(inputs, uniforms, batch, [id(output)], [output]), output.size
        code = self._code_for(batch, count)
        code.launcher.run(work, code.layout.chunk(count), shape, 0, count)
        return output

    def run_adjoint(
        self,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        batch: Shape = (),
        positions: range | None = None,
    ) -> dict[str, NDArray[Any]]:
        """With `positions`, only what those output elements add."""
        shape = batch + self._interface.output_shape
        count = math.prod(shape)
        whole = count if positions is None else 0
        code = self._code_for(batch, count)
        chunk = code.layout.chunk(count)
        buffers = gradients.Buffers(code.targets, batch, whole, chunk, code.is_heavy)
        work = self._work(inputs, uniforms, batch, buffers.slots(), [*buffers.arrays.values()])
        if positions is None:
            code.launcher.run(work, buffers.chunk, shape, 0, count)
        else:
            code.launcher.run(work, count, shape, positions.start, positions.stop)
        return buffers.summed(self._dtype)

    def _work(
        self,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        batch: Shape,
        result_slots: list[int],
        results: list[NDArray[Any]],
    ) -> Work:
        arrays, slots = [], [int(sum([each.nbytes for each in results]) > _STREAMED_ABOVE)]
        for each, declared in zip(inputs, self._interface.inputs, strict=True):
            if each.shape != (batch + declared.shape if declared.batched else declared.shape):
                raise ValueError(f"{declared.name} has shape {each.shape}, unlike the compiled one")
            flags = each.flags
            if not (flags.c_contiguous and flags.aligned and each.dtype == self._dtype):
                each = np.array(each, self._dtype, order="C")
            arrays.append(each)
            slots.append(id(each))
        values = array("d", [uniforms[name][at] for name, at in self._uniforms])
        return slots + result_slots, values, (arrays, results)
