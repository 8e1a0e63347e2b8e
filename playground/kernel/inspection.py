"""What the widgets ask of a kernel beyond its public methods.

`values` has all of a call's arguments, by name. From `texts_of` on it is for GLSL alone, and
`cuda_c/inspection.py` has what is for CUDA C.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from playground.compiler.errors import CompileError, ElementError, Span
from playground.compiler.frontend.glsl.reach import reached_calls
from playground.compiler.ir.builtins import SPELLINGS
from playground.compiler.ir.interface import RESULT, Shape, upstream_of
from playground.compiler.ir.tracing import Inspection, Operation, Origin, Reading
from playground.compiler.limits import OUTPUTS, TRACED_STATEMENTS
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.tensor import TensorLike, as_tensor
from playground.kernel import (
    cache,
    costs,
    elements,
    files,
    index_ranges,
    printing,
    sharing,
    tracing,
)
from playground.kernel.costs import Costs
from playground.kernel.cuda_c import inspection as cuda
from playground.kernel.definition import Definition, may_need_format_2
from playground.kernel.elements import GradientElement, ScatterElement
from playground.kernel.glsl import GlslLaunch
from playground.kernel.internals import Internals
from playground.kernel.kernel import Call, Kernel
from playground.kernel.outline import Axes, Outline, Uniform, outline_of
from playground.kernel.parts import gradient_parts
from playground.kernel.signature import Bound
from playground.kernel.terms import Terms
from playground.kernel.texts import Texts, read

__all__ = [
    "OUTPUTS",
    "RESULT",
    "SPELLINGS",
    "TRACED_STATEMENTS",
    "Axes",
    "Costs",
    "GradientElement",
    "Inspection",
    "Operation",
    "Origin",
    "Outline",
    "Reading",
    "ScatterElement",
    "Terms",
    "Uniform",
    "upstream_of",
]

Values = Mapping[str, Any]
_ONLY_GLSL = "this is for a kernel in GLSL"


def outline(kernel: Kernel) -> Outline:
    return outline_of(Internals(kernel).definition)


@functools.lru_cache(maxsize=4)
def as_file(text: str) -> str | None:
    """With the line that says its format, if it needs one. None if it is too broken to tell."""
    if cuda.looks_like_cuda(text):
        return cuda.as_file(text)
    with suppress(CompileError, ValueError):
        if not may_need_format_2(own := read(text, None, {}, None)):
            return text
        definition = Definition(own)
        return (
            text if definition.format == 1 else files.as_file(definition.texts, definition.format)
        )
    return None


def refuse_positional(kernel: Kernel, count: int, named: Values) -> None:
    """Raises what a call with that many inputs by position would, but for missing values."""
    takes, by_position = Internals(kernel).definition.arguments, kernel.inputs[:count]
    rest = dict.fromkeys(name for name in takes if name in named or name not in by_position)
    kernel._by_name([0.0] * count, rest)


def fits(kernel: Kernel, shapes: Mapping[str, Shape], values: Values) -> bool:
    """Whether the kernel's code is valid for inputs of these shapes."""
    if outline(kernel).is_cuda:
        return cuda.fits(kernel, shapes, values)
    with suppress(CompileError):
        bound = _bound(kernel, shapes, values)
        for at in _definition(kernel).order:
            cache.checked(_definition(kernel).forward(bound, at))
        return True
    return False


def int_ranges(
    kernel: Kernel, shapes: Mapping[str, Shape], values: Values
) -> Mapping[str, tuple[int, int]] | None:
    """The lowest and highest values that suit its int inputs. None if it does not fit."""
    if outline(kernel).is_cuda:
        return cuda.int_ranges(kernel, shapes)
    with suppress(CompileError, TypeError):
        return index_ranges.index_ranges(_definition(kernel), _bound(kernel, shapes, values))
    return None


def output_shapes(kernel: Kernel, values: Values) -> dict[str, Shape]:
    bound = Internals(kernel).bind((), values).bound
    return {each.name: bound.batch + each.shape for each in bound.outputs}


def texts_of(kernel: Kernel) -> Texts:
    """As they were given: `Kernel.source` has them joined, and the overrides written in."""
    return _definition(kernel).texts


def overrides(kernel: Kernel) -> dict[str, str]:
    """The arguments that were passed in place of pragmas."""
    own = texts_of(kernel)
    found = (
        {"signature": own.signature.text} if own.signature and own.signature.source.label else {}
    )
    return found | ({"out_of_bounds": own.out_of_bounds} if own.is_policy_given else {})


