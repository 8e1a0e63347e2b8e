"""Runs a grid kernel one thread at a time. It defines what one means, and tests the back ends.

Blocks run in order. In a block, each thread is a generator that runs until it has to wait.
"""

import math
import time
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler import limits, stopping
from playground.compiler.errors import Span, TimeLimitError
from playground.compiler.ir import grid, grid_faults, tree, walk
from playground.compiler.ir.grid import WARP_SIZE, Arguments, Geometry, GridKernel
from playground.compiler.ir.grid_faults import Thread, Touch, Verb, Waiting
from playground.compiler.ir.grid_memory import ATOMICS, Bytes, stretch_of
from playground.compiler.ir.interpreter import Run
from playground.compiler.ir.races import RaceDetector

_TRIPS_IN_A_TURN = 64  # so that a thread that spins lets the others run


class _Wait(NamedTuple):
    at: Waiting
    mask: int | None = None
    value: Any = None
    lane: int = 0


# It yields None to give others a turn, is sent what it waited for, and returns a kind of jump.
Steps: TypeAlias = Generator[_Wait | None, Any, str | None]
Printed: TypeAlias = list[tuple[tree.Print, tuple[Any, ...]]]


def interpret_grid(
    kernel: GridKernel,
    geometry: Geometry,
    arguments: Arguments,
    dtype: DTypeLike = np.float32,
    *,
    finds_races: bool = True,
) -> Printed:
    """Writes the arrays in place, and gives each `printf` that ran, with its values."""
    launch = GridRun(kernel, geometry, arguments, dtype, finds_races=finds_races)
    for block in range(math.prod(geometry.grid)):
        launch.run_block(block)
    return launch.printed


