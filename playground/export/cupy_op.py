"""Checks an exported op's arguments, and runs its kernels.

Exported modules carry this file's text, after those of `launching`, `slicing` and `integers`.
"""

import importlib
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.codegen.cuda.launching import AccessError, Launcher, Plan, Shape
from playground.compiler.runtime.slicing import run_in_slices
from playground.kernel.integers import inexact

_Numbers = Mapping[str, list[float]]


class Step(NamedTuple):
    reads: tuple[str | None, ...]  # buffers; None where only the shape matters
    writes: tuple[str, ...]
    depth: int  # how many of the ways of slicing it runs within
    frees: tuple[str, ...]
    sites: dict[int, tuple[str, int]]  # for each access that can fail: where it is, and its rank
    plan: Plan


class Slices(NamedTuple):
    length: int | None  # of the axis that is cut; None for the batch
    size: int
    cut: tuple[str, ...]  # the buffers
    positions: str  # a buffer with each row's position along the axis


class Program(NamedTuple):
    steps: Sequence[Step]
    results: tuple[str, ...]
    slices: Sequence[Slices]  # each within the one before
    failures: tuple[str, ...]  # buffers that are all zeros unless an access is out of range


class Part(NamedTuple):
    """Gives the output, or some inputs' gradients."""

    # For each result: "Result" or its input's name, its shape, and whether each item has its own.
    gives: Sequence[tuple[str, Shape, bool]]
    unsplit: Program
    stages: Program | None
    fewest_items: int  # for which the stages are quicker
    multiple: int  # the stages take only a number of items that this divides


