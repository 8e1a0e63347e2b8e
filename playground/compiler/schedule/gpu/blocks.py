"""Writes a module whose threads work together in blocks, through shared memory."""

from collections.abc import Sequence

from playground.compiler.analysis.affine import integer
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import tree, values
from playground.compiler.ir.symbolic import surely
from playground.compiler.ir.types import FLOAT, Scalar
from playground.compiler.ir.values import Axis, State, Value
from playground.compiler.passes.from_graph import Writer
from playground.compiler.schedule.indexing import scaled

WARP = 32  # threads whose reads of neighbouring addresses coalesce


class BlockWriter(Writer):
    """A `Writer` with arrays, and with what changes as values of the graph."""

    def array(
        self, name: str, length: int, type_: Scalar = FLOAT, *, is_shared: bool = False
    ) -> tree.Array:
        kind = tree.SharedArray if is_shared else tree.Array
        array = kind(self.name(name), type_, length, integer(length))
        self.emit(tree.DeclareArray(array, self.span))
        return array

    def at(self, array: tree.Array, index: Value) -> tree.Element:
        return tree.Element(array, self.of(index), self.span)

    def get(self, place: tree.Variable | tree.Element) -> Value:
        """What the place holds now."""
        self.know(value := State(place.type), self.variable("", place))
        return value

    def set(self, place: tree.Variable | tree.Element, value: Value) -> None:
        """This never makes a sum in the sense of `ir.sums`, so no blocks are added to it later."""
        if isinstance(place, tree.Variable):
            self.emit(tree.Assign(place, self.of(value), self.span))
        else:
            self.emit(tree.Store(place, self.of(value), self.span))

    def barrier(self) -> None:
        self.emit(tree.Barrier(self.span))


def axes_of(shape: Sequence[int]) -> tuple[Axis, ...]:
    return tuple(map(Axis, shape))


def joined(high: Value, size: int, low: Value) -> Value:
    """The index whose quotient and remainder these are."""
    return values.operation("+", scaled(high, size), low)


def divided(index: Value, size: int) -> tuple[Value, Value]:
    """The quotient and the remainder."""
    by = values.constant(size)
    return values.operation("/", index, by), values.operation("%", index, by)


def is_below(index: Value, size: int) -> Value:
    if surely(bounds(index)[1] < size):
        return values.TRUE
    return values.compared("<", index, values.constant(size))


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


def widened(total: Value, block: Value) -> Value:
    """A sum's float64 total with one more block."""
    return values.operation("+", total, values.operation("double", block, type_=total.type))


def narrowed(total: Value) -> Value:
    return values.operation("float", total, type_=FLOAT)
