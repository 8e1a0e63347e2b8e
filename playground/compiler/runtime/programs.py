"""Runs a program's launches in order, and slice by slice, on either device."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from playground.compiler import options, stopping
from playground.compiler.analysis.cost import is_bounded, launch_work
from playground.compiler.errors import ElementError, TimeLimitError
from playground.compiler.ir.interface import RESULT, Input, Interface, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch, Program
from playground.compiler.ir.symbolic import Symbol, most, shape_at, value_at
from playground.compiler.passes.history import has_history
from playground.compiler.passes.specialising import program_as_run, specialised
from playground.compiler.runtime.overruns import overrun
from playground.compiler.runtime.protocol import BackEnd, SequenceRunner, SliceRunner
from playground.compiler.runtime.slicing import run_in_slices
from playground.compiler.runtime.tiers import tiers

_Buffers = dict[str, NDArray[Any]]
# In operations. A thread cannot be stopped within a slice, and fewer large ones would idle threads.
_LONGEST_SLICE, _SMALL_SLICE, _FEWEST_SLICES = 2**32, 2**21, 4
_BRIEF_LAUNCH = 2**29  # operations


class FailsError(Exception):
    """Some access of the kernel's is out of range."""


@dataclass(frozen=True)
class _Call:
    uniforms: Uniforms
    batch: Shape
    deadline: float


class _Group(NamedTuple):
    """Launches that one runner takes, or else a single one."""

    positions: list[int]
    runner: SequenceRunner | None


