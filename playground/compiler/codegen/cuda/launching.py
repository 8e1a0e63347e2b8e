"""Compiles and launches generated CUDA C through CuPy.

Exported modules carry this file's text, so it imports nothing of the library.
"""

import atexit
import ctypes
import importlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

ENTRY = "run"
BLOCK = 128
MOST_UNIFORMS_BY_VALUE = 256  # a kernel's parameters may take 4 kB
# With no fused multiply-adds and no flushing to zero, arithmetic gives the same bits as on a CPU.
OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false")

_MOST_GUARDED_THREADS = 2**20  # few enough that each runs long enough to poll
_SCRATCH_BYTES = 2**30
_FIRST_HISTORY, _HISTORY_GROWTH = 128, 8
_SPIN_SECONDS, _LONGEST_SLEEP = 0.002, 0.005
_PASCAL = 60  # a compute capability
_NOT_READY = 600  # cudaErrorNotReady
# The words that pg::Guard shares with the host.
_BUSIEST_LOOP, _FAILURE = 2, 3
_STOP, _HAS_FAILED = 0, 1

Shape = tuple[int, ...]


class Gradient(NamedTuple):
    input: str
    dtype: str  # of its sums
    copies: int


class Plan(NamedTuple):
    source: str
    dtype: str  # of the output, or of the gradients
    # The name, the shape, whether each item of a batch has its own, and the dtype.
    inputs: tuple[tuple[str, Shape, bool, str], ...]
    domain: Shape
    output_shape: Shape
    gradients: tuple[Gradient, ...]  # an adjoint has these in place of an output
    uniforms: tuple[tuple[str, int, str], ...]  # name, component and dtype
    # So many threads serve so many elements of the domain.
    elements: int
    threads: int
    block: int  # its threads, if the code counts on their number; else 0
    indices: int  # that a failed access reports; 0 if the kernel can neither fail nor run long
    array_bytes: int  # for each thread
    history_bytes: int  # for each thread and each unit of capacity
    history_sites: tuple[int, ...]
    longest_history: int


class AccessError(IndexError):
    """Of the first output element that went out of range."""

    def __init__(self, site: int, index: Shape, element: Shape) -> None:
        super().__init__(site, index, element)
        self.site, self.index, self.element = site, index, element


class StoppedError(Exception):
    def __init__(self, site: int) -> None:
        super().__init__(site)
        self.site = site  # of the loop that had made the most trips; 0 if none was stopped


class _Signals:
    """Pairs of ints in host memory that a running kernel sees. Setting one needs no call to CUDA.

    None is ever freed, since freeing pinned memory waits for the GPU.
    """

    def __init__(self) -> None:
        self._all: list[ctypes.Array[ctypes.c_int32]] = []
        self._idle: list[ctypes.Array[ctypes.c_int32]] = []
        atexit.register(self._stop_all)

    def take(self, cupy: Any) -> ctypes.Array[ctypes.c_int32]:
        try:
            signals = self._idle.pop()
        except IndexError:
            runtime = cupy.cuda.runtime
            address = runtime.hostAlloc(8, runtime.hostAllocPortable | runtime.hostAllocMapped)
            self._all.append(signals := (ctypes.c_int32 * 2).from_address(address))
        signals[_STOP] = signals[_HAS_FAILED] = 0
        return signals

    def give_back(self, signals: ctypes.Array[ctypes.c_int32]) -> None:
        """Only once their kernel has ended."""
        self._idle.append(signals)

    def _stop_all(self) -> None:
        for signals in self._all:
            if not any(signals is each for each in self._idle):
                signals[_STOP] = 1


_signals = _Signals()


