"""Declarations of variables, consts and uniforms."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import directives, syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.constants import is_formula
from playground.compiler.frontend.glsl.checking.expressions import Expressions
from playground.compiler.frontend.glsl.checking.scope import Binding, Scope
from playground.compiler.frontend.glsl.checking.values import (
    Listed,
    Stored,
    Value,
    storage_of,
    typed,
)
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interpreter import Number, evaluate_constants
from playground.compiler.ir.types import ArrayType, Struct, Type

_LARGEST_LITERAL = 16  # in nodes; keeps consts that are built from consts from doubling in size


@dataclass(frozen=True)
class UniformDeclaration:
    type: Type
    default: tuple[Number, ...] | None
    range: tuple[float, float] | None = None  # for a slider; other values are still taken


def binding(value: Value, is_const: bool) -> Binding:
    return Binding(value, "a const" if is_const else "")


def uniform_binding(name: str, type_: Type) -> Binding:
    parts = tuple(tree.Uniform(name, component, type_.scalar) for component in range(type_.size))
    if not isinstance(type_, ArrayType):
        return Binding(typed(type_, parts), "a uniform")
    step = type_.element.size
    return Binding(typed(type_, (), (Listed(parts[at::step]) for at in range(step))), "a uniform")


def unfit_for_uniform(type_: Type) -> str:
    """Why a uniform cannot have this type, if it cannot."""
    element = type_.element if isinstance(type_, ArrayType) else type_
    if isinstance(element, Struct | ArrayType):
        return "a uniform is a scalar, a vector, a matrix or an array of one of those"
    if isinstance(type_, ArrayType) and type_.formula:
        return "a uniform's length cannot depend on shapes; make it an input"
    if type_.size > limits.COMPONENTS:
        return (
            f"a uniform cannot go past the limit of {limits.COMPONENTS:,} numbers; make it an input"
        )
    return ""


class Declarations:
    def __init__(self, builder: Builder, expressions: Expressions) -> None:
        self._builder = builder
        self._expressions = expressions
        self.uniforms: dict[str, UniformDeclaration] = {}

    def variables(self, node: syntax.Variables, scope: Scope, *, is_global: bool = False) -> None:
        if node.qualifier == "uniform":
            if not is_global:
                raise CompileError("a uniform is declared outside functions", node.span)
            self._uniforms(node, scope)
            return
        is_const = node.qualifier == "const"
        for name, type_, value in self._declarators(node, scope):
            if not is_const:
                meaning = self._variable(name.text, type_, value, is_global)
            elif value:
                meaning = self._const(name.text, type_, value, is_global)
            else:
                raise CompileError(f"the const '{name.text}' needs a value", name.span)
            scope.declare(name, binding(meaning, is_const))

    def _declarators(
        self, node: syntax.Variables, scope: Scope
    ) -> Iterator[tuple[syntax.Name, Type, Value | None]]:
        """One at a time, as each may use those before it."""
        types = self._expressions.types
        base = types.base(node.type, scope)
        for each in node.declarators:
            value = self._expressions.value(each.value, scope) if each.value else None
            sizes = (*each.sizes, *node.type.sizes)
            type_ = types.sized(base, sizes, scope, each.span, value.type if value else None)
            if value and each.value:
                what = f"a value for '{each.name.text}'"
                value = operators.convert(value, type_, what, each.value.span)
            yield each.name, type_, value

    def _variable(self, name: str, type_: Type, value: Value | None, is_global: bool) -> Value:
        place = self._builder.storage(name, type_, label=name)
        if not is_global:
            return self._builder.declare(place, value)
        self._builder.globals += storage_of(place)
        if value:
            self._builder.assign(place, value)
        return place

    def _const(self, name: str, type_: Type, value: Value, is_global: bool) -> Value:
        """Small ones need no variable, as their uses can hold the value itself."""
        builder = self._builder
        if not value.strips and all(map(_is_literal, value.parts)):
            return typed(type_, value.parts)
        tables = [strip.options for strip in value.strips if isinstance(strip, Listed)]
        if len(tables) == len(value.strips) > 0 and is_formula(
            *value.parts, *itertools.chain(*tables)
        ):
            # Filled once for each output element, even if it is declared in a loop or a helper.
            with builder.capture() as filling:
                place = self._variable(name, type_, value, is_global=True)
            builder.tables += filling
            strips = (
                replace(strip, table=table) if all(map(_is_literal, table)) else strip
                for strip, table in zip(place.strips, tables, strict=True)
                if isinstance(strip, Stored)
            )
            place = replace(place, strips=tuple(strips))
        else:
            place = self._variable(name, type_, value, is_global)
        for variable, part in zip(place.parts, value.parts, strict=True):
            assert isinstance(variable, tree.Variable)
            builder.constants.remember(variable, part)
        return builder.unchanging(place)

    def _uniforms(self, node: syntax.Variables, scope: Scope) -> None:
        builder, bounds = self._builder, directives.range_after(node.span)
        with builder.capture() as steps:
            for name, type_, value in self._declarators(node, scope):
                if name.text in self.uniforms or name.text in dict(builder.interface.extents):
                    raise CompileError(f"'{name.text}' is already a uniform or a size", name.span)
                if reason := unfit_for_uniform(type_):
                    raise CompileError(reason, name.span)
                builder.spend(type_.size)
                default = self._numbers(tuple(steps), value) if value else None
                if value and default is None:
                    (given,) = (each.value for each in node.declarators if each.name is name)
                    message = "a uniform's default must be computed from numbers alone"
                    raise CompileError(message, (given or name).span)
                steps.clear()
                scope.declare(name, uniform_binding(name.text, type_))
                self.uniforms[name.text] = UniformDeclaration(type_, default, bounds)

    def _numbers(self, steps: tree.Block, value: Value) -> tuple[Number, ...] | None:
        tables = [each.options if isinstance(each, Listed) else each.table for each in value.strips]
        if None in tables:
            return None
        parts = (*value.parts, *itertools.chain(*zip(*filter(None, tables), strict=True)))
        with_numbers = self._builder.constants.with_numbers
        return evaluate_constants(walk.mapped(steps, with_numbers), [*map(with_numbers, parts)])


def _is_literal(part: tree.Expression) -> bool:
    surplus = itertools.islice(walk.subexpressions(part), _LARGEST_LITERAL, None)
    return next(surplus, None) is None and is_formula(part)
