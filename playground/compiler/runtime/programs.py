"""Runs a program's launches in order, on either device."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler import stopping
from playground.compiler.ir.interface import DY, Input, Interface, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch, Program
from playground.compiler.runtime.overruns import overrun
from playground.compiler.runtime.protocol import Executable

_Arrays = list[NDArray[Any]]


class _FailsError(Exception):
    """Some access of the kernel's is out of range."""


class CompiledProgram:
    """Takes the inputs of `interface`, and gives arrays like `results`."""

    def __init__(
        self,
        program: Program,
        interface: Interface,
        results: Sequence[Input],
        build: Callable[[Launch], Executable],
        empty: Callable[[Shape], NDArray[Any]],
        unsplit: Callable[[], Executable],
    ) -> None:
        self._unsplit = unsplit
        self._dy = interface.inputs.index(interface.input(DY)) if interface.adds_to else None
        self.program, self._inputs, self._results, self._empty = (
            program,
            interface.inputs,
            results,
            empty,
        )
        self._executables = [build(each) for each in program.launches]
        self._last_uses = program.last_uses()

    def prepare(self, batch: Shape) -> None:
        for each in self._executables:
            each.prepare(batch if self.program.items is None else ())

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        """The first result, as an `Executable` gives its output."""
        with suppress(_FailsError):
            return self.results(inputs, uniforms, batch)[0]
        return self._unsplit().run(
            inputs, uniforms, batch
        )  # which finds the first element at fault

    def results(self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape) -> _Arrays:
        deadline = seconds = stopping.seconds_allowed()
        if seconds < math.inf:
            self.prepare(batch)  # the time limit leaves it out
            deadline += time.monotonic()
        shapes = [batch * each.batched + each.shape for each in self._results]
        count, step = math.prod(batch), self.program.items
        if step is None or step == count:
            results = self._launch(inputs, uniforms, batch if step is None else (), deadline)
            return [each.reshape(shape) for each, shape in zip(results, shapes, strict=True)]

        def by_item(arrays: Sequence[NDArray[Any]], like: Sequence[Input]) -> _Arrays:
            pairs = zip(arrays, like, strict=True)
            return [a.reshape(count, -1) if each.batched else a for a, each in pairs]

        results = list(map(self._empty, shapes))
        inputs, places = by_item(inputs, self._inputs), by_item(results, self._results)
        totals: dict[int, NDArray[Any]] = {}
        for first in range(0, count, step):
            again = max(first + step - count, 0)  # the last slice is filled up with items done
            items = slice(first - again, first - again + step)
            own = [a[items] if i.batched else a for a, i in zip(inputs, self._inputs, strict=True)]
            if again and self._dy is not None:  # which must add nothing a second time
                own[self._dy] = own[self._dy].copy()
                own[self._dy][:again] = 0
            for at, part in enumerate(self._launch(own, uniforms, (), deadline)):
                if self._results[at].batched:
                    places[at][first : first + step] = part.reshape(step, -1)[again:]
                else:
                    totals[at] = part.astype(np.float64) + totals.get(at, 0.0)
        for at, total in totals.items():
            results[at][...] = total.reshape(shapes[at])
        return results

    def _launch(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape, deadline: float
    ) -> _Arrays:
        buffers = {each.name: array for each, array in zip(self._inputs, inputs, strict=True)}
        for launch, code, spent in zip(
            self.program.launches, self._executables, self._last_uses, strict=True
        ):
            interface = launch.module.interface
            if time.monotonic() > deadline:
                raise overrun(launch.module, math.prod(batch))
            shapes = (batch * each.batched + each.shape for each in interface.inputs)
            arrays = [
                buffers[name].reshape(shape) if name else self._empty(shape)
                for name, shape in zip(launch.reads, shapes, strict=True)
            ]
            if interface.adds_to:
                results = code.run_adjoint(arrays, uniforms, batch)
                buffers |= zip(
                    launch.writes, map(results.__getitem__, interface.adds_to), strict=True
                )
            else:
                buffers[launch.writes[0]] = code.run(arrays, uniforms, batch)
            if self.program.failures in launch.writes and buffers[launch.writes[0]].any():
                raise _FailsError
            for name in spent:
                del buffers[name]
        return [buffers[name] for name in self.program.results]