class Launcher:
    """Runs on CuPy's current GPU and stream. Waits only for a kernel that could fail or be long."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cupy = importlib.import_module("cupy")
        self._functions: dict[int, Any] = {}

    def resized(self, plan: Plan) -> "Launcher":
        """For a plan with the same source, whose compiled code it shares."""
        other = Launcher(plan)
        other._functions = self._functions
        return other

    def compiled(self) -> Any:
        cuda = self._cupy.cuda
        device = cuda.runtime.getDevice()
        if device not in self._functions:
            self._refuse_old_gpu(int(cuda.Device().compute_capability))
            # RawModule would add -ftz=true, and keep every kernel for ever, in memory and on disk.
            binary, _ = cuda.compiler.compile_using_nvrtc(self._plan.source, OPTIONS)
            module = cuda.Module()
            module.load(binary)
            self._functions[device] = module.get_function(ENTRY)
        return self._functions[device]

    def _refuse_old_gpu(self, capability: int) -> None:
        if capability < _PASCAL and any(each.dtype == "float64" for each in self._plan.gradients):
            raise RuntimeError(
                f"this gradient or scatter adds with atomicAdd(double), which needs sm_{_PASCAL} "
                f"(Pascal) or later, but this GPU is sm_{capability}; run it on the CPU"
            )

    def run(
        self,
        inputs: Sequence[Any],
        uniforms: Mapping[str, Sequence[float]],
        batch: Shape,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> list[Any]:
        """The output, or an adjoint's gradients. `should_stop` may also raise."""
        plan = self._plan
        # A kernel gets only an address, so views are copied, and so is what lies on another GPU.
        pairs = zip(inputs, plan.inputs, strict=True)
        arrays = [self._cupy.asarray(each, dtype=dtype, order="C") for each, (*_, dtype) in pairs]
        shapes = {name: (batch if batched else ()) + own for name, own, batched, _ in plan.inputs}
        for array, (name, shape) in zip(arrays, shapes.items(), strict=True):
            if array.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, but has {array.shape}")
        values, shape = self._uniform_arguments(uniforms), batch + plan.domain
        capacity = _FIRST_HISTORY
        while True:
            results = [
                self._cupy.zeros((each.copies, *shapes[each.input]), each.dtype)
                for each in plan.gradients
            ] or [self._cupy.empty(batch + plan.output_shape, plan.dtype)]
            try:
                self._launch([*arrays, *results, *values], shape, capacity, should_stop)
            except AccessError as error:
                is_full = error.site in plan.history_sites and error.index[0] >= 0
                if not is_full or capacity >= plan.longest_history:
                    raise
                capacity = min(capacity * _HISTORY_GROWTH, plan.longest_history)
            else:
                return list(map(self._summed, results)) if plan.gradients else results

    def _summed(self, copies: Any) -> Any:
        total = copies.sum(axis=0) if len(copies) > 1 else copies.reshape(copies.shape[1:])
        return total.astype(self._plan.dtype, copy=False)

    def _uniform_arguments(self, uniforms: Mapping[str, Sequence[float]]) -> list[Any]:
        """CuPy passes a NumPy scalar at its own width, and a Python number in 64 bits."""
        with np.errstate(all="ignore"):
            values = [np.dtype(d).type(uniforms[name][at]) for name, at, d in self._plan.uniforms]
        if len(values) > MOST_UNIFORMS_BY_VALUE:
            return [self._cupy.asarray(np.array([each.item() for each in values], np.float64))]
        return values

    def _launch(
        self, arguments: list[Any], shape: Shape, capacity: int, should_stop: Callable[[], bool]
    ) -> None:
        plan, count = self._plan, math.prod(shape)
        if not count:
            return
        function, threads = self.compiled(), -(-count // plan.elements) * plan.threads
        if plan.indices:
            threads = min(threads, _MOST_GUARDED_THREADS)
        arguments.append(np.uint32(count))
        if size := plan.array_bytes + plan.history_bytes * capacity:
            threads, memory = self._scratch(threads, size)
            arguments += [memory, np.int32(capacity)]
        blocks, block = self._grid(threads)

        def start(*guard: Any) -> None:
            function((blocks,), (block,), (*arguments, *guard))

        if plan.indices:
            self._watch(start, shape, should_stop)
        else:
            start()

    def _grid(self, threads: int) -> tuple[int, int]:
        block = self._plan.block or min(BLOCK, max(threads, 1))
        return max(-(-threads // block), 1), block

    def _scratch(self, threads: int, size: int) -> tuple[int, Any]:
        """Memory of that size for each of as many threads as fit."""
        threads = min(threads, _SCRATCH_BYTES // size)
        while True:
            try:
                return threads, self._cupy.empty(math.prod(self._grid(threads)) * size, np.uint8)
            except MemoryError:
                if threads <= max(self._plan.block, 1):
                    raise
                threads //= 2

    def _watch(
        self, start: Callable[..., None], shape: Shape, should_stop: Callable[[], bool]
    ) -> None:
        cupy = self._cupy
        report = cupy.zeros(_FAILURE + 1 + self._plan.indices, np.uint64)
        signals = _signals.take(cupy)
        try:
            # With unified addressing, which all that CuPy runs on has, the GPU uses this address.
            start(report, np.uint64(ctypes.addressof(signals)))
            self._wait(signals, should_stop)
        except BaseException:
            signals[_STOP] = 1
            raise
        is_stopped, has_failed = signals
        _signals.give_back(signals)
        if is_stopped:
            raise StoppedError(int(cupy.asnumpy(report)[_BUSIEST_LOOP]) % 2**32)
        if has_failed:
            words = ~cupy.asnumpy(report)[_FAILURE:]
            site, *index = words.astype(np.uint32).view(np.int32).tolist()
            element = np.unravel_index(int(words[0]) >> 32, shape)
            raise AccessError(site, tuple(index), tuple(map(int, element)))

    def _wait(self, signals: ctypes.Array[ctypes.c_int32], should_stop: Callable[[], bool]) -> None:
        """Polls, because a thread that waits inside CUDA cannot take Ctrl-C."""
        cuda, began = self._cupy.cuda, time.monotonic()
        end = cuda.Event(disable_timing=True)
        end.record()
        # `end.done` would stay false for ever after an error of the GPU, such as a watchdog's.
        while cuda.runtime.eventQuery(end.ptr) == _NOT_READY:
            if (waited := time.monotonic() - began) > _SPIN_SECONDS:
                time.sleep(min(waited / 50, _LONGEST_SLEEP))
            if should_stop():
                signals[_STOP] = 1
        end.synchronize()  # raises such an error
