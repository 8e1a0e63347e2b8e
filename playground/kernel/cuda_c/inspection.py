"""What the widgets ask of a kernel in CUDA C. `values` has all of a call's arguments, by name."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, cast

import numpy as np

from playground.compiler.analysis.line_counts import Counts, Profile, added_up
from playground.compiler.errors import KernelError, Source
from playground.compiler.frontend.cuda import includes
from playground.compiler.ir.grid_tracing import MOST_BARRIERS, MOST_STEPS, ThreadStep
from playground.compiler.ir.interface import Shape
from playground.compiler.runtime.printing import printing_to
from playground.compiler.stopping import time_limit
from playground.eager.devices import device
from playground.eager.tensor import Tensor
from playground.kernel.cuda_c import pragmas
from playground.kernel.cuda_c.inlining import inlined
from playground.kernel.cuda_c.lines import GRAD, buffer_of
from playground.kernel.cuda_c.op import CudaDefinition, CudaLaunch
from playground.kernel.cuda_c.planning import output_value
from playground.kernel.cuda_c.pragmas import looks_like_cuda
from playground.kernel.cuda_c.watching import Party, Watcher
from playground.kernel.internals import Internals
from playground.kernel.kernel import Call, Kernel

__all__ = [
    "MOST_BARRIERS",
    "MOST_STEPS",
    "Counts",
    "Party",
    "Profile",
    "ThreadStep",
    "Watcher",
    "added_up",
    "looks_like_cuda",
]

Values = Mapping[str, Any]

_FUNCTION = re.compile(r"^__(?:host__ __)?device__ (?:inline )?[\w ]+?[ *](\w+)\(", re.MULTILINE)
_OVERLOADED = re.compile(r"\b__(?:UNARY|BINARY)\((\w+), \"")
_SPACINGS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}
_SECONDS_TO_TRY = 0.5
_LARGEST_MADE_INT = 127  # which every integer type holds


def gradient_buffer(tensor: str) -> str:
    return buffer_of(tensor, GRAD)


def as_file(text: str) -> str:
    """A text with none of our pragmas is no kernel file yet, and stays as it is."""
    return pragmas.with_format(text) if pragmas.candidates(Source(text)) else text


def with_includes(text: str, folder: Path) -> str:
    """Written out, so that it compiles anywhere. A text that is past a limit stays as it is."""
    with suppress(KernelError, ValueError):
        return inlined(text, includes.beside(folder, text, set()))
    return text


def fits(kernel: Kernel, shapes: Mapping[str, Shape], values: Values) -> bool:
    """Only a run can tell what sizes the code counts on."""
    zeros = {name: np.zeros(shape, np.int32) for name, shape in shapes.items()}
    with suppress(KernelError), time_limit(_SECONDS_TO_TRY), printing_to(len), device("cpu"):
        kernel(**{**values, **zeros})
        return True
    return False


def int_ranges(kernel: Kernel, shapes: Mapping[str, Shape]) -> dict[str, tuple[int, int]]:
    """A guess: an int may be a position on any axis, or the length of one."""
    definition = cast(CudaDefinition, Internals(kernel).definition)
    sizes = [size for shape in shapes.values() for size in shape if size > 1]
    highest = min(_LARGEST_MADE_INT, min(sizes, default=1) - 1)
    formats = definition.formats
    return {n: (0, 1 if formats[n] == "bool" else highest) for n in definition.signature.ints}


def narrowest_spacing(kernel: Kernel) -> float:
    """Between the floats near 1, in the narrowest tensor. 0 if none is narrower than float32."""
    formats = cast(CudaDefinition, Internals(kernel).definition).formats.values()
    return max((_SPACINGS.get(each, 0.0) for each in formats), default=0.0)


def forward_watcher(kernel: Kernel, values: Values) -> Watcher:
    call = _bind(kernel, values)
    planner, inputs = call.launch.planner(call.arrays), _on_host(call.inputs)
    return Watcher(call.launch, planner, planner.forward(), inputs)


def backward_watcher(
    kernel: Kernel, values: Values, dys: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
) -> Watcher:
    """Of the `#pragma backward` lines."""
    call = _bind(kernel, values)
    planner, tensors = call.launch.planner(call.arrays), dict(call.inputs)
    tensors |= {gradient_buffer(name): each for name, each in dys.items()}
    tensors |= {output_value(name): each for name, each in outputs.items()}
    program = planner.written(call.launch.definition.covered)
    return Watcher(call.launch, planner, program, _on_host(tensors))


@functools.cache
def function_names() -> list[str]:
    """Those that our header spells out, and C's math in both precisions."""
    files = (resources.files("playground.compiler.frontend.cuda") / "include").iterdir()
    header = "\n".join(each.read_text("utf-8") for each in files)
    math = [name + suffix for name in _OVERLOADED.findall(header) for suffix in ("", "f")]
    return sorted({*_FUNCTION.findall(header), *math} - {"operator"})


def _bind(kernel: Kernel, values: Values) -> Call[CudaLaunch]:
    return cast(Call[CudaLaunch], Internals(kernel).bind((), values))


def _on_host(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: each.to("cpu")._array for name, each in tensors.items()}
