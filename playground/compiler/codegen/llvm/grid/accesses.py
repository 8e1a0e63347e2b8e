"""Loads, stores and atomics. No address outside a memory is touched, whatever the indices are.

Where the lanes' indices follow a pattern, one comparison shows that all are in range, and a few
plain vectors reach them. So too where they turn out consecutive. The rest is left to `routines`.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.grid import formats, routines
from playground.compiler.codegen.llvm.grid.faults import GridReports
from playground.compiler.codegen.llvm.grid.masks import bits_of, highest_bit, in_lane
from playground.compiler.codegen.llvm.grid.patterns import Pattern
from playground.compiler.codegen.llvm.ir import BYTES, I32, Function, Reg, Slot
from playground.compiler.codegen.llvm.lanes import LaneValue, Patterned, first_lane, register
from playground.compiler.ir import tree

MARGIN = 4096  # bytes on each side of shared memory, which lanes that are not running may read
_MOST_WINDOWS = 4


@dataclass(frozen=True)
class Region:
    """Where a `Memory` is."""

    base: Reg
    size: Reg  # in the source's bytes
    stretch: int
    is_contended: bool  # whether other threads of the process may update it meanwhile


class Memories:
    def __init__(
        self, function: Function, regions: Mapping[str, Region], reports: GridReports
    ) -> None:
        self.function, self.regions, self.reports = function, regions, reports
        self._cells: dict[tuple[str, str], Slot] = {}

    def cell(self, role: str, value: Reg) -> Slot:
        """Holds a vector for a routine."""
        if (role, value.kind) not in self._cells:
            self._cells[role, value.kind] = self.function.slot(value.kind, self.function.lanes)
        self._cells[role, value.kind].set(value)
        return self._cells[role, value.kind]


class Access:
    """By the lanes of a mask, of which at least one is running."""

    def __init__(
        self,
        memories: Memories,
        address: tree.Address,
        index: LaneValue,
        pattern: Pattern | None,
        mask: Reg,
    ) -> None:
        self._memories, self._function, self._reports = (
            memories,
            memories.function,
            memories.reports,
        )
        self._address, self._index, self._mask = address, index, mask
        self._region = region = memories.regions[address.memory.name]
        self._kind = formats.stored_kind(address.format, region.stretch)
        self._scale = address.format.size * region.stretch // BYTES[self._kind]
        self._is_uniform = isinstance(index, Reg) and index.lanes == 1
        self._check_alignment(pattern)

    def load(self, kind: str) -> Reg:
        function, stored = self._function, self._kind
        if self._is_uniform:
            return formats.decoded(self._only_place().load(stored), self._address.format, kind)
        result = function.slot(stored, function.lanes)
        self._in_windows(
            lambda start, offsets: result.set(_load(start, stored, offsets)),
            lambda: result.set(self._call("load", function.constant(stored, 0)).get()),
        )
        return formats.decoded(result.get(), self._address.format, kind)

    def store(self, value: Reg) -> None:
        """Of several lanes with one index, the highest wins."""
        value = formats.encoded(value, self._address.format, self._kind)
        if self._is_uniform:
            last = value if value.lanes == 1 else in_lane(value, highest_bit(bits_of(self._mask)))
            self._only_place().store(last)
        elif self._are_distinct() or isinstance(self._index, Reg):
            self._write("store", value)
        else:
            self._call("store", value)

    def add(self, value: Reg) -> None:
        """An atomic addition whose old value is not wanted."""
        if self._region.is_contended or value.kind != self._kind:
            if self._is_uniform and value.kind == self._kind:
                value, bits = routines.total(value, self._mask), bits_of(self._mask)
                self._update("add", [value], bits & -bits)
            else:
                self.update("add", [value])
        elif self._is_uniform:
            place = self._only_place()
            place.store(place.load(self._kind) + routines.total(value, self._mask))
        else:
            self._write("add", value)

    def update(self, operation: str, operands: Sequence[Reg]) -> Reg:
        value = operands[0]
        if operation != "exch" or self._region.is_contended or value.kind != self._kind:
            return self._update(operation, operands, bits_of(self._mask))
        if not self._are_distinct():
            return self._call("exch", value).get()
        old = self.load(value.kind)
        self.store(value)
        return old

    def _are_distinct(self) -> bool:
        index = self._index
        return isinstance(index, Patterned) and len(set(index.offsets)) == len(index.offsets)

    def _update(self, operation: str, operands: Sequence[Reg], bits: Reg) -> Reg:
        region, cell = self._region, self._memories.cell
        values, others = cell("values", operands[0]), cell("others", operands[-1])
        fixed = operation, self._address.format, region.stretch, values.kind, region.is_contended
        arguments = values.address, others.address, *self._arguments(bits)
        self._function.call_library(routines.update_lanes, *fixed, *arguments)
        return values.get()

    def _write(self, verb: str, value: Reg) -> None:
        self._in_windows(
            lambda start, offsets: _write(
                verb, start, value.splat(self._mask.lanes), self._mask, offsets
            ),
            lambda: self._call(verb, value),
        )

    def _count(self) -> Reg:
        """Of its elements that an int can reach."""
        size, shift = self._region.size, self._address.format.size.bit_length() - 1
        if size.constant is not None:
            return self._function.constant(I32, min(int(size.constant) >> shift, 2**31 - 1))
        return self._function.intrinsic("smin", size >> shift, 2**31 - 1).resized(I32)

    def _check_alignment(self, pattern: Pattern | None) -> None:
        address, width = self._address, self._address.width
        if address.part or width == 1:
            return
        is_alike = pattern is not None and not any(each % width for each in pattern.offsets)
        if pattern and is_alike and pattern.alignment % width == 0:
            return
        index = register(self._index)
        rest = self._function.binary("urem", first_lane(self._index) if is_alike else index, width)
        self._reports.fail_where(rest.differs(0), self._mask, address, index)

    def _only_place(self) -> Reg:
        index = first_lane(self._index)
        if not self._address.in_range:
            outside = memory.is_outside(index, self._count())
            self._reports.fail_where(outside, self._mask, self._address, index)
        return self._region.base.at(f"[{self._scale} x {self._kind}]", index)

    def _in_windows(
        self, quickly: Callable[[Reg, Sequence[int]], object], otherwise: Callable[[], object]
    ) -> None:
        """`quickly` is given the lowest lane's address, and each lane's offset from it."""
        index, function = self._index, self._function
        if self._scale > 1:
            otherwise()
            return
        if not isinstance(index, Patterned):
            self._if_consecutive(register(index), quickly, otherwise)
            return
        lowest = min(index.offsets)
        offsets = [each - lowest for each in index.offsets]
        windows = _windows(offsets)
        if len(windows) > _MOST_WINDOWS or (reach := windows[-1].stop) >= 2**30:
            otherwise()
            return
        start = index.first + lowest
        address = self._region.base.at(self._kind, start)
        has_margin = self._address.memory.space == "shared" and reach * BYTES[self._kind] <= MARGIN
        if self._address.in_range and has_margin and self._address.memory.size:
            quickly(address, offsets)
        else:
            room = function.intrinsic("smax", self._count() - (reach - 1), 0)
            function.either(
                memory.is_outside(start, room), otherwise, lambda: quickly(address, offsets)
            )

    def _if_consecutive(
        self,
        index: Reg,
        quickly: Callable[[Reg, Sequence[int]], object],
        otherwise: Callable[[], object],
    ) -> None:
        """Indices that cannot be proved so often are, as with `i % n`."""
        function, lanes = self._function, index.lanes
        origins = index - function.lane_numbers()
        start = in_lane(origins, function.constant(I32, 0))
        room = function.intrinsic("smax", self._count() - (lanes - 1), 0)
        is_other = bits_of(origins.differs(start)).differs(0) | memory.is_outside(start, room)
        address = self._region.base.at(self._kind, start)
        function.either(is_other, otherwise, lambda: quickly(address, range(lanes)))

    def _call(self, verb: str, value: Reg) -> Slot:
        values, arguments = (
            self._memories.cell("values", value),
            self._arguments(bits_of(self._mask)),
        )
        fixed = verb, self._kind, self._scale
        self._function.call_library(routines.access_lanes, *fixed, values.address, *arguments)
        return values

    def _arguments(self, bits: Reg) -> tuple[Reg, ...]:
        indices = self._memories.cell("indices", register(self._index))
        reporter = self._reports.reporter(self._reports.site(self._address))
        return self._region.base, self._count(), indices.address, bits, *reporter


def _windows(offsets: Sequence[int]) -> list[range]:
    """Ranges that cover them. Each is a power of two long, and no longer than a vector."""
    windows, left = [], sorted(set(offsets))
    while left:
        inside = [each for each in left if each < left[0] + len(offsets)]
        windows.append(range(left[0], left[0] + 2 ** (inside[-1] - left[0]).bit_length()))
        left = left[len(inside) :]
    return windows


def _permuted(vector: Reg, positions: Sequence[int]) -> Reg:
    return vector if list(positions) == list(range(vector.lanes)) else vector.shuffled(positions)


def _load(start: Reg, kind: str, offsets: Sequence[int]) -> Reg:
    lanes, result = len(offsets), None
    for window in _windows(offsets):
        part = start.at(kind, window.start).load(kind, len(window))
        positions = [each - window.start if each in window else 0 for each in offsets]
        part = part.splat(lanes) if part.lanes == 1 else _permuted(part, positions)
        chosen = [lane + lanes * (each in window) for lane, each in enumerate(offsets)]
        result = result.shuffled(chosen, part) if result else part
    assert result
    return result


def _write(verb: str, start: Reg, value: Reg, mask: Reg, offsets: Sequence[int]) -> None:
    """Lanes that share an offset are first added up, in pairs, into the lowest of them."""
    function, lanes, running = start.function, len(offsets), mask.wide()
    sharing = defaultdict[int, list[int]](list)
    for lane, offset in enumerate(offsets):
        sharing[offset].append(lane)
    if len(sharing) < lanes:
        value = function.select(mask, value, 0)
    while partners := {
        a: b for e in sharing.values() for a, b in zip(e, e[-(-len(e) // 2) :], strict=False)
    }:
        positions = [partners.get(lane, lanes) for lane in range(lanes)]
        value, running = value + value.shuffled(positions), running | running.shuffled(positions)
        for each in sharing.values():
            del each[-(-len(each) // 2) :]
    for window in _windows(offsets):
        positions = [sharing[each][0] if each in sharing else lanes for each in window]
        place, part = start.at(value.kind, window.start), _permuted(value, positions)
        if verb == "add":
            part = place.load(value.kind, part.lanes) + part
        if mask.constant and lanes not in positions:
            place.store(part)
        elif part.lanes > 1:
            memory.store_masked(place, part, _permuted(running, positions) < 0)
        else:
            with function.when(running.shuffled(positions) < 0):
                place.store(part)
