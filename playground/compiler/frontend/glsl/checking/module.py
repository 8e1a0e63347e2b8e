"""Checks a whole kernel: its uniforms, globals and functions."""

from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import foreign, syntax
from playground.compiler.frontend.glsl.checking.accessors import Accessors
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.builtin_calls import constants_scope
from playground.compiler.frontend.glsl.checking.declarations import (
    Declarations,
    UniformDeclaration,
    binding,
    uniform_binding,
)
from playground.compiler.frontend.glsl.checking.entry_point import find_main
from playground.compiler.frontend.glsl.checking.expressions import Expressions
from playground.compiler.frontend.glsl.checking.helpers import Body, Helper
from playground.compiler.frontend.glsl.checking.positions import refuse_another_mask
from playground.compiler.frontend.glsl.checking.scope import Binding, Scope
from playground.compiler.frontend.glsl.checking.statements import Statements
from playground.compiler.frontend.glsl.checking.values import NOTHING, Value, scalar, storage_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import VOID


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
    return checker.declarations.uniforms


def declared_names(*sections: syntax.Unit) -> frozenset[str]:
    """The macros and structs that code appended after these sections would see."""
    bases = [node.type.base for section in sections for node in section.variables]
    structs = (each.name.text for each in bases if isinstance(each, syntax.Struct) and each.name)
    return frozenset(structs).union(*(section.macros for section in sections))


def uniform_names(sections: Sequence[syntax.Unit]) -> list[str]:
    return [
        declarator.name.text
        for section in sections
        for node in section.variables
        if node.qualifier == "uniform"
        for declarator in node.declarators
    ]


class _Checker:
    def __init__(self, sections: Sequence[syntax.Unit], interface: Interface) -> None:
        self._sections = sections
        self._interface = interface
        names = Names(interface, uniform_names(sections))
        self._builder = builder = Builder(interface, names, sections[-1].span)
        self._expressions = Expressions(builder, Accessors(builder, interface), self._function)
        self.declarations = Declarations(builder, self._expressions)

    @foreign.explained()
    def module(self) -> tree.Module:
        builder, helpers = self._builder, self._expressions.helpers
        scope = Scope(constants_scope(), section=1)
        for name, _ in self._interface.extents:
            scope[name] = Binding(scalar(tree.Extent(name)), "a size from the signature")
        for name, type_ in self._interface.uniforms:
            scope[name] = uniform_binding(name, type_)

        with builder.capture() as initialise:
            for number, section in enumerate(self._sections, start=1):
                scope = scope if number == 1 else Scope(scope, section=number)
                functions = [node for node in section.functions if node.name.text != "main"]
                for function in functions:
                    helpers.announce(function, scope)
                for node in section.variables:
                    builder.span = node.span
                    self.declarations.variables(node, scope, is_global=True)
                own = [helpers.helper(function) for function in functions]
        for helper in own:
            if helper.node.body:
                helpers.body(helper, helper.node)

        main = find_main(self._sections[-1])
        body = self._statements().block(main.body, Scope(scope))
        declared = ((name, each.type) for name, each in self.declarations.uniforms.items())
        module = tree.Module(
            self._interface,
            (*self._interface.uniforms, *declared),
            tuple(builder.globals),
            tuple(helpers.checked),
            (*builder.tables, *initialise, *body),
            main.name.span,
        )
        refuse_another_mask(module, builder.draws_without_position)
        return module

    def _statements(self, result: Value = NOTHING) -> Statements:
        return Statements(self._builder, self._expressions, self.declarations, result)

    def _function(self, helper: Helper) -> Body:
        builder, scope = self._builder, Scope(helper.scope)
        name = builder.names.fresh(helper.node.name.text)
        places = []
        for node, type_ in zip(helper.node.parameters, helper.types, strict=True):
            label = node.name.text if node.name else ""
            places.append(builder.storage(label or "unused", type_, label=label))
            if node.name:
                scope.declare(node.name, binding(places[-1], "const" in node.qualifiers))
        result = builder.storage("result", helper.result)

        parameters = []
        directions: list[tree.Direction] = [*helper.directions, "out"]
        with builder.capture() as body:
            builder.span = helper.node.name.span
            for place, direction in zip([*places, result], directions, strict=True):
                for each in storage_of(place):
                    if isinstance(each, tree.Array):
                        builder.globals.append(each)
                    else:
                        parameters.append(tree.Parameter(each, direction))
                if direction == "out":
                    builder.copy_strips(place, None)
            builder.emit(*self._statements(result).block(helper.node.body, scope))
        if helper.result != VOID and not any(map(_is_return, walk.statements(tuple(body)))):
            raise CompileError(f"{helper} never returns its {helper.result}", helper.node.name.span)
        return Body(tree.Function(name, tuple(parameters), tuple(body)), tuple(places), result)


def _is_return(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Jump) and statement.kind == "return"
