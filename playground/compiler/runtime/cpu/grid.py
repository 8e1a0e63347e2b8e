"""A compiled grid kernel, which runs over NumPy arrays and writes them in place."""

import ctypes
import math
import struct
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler import limits, options, stopping
from playground.compiler.codegen.llvm.grid import codegen, protocol
from playground.compiler.codegen.llvm.protocol import CACHE_LINE, POSITION, SITE
from playground.compiler.errors import KernelError, TimeLimitError
from playground.compiler.ir import grid, grid_faults, tree
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.ir.grid_faults import Thread
from playground.compiler.ir.grid_memory import Bytes, declared_stretch, stretch_of
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.types import DOUBLE, FLOAT, LONG, wrap
from playground.compiler.runtime import printing
from playground.compiler.runtime.cpu import jit, pool
from playground.compiler.runtime.cpu.grid_sums import Sums
from playground.compiler.runtime.cpu.launch import Failure, Launcher, Work
from playground.compiler.runtime.launch_limits import LARGEST_GRID

# In such a grid, the code may rely on it that a thread's number along x fits an int.
_USUAL_GRID = 2**20, *LARGEST_GRID[1:]
# Most of a grid kernel's nodes are constants and indices that a whole gang shares.
_NODES_IN_AN_OPERATION = 16
_OPERATIONS_A_SECOND = 2**33  # roughly, of code that is not optimised
_NO_UNIFORMS = array("d")

_Sizes: TypeAlias = Mapping[str, int | None]  # of memories, in the source's bytes; None if null


class GridExecutable:
    """It compiles code for each size of block that it meets, and refuses no launch itself."""

    def __init__(self, kernel: GridKernel, dtype: DTypeLike = np.float32) -> None:
        self.kernel, self.dtype = kernel, np.dtype(dtype)
        self.usage = protocol.Usage(kernel)
        self._pointers = {each.memory.name: each.name for each in kernel.parameters if each.memory}
        self._stretches = {e.name: declared_stretch(e, kernel, self.dtype) for e in kernel.memories}
        self._launchers: dict[protocol.Shape, _GridLauncher] = {}

    def run(self, geometry: Geometry, arguments: Arguments, *, in_order: bool = False) -> None:
        """With `in_order`, one thread runs all the blocks, x fastest. `printf` goes to stdout."""
        given = ((name, arguments[parameter]) for name, parameter in self._pointers.items())
        arrays = {name: each for name, each in given if isinstance(each, np.ndarray)}
        stretches = tuple(
            stretch_of(each, arrays[each.name])
            if each.name in arrays
            else self._stretches[each.name]
            for each in self.kernel.memories
        )
        launcher = self._launcher(geometry, stretches)
        sums = self._sums(geometry, arrays) if self.usage.summed else None
        log = (
            np.zeros(1 + limits.PRINTF_CALLS * self.usage.record_length, np.int64)
            if self.usage.prints
            else None
        )
        slots = [0, 0, 0 if log is None else log.ctypes.data, *self._uniforms(geometry, arguments)]
        sizes, variables = {}, []
        for memory, stretch in zip(self.kernel.memories, stretches, strict=True):
            address, size = 0, geometry.shared_bytes if memory.size is None else memory.size
            if memory.name in self._pointers:
                address, size = self._located(memory, arrays.get(memory.name), stretch)
            elif memory.space != "shared":
                variables.append(Bytes.declared(memory, size, self.kernel, self.dtype))
                address = variables[-1].place(0)
            elif memory.size is None:
                slots[1] = size * stretch + -(size * stretch) % CACHE_LINE
            copies = sums.copies.get(memory.name) if sums else None
            slots += address, size, 0 if copies is None else copies.ctypes.data
            sizes[memory.name] = size if address or memory.name not in self._pointers else None
        work = slots, _NO_UNIFORMS, (arrays, variables, sums, log)
        try:
            launcher.run_grid(
                work, geometry, sizes, sums.chunk if sums else None, in_order or log is not None
            )
        finally:
            if log is not None:
                printing.write(printing.printed_text(self._calls(log, launcher), int(log[0])))
        if sums:
            sums.add_up()

    def _launcher(self, geometry: Geometry, stretches: tuple[int, ...]) -> "_GridLauncher":
        largest = _USUAL_GRID if geometry.grid[0] <= _USUAL_GRID[0] else LARGEST_GRID
        shape = protocol.Shape(geometry.block, largest, stretches)
        if shape not in self._launchers:
            code = codegen.generate(
                self.kernel, self.usage, shape, self.dtype, has_avx512=jit.has_avx512()
            )
            stopping.raise_if_cancelled()
            self._launchers[shape] = _GridLauncher(
                self.kernel.module, code, math.prod(geometry.grid)
            )
        return self._launchers[shape]

    def _located(self, memory: Memory, given: NDArray[Any] | None, stretch: int) -> tuple[int, int]:
        """An argument's address, and its size in the source's bytes."""
        if given is None:
            return 0, 0
        name, address = self._pointers[memory.name], given.ctypes.data
        if not given.flags.c_contiguous:
            raise ValueError(f"the array for {name} is not contiguous")
        if memory.name in self.usage.written and not given.flags.writeable:
            raise ValueError(f"the kernel writes to {name}, but its array is read-only")
        if address % (size := self.usage.atomic_sizes.get(memory.name, 1)):
            raise ValueError(
                f"the array for {name} must start at a multiple of {size} bytes, for its atomics"
            )
        return address, given.nbytes // stretch

    def _sums(self, geometry: Geometry, arrays: Mapping[str, NDArray[Any]]) -> Sums:
        formats = {each.name: each.format for each in self.kernel.memories}
        summed = {name: each for name, each in arrays.items() if name in self.usage.summed}
        may_copy = all(
            (
                each.dtype.name == formats[name]
                or (formats[name].scalar == FLOAT and each.dtype == np.float64)
            )
            and not any(
                np.may_share_memory(each, arrays[other]) for other in arrays if other != name
            )
            for name, each in summed.items()
        )
        return Sums(summed, geometry, may_copy=may_copy)

    def _uniforms(self, geometry: Geometry, arguments: Arguments) -> Iterator[int]:
        values: dict[str, Any] = {**arguments, "gridDim": geometry.grid, "blockDim": geometry.block}
        for each in self.kernel.parameters:
            if each.memory:
                values[grid.is_null(each.memory).name] = (arguments[each.name] is None,)
        for uniform in self.usage.uniforms:
            value = values[uniform.name][uniform.component]
            if uniform.type in (FLOAT, DOUBLE):
                yield from struct.unpack("q", struct.pack("d", value))
            else:
                yield wrap(int(value), LONG)

    def _calls(
        self, log: NDArray[np.int64], launcher: "_GridLauncher"
    ) -> Iterator[tuple[tree.Print, list[Any]]]:
        records = log[1:].reshape(-1, self.usage.record_length)[: log[0]]
        for (site, *whole), (_, *floats) in zip(
            records.tolist(), records.view(np.float64).tolist(), strict=True
        ):
            statement = launcher.places[site - 1]
            assert isinstance(statement, tree.Print)
            yield (
                statement,
                [
                    floats[at] if each.type in (FLOAT, DOUBLE) else wrap(whole[at], each.type)
                    for at, each in enumerate(statement.arguments)
                ],
            )


