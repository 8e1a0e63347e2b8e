"""Calls a kernel on another framework's arrays, which are not Tensors and may have no values."""

from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.ir.interface import Shape
from playground.eager import devices, dtypes, recording
from playground.eager.dtypes import Array
from playground.eager.tensor import wrap
from playground.kernel import arguments
from playground.kernel.call_op import Rules
from playground.kernel.definition import Definition
from playground.kernel.kernel import Kernel
from playground.kernel.running import Launch


def require_kernel(kernel: object, caller: str) -> None:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"{caller} takes a Kernel, but got {type(kernel).__name__}")


def launch_for(
    definition: Definition, shapes: Sequence[Shape], values: Mapping[str, Any]
) -> Launch:
    """`values` holds the unbound sizes, and the uniforms that are not left at their defaults."""
    uniforms = {
        name: arguments.uniform_value(name, each.type, values.get(name, each.default))
        for name, each in definition.uniforms.items()
    }
    return Launch(definition, definition.signature.bind(shapes, values), uniforms)


def widened(array: Array) -> Array:
    """In a dtype that kernels take; the same memory if it has one already."""
    return array.astype(dtypes.for_array(array.dtype), copy=False)


def gradients(
    launch: Launch, names: tuple[str, ...], inputs: Sequence[Array], dy: Array, result: Array | None
) -> list[Array]:
    """`result` is None where it was not kept, or only after rounding to 16 bits."""
    (result,) = launch.forward(*inputs) if result is None else (result,)
    wanted = [*map(launch.definition.signature.inputs.index, names)]
    with recording.paused():
        found = Rules(launch, [*map(wrap, inputs)], [wrap(result)]).vjp({0: wrap(dy)}, wanted)
    xp = devices.namespace(dy)
    return [
        found[at]._array if at in found else xp.zeros(inputs[at].shape, dy.dtype) for at in wanted
    ]


def keeps_result(definition: Definition, bytes_an_element: int) -> bool:
    """Whether the output is worth keeping for the gradient: only hand-written ones read it."""
    return bool(definition.texts.gradients) and bytes_an_element >= dtypes.FLOAT32.itemsize


def only_first_derivative(kernel: Kernel) -> NotImplementedError:
    return NotImplementedError(
        f"{kernel} has only a first derivative in reverse mode: forward mode and second "
        "derivatives cannot pass through it"
    )
