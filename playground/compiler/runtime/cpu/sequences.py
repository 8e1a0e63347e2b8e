"""Runs brief launches in one go, as waking threads for each would take longer than they do."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.cost import launch_work
from playground.compiler.codegen.llvm import sequence
from playground.compiler.codegen.llvm.codegen import Generated
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch
from playground.compiler.ir.symbolic import most, shape_at, value_at
from playground.compiler.runtime.cpu import allocation, arenas, pool
from playground.compiler.runtime.cpu.executable import Executable, streams
from playground.compiler.runtime.cpu.launch import Launcher, claims_code, launch_slots


class SequenceRunner:
    """It is a `runtime.protocol.SequenceRunner`. No launch may fail, or be able to run long."""

    def __init__(
        self, launches: Sequence[Launch], executables: Sequence[Executable], kept: Collection[str]
    ) -> None:
        self._first = executables[0]
        self._dtypes = arenas.dtypes(launches, self._first.dtype)
        self._variants = [each.variant() for each in executables]
        self._works = list(map(launch_work, launches))
        self._buffers = [[n or e.writes[0] for n in (*e.reads, *e.writes)] for e in launches]
        written = {each.writes[0]: each.module.interface.written for each in launches}
        self._given = {name for names in self._buffers for name in names}.difference(written)
        self._kept = {name: shape for name, shape in written.items() if name in kept}
        sizes = {n: math.prod(shape) * self._dtypes[n].itemsize for n, shape in written.items()}
        self._streamed = [size * (name in kept) for name, size in sizes.items()]
        own = {name: most(size) for name, size in sizes.items() if name not in kept}
        self._offsets, self._arena_bytes = arenas.offsets(launches, own, ())
        self._counts = [each.positions for each in self._variants]
        spare = max(each.launcher.scratch_bytes for each in self._variants)
        self._threads = pool.thread_count()
        code = Generated(sequence.generate(), (), spare, 0)
        self._launcher = Launcher(launches[-1].module, code, sum(self._works) / self._threads, 0)

    def run(
        self, buffers: Mapping[str, NDArray[Any]], uniforms: Uniforms
    ) -> dict[str, NDArray[Any]]:
        results = {
            name: allocation.empty(shape_at(shape, uniforms), self._dtypes[name])
            for name, shape in self._kept.items()
        }
        arena = allocation.scratch(self._arena_bytes + 1)
        arrays = results | {name: arena[offset:] for name, offset in self._offsets.items()}
        arrays |= {n: np.require(buffers[n], self._dtypes[n], ("C", "A")) for n in self._given}
        table, held = [len(self._variants), claims_code().address], []
        for at, variant in enumerate(self._variants):
            count, size = (
                value_at(self._counts[at], uniforms),
                value_at(self._streamed[at], uniforms),
            )
            code, chunk = (
                variant.launcher.code_for(self._works[at]),
                variant.layout.chunk(count, uniforms),
            )
            slots = [size and streams(size), 0, *(id(arrays[name]) for name in self._buffers[at])]
            own = launch_slots(code, slots, chunk, 0, count, self._threads)
            table += own.buffer_info()[0], 0
            held.append((own, code))
        work = [0, 0, *table], self._first.uniform_values(uniforms), (arrays, held)
        self._launcher.run(work, 1, (self._threads,), 0, self._threads)
        return results
