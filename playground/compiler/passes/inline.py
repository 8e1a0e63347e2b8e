"""Replaces each call with the function's body, and makes the globals main's own variables."""

from dataclasses import replace
from typing import cast

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import most

# How many operations each node counts as: about what it costs to compile.
_WEIGHTS: dict[type, int] = {
    **dict.fromkeys((tree.Apply, tree.Select, tree.Declare, tree.Assign, tree.SetOutput), 1),
    **dict.fromkeys((tree.Read, tree.Pick, tree.Element, tree.If, tree.Loop), 8),
    **dict.fromkeys((tree.DeclareArray, tree.Push, tree.Pop), 8),
}


def inline_calls(module: tree.Module) -> tree.Module:
    """The functions must be free of jumps."""
    _refuse_if_too_large(module)
    zeroed = [
        tree.DeclareArray(each, module.span)
        if isinstance(each, tree.Array)
        else tree.Declare(each, tree.zero(each.type), module.span)
        for each in module.globals
    ]
    main = (*zeroed, *_Inliner(module).block(module.main))
    _refuse_large_arrays(main)
    return replace(module, globals=(), functions=(), main=main)


def _refuse_large_arrays(block: tree.Block) -> None:
    total = 0
    for statement in walk.statements(block):
        if isinstance(statement, tree.DeclareArray):
            total += most(statement.array.length)
            if total > limits.ARRAY_ELEMENTS:
                raise CompileError(
                    "with its calls inlined, this kernel's arrays are past the limit of "
                    f"{limits.ARRAY_ELEMENTS:,} elements in all",
                    statement.span,
                )


def _refuse_if_too_large(module: tree.Module) -> None:
    """Counts before copying, as a few functions that call each other twice make millions."""
    sizes: dict[str, int] = {}

    def size(block: tree.Block) -> int:
        nodes = (*walk.statements(block), *walk.expressions(block))
        return sum(
            sizes[each.function] + len(each.arguments)
            if isinstance(each, tree.Call)
            else _WEIGHTS.get(type(each), 0)
            for each in nodes
        )

    for function in module.functions:
        sizes[function.name] = 1 + size(function.body)
    if size(module.main) > limits.INLINED_OPERATIONS:
        raise CompileError(
            "with its calls inlined, this kernel is past the limit of "
            f"{limits.INLINED_OPERATIONS:,} operations; use a loop for repeated work",
            module.span,
        )


class _Inliner:
    def __init__(self, module: tree.Module) -> None:
        self._functions = {function.name: function for function in module.functions}
        self._names = Names.of(module)

    def block(self, block: tree.Block) -> tree.Block:
        return walk.rewritten(
            block, lambda each: self._call(each) if isinstance(each, tree.Call) else (each,)
        )

    def _call(self, call: tree.Call) -> tree.Block:
        """A copy of the function's body, with new names for its variables."""
        function = self._functions[call.function]
        own = [*(each.variable for each in function.parameters), *walk.declared(function.body)]
        renamed = {each: replace(each, name=self._names.fresh(each.name)) for each in own}
        copy_in: list[tree.Statement] = []
        copy_out: list[tree.Statement] = []
        for parameter, argument in zip(function.parameters, call.arguments, strict=True):
            variable = cast(tree.Variable, renamed[parameter.variable])
            start = tree.zero(variable.type) if parameter.direction == "out" else argument
            copy_in.append(tree.Declare(variable, start, call.span))
            if parameter.direction != "in":
                copy_out.append(tree.Assign(cast(tree.Variable, argument), variable, call.span))
        return (*copy_in, *self.block(walk.renamed(function.body, renamed)), *copy_out)
