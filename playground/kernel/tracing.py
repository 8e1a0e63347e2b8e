"""Traces one run of a kernel or of a hand-written gradient.

Tracing is done on the CPU, so the arrays are NumPy's.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from playground.compiler import limits, stopping
from playground.compiler.derive.slopes import SlopeTracer
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.tracing import Inspection, Origin, Reading, Tracer
from playground.eager.dtypes import Array
from playground.kernel import cache
from playground.kernel.definition import CompilationUnit
from playground.kernel.running import Launch


def trace_forward(
    launch: Launch, element: int | Sequence[int], inputs: Sequence[Array]
) -> Inspection:
    position = _position(element, launch.bound.batch + launch.bound.output_shape)
    return _trace(Tracer, launch, launch.definition.forward(launch.bound), position, inputs)


def trace_gradient(
    launch: Launch, element: Reading, run: Shape, inputs_dy_result: Sequence[Array]
) -> Inspection:
    """`run` is an element of the output for an adjoint, and else of the input, after any batch."""
    stage = launch.definition.gradient(element.input, launch.bound)
    position = _position(run, launch.bound.batch + stage.interface.output_shape)
    return _trace(Tracer, launch, stage, position, inputs_dy_result, _unbatched(stage, element))


def steep_operation(
    launch: Launch, element: Reading, term: Shape, inputs: Sequence[Array]
) -> Origin | None:
    """Where an output element's derivative by an input's element stops being finite."""
    stage = launch.definition.forward(launch.bound)
    return _trace(SlopeTracer, launch, stage, term, inputs, _unbatched(stage, element)).origin


def _unbatched(stage: CompilationUnit, element: Reading) -> Reading:
    rank = len(stage.interface.input(element.input).shape)
    return Reading(element.input, element.index[len(element.index) - rank :])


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
    kind: type[Tracer],
    launch: Launch,
    stage: CompilationUnit,
    position: Shape,
    given: Sequence[Array],
    element: Reading | None = None,
) -> Inspection:
    module, (arrays, dtype) = cache.checked(stage), launch.floats(given)
    item = position[: len(launch.bound.batch)]
    prefixes = {each.name: item if each.batched else () for each in stage.interface.inputs}
    own = [
        np.asarray(array[prefix]) for array, prefix in zip(arrays, prefixes.values(), strict=True)
    ]
    tracer = kind(module, own, launch.uniforms, dtype, position[len(item) :])
    with limits.deep_stack(module.span):
        found = tracer.inspect(stopping.raise_if_cancelled, element)

    def batched(reading: Reading) -> Reading:
        return Reading(reading.input, prefixes[reading.input] + reading.index)

    origin = found.origin
    if origin and isinstance(origin.cause, Reading):
        origin = replace(origin, cause=batched(origin.cause))
    return replace(found, reads=tuple(map(batched, found.reads)), origin=origin)
