"""Checks an exported op's arguments, and runs its kernels.

Exported modules carry this file's text, after those of `launching`, `slicing` and `integers`.
"""

import importlib
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.codegen.cuda.launching import AccessError, Launcher, Plan, Shape
from playground.compiler.runtime.slicing import run_in_slices
from playground.kernel.integers import inexact

_Numbers = Mapping[str, list[float]]
# Its name, its shape, whether each item of a batch has its own, and whether it is declared int.
_Tensor = tuple[str, Shape, bool, bool]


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
    upstreams: tuple[str, ...]  # buffers with the outputs' cotangents


class Part(NamedTuple):
    """Gives an output, or adds to some gradients. That of the value X is the value "d X"."""

    reads: Mapping[str, str | None]  # by buffer, a value; None for ones at each point of the domain
    domain: Shape
    # For each result: its value, its shape, whether each item has its own, and its dtype.
    gives: Sequence[tuple[str, Shape, bool, str]]
    unsplit: Program | None  # None if it does at once what all the later parts do
    stages: Program | None
    fewest_items: int  # for which the stages are quicker
    multiple: int  # the stages take only a number of items that this divides


class Op:
    def __init__(
        self,
        inputs: Sequence[_Tensor],
        outputs: Sequence[_Tensor],
        dtype: str,
        floats: Collection[str],
        batch_index: str | None,
        forward: Sequence[Part],
        backward: Sequence[Part],
        uniforms: Mapping[str, tuple[str, int]],
        most_elements: int,
    ) -> None:
        """`floats` are the inputs with a gradient. `batch_index` is a value that counts items."""
        self._cupy = importlib.import_module("cupy")
        self._inputs, self._outputs, self._floats = inputs, outputs, floats
        self._dtype, self._batch_index = dtype, batch_index
        self._forward, self._backward = forward, backward
        self._uniforms = uniforms  # each one's dtype, and how many numbers it has
        self._most_elements = most_elements
        self._launchers: dict[Plan, Launcher] = {}
        # A gradient's stages take it for granted that no access is out of range.
        can_fail = any(step.sites for x in forward if x.unsplit for step in x.unsplit.steps)
        self._needs_forward = can_fail and any(part.stages for part in backward)

    def forward(self, inputs: Sequence[Any], uniforms: Mapping[str, Any]) -> Any:
        batch, values = self._operands(inputs)
        self._run_parts(self._forward, values, self._all_numbers(uniforms), batch)
        outputs = tuple(values[name] for name, *_ in self._outputs)
        return outputs if len(outputs) > 1 else outputs[0]

    def backward(
        self, inputs: Sequence[Any], dy: Any, result: Any, uniforms: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        (batch, values), numbers = self._operands(inputs), self._all_numbers(uniforms)
        if result is None or self._needs_forward:
            self._run_parts(self._forward, values, numbers, batch)
        else:
            for own, array in self._for_each_output("result", result):
                values[own[0]] = self._checked(own, array, batch)
        for (name, shape, _, is_int), array in self._for_each_output("dy", dy):
            if not is_int:
                array = self._cupy.zeros(batch + shape, self._dtype) if array is None else array
                label = "Dy" + name * (len(self._outputs) > 1)
                values[f"d {name}"] = self._checked((label, shape, True, False), array, batch)
        self._run_parts(self._backward, values, numbers, batch)
        return tuple(
            self._gradient(values[name].shape, values.get(f"d {name}"))
            if name in self._floats
            else None
            for name, *_ in self._inputs
        )

    def _for_each_output(self, name: str, given: Any) -> list[tuple[_Tensor, Any]]:
        if (count := len(self._outputs)) == 1:
            if given is None:
                raise TypeError(f"{name} must be an array, but is None")
            given = [given]
        elif not isinstance(given, tuple | list) or len(given) != count:
            raise TypeError(f"{name} must be a tuple with an entry for each of the {count} outputs")
        return list(zip(self._outputs, given, strict=True))

    def _gradient(self, shape: Shape, found: Any) -> Any:
        """A hand-written one comes for each item, also of an input that the items share."""
        if found is None:
            return self._cupy.zeros(shape, self._dtype)
        axes = tuple(range(found.ndim - len(shape)))
        return found.sum(axes, np.float64).astype(self._dtype) if axes else found

    def _run_parts(
        self, parts: Sequence[Part], values: dict[str, Any], numbers: _Numbers, batch: Shape
    ) -> None:
        for part in parts:
            arrays = {
                buffer: values[name]
                if name
                else self._cupy.zeros(batch + part.domain, self._dtype) + 1
                for buffer, name in part.reads.items()
            }
            if (results := self._results(part, arrays, numbers, batch)) is None:
                continue
            for (name, *_), result in zip(part.gives, results, strict=True):
                values[name] = values[name] + result if name in values else result
            if not part.unsplit:
                return

    def _results(
        self, part: Part, arrays: dict[str, Any], numbers: _Numbers, batch: Shape
    ) -> list[Any] | None:
        shapes = [batch * is_batched + own for _, own, is_batched, _ in part.gives]
        self._refuse_large(*map(math.prod, shapes), *(each.size for each in arrays.values()))
        items = math.prod(batch)
        if part.stages and items >= part.fewest_items and items % part.multiple == 0:
            kinds = [(shape, own[-1]) for shape, own in zip(shapes, part.gives, strict=True)]
            with suppress(IndexError):  # the unsplit kernel finds the first element at fault
                return self._in_stages(part.stages, dict(arrays), kinds, numbers, items)
        if not part.unsplit:
            return None
        buffers = dict(arrays)
        for step in part.unsplit.steps:
            self._launch(step, buffers, numbers, batch)
        return [buffers[n].reshape(s) for n, s in zip(part.unsplit.results, shapes, strict=True)]

    def _in_stages(
        self,
        program: Program,
        buffers: dict[str, Any],
        kinds: Sequence[tuple[Shape, str]],
        numbers: _Numbers,
        items: int,
    ) -> list[Any]:
        results = dict(zip(program.results, kinds, strict=True))
        if program.slices:
            buffers |= {name: self._cupy.empty(*kind) for name, kind in results.items()}
            length, size, cut, _ = program.slices[0]
            if length is None and items < size:
                buffers |= {
                    n: self._padded(a, items, size, n in program.upstreams)
                    for n, a in buffers.items()
                    if n in cut
                }
                items = size
        self._run(program, 0, buffers, numbers, items)
        return [buffers[n].reshape(-1)[: math.prod(s)].reshape(s) for n, (s, _) in results.items()]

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
                upstreams=program.upstreams,
            )

    def _padded(self, array: Any, items: int, size: int, is_upstream: bool) -> Any:
        """To a whole slice, with copies of the last item that add nothing to any gradient."""
        rows = array.reshape(items, -1)
        padded = self._cupy.empty((size, rows.shape[1]), rows.dtype)
        padded[:items], padded[items:] = rows, 0 if is_upstream else rows[-1]
        return padded

    def _operands(self, inputs: Sequence[Any]) -> tuple[Shape, dict[str, Any]]:
        given = list(zip(self._inputs, map(self._cupy.asarray, inputs), strict=True))
        batches = (
            array.shape[: max(array.ndim - len(own), 0)]
            for (_, own, is_batched, _), array in given
            if is_batched
        )
        batch = next(batches, ())
        values = {own[0]: self._checked(own, array, batch) for own, array in given}
        if self._batch_index:
            counted = self._cupy.arange(math.prod(batch), dtype=np.int32)
            values[self._batch_index] = counted.reshape(batch)
        return batch, values

    def _checked(self, declared: _Tensor, given: Any, batch: Shape) -> Any:
        name, own, is_batched, is_int = declared
        array = (self._as_int if is_int else self._as_float)(name, self._cupy.asarray(given))
        if array.shape != (shape := batch * is_batched + own):
            raise ValueError(f"{name} must have shape {shape}, but has {array.shape}")
        return array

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

    def _as_int(self, name: str, array: Any) -> Any:
        if array.dtype.kind not in "biu":
            raise TypeError(f"{name} is declared int, but got {array.dtype} values")
        narrowed = array.astype(np.int32, copy=False)
        if not np.can_cast(array.dtype, np.int32) and (narrowed != array).any():
            raise ValueError(f"{name} holds an integer that a 32-bit int cannot")
        return narrowed

    def _as_float(self, name: str, array: Any) -> Any:
        dtype = self._dtype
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
