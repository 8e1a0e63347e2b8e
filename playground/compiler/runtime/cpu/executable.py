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
from playground.compiler.ir.symbolic import Size, most_elements, shape_at
from playground.compiler.passes.specialising import sizes_in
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
        self._has_symbols = any(
            isinstance(each, Size)
            for each in (*sizes_in(module.interface), *module.interface.written)
        )
        self._most_elements = most_elements(module.interface.output_shape)
        self._output_dtype = dtype_of(module.interface.output_type, dtype)
        self._variants = variants.Variants(module, dtype, is_hot)
        self._uniforms = [(name, at) for name, type_ in module.uniforms for at in range(type_.size)]
        self._history_length = _FIRST_HISTORY

    def prepare(self, batch: Shape) -> None:
        self._variants.get(math.prod(batch) * self._most_elements)

    def variant(self) -> variants.Variant:
        """For one item."""
        return self._variants.get(self._most_elements)

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        shape, written = batch + self._interface.output_shape, batch + self._interface.written
        if self._has_symbols:
            shape, written = shape_at(shape, uniforms), shape_at(written, uniforms)
        output, count = allocation.empty(written, self._output_dtype), math.prod(shape)
        work = self._work(inputs, uniforms, batch, [id(output)], output, output.nbytes)
        try:
            elements = math.prod(batch) * self._most_elements if self._has_symbols else count
            self._variants.run(elements, variants.Variant.run_all, work, shape, count, uniforms)
        except HistoryFullError:
            return self._with_longer_history().run(inputs, uniforms, batch)
        return output

    def run_adjoint(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> dict[str, NDArray[Any]]:
        shape = batch + shape_at(self._interface.output_shape, uniforms)

        def run(code: variants.Variant) -> dict[str, NDArray[Any]]:
            count, targets = math.prod(shape), code.targets
            if self._has_symbols:
                targets = {name: each.in_run(uniforms) for name, each in targets.items()}
            buffers = Buffers(
                targets, batch, count, code.layout.chunk(count, uniforms), code.is_heavy
            )
            size = sum(each.nbytes for each in buffers.arrays.values())
            work = self._work(inputs, uniforms, batch, buffers.slots(), buffers, size)
            code.launcher.run(work, buffers.chunk, shape, 0, count)
            return buffers.summed(self._output_dtype)

        try:
            return self._variants.run(math.prod(batch) * self._most_elements, run)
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
            each, shape = inputs[at], batch + declared.shape if declared.batched else declared.shape
            if each.shape != shape and each.shape != shape_at(shape, uniforms):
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
