"""Compiles stages, and keeps the most recent ones."""

import functools

from playground.backends import cpu, stopping
from playground.eager.dtypes import DType
from playground.kernel.definition import Stage
from playground.language import tree
from playground.language.checking import check
from playground.language.parser import parse_unit

_KERNELS_KEPT = 128


def checked(stage: Stage) -> tree.Module:
    return check([parse_unit(section) for section in stage.sections], stage.interface)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def compiled(stage: Stage, dtype: DType) -> cpu.Executable:
    """The arguments are all that changes the code. Machine code is freed as it drops out."""
    stopping.raise_if_cancelled()
    return cpu.Executable(checked(stage), dtype)
