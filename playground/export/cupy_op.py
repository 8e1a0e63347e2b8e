"""Checks an exported op's arguments, and runs its kernels.

Exported modules carry this file's text, after those of `launching` and `integers`.
"""

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.codegen.cuda.launching import AccessError, Launcher, Plan, Shape
from playground.kernel.integers import inexact


class Step(NamedTuple):
    reads: tuple[str | None, ...]  # buffers; None where only the shape matters
    writes: tuple[str, ...]
    sites: dict[int, tuple[str, int]]  # for each access that can fail: where it is, and its rank
    plan: Plan


class Program(NamedTuple):
    steps: Sequence[Step]
    results: dict[str, str]  # the buffer of the output, or of each input's gradient


class Op:
    def __init__(
        self,
        inputs: Sequence[tuple[str, Shape, bool]],
        output_shape: Shape,
        forward: Program,
        backward: Program,
        uniforms: Mapping[str, tuple[str, int]],
        most_elements: int,
    ) -> None:
        """With each input is whether each item of a batch has its own."""
        self._cupy = importlib.import_module("cupy")
        self._inputs, self._output_shape = inputs, output_shape
        self._forward, self._backward = forward, backward
        self._dtype = forward.steps[0].plan.dtype
        self._uniforms = uniforms  # each one's dtype, and how many numbers it has
        self._most_elements = most_elements
        self._launchers = {s.plan: Launcher(s.plan) for s in (*forward.steps, *backward.steps)}

    def forward(self, inputs: Sequence[Any], uniforms: Mapping[str, Any]) -> Any:
        batch, results = self._run(self._forward, inputs, uniforms)
        return results["Result"].reshape(batch + self._output_shape)

    def backward(
        self, inputs: Sequence[Any], dy: Any, result: Any, uniforms: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        result = self.forward(inputs, uniforms) if result is None else result
        batch, gradients = self._run(self._backward, [*inputs, dy, result], uniforms)
        for name, shape, is_batched in self._inputs:
            if (gradient := gradients.get(name)) is None:
                continue
            if batch and not is_batched and gradient.ndim > len(shape):
                gradient = gradient.sum(tuple(range(len(batch))), np.float64).astype(self._dtype)
            gradients[name] = gradient.reshape(batch * is_batched + shape)
        return tuple(gradients.get(name) for name, *_ in self._inputs)

    def _run(
        self, program: Program, given: Sequence[Any], uniforms: Mapping[str, Any]
    ) -> tuple[Shape, dict[str, Any]]:
        """The batch's shape, and the results."""
        batch, buffers = self._checked(given)
        numbers = {name: self._numbers(name, value) for name, value in uniforms.items()}
        for step in program.steps:
            shapes = (batch * is_batched + own for _, own, is_batched in step.plan.inputs)
            arrays = [
                buffers[name].reshape(shape) if name else self._cupy.empty(shape, self._dtype)
                for name, shape in zip(step.reads, shapes, strict=True)
            ]
            buffers.update(
                zip(step.writes, self._launch(step, arrays, numbers, batch), strict=True)
            )
        return batch, {name: buffers[each] for name, each in program.results.items()}

    def _checked(self, given: Sequence[Any]) -> tuple[Shape, dict[str, Any]]:
        upstream = [(name, self._output_shape, True) for name in ("Dy", "Result")]
        declared = list(zip([*self._inputs, *upstream], given, strict=False))
        arrays = {name: self._as_float(name, array) for (name, *_), array in declared}
        batches = (
            arrays[name].shape[: max(arrays[name].ndim - len(own), 0)]
            for name, own, is_batched in self._inputs
            if is_batched
        )
        batch = next(batches, ())
        for (name, own, is_batched), _ in declared:
            if arrays[name].shape != (shape := batch * is_batched + own):
                raise ValueError(f"{name} must have shape {shape}, but has {arrays[name].shape}")
        return batch, arrays

    def _launch(
        self, step: Step, arrays: Sequence[Any], numbers: Mapping[str, list[float]], batch: Shape
    ) -> list[Any]:
        sizes = [math.prod(batch + step.plan.output_shape), *(each.size for each in arrays)]
        if max(sizes) > self._most_elements:
            raise ValueError(f"an array is past the limit of {self._most_elements:,} elements")
        try:
            return self._launchers[step.plan].run(arrays, numbers, batch)
        except AccessError as error:
            place, rank = step.sites[error.site]
            raise IndexError(
                f"{place} is out of range at {list(error.index[:rank])} "
                f"(first at output element {list(error.element)})"
            ) from None

    def _as_float(self, name: str, given: Any) -> Any:
        array, dtype = self._cupy.asarray(given), self._dtype
        is_integer = array.dtype.kind in "iu"
        if not (is_integer or np.can_cast(array.dtype, dtype)):
            raise TypeError(f"{name} is {array.dtype}, but this op was exported for {dtype}")
        converted = array.astype(dtype, copy=False)
        if is_integer and inexact(array, converted).any():
            raise ValueError(f"{name} holds an integer that {dtype} cannot hold exactly")
        return converted

    def _numbers(self, name: str, value: Any) -> list[float]:
        (dtype, count), given = self._uniforms[name], np.ravel(value)
        if given.size == count and given.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                converted = given.astype(dtype)
            if converted.dtype.kind == "f" or (converted == given).all():
                return list(converted.tolist())
        raise TypeError(f"the uniform {name} takes {count} of {dtype}, but got {value!r}")
