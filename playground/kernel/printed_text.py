"""What a printed gradient and a printed tangent share: sizes by name, uniforms and a `main`."""

import functools
from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from playground.compiler.analysis.affine import apply, integer
from playground.compiler.derive.gather import Sizes, unnamed
from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import UniformDeclaration
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.interpreter import Number
from playground.compiler.ir.printer import Note, print_constant, print_main
from playground.compiler.ir.types import ArrayType, Type
from playground.kernel.signature import Bound, Signature

COORDINATES = "at"


def named_sizes(signature: Signature, bound: Bound) -> Sizes:
    """Of each input and output, in the signature's own words."""
    sizes = {
        input_.name: sizes_of(operand.axes)
        if operand.axes
        else tuple(unnamed(input_.name, axis) for axis in range(len(input_.shape)))
        for operand, input_ in zip(signature.node.inputs, bound.inputs, strict=True)
    }
    broadcast: list[tree.Expression] = []
    for axis in range(-max(map(len, sizes.values()), default=0), 0):
        stretching = {own[axis] for own in sizes.values() if len(own) >= -axis} - {integer(1)}
        only = [*stretching, integer(1)][0]
        broadcast.append(unnamed(DY, -axis) if len(stretching) > 1 else only)
    outputs = zip(signature.outputs, signature.output_axes, strict=True)
    return sizes | {name: sizes_of(axes) if axes else tuple(broadcast) for name, axes in outputs}


def sizes_of(axes: syntax.Axes) -> tuple[tree.Expression, ...]:
    return tuple(map(_size, axes.sizes))


def _size(node: syntax.Expression) -> tree.Expression:
    match node:
        case syntax.Name():
            return tree.Extent(node.text)
        case syntax.Binary():
            return apply(node.operator, _size(node.left), _size(node.right))
        case syntax.Call():
            return functools.reduce(
                lambda a, b: apply(node.name.text, a, b), map(_size, node.arguments)
            )
    return integer(int(cast(syntax.Literal, node).text))


def main_text(module: tree.Module, taken: Collection[str], note: Note = lambda _: None) -> str:
    """`taken` has the names that are declared around it."""
    extents = dict(module.interface.extents)
    if any(
        isinstance(e, tree.Extent) and e.name not in extents for e in walk.expressions(module.main)
    ):
        raise CompileError(
            "the printed code needs a size that has no name; give every input's axes in the "
            "signature, as in 'X[R, C]'",
            module.span,
        )
    is_free = COORDINATES not in {*taken, *dict(module.uniforms), *extents}
    return print_main(module, COORDINATES if is_free else None, note)


def uniform_text(name: str, uniform: UniformDeclaration) -> str:
    default = f" = {_literal(uniform.type, uniform.default)}" if uniform.default else ""
    slider = f"  // range({uniform.range[0]!r}, {uniform.range[1]!r})" if uniform.range else ""
    return f"uniform {uniform.type} {name}{default};{slider}\n"


def _literal(type_: Type, numbers: Sequence[Number]) -> str:
    if isinstance(type_, ArrayType):
        size = type_.element.size
        parts = [
            _literal(type_.element, numbers[at : at + size]) for at in range(0, type_.size, size)
        ]
    else:
        parts = [print_constant(tree.Constant(np.array(n).item(), type_.scalar)) for n in numbers]
    return parts[0] if type_ == Type(type_.scalar) else f"{type_}({', '.join(parts)})"
