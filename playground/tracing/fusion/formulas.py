"""The ops that the kernel language computes as NumPy does, for NaN, infinities and zeros too."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from playground.eager import devices, dtypes
from playground.eager.dtypes import BOOL, DType
from playground.eager.op import detach, identity
from playground.eager.variable import Variable
from playground.ops import catalog
from playground.ops.slopes import multiply_divide, pow_gradient
from playground.ops.trigonometry import sech
from playground.tracing.graph import Graph, Node

_SAME_NAME = (
    "abs sign sqrt ceil floor trunc exp expm1 log log1p log2 cos tan asin acos atan sinh cosh "
    "tanh asinh acosh atanh isinf isnan"
)
# For these the last operand is a float...
_OF_FLOATS = {
    **{name: f"{name}({{0}})" for name in _SAME_NAME.split()},
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "pow": "pow({0}, {1})",
    "positive": "{0}",
    "negative": "-{0}",
    "square": "{0} * {0}",
    "reciprocal": "1.0 / {0}",
    "rsqrt": "1.0 / sqrt({0})",
    "round": "roundEven({0})",
    "sigmoid": "exp(min({0}, 0.0)) / (1.0 + exp(-abs({0})))",
    "sin": "{0} == 0.0 ? {0} : sin({0})",  # keeps the sign of -0.0
    "atan2": "atan({0}, {1})",
    "maximum": "max({0}, {1})",
    "minimum": "min({0}, {1})",
    "relu": "max({0}, 0.0)",
    "clip": "min(max({0}, {1}), {2})",
    "where": "{0} ? {1} : {2}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "isfinite": "abs({0}) < INFINITY",
    "astype": "{0} != 0.0",
}
# The steps of gradient rules that are not in the catalog.
_OF_RULES = {
    sech: "1.0 / cosh({0})",
    multiply_divide: (
        "(isinf({0} * {1}) || abs({0} * {1}) < 1.17549435e-38) && {0} != 0.0"
        " ? {0} * ({1} / {2}) : {0} * {1} / {2}"
    ),
    pow_gradient: "{0} * pow({1}, {2} - 1.0) * {2}",
}
# ...and for these a bool.
_OF_BOOLS = {
    **dict.fromkeys(["logical_and", "bitwise_and"], "{0} && {1}"),
    **dict.fromkeys(["logical_or", "bitwise_or"], "{0} || {1}"),
    **dict.fromkeys(["logical_xor", "bitwise_xor", "not_equal"], "{0} != {1}"),
    **dict.fromkeys(["logical_not", "bitwise_invert"], "!{0}"),
    "equal": "{0} == {1}",
    "where": "{0} ? {1} : {2}",
    "astype": "{0} ? 1.0 : 0.0",
}
# A kernel multiplies these out. For some others NumPy has shortcuts, with edge cases of their own.
_EXPONENTS = (1, 2, 3, 4)

COPIES = (identity, detach)


class Formulas:
    """The nodes of one graph, in the kernel language."""

    def __init__(self, graph: Graph) -> None:
        self._values = graph.values
        # The values that are one and the same number, in every element and at every call.
        self.known: dict[int, Any] = {
            at: each._array
            for at, each in graph.constants.items()
            if not (each.ndim or isinstance(each, Variable)) and each.device == devices.CPU
        }
        for node in graph.nodes:
            if self.has(node) and (number := self._folded(node)) is not None:
                self.known[node.outputs[0]] = number

    def has(self, node: Node) -> bool:
        return self._formula(node) is not None

    def fits(self, node: Node, dtype: DType) -> bool:
        """Whether a kernel whose floats have this dtype can compute the node."""
        values = [self._values[at] for at in node.inputs + node.outputs]
        return (
            dtypes.is_float(dtype)
            and all(each.dtype in (dtype, BOOL) and each.device == devices.CPU for each in values)
            and self.has(node)
        )

    def source(self, nodes: Sequence[Node], inputs: Sequence[int]) -> str:
        """A kernel that reads `inputs`, and gives the last node's value."""
        names: dict[int, str] = {}  # numbered afresh, so that a repeated layer compiles once
        lines = []

        def declare(at: int, expression: str) -> None:
            names[at] = f"v{len(names)}"
            type_ = "bool" if self._values[at].dtype == BOOL else "float"
            lines.append(f"{type_} {names[at]} = {expression};")

        def operand(at: int) -> str:
            return _literal(self.known[at].item()) if at in self.known else names[at]

        for position, at in enumerate(inputs):
            as_bool = " != 0.0" if self._values[at].dtype == BOOL else ""
            declare(at, f"getX{position}AtOutCoords(){as_bool}")
        for node in nodes:
            if node.outputs[0] not in self.known:
                declare(node.outputs[0], self._expression(node, [*map(operand, node.inputs)]))
        result = nodes[-1].outputs[0]
        signature = ", ".join(f"X{position}" for position in range(len(inputs)))
        return "\n".join(
            [
                f"#pragma signature {signature} -> {list(self._values[result].shape)}",
                "void main() {",
                *lines,
                f"setOutput({operand(result)});",
                "}",
            ]
        )

    def _expression(self, node: Node, operands: Sequence[str]) -> str:
        if node.op.name == "pow":
            return _power(operands[0], int(self.known[node.inputs[1]]))
        if node.op is pow_gradient:
            power = _power(operands[1], int(self.known[node.inputs[2]]) - 1)
            return f"{operands[0]} * {power} * {operands[2]}"
        formula = self._formula(node)
        assert formula is not None
        return formula.format(*operands)

    def _formula(self, node: Node) -> str | None:
        name = node.op.name
        if node.op in COPIES:
            return "{0}"
        if node.op not in _OF_RULES and catalog.PRIMITIVES.get(name) is not node.op:
            return None
        if name in ("pow", "pow_gradient") and self.known.get(node.inputs[-1]) not in _EXPONENTS:
            return None
        if node.op in _OF_RULES:
            return _OF_RULES[node.op]
        kind = self._values[node.inputs[-1]].dtype.kind
        return {"f": _OF_FLOATS, "b": _OF_BOOLS}.get(kind, {}).get(name)

    @np.errstate(all="ignore")
    def _folded(self, node: Node) -> Any:
        """Seeing through `and` and `where` finds the exponent in `x ** 3`'s second derivative."""
        name, operands = node.op.name, [self.known.get(at) for at in node.inputs]
        known = [each for each in operands if each is not None]
        if len(known) == len(operands):
            return np.asarray(node.op.forward(*operands, **node.attributes))
        if name in ("logical_and", "bitwise_and") and not all(known):
            return np.asarray(False)
        if name == "where" and operands[0] is not None:
            return operands[1 if operands[0] else 2]
        return None


def _power(base: str, exponent: int) -> str:
    return {0: "1.0", 1: base}.get(exponent, f"pow({base}, {exponent}.0)")


def _literal(number: bool | float) -> str:
    if isinstance(number, bool):
        return "true" if number else "false"
    if math.isnan(number):
        return "NAN"
    return f"({number!r})".replace("inf", "INFINITY")
