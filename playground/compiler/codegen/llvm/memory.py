"""Reads and writes. No address outside a tensor is ever touched, whatever the indices are."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from playground.compiler.codegen.llvm.ir import BYTES, I1, I32, I64, Reg, mangled, type_text
from playground.compiler.codegen.llvm.lanes import (
    LaneValue,
    first_lane,
    register,
    spread_of,
)
from playground.compiler.codegen.llvm.protocol import CACHE_LINE
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.codegen.llvm.uniformity import runs_along_row
from playground.compiler.ir import tree
from playground.compiler.ir.interface import OutOfBounds, Shape
from playground.compiler.ir.symbolic import Size, greater, most

_PREFETCH_BYTES = 2048
_MOST_CHANNELS = 4


def is_outside(index: Reg, size: Reg | int) -> Reg:
    return index.function.compare("uge", index, size)


def clamped(index: Reg, size: Reg | int) -> Reg:
    intrinsic = index.function.intrinsic
    return intrinsic("smin", intrinsic("smax", index, 0), size - 1)


def _masked(name: str, address: Reg, kind: str, mask: Reg) -> Reg:
    vector = type_text(kind, mask.lanes)
    intrinsic = f"llvm.masked.{name}.{mangled(kind, mask.lanes)}.{mangled('ptr', address.lanes)}"
    pointer = f"{address.type} align {BYTES[kind]} {address.text}"
    call = f"call {vector} @{intrinsic}({pointer}, {mask}, {vector} zeroinitializer)"
    return address.function.value(call, kind, mask.lanes)


def load_masked(address: Reg, kind: str, mask: Reg) -> Reg:
    """Zero in the other lanes, whose memory is not touched."""
    return _masked("load", address, kind, mask)


def gather(base: Reg, kind: str, offsets: Reg) -> Reg:
    """The element at each offset."""
    addresses, every = base.at(kind, offsets), base.function.constant(I1, True, offsets.lanes)
    return addresses.load(kind) if offsets.lanes == 1 else _masked("gather", addresses, kind, every)


def apart(vector: Reg) -> Iterator[Reg]:
    """Each lane's value, by way of memory: that is quicker than taking it out of a register."""
    address = vector.function.slot(vector.kind, vector.lanes, vector).address
    for lane in range(vector.lanes):
        yield address.at(vector.kind, lane).load(vector.kind, volatile=True)


@contextmanager
def each_lane(mask: Reg, *vectors: Reg) -> Iterator[list[Reg]]:
    """Repeats what is emitted inside for each running lane, with the vectors' values there."""
    slots = [mask.function.slot(each.kind, mask.lanes, each) for each in vectors]
    with each_bit(mask.bits()) as lane:
        yield [slot.address.at(slot.kind, lane).load(slot.kind) for slot in slots]


@contextmanager
def each_bit(bits: Reg) -> Iterator[Reg]:
    """Repeats what is emitted inside with the number of each bit that is set."""
    left = bits.function.slot(bits.kind, start=bits)
    with bits.function.loop() as go_on_if:
        go_on_if(left.get().differs(0))
        yield lowest_bit(left.get())
        left.set(left.get() & (left.get() - 1))


def lowest_bit(bits: Reg) -> Reg:
    """Its number. Some bit must be set."""
    function = bits.function
    return function.call(f"llvm.cttz.{bits.kind}", bits.kind, 1, bits, function.constant(I1, True))


def prefetch(address: Reg, kind: str, count: int = 0) -> None:
    """Long arithmetic fills the processor's window, so it cannot run ahead to the next access."""
    _prefetch(address.at("i8", _PREFETCH_BYTES), (count or address.function.lanes) * BYTES[kind], 3)


def prefetch_for_later(address: Reg, kind: str, count: int) -> None:
    """Only as far as the second cache, which can wait for more lines at once than the first."""
    _prefetch(address, count * BYTES[kind], 2)


def _prefetch(address: Reg, size: int, nearness: int) -> None:
    for line in range(0, size, CACHE_LINE):
        at = address.at("i8", line)  # only a hint: it cannot fault
        address.function.emit(f"call void @llvm.prefetch.p0({at}, i32 0, i32 {nearness}, i32 1)")


