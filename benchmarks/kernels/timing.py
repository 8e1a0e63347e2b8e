"""Checks that runs agree, and times them in turns."""

import ctypes
import math
import platform
import statistics
import time
from collections.abc import Mapping

import numpy as np

from benchmarks.kernels.libraries import Run

_TURN_SECONDS = 0.12
_SHORTEST_SAMPLE_SECONDS = 2e-4
# Of the element's size plus the typical element's: libraries round and add up in different orders.
_TOLERANCE = 1e-3


class DisagreementError(AssertionError):
    """Two runs that should compute the same do not."""


def keep_freed_memory() -> None:
    """Holds glibc's allocator in its best state, for every library alike.

    Whether it gives a freed result back to the system depends on what else is on the heap. When it
    does, the next call faults every page in again, and jax.jit's GELU takes five times as long.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(top_pad, 2**26)  # keeps the heaps of other threads too
        mallopt(mmap_threshold, 2**25)  # as high as glibc would raise it by itself


def require_agreement(runs: Mapping[str, Run], outliers: float = 0.0) -> None:
    """Holds each run to the first. `outliers` is the share of elements that may differ."""
    (first, run), *others = runs.items()
    expected = [np.asarray(each) for each in run()]
    for name, run in others:
        for position, (want, got) in enumerate(zip(expected, map(np.asarray, run()), strict=True)):
            about = f"{name} and {first} disagree on result {position}"
            if (got.shape, got.dtype) != (want.shape, want.dtype):
                raise DisagreementError(
                    f"{about}: {got.dtype}{got.shape} against {want.dtype}{want.shape}"
                )
            size = np.abs(want)
            close = np.abs(got - want) <= _TOLERANCE * (size + size.mean())
            if (wrong := close.size - np.count_nonzero(close)) > outliers * close.size:
                raise DisagreementError(f"{about}, at {wrong} of {close.size} elements")


def medians(runs: Mapping[str, Run], rounds: int) -> dict[str, float]:
    """In seconds. The runs take turns, so that a busy spell of the machine slows them all."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            _let_threads_rest()
            samples[name] += _turn(run)
    return {name: statistics.median(each) for name, each in samples.items()}


def _turn(run: Run) -> list[float]:
    first = seconds(run, 1)
    if first > _TURN_SECONDS:
        return [first]
    # The first call woke the threads and filled the caches. The second says how many to batch.
    calls = math.ceil(_SHORTEST_SAMPLE_SECONDS / seconds(run, 1))
    samples, end = [], time.perf_counter() + _TURN_SECONDS
    while not samples or time.perf_counter() < end:
        samples.append(seconds(run, calls))
    return samples


def seconds(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def _let_threads_rest() -> None:
    """Thread pools spin for a while after their work, on cores that the next library needs."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return
    raise RuntimeError("a thread pool never stops spinning; is OMP_WAIT_POLICY set to active?")
