"""What the widgets ask of a kernel beyond its public methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from playground.eager import devices
from playground.eager.tensor import TensorLike, as_tensor
from playground.kernel import printing, texts, tracing
from playground.kernel.definition import Definition
from playground.kernel.kernel import Kernel
from playground.language.tracing import Inspection


def derived_source(
    kernel: Kernel, name: str, inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> str:
    """One input's derived gradient, starting with its pragma; even if it has a hand-written one."""
    bound = kernel._bind(inputs, values).launch.bound
    return printing.derived_source(kernel._definition, bound, (name,)).lstrip()


def trace_forward(
    kernel: Kernel, element: Sequence[int], inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> Inspection:
    call = kernel._bind(inputs, values)
    return tracing.trace_forward(call.launch, element, call.host_arrays)


def trace_gradient(
    kernel: Kernel,
    name: str,
    index: Sequence[int],
    dy: TensorLike,
    inputs: Sequence[TensorLike],
    values: Mapping[str, Any],
) -> Inspection:
    """A derived gradient is traced in the text that `derived_source` gives."""
    call, own = kernel._bind(inputs, values), kernel._definition.texts
    launch = call.launch
    if name not in own.gradients:
        text = derived_source(kernel, name, inputs, values)
        section = texts.given_gradient(name, text, own.forward)
        definition = Definition(replace(own, gradients={**own.gradients, name: section}))
        launch = replace(launch, definition=definition)
    arrays = call.host_arrays
    result = launch.forward(*arrays)
    upstream = devices.moved(as_tensor(dy)._array, devices.CPU).astype(result.dtype)
    return tracing.trace_gradient(launch, name, index, [*arrays, upstream, result])