def stop_gradient_call(kernel: Kernel) -> Span | None:
    """The first, which the checker's caveat names."""
    definition = _definition(kernel)
    if not definition.stop_note:
        return None
    units = (definition.forward(definition.signature.provisional(), at) for at in definition.order)
    calls = (reached_calls(each.sections).get("stopGradient") for each in units)
    return min(filter(None, calls), key=lambda span: span.start)


def compile_forward(kernel: Kernel, values: Values, device: str) -> None:
    """So that the call which follows only runs."""
    call = _bind(kernel, (), values)
    (_, dtype), batch = call.launch.converted(call.arrays), call.bound.batch
    if (joint := call.launch.joint()) and sharing.planned(joint, batch, dtype, device):
        return  # the sections do not run apart
    for section in call.launch.sections.values():
        cache.output(section.run.unit, batch, dtype, device).prepare(batch)


def failing_output(kernel: Kernel, values: Values) -> str:
    """Of a call that fails, the output whose section does. A helper's line cannot tell."""
    call = _bind(kernel, (), values)
    *earlier, last = call.launch.sections
    for name in earlier:
        try:
            call.launch.sections[name].run.output(*call.launch.operands(name, call.host_arrays))
        except ElementError:
            return name
    return last


def runs_per_output(kernel: Kernel, name: str) -> bool:
    """Whether that input's gradient is an adjoint, rather than run once per element of its own."""
    section = texts_of(kernel).gradients.get(name)
    return section is None or section.is_adjoint


def derived_source(kernel: Kernel, name: str, inputs: Sequence[TensorLike], values: Values) -> str:
    """One input's derived gradient, starting with its pragma; even if it has a hand-written one."""
    bound = _bind(kernel, inputs, values).launch.bound
    return printing.derived_source(_definition(kernel), bound, (name,)).lstrip()


def costs_by_section(
    kernel: Kernel, values: Values, device: str
) -> Iterator[tuple[tuple[str, ...], Costs]]:
    """Of each output, and then of each hand-written gradient, with the names of its inputs."""
    call = _bind(kernel, (), values)
    (_, dtype), batch = call.launch.converted(call.arrays), call.bound.batch
    for section in call.launch.sections.values():
        yield (), costs.estimate(section.run.unit, batch, dtype, device)
    for part in gradient_parts(call.launch, tuple(texts_of(kernel).gradients)):
        yield part.inputs, costs.estimate(part.unit, batch, dtype, device)


def trace_forward(
    kernel: Kernel, element: Sequence[Any], inputs: Sequence[TensorLike], values: Values
) -> Inspection:
    """`element` is as `Kernel.trace` takes it."""
    call = _bind(kernel, inputs, values)
    return tracing.trace_forward(call.launch, element, call.host_arrays)


def scatter_element(kernel: Kernel, element: Reading, values: Values) -> ScatterElement:
    call = _bind(kernel, (), values)
    return ScatterElement(call.launch, element, call.host_arrays)


def gradient_element(
    kernel: Kernel, element: Reading, values: Values, dys: Values, outputs: Values
) -> GradientElement:
    """`dys` and `outputs` are by name."""
    call, upstream = _bind(kernel, (), values), {name: _on_host(x) for name, x in dys.items()}
    results = [_on_host(outputs[name]) for name in kernel.outputs]
    return GradientElement(call.launch, element, call.host_arrays, upstream, results)


def slopes(
    kernel: Kernel, element: Reading, values: Values, outputs: Values, *, is_derived: bool
) -> dict[str, Array]:
    """As `elements.slopes`."""
    call, results = _bind(kernel, (), values), [_on_host(outputs[name]) for name in kernel.outputs]
    return elements.slopes(call.launch, element, call.host_arrays, results, is_derived=is_derived)


def _definition(kernel: Kernel) -> Definition:
    return Internals(kernel).glsl(_ONLY_GLSL)


def _bind(kernel: Kernel, inputs: Sequence[TensorLike], values: Values) -> Call[GlslLaunch]:
    return Internals(kernel).bind_glsl(inputs, values, _ONLY_GLSL)


def _bound(kernel: Kernel, shapes: Mapping[str, Shape], values: Values) -> Bound:
    return _definition(kernel).signature.bind([shapes[name] for name in kernel.inputs], values)


def _on_host(tensor: TensorLike) -> Array:
    return devices.moved(as_tensor(tensor)._array, devices.CPU)
