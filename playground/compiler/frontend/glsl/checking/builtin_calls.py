"""Calls of builtins: typed by the table, and expanded where the table gives a definition."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from playground.compiler.errors import CompileError, Source, Span, counted
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import matrices, operators, positions
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.scope import Binding, Scope
from playground.compiler.frontend.glsl.checking.values import Value, scalar
from playground.compiler.frontend.glsl.parser import parse_expression
from playground.compiler.ir import builtins, tree
from playground.compiler.ir.types import BOOL, FLOAT, NUMBERS, converts

# Definitions see no user's function, and may call the table's private entries.
DEFINITIONS_SECTION = -1
_ALL_NAMES = frozenset((*builtins.FUNCTIONS, *builtins.COMPOSITES, *builtins.FOLDS))


def constants_scope() -> Scope:
    scope = Scope(section=DEFINITIONS_SECTION)
    for name, value in builtins.CONSTANTS.items():
        scope[name] = Binding(scalar(tree.Constant(value, FLOAT)), "a constant")
    return scope


def names(scope: Scope) -> frozenset[str]:
    return _ALL_NAMES if scope.section == DEFINITIONS_SECTION else builtins.FUNCTIONS


def written_by(name: str) -> set[int]:
    """The positions of a builtin's out parameters."""
    composite = builtins.COMPOSITES.get(name)
    return {len(composite.parameters)} if composite and composite.stores else set()


def _arity(name: str) -> int:
    if composite := builtins.COMPOSITES.get(name):
        return len(composite.parameters) + bool(composite.stores)
    return builtins.MATRIX_FUNCTIONS.get(name) or builtins.PRIMITIVES[name].arity


@functools.cache
def _parsed(definition: str) -> syntax.Expression:
    return parse_expression(Span(Source(definition, builtins.DEFINITION), 0, len(definition)))


class BuiltinCalls:
    def __init__(
        self, builder: Builder, check: Callable[[syntax.Expression, Scope], Value]
    ) -> None:
        self._builder = builder
        self._check = check
        self._constants = constants_scope()

    def call(self, node: syntax.Call, arguments: Sequence[Value]) -> Value:
        name = node.name.text
        if name in builtins.FOLDS:
            return operators.fold(builtins.FOLDS[name], arguments[0])
        if name == "batchIndex":
            return positions.batch_index(self._builder, node, arguments)
        if name == "randomUniform":
            return positions.random_uniform(self._builder, node, arguments)
        if name == "atan" and len(arguments) == 2:
            name = "atan2"
        composite, arity = builtins.COMPOSITES.get(name), _arity(name)
        if len(arguments) != arity:
            takes = "1 or 2 arguments" if name == "atan" else counted(arity, "argument")
            raise CompileError(f"{name} takes {takes}, but got {len(arguments)}", node.span)

        if name in builtins.MATRIX_FUNCTIONS:
            result = self._on_matrices(name, arguments)
        elif name == "mix" and arguments[2].type.is_plain and arguments[2].type.scalar == BOOL:
            result = self._choose(arguments)
        elif composite and composite.stores:
            result = self._storing(composite, arguments[:-1], arguments[-1])
        elif composite:
            result = self._composite(composite, arguments)
        elif name == "stopGradient":
            result = operators.elementwise(self._builder, name, arguments)
        else:
            result = operators.componentwise(self._builder, name, arguments)
        if result is None:
            types = ", ".join(str(argument.type) for argument in arguments)
            raise CompileError(f"{node.name.text} does not take ({types})", node.span)
        return result

    def _on_matrices(self, name: str, arguments: Sequence[Value]) -> Value | None:
        if not operators.are_floats(*arguments):
            return None
        floats = [operators.cast(each, FLOAT) for each in arguments]
        return matrices.call(self._builder, name, floats, self._to_one)

    def _to_one(self, sizes: Value) -> Value:
        scales = self._composite(builtins.COMPOSITES["_to_one"], [sizes])
        assert scales is not None
        return scales

    def _storing(
        self, composite: builtins.Composite, arguments: Sequence[Value], place: Value
    ) -> Value | None:
        before = [self._builder.snapshot(each) for each in arguments]
        stored = self._composite(replace(composite, definition=composite.stores), before)
        if stored is None or stored.type != place.type:
            return None
        self._builder.assign(place, stored)
        return self._composite(composite, before)

    def _choose(self, arguments: Sequence[Value]) -> Value | None:
        """`mix` with a bool selects, so a NaN on the other side does not leak."""
        common = operators.common_scalar(arguments[:2], NUMBERS)
        if common is None:
            return None
        sides = [self._builder.shared(operators.cast(side, common)) for side in arguments[:2]]
        columns = operators.columns(self._builder, [*sides, arguments[2]])
        return (
            Value(tuple(tree.Select(a, y, x, common) for x, y, a in columns)) if columns else None
        )

    def _composite(self, composite: builtins.Composite, arguments: Sequence[Value]) -> Value | None:
        common = operators.common_scalar(arguments, composite.accepts)
        if common is None:
            return None
        pairs = list(zip(arguments, composite.types or [common] * len(arguments), strict=True))
        if not all(converts(value.type.scalar, scalar_) for value, scalar_ in pairs):
            return None
        values = [self._builder.shared(operators.cast(*pair)) for pair in pairs]
        if composite.componentwise:
            columns = operators.columns(self._builder, values) or []
            parts = [self._expand(composite, map(scalar, column)).parts[0] for column in columns]
            return Value(tuple(parts)) if parts else None
        size = composite.size or values[0].type.size
        sizes = [1 if name in composite.scalars else size for name in composite.parameters]
        if sizes != [value.type.size for value in values]:
            return None
        return self._expand(composite, values)

    def _expand(self, composite: builtins.Composite, values: Iterable[Value]) -> Value:
        scope = Scope(self._constants)
        for name, value in zip(composite.parameters, values, strict=True):
            scope[name] = Binding(value, "an argument")
        return self._check(_parsed(composite.definition), scope)
