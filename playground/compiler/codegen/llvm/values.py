"""Code for expressions."""

import math
from collections.abc import Sequence
from typing import cast

from playground.compiler.analysis.affine import Affine
from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.frame import Frame
from playground.compiler.codegen.llvm.ir import I1, I32, I64, Reg
from playground.compiler.codegen.llvm.lanes import (
    Consecutive,
    LaneValue,
    first_lane,
    register,
    spread_of,
)
from playground.compiler.codegen.llvm.layout import Vector
from playground.compiler.codegen.llvm.uniformity import (
    CONSECUTIVE,
    UNIFORM,
    Spreads,
    stays_consecutive,
)
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import OutOfBounds
from playground.compiler.ir.types import FLOAT


class Values:
    """`mask` has the lanes that are running. Without a `vector`, the code runs once for a row."""

    def __init__(
        self,
        frame: Frame,
        spreads: Spreads,
        coordinates: Sequence[LaneValue],
        mask: Reg,
        vector: Vector | None,
    ) -> None:
        self._frame = frame
        self._function = frame.function
        self._interface = frame.interface
        self._coordinates = coordinates
        self._vector = vector
        self._prefetched = set(frame.lookahead.inputs)
        self.spreads = spreads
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

    def items(self, name: str) -> Reg | None:
        """Each lane's item of an input, if the lanes' differ."""
        return self._vector.items if self._vector and self._interface.input(name).batched else None

    def slabs(self, base: Reg, array: LocalArray) -> Reg:
        """Where the first lane's slab of an input or a gradient starts."""
        assert self._vector
        return base.at(array.kind, self._vector.offset * array.length)

    def flat_offset(self, read: tree.Read) -> Reg | None:
        """That of the first lane's element, if the others' follow it even where lanes cross rows.

        So it is with an input of the output's shape, at the same distance from each lane's element.
        """
        vector, input_, output = (
            self._vector,
            self._interface.input(read.input),
            self._interface.output_shape,
        )
        if not vector or (vector.items and not input_.batched) or self.spreads.of(read) == UNIFORM:
            return None
        if read.indices is None:
            return vector.offset if math.prod(input_.shape) == math.prod(output) else None
        if input_.shape != output or not memory.is_certain(read, self.mask):
            return None
        distance = Affine({})
        for axis, index in enumerate(read.indices):
            if (form := self._frame.forms.of(index)) is None:
                return None
            distance += (form - Affine.of(tree.Coordinate(axis))) * math.prod(output[axis + 1 :])
        if self.spreads.of(distance.expression()) != UNIFORM:
            return None
        if distance.terms:  # a part of this sum may wrap around, though the whole is in range
            return (vector.offset + self.register(distance.expression())).cast("sext", I64)
        return vector.offset.cast("sext", I64) + distance.constant  # which is free in an address

    def _read(self, read: tree.Read) -> Reg:
        shape, base = self._interface.input(read.input).shape, self._frame.inputs[read.input]
        kind, vector = self._frame.primitives.kind(FLOAT), self._vector
        if vector and (offset := self.flat_offset(read)):
            address = base.at(kind, offset)
            if read.input not in self._prefetched:
                self._prefetched.add(read.input)
                memory.prefetch(address, kind)
            if read.indices is not None:
                return address.load(kind, self._function.lanes)
            return memory.load_running(address, kind, vector.is_partial, vector.running)
        reader = memory.Reader(base, kind, shape, self._frame.reports, self.items(read.input))
        return reader.read(read, *self.indices(read), self.mask)