class CompiledProgram:
    """Takes what `interface` is given, and gives its output, or the gradients that it adds to.

    `items` is about the size of the batches that it will be given. If the kernel fails, `unsplit`
    runs instead, to find the first element at fault; with none, `FailsError` is raised. The
    `known` run-time sizes are written into its code, which changes no bit of a result.
    """

    def __init__(
        self,
        program: Program,
        interface: Interface,
        items: int,
        back_end: BackEnd,
        unsplit: "Callable[[], CompiledProgram] | None",
        known: Mapping[Symbol, int] = {},
    ) -> None:
        self._planned = program.launches  # what could change the order of a sum goes by these
        program = replace(program, launches=tuple(specialised(e, known) for e in self._planned))
        self.program, self._back_end, self._unsplit = program, back_end, unsplit
        self._names = [each.name for each in interface.given]
        self._results = program.results
        self._declared = list(map(interface.input, interface.adds_to)) or [
            Input(RESULT, interface.output_shape, True, interface.output_type)
        ]
        self._depths, self._last_uses = program.depths(), program.last_uses()
        self._items, self._runs, self._seconds = items, 0, 0.0
        hot, self._to_tune = tiers(program, items, options.current(), back_end.target)
        self._executables = [
            back_end.executable(each.module, at in hot) for at, each in enumerate(program.launches)
        ]
        self._make_runners()

    def _make_runners(self) -> None:
        self._runner = self._slice_runner(self._items) if self.program.slices else None
        deepest = len(self.program.slices) - bool(self._runner)
        self._groups = [self._groups_at(depth) for depth in range(deepest + 1)]

    def _has_kept_running(self) -> bool:
        chosen = options.current()
        return (
            self._runs >= chosen.runs_before_tuning or self._seconds >= chosen.seconds_before_tuning
        )

    def _tune(self) -> None:
        """Other threads may be running it. Old code and new give the same bits."""
        for at in self._to_tune:
            self._executables[at] = self._back_end.executable(
                self.program.launches[at].module, True
            )
        self._make_runners()
        self._to_tune = []

    def prepare(self, batch: Shape) -> None:
        for each in self._executables:
            each.prepare(() if self.program.is_split else batch)

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        """The first result, as an `Executable` gives its output."""
        return self.results(inputs, uniforms, batch)[0]

    def results(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape
    ) -> list[NDArray[Any]]:
        if not self._unsplit:
            return self._own_results(inputs, uniforms, batch)
        with suppress(FailsError, ElementError):  # of a stage, only a history can raise that
            return self._own_results(inputs, uniforms, batch)
        return self._unsplit().results(inputs, uniforms, batch)

    def _own_results(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape
    ) -> list[NDArray[Any]]:
        if self._to_tune and self._has_kept_running():
            self._tune()
        self._runs += 1
        deadline = seconds = stopping.seconds_allowed()
        if seconds < math.inf:
            self.prepare(batch)  # the time limit leaves it out
            deadline += time.monotonic()
        buffers = dict(zip(self._names, inputs, strict=True))
        shapes = [batch * each.batched + shape_at(each.shape, uniforms) for each in self._declared]
        if self.program.slices:
            arrays = map(self._back_end.empty, shapes, (each.type for each in self._declared))
            buffers |= zip(self._results, arrays, strict=True)
        start = time.perf_counter()
        self._run(0, buffers, _Call(uniforms, batch, deadline))
        self._seconds += time.perf_counter() - start
        return [buffers[n].reshape(shape) for n, shape in zip(self._results, shapes, strict=True)]

    def _slice_runner(self, items: int) -> SliceRunner | None:
        depth, last = len(self.program.slices), self.program.slices[-1]
        own = [at for at, each in enumerate(self._depths) if each == depth]
        planned = [self._planned[at] for at in own]
        work, length = sum(map(launch_work, planned)), most(last.length or items)
        has_enough = work <= _SMALL_SLICE or length >= _FEWEST_SLICES * last.size
        if not (has_enough and work <= _LONGEST_SLICE and all(map(_is_sure_to_end, planned))):
            return None
        launches = [self.program.launches[at] for at in own]
        names = {name for each in launches for name in (*each.reads, *each.writes) if name}
        cut = names & last.cut
        summed = [
            n for n in (*self._results, *self.program.failures) if n in names and n not in cut
        ]
        executables = [self._executables[at] for at in own]
        return self._back_end.slice_runner(launches, executables, cut, summed)

    def _groups_at(self, depth: int) -> list[_Group]:
        program, groups = self.program, list[_Group]()

        def is_brief(at: int) -> bool:
            launch = program.launches[at]
            return (
                program.is_split
                and launch_work(launch) <= _BRIEF_LAUNCH
                and _is_sure_to_end(launch)
            )

        own = (at for at, each in enumerate(self._depths) if each == depth)
        for are_brief, run in itertools.groupby(own, is_brief):
            positions, runner = list(run), None
            if are_brief and len(positions) > 1:
                others = (each for at, each in enumerate(program.launches) if at not in positions)
                kept = {*self._results, *program.failures, *(n for e in others for n in e.reads)}
                runner = self._back_end.sequence_runner(
                    [program.launches[at] for at in positions],
                    [self._executables[at] for at in positions],
                    set(filter(None, kept)),
                )
            groups += (
                [_Group(positions, runner)] if runner else [_Group([n], None) for n in positions]
            )
        return groups

    def _run(self, depth: int, buffers: _Buffers, call: _Call) -> None:
        """Leaves the results in `buffers`."""
        for positions, runner in self._groups[depth]:
            if runner:
                self._watched(functools.partial(runner.run, buffers, call.uniforms), buffers, call)
            else:
                self._launch(positions[0], buffers, call)
            for at in positions if depth == len(self.program.slices) else ():
                for name in self._last_uses[at]:
                    buffers.pop(name, None)
        if depth < len(self.program.slices):
            self._run_slices(depth, buffers, call)

    def _run_slices(self, depth: int, buffers: _Buffers, call: _Call) -> None:
        """The results' buffers are given, to be filled."""
        slices = self.program.slices[depth]
        length = value_at(slices.length or math.prod(call.batch), call.uniforms)
        if slices.length:
            buffers[slices.positions] = self._back_end.positions(length)
        runner = self._runner if depth + 1 == len(self.program.slices) else None
        run_in_slices(
            lambda own, count: self._run_within(depth, runner, own, count, call),
            buffers,
            slices.cut,
            length,
            slices.size,
            results=self._results,
            upstreams=self.program.upstreams,
            takes_many=runner is not None,
        )

    def _run_within(
        self, depth: int, runner: SliceRunner | None, buffers: _Buffers, count: int, call: _Call
    ) -> None:
        if runner:
            self._watched(lambda: runner.run(buffers, call.uniforms, count), buffers, call)
        else:
            self._run(depth + 1, buffers, call)

    def _watched(self, run: Callable[[], _Buffers], buffers: _Buffers, call: _Call) -> None:
        """Adds what a runner gives to the buffers."""
        try:
            self._raise_if_late(call)
            written = run()
        except TimeLimitError:
            raise self._overrun(call) from None
        buffers |= written
        if any(written[name].any() for name in self.program.failures if name in written):
            raise FailsError

    def _launch(self, at: int, buffers: _Buffers, call: _Call) -> None:
        launch, code = self.program.launches[at], self._executables[at]
        interface, batch = launch.module.interface, () if self.program.is_split else call.batch
        self._raise_if_late(call)
        shapes = (batch * e.batched + shape_at(e.shape, call.uniforms) for e in interface.inputs)
        arrays = [
            buffers[name].reshape(shape) if name else self._back_end.unread(shape, own.type)
            for name, shape, own in zip(launch.reads, shapes, interface.inputs, strict=True)
        ]
        if interface.adds_to:
            results = code.run_adjoint(arrays, call.uniforms, batch)
            buffers |= zip(launch.writes, map(results.__getitem__, interface.adds_to), strict=True)
        else:
            buffers[launch.writes[0]] = code.run(arrays, call.uniforms, batch)
        if launch.writes[0] in self.program.failures and buffers[launch.writes[0]].any():
            raise FailsError

    def _raise_if_late(self, call: _Call) -> None:
        if time.monotonic() > call.deadline:
            raise self._overrun(call)

    def _overrun(self, call: _Call) -> TimeLimitError:
        """It tells of the launch with the most work."""
        program = program_as_run(self.program, call.uniforms)
        pairs = zip(program.launches, program.repeats(math.prod(call.batch)), strict=True)
        launch, repeats = max(pairs, key=lambda pair: launch_work(pair[0]) * pair[1])
        return overrun(launch.module, repeats)


def _is_sure_to_end(launch: Launch) -> bool:
    """With a history, it may have to start again with more room."""
    return is_bounded(launch) and not has_history(launch.module.main)
