"""Compiles stages, and keeps the most recent ones."""

import functools
from collections.abc import Callable

from playground.backends import cpu, cuda, stopping
from playground.backends.protocol import Executable
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.kernel.definition import Stage
from playground.language import limits, tree
from playground.language.checking import check
from playground.language.parser import parse_unit
from playground.transforms import flatten
from playground.transforms.hoist import hoist_rows
from playground.transforms.passes import passes_to_run

_KERNELS_KEPT = 128
_BACK_ENDS: dict[str, Callable[[tree.Module, DType], Executable]] = {
    devices.CPU: cpu.Executable,
    devices.CUDA: cuda.Executable,
}


def checked(stage: Stage) -> tree.Module:
    return check([parse_unit(section) for section in stage.sections], stage.interface)


def prepared(stage: Stage) -> tree.Module:
    module = checked(stage)
    with limits.deep_stack(module.span):
        return hoist_rows(flatten(module))


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def compiled(stage: Stage, dtype: DType, device: str) -> Executable:
    """The arguments are all that changes the code. Machine code is freed as it drops out."""
    stopping.raise_if_cancelled()
    return _BACK_ENDS[device](prepared(stage), dtype)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def derived(
    forward: Stage, inputs: tuple[str, ...], dtype: DType, device: str
) -> list[tuple[tuple[str, ...], Executable]]:
    """The runs that give these inputs' gradients, each with the inputs that it serves."""
    stopping.raise_if_cancelled()
    module = prepared(forward)
    with limits.deep_stack(module.span):
        passes = passes_to_run(module, inputs)
    return [(each.inputs, _BACK_ENDS[device](each.module, dtype)) for each in passes]
