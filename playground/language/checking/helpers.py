"""The functions that a kernel defines: which overload a call means, and the call itself."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from playground.language import syntax, tree
from playground.language.checking import operators
from playground.language.checking.builder import Builder, Value
from playground.language.checking.components import Place
from playground.language.checking.scope import Scope, resolve_type
from playground.language.errors import CompileError
from playground.language.types import TYPES, Type


@dataclass(eq=False)
class Helper:
    node: syntax.Function
    scope: Scope
    result: Type
    types: tuple[Type, ...]
    directions: tuple[tree.Direction, ...]
    started: bool = False
    checked: tree.Function | None = None

    def __str__(self) -> str:
        return f"{self.node.name.text}({', '.join(map(str, self.types))})"

    def conversions(self, arguments: Sequence[Value]) -> int | None:
        """How many arguments need converting; None if they do not fit."""
        if len(arguments) != len(self.types):
            return None
        pairs = list(zip(arguments, self.types, self.directions, strict=True))
        if all(
            operators.fits(value.type, type_) if direction == "in" else value.type == type_
            for value, type_, direction in pairs
        ):
            return sum(value.type != type_ for value, type_, _ in pairs)
        return None


def _direction(parameter: syntax.Parameter) -> tree.Direction:
    qualifiers = set(parameter.qualifiers)
    if "inout" in qualifiers or {"in", "out"} <= qualifiers:
        return "inout"
    return "out" if "out" in qualifiers else "in"


class Helpers:
    """A body is checked at its first call, as a helper that a gradient never calls may not fit."""

    def __init__(self, builder: Builder, check_body: Callable[[Helper], tree.Function]) -> None:
        self._builder = builder
        self._check_body = check_body
        self._by_name: dict[str, list[Helper]] = defaultdict(list)
        self.checked: list[tree.Function] = []

    def add(self, node: syntax.Function, scope: Scope) -> Helper:
        if node.name.text in TYPES:
            raise CompileError(
                f"'{node.name.text}' is a type, and cannot be a name", node.name.span
            )
        helper = Helper(
            node,
            scope,
            resolve_type(node.result, allow_void=True),
            tuple(resolve_type(parameter.type) for parameter in node.parameters),
            tuple(map(_direction, node.parameters)),
        )
        overloads = self._by_name[node.name.text]
        if node.body and any(
            other.node.body and other.scope is scope and other.types == helper.types
            for other in overloads
        ):
            raise CompileError(f"{helper} is defined twice", node.name.span)
        overloads.append(helper)
        return helper

    def names(self, scope: Scope) -> list[str]:
        return [name for name in self._by_name if self.overloads(name, scope)]

    def overloads(self, name: str, scope: Scope) -> list[Helper]:
        """A definition hides its prototype, and a later section's hides an earlier one's."""
        visible: dict[tuple[Type, ...], Helper] = {}
        for helper in self._by_name.get(name, ()):
            if helper.scope.section <= scope.section and (
                helper.node.body or helper.types not in visible
            ):
                visible[helper.types] = helper
        return list(visible.values())

    def resolve(self, node: syntax.Call, scope: Scope, arguments: Sequence[Value]) -> Helper | None:
        costs = {
            helper: cost
            for helper in self.overloads(node.name.text, scope)
            if (cost := helper.conversions(arguments)) is not None
        }
        best = [helper for helper, cost in costs.items() if cost == min(costs.values())]
        if len(best) > 1:
            raise CompileError(f"this could call {' or '.join(map(str, best))}", node.span)
        return best[0] if best else None

    def function(self, helper: Helper, use: syntax.Node) -> tree.Function:
        if helper.node.body is None:
            raise CompileError(f"{helper} is declared but never defined", use.span)
        if helper.checked is None:
            if helper.started:
                raise CompileError(
                    f"{helper} calls itself; GLSL has no recursion, so use a loop", use.span
                )
            helper.started = True
            helper.checked = self._check_body(helper)
            self.checked.append(helper.checked)
        return helper.checked

    def call(self, helper: Helper, node: syntax.Call, arguments: Sequence[Value | Place]) -> Value:
        """`arguments` holds a place for each out or inout parameter."""
        name = self.function(helper, node).name
        passed: list[tree.Expression] = []
        write_back: list[tuple[Place, Value]] = []
        for argument, type_ in zip(arguments, helper.types, strict=True):
            if isinstance(argument, Value):
                passed += operators.cast(argument, type_.scalar).parts
            elif argument.chosen is None:
                passed += argument.variables
            else:
                stand_in = Value(self._builder.declare("t", argument.value))
                passed += stand_in.parts
                write_back.append((argument, stand_in))
        result = self._builder.temporaries(helper.result)
        self._builder.emit(tree.Call(name, (*passed, *result), node.span))
        for place, stand_in in write_back:
            place.store(self._builder, stand_in)
        return Value(result)
