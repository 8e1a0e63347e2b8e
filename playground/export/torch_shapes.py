"""A signature's output shapes on PyTorch's symbolic ints, without fixing any of them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from playground.compiler.frontend.glsl import syntax
from playground.kernel.signature import Signature

Size: TypeAlias = Any  # an int or a torch.SymInt


def _quotient(a: Size, b: Size) -> Size:
    """Truncated, as in the kernel language. The test limits only the signs."""
    return a // b if bool(a >= 0) == bool(b > 0) else -(-a // b)


_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "min": torch.sym_min,
    "max": torch.sym_max,
}


def output_shapes(
    signature: Signature, shapes: Sequence[Sequence[Size]], keywords: Mapping[str, Size]
) -> list[tuple[Size, ...]]:
    """That symbolic sizes agree with each other is left for the run to check."""
    node, extents = signature.node, {name: keywords[name] for name in signature.keywords}
    is_symbolic = any(
        isinstance(size, torch.SymInt) for sizes in (*shapes, extents.values()) for size in sizes
    )
    if not (is_symbolic and all(map(_has_its_rank, node.inputs, shapes))):
        bound = signature.bind([tuple(map(int, shape)) for shape in shapes], keywords)
        return [bound.batch + each.shape for each in bound.outputs]

    batch: Sequence[Size] = ()
    own_shapes = []
    for operand, shape in zip(node.inputs, shapes, strict=True):
        if operand.axes:
            start = len(shape) - len(operand.axes.sizes)
            batch, shape = shape[:start] or batch, shape[start:]
            for axis, size in zip(operand.axes.sizes, shape, strict=True):
                if isinstance(axis, syntax.Name):
                    extents.setdefault(axis.text, size)
        own_shapes.append(shape)
    return [
        (*batch, *(_evaluate(size, extents) for size in axes.sizes))
        if axes
        else (*batch, *torch.broadcast_shapes(*own_shapes))
        for axes in signature.output_axes
    ]


def _has_its_rank(operand: syntax.Operand, shape: Sequence[Size]) -> bool:
    if operand.axes is None:
        return True
    leading = len(shape) - len(operand.axes.sizes)
    return leading >= 0 if operand.axes.batched else leading == 0


def _evaluate(node: syntax.Expression, extents: Mapping[str, Size]) -> Size:
    match node:
        case syntax.Name():
            return extents[node.text]
        case syntax.Binary():
            operands = (_evaluate(each, extents) for each in (node.left, node.right))
            return _ARITHMETIC[node.operator](*operands)
        case syntax.Call():
            operands = (_evaluate(each, extents) for each in node.arguments)
            return _ARITHMETIC[node.name.text](*operands)
    assert isinstance(node, syntax.Literal)
    return int(node.text)
