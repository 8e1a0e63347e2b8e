"""Gives small shapes the code that only large ones get."""

import contextlib
import ctypes
import math
import mmap
import sys
from dataclasses import replace
from unittest import mock

import numpy as np

from playground.compiler import options
from playground.compiler.runtime.cpu import allocation

PLAIN = options.Options(
    least_elements_to_tune=math.inf,
    least_work_to_tune=math.inf,
    most_work_unoptimised=math.inf,
    verifies=True,
)
TUNED = replace(
    PLAIN,
    least_elements_to_tune=0,
    most_nodes_to_tune=5000,
    shortest_aligned_row=40,
    least_work_for_threads=2**7,
    chunks_wanted=3,
    least_bytes_to_stream=0,
)


def tuning(*, interior, optimise):
    stack, chosen = contextlib.ExitStack(), TUNED if interior else options.Options(verifies=True)
    chosen = replace(chosen, most_work_unoptimised=-1 if optimise else math.inf)
    stack.enter_context(options.using(chosen))
    stack.enter_context(
        mock.patch.multiple(allocation, empty=full_of_nan, scratch=scratch_full_of_nan)
    )
    return stack


def full_of_nan(shape, dtype):
    """So that an element which is never written, or never zeroed, shows."""
    result = allocation._aligned(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    result.fill(np.nan if dtype.kind == "f" else -(2**31))
    return result


def scratch_full_of_nan(size, scratch=allocation.scratch):
    result = scratch(size)
    result[: 2**16] = 255
    return result


def forbid(address, size):
    if sys.platform == "win32":
        no_access, before = 1, ctypes.byref(ctypes.c_uint32())
        assert ctypes.windll.kernel32.VirtualProtect(address, size, no_access, before)
    else:
        assert ctypes.CDLL(None).mprotect(address, size, 0) == 0


def fenced(shape, dtype, at_end):
    """NaNs that end or start at a page which may not be touched."""
    size, page = math.prod(shape) * dtype.itemsize, mmap.PAGESIZE
    end = page + size + -size % page
    memory = np.frombuffer(mmap.mmap(-1, end + page), np.uint8)
    for offset in (0, end):
        forbid(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page))
    start = end - size if at_end else page
    result = memory[start : start + size].view(dtype).reshape(shape)
    result.fill(np.nan if dtype.kind == "f" else -(2**31))
    return result
