"""Finds the run behind one element of an output or of a gradient, and traces it.

Tracing is done on the CPU, so the arrays are NumPy's.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from playground.backends import cpu, stopping
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.kernel import cache
from playground.kernel.definition import Stage
from playground.kernel.running import Launch
from playground.language import limits
from playground.language.errors import OutOfBoundsError
from playground.language.interface import Shape
from playground.language.tracing import Inspection, Reading, Tracer


def trace_forward(
    launch: Launch, element: int | Sequence[int], inputs: Sequence[Array]
) -> Inspection:
    position = _position(element, launch.bound.batch + launch.bound.output_shape)
    return _trace(launch, launch.definition.forward(launch.bound), position, inputs)


def trace_gradient(
    launch: Launch, name: str, element: Sequence[int], inputs_dy_result: Sequence[Array]
) -> Inspection:
    """Of a hand-written gradient. Of the runs that add to the element, one that is not finite."""
    stage, batch = launch.definition.gradient(name, launch.bound), launch.bound.batch
    input_ = stage.interface.input(name)
    index = _position(element, (batch if input_.batched else ()) + input_.shape)
    own = index[len(index) - len(input_.shape) :]
    arrays, dtype = launch.floats(inputs_dy_result)
    executable = cast(cpu.Executable, cache.compiled(stage, dtype, devices.CPU))
    shape = batch + stage.interface.output_shape

    def added_by(positions: range) -> float:
        return float(executable.run_adjoint(arrays, launch.uniforms, batch, positions)[name][index])

    try:
        if executable.is_adjoint:
            positions = range(math.prod(shape))
            while len(positions) > 1:
                halves = positions[: len(positions) // 2], positions[len(positions) // 2 :]
                positions = max(halves, key=lambda half: _interest(added_by(half)))
            position = _position(np.unravel_index(positions.start, shape), shape)
        elif input_.batched or not batch:
            position = index
        else:
            items = executable.run(arrays, launch.uniforms, batch)
            position = (
                max(np.ndindex(batch), key=lambda item: _interest(items.item(item + own))) + own
            )
    except OutOfBoundsError as error:
        position = error._element
    return _trace(launch, stage, position, inputs_dy_result, (name, own))


def _interest(value: float) -> tuple[bool, float]:
    return (True, 0.0) if math.isnan(value) else (False, abs(value))


def _position(element: object, shape: Shape) -> Shape:
    """Negative indices count from the end."""
    try:
        given = tuple(map(operator.index, element if np.iterable(element) else [element]))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"an element is given by ints, as in (2, 3), but got {element!r}") from None
    if len(given) != len(shape) or not all(-n <= i < n for i, n in zip(given, shape, strict=True)):
        raise IndexError(f"there is no element {list(given)} in the shape {shape}")
    return tuple(i % n for i, n in zip(given, shape, strict=True))


def _trace(
    launch: Launch,
    stage: Stage,
    position: Shape,
    given: Sequence[Array],
    added_to: tuple[str, Shape] | None = None,
) -> Inspection:
    module, (arrays, dtype) = cache.checked(stage), launch.floats(given)
    item = position[: len(launch.bound.batch)]
    prefixes = {each.name: item if each.batched else () for each in stage.interface.inputs}
    own = [
        np.asarray(array[prefix]) for array, prefix in zip(arrays, prefixes.values(), strict=True)
    ]
    tracer = Tracer(module, own, launch.uniforms, dtype, position[len(item) :])
    with limits.deep_stack(module.span):
        found = tracer.inspect(stopping.raise_if_cancelled, added_to)
    reads = tuple(Reading(name, prefixes[name] + index) for name, index in found.reads)
    return replace(found, reads=reads)
