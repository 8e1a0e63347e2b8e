"""One thread's run, step by step, with its block's shared memory at each barrier."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler.errors import KernelError, Span
from playground.compiler.ir import tree
from playground.compiler.ir.grid import Arguments, GridKernel
from playground.compiler.ir.grid_faults import Thread, Touch, Verb, element_name
from playground.compiler.ir.grid_interpreter import GridRun, ThreadRun
from playground.compiler.ir.interpreter import Number
from playground.compiler.ir.memory import Memory

MOST_STEPS = 20_000
MOST_BARRIERS = 256


class ThreadStep(NamedTuple):
    """An assignment, or an access to memory."""

    span: Span
    name: str  # as the source has it: `sum`, `tile[3][5]`
    value: Number
    verb: Verb | None = None
    scalar: tuple[str, int] | None = None  # the memory's name, and the flat index in it


class Snapshot(NamedTuple):
    """The block's shared memory, in its declared shapes, and masked where nothing has written."""

    barrier: Span
    steps: int  # how many the thread had made
    shared: dict[str, np.ma.MaskedArray[Any, Any]]


@dataclass(frozen=True)
class ThreadTrace:
    steps: tuple[ThreadStep, ...]
    snapshots: tuple[Snapshot, ...]
    error: KernelError | None  # of any thread in the block
    truncated: bool
    unset: dict[str, np.ma.MaskedArray[Any, Any]]  # the shared memory as the block starts


class _EnoughError(Exception):
    pass


def trace_thread(
    kernel: GridKernel,
    thread: Thread,
    arguments: Arguments,
    dtype: DTypeLike = np.float32,
    others: tree.Block | None = None,
) -> ThreadTrace:
    """Runs its block alone, in place, so that what other blocks would write is not seen.

    The block's other threads run `others`, which may leave out what this one cannot notice.
    """
    others = kernel.module.main if others is None else others
    launch = _TracedGrid(kernel, thread, arguments, dtype, others)
    error, truncated, unset = None, False, launch.pictures()
    try:
        launch.run_block(thread.block)
    except KernelError as stopped:
        error = stopped
    except _EnoughError:
        truncated = True
    return ThreadTrace(tuple(launch.steps), tuple(launch.snapshots), error, truncated, unset)


class _TracedGrid(GridRun):
    def __init__(
        self,
        kernel: GridKernel,
        thread: Thread,
        arguments: Arguments,
        dtype: DTypeLike,
        others: tree.Block,
    ) -> None:
        super().__init__(kernel, thread.geometry, arguments, dtype, finds_races=False)
        self._traced, self._others = thread, others
        self.steps: list[ThreadStep] = []
        self.snapshots: list[Snapshot] = []
        self.written = {
            each: np.zeros(self.memories[each.name].size, bool)
            for each in kernel.memories
            if each.space == "shared"
        }

    def start(self, thread: Thread) -> ThreadRun:
        if thread == self._traced:
            return _Traced(self, thread, self.kernel.module.main)
        return _Neighbour(self, thread, self._others)

    def pictures(self) -> dict[str, np.ma.MaskedArray[Any, Any]]:
        return {each.name: self._picture(each) for each in self.written if self.written[each].size}

    def _picture(self, memory: Memory) -> np.ma.MaskedArray[Any, Any]:
        values: NDArray[Any] = self.memories[memory.name].values(memory.format)
        is_unset = ~self.written[memory][:: memory.format.size][: values.size]
        shape = memory.shape if memory.shape and math.prod(memory.shape) == values.size else (-1,)
        return np.ma.MaskedArray(values, is_unset).reshape(shape)


class _Neighbour(ThreadRun):
    _launch: _TracedGrid

    def store(self, touch: Touch, value: Any) -> None:
        super().store(touch, value)
        if touch.address.memory.space == "shared":
            size = touch.address.format.size
            self._launch.written[touch.address.memory][touch.at * size :][:size] = True


class _Traced(_Neighbour):
    _span: Span

    def _note(self, step: ThreadStep) -> None:
        if len(self._launch.steps) == MOST_STEPS:
            raise _EnoughError
        value = step.value if isinstance(step.value, int) else float(step.value)
        self._launch.steps.append(step._replace(value=value))

    def _note_access(self, touch: Touch, value: Any) -> None:
        memory, offset = touch.address.memory, touch.at * touch.address.format.size
        name, scalar = element_name(memory, offset), (memory.name, offset // memory.format.size)
        self._note(ThreadStep(touch.address.span, name, value, touch.verb, scalar))

    def execute(self, statement: tree.Statement) -> str | None:
        self._span = statement.span
        return super().execute(statement)

    def receive(self, statement: tree.Declare | tree.Assign, value: Any) -> None:
        self._span = statement.span
        super().receive(statement, value)

    def assign(self, storage: tree.Storage, index: int | None, value: Any) -> None:
        super().assign(storage, index, value)
        if storage.label:
            self._note(ThreadStep(self._span, storage.label.replace("{}", str(index)), value))

    def load(self, touch: Touch) -> Any:
        value = super().load(touch)
        if touch.verb == "reads":
            self._note_access(touch, value)
        return value

    def store(self, touch: Touch, value: Any) -> None:
        super().store(touch, value)
        self._note_access(touch, value)

    def pass_barrier(self) -> None:
        launch = self._launch
        if len(launch.snapshots) == MOST_BARRIERS:
            raise _EnoughError
        launch.snapshots.append(
            Snapshot(self.waiting.at.span, len(launch.steps), launch.pictures())
        )
        super().pass_barrier()
