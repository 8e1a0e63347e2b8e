"""Replaces each call with the function's body, and makes the globals main's own variables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar, cast

from playground.language import limits, tree
from playground.language.errors import CompileError
from playground.language.names import Names

_Store = TypeVar("_Store", tree.Declare, tree.Assign)
# How many operations each node counts as: about what it costs to compile.
_WEIGHTS: dict[type, int] = {
    **dict.fromkeys((tree.Apply, tree.Select, tree.Declare, tree.Assign, tree.SetOutput), 1),
    **dict.fromkeys((tree.Read, tree.Pick, tree.If, tree.Loop), 8),
}


def inline_calls(module: tree.Module) -> tree.Module:
    """The functions must be free of jumps."""
    _refuse_if_too_large(module)
    functions = {function.name: function for function in module.functions}
    copier = _Copier(functions, Names.of(module), {})
    zeroed = (tree.Declare(each, tree.zero(each.type), module.span) for each in module.globals)
    return replace(
        module,
        globals=(),
        functions=(),
        prologue=copier.block(module.prologue),
        main=(*zeroed, *copier.block(module.main)),
    )


def _refuse_if_too_large(module: tree.Module) -> None:
    """Counts before copying, as a few functions that call each other twice make millions."""
    sizes: dict[str, int] = {}

    def size(block: tree.Block) -> int:
        nodes = (*tree.statements(block), *tree.expressions(block))
        return sum(
            sizes[each.function] + len(each.arguments)
            if isinstance(each, tree.Call)
            else _WEIGHTS.get(type(each), 0)
            for each in nodes
        )

    for function in module.functions:
        sizes[function.name] = 1 + size(function.body)
    if size(module.prologue + module.main) > limits.INLINED_OPERATIONS:
        raise CompileError(
            "with its calls inlined, this kernel is past the limit of "
            f"{limits.INLINED_OPERATIONS:,} operations; use a loop for repeated work",
            module.span,
        )


class _Copier:
    """Copies one function's body for one call, giving its variables new names."""

    def __init__(
        self,
        functions: Mapping[str, tree.Function],
        names: Names,
        renamed: Mapping[tree.Variable, tree.Variable],
    ) -> None:
        self._functions = functions
        self._names = names
        self._renamed = renamed

    def block(self, block: tree.Block) -> tree.Block:
        return tuple([copy for statement in block for copy in self._statement(statement)])

    def _statement(self, statement: tree.Statement) -> tree.Block:
        match statement:
            case tree.Declare():
                return (self._store(statement),)
            case tree.Assign():
                return (self._store(statement),)
            case tree.SetOutput():
                return (replace(statement, value=self._expression(statement.value)),)
            case tree.If():
                condition = self._expression(statement.condition)
                branches = self.block(statement.if_true), self.block(statement.if_false)
                return (tree.If(condition, *branches, statement.span),)
            case tree.Loop():
                counter = statement.counter and self._store(statement.counter)
                condition = self._expression(statement.condition)
                step = tuple(self._store(each) for each in statement.step)
                body = self.block(statement.body)
                return (tree.Loop(counter, condition, step, body, statement.span),)
            case tree.Call():
                return self._call(statement)
        return (statement,)

    def _store(self, store: _Store) -> _Store:
        variable = self._renamed.get(store.variable, store.variable)
        return replace(store, variable=variable, value=self._expression(store.value))

    def _expression(self, expression: tree.Expression) -> tree.Expression:
        if isinstance(expression, tree.Variable):
            return self._renamed.get(expression, expression)
        return tree.map_operands(expression, self._expression) if self._renamed else expression

    def _call(self, call: tree.Call) -> tree.Block:
        function = self._functions[call.function]
        own = [*(each.variable for each in function.parameters), *tree.declared(function.body)]
        renamed = {each: replace(each, name=self._names.fresh(each.name)) for each in own}
        copy_in: list[tree.Statement] = []
        copy_out: list[tree.Statement] = []
        for parameter, given in zip(function.parameters, call.arguments, strict=True):
            variable, argument = renamed[parameter.variable], self._expression(given)
            start = tree.zero(variable.type) if parameter.direction == "out" else argument
            copy_in.append(tree.Declare(variable, start, call.span))
            if parameter.direction != "in":
                copy_out.append(tree.Assign(cast(tree.Variable, argument), variable, call.span))
        body = _Copier(self._functions, self._names, renamed).block(function.body)
        return (*copy_in, *body, *copy_out)
