"""One thread's run, step by step, with its block's shared memory at each barrier."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.errors import KernelError, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import Arguments, GridKernel
from playground.compiler.ir.grid_faults import Thread, Touch, Verb, element_name
from playground.compiler.ir.grid_interpreter import GridRun, ThreadRun
from playground.compiler.ir.interpreter import Number
from playground.compiler.ir.memory import Format, Memory

MOST_STEPS = 20_000
MOST_BARRIERS = 256


class ThreadStep(NamedTuple):
    """An assignment, or an access to memory."""

    span: Span
    name: str  # as the source has it: `sum`, `tile[3][5]`
    value: Number
    verb: Verb | None = None
    scalar: tuple[str, int] | None = None  # the memory's name, and the flat index in it
    cell: int | None = None  # in shared memory, the flat index in its snapshots


class Snapshot(NamedTuple):
    """The block's shared memory, masked where nothing has written.

    An array has its declared shape, unless it is accessed as another type: then it is flat, with a
    cell for each of the narrowest, which holds the value that was last stored over it.
    """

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
    *,
    after_earlier_blocks: bool = False,
) -> ThreadTrace:
    """Runs its block, in place; by default alone, so that what others would write is not seen.

    The other threads run `others`, which may leave out what this one cannot notice.
    """
    others = kernel.module.main if others is None else others
    launch = _TracedGrid(kernel, thread, arguments, dtype, others)
    error, truncated, unset = None, False, launch.pictures()
    try:
        for block in range(0 if after_earlier_blocks else thread.block, thread.block + 1):
            launch.run_block(block)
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
        addresses = (e for e in walk.expressions(kernel.module.main) if isinstance(e, tree.Address))
        formats: dict[Memory, set[Format]] = {
            x: set() for x in kernel.memories if x.space == "shared"
        }
        for each in addresses:
            formats.get(each.memory, set()).add(each.format)
        self.cells = {
            x: _Cells(x, own, self.memories[x.name].size) for x, own in formats.items() if own
        }

    def run_block(self, block: int) -> None:
        for each in self.cells.values():
            each.is_unset[...] = True
        super().run_block(block)

    def start(self, thread: Thread) -> ThreadRun:
        if thread == self._traced:
            return _Traced(self, thread, self.kernel.module.main)
        return _Neighbour(self, thread, self._others)

    def pictures(self) -> dict[str, np.ma.MaskedArray[Any, Any]]:
        return {x.name: own.picture() for x, own in self.cells.items() if own.is_unset.size}


class _Cells:
    """What has been stored in one shared array."""

    def __init__(self, memory: Memory, formats: Collection[Format], size: int) -> None:
        self._size = min(each.size for each in formats)
        count, is_whole = size // self._size, not any("float" in each for each in formats)
        self._values = np.zeros(count, np.float64)
        is_single = Format.FLOAT64 not in formats and all("float" in each for each in formats)
        self._dtype = np.int64 if is_whole else np.float32 if is_single else np.float64
        self._shape = memory.shape if memory.shape and math.prod(memory.shape) == count else (-1,)
        self.is_unset = np.ones(count, bool)

    def covered(self, touch: Touch) -> slice:
        count = touch.address.format.size // self._size
        return slice(touch.at * count, (touch.at + 1) * count)

    def store(self, touch: Touch, value: Any) -> None:
        self._values[self.covered(touch)], self.is_unset[self.covered(touch)] = value, False

    def picture(self) -> np.ma.MaskedArray[Any, Any]:
        values = self._values.astype(self._dtype)
        return np.ma.MaskedArray(values, self.is_unset.copy()).reshape(self._shape)


class _Neighbour(ThreadRun):
    _launch: _TracedGrid

    def store(self, touch: Touch, value: Any) -> None:
        super().store(touch, value)
        if cells := self._launch.cells.get(touch.address.memory):
            cells.store(touch, ThreadRun.load(self, touch))  # as it was rounded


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
        cell = cells.covered(touch).start if (cells := self._launch.cells.get(memory)) else None
        self._note(ThreadStep(touch.address.span, name, value, touch.verb, scalar, cell))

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
