"""Reads expressions as values, and notes which of their accesses may be out of range."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from playground.compiler.analysis.affine import indices_of
from playground.compiler.errors import Span
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Value
from playground.compiler.passes import array_functions
from playground.compiler.passes.to_graph.source import Source

FAILS = tree.Variable("it fails", FLOAT)
ONE = values.constant(1.0, FLOAT)
Variables = dict[tree.Storage, Value]


@dataclass(frozen=True)
class Context:
    open_sums: frozenset[tree.Storage] = frozenset()
    conditions: tuple[Value, ...] = ()  # of the branches around, and a state for each loop
    failed: Value = values.ZERO  # before the trip that this is in

    def under(self, condition: Value) -> "Context":
        return replace(self, conditions=(*self.conditions, condition))


class Access(NamedTuple):
    key: tuple[int, int]
    at: Value
    size: int
    conditions: tuple[Value, ...]


@dataclass
class ExpressionReader:
    """Only one that `watches` tells what fails."""

    source: Source
    watches: bool
    may_fail: bool = False
    _accesses: list[Access] = field(default_factory=list)
    _elements: dict[tuple[Value, Value], Value] = field(default_factory=dict)
    _span: Span | None = None

    @property
    def _raises(self) -> bool:
        return self.source.interface.out_of_bounds == "raise"

    def _value(self, part: tree.Expression, variables: Variables, context: Context) -> Value:
        match part:
            case tree.Variable():
                return variables[part]
            case tree.Coordinate(axis):
                return self.source.axes[axis]
            case tree.Extent(name):
                return values.constant(dict(self.source.interface.extents)[name])
            case tree.Constant() | tree.Uniform():
                return values.node(part, (), part.type)
            case tree.Read():
                return self._read(part, variables, context)
            case tree.Select():
                return self._select(part, variables, context)
            case tree.Element(array):
                index = self._index(part, array.length, variables, context)
                return self._element(variables[array], index)
            case tree.Pick():
                result, *others = (self._value(each, variables, context) for each in part.options)
                index = self._index(part, len(part.options), variables, context)
                for position, option in enumerate(others, start=1):
                    is_reached = values.compared(">=", index, values.constant(position))
                    result = values.select(is_reached, option, result)
                return result
        assert isinstance(part, tree.Apply)
        operands = [self._value(each, variables, context) for each in part.operands]
        return values.rebuilt(part.primitive, operands, part.type, self._span)

    def _select(self, select: tree.Select, variables: Variables, context: Context) -> Value:
        """Only the side that is chosen can fail."""
        condition = self._value(select.condition, variables, context)
        failed, sides, fails = variables[FAILS], [], []
        for side in (select.if_true, select.if_false):
            variables[FAILS] = values.ZERO
            sides.append(self._value(side, variables, context.under(condition)))
            fails.append(variables[FAILS])
        variables[FAILS] = either(failed, values.select(condition, *fails))
        return values.rebuilt(SELECT, (condition, *sides), select.type, self._span)

    def _element(self, contents: Value, index: Value) -> Value:
        if (contents, index) not in self._elements:
            self._elements[contents, index] = array_functions.element(contents, index)
        return self._elements[contents, index]

    def _index(
        self, part: tree.Element | tree.Pick, size: int, variables: Variables, context: Context
    ) -> Value:
        """Clamped, unless it is in range."""
        index = self._value(part.index, variables, context)
        if index.type != INT:
            index = values.operation("min", index, values.constant(size, index.type))
            index = values.operation("int", index, type_=INT)
        access = Access((id(part), 0), index, size, context.conditions)
        if walk.fails_itself(part) and not self._is_in_range(access, variables):
            return values.operation("clamp", index, values.constant(0), values.constant(size - 1))
        return index

    def _is_in_range(self, access: Access, variables: Variables) -> bool:
        """As far as is known yet. If it may not be, that counts towards failing."""
        self._accesses.append(access)
        if access.key not in self.source.unproved:
            return True
        self.may_fail |= self._raises
        if self.watches:
            fails = values.select(values.is_within(access.at, access.size), values.ZERO, ONE)
            variables[FAILS] = either(variables[FAILS], fails)
        return False

    def _read(self, read: tree.Read, variables: Variables, context: Context) -> Value:
        interface = self.source.interface
        indices = [self._value(each, variables, context) for each in indices_of(read, interface)]
        for axis, size in enumerate(interface.input(read.input).shape):
            if self._raises and walk.fails_itself(read):
                access = Access((id(read), axis), indices[axis], size, context.conditions)
                self._is_in_range(access, variables)
        return self._load(read, indices)

    def _load(self, read: tree.Read, indices: Sequence[Value]) -> Value:
        source = self.source
        batch = source.batch * source.interface.input(read.input).batched
        name = source.buffers.get(read.input, read.input)
        return values.load(name, [*batch, *indices], read.span, read.type)


def either(first: Value, second: Value) -> Value:
    if values.ZERO in (first, second):
        return second if first is values.ZERO else first
    return values.operation("max", first, second)
