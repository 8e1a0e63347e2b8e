"""Reads and writes. No address outside a tensor is ever touched, whatever the indices are."""

import functools
import math
import operator
from collections.abc import Sequence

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


class Reader:
    """Reads one input by its indices."""

    def __init__(self, base: Reg, kind: str, shape: Shape, reports: Reports) -> None:
        self._function = base.function
        self._base = base
        self._kind = kind
        self._shape = shape
        self._reports = reports

    def read(
        self, access: tree.Read, indices: Sequence[LaneValue], policy: OutOfBounds, mask: Reg
    ) -> Reg:
        """A scalar if every index is one, and else a vector."""
        if 0 in self._shape:
            registers = [register(index) for index in indices]
            if policy != "zero":
                self._reports.fail_if(mask, access, registers)
            return self._function.constant(self._kind, 0, max(each.lanes for each in registers))
        if not indices:
            return self._base.load(self._kind)
        *leading, last = indices
        if isinstance(last, Consecutive) and all(spread_of(each) == UNIFORM for each in leading):
            return self._along_row(
                access, [first_lane(each) for each in leading], last, policy, mask
            )
        return self._anywhere(access, [register(index) for index in indices], policy, mask)

    def _offset(self, indices: Sequence[Reg]) -> Reg:
        strides = [math.prod(self._shape[axis + 1 :]) for axis in range(len(indices))]
        terms = [
            i if stride == 1 else i * stride for i, stride in zip(indices, strides, strict=True)
        ]
        return functools.reduce(operator.add, terms, self._function.constant(I32, 0))

    def _clamped_offset(self, indices: Sequence[Reg]) -> Reg:
        return self._offset([clamped(i, n) for i, n in zip(indices, self._shape, strict=False)])

    def _outside(self, indices: Sequence[Reg]) -> Reg:
        tests = [is_outside(i, n) for i, n in zip(indices, self._shape, strict=False)]
        return functools.reduce(operator.or_, tests, self._function.constant(I1, False))

    def _anywhere(
        self, access: tree.Read, indices: Sequence[Reg], policy: OutOfBounds, mask: Reg
    ) -> Reg:
        if policy == "raise":
            self._reports.fail_if(mask & self._outside(indices), access, indices)
        address = self._base.at(self._kind, self._clamped_offset(indices))
        if address.lanes == 1:
            value = address.load(self._kind)
        else:
            value = _masked(
                "gather", address, self._kind, self._function.constant(I1, 1, mask.lanes)
            )
        return (
            self._function.select(self._outside(indices), 0, value) if policy == "zero" else value
        )

    def _along_row(
        self,
        access: tree.Read,
        leading: Sequence[Reg],
        last: Consecutive,
        policy: OutOfBounds,
        mask: Reg,
    ) -> Reg:
        """A plain load where the whole vector is inside the row, whichever lanes are running."""
        function, kind, length = self._function, self._kind, self._shape[-1]
        result = function.slot(kind, mask.lanes)

        def at_the_edge() -> None:
            columns = register(last)
            indices = [*leading, columns]
            if policy == "raise":
                self._reports.fail_if(mask & self._outside(indices), access, indices)
            row = self._base.at(kind, self._clamped_offset(leading))
            missing = is_outside(columns, length) if policy == "clamp" else self._outside(indices)
            value = _masked("load", row.at(kind, last.first), kind, ~missing)
            if policy == "clamp":
                ends = row.load(kind), row.at(kind, length - 1).load(kind)
                value = function.select(missing, function.select(columns < 0, *ends), value)
            result.set(value)

        def inside() -> None:
            result.set(
                self._base.at(kind, self._offset([*leading, last.first])).load(kind, mask.lanes)
            )

        if length < mask.lanes:
            at_the_edge()
        else:
            is_edge = self._outside(leading) | is_outside(last.first, length - mask.lanes + 1)
            function.either(is_edge, at_the_edge, inside)
        return result.get()
