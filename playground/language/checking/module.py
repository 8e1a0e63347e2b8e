"""Checks a whole kernel: its uniforms, globals and functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from playground.language import directives, limits, syntax, tree, walk
from playground.language.checking.accessors import Accessors
from playground.language.checking.builder import Builder, Value, scalar
from playground.language.checking.builtin_calls import constants_scope
from playground.language.checking.expressions import Expressions
from playground.language.checking.helpers import Helper, Helpers
from playground.language.checking.scope import Binding, Scope, resolve_type
from playground.language.checking.statements import (
    Statements,
    binding,
    initial_value,
    is_literal_const,
)
from playground.language.errors import CompileError, Span
from playground.language.interface import Interface
from playground.language.interpreter import Number, evaluate_constants
from playground.language.names import Names
from playground.language.types import Type


@dataclass(frozen=True)
class UniformDeclaration:
    type: Type
    default: tuple[Number, ...] | None
    range: tuple[float, float] | None = None  # for a slider; other values are still taken


def check(sections: Sequence[syntax.Unit], interface: Interface) -> tree.Module:
    """The module of the last section, which sees the declarations of those before it."""
    with limits.deep_stack(sections[-1].span):
        return _Checker(sections, interface).module()


def declared_uniforms(
    sections: Sequence[syntax.Unit], interface: Interface
) -> dict[str, UniformDeclaration]:
    """Checks as `check` does, and gives the uniforms that the sections declare."""
    checker = _Checker(sections, interface)
    with limits.deep_stack(sections[-1].span):
        checker.module()
    return checker.uniforms


def _uniform_names(sections: Sequence[syntax.Unit]) -> list[str]:
    return [
        declarator.name.text
        for section in sections
        for node in section.variables
        if node.qualifier == "uniform"
        for declarator in node.declarators
    ]


def _uniform(name: str, type_: Type) -> Binding:
    parts = tuple(tree.Uniform(name, component, type_.scalar) for component in range(type_.size))
    return Binding(Value(parts), "a uniform")


class _Checker:
    def __init__(self, sections: Sequence[syntax.Unit], interface: Interface) -> None:
        self._sections = sections
        self._interface = interface
        self._builder = Builder(Names(interface, _uniform_names(sections)), sections[-1].span)
        self._helpers = Helpers(self._builder, self._function)
        accessors = Accessors(self._builder, interface)
        self._expressions = Expressions(self._builder, accessors, self._helpers)
        self._globals: list[tree.Variable] = []
        self.uniforms: dict[str, UniformDeclaration] = {}

    def module(self) -> tree.Module:
        scope = Scope(constants_scope(), section=1)
        for name, _ in self._interface.extents:
            scope[name] = Binding(scalar(tree.Extent(name)), "a size from the signature")
        for name, type_ in self._interface.uniforms:
            scope[name] = _uniform(name, type_)

        with self._builder.capture() as initialise:
            for number, section in enumerate(self._sections, start=1):
                scope = scope if number == 1 else Scope(scope, section=number)
                functions = [node for node in section.functions if node.name.text != "main"]
                helpers = [self._helpers.add(node, scope) for node in functions]
                for node in section.variables:
                    self._global_variables(node, scope)
        for helper in helpers:
            if helper.node.body:
                self._helpers.function(helper, helper.node)

        main = find_main(self._sections[-1])
        body = Statements(self._builder, self._expressions).block(main.body, Scope(scope))
        declared = ((name, uniform.type) for name, uniform in self.uniforms.items())
        return tree.Module(
            self._interface,
            (*self._interface.uniforms, *declared),
            tuple(self._globals),
            tuple(self._helpers.checked),
            (*initialise, *body),
            main.name.span,
        )

    def _global_variables(self, node: syntax.Variables, scope: Scope) -> None:
        self._builder.span = node.span
        for declarator in node.declarators:
            if node.qualifier == "uniform":
                self._declare_uniform(node, declarator, scope)
                continue
            value = initial_value(self._expressions, node, declarator, scope)
            if not is_literal_const(node, value):
                variables = self._builder.variables(declarator.name.text, value.type)
                self._globals += variables
                if declarator.value:
                    self._builder.assign(variables, value)
                value = Value(variables)
            scope.declare(declarator.name, binding(value, node.qualifier == "const"))

    def _declare_uniform(
        self, node: syntax.Variables, declarator: syntax.Declarator, scope: Scope
    ) -> None:
        name, type_, default = declarator.name, resolve_type(node.type), None
        if name.text in self.uniforms or name.text in dict(self._interface.extents):
            raise CompileError(f"'{name.text}' is already a uniform or a size", name.span)
        if declarator.value:
            with self._builder.capture() as steps:
                value = initial_value(self._expressions, node, declarator, scope)
            default = evaluate_constants(tuple(steps), value.parts)
            if default is None:
                raise CompileError(
                    "a uniform's default must be computed from numbers alone", declarator.value.span
                )
        scope.declare(name, _uniform(name.text, type_))
        self.uniforms[name.text] = UniformDeclaration(
            type_, default, directives.range_after(node.span)
        )

    def _function(self, helper: Helper) -> tree.Function:
        builder, scope = self._builder, Scope(helper.scope)
        name = builder.names.fresh(helper.node.name.text)
        parameters = []
        for node, type_, direction in zip(
            helper.node.parameters, helper.types, helper.directions, strict=True
        ):
            variables = builder.variables(node.name.text if node.name else "unused", type_)
            parameters += [tree.Parameter(variable, direction) for variable in variables]
            if node.name:
                scope.declare(node.name, binding(Value(variables), "const" in node.qualifiers))
        result = builder.variables("result", helper.result)
        parameters += [tree.Parameter(variable, "out") for variable in result]
        body = Statements(builder, self._expressions, result).block(helper.node.body, scope)
        if result and not any(map(_is_return, walk.statements(body))):
            raise CompileError(f"{helper} never returns its {helper.result}", helper.node.name.span)
        return tree.Function(name, tuple(parameters), body)


def _is_return(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Jump) and statement.kind == "return"


def find_main(section: syntax.Unit) -> syntax.Function:
    mains = [node for node in section.functions if node.name.text == "main" and node.body]
    if not mains:
        start = Span(section.span.source, section.span.start, section.span.start + 1)
        raise CompileError("there is no 'void main() { ... }' to run for each element", start)
    if len(mains) > 1:
        raise CompileError(
            "main is defined twice; a gradient starts with '#pragma gradient X'", mains[1].name.span
        )
    if mains[0].result.text != "void" or mains[0].parameters:
        raise CompileError("main must be declared as 'void main()'", mains[0].name.span)
    return mains[0]
