"""The tables of one checked launch, and what they say afterwards."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits
from playground.compiler.errors import HazardError
from playground.compiler.ir import grid_faults
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.ir.grid_faults import Thread, Touch
from playground.compiler.ir.grid_memory import stretch_of
from playground.compiler.ir.memory import Memory
from playground.compiler.passes.hazards import checks, ordering
from playground.compiler.passes.hazards.checks import Aliases, CheckedKernel, Scope, table_name
from playground.compiler.passes.hazards.ordering import MOST_THREADS, THREAD_BITS
from playground.compiler.passes.hazards.screening import CLAIMS, OWNER
from playground.compiler.passes.instrumenting import changed_memories

_ROLES = (OWNER, checks.WRITE, checks.TWIN, *(e for pair in checks.PAIRS.values() for e in pair))
_SIZES = {
    ordering.BLOCK_SHIFT: 1,
    checks.RACES: 3 * MOST_THREADS,
    checks.UNWRITTEN: 2 * MOST_THREADS,
    checks.TWINS: checks.TWINS_SIZE,
}


class Writers(NamedTuple):
    """Who last wrote each element of an array, in its shape; -1 where none did.

    Of several atomics that nothing orders, it is one.
    """

    block: NDArray[np.int64]
    thread: NDArray[np.int64]


class _Extent(NamedTuple):
    start: int  # in the source's bytes, from anywhere
    end: int


def _arrays(kernel: GridKernel, arguments: Arguments) -> dict[Memory, NDArray[Any]]:
    given = ((each.memory, arguments.get(each.name)) for each in kernel.parameters)
    return {memory: array for memory, array in given if memory and isinstance(array, np.ndarray)}


def scope_of(kernel: GridKernel, geometry: Geometry, arguments: Arguments) -> Scope:
    room = 1 << max(geometry.shared_bytes - 1, 0).bit_length()  # so that few sizes need new code
    return Scope(_watched(kernel, arguments), math.prod(geometry.block), room)


def _watched(kernel: GridKernel, arguments: Arguments) -> tuple[Aliases, ...]:
    """All shared memory, and the global memory that the kernel changes under any name."""
    arrays, groups, end = _arrays(kernel, arguments), list[list[Memory]](), 0
    for memory, array in sorted(arrays.items(), key=lambda item: item[1].ctypes.data):
        if array.ctypes.data >= end:
            groups.append([])
        groups[-1].append(memory)
        end = max(end, array.ctypes.data + array.nbytes)
    groups += [[each] for each in kernel.memories if each not in arrays]
    changed, watched = changed_memories(kernel), []
    for group in groups:
        if group[0].space != "shared" and changed.isdisjoint(group):
            continue
        if any(arrays[each].size > limits.CHECKED_ELEMENTS for each in group if each in arrays):
            limit = f"the limit of {limits.CHECKED_ELEMENTS:,} elements"
            warnings.warn(
                f"{group[0].name} is not checked for races: it is past {limit}", stacklevel=2
            )
        else:
            watched.append(tuple(sorted(group, key=kernel.memories.index)))
    return tuple(sorted(watched, key=lambda group: kernel.memories.index(group[0])))


class Shadow:
    def __init__(self, checked: CheckedKernel, geometry: Geometry, arguments: Arguments) -> None:
        self._checked, self._geometry = checked, geometry
        self._arrays = _arrays(checked.kernel, arguments)
        self._used = {each.name for each in checked.kernel.parameters}
        self._tables = {
            n: np.zeros(size, np.int64) for n, size in _SIZES.items() if n in self._used
        }
        self._shift = max(62 - math.prod(geometry.grid).bit_length(), 0)
        self._tables[ordering.BLOCK_SHIFT][0] = self._shift
        if CLAIMS in self._used:
            self._tables[CLAIMS] = np.zeros(math.prod(geometry.grid + geometry.block), np.int32)
        self._owners: list[NDArray[Any]] = []
        self._offsets: dict[Memory, int] = {}  # in bytes, from the first of its aliases
        for group, granule in checked.granules.items():
            self._add_records(group, granule)
        self.arguments: Arguments = {**arguments, **self._tables}

    def _extent(self, memory: Memory) -> _Extent:
        if (array := self._arrays.get(memory)) is not None:
            stretch = stretch_of(memory, array)
            start = array.ctypes.data // stretch
            return _Extent(start, start + array.nbytes // stretch)
        return _Extent(0, memory.size or 0)

    def _add_records(self, group: Aliases, granule: int) -> None:
        extents = {each: self._extent(each) for each in group}
        start, end = min(e.start for e in extents.values()), max(e.end for e in extents.values())
        self._offsets |= {each: extent.start - start for each, extent in extents.items()}
        for role in _ROLES:
            if users := [each for each in group if table_name(each, role) in self._used]:
                dtype = np.int32 if role == OWNER else np.int64
                records = np.zeros((end - start) // granule + 1, dtype)
                if role == OWNER:
                    self._owners.append(records)
                for each in users:
                    self._tables[table_name(each, role)] = records[self._offsets[each] // granule :]

    def has_double_claims(self) -> bool:
        """After screening."""
        return bool(self._tables[CLAIMS].sum() != sum(map(np.count_nonzero, self._owners)))

    def hazard(self) -> HazardError | None:
        race, unwritten = self._first(checks.RACES), self._first(checks.UNWRITTEN)
        if race and not (unwritten and unwritten[0] >> self._shift < race[0] >> self._shift):
            own, index, rival = race
            touch, other = self._touch(own, index), self._touch(rival, 0)
            offset = index * touch.address.format.size + self._offsets[touch.address.memory]
            offset = max(offset - self._offsets[other.address.memory], 0)
            return grid_faults.race(other._replace(at=offset // other.address.format.size), touch)
        return grid_faults.unwritten(self._touch(*unwritten)) if unwritten else None

    def _first(self, name: str) -> list[int]:
        """The report with the earliest record, if there is one."""
        if name not in self._tables or not self._tables[name].any():
            return []
        reports = self._tables[name].reshape(-1, MOST_THREADS).T
        first: list[int] = min(reports[reports[:, 0] != 0].tolist())
        return first

    def _parts(self, record: Any) -> tuple[Any, Any, Any]:
        """Its block, thread and site."""
        site = (record >> THREAD_BITS) % 2**self._checked.site_bits
        return (record >> self._shift) - 1, record % MOST_THREADS, site

    def _touch(self, record: int, index: int) -> Touch:
        block, thread, number = self._parts(record)
        site = self._checked.sites[number]
        return Touch(Thread(self._geometry, block, thread), site.verb, site.address, index)

    def writers(self, memory: Memory) -> Writers:
        """Of an argument that is not null."""
        array = self._arrays[memory]
        records = np.zeros(array.size, np.int64)
        starts = np.arange(array.size) * (array.itemsize // stretch_of(memory, array))
        for group, granule in self._checked.granules.items():
            for role in (checks.WRITE, *checks.PAIRS["atomically updates"]):
                if memory in group and table_name(memory, role) in self._tables:
                    table = self._tables[table_name(memory, role)]
                    np.maximum(records, table[starts // granule], out=records)
        block, thread, _ = self._parts(records.reshape(array.shape))
        return Writers(block, np.where(block < 0, -1, thread))