class GridRun:
    """What a launch's threads share."""

    def __init__(
        self,
        kernel: GridKernel,
        geometry: Geometry,
        arguments: Arguments,
        dtype: DTypeLike,
        *,
        finds_races: bool,
    ) -> None:
        self.kernel, self.geometry, self.dtype = kernel, geometry, np.dtype(dtype)
        self.uniforms: dict[str, Any] = {"gridDim": geometry.grid, "blockDim": geometry.block}
        self.memories: dict[str, Bytes] = {}  # but for null pointers
        for each in kernel.parameters:
            given = arguments[each.name]
            if each.memory is None:
                self.uniforms[each.name] = given
                continue
            self.uniforms[grid.is_null(each.memory).name] = (given is None,)
            if isinstance(given, np.ndarray):
                self.memories[each.memory.name] = Bytes(given, stretch_of(each.memory, given))
        for memory in set(kernel.memories) - {each.memory for each in kernel.parameters}:
            size = geometry.shared_bytes if memory.size is None else memory.size
            self.memories[memory.name] = Bytes.declared(memory, size, kernel, self.dtype)
        addresses = [e for e in walk.expressions(kernel.module.main) if isinstance(e, tree.Address)]
        self.granule = min((each.format.size for each in addresses), default=1)
        self.races = RaceDetector(kernel) if finds_races else None
        self.printed: Printed = []
        self._deadline = time.monotonic() + stopping.seconds_allowed()

    def start(self, thread: Thread) -> "ThreadRun":
        return ThreadRun(self, thread, self.kernel.module.main)

    def poll(self, span: Span) -> None:
        stopping.raise_if_cancelled()
        if time.monotonic() > self._deadline:
            limit = stopping.seconds_allowed()
            raise TimeLimitError(f"the kernel ran past its time limit of {limit:g} s", span)

    def run_block(self, block: int) -> None:
        for memory in self.kernel.memories:
            if memory.space == "shared":
                self.memories[memory.name].clear()
        if self.races:
            self.races.start_block()
        count = math.prod(self.geometry.block)
        threads = [self.start(Thread(self.geometry, block, number)) for number in range(count)]
        with np.errstate(all="ignore"), limits.deep_stack(self.kernel.module.span):
            self._run(threads)

    def _run(self, threads: list["ThreadRun"]) -> None:
        warps = [threads[at : at + WARP_SIZE] for at in range(0, len(threads), WARP_SIZE)]
        while threads:
            for warp in warps:
                self._run_warp(warp)
            threads = [each for each in threads if not each.has_ended]
            if threads and all(each.wait for each in threads):
                self._pass_barrier(threads)
        if self.races:
            self.races.end_epoch()

    def _run_warp(self, warp: Sequence["ThreadRun"]) -> None:
        for each in warp:
            if not (each.has_ended or each.wait):
                self.poll(self.kernel.module.span)
                each.resume()
        lanes = [each for each in warp if not each.has_ended]
        for each in lanes:
            if each.wait and each.wait.mask is not None:
                group = _in_mask(lanes, each.wait.mask)
                if all(other.waits_with(each) for other in group):
                    self._release(group)
        # Those that vote with no mask are "here now" once no other lane can move.
        votes = [e for e in lanes if e.wait and e.wait.mask is None and e.is_at(tree.Ballot)]
        if votes and all(each.wait for each in lanes):
            first = min(votes, key=lambda each: each.waiting.at.span.start)
            self._release([each for each in votes if each.waits_with(first)])

    def _release(self, group: Sequence["ThreadRun"]) -> None:
        values = {each.lane: each.waiting.value for each in group}
        at, mask, *_ = group[0].waiting
        if isinstance(at, tree.Barrier) and self.races and mask:
            self.races.join_lanes(group[0].thread.number - group[0].lane, mask)
        for each in group:
            if isinstance(at, tree.Shuffle):
                each.reply = values.get(each.waiting.lane, 0)
            elif isinstance(at, tree.Ballot):
                each.reply = sum(holds << lane for lane, holds in values.items())
            each.wait = None

    def _pass_barrier(self, threads: Sequence["ThreadRun"]) -> None:
        """All of them wait, and no warp can move by itself."""
        first = next((each for each in threads if each.waiting.mask is not None), threads[0])
        awaited = threads
        if first.waiting.mask is not None:
            start = first.thread.number - first.lane
            warp = [each for each in threads if each.thread.number - each.lane == start]
            awaited = _in_mask(warp, first.waiting.mask)
        for other in awaited:
            if not other.waits_with(first):
                raise grid_faults.different_barriers(
                    first.thread, first.waiting.at, other.thread, other.waiting.at
                )
        if self.races:
            self.races.end_epoch()
        for each in threads:
            each.pass_barrier()


def _in_mask(lanes: Iterable["ThreadRun"], mask: int) -> list["ThreadRun"]:
    return [each for each in lanes if mask >> each.lane & 1]


