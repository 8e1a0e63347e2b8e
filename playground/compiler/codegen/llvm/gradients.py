"""Where an adjoint's threads add, so that they never race and the sums are the same on every run.

Where each piece of the output adds only into its own piece of an input's gradient, threads add in
place. Else each chunk has a copy of the gradient, and the copies are summed in order. Chunks are
cut by shape alone. A scatter of floats never has copies, which would change the order of its sums.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler.analysis.affine import Affine, Forms
from playground.compiler.analysis.fan_in import sums_many_terms
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Shape, dtype_of
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.symbolic import greater, most, shape_at, surely

_LARGEST_TILE = 2**22


@dataclass(frozen=True)
class Target:
    shape: Shape
    batched: bool
    dtype: np.dtype[Any]
    piece: int | None  # how many output elements in a row have part of the gradient to themselves
    # The size of such a part, if the parts follow each other. A thread then zeroes its own.
    tile_bytes: int
    may_be_copied: bool

    def in_run(self, uniforms: Uniforms) -> "Target":
        """With numbers for its run-time sizes."""
        piece, size = shape_at((self.piece or 0, self.tile_bytes), uniforms)
        shape = shape_at(self.shape, uniforms)
        return Target(shape, self.batched, self.dtype, piece or None, size, self.may_be_copied)


def targets(module: tree.Module, ranges: Ranges, dtype: np.dtype[Any]) -> dict[str, Target]:
    interface, found = module.interface, {}
    forms = Forms(module.main, dict(interface.extents))
    output = interface.output_shape
    for name in interface.adds_to:
        input_ = interface.input(name)
        is_shared = interface.has_batch and not input_.batched
        places = [_axes_followed(module, forms, each) for each in _added(module, name)]
        # In the same index at every place: X(i, j) and X(j, i) belong to neither row nor column.
        followed = {axes[0] for axes in zip(*places, strict=True) if len(set(axes)) == 1}
        is_owned = [n == 1 or not places or axis in followed for axis, n in enumerate(output)]
        owned = [*is_owned, False].index(False)
        floats = np.dtype(np.float64) if sums_many_terms(module, ranges, name) else dtype
        own_dtype = dtype_of(input_.type, floats)
        tile = math.prod(input_.shape[owned:]) * own_dtype.itemsize
        is_tiled = input_.shape[:owned] == output[:owned] and most(tile) <= _LARGEST_TILE
        is_tiled &= all(each[:owned] == list(range(owned)) for each in places)
        piece = None if is_shared else greater(1, math.prod(output[owned:]))
        found[name] = Target(
            input_.shape,
            input_.batched,
            own_dtype,
            piece,
            tile * is_tiled,
            not interface.adds_in_order,
        )
    return found


def _added(module: tree.Module, name: str) -> list[tree.Read]:
    return [
        each.target
        for each in walk.statements(module.main)
        if isinstance(each, tree.Accumulate) and each.target.input == name
    ]


def _axes_followed(module: tree.Module, forms: Forms, place: tree.Read) -> list[int | None]:
    """For each index, the output's axis if it is just that coordinate, and never clamped."""
    interface = module.interface
    if place.indices is None:
        return interface.broadcast_axes(place.input)
    axes = {Affine.of(tree.Coordinate(a)): a for a in range(len(interface.output_shape))}
    found = [form and axes.get(form) for form in map(forms.of, place.indices)]
    return [
        axis if isinstance(axis, int) and surely(interface.output_shape[axis] <= size) else None
        for axis, size in zip(found, interface.input(place.input).shape, strict=True)
    ]
