"""Checks an exported op's arguments, and runs its kernels.

Exported modules carry this file's text, after that of `launching`.
"""

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.backends.cuda.launching import AccessError, Launcher, Plan, Shape


class Step(NamedTuple):
    gives: tuple[str, ...]  # inputs' gradients; with none, the next step's `result`
    sites: dict[int, tuple[str, int]]  # for each access that can fail: where it is, and its rank
    plan: Plan


class Op:
    def __init__(
        self,
        forward: Step,
        backward: Sequence[Step],
        uniforms: Mapping[str, tuple[str, int]],
        most_elements: int,
    ) -> None:
        self._cupy = importlib.import_module("cupy")
        self._forward, self._backward = forward, backward
        self._uniforms = uniforms  # each one's dtype, and how many numbers it has
        self._most_elements = most_elements
        self._launchers = {each.plan: Launcher(each.plan) for each in (forward, *backward)}

    def forward(self, inputs: Sequence[Any], uniforms: Mapping[str, Any]) -> Any:
        return self._run(self._forward, inputs, uniforms)[0]

    def backward(
        self, inputs: Sequence[Any], dy: Any, result: Any, uniforms: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        result = self.forward(inputs, uniforms) if result is None else result
        shapes = {name: x.shape for (name, *_), x in zip(self._inputs, inputs, strict=True)}
        found, handed_on = {}, result
        for step in self._backward:
            gradients = self._run(step, [*inputs, dy, handed_on], uniforms)
            if not step.gives:
                (handed_on,) = gradients
                continue
            handed_on = result
            for name, gradient in zip(step.gives, gradients, strict=True):
                if batch := tuple(range(gradient.ndim - len(shapes[name]))):
                    gradient = gradient.sum(batch, np.float64).astype(gradient.dtype)
                found[name] = gradient
        return tuple(map(found.get, shapes))

    @property
    def _inputs(self) -> tuple[tuple[str, Shape, bool], ...]:
        return self._forward.plan.inputs

    def _run(self, step: Step, given: Sequence[Any], uniforms: Mapping[str, Any]) -> list[Any]:
        pairs = zip(step.plan.inputs, given, strict=True)
        arrays = [self._as_float(name, array) for (name, *_), array in pairs]
        batches = (
            array.shape[: max(array.ndim - len(own), 0)]
            for (_, own, is_batched), array in zip(self._inputs, arrays, strict=False)
            if is_batched
        )
        batch = next(batches, ())
        sizes = [math.prod(batch + step.plan.output_shape), *(each.size for each in arrays)]
        if max(sizes) > self._most_elements:
            raise ValueError(f"an array is past the limit of {self._most_elements:,} elements")
        numbers = {name: self._numbers(name, value) for name, value in uniforms.items()}
        try:
            return self._launchers[step.plan].run(arrays, numbers, batch)
        except AccessError as error:
            place, rank = step.sites[error.site]
            raise IndexError(
                f"{place} is out of range at {list(error.index[:rank])} "
                f"(first at output element {list(error.element)})"
            ) from None

    def _as_float(self, name: str, given: Any) -> Any:
        array, dtype = self._cupy.asarray(given), self._forward.plan.dtype
        is_integer = array.dtype.kind in "iu"
        if not (is_integer or np.can_cast(array.dtype, dtype)):
            raise TypeError(f"{name} is {array.dtype}, but this op was exported for {dtype}")
        converted = array.astype(dtype, copy=False)
        if is_integer:
            overflows = converted >= float(np.iinfo(array.dtype).max + 1)
            if (self._cupy.where(overflows, 0, converted).astype(array.dtype) != array).any():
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
