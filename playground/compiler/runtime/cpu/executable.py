"""A compiled kernel, which runs over NumPy arrays."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits, options
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape, dtype_of
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.runtime.cpu import allocation, jit, variants
from playground.compiler.runtime.cpu.buffers import Buffers
from playground.compiler.runtime.cpu.launch import HistoryFullError, Work

_FIRST_HISTORY, _HISTORY_GROWTH = 128, 8  # in values
_NO_UNIFORMS = array("d")


def emit(module: tree.Module, dtype: np.dtype[Any], batch: Shape, *, assembly: bool) -> str:
    elements = math.prod(batch + module.interface.output_shape)
    return jit.listing(variants.generate(module, dtype, elements)[1].text, assembly=assembly)


def streams(result_bytes: int) -> int:
    """The slot STREAMS."""
    return int(result_bytes >= options.current().least_bytes_to_stream)


class Executable:
    """Made from a flat module. It is a `runtime.protocol.Executable`."""

    def __init__(self, module: tree.Module, dtype: np.dtype[Any], is_hot: bool = False) -> None:
        self._interface, self.dtype = module.interface, dtype
        self._inputs = [(own, dtype_of(own.type, dtype)) for own in module.interface.inputs]
        self._output_dtype = dtype_of(module.interface.output_type, dtype)
        self._variants = variants.Variants(module, dtype, is_hot)
        self._uniforms = [(name, at) for name, type_ in module.uniforms for at in range(type_.size)]
        self._history_length = _FIRST_HISTORY

    def prepare(self, batch: Shape) -> None:
        self._variants.get(math.prod(batch + self._interface.output_shape))

    def variant(self) -> variants.Variant:
        """For one item."""
        return self._variants.get(math.prod(self._interface.output_shape))

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        shape = batch + self._interface.output_shape
        output, count = (
            allocation.empty(batch + self._interface.written, self._output_dtype),
            math.prod(shape),
        )
        work = self._work(inputs, uniforms, batch, [id(output)], output, output.nbytes)
        try:
            self._variants.run(count, variants.Variant.run_all, work, shape, count)
        except HistoryFullError:
            return self._with_longer_history().run(inputs, uniforms, batch)
        return output

    def run_adjoint(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> dict[str, NDArray[Any]]:
        shape = batch + self._interface.output_shape

        def run(code: variants.Variant) -> dict[str, NDArray[Any]]:
            count = math.prod(shape)
            buffers = Buffers(code.targets, batch, count, code.layout.chunk(count), code.is_heavy)
            size = sum(each.nbytes for each in buffers.arrays.values())
            work = self._work(inputs, uniforms, batch, buffers.slots(), buffers, size)
            code.launcher.run(work, buffers.chunk, shape, 0, count)
            return buffers.summed(self._output_dtype)

        try:
            return self._variants.run(math.prod(shape), run)
        except HistoryFullError:
            pass  # out of the handler, the last attempt's memory is free
        return self._with_longer_history().run_adjoint(inputs, uniforms, batch)

    def _with_longer_history(self) -> Executable:
        self._history_length = min(self._history_length * _HISTORY_GROWTH, limits.HISTORY)
        return self

    def _work(
        self,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        batch: Shape,
        result_slots: list[int],
        results: object,
        result_bytes: int,
    ) -> Work:
        """Written for speed, as it is much of what a small call costs."""
        arrays = []
        slots = [streams(result_bytes), self._history_length]
        for at, (declared, dtype) in enumerate(self._inputs):
            each = inputs[at]
            if each.shape != (batch + declared.shape if declared.batched else declared.shape):
                raise ValueError(f"{declared.name} has shape {each.shape}, unlike the compiled one")
            flags = each.flags
            if not (flags.c_contiguous and flags.aligned and each.dtype is dtype):
                each = np.require(each, dtype, ("C", "A"))
            arrays.append(each)
            slots.append(id(each))
        return slots + result_slots, self.uniform_values(uniforms), (arrays, results)

    def uniform_values(self, uniforms: Uniforms) -> array[float]:
        if not self._uniforms:
            return _NO_UNIFORMS
        return array("d", [uniforms[name][at] for name, at in self._uniforms])
