"""A CUDA kernel that is called like CuPy's `RawKernel`, and needs no GPU."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from playground.compiler.analysis.line_counts import Profile
from playground.compiler.errors import CompileError, Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.runtime.cpu.checked_grid import CheckedGrid
from playground.compiler.runtime.cpu.grid_profiler import GridProfiler
from playground.compiler.runtime.launch_limits import refusal
from playground.eager import devices
from playground.kernel import raw_arguments


class RawKernel:
    """The `__global__` function `name` in `code`, as in `RawKernel(code, "sgemm<64, 8>")`.

    Call it as `k(grid, block, args, shared_mem=0)`. NumPy arrays run on the CPU and CuPy arrays on
    the GPU, and both are written in place. Numbers take their parameter's type, and None is a null
    pointer. As in CuPy, a block gets over 48 KiB of shared memory only once
    `max_dynamic_shared_size_bytes` has been set.
    """

    def __init__(self, code: str, name: str, options: Sequence[str] = ()) -> None:
        if not (isinstance(code, str) and isinstance(name, str)):
            raise TypeError(
                "RawKernel takes the source and then the kernel's name, both as strings"
            )
        if isinstance(options, str):
            raise TypeError(f"options is a tuple of strings, such as ({options!r},)")
        self.code, self.name, self.options = code, name, tuple(options)
        self.max_dynamic_shared_size_bytes = 0

    def __repr__(self) -> str:
        return f"<RawKernel {self.name}>"

    def compile(self) -> None:
        """Raises any `CompileError` now, rather than at the first call."""
        self._parsed()

    def __call__(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[Any],
        *,
        shared_mem: int = 0,
        stream: Any = None,
    ) -> None:
        _require_a_tuple(args)
        geometry = raw_arguments.geometry_of(grid, block, shared_mem)
        if any(map(raw_arguments.is_on_gpu, args)) or (
            devices.chosen(None) == devices.CUDA
            and not any(isinstance(e, np.ndarray) for e in args)
        ):
            function = gpu_function(self.code, self.name, self.options)
            if self.max_dynamic_shared_size_bytes:
                function.max_dynamic_shared_size_bytes = self.max_dynamic_shared_size_bytes
            passed = self._for_cupy(geometry, args)
            function(
                geometry.grid,
                geometry.block,
                passed,
                shared_mem=geometry.shared_bytes,
                stream=stream,
            )
        else:
            kernel, arguments = self._checked(geometry, args)
            executable(kernel, np.dtype(np.float32)).run(geometry, arguments)

    def profile(
        self, grid: Sequence[int], block: Sequence[int], args: Sequence[Any], shared_mem: int = 0
    ) -> Profile:
        """Counts this launch's memory requests, bank conflicts and more, for each source line.

        It runs on the CPU, also for CuPy's arrays, and leaves them as they are.
        """
        _require_a_tuple(args)
        geometry = raw_arguments.geometry_of(grid, block, shared_mem)
        on_cpu = [each.get() if raw_arguments.is_on_gpu(each) else each for each in args]
        kernel, arguments = self._checked(geometry, on_cpu)
        return profiler(kernel, np.dtype(np.float32)).profile(geometry, arguments)

    def _parsed(self) -> GridKernel:
        return _parsed(self.code, self.name, self.options)

    def _checked(self, geometry: Geometry, args: Sequence[Any]) -> tuple[GridKernel, Arguments]:
        kernel = self._parsed()
        arguments = raw_arguments.checked(kernel, args)
        if reason := refusal(kernel, geometry, self.max_dynamic_shared_size_bytes):
            raise ValueError(f"cannot launch {self.name}: {reason}")
        return kernel, arguments

    def _for_cupy(self, geometry: Geometry, args: Sequence[Any]) -> tuple[Any, ...]:
        try:
            return raw_arguments.for_cupy(*self._checked(geometry, args))
        except CompileError as error:  # NVRTC takes more than the CPU does, such as inline PTX
            if any(type(each) in (int, float) for each in args):
                raise TypeError(
                    f"{self.name} runs only on a GPU, so its parameters' types are not known; pass "
                    "numbers as NumPy scalars, such as np.int32(n)"
                ) from error
            return tuple(args)


def _require_a_tuple(args: object) -> None:
    if not isinstance(args, tuple | list):
        raise TypeError(f"args is a tuple of the kernel's arguments, but got {type(args).__name__}")


@functools.lru_cache(maxsize=128)
def _parsed(code: str, name: str, options: tuple[str, ...]) -> GridKernel:
    return parse_kernel(Source(code), name, options)


@functools.lru_cache(maxsize=128)
def executable(kernel: GridKernel, dtype: np.dtype[Any]) -> CheckedGrid:
    return CheckedGrid(kernel, dtype)


@functools.lru_cache(maxsize=16)
def profiler(kernel: GridKernel, dtype: np.dtype[Any]) -> GridProfiler:
    return GridProfiler(kernel, dtype)


@functools.lru_cache(maxsize=128)
def gpu_function(code: str, name: str, options: tuple[str, ...]) -> Any:
    """By a name expression, CuPy also finds templates, and kernels that are not `extern "C"`."""
    cupy = devices.library(devices.CUDA)
    return cupy.RawModule(code=code, options=options, name_expressions=(name,)).get_function(name)
