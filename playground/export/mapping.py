"""Runs a call on NumPy arrays that `vmap` has given leading axes, in one launch where it can."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.compiler import limits
from playground.compiler.ir.interface import Shape
from playground.eager.dtypes import Array
from playground.export import calls
from playground.kernel import arguments
from playground.kernel.running import Launch

_Run = Callable[..., list[Array]]


@dataclass(frozen=True)
class MappedCall:
    """Every array has the same number of leading axes, of size 1 where it is not mapped."""

    launch: Launch  # of one unmapped call
    uniform_ranks: Mapping[str, int]  # of those that come as arrays

    def forward(self, inputs: Sequence[Array], uniforms: Mapping[str, Array]) -> list[Array]:
        return self._mapped(lambda launch, *each: launch.forward(*each), inputs, uniforms, ())

    def gradients(
        self,
        names: tuple[str, ...],
        inputs: Sequence[Array],
        uniforms: Mapping[str, Array],
        dy: Array,
        result: Array | None,
    ) -> list[Array]:
        """Each has all the leading axes, even if its input is not mapped."""

        def run(launch: Launch, *arrays: Array) -> list[Array]:
            own, (upstream, *kept) = arrays[: len(inputs)], arrays[len(inputs) :]
            return calls.gradients(launch, names, own, upstream, kept[0] if kept else None)

        return self._mapped(
            run, [*inputs, dy, *([] if result is None else [result])], uniforms, names
        )

    def _mapped(
        self,
        run: _Run,
        arrays: Sequence[Array],
        uniforms: Mapping[str, Array],
        wanted: tuple[str, ...],
    ) -> list[Array]:
        bound = self.launch.bound
        ranks = [len(bound.batch) * each.batched + len(each.shape) for each in bound.inputs]
        ranks += [len(bound.batch + bound.output_shape)] * (len(arrays) - len(ranks))
        own_leading = list(map(_leading, arrays, ranks))
        uniforms_leading = [_leading(uniforms[n], rank) for n, rank in self.uniform_ranks.items()]
        leading = np.broadcast_shapes(*own_leading, *uniforms_leading)
        varying = {
            each.name
            for each, axes in zip(bound.inputs, own_leading, strict=False)
            if each.batched or each.name in wanted or set(axes) - {1}
        }
        # An input outside `...` would have to be repeated for every item of the kernel's batch.
        repeats = bound.batch and any(e.name in varying and not e.batched for e in bound.inputs)
        maps_uniforms = any(set(axes) - {1} for axes in uniforms_leading)
        shapes = (bound.output_shape, *(e.shape for e in bound.inputs if e.name in varying))
        largest = math.prod(leading + bound.batch) * max(map(math.prod, shapes))
        is_too_large = largest > limits.TENSOR_ELEMENTS

        if not leading:
            return run(self._launch_at((), uniforms), *arrays)
        if repeats or is_too_large or maps_uniforms or not varying:
            return self._one_by_one(run, leading, arrays, uniforms)
        inputs = tuple(replace(each, batched=each.name in varying) for each in bound.inputs)
        is_batched = [each.batched for each in inputs] + [True] * (len(arrays) - len(inputs))
        first = (0,) * len(leading)
        launch = replace(
            self._launch_at(first, uniforms),
            bound=replace(bound, inputs=inputs, batch=leading + bound.batch),
        )
        pairs = zip(arrays, is_batched, strict=True)
        return run(
            launch, *(_spread(a, leading) if own else np.asarray(a[first]) for a, own in pairs)
        )

    def _one_by_one(
        self, run: _Run, leading: Shape, arrays: Sequence[Array], uniforms: Mapping[str, Array]
    ) -> list[Array]:
        arrays = [_spread(each, leading) for each in arrays]
        uniforms = {name: _spread(each, leading) for name, each in uniforms.items()}
        runs = [
            run(self._launch_at(at, uniforms), *(np.asarray(each[at]) for each in arrays))
            for at in np.ndindex(leading)
        ]
        return [np.reshape(each, leading + each[0].shape) for each in zip(*runs, strict=True)]

    def _launch_at(self, at: Shape, uniforms: Mapping[str, Array]) -> Launch:
        declared = self.launch.definition.uniforms
        values = {
            name: arguments.uniform_value(name, declared[name].type, np.asarray(each[at]))
            for name, each in uniforms.items()
        }
        return replace(self.launch, uniforms={**self.launch.uniforms, **values})


def _leading(array: Array, own_rank: int) -> Shape:
    return array.shape[: array.ndim - own_rank]


def _spread(array: Array, leading: Shape) -> Array:
    return np.broadcast_to(array, leading + array.shape[len(leading) :])
