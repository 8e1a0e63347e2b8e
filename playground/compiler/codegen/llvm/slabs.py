"""Finds gradients of which each output element has a slab to itself, as a ray has its samples.

A vector's slabs lie one after another, so its lanes would add a slab apart. Instead they are summed
in an array with the lanes side by side, which is then transposed.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from playground.compiler.analysis.affine import Affine, Forms, apply, integer
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import FLOAT

_LARGEST_SLAB = 512  # elements


@dataclass(frozen=True, slots=True)
class GradientSlab(tree.Array):
    """Starts as zeros. After `main` it is the element's slab of an input's gradient."""

    input: str = field(kw_only=True)


def with_slabs(module: tree.Module, tiled: Collection[str]) -> tree.Module:
    """`main` has been through `ranges`. Of a `tiled` gradient, no two elements share a slab."""
    interface, names, span = module.interface, Names.of(module), module.span
    forms, output = Forms(module.main, dict(interface.extents)), interface.output_shape

    def size(name: str) -> int:
        return math.prod(interface.input(name).shape[len(output) :])

    def is_own(read: tree.Read) -> bool:
        input_ = interface.input(read.input)
        if (input_.shape[: len(output)], input_.batched) != (output, interface.has_batch):
            return False
        if read.indices is None:
            return input_.shape == output
        leading = enumerate(read.indices[: len(output)])
        return (
            read.in_range
            and most(size(read.input)) <= _LARGEST_SLAB
            and all(forms.of(index) == Affine.of(tree.Coordinate(axis)) for axis, index in leading)
        )

    def element(slab: tree.Array, read: tree.Read) -> tree.Element:
        flat: tree.Expression = integer(0)
        axes = zip(read.indices or (), interface.input(read.input).shape, strict=False)
        for number, (index, extent) in enumerate(list(axes)[len(output) :]):
            flat = apply("+", apply("*", flat, integer(extent)), index) if number else index
        return tree.Element(slab, flat, read.span, in_range=True)

    def new(name: str) -> tree.Array:
        return GradientSlab(names.fresh("slab"), FLOAT, size(name), integer(0), input=name)

    places = [
        each.target for each in walk.statements(module.main) if isinstance(each, tree.Accumulate)
    ]
    summed = {
        name: new(name)
        for name in tiled
        if size(name) and all(is_own(each) for each in places if each.input == name)
    }

    def change(each: tree.Statement) -> tree.Block:
        match each:
            case tree.Accumulate(tree.Read(name) as target, value) if name in summed:
                place = element(summed[name], target)
                return (tree.Store(place, apply("+", place, value), each.span),)
        return (each,)

    start = (tree.DeclareArray(each, span) for each in summed.values())
    return replace(module, main=(*start, *walk.rewritten(module.main, change)))
