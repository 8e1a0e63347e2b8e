"""Reads and writes. No address outside a tensor is ever touched, whatever the indices are."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playground.backends.cpu.ir import BYTES, I1, I32, Reg, mangled, type_text
from playground.backends.cpu.lanes import (
    Consecutive,
    LaneValue,
    first_lane,
    register,
    spread_of,
)
from playground.backends.cpu.reports import Reports
from playground.backends.cpu.spread import UNIFORM
from playground.language import tree
from playground.language.interface import OutOfBounds, Shape

_CACHE_LINE = 64
_PREFETCH_BYTES = 2048


def is_outside(index: Reg, size: int) -> Reg:
    return index.function.compare("uge", index, size)


def clamped(index: Reg, size: int) -> Reg:
    intrinsic = index.function.intrinsic
    return intrinsic("smin", intrinsic("smax", index, 0), size - 1)


def _masked(name: str, address: Reg, kind: str, mask: Reg) -> Reg:
    vector = type_text(kind, mask.lanes)
    intrinsic = f"llvm.masked.{name}.{mangled(kind, mask.lanes)}.{mangled('ptr', address.lanes)}"
    pointer = f"{address.type} align {BYTES[kind]} {address.text}"
    call = f"call {vector} @{intrinsic}({pointer}, {mask}, {vector} zeroinitializer)"
    return address.function.value(call, kind, mask.lanes)


def gather(addresses: Reg, kind: str) -> Reg:
    return _masked("gather", addresses, kind, addresses.function.constant(I1, 1, addresses.lanes))


@contextmanager
def each_lane(mask: Reg, *vectors: Reg) -> Iterator[list[Reg]]:
    """Repeats what is emitted inside for each running lane, with the vectors' values there."""
    function, bits = mask.function, f"i{mask.lanes}"
    slots = [function.slot(each.kind, mask.lanes, each) for each in vectors]
    left = function.slot(bits, start=mask.cast_whole(bits))
    with function.loop() as go_on_if:
        go_on_if(left.get().differs(0))
        lane = function.call(f"llvm.cttz.{bits}", bits, 1, left.get(), function.constant(I1, True))
        yield [slot.address.at(slot.kind, lane).load(slot.kind) for slot in slots]
        left.set(left.get() & (left.get() - 1))


def _prefetch(address: Reg, kind: str) -> None:
    """Long arithmetic fills the processor's window, so it cannot run ahead to the next access."""
    for line in range(0, address.function.lanes * BYTES[kind], _CACHE_LINE):
        ahead = address.at("i8", _PREFETCH_BYTES + line)  # only a hint: it cannot fault
        address.function.emit(f"call void @llvm.prefetch.p0({ahead}, i32 0, i32 3, i32 1)")


def load_running(address: Reg, kind: str, is_partial: Reg, running: Reg) -> Reg:
    """One element per lane, of which only the last vector of a row may lack some."""
    _prefetch(address, kind)
    result = address.function.slot(kind, running.lanes)
    address.function.either(
        is_partial,
        lambda: result.set(_masked("load", address, kind, running)),
        lambda: result.set(address.load(kind, running.lanes)),
    )
    return result.get()


def store_running(address: Reg, value: Reg, is_partial: Reg, running: Reg) -> None:
    _prefetch(address, value.kind)
    intrinsic = f"llvm.masked.store.{mangled(value.kind, running.lanes)}.p0"
    pointer = f"ptr align {BYTES[value.kind]} {address.text}"
    address.function.either(
        is_partial,
        lambda: address.function.emit(f"call void @{intrinsic}({value}, {pointer}, {running})"),
        lambda: address.store(value),
    )


