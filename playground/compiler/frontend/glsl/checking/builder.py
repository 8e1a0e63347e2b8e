"""Collects statements while expressions are checked, so that the tree's expressions stay pure."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, cast

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl.checking.constants import Constants
from playground.compiler.frontend.glsl.checking.values import (
    Leaf,
    Listed,
    Stored,
    Strip,
    Value,
    integer,
    layout,
    length_of,
    storage_of,
    stored_element,
    typed,
)
from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL, FLOAT, INT, ArrayType, Type

_Item = TypeVar("_Item")
_FIXED = (tree.Constant, tree.Extent, tree.Uniform, tree.Coordinate)
_WORD = re.compile(r"\w+")


def has_effects(statements: Iterable[tree.Statement]) -> bool:
    return not all(isinstance(each, tree.Declare) for each in statements)


class Builder:
    def __init__(self, interface: Interface, names: Names, span: Span) -> None:
        self.interface = interface
        self.names = names
        self.span = span  # of the statement being checked
        self.constants = Constants(interface)
        self.globals: list[tree.Storage] = []
        self.tables: list[tree.Statement] = []  # what fills the const arrays, before all else
        self.draws_without_position: list[Span] = []  # the calls of `randomUniform(seed, draw)`
        self._block: list[tree.Statement] = []
        self._unchanging: set[tree.Storage] = set()
        self._zeros: dict[tree.Expression, tree.Array] = {}
        self._depth = 0
        self._spent = 0

    def emit(self, *statements: tree.Statement) -> None:
        self._block.extend(statements)

    @contextmanager
    def capture(self) -> Iterator[list[tree.Statement]]:
        """Divert the statements emitted inside into a list."""
        outer, span, self._block = self._block, self.span, []
        yield self._block
        self._block, self.span = outer, span

    @contextmanager
    def nested(self, span: Span) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.NESTING:
            # Inside a builtin's definition, the user's statement is the place to show.
            shown = self.span if span.source.label == builtins.DEFINITION else span
            raise CompileError(f"this is nested past the limit of {limits.NESTING} levels", shown)
        yield
        self._depth -= 1

    def spend(self, scalars: int) -> None:
        """A few characters can stand for a thousand scalars, so the source's size bounds little."""
        self._spent += scalars
        if self._spent > limits.CHECKED_SCALARS:
            raise CompileError(
                "with its vectors, matrices and structs written out, this kernel is past the "
                f"limit of {limits.CHECKED_SCALARS:,} values; use a loop for repeated work",
                self.span,
            )

    def storage(self, name: str, type_: Type, *, label: str = "") -> Value:
        """A new place, not yet declared. `label` is the user's name for it, if it has one."""

        def names(leaf: Leaf) -> tuple[str, str]:
            fresh = self.names.fresh("_".join([name, *_WORD.findall(leaf.path)]))
            return fresh, label and leaf.label(label)

        leaves = layout(type_)
        self.spend(len(leaves))
        parts, strips = [], []
        for leaf in leaves.parts:
            fresh, shown = names(leaf)
            parts.append(tree.Variable(fresh, leaf.scalar, shown))
        for leaf in leaves.strips:
            fresh, shown = names(leaf)
            strips.append(Stored(tree.Array(fresh, leaf.scalar, leaf.length, leaf.formula, shown)))
        return typed(type_, parts, strips)

    def declare(self, place: Value, value: Value | None = None) -> Value:
        """Starts new storage, with zeros if there is no value."""
        for at, each in enumerate(storage_of(place)):
            if isinstance(each, tree.Array):
                self.emit(tree.DeclareArray(each, self.span))
            else:
                start = value.parts[at] if value else tree.zero(each.type)
                self.emit(tree.Declare(each, start, self.span))
        if value:
            self.copy_strips(place, value)
        return place

    def local(self, name: str, value: tree.Expression) -> tree.Variable:
        self.spend(1)
        variable = tree.Variable(self.names.fresh(name), value.type)
        self.emit(tree.Declare(variable, value, self.span))
        return variable

    def temporaries(self, type_: Type) -> Value:
        """A zeroed place for a result that the next statements set, and nothing after them."""
        return self.unchanging(self.declare(self.storage("t", type_)))

    def zeros(self, like: ArrayType) -> tree.Array:
        """A global array of ints that nothing writes."""
        size = length_of(like)
        if size not in self._zeros:
            self._zeros[size] = tree.Array(self.names.fresh("zeros"), INT, like.length or 1, size)
            self.globals.append(self._zeros[size])
        return self._zeros[size]

    def unchanging(self, place: Value) -> Value:
        self._unchanging.update(storage_of(place))
        return place

    def assign(self, place: Value, value: Value) -> None:
        """Assign all components at once, as `v.xy = v.yx` needs."""
        if _overlaps(place, value):
            value = self.snapshot(value)
        for target, part in zip(place.parts, value.parts, strict=True):
            self._store(target, part)
        self.copy_strips(place, value)

    def _store(self, target: tree.Expression, new: tree.Expression) -> None:
        if isinstance(target, tree.Pick):
            new = self._copy(new)
            self.spend(len(target.options))
            for position, option in enumerate(target.options):
                is_chosen = tree.Apply("==", (target.index, integer(position)), BOOL)
                self._store(option, tree.Select(is_chosen, new, option, new.type))
        elif isinstance(target, tree.Element):
            self.emit(tree.Store(target, new, self.span))
        else:
            self.emit(tree.Assign(cast(tree.Variable, target), new, self.span))

    def copy_strips(self, place: Value, value: Value | None) -> None:
        """With no value, clears them."""
        for at, leaf in enumerate(layout(place.type).strips if place.strips else ()):
            source = value.strips[at] if value else None
            self._copy_strip(leaf, cast(Stored, place.strips[at]), source)

    def _copy_strip(self, leaf: Leaf, target: Stored, source: Strip | None) -> None:
        if isinstance(source, Listed):
            self.spend(len(source.options))
            for position, option in enumerate(source.options):
                self._store(stored_element(target, integer(position), self.span), option)
            return
        with self.for_each(leaf) as index:
            new = stored_element(source, index, self.span) if source else tree.zero(leaf.scalar)
            self._store(stored_element(target, index, self.span), new)

    @contextmanager
    def for_each(self, leaf: Leaf) -> Iterator[tree.Variable]:
        """Puts the statements emitted inside into a loop over a strip."""
        self.spend(8)
        index, span = tree.Variable(self.names.fresh("at"), INT), self.span
        with self.capture() as body:
            yield index
        condition = tree.Apply("<", (index, leaf.formula), BOOL)
        step = tree.Assign(index, tree.Apply("+", (index, integer(1)), INT), span)
        start = tree.Declare(index, integer(0), span)
        self.emit(tree.Loop(start, condition, (step,), tuple(body), span))

    def shared(self, value: Value) -> Value:
        """The value in a form whose parts can be used twice without being computed twice."""
        parts = (p if isinstance(p, tree.Variable) else self._copy(p) for p in value.parts)
        return replace(value, parts=tuple(parts))

    def snapshot(self, value: Value, *, of_stored: bool = True) -> Value:
        """The value as it is now, whatever is assigned later."""
        parts, strips = tuple(map(self._copy, value.parts)), list(value.strips)
        for at, leaf in enumerate(layout(value.type).strips if strips else ()):
            strip = strips[at]
            if isinstance(strip, Listed):
                self.spend(len(strip.options))
                strips[at] = Listed(tuple(map(self._copy, strip.options)))
            elif of_stored and strip.array not in self._unchanging:
                array = tree.Array(self.names.fresh("t"), leaf.scalar, leaf.length, leaf.formula)
                self.emit(tree.DeclareArray(array, self.span))
                self._copy_strip(leaf, Stored(array), strip)
                self._unchanging.add(array)
                strips[at] = Stored(array)
        return replace(value, parts=parts, strips=tuple(strips))

    def shielded_from(self, effects: Iterable[tree.Statement], value: Value) -> Value:
        """As `snapshot`, but `s + f(x)` keeps its `s` if it can, so that it may be a sum."""
        changed: set[object] = set(self.globals)
        for each in walk.statements(tuple(effects)):
            changed.update(each.arguments if isinstance(each, tree.Call) else [walk.stored(each)])

        def shielded(part: tree.Expression) -> tree.Expression:
            match part:
                case tree.Variable() if part.type == FLOAT and part not in changed:
                    return part
                case tree.Apply("+" | "-", (left, right)) if part.type == FLOAT:
                    return replace(part, operands=(shielded(left), shielded(right)))
            return self._copy(part)

        if value.strips:
            return self.snapshot(value)
        return replace(value, parts=tuple(map(shielded, value.parts)))

    def pinned(self, place: Value) -> Value:
        """The same place, whatever is assigned later to what its indices are made of."""
        indices: dict[int, tree.Expression] = {}

        def pin(part: tree.Expression) -> tree.Expression:
            if isinstance(part, tree.Pick):
                return replace(part, options=tuple(map(pin, part.options)))
            if not isinstance(part, tree.Element):
                return part
            if id(part.index) not in indices:
                indices[id(part.index)] = self._copy(part.index)
            return replace(part, index=indices[id(part.index)])

        return replace(place, parts=tuple(map(pin, place.parts)))

    def in_order(self, items: Iterable[_Item], check: Callable[[_Item], Value]) -> list[Value]:
        """Check operands left to right, shielding each from the side effects of later ones."""
        values: list[Value] = []
        shielded = 0
        for item in items:
            with self.capture() as effects:
                value = check(item)
            if has_effects(effects):
                values[shielded:] = map(self.snapshot, values[shielded:])
                shielded = len(values)
            self.emit(*effects)
            values.append(value)
        return values

    def _copy(self, part: tree.Expression) -> tree.Expression:
        if isinstance(part, _FIXED) or (
            isinstance(part, tree.Variable) and part in self._unchanging
        ):
            return part
        copy = self.local("t", part)
        self._unchanging.add(copy)
        self.constants.remember(copy, part)
        return copy


def _overlaps(place: Value, value: Value) -> bool:
    """Whether assigning the components one by one would change one that is still to be read."""
    if len(place.parts) == 1 and not place.strips:
        return False
    written: set[tree.Storage] = set()
    for target, part in zip(place.parts, value.parts, strict=True):
        if written and not written.isdisjoint(walk.used(part)):
            return True
        written.update(_written(target))
    for strip, source in zip(place.strips, value.strips, strict=True):
        if isinstance(source, Stored) and source.array in written:
            return True
        written.add(cast(Stored, strip).array)
        if isinstance(source, Listed) and not written.isdisjoint(walk.used(*source.options)):
            return True
    return False


def _written(target: tree.Expression) -> list[tree.Storage]:
    if isinstance(target, tree.Pick):
        return [each for option in target.options for each in _written(option)]
    return [target.array if isinstance(target, tree.Element) else cast(tree.Variable, target)]
