"""Runs a program's launches again on the CPU, to see what each thread does."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.line_counts import Profile
from playground.compiler.errors import KernelError, TimeLimitError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import Arguments, GridKernel
from playground.compiler.ir.grid_faults import Thread
from playground.compiler.ir.grid_tracing import ThreadTrace, trace_thread
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.memory import Memory
from playground.compiler.passes.bystanders import blocks_depend, for_bystanders, ordered_spaces
from playground.compiler.passes.hazards.shadow import Shadow
from playground.eager.dtypes import Array
from playground.kernel import raw_kernel
from playground.kernel.cuda_c.launching import by_parameter
from playground.kernel.cuda_c.op import CudaLaunch
from playground.kernel.cuda_c.planning import Planner
from playground.kernel.cuda_c.steps import Place, Program, Run, item_of, run_program

_Visit = Callable[[int, Run, Arguments], object]
_NOBODY = -1


class Party(NamedTuple):
    """One thread of one launch."""

    item: Shape  # of the batch
    step: int  # of the program
    block: int
    thread: int


class Followed(NamedTuple):
    thread: Thread
    kernel: GridKernel
    trace: ThreadTrace
    places: Mapping[str, Place]  # by the name of a pointer's memory
    depends_on_order: bool  # of the threads, so that another run may differ


class Watcher:
    """Nothing of a run is kept but the writers of one item, so a batch takes no more memory."""

    def __init__(
        self, launch: CudaLaunch, planner: Planner, program: Program, values: Mapping[str, Array]
    ) -> None:
        self._launch, self._planner, self._program, self._values = launch, planner, program, values
        self._batch = launch.bound.batch
        self._buffers = {each.name: each for each in program.buffers}
        self._last: tuple[Shape, dict[str, NDArray[np.int64]]] | None = None

    def unwritten(self) -> dict[str, NDArray[np.bool_]]:
        """Of each result that starts as zeros, the elements that no thread writes."""
        names = [name for name, _ in self._program.results if not self._buffers[name].start]
        found = {name: np.zeros(self._batch + self._buffers[name].shape, bool) for name in names}
        for item in np.ndindex(self._batch):
            for name, mask in found.items():
                mask[item] = self._writers(item)[name][0] == _NOBODY
        return found

    def is_stored_to(self, buffer: str) -> bool:
        """Or else it is only added to, or the like."""
        return any(
            isinstance(each, tree.StoreMemory)
            and (place := _places(run).get(each.address.memory.name)) is not None
            and place.buffer == buffer
            for run in self._program.steps
            if isinstance(run, Run)
            for each in walk.statements(run.kernel.kernel.module.main)
        )

    def is_summed(self, buffer: str) -> bool:
        """Over the batch."""
        return dict(self._program.results)[buffer]

    def writer(self, buffer: str, element: Shape) -> Party | None:
        """The last. Of a result that is summed over the batch, in the first item that has one."""
        split = len(element) - len(self._buffers[buffer].shape)
        for item in [element[:split]] if split else np.ndindex(self._batch):
            step, block, thread = (int(x[element[split:]]) for x in self._writers(item)[buffer])
            if step != _NOBODY:
                return Party(item, step, block, thread)
        return None

    def element(self, item: Shape, place: Place, scalar: int) -> Shape | None:
        """Where a pointer's scalar is in its buffer, after the item's own indices."""
        shape = self._buffers[place.buffer].shape
        with suppress(ValueError):
            return (*item, *map(int, np.unravel_index(place.offset + scalar, shape)))
        return None

    def at_fault(self) -> list[Party]:
        """The threads that the first error names."""
        started: list[int] = []

        def watch(step: int, run: Run, arguments: Arguments) -> None:
            started.append(step)
            self._watch(run, arguments)

        for item in np.ndindex(self._batch):
            try:
                self._run(item, watch)
            except KernelError as error:
                return [Party(item, started[-1], *each) for each in error._threads]
        return []

    def thread(self, party: Party) -> Thread:
        return Thread(self._step(party).geometry, party.block, party.thread)

    def follow(self, party: Party) -> Followed:
        run, traces = self._step(party), list[ThreadTrace]()
        kernel, places = run.kernel.kernel, _places(run)
        has_aliases = len({each.buffer for each in places.values()}) < len(places)
        others = for_bystanders(kernel.module, has_aliases=has_aliases)

        def trace(step: int, own: Run, arguments: Arguments) -> None:
            if step < party.step:
                self._watch(own, arguments)
            elif step == party.step:
                given = kernel, self.thread(party), arguments, self._planner.dtype, others
                traces.append(trace_thread(*given, after_earlier_blocks=blocks_depend(kernel)))

        self._run(party.item, trace)
        return Followed(
            self.thread(party), kernel, traces[0], places, bool(ordered_spaces(kernel.module))
        )

    def profiles(self) -> list[Profile]:
        """Of each launch for the first item, up to one that fails."""
        found: list[Profile] = []

        def profile(step: int, run: Run, arguments: Arguments) -> None:
            profiler = raw_kernel.profiler(run.kernel.kernel, self._planner.dtype)
            found.append(profiler.profile(run.geometry, arguments))
            if self._program.steps[step + 1 :]:
                self._watch(run, arguments)

        try:
            for item in itertools.islice(np.ndindex(self._batch), 1):
                self._run(item, profile)
        except TimeLimitError:
            raise
        except KernelError:
            pass
        return found

    def _step(self, party: Party) -> Run:
        run = self._program.steps[party.step]
        assert isinstance(run, Run)
        return run

    def _writers(self, item: Shape) -> dict[str, NDArray[np.int64]]:
        """For each result: the step, the block and the thread, along a first axis."""
        if self._last and self._last[0] == item:
            return self._last[1]
        found = {
            n: np.full((3, *self._buffers[n].shape), _NOBODY) for n, _ in self._program.results
        }

        def note(step: int, run: Run, arguments: Arguments) -> None:
            shadow = self._watch(run, arguments)
            for memory, place in _pointers(run):
                if place.buffer in found:
                    block, thread = shadow.writers(memory)
                    own = found[place.buffer].reshape(3, -1)[:, place.offset :]
                    np.copyto(own, [np.full_like(block, step), block, thread], where=block >= 0)

        self._run(item, note)
        self._last = item, found
        return found

    def _watch(self, run: Run, arguments: Arguments) -> Shadow:
        code = raw_kernel.executable(run.kernel.kernel, self._planner.dtype)
        return code.watch(run.geometry, arguments)

    def _run(self, item: Shape, visit: _Visit) -> None:
        """It is up to `visit` to run each launch."""
        program = self._program._replace(results=())
        steps = (at for at, each in enumerate(program.steps) if isinstance(each, Run))

        def launch(run: Run, given: list[Any]) -> None:
            visit(next(steps), run, by_parameter(run, given, self._planner.is_wide))

        values = item_of(program, self._values, item)
        run_program(program, values, self._launch.uniforms, (), np, launch)


def _pointers(run: Run) -> Iterator[tuple[Memory, Place]]:
    pairs = zip(run.kernel.kernel.parameters, run.arguments, strict=True)
    return ((own.memory, each) for own, each in pairs if own.memory and isinstance(each, Place))


def _places(run: Run) -> dict[str, Place]:
    return {memory.name: place for memory, place in _pointers(run)}
