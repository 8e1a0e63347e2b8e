"""Calls a kernel on another framework's arrays, which are not Tensors and may have no values."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.ir.interface import Shape
from playground.eager import dtypes
from playground.eager.dtypes import Array
from playground.kernel import arguments
from playground.kernel.kernel import Kernel
from playground.kernel.language import AnyDefinition, AnyLaunch

_widened = functools.cache(dtypes.for_array)


def require_kernel(kernel: object, caller: str) -> None:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"{caller} takes a Kernel, but got {type(kernel).__name__}")


def launch_for(
    definition: AnyDefinition, shapes: Sequence[Shape], values: Mapping[str, Any]
) -> AnyLaunch:
    """`values` holds the unbound sizes, and the uniforms that are not left at their defaults."""
    uniforms = {
        name: arguments.uniform_value(name, each.type, values.get(name, each.default))
        for name, each in definition.uniforms.items()
    }
    return definition.launch(definition.signature.bind(shapes, values), uniforms)


def widened(array: Array) -> Array:
    """In a dtype that kernels take; the same memory if it has one already."""
    return array.astype(_widened(array.dtype), copy=False)
