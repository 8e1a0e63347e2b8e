"""Gives small shapes the code that only large ones get."""

import contextlib
import math
from unittest import mock

import numpy as np

from playground.compiler import options
from playground.compiler.codegen.llvm import layout, plan
from playground.compiler.runtime.cpu import allocation, executable, launch
from playground.compiler.schedule import across as loops_across


def tuning(*, interior, across, optimise):
    stack = contextlib.ExitStack()

    def patch(module, **values):
        stack.enter_context(mock.patch.multiple(module, **values))

    stack.enter_context(options.using(options.Options(verifies=True)))
    patch(launch, QUICK_RUN=-1 if optimise else math.inf, _WORTH_OPTIMISING=math.inf)
    patch(allocation, empty=full_of_nan, scratch=scratch_full_of_nan)
    if interior:
        patch(plan, _LARGE_FROM_ELEMENTS=0, _MOST_NODES_TO_TUNE=5000, _FEWEST_SHORT_ROWS=2)
        patch(executable, _STREAMED_ABOVE=0)
        patch(layout, _ALIGNED_FROM=40, _CHUNKS_WANTED=3)
        patch(launch, _SMALL_RUN=0, _USUAL_TURN=1)
    if across:
        patch(loops_across, FEWEST_TRIPS=2)
    return stack


def full_of_nan(shape, dtype):
    """So that an element which is never written, or never zeroed, shows."""
    result = allocation._aligned(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    result.fill(np.nan)
    return result


def scratch_full_of_nan(size, scratch=allocation.scratch):
    result = scratch(size)
    result[: 2**16] = 255
    return result
