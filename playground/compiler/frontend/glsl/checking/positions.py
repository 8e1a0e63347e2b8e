"""The builtins that depend on where an element is: `batchIndex` and `randomUniform`."""

from collections.abc import Sequence

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import Value, scalar
from playground.compiler.ir import draws, tree
from playground.compiler.ir.interface import BATCH_INDEX
from playground.compiler.ir.types import FLOAT, INT, INTEGERS


def batch_index(builder: Builder, node: syntax.Call, arguments: Sequence[Value]) -> Value:
    if arguments:
        raise CompileError("batchIndex takes no arguments", node.span)
    return scalar(_item(builder, node.span))


def random_uniform(builder: Builder, node: syntax.Call, arguments: Sequence[Value]) -> Value:
    if (
        len(arguments) < 2
        or not all(each.type.is_plain and each.type.scalar in INTEGERS for each in arguments)
        or any(each.type.size > 1 for each in arguments[:2])
    ):
        raise CompileError(
            f"randomUniform does not take ({', '.join(str(each.type) for each in arguments)}); "
            "it takes an int seed and an int that numbers the draw, as in randomUniform(seed, 0), "
            "and then may take a position in ints",
            node.span,
        )
    seed, draw, *position = (part for each in arguments for part in operators.cast(each, INT).parts)
    if not position:
        position = list(draws.own_position(builder.interface))
        builder.draws_without_position.append(node.span)
    operands = (seed, draw, _item(builder, node.span), *position)
    return scalar(tree.Apply("randomUniform", operands, FLOAT))


def refuse_another_mask(module: tree.Module, draws_without_position: Sequence[Span]) -> None:
    """A gradient must draw the numbers that the output did."""
    if draws_without_position and not draws.runs_at_the_outputs_position(module):
        raise CompileError(
            "this gradient runs at other positions than the output did, so randomUniform(seed, "
            "draw) would not repeat its number; add the position that drew it, as in "
            "randomUniform(seed, draw, i, j) beside getDy(i, j), or 0 for an output with no axes",
            draws_without_position[0],
        )


def _item(builder: Builder, span: Span) -> tree.Expression:
    if any(each.name == BATCH_INDEX for each in builder.interface.inputs):
        return tree.Read(BATCH_INDEX, (), span, type=INT)
    return tree.zero(INT)
