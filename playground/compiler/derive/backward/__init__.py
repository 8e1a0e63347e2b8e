"""Derives a CUDA kernel's backward kernel, which is launched on the same grid.

Each array in `Backward.cotangents` has a second array of floats. Going in, that holds the cotangent
of the array's contents after the forward launch, or zeros. Coming out, it holds the cotangent of
its contents before the launch: what the kernel read has been added to, and what it stored to has
been cleared. So several launches are reversed last first, with one such array for each tensor.

The arrays in `Backward.reads` must hold what they held before the forward launch.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits
from playground.compiler.analysis import accesses
from playground.compiler.derive.backward import history
from playground.compiler.derive.backward.deriving import derived
from playground.compiler.derive.backward.loops import WHOLE
from playground.compiler.derive.backward.ownership import Ownership, find_ownership, without_atomics
from playground.compiler.derive.backward.preparing import prepared
from playground.compiler.derive.backward.shared_memory import rounded_up
from playground.compiler.errors import HistoryLimitError, KernelError
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel, Parameter
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import FLOATS, INT, Type

__all__ = ["GUESSED_TRIPS", "Backward", "Launch", "derive_backward"]

GUESSED_TRIPS = 256  # at first, for a loop whose length the data decide


class Launch(NamedTuple):
    kernel: GridKernel
    geometry: Geometry
    arguments: Arguments
    instance: str  # the printed kernel's name, with its template arguments


@functools.lru_cache(maxsize=64)
def derive_backward(
    kernel: GridKernel,
    wanted: frozenset[str],
    given: frozenset[str] | None = None,
    aliases: tuple[tuple[str, str], ...] = (),
) -> "Backward":
    """All names are those of pointer parameters.

    The contents of those `wanted` need a cotangent from before the launch, and those `given` have
    one after it; by default all do. The two of an alias get one array, known by the second name.
    """
    with limits.deep_stack(kernel.module.span):
        return Backward(kernel, wanted, given, dict(aliases))


class Backward:
    def __init__(
        self,
        forward: GridKernel,
        wanted: frozenset[str],
        given: frozenset[str] | None,
        aliases: Mapping[str, str],
    ) -> None:
        pointers = {each.name: each.memory for each in forward.parameters if each.memory}
        same = {pointers[name]: pointers[other] for name, other in aliases.items()}
        self.forward, self._plain = forward, prepared(forward.module, same)
        addresses = (address for _, address in accesses.accesses(self._plain.main))
        floats = {each.memory for each in addresses if each.type in FLOATS}
        floats |= {each for each in pointers.values() if each.format.scalar in FLOATS}
        wanted_memories, given_memories = (
            {pointers[aliases.get(name, name)] for name in names} & floats
            for names in (wanted, pointers if given is None else given)
        )
        self.derivation = derived(forward, self._plain, wanted_memories, given_memories)
        main, cotangents, layout, _ = self.derivation

        self.name = forward.name.partition("<")[0].split("::")[-1].strip() + "_backward"
        touched, written = accesses.touched(main), accesses.written(main)
        self._uniforms = {e for e in walk.expressions(main) if isinstance(e, tree.Uniform)}
        self._uniforms.update([layout.unit] * bool(layout.total.terms))
        used = {each.name for each in self._uniforms}
        self.reads = tuple(
            name for name, m in pointers.items() if m in touched or grid.is_null(m).name in used
        )
        self.overwrites = tuple(name for name, memory in pointers.items() if memory in written)
        own = {name: cotangents[m] for name, m in pointers.items() if cotangents.get(m) in touched}
        self.cotangents = {name: str(memory.format) for name, memory in own.items()}  # their dtypes
        self.cotangent_of = {memory.name: name for name, memory in own.items()}
        size = Parameter(layout.unit.name, "int", None, ((0, Format.INT32),), Format.INT32.size)
        self.parameters = (
            *map(_pointer_to, own.values()),
            *(p for p in forward.parameters if p.name in (self.reads if p.memory else used)),
            *[size] * (size.name in used),
        )
        self._kernel = functools.lru_cache(maxsize=16)(self._specialised)
        self._ownership = functools.lru_cache(maxsize=64)(self._owned)

    def run(
        self,
        execute: Callable[[Launch], object],
        geometry: Geometry,
        arguments: Arguments,
        cotangents: Mapping[str, NDArray[Any] | None],
    ) -> None:
        """Takes the forward launch. It changes the cotangents in place, and no other array."""
        estimates = self.derivation.history.values()
        may_retry = history.GUESS in walk.subexpressions(*estimates)
        arrays = [each for name in self.cotangents if (each := cotangents[name]) is not None]
        saved = [each.copy() for each in arrays if may_retry]
        trips = GUESSED_TRIPS
        while True:
            try:
                execute(self.launch(geometry, arguments, cotangents, trips))
            except KernelError as error:
                if history.FULL not in str(error):
                    raise
                if not may_retry or trips >= history.MOST_VALUES:
                    raise _past_the_limit(error) from None
            else:
                return
            trips *= 16
            for each, before in zip(arrays, saved, strict=True):
                each[...] = before

    def launch(
        self,
        geometry: Geometry,
        arguments: Arguments,
        cotangents: Mapping[str, NDArray[Any] | None],
        trips: int = GUESSED_TRIPS,
    ) -> Launch:
        layout, sizes = self.derivation.layout, dict(self._sizes(geometry, arguments))
        unit = rounded_up(geometry.shared_bytes)
        known: dict[str, Any] = {**arguments, layout.unit.name: (unit,)}
        known |= {own: cotangents[name] for own, name in self.cotangent_of.items()}
        known |= {name: known[name].copy() for name in self.overwrites if known[name] is not None}
        arrays = [known[each] for each in self.cotangent_of if known[each] is not None]
        is_apart = all(isinstance(each, np.ndarray) for each in arrays) and not any(
            itertools.starmap(np.may_share_memory, itertools.combinations(arrays, 2))
        )
        ownership = self._ownership(tuple(sizes.items())) if is_apart else Ownership()
        lengths = tuple(
            _capacity(history.value_of(each, sizes | {history.GUESS: trips}))
            for each in self.derivation.history.values()
        )
        shared_bytes = history.value_of(layout.total.expression(), {layout.unit: unit})
        return Launch(
            self._kernel(ownership, lengths),
            geometry._replace(shared_bytes=shared_bytes),
            {each.name: known[each.name] for each in self.parameters},
            f"{self.name}<{', '.join(map(str, lengths))}>" if lengths else self.name,
        )

    def _sizes(
        self, geometry: Geometry, arguments: Arguments
    ) -> Iterator[tuple[tree.Expression, int]]:
        yield from zip(
            grid.GRID_SIZE + grid.BLOCK_SIZE, geometry.grid + geometry.block, strict=True
        )
        for each in self.forward.parameters:
            for at, (_, format_) in enumerate(() if each.memory else each.fields):
                if format_.scalar in WHOLE and isinstance(numbers := arguments[each.name], tuple):
                    yield tree.Uniform(each.name, at, format_.scalar), int(numbers[at])

    def _owned(self, sizes: tuple[tuple[tree.Expression, int], ...]) -> Ownership:
        with limits.deep_stack(self._plain.span):
            loads, stores = find_ownership(self._plain.main, dict(sizes))
        active = frozenset(self.derivation.cotangents)
        return Ownership(loads & active, stores & active)

    def _specialised(self, ownership: Ownership, lengths: tuple[int, ...]) -> GridKernel:
        main, cotangents, layout, estimates = self.derivation
        main = without_atomics(main, ownership, cotangents)
        main = layout.placed(history.with_lengths(main, dict(zip(estimates, lengths, strict=True))))
        pointers = [each.memory for each in self.parameters if each.memory]
        memories = dict.fromkeys([*pointers, *(at.memory for _, at in accesses.accesses(main))])
        module = replace(self.module, main=main)
        return GridKernel(
            self.name, self.parameters, tuple(memories), module, self.forward.most_threads
        )

    @property
    def module(self) -> tree.Module:
        """For any launch. Its shared memories are not yet laid out, nor its stacks' lengths set."""
        used = {each.name for each in (*self._uniforms, *grid.GRID_SIZE, *grid.BLOCK_SIZE)}
        known = (*self._plain.uniforms, (self.derivation.layout.unit.name, Type(INT)))
        uniforms = tuple(each for each in known if each[0] in used)
        return replace(self._plain, uniforms=uniforms, main=self.derivation.main)


def _pointer_to(memory: Memory) -> Parameter:
    spelling = "double *" if memory.format == Format.FLOAT64 else "float *"
    return Parameter(memory.name, spelling, memory, ((0, memory.format),), memory.format.size)


def _capacity(estimate: int) -> int:
    """A power of two, so that few sizes need code of their own."""
    return min(1 << max(estimate - 1, 15).bit_length(), history.MOST_VALUES)


def _past_the_limit(error: KernelError) -> HistoryLimitError:
    return HistoryLimitError(
        f"the gradient needs more values of this loop than a thread may keep (at most "
        f"{history.MOST_VALUES:,}); give each thread fewer trips, or write a backward kernel",
        error.args[1],
    )
