"""What a call means: a helper, a constructor, a builtin or an accessor, in that order."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import spelling, syntax
from playground.compiler.frontend.glsl.checking import builtin_calls, constructors
from playground.compiler.frontend.glsl.checking.accessors import Accessors
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.helpers import Helper, best_overload
from playground.compiler.frontend.glsl.checking.scope import Scope
from playground.compiler.frontend.glsl.checking.values import NOTHING, Value
from playground.compiler.frontend.glsl.foreign import unsupported
from playground.compiler.ir.types import ArrayType, Type

if TYPE_CHECKING:
    from playground.compiler.frontend.glsl.checking.expressions import Expressions


class Calls:
    def __init__(self, builder: Builder, accessors: Accessors, expressions: "Expressions") -> None:
        self._builder = builder
        self._accessors = accessors
        self._expressions = expressions
        self._builtins = builtin_calls.BuiltinCalls(builder, expressions.value)

    def call(self, node: syntax.Call, scope: Scope) -> Value:
        name, helpers = node.name.text, self._expressions.helpers
        if node.sizes or scope.type_named(name):
            return self._construct(node, scope)
        overloads = helpers.overloads(name, scope)
        is_builtin = name in builtin_calls.names(scope)
        if not (overloads or is_builtin or name in self._accessors.names):
            raise self._unknown_function(node, scope)

        candidates = [_written_by(each) for each in overloads]
        candidates += [builtin_calls.written_by(name)] * (is_builtin or not overloads)
        values, places = self._arguments(node, scope, candidates)

        def with_places(written: set[int]) -> list[Value]:
            """Where there is no place, checking it as one gives the reason."""
            return [
                places.get(at) or self._expressions.place(each, scope) if at in written else value
                for at, (value, each) in enumerate(zip(values, node.arguments, strict=True))
            ]

        if helper := best_overload(overloads, values, node):
            return helpers.call(helper, node, with_places(_written_by(helper)))
        if is_builtin:
            return self._builtins.call(node, with_places(builtin_calls.written_by(name)))
        if name in self._accessors.names:
            return self._accessors.call(node, values)
        given = ", ".join(str(value.type) for value in values)
        known = " and ".join(map(str, overloads))
        raise CompileError(f"{name} does not take ({given}); there is only {known}", node.span)

    def _arguments(
        self, node: syntax.Call, scope: Scope, candidates: Sequence[set[int]]
    ) -> tuple[list[Value], dict[int, Value]]:
        """Their values, and the places of those that a candidate would write."""
        maybe, surely = set[int]().union(*candidates), set.intersection(*candidates)
        places: dict[int, Value] = {}

        def argument(at: int) -> Value:
            each = node.arguments[at]
            if at not in maybe or not _names_variable(each, scope):
                return self._expressions.value(each, scope)
            places[at] = self._builder.pinned(self._expressions.place(each, scope))
            return NOTHING if at in surely else places[at]

        values = self._builder.in_order(range(len(node.arguments)), argument)
        for at in surely & places.keys():
            values[at] = places[at]
        return values, places

    def _construct(self, node: syntax.Call, scope: Scope) -> Value:
        types = self._expressions.types
        type_ = types.base(syntax.TypeName(node.name.span, node.name, ()), scope)
        values = self._builder.in_order(
            node.arguments, lambda each: self._expressions.value(each, scope)
        )
        like: Type = ArrayType.of(values[0].type if values else type_, len(values))
        type_ = types.sized(type_, node.sizes, scope, node.span, like)
        return constructors.construct(self._builder, type_, values, node)

    def _unknown_function(self, node: syntax.Call, scope: Scope) -> CompileError:
        name = node.name.text
        known = {*builtin_calls.names(scope), *scope.type_names(), *self._accessors.names}
        others = sorted(known.union(self._expressions.helpers.names()) - {name})
        hint = spelling.hint(name, others, (*scope.type_names(), *spelling.LIKE_CALLS))
        unknown = f"unknown function '{name}'{hint}"
        if name in scope:
            unknown = f"'{name}' is a variable, not a function; to multiply, use '*'"
        if name == "main":
            unknown = "main cannot be called; move the shared work into a function"
        message = self._accessors.misplaced(name) or unsupported(name) or unknown
        return CompileError(message, node.name.span)


def _written_by(helper: Helper) -> set[int]:
    return {at for at, direction in enumerate(helper.directions) if direction != "in"}


def _names_variable(node: syntax.Expression, scope: Scope) -> bool:
    while isinstance(node, syntax.Member | syntax.Index):
        node = node.whole
    return (
        isinstance(node, syntax.Name)
        and node.text in scope
        and not scope.look_up(node).read_only_as
    )