class _GridLauncher(Launcher):
    """Its elements are blocks."""

    def __init__(self, module: tree.Module, code: codegen.GridCode, blocks: int) -> None:
        super().__init__(module, code.generated, code.likely_work / _NODES_IN_AN_OPERATION, blocks)
        self.places, self._is_sure_to_end = code.places, code.most_work < math.inf
        self._callers_cost = max(self._callers_cost, code.most_work)
        self._last_seconds = 0.0

    def run_grid(
        self, work: Work, geometry: Geometry, sizes: _Sizes, chunk: int | None, in_order: bool
    ) -> None:
        blocks = math.prod(geometry.grid)
        # Loops may run far longer than was guessed, which the last run's time then shows.
        code = self.code_for(
            max(blocks * self.work_per_element, self._last_seconds * _OPERATIONS_A_SECOND)
        )
        threads = (
            1
            if in_order
            else min(pool.thread_count(), 2 * limits.BLOCK_BYTES // self.scratch_bytes)
        )
        chunk = chunk or -(-blocks // max(options.current().chunks_wanted, 4 * threads))
        start = time.perf_counter()
        failure = self._launch(code, work, chunk, 0, blocks, threads)
        self._last_seconds = time.perf_counter() - start
        if failure:
            raise self._error(failure, geometry, sizes)

    def _failure(self, report: "array[int]") -> Failure | None:
        if not (site := report[protocol.FAULT]):
            return None
        block = ctypes.c_int64.from_buffer(report, 4 * POSITION).value
        details = report[protocol.VALUE], report[protocol.OTHER_SITE], report[protocol.OTHER_THREAD]
        return Failure(block, report[protocol.THREAD], site, details)

    def _error(self, failure: Failure, geometry: Geometry, sizes: _Sizes) -> KernelError:
        place, thread = (
            self.places[failure.site - 1],
            Thread(geometry, failure.position, failure.lane),
        )
        value, other_site, other = failure.index
        match place:
            case tree.Address(memory, format_):
                if 0 <= value < (sizes[memory.name] or 0) // format_.size:
                    return grid_faults.misaligned(place, value, thread)
                return grid_faults.outside_memory(place, value, sizes[memory.name], thread)
            case tree.Pick() | tree.Element():
                return grid_faults.outside_array(place, wrap(value, place.index.type), thread)
            case tree.Assert():
                return grid_faults.failed(place, thread)
        assert isinstance(place, grid_faults.Waiting)
        if not other_site:
            return grid_faults.outside_own_mask(thread, place, value % 2**32)
        there = self.places[other_site - 1]
        assert isinstance(there, grid_faults.Waiting)
        return grid_faults.different_barriers(thread, place, thread._replace(number=other), there)

    def _out_of_time(self, reports: Sequence["array[int]"], end: int, work: Work) -> KernelError:
        places = (self.places[each[SITE] - 1] for each in reports if each[SITE])
        loop = next((each for each in places if isinstance(each, tree.Loop)), None)
        message = f"the kernel ran past its time limit of {stopping.seconds_allowed():g} s"
        if self._is_sure_to_end:
            message += f"; it would end, but not so soon with a grid of {end:,} blocks"
        elif loop:
            message += "; does this loop end?"
        return TimeLimitError(message, (loop or self._module).span)
