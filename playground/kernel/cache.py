"""Compiles stages, and keeps the most recent ones."""

import functools
from collections.abc import Callable
from typing import NamedTuple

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
from playground.transforms.plain_sums import with_plain_sums

_KERNELS_KEPT = 128
_BACK_ENDS: dict[str, Callable[[tree.Module, DType], Executable]] = {
    devices.CPU: cpu.Executable,
    devices.CUDA: cuda.Executable,
}
_TREES_KEPT = 8  # a gradient is soon derived from the tree that has just run


@functools.lru_cache(maxsize=_TREES_KEPT)
def checked(stage: Stage) -> tree.Module:
    return check([parse_unit(section) for section in stage.sections], stage.interface)


@functools.lru_cache(maxsize=_TREES_KEPT)
def prepared(stage: Stage) -> tree.Module:
    module = checked(stage)
    with limits.deep_stack(module.span):
        return hoist_rows(flatten(with_plain_sums(module)))


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def compiled(stage: Stage, dtype: DType, device: str) -> Executable:
    """The arguments are all that changes the code. Machine code is freed as it drops out."""
    stopping.raise_if_cancelled()
    return _BACK_ENDS[device](prepared(stage), dtype)


class Derived(NamedTuple):
    """A `Pass`, compiled."""

    inputs: tuple[str, ...]
    executable: Executable
    first: Executable | None


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def derived(forward: Stage, inputs: tuple[str, ...], dtype: DType, device: str) -> list[Derived]:
    """The runs that give these inputs' gradients."""
    stopping.raise_if_cancelled()
    module, build = prepared(forward), _BACK_ENDS[device]
    with limits.deep_stack(module.span):
        passes = passes_to_run(module, inputs)
    return [
        Derived(
            each.inputs, build(each.module, dtype), build(each.first, dtype) if each.first else None
        )
        for each in passes
    ]
