"""The derivatives in the table of builtins, as trees. They serve both modes."""

import functools

from playground.compiler.derive import algebra
from playground.compiler.errors import Source, Span
from playground.compiler.frontend.glsl.checking import check
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import tree, walk
from playground.compiler.ir.builtins import GUARDED_PRODUCT
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.types import FLOAT, FLOATS, Type

_NAMES = ("d", "result", "x", "y", "z")
_D = tree.Uniform("<d>", 0, FLOAT)  # no kernel can spell this name
# The table's rule for `1.0 / y`, with no division. A tangent has one for each quotient.
_OF_A_RECIPROCAL = "-d * result * result"


def has_derivative(apply: tree.Apply) -> bool:
    return apply.operands[0].type in FLOATS and bool(PRIMITIVES[apply.primitive].derivatives)


def cotangent(
    apply: tree.Apply, operand: int, result: tree.Expression, d: tree.Expression
) -> tree.Expression:
    """That of the operand at this position, if `apply` has the value `result` and cotangent `d`."""
    if apply.primitive == GUARDED_PRODUCT:
        return tangent(apply, operand, result, d)
    return walk.substituted(_rule(apply, operand, result), {_D: d})


def tangent(
    apply: tree.Apply, operand: int, result: tree.Expression, d: tree.Expression
) -> tree.Expression:
    """What the result's tangent gets from `d`, the tangent of the operand at this position.

    A tangent is about as large as its value, so its products stay in range in their plain order.
    """
    rule = algebra.folded(algebra.in_plain_order(_rule(apply, operand, result)))
    return walk.substituted(algebra.guarded(rule, _D), {_D: d})


def _rule(apply: tree.Apply, operand: int, result: tree.Expression) -> tree.Expression:
    values = zip(_NAMES, (_D, result, *apply.operands), strict=False)
    is_reciprocal = (apply.primitive, apply.operands[0], operand) == ("/", algebra.ONE, 1)
    text = _OF_A_RECIPROCAL if is_reciprocal else PRIMITIVES[apply.primitive].derivatives[operand]
    template = _checked(text)
    return walk.substituted(template, {tree.Uniform(name, 0, FLOAT): v for name, v in values})


@functools.cache
def _checked(text: str) -> tree.Expression:
    source = Source(f"void main() {{ setOutput({text}); }}", "a builtin's derivative")
    interface = Interface((), (), uniforms=tuple((name, Type(FLOAT)) for name in _NAMES))
    (statement,) = check([parse_unit(Span(source, 0, len(source.text)))], interface).main
    return walk.own_expressions(statement)[0]
