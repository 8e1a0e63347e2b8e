"""Runs a program's innermost slices on all threads. Each takes whole slices, in its own cache."""

import math
from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.cost import launch_work
from playground.compiler.codegen.llvm import driver, ir
from playground.compiler.codegen.llvm.codegen import Generated
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch
from playground.compiler.ir.symbolic import most, value_at
from playground.compiler.runtime.cpu import arenas
from playground.compiler.runtime.cpu.executable import Executable, streams
from playground.compiler.runtime.cpu.launch import Launcher

_MOST_CHUNKS, _FEWEST_TOTALS = 64, 4
_ELEMENTS_OF_TOTALS = 2**21


class SliceRunner:
    """It is a `runtime.protocol.SliceRunner`. No launch may fail, or be able to run long."""

    def __init__(
        self,
        launches: Sequence[Launch],
        executables: Sequence[Executable],
        cut: Collection[str],
        summed: Collection[str],
    ) -> None:
        self._executables, floats = executables, executables[0].dtype
        self._dtypes = arenas.dtypes(launches, floats)
        self._variants = [each.variant() for each in executables]
        self._works = list(map(launch_work, launches))
        sizes = {
            name: math.prod(shape)
            for each in launches
            for name, shape in zip(
                (*each.reads, *each.writes),
                (*(i.shape for i in each.module.interface.inputs), each.module.interface.written),
                strict=True,
            )
            if name
        }
        own = [each.writes[0] for each in launches if each.writes[0] not in cut]
        bytes_of = {name: size * self._dtypes[name].itemsize for name, size in sizes.items()}
        offsets, end = arenas.offsets(
            launches, {name: most(bytes_of[name]) for name in own}, summed
        )
        self._summed = {name: sizes[name] for name in summed}
        self._arrays = {n: bytes_of[n] * (n in cut) for n in sizes if n not in own}
        self._arrays |= {name: arenas.whole_lines(8 * size) for name, size in self._summed.items()}
        calls = []
        for launch, variant in zip(launches, self._variants, strict=True):
            names = [name or launch.writes[0] for name in (*launch.reads, *launch.writes)]
            calls.append(driver.Call(names, variant.positions))
        plan = driver.Driver(calls, self._arrays, offsets, self._summed, end)
        spare = max(each.launcher.scratch_bytes for each in self._variants)
        text = driver.generate(plan, ir.float_kind(floats), launches[-1].module.uniforms)
        code = Generated(text, (), end + spare, 0)
        self._launcher = Launcher(launches[-1].module, code, sum(self._works), 0)
        self._result_bytes = sum(
            self._arrays[each.writes[0]] for each in launches if each.writes[0] in cut
        )

    def run(
        self, buffers: Mapping[str, NDArray[Any]], uniforms: Uniforms, count: int
    ) -> dict[str, NDArray[Any]]:
        summed = {name: value_at(size, uniforms) for name, size in self._summed.items()}
        room = max(_ELEMENTS_OF_TOTALS // max(sum(summed.values()), 1), _FEWEST_TOTALS)
        chunk = math.ceil(count / min(room, _MOST_CHUNKS))
        totals = {
            name: np.zeros((math.ceil(count / chunk), value_at(self._arrays[name], uniforms) // 8))
            for name in self._summed
        }
        arrays = [
            totals[n] if n in totals else np.require(buffers[n], self._dtypes[n], ("C", "A"))
            for n in self._arrays
        ]
        pairs = zip(self._variants, self._works, strict=True)
        codes = [variant.launcher.code_for(count * work) for variant, work in pairs]
        slots = [
            streams(count * value_at(self._result_bytes, uniforms)),
            0,
            *map(id, arrays),
            *(c.address for c in codes),
        ]
        values: array[float] = self._executables[0].uniform_values(uniforms)
        self._launcher.run((slots, values, (arrays, codes)), chunk, (count,), 0, count)
        with np.errstate(all="ignore"):
            return {name: totals[name][:, :size].sum(0) for name, size in summed.items()}