def load_running(address: Reg, kind: str, is_partial: Reg | None, running: Reg) -> Reg:
    """One element per lane, of which only the last vector of a row may lack some."""
    if is_partial is None:
        return address.load(kind, running.lanes)
    result = address.function.slot(kind, running.lanes)
    address.function.either(
        is_partial,
        lambda: result.set(load_masked(address, kind, running)),
        lambda: result.set(address.load(kind, running.lanes)),
    )
    return result.get()


def store_running(address: Reg, value: Reg, is_partial: Reg, running: Reg) -> None:
    address.function.either(
        is_partial, lambda: store_masked(address, value, running), lambda: address.store(value)
    )


def store_result(address: Reg, value: Reg, streams: Reg | None) -> None:
    """A store past the caches saves reading the line first, but only of a whole line."""
    function, after = address.function, address.function.label()
    if streams and value.lanes * BYTES[value.kind] % CACHE_LINE == 0:
        is_aligned = (address.cast("ptrtoint", I64) & (CACHE_LINE - 1)).equals(0)
        with function.when(streams & is_aligned, then=after):
            _stream(address, value)
    prefetch(address, value.kind, count=value.lanes)
    address.store(value)
    function.jump(after)
    function.start(after)


def copy_result(address: Reg, source: Reg, size: Reg, streams: Reg) -> None:
    """Of `size` bytes, as `store_result` would store them."""
    address.function.call_own("copy", _copy_result, address, source, size, streams)


