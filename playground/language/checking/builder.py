"""Collects statements while expressions are checked, so that the tree's expressions stay pure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from playground.language import limits, tree, walk
from playground.language.errors import CompileError, Span
from playground.language.names import Names
from playground.language.types import COMPONENTS, VOID, Type

_Item = TypeVar("_Item")
_FIXED = (tree.Constant, tree.Extent, tree.Uniform, tree.Coordinate)


@dataclass(frozen=True, slots=True)
class Value:
    """A value of the source language: one scalar expression per component."""

    parts: tuple[tree.Expression, ...]

    @property
    def type(self) -> Type:
        return Type(self.parts[0].type, len(self.parts)) if self.parts else VOID


NOTHING = Value(())


def scalar(expression: tree.Expression) -> Value:
    return Value((expression,))


def zeros(type_: Type) -> Value:
    return Value((tree.zero(type_.scalar),) * type_.size)


class Builder:
    def __init__(self, names: Names, span: Span) -> None:
        self.names = names
        self.span = span  # of the statement being checked
        self._block: list[tree.Statement] = []
        self._unchanging: set[tree.Expression] = set()
        self._depth = 0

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
            raise CompileError(f"this is nested past the limit of {limits.NESTING} levels", span)
        yield
        self._depth -= 1

    def variables(self, name: str, type_: Type) -> tuple[tree.Variable, ...]:
        names = [name] if type_.size == 1 else [f"{name}_{c}" for c in COMPONENTS[: type_.size]]
        return tuple(tree.Variable(self.names.fresh(each), type_.scalar) for each in names)

    def declare(self, name: str, value: Value) -> tuple[tree.Variable, ...]:
        variables = self.variables(name, value.type)
        for variable, part in zip(variables, value.parts, strict=True):
            self.emit(tree.Declare(variable, part, self.span))
        return variables

    def local(self, name: str, value: tree.Expression) -> tree.Variable:
        return self.declare(name, scalar(value))[0]

    def assign(self, variables: Sequence[tree.Variable], value: Value) -> None:
        """Assign all components at once, as `v.xy = v.yx` needs."""
        if any(
            used in variables[:position]
            for position, part in enumerate(value.parts[1:], start=1)
            for used in walk.subexpressions(part)
        ):
            value = self.snapshot(value)
        for variable, part in zip(variables, value.parts, strict=True):
            self.emit(tree.Assign(variable, part, self.span))

    def shared(self, value: Value) -> Value:
        """The value in a form that can be used twice without being computed twice."""
        return Value(
            tuple(p if isinstance(p, tree.Variable) else self._copy(p) for p in value.parts)
        )

    def snapshot(self, value: Value) -> Value:
        """The value as it is now, whatever is assigned later."""
        return Value(tuple(self._copy(part) for part in value.parts))

    def in_order(self, items: Iterable[_Item], check: Callable[[_Item], Value]) -> list[Value]:
        """Check operands left to right, shielding each from the side effects of later ones."""
        values: list[Value] = []
        for item in items:
            with self.capture() as effects:
                value = check(item)
            if not all(isinstance(effect, tree.Declare) for effect in effects):
                values = [self.snapshot(earlier) for earlier in values]
            self.emit(*effects)
            values.append(value)
        return values

    def temporaries(self, type_: Type) -> tuple[tree.Variable, ...]:
        """Zeroed variables for a result that the next statement sets, and nothing after it."""
        variables = self.declare("t", zeros(type_))
        self._unchanging.update(variables)
        return variables

    def _copy(self, part: tree.Expression) -> tree.Expression:
        if isinstance(part, _FIXED) or (
            isinstance(part, tree.Variable) and part in self._unchanging
        ):
            return part
        copy = self.local("t", part)
        self._unchanging.add(copy)
        return copy
