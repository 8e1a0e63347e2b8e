"""The functions that a kernel defines: which overload a call means, and the call itself."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.scope import Scope
from playground.compiler.frontend.glsl.checking.type_names import TypeNames
from playground.compiler.frontend.glsl.checking.values import Value
from playground.compiler.ir import tree
from playground.compiler.ir.types import TYPES, Type, same


@dataclass(frozen=True)
class Body:
    """A checked function, and its places. The arrays among them are global, for callers to fill."""

    function: tree.Function
    parameters: tuple[Value, ...]
    result: Value


@dataclass(eq=False)
class Helper:
    node: syntax.Function
    scope: Scope
    result: Type
    types: tuple[Type, ...]
    directions: tuple[tree.Direction, ...]
    started: bool = False
    checked: Body | None = None

    def __str__(self) -> str:
        return f"{self.node.name.text}({', '.join(map(str, self.types))})"

    def conversions(self, arguments: Sequence[Value]) -> int | None:
        """How many arguments need converting; None if they do not fit."""
        if len(arguments) != len(self.types):
            return None
        pairs = list(zip(arguments, self.types, self.directions, strict=True))
        if all(
            (operators.fits if direction == "in" else same)(value.type, type_)
            for value, type_, direction in pairs
        ):
            return sum(value.type != type_ for value, type_, _ in pairs)
        return None


def _direction(parameter: syntax.Parameter) -> tree.Direction:
    qualifiers = set(parameter.qualifiers)
    if "const" in qualifiers and qualifiers & {"out", "inout"}:
        raise CompileError("a const parameter cannot be out or inout", parameter.span)
    if "inout" in qualifiers or {"in", "out"} <= qualifiers:
        return "inout"
    return "out" if "out" in qualifiers else "in"


class Helpers:
    """A body is checked at its first call, as a helper that a gradient never calls may not fit."""

    def __init__(
        self, builder: Builder, types: TypeNames, check_body: Callable[[Helper], Body]
    ) -> None:
        self._builder = builder
        self._types = types
        self._check_body = check_body
        # Types are resolved as late as can be, for the structs and consts that they use.
        self._announced: dict[str, list[tuple[syntax.Function, Scope]]] = defaultdict(list)
        self._by_name: dict[str, list[Helper]] = defaultdict(list)
        self._by_node: dict[syntax.Function, Helper] = {}
        self._defined: set[tuple[str, Scope, tuple[Type, ...]]] = set()
        self.checked: list[tree.Function] = []

    def announce(self, node: syntax.Function, scope: Scope) -> None:
        self._announced[node.name.text].append((node, scope))

    def helper(self, node: syntax.Function) -> Helper:
        self._named(node.name.text)
        return self._by_node[node]

    def _named(self, name: str) -> list[Helper]:
        for node, scope in self._announced.pop(name, ()):
            self._by_node[node] = self._resolved(node, scope)
            self._by_name[name].append(self._by_node[node])
        return self._by_name.get(name, [])

    def _resolved(self, node: syntax.Function, scope: Scope) -> Helper:
        name = node.name
        if name.text in TYPES or scope.type_named(name.text):
            raise CompileError(f"'{name.text}' is a type, and cannot be a name", name.span)
        helper = Helper(
            node,
            scope,
            self._types.result(node.result, scope),
            tuple(self._types.resolve(each.type, scope, each.sizes) for each in node.parameters),
            tuple(map(_direction, node.parameters)),
        )
        if node.body:
            if (name.text, scope, helper.types) in self._defined:
                raise CompileError(f"{helper} is defined twice", name.span)
            self._defined.add((name.text, scope, helper.types))
        return helper

    def names(self) -> list[str]:
        return [*self._by_name, *self._announced]

    def overloads(self, name: str, scope: Scope) -> list[Helper]:
        """A definition hides its prototype, and a later section's hides an earlier one's."""
        visible: dict[tuple[Type, ...], Helper] = {}
        for helper in self._named(name) if scope.section > 0 else ():
            self._builder.spend(1 + len(helper.types))
            if helper.scope.section <= scope.section and (
                helper.node.body or helper.types not in visible
            ):
                visible[helper.types] = helper
        return list(visible.values())

    def body(self, helper: Helper, use: syntax.Node) -> Body:
        if helper.node.body is None:
            raise CompileError(f"{helper} is declared but never defined", use.span)
        if helper.checked is None:
            if helper.started:
                raise CompileError(
                    f"{helper} calls itself; GLSL has no recursion, so use a loop", use.span
                )
            helper.started = True
            helper.checked = self._check_body(helper)
            self.checked.append(helper.checked.function)
        return helper.checked

    def call(self, helper: Helper, node: syntax.Call, arguments: Sequence[Value]) -> Value:
        """`arguments` holds a pinned place for each out or inout parameter."""
        builder, body = self._builder, self.body(helper, node)
        passed: list[tree.Expression] = []
        written: list[tuple[Value, Value]] = []
        for argument, own, direction in zip(
            arguments, body.parameters, helper.directions, strict=True
        ):
            parts = argument.parts
            if direction == "in":
                parts = operators.convert(argument, own.type, "an argument", node.span).parts
            elif not all(isinstance(part, tree.Variable) for part in parts):
                parts = tuple(builder.local("t", part) for part in parts)
                written.append((Value(argument.parts), Value(parts)))
            if direction != "out":
                builder.copy_strips(own, argument)
            passed += parts
        result = builder.temporaries(helper.result)
        builder.emit(tree.Call(body.function.name, (*passed, *result.parts), node.span))
        for argument, own, direction in zip(
            arguments, body.parameters, helper.directions, strict=True
        ):
            if direction != "in":
                builder.copy_strips(argument, own)
        for place, stand_in in written:
            builder.assign(place, stand_in)
        builder.copy_strips(result, body.result)
        return result


def best_overload(
    overloads: Sequence[Helper], arguments: Sequence[Value], node: syntax.Call
) -> Helper | None:
    costs = {each: cost for each in overloads if (cost := each.conversions(arguments)) is not None}
    least = min(costs.values(), default=0)
    best = [helper for helper, cost in costs.items() if cost == least]
    if len(best) > 1:
        raise CompileError(f"this could call {' or '.join(map(str, best))}", node.span)
    return best[0] if best else None
