"""Where an adjoint's threads add, so that they never race and the sums are the same on every run.

Where each piece of the output adds only into its own piece of an input's gradient, threads add in
place. Else each chunk has a copy of the gradient, and the copies are summed in order. Chunks are
cut by shape alone.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.language import tree, walk
from playground.language.interface import DY, RESULT, Shape
from playground.transforms.affine import Affine, Forms

# A gradient this much smaller than the output sums many terms an element, and does so in float64.
_MANY_TERMS = 64
_FEWEST_COPIES, _MOST_COPIES = 2, 32
_BYTES_FOR_COPIES = 2**21, 2**25  # for a kernel without loops, and for one with them
_FEWEST_PIECES = 8


@dataclass(frozen=True)
class Target:
    shape: Shape
    batched: bool
    dtype: np.dtype[Any]
    piece: int | None  # how many output elements in a row have part of the gradient to themselves


def targets(module: tree.Module, dtype: np.dtype[Any]) -> dict[str, Target]:
    interface, found = module.interface, {}
    forms = Forms(module.body, dict(interface.extents))
    output = interface.output_shape
    has_batch = any(each.batched for each in interface.inputs if each.name not in (DY, RESULT))
    for name in interface.adds_to:
        input_ = interface.input(name)
        is_shared = has_batch and not input_.batched
        is_small = math.prod(input_.shape) * _MANY_TERMS <= math.prod(output)
        owned = min((_owned_axes(module, forms, each) for each in _added(module, name)), default=0)
        found[name] = Target(
            input_.shape,
            input_.batched,
            np.dtype(np.float64) if is_shared or is_small else dtype,
            None if is_shared else max(1, math.prod(output[owned:])),
        )
    return found


def _added(module: tree.Module, name: str) -> list[tree.Read]:
    return [
        each.target
        for each in walk.statements(module.body)
        if isinstance(each, tree.Accumulate)
        and isinstance(each.target, tree.Read)
        and each.target.input == name
    ]


def _owned_axes(module: tree.Module, forms: Forms, place: tree.Read) -> int:
    """How many of the output's leading coordinates each stand, alone, as one of the indices."""
    interface = module.interface
    if place.indices is None:
        alone = set(interface.broadcast_axes(place.input))
    else:
        sizes = interface.input(place.input).shape
        alone = {
            axis
            for axis, size in enumerate(interface.output_shape)
            for index, own in zip(place.indices, sizes, strict=True)
            if size <= own and forms.of(index) == Affine.of(tree.Coordinate(axis))
        }
    shape = interface.output_shape
    return next((a for a, size in enumerate(shape) if size > 1 and a not in alone), len(shape))


class Buffers:
    """One run's gradients."""

    def __init__(
        self, targets: dict[str, Target], batch: Shape, count: int, chunk: int, has_loops: bool
    ) -> None:
        """`chunk` is what suits the `count` output elements; `self.chunk` suits the sums too."""
        shapes = {name: (batch if t.batched else ()) + t.shape for name, t in targets.items()}
        in_place = {
            name: each.piece
            for name, each in targets.items()
            if each.piece and (each.piece * _FEWEST_PIECES <= count or each.piece <= chunk)
        }
        copied = sum(
            math.prod(shapes[name]) * each.dtype.itemsize
            for name, each in targets.items()
            if name not in in_place
        )
        if copied:
            copies = min(max(_BYTES_FOR_COPIES[has_loops] // copied, _FEWEST_COPIES), _MOST_COPIES)
            chunk = max(chunk, math.ceil(count / copies))
        self.chunk = chunk + -chunk % max(in_place.values(), default=1)
        chunks = max(1, math.ceil(count / self.chunk))
        self.arrays = {
            name: np.zeros((1 if name in in_place else chunks, *shapes[name]), each.dtype)
            for name, each in targets.items()
        }

    def slots(self) -> list[int]:
        """For each gradient, its address and the bytes from one chunk's copy to the next's."""
        return [
            number
            for array in self.arrays.values()
            for number in (array.ctypes.data, array.strides[0] if len(array) > 1 else 0)
        ]

    def summed(self, dtype: np.dtype[Any]) -> dict[str, NDArray[Any]]:
        with np.errstate(all="ignore"):
            return {
                name: np.asarray(array.sum(0) if len(array) > 1 else array[0], dtype)
                for name, array in self.arrays.items()
            }