class Op:
    def __init__(
        self,
        inputs: Sequence[tuple[str, Shape, bool]],
        output_shape: Shape,
        forward: Part,
        backward: Sequence[Part],
        uniforms: Mapping[str, tuple[str, int]],
        most_elements: int,
    ) -> None:
        """With each input is whether each item of a batch has its own."""
        self._cupy = importlib.import_module("cupy")
        self._inputs, self._output_shape = inputs, output_shape
        self._forward, self._backward = forward, backward
        self._dtype = forward.unsplit.steps[0].plan.dtype
        self._uniforms = uniforms  # each one's dtype, and how many numbers it has
        self._most_elements = most_elements
        self._launchers: dict[Plan, Launcher] = {}
        # A gradient's stages take it for granted that no access is out of range.
        can_fail = any(step.sites for step in forward.unsplit.steps)
        self._needs_forward = can_fail and any(part.stages for part in backward)

    def forward(self, inputs: Sequence[Any], uniforms: Mapping[str, Any]) -> Any:
        batch, arrays = self._checked(inputs)
        return self._results(self._forward, arrays, self._all_numbers(uniforms), batch)[0]

    def backward(
        self, inputs: Sequence[Any], dy: Any, result: Any, uniforms: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        if result is None or self._needs_forward:
            result = self.forward(inputs, uniforms)
        (batch, arrays), gradients = self._checked([*inputs, dy, result]), dict[str, Any]()
        for part in self._backward:
            results = self._results(part, arrays, self._all_numbers(uniforms), batch)
            gradients |= zip((name for name, *_ in part.gives), results, strict=True)
        for name, shape, is_batched in self._inputs:
            if name in gradients and not is_batched and gradients[name].ndim > len(shape):
                total = gradients[name].sum(tuple(range(len(batch))), np.float64)
                gradients[name] = total.astype(self._dtype)
        return tuple(gradients.get(name) for name, *_ in self._inputs)

    def _results(
        self, part: Part, arrays: dict[str, Any], numbers: _Numbers, batch: Shape
    ) -> list[Any]:
        shapes = [batch * is_batched + own for _, own, is_batched in part.gives]
        self._refuse_large(*map(math.prod, shapes), *(each.size for each in arrays.values()))
        items = math.prod(batch)
        if part.stages and items >= part.fewest_items and items % part.multiple == 0:
            with suppress(IndexError):  # the unsplit kernel finds the first element at fault
                return self._in_stages(part.stages, dict(arrays), shapes, numbers, items)
        buffers = dict(arrays)
        for step in part.unsplit.steps:
            self._launch(step, buffers, numbers, batch)
        return [buffers[n].reshape(s) for n, s in zip(part.unsplit.results, shapes, strict=True)]

    def _in_stages(
        self,
        program: Program,
        buffers: dict[str, Any],
        shapes: Sequence[Shape],
        numbers: _Numbers,
        items: int,
    ) -> list[Any]:
        results = dict(zip(program.results, shapes, strict=True))
        if program.slices:
            buffers |= {name: self._empty(shape) for name, shape in results.items()}
            length, size, cut, _ = program.slices[0]
            if length is None and items < size:
                buffers |= {
                    n: self._padded(n, a, items, size) for n, a in buffers.items() if n in cut
                }
                items = size
        self._run(program, 0, buffers, numbers, items)
        return [buffers[n].reshape(-1)[: math.prod(s)].reshape(s) for n, s in results.items()]

    def _run(
        self, program: Program, depth: int, buffers: dict[str, Any], numbers: _Numbers, items: int
    ) -> None:
        """Leaves the results in `buffers`."""
        for step in program.steps:
            if step.depth == depth:
                self._launch(step, buffers, numbers, ())
                if step.writes[0] in program.failures and buffers[step.writes[0]].any():
                    raise IndexError
                for name in step.frees:
                    del buffers[name]
        if depth < len(program.slices):
            length, size, cut, positions = program.slices[depth]
            if length:
                buffers[positions] = self._cupy.arange(length, dtype=np.int32)
            run_in_slices(
                lambda own, _: self._run(program, depth + 1, own, numbers, items),
                buffers,
                cut,
                length or items,
                size,
                results=program.results,
                upstreams=["Dy"],
            )

    def _padded(self, name: str, array: Any, items: int, size: int) -> Any:
        """To a whole slice, with copies of the last item that add nothing to any gradient."""
        rows = array.reshape(items, -1)
        padded = self._empty((size, rows.shape[1]))
        padded[:items], padded[items:] = rows, 0 if name == "Dy" else rows[-1]
        return padded

    def _empty(self, shape: Shape) -> Any:
        return self._cupy.empty(shape, self._dtype)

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

    def _refuse_large(self, *sizes: int) -> None:
        if max(sizes) > self._most_elements:
            raise ValueError(f"an array is past the limit of {self._most_elements:,} elements")

    def _launch(self, step: Step, buffers: dict[str, Any], numbers: _Numbers, batch: Shape) -> None:
        self._refuse_large(math.prod(batch + step.plan.output_shape))
        shapes = (batch * is_batched + own for _, own, is_batched, _ in step.plan.inputs)
        arrays = [
            buffers[name].reshape(shape) if name else self._cupy.empty(shape, dtype)
            for name, shape, (*_, dtype) in zip(step.reads, shapes, step.plan.inputs, strict=True)
        ]
        if step.plan not in self._launchers:
            self._launchers[step.plan] = Launcher(step.plan)
        try:
            results = self._launchers[step.plan].run(arrays, numbers, batch)
        except AccessError as error:
            place, rank = step.sites[error.site]
            raise IndexError(
                f"{place} is out of range at {list(error.index[:rank])} "
                f"(first at output element {list(error.element)})"
            ) from None
        buffers |= zip(step.writes, results, strict=True)

    def _as_float(self, name: str, given: Any) -> Any:
        array, dtype = self._cupy.asarray(given), self._dtype
        is_integer = array.dtype.kind in "iu"
        if not (is_integer or np.can_cast(array.dtype, dtype)):
            raise TypeError(f"{name} is {array.dtype}, but this op was exported for {dtype}")
        converted = array.astype(dtype, copy=False)
        if is_integer and inexact(array, converted).any():
            raise ValueError(f"{name} holds an integer that {dtype} cannot hold exactly")
        return converted

    def _all_numbers(self, uniforms: Mapping[str, Any]) -> _Numbers:
        return {name: self._numbers(name, value) for name, value in uniforms.items()}

    def _numbers(self, name: str, value: Any) -> list[float]:
        (dtype, count), given = self._uniforms[name], np.ravel(value)
        if given.size == count and given.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                converted = given.astype(dtype)
            if converted.dtype.kind == "f" or (converted == given).all():
                return list(converted.tolist())
        raise TypeError(f"the uniform {name} takes {count} of {dtype}, but got {value!r}")