class Region:
    """Elements in row-major order, to be reached by indices that may be out of range."""

    def __init__(self, base: Reg, kind: str, shape: Shape, reports: Reports) -> None:
        self._function = base.function
        self._base = base
        self._kind = kind
        self._shape = shape
        self._reports = reports

    def _offset(self, indices: Sequence[Reg]) -> Reg:
        strides = [math.prod(self._shape[axis + 1 :]) for axis in range(len(indices))]
        terms = [
            i if stride == 1 else i * stride for i, stride in zip(indices, strides, strict=True)
        ]
        return functools.reduce(operator.add, terms or [self._function.constant(I32, 0)])

    def _clamped_offset(self, indices: Sequence[Reg]) -> Reg:
        return self._offset([clamped(i, n) for i, n in zip(indices, self._shape, strict=False)])

    def _outside(self, indices: Sequence[Reg]) -> Reg:
        tests = [is_outside(i, n) for i, n in zip(indices, self._shape, strict=False)]
        return functools.reduce(operator.or_, tests or [self._function.constant(I1, False)])

    def _runs_along_row(self, indices: Sequence[LaneValue]) -> bool:
        *leading, last = indices
        return isinstance(last, Consecutive) and all(spread_of(i) == UNIFORM for i in leading)

    def _is_at_edge(self, starts: Sequence[Reg]) -> Reg:
        """Whether a whole vector from these indices on would leave the row."""
        room = max(self._shape[-1] - self._function.lanes + 1, 0)
        return self._outside(starts[:-1]) | is_outside(starts[-1], room)

    def _fail_where_empty(
        self, access: tree.Access, indices: Sequence[Reg], policy: OutOfBounds, mask: Reg
    ) -> None:
        if policy != "zero":
            self._reports.fail_if(mask, access, indices)


class Reader(Region):
    def read(
        self,
        access: tree.Read | tree.Element,
        indices: Sequence[LaneValue],
        policy: OutOfBounds,
        mask: Reg,
    ) -> Reg:
        """A scalar if every index is one, and else a vector."""
        if 0 in self._shape:
            registers = [register(index) for index in indices]
            self._fail_where_empty(access, registers, policy, mask)
            return self._function.constant(self._kind, 0, max(each.lanes for each in registers))
        if not indices:
            return self._base.load(self._kind)
        if self._runs_along_row(indices):
            return self._along_row(access, indices, "zero" if access.in_range else policy, mask)
        registers = [register(index) for index in indices]
        return self._anywhere(access, registers, "clamp" if access.in_range else policy, mask)

    def _anywhere(
        self, access: tree.Access, indices: Sequence[Reg], policy: OutOfBounds, mask: Reg
    ) -> Reg:
        if policy == "raise":
            self._reports.fail_if(mask & self._outside(indices), access, indices)
        address = self._base.at(self._kind, self._clamped_offset(indices))
        value = address.load(self._kind) if address.lanes == 1 else gather(address, self._kind)
        return (
            self._function.select(self._outside(indices), 0, value) if policy == "zero" else value
        )

    def _along_row(
        self, access: tree.Access, indices: Sequence[LaneValue], policy: OutOfBounds, mask: Reg
    ) -> Reg:
        """A plain load where the whole vector is inside the row, whichever lanes are running."""
        function, kind, length = self._function, self._kind, self._shape[-1]
        result, starts = function.slot(kind, function.lanes), [first_lane(i) for i in indices]

        def at_the_edge() -> None:
            columns = register(indices[-1])
            every = [*starts[:-1], columns]
            if policy == "raise":
                self._reports.fail_if(mask & self._outside(every), access, every)
            row = self._base.at(kind, self._clamped_offset(starts[:-1]))
            missing = is_outside(columns, length) if policy == "clamp" else self._outside(every)
            value = _masked("load", row.at(kind, starts[-1]), kind, ~missing)
            if policy == "clamp":
                ends = row.load(kind), row.at(kind, length - 1).load(kind)
                value = function.select(missing, function.select(columns < 0, *ends), value)
            result.set(value)

        def inside() -> None:
            result.set(self._base.at(kind, self._offset(starts)).load(kind, function.lanes))

        if length < function.lanes:
            at_the_edge()
        else:
            function.either(self._is_at_edge(starts), at_the_edge, inside)
        return result.get()