def _copy_result(address: Reg, source: Reg, size: Reg, streams: Reg) -> None:
    function = address.function

    def copy(start: Reg, end: Reg) -> None:
        places = f"{address.at('i8', start)}, {source.at('i8', start)}"
        with function.when(start < end):
            function.emit(f"call void @llvm.memcpy.p0.p0.i64({places}, {end - start}, i1 0)")

    to_line = function.intrinsic("smin", -address.cast("ptrtoint", I64) & (CACHE_LINE - 1), size)
    done = function.slot(I64, start=function.select(streams, to_line, size))
    copy(function.constant(I64, 0), done.get())
    with function.loop() as go_on_if:
        go_on_if(done.get() + CACHE_LINE <= size)
        line = source.at("i8", done.get()).load(I32, CACHE_LINE // BYTES[I32])
        _stream(address.at("i8", done.get()), line)
        done.set(done.get() + CACHE_LINE)
    copy(done.get(), size)


def _stream(address: Reg, value: Reg) -> None:
    address.function.emit(f"store {value}, {address}, align {CACHE_LINE}, !nontemporal !{{i32 1}}")


def store_masked(address: Reg, value: Reg, mask: Reg) -> None:
    intrinsic = f"llvm.masked.store.{mangled(value.kind, mask.lanes)}.p0"
    pointer = f"ptr align {BYTES[value.kind]} {address.text}"
    address.function.emit(f"call void @{intrinsic}({value}, {pointer}, {mask})")


def store_lanes(address: Reg, value: Reg, mask: Reg) -> None:
    value = value.splat(mask.lanes)
    address.store(value) if mask.constant else store_masked(address, value, mask)


def clear(address: Reg, size: Reg) -> None:
    address.function.emit(f"call void @llvm.memset.p0.i64({address}, i8 0, {size}, i1 0)")


def is_certain(access: tree.Read | tree.Element, mask: Reg) -> bool:
    """Whether every lane is in range: a proof covers only those that are running."""
    is_proved = access.in_range or (isinstance(access, tree.Read) and access.indices is None)
    return is_proved and bool(mask.constant)


class Region:
    """Elements in row-major order, to be reached by indices that may be out of range.

    With `items`, each lane has a region of its own, that many regions further on.
    """

    def __init__(
        self, base: Reg, kind: str, shape: Shape, reports: Reports, items: Reg | None = None
    ) -> None:
        self._items = items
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
        if self._items:
            terms.append(self._items * math.prod(self._shape))
        return functools.reduce(operator.add, terms or [self._function.constant(I32, 0)])

    def _clamped_offset(self, indices: Sequence[Reg]) -> Reg:
        return self._offset([clamped(i, n) for i, n in zip(indices, self._shape, strict=False)])

    def _outside(self, indices: Sequence[Reg]) -> Reg:
        tests = [is_outside(i, n) for i, n in zip(indices, self._shape, strict=False)]
        return functools.reduce(operator.or_, tests or [self._function.constant(I1, False)])

    def _runs_along_row(self, indices: Sequence[LaneValue]) -> bool:
        return not self._items and runs_along_row([spread_of(each) for each in indices])

    def _channel(self, indices: Sequence[LaneValue]) -> tuple[Reg, int] | None:
        """For one channel of neighbouring pixels: where the first pixel starts, and which."""
        if (
            len(indices) < 2
            or isinstance(self._shape[-1], Size)
            or self._shape[-1] > _MOST_CHANNELS
        ):
            return None
        *pixel, channel = map(first_lane, indices)
        if channel.constant is None or not self._runs_along_row(indices[:-1]):
            return None
        return self._base.at(self._kind, self._offset(pixel)), int(channel.constant)

    def _is_at_edge(self, starts: Sequence[Reg]) -> Reg:
        """Whether a whole vector from these indices on would leave the row."""
        room = greater(self._shape[-1] - self._function.lanes + 1, 0)
        return self._outside(starts[:-1]) | is_outside(starts[-1], room)

    def _fail_where_empty(
        self, access: tree.Access, indices: Sequence[Reg], policy: OutOfBounds, mask: Reg
    ) -> None:
        if policy != "zero":
            self._reports.fail_if(mask, access, indices)


class Writer(Region):
    def write(self, indices: Sequence[LaneValue], value: Reg, mask: Reg) -> None:
        """The running lanes' indices must be in range, and all different."""
        value = value.splat(mask.lanes)
        if mask.lanes == 1 or self._runs_along_row(indices):
            address = self._base.at(self._kind, self._offset([first_lane(i) for i in indices]))
            store_lanes(address, value, mask)
            return
        offsets = self._offset([register(each) for each in indices]).splat(mask.lanes)
        with each_lane(mask, offsets, value) as (offset, one):
            self._base.at(self._kind, offset).store(one)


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
        if is_certain(access, mask):
            return self._unchecked(indices)
        if self._runs_along_row(indices):
            return self._along_row(access, indices, "zero" if access.in_range else policy, mask)
        registers = [register(index) for index in indices]
        return self._anywhere(access, registers, "clamp" if access.in_range else policy, mask)

    def checked(
        self,
        access: tree.Read,
        indices: Sequence[Reg],
        policy: OutOfBounds,
        mask: Reg,
        load: Callable[[Reg], Reg],
    ) -> Reg:
        """`load` gives the elements of the lanes of a mask, which are in range."""
        function, outside = self._function, self._outside(indices)
        if policy == "raise":
            self._reports.fail_if(mask & outside, access, indices)
            return load(mask)
        if policy == "zero":
            return function.select(outside, 0, load(mask & ~outside))
        result = function.slot(self._kind, mask.lanes)
        function.either(
            (mask & outside).any(),
            lambda: result.set(self._anywhere(access, indices, policy, mask)),
            lambda: result.set(load(mask)),
        )
        return result.get()

    def _unchecked(self, indices: Sequence[LaneValue]) -> Reg:
        kind, lanes = self._kind, self._function.lanes
        if self._runs_along_row(indices):
            starts = [first_lane(each) for each in indices]
            return self._base.at(kind, self._offset(starts)).load(kind, lanes)
        if found := self._channel(indices):
            (start, channel), count = found, lanes * self._shape[-1]
            return start.load(kind, count).shuffled(range(channel, count, self._shape[-1]))
        return gather(self._base, kind, self._offset([register(each) for each in indices]))

    def _anywhere(
        self, access: tree.Access, indices: Sequence[Reg], policy: OutOfBounds, mask: Reg
    ) -> Reg:
        if policy == "raise":
            self._reports.fail_if(mask & self._outside(indices), access, indices)
        value = gather(self._base, self._kind, self._clamped_offset(indices))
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
            value = load_masked(row.at(kind, starts[-1]), kind, ~missing)
            if policy == "clamp":
                ends = row.load(kind), row.at(kind, length - 1).load(kind)
                value = function.select(missing, function.select(columns < 0, *ends), value)
            result.set(value)

        def inside() -> None:
            result.set(self._base.at(kind, self._offset(starts)).load(kind, function.lanes))

        if most(length) < function.lanes:
            at_the_edge()
        else:
            function.either(self._is_at_edge(starts), at_the_edge, inside)
        return result.get()