class ThreadRun(Run):
    def __init__(self, launch: GridRun, thread: Thread, main: tree.Block) -> None:
        position = (*thread.block_index[::-1], *thread.thread_index[::-1])
        super().__init__(launch.kernel.module, (), launch.uniforms, launch.dtype, position)
        self._launch, self.thread, self.lane = launch, thread, thread.number % WARP_SIZE
        self._steps = self._block(main)
        self._trips_made = 0
        self.wait: _Wait | None = None
        self.reply: Any = None
        self.has_ended = False

    @property
    def waiting(self) -> _Wait:
        assert self.wait
        return self.wait

    def is_at(self, kind: type) -> bool:
        return isinstance(self.waiting.at, kind)

    def waits_with(self, other: "ThreadRun") -> bool:
        own, theirs = self.wait, other.waiting
        return own is not None and own.at is theirs.at and own.mask == theirs.mask

    def resume(self) -> None:
        try:
            self.wait = self._steps.send(self.reply)
        except StopIteration:
            self.has_ended = True

    def pass_barrier(self) -> None:
        """Of the block. No thread has moved on from it yet."""
        self.wait = None

    def _block(self, block: tree.Block) -> Steps:
        for each in block:
            jump = None
            match each:
                case tree.Declare(value=value) | tree.Assign(value=value) if isinstance(
                    value, tree.Shuffle | tree.Ballot
                ):
                    reply = yield self._arrive(value)
                    self.receive(each, self._as(value.type, reply))
                case tree.Barrier():
                    yield self._arrive(each)
                case tree.If():
                    taken = self.evaluate(each.condition)
                    jump = yield from self._block(each.if_true if taken else each.if_false)
                case tree.Loop():
                    jump = yield from self._repeat(each)
                case _:
                    jump = self.execute(each)
            if jump:
                return jump
        return None

    def receive(self, statement: tree.Declare | tree.Assign, value: Any) -> None:
        self.assign(statement.variable, None, value)

    def _repeat(self, loop: tree.Loop) -> Steps:
        yield from self._block((loop.counter,) if loop.counter else ())
        while self.evaluate(loop.condition):
            jump = yield from self._block(loop.body)
            if jump in ("break", "return"):
                return jump if jump == "return" else None
            yield from self._block(loop.step)
            self._trips_made += 1
            if self._trips_made % _TRIPS_IN_A_TURN == 0:
                self._launch.poll(loop.span)
                yield None
        return None

    def _arrive(self, at: Waiting) -> _Wait:
        mask = self.evaluate(at.mask) if at.mask else None
        if mask is not None and not mask >> self.lane & 1:
            raise grid_faults.outside_own_mask(self.thread, at, mask)
        if isinstance(at, tree.Shuffle):
            return _Wait(at, mask, self.evaluate(at.value), self.evaluate(at.lane))
        return _Wait(at, mask, isinstance(at, tree.Ballot) and self.evaluate(at.condition))

    def execute(self, statement: tree.Statement) -> str | None:
        match statement:
            case tree.StoreMemory(address):
                value = self.evaluate(statement.value)
                self.store(self._touch("writes", address), value)
            case tree.Assert():
                if not self.evaluate(statement.condition):
                    raise grid_faults.failed(statement, self.thread)
            case tree.Print():
                values = tuple(map(self.evaluate, statement.arguments))
                self._launch.printed.append((statement, values))
            case _:
                return super().execute(statement)
        return None

    def evaluate(self, expression: tree.Expression) -> Any:
        if type(expression) is tree.Load:
            touch = self._touch("reads", expression.address)
            if races := self._launch.races:
                races.read(touch, self._places(touch))
            return self.load(touch)
        if type(expression) is tree.Atomic:
            operands = [self.evaluate(each) for each in expression.operands]
            touch = self._touch("atomically updates", expression.address)
            if races := self._launch.races:
                races.read(touch, self._places(touch), needs_value=expression.operation != "exch")
            old = self.load(touch)
            self.store(
                touch, self._as(touch.address.type, ATOMICS[expression.operation](old, *operands))
            )
            return old
        return super().evaluate(expression)

    def _touch(self, verb: Verb, address: tree.Address) -> Touch:
        index, memory = self.evaluate(address.index), self._launch.memories.get(address.memory.name)
        if memory is None or not 0 <= index < memory.size // address.format.size:
            size = memory.size if memory else None
            raise grid_faults.outside_memory(address, index, size, self.thread)
        if address.part == 0 and index % address.width:
            raise grid_faults.misaligned(address, index, self.thread)
        return Touch(self.thread, verb, address, index)

    def _places(self, touch: Touch) -> Iterable[int]:
        memory, size = self._launch.memories[touch.address.memory.name], touch.address.format.size
        return map(
            memory.place, range(touch.at * size, (touch.at + 1) * size, self._launch.granule)
        )

    def load(self, touch: Touch) -> Any:
        address = touch.address
        value = self._launch.memories[address.memory.name].load(address.format, touch.at)
        return self._as(address.type, value)

    def store(self, touch: Touch, value: Any) -> None:
        memory, format_ = self._launch.memories[touch.address.memory.name], touch.address.format
        memory.store(format_, touch.at, value)
        if touch.verb == "writes" and (races := self._launch.races):
            races.write(touch, self._places(touch), memory.load(format_, touch.at))

    def _index(self, access: tree.Pick | tree.Element, length: int) -> int:
        index: int = self.evaluate(access.index)
        if not 0 <= index < length:
            raise grid_faults.outside_array(access, index, self.thread)
        return index
