"""Code for expressions."""

import math
from collections.abc import Callable, Sequence
from typing import cast

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.addressing import Addressing, TensorAccess
from playground.compiler.codegen.llvm.frame import Frame
from playground.compiler.codegen.llvm.ir import BYTES, I1, I32, I64, Reg
from playground.compiler.codegen.llvm.lanes import (
    Consecutive,
    LaneValue,
    first_lane,
    register,
    spread_of,
)
from playground.compiler.codegen.llvm.layout import Vector
from playground.compiler.codegen.llvm.open_windows import OpenWindow, ReadWindow, WriteWindow
from playground.compiler.codegen.llvm.protocol import CACHE_LINE
from playground.compiler.codegen.llvm.uniformity import (
    CONSECUTIVE,
    UNIFORM,
    stays_consecutive,
)
from playground.compiler.codegen.llvm.windows import Window
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import OutOfBounds
from playground.compiler.ir.symbolic import most, most_elements

# The processor's own prefetcher keeps within a page, so it hardly follows a loop of longer leaps.
_LONG_LEAP, _TRIPS_AHEAD = 2**8, 8
_BEYOND_THE_CACHE = 2**18  # elements


class Values:
    """`mask` has the lanes that are running. Without a `vector`, the code runs once for a row."""

    def __init__(
        self,
        frame: Frame,
        addressing: Addressing,
        coordinates: Sequence[LaneValue],
        mask: Reg,
        vector: Vector | None,
    ) -> None:
        self._frame = frame
        self._function = frame.function
        self._interface = frame.interface
        self._coordinates = coordinates
        self._vector = vector
        self._prefetched = set[str]()
        self.addressing, self.spreads = addressing, addressing.spreads
        self.windows: list[OpenWindow] = []
        self.mask = mask

    def of(self, expression: tree.Expression) -> LaneValue:
        frame = self._frame
        match expression:
            case tree.Variable() if expression in frame.locals:
                value = frame.locals[expression].slot.get()
                return Consecutive(value) if self.spreads.of(expression) == CONSECUTIVE else value
            case tree.Variable() | tree.Uniform():
                return frame.fixed[expression]
            case tree.Constant():
                kind = frame.primitives.kind(expression.type)
                return self._function.constant(kind, expression.value)
            case tree.Apply():
                return self._apply(expression)
            case tree.Extent():
                return self._function.constant(I32, dict(self._interface.extents)[expression.name])
            case tree.Coordinate():
                return self._coordinates[expression.axis]
            case tree.Select():
                return self._select(expression)
            case tree.Pick():
                return self._pick(expression)
            case tree.Element():
                return self._element(expression)
            case tree.Read():
                return self._read(expression)
        raise AssertionError(f"{expression} is left after lowering")

    def register(self, expression: tree.Expression) -> Reg:
        return register(self.of(expression))

    def indices(self, read: tree.Read) -> tuple[list[LaneValue], OutOfBounds]:
        """With the policy that they need."""
        if read.indices is not None:
            return [self.of(index) for index in read.indices], self._interface.out_of_bounds
        zero, axes = self._function.constant(I32, 0), self._interface.broadcast_axes(read.input)
        return [zero if axis is None else self._coordinates[axis] for axis in axes], "clamp"

    def array_policy(self, element: tree.Element) -> OutOfBounds:
        raises = self._interface.out_of_bounds == "raise" and not element.in_range
        return "raise" if raises or isinstance(element.array, tree.Stack) else "clamp"

    def safe_index(self, element: tree.Element) -> Reg:
        """In range in every lane."""
        index, length = self.register(element.index), cast(Reg | int, element.array.length)
        if isinstance(element.array, tree.Stack):
            length = self._frame.scratch.history_length.cast("trunc", I32)
        if self.array_policy(element) == "raise":
            failed = self.mask & memory.is_outside(index, length)
            self._frame.reports.fail_if(failed, element, [index])
        return index if memory.is_certain(element, self.mask) else memory.clamped(index, length)

    def _apply(self, apply: tree.Apply) -> LaneValue:
        operands, primitives = [self.of(each) for each in apply.operands], self._frame.primitives
        if stays_consecutive(apply, [spread_of(operand) for operand in operands]):
            return Consecutive(primitives.apply(apply, [first_lane(o) for o in operands]))
        return primitives.apply(apply, [register(operand) for operand in operands])

    def _select(self, select: tree.Select) -> Reg:
        """Both sides are computed. The mask keeps the side not chosen from failing."""
        outer, condition = self.mask, self.register(select.condition)
        sides = []
        for side, negate in ((select.if_true, False), (select.if_false, True)):
            if any(isinstance(part, tree.Access) for part in walk.subexpressions(side)):
                self.mask = outer & (~condition if negate else condition)
            sides.append(self.register(side))
        self.mask = outer
        return self._function.select(condition, *sides)

    def _pick(self, pick: tree.Pick) -> Reg:
        result, *others = [self.register(option) for option in pick.options]
        index = self.register(pick.index)
        if self._interface.out_of_bounds == "raise":
            outside = memory.is_outside(index, len(pick.options))
            self._frame.reports.fail_if(self.mask & outside, pick, [index])
        for position, option in enumerate(others, start=1):
            result = self._function.select(index >= position, option, result)
        return result

    def _element(self, element: tree.Element) -> Reg:
        array, _ = self._frame.arrays[element.array]
        if array.lanes > 1 or array.kind == I1 or isinstance(element.array, tree.Stack):
            return array.load(self.safe_index(element), self.mask)
        reader = memory.Reader(array.base, array.kind, (array.length,), self._frame.reports)
        return reader.read(element, [self.of(element.index)], self.array_policy(element), self.mask)

    def items(self, access: TensorAccess) -> Reg | None:
        """Each lane's item of the tensor, if the lanes' differ."""
        return (
            self._vector.items if self._vector and self.addressing.crosses_items(access) else None
        )

    def flat_offset(self, access: TensorAccess) -> Reg | None:
        """That of the first lane's element, if the others' follow it, where they are in range."""
        if not self._vector or (distance := self.addressing.distance(access)) is None:
            return None
        if distance.terms:  # a part of this sum may wrap around, though the whole is in range
            return (self._vector.column + self.register(distance.expression())).cast("sext", I64)
        # A constant is free in an address.
        return self._vector.column.cast("sext", I64) + distance.constant

    def open(self, window: Window) -> OpenWindow:
        frame, access, lanes = self._frame, window.access, self._function.lanes
        size, items = math.prod(self.addressing.shape(access)), self.items(access)
        bases = (
            frame.inputs[access.input] if isinstance(access, tree.Read) else frame.written[0],
            self.register(window.base.expression()).splat(lanes),
            items * size if items else self._function.constant(I32, 0, lanes),
        )
        type_ = access.type if isinstance(access, tree.Read) else access.value.type
        kind = ReadWindow if isinstance(access, tree.Read) else WriteWindow
        opened = kind(window, frame.primitives.kind(type_), bases, size, self.mask, frame.scratch)
        opened.open()
        return opened

    def through_window(self, access: TensorAccess) -> tuple[OpenWindow, Reg] | tuple[None, None]:
        """The open window that serves it, and its column."""
        for each in reversed(self.windows):
            if access in each.window.columns:
                return each, self.register(each.window.columns[access].expression())
        return None, None

    def _read(self, read: tree.Read) -> Reg:
        shape, base = self._interface.input(read.input).shape, self._frame.inputs[read.input]
        kind, vector = self._frame.primitives.kind(read.type), self._vector
        reader = memory.Reader(base, kind, shape, self._frame.reports, self.items(read))
        is_proved = read.in_range or read.indices is None

        def checked(load: Callable[[Reg], Reg]) -> Reg:
            if is_proved:
                return load(self.mask)
            indices, policy = self.indices(read)
            return reader.checked(read, list(map(register, indices)), policy, self.mask, load)

        window, column = self.through_window(read)
        if isinstance(window, ReadWindow) and column:
            return checked(lambda _: window.read(column))
        if not vector or self.spreads.of(read) == UNIFORM:
            return reader.read(read, *self.indices(read), self.mask)
        self._prefetch_later_trips(read, base, kind)
        is_plain = memory.is_certain(read, self.mask) or read.indices is None
        if (not is_plain and self.addressing.runs_along_row(read)) or not (
            offset := self.flat_offset(read)
        ):
            return reader.read(read, *self.indices(read), self.mask)
        address = base.at(kind, offset)
        if not is_plain:
            return checked(lambda mask: memory.load_masked(address, kind, mask))
        is_streamed = math.prod(shape) == math.prod(self._interface.output_shape)
        if is_streamed and read.input not in self._prefetched:
            self._prefetched.add(read.input)
            memory.prefetch(address, kind)
        return memory.load_running(address, kind, vector.is_partial, vector.running)

    def _prefetch_later_trips(self, read: tree.Read, base: Reg, kind: str) -> None:
        if most_elements(self.addressing.shape(read)) < _BEYOND_THE_CACHE:
            return
        leap = self.addressing.leap(read)
        if most(abs(leap)) >= _LONG_LEAP and (offset := self.flat_offset(read)):
            later = base.at(kind, offset + leap * _TRIPS_AHEAD)
            straddles = leap * BYTES[kind] % CACHE_LINE != 0
            memory.prefetch_for_later(later, kind, self._function.lanes + straddles)
