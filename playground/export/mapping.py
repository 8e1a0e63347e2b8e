"""Runs a derivative on arrays that `vmap` has given leading axes, in one launch where it can.

Every operand has as many leading axes. All that have one primal have the same, with a size of 1
where the mapped calls share it, and those of an output have each axis in full.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler import limits
from playground.compiler.ir.interface import Shape
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.export.derivatives import Derivative
from playground.kernel import arguments
from playground.kernel.cuda_c.steps import tensor_dtype
from playground.kernel.language import AnyDefinition, AnyLaunch

# In elements. An input without `...` is repeated for each item of the kernel's own batch.
_MOST_REPEATED = 2**24


def varying(derivative: Derivative, mapped: Collection[int]) -> list[bool]:
    """Which operands must have a new axis in full, if `vmap` maps these."""
    primals = {derivative.operands[at] for at in mapped}
    inner = derivative
    while inner.steps:
        primals.update(inner.results)  # each mapped call has gradients of its own
        inner = inner.inner
    return [each in primals or each >= derivative.inputs for each in derivative.operands]


@dataclass(frozen=True)
class MappedCall:
    launch: AnyLaunch  # of one call, unmapped
    derivative: Derivative
    leading: Shape

    def evaluate(self, operands: Sequence[Array], uniforms: Mapping[str, Array]) -> list[Array]:
        """`uniforms` has those that come as arrays, which have the leading axes too."""
        if not self.leading:
            return self.derivative.evaluate(self._launch_at((), uniforms), operands)
        bound, depth = self.launch.bound, len(self.leading)
        pairs = zip(bound.inputs, operands, strict=False)
        batched = [own.batched or not _is_shared(x, depth) for own, x in pairs]
        if all(_is_shared(each, depth) for each in uniforms.values()) and self._fit(batched):
            return self._at_once(operands, self._launch_at((0,) * depth, uniforms), batched)
        return self._one_by_one(operands, uniforms)

    def _fit(self, batched: Sequence[bool]) -> bool:
        """Whether one launch can have these inputs under its `...`."""
        bound = self.launch.bound
        items = math.prod(self.leading + bound.batch)
        inputs = [each for each, own in zip(bound.inputs, batched, strict=True) if own]
        shapes = [each.shape for each in inputs]
        shapes += [shape for each in bound.outputs for shape in (each.shape, each.runs_over)]
        repeated = [
            each.shape for each in inputs if not each.batched and math.prod(bound.batch) > 1
        ]
        return (
            bool(inputs)
            and items * max(map(math.prod, shapes)) <= limits.TENSOR_ELEMENTS
            and items * sum(map(math.prod, repeated)) <= _MOST_REPEATED
        )

    def _at_once(
        self, operands: Sequence[Array], launch: AnyLaunch, batched: Sequence[bool]
    ) -> list[Array]:
        bound, depth = launch.bound, len(self.leading)
        inputs = tuple(replace(a, batched=b) for a, b in zip(bound.inputs, batched, strict=True))
        whole = replace(bound, inputs=inputs, batch=self.leading + bound.batch)
        shapes = [whole.batch * each.batched + each.shape for each in inputs]
        shapes += [whole.batch + each.shape for each in bound.outputs]

        def aligned(array: Array, primal: int) -> Array:
            """With an axis for each of the launch's, of size 1 where it lacks one."""
            if primal >= len(inputs) or bound.inputs[primal].batched:
                return array
            leading = array.shape[:depth] + (1,) * len(bound.batch)
            return array.reshape(leading * batched[primal] + inputs[primal].shape)

        def folded(result: Array, primal: int) -> Array:
            if primal >= len(inputs):
                return result
            like = operands[primal]
            return _summed_to(result, aligned(like, primal).shape).reshape(like.shape)

        pairs = zip(operands, self.derivative.operands, strict=True)
        given = [_spread(aligned(array, primal), shapes[primal]) for array, primal in pairs]
        mapped = launch.mapped(whole)
        return [*map(folded, self.derivative.evaluate(mapped, given), self.derivative.results)]

    def _one_by_one(self, operands: Sequence[Array], uniforms: Mapping[str, Array]) -> list[Array]:
        bound, inputs = self.launch.bound, operands[: self.derivative.inputs]
        xp = devices.namespace(inputs[0]) if inputs else np
        dtype = arguments.float_dtype(bound.inputs, inputs)
        # A gradient that the calls share is summed in float64.
        kinds: list[tuple[Shape, DTypeLike]] = [
            (x.shape, dtype if x.shape[: len(self.leading)] == self.leading else np.float64)
            for x in inputs
        ]
        declared = self.launch.definition.output_dtypes([each.dtype.name for each in inputs])
        kinds += [
            (self.leading + bound.batch + each.shape, tensor_dtype(own) if own else dtype)
            for each, own in zip(bound.outputs, declared, strict=True)
        ]
        totals = [xp.zeros(*kinds[primal]) for primal in self.derivative.results]
        for at in np.ndindex(self.leading):
            launch, own = self._launch_at(at, uniforms), [_item(each, at) for each in operands]
            for total, result in zip(totals, self.derivative.evaluate(launch, own), strict=True):
                place = _item(total, at)
                place[...] = result if total.shape[: len(at)] == self.leading else place + result
        return totals

    def _launch_at(self, at: Shape, uniforms: Mapping[str, Array]) -> AnyLaunch:
        if not uniforms:
            return self.launch
        definition: AnyDefinition = self.launch.definition
        declared = definition.uniforms
        values = {
            name: arguments.uniform_value(name, declared[name].type, _item(each, at))
            for name, each in uniforms.items()
        }
        return definition.launch(self.launch.bound, {**self.launch.uniforms, **values})


def _is_shared(array: Array, depth: int) -> bool:
    return all(size == 1 for size in array.shape[:depth])


def _item(array: Array, at: Shape) -> Array:
    """A view, also of a scalar."""
    return array[(*(index % size for index, size in zip(at, array.shape, strict=False)), ...)]


def _spread(array: Array, shape: Shape) -> Array:
    if array.shape == shape:
        return array
    spread: Array = devices.namespace(array).broadcast_to(array, shape)
    return spread


def _summed_to(array: Array, shape: Shape) -> Array:
    axes = tuple(at for at, size in enumerate(shape) if size != array.shape[at])
    return array.sum(axes, np.float64) if axes else array
