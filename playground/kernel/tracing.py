"""Traces one run of a kernel or of a hand-written gradient.

Tracing is done on the CPU, so the arrays are NumPy's.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler import limits, stopping
from playground.compiler.derive.slopes import SlopeTracer
from playground.compiler.ir.interface import BATCH_INDEX, Shape
from playground.compiler.ir.tracing import Inspection, Origin, Reading, Tracer
from playground.eager.dtypes import Array
from playground.kernel import arguments, cache
from playground.kernel.running import Launch
from playground.kernel.units import CompilationUnit


def trace_forward(
    launch: Launch, element: int | Sequence[Any], inputs: Sequence[Array]
) -> Inspection:
    """`element` may start with an output's name."""
    name, index = _named(element, launch.definition.signature.outputs)
    unit = launch.sections[name].run.unit
    position = _position(index, launch.bound.batch + unit.interface.output_shape)
    return _trace(Tracer, launch, unit, position, launch.operands(name, inputs))


def trace_gradient(
    launch: Launch, element: Reading, run: Shape, inputs_dy_result: Sequence[Array]
) -> Inspection:
    """`run` is an element of the output for an adjoint, and else of the input, after any batch."""
    unit, count = launch.definition.gradient(element.input, launch.bound), len(launch.bound.inputs)
    position = _position(run, launch.bound.batch + unit.interface.output_shape)
    operands = [*launch.converted(inputs_dy_result[:count])[0], *inputs_dy_result[count:]]
    return _trace(Tracer, launch, unit, position, operands, _unbatched(unit, element))


def trace_point(
    launch: Launch, element: Reading, point: Shape, operands: Sequence[Array]
) -> Inspection:
    """One run of a scatter's section, with a step for what it adds to that output's element."""
    unit = launch.sections[element.input].run.unit
    return _trace(Tracer, launch, unit, point, operands, _unbatched(unit, element))


def steep_operation(
    launch: Launch, element: Reading, term: Reading, inputs: Sequence[Array]
) -> Origin | None:
    """Where an output element's derivative by an input's element stops being finite."""
    unit = launch.sections[term.input].run.unit
    if unit.interface.is_scatter:
        return None
    operands = launch.operands(term.input, inputs)
    return _trace(SlopeTracer, launch, unit, term.index, operands, _unbatched(unit, element)).origin


def _named(element: Any, outputs: Sequence[str]) -> tuple[str, object]:
    given = [element] if isinstance(element, str) or not np.iterable(element) else [*element]
    if not (given and isinstance(given[0], str)):
        if len(outputs) > 1:
            raise TypeError(
                f"name the output to trace before its element, as in ({outputs[0]!r}, 2, 3); the "
                f"outputs are {', '.join(outputs)}"
            )
        return outputs[0], element
    name, *index = given
    if name not in outputs:
        raise ValueError(f"there is no output {name!r}; the outputs are {', '.join(outputs)}")
    return name, index[0] if len(index) == 1 else index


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
    module, (arrays, dtype) = (
        cache.checked(stage),
        arguments.converted(stage.interface.given, given),
    )
    item = position[: len(launch.bound.batch)]
    prefixes = {each.name: item if each.batched else () for each in stage.interface.inputs}
    own = [
        np.asarray(x[prefixes[each.name]])
        for x, each in zip(arrays, stage.interface.given, strict=True)
    ]
    tracer = kind(module, own, launch.uniforms, dtype, position[len(item) :])
    with limits.deep_stack(module.span):
        found = tracer.inspect(stopping.raise_if_cancelled, element)

    def batched(reading: Reading) -> Reading:
        return Reading(reading.input, prefixes[reading.input] + reading.index)

    origin = found.origin
    if origin and isinstance(origin.cause, Reading):
        origin = replace(origin, cause=batched(origin.cause))
    adds = tuple((item + index, value) for index, value in found.adds)
    shown = [at for at, each in enumerate(found.reads) if each.input != BATCH_INDEX]
    return replace(
        found,
        reads=tuple(batched(found.reads[at]) for at in shown),
        read_trips=tuple(found.read_trips[at] for at in shown),
        origin=origin,
        adds=adds,
    )
