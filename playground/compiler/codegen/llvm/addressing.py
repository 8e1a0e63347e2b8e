"""How the lanes' addresses lie in one access: whether a plain load reaches them, or a gather."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from playground.compiler.analysis.affine import Affine, Forms, indices_of
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.uniformity import UNIFORM, Spreads, runs_along_row
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface, Shape

TensorAccess: TypeAlias = tree.Read | tree.Write


def may_fail(parts: Iterable[tree.Expression], interface: Interface) -> bool:
    """Whether any of these could end the run. An empty tensor has no element to clamp to."""

    def is_checked(part: tree.Expression) -> bool:
        if isinstance(part, tree.Read) and 0 in interface.input(part.input).shape:
            return True
        is_history = isinstance(part, tree.Element) and isinstance(part.array, tree.Stack)
        return walk.fails_itself(part) and (is_history or interface.out_of_bounds == "raise")

    return any(map(is_checked, parts))


class Addressing:
    """Of a flat module, under one layout."""

    def __init__(self, module: tree.Module, layout: Layout, forms: Forms) -> None:
        self.interface, self.forms = module.interface, forms
        self.spreads = Spreads(module, layout.spreads(), layout.crosses_items)
        self._layout = layout
        self._zeros: dict[tree.Expression, Affine] = {
            tree.Coordinate(axis): Affine({}) for axis, size in enumerate(layout.shape) if size == 1
        }
        inner = [tree.Coordinate(axis) for axis in range(layout.outer_axes, len(layout.shape))]
        self._column = self._flattened(inner, layout.shape[layout.outer_axes :])

    def shape(self, access: TensorAccess) -> Shape:
        if isinstance(access, tree.Write):
            return self.interface.written
        return self.interface.input(access.input).shape

    def indices(self, access: TensorAccess) -> tuple[tree.Expression, ...]:
        if isinstance(access, tree.Write):
            return access.indices
        return indices_of(access, self.interface)

    def crosses_items(self, access: TensorAccess) -> bool:
        """Whether lanes may be in different items of its tensor."""
        return self._layout.crosses_items and (
            isinstance(access, tree.Write) or self.interface.input(access.input).batched
        )

    def offset(self, access: TensorAccess) -> Affine:
        """Within the item, if the access is in range. An index that is not affine is an atom."""
        return self._flattened(self.indices(access), self.shape(access))

    def distance(self, access: TensorAccess) -> Affine | None:
        """From each lane's column to its element, if that is the same for all: a plain load."""
        size = math.prod(self.shape(access))
        if self._layout.crosses_items and not (
            self.crosses_items(access) and size == math.prod(self._layout.shape)
        ):
            return None
        distance = self.offset(access) - self._column
        is_same = all(self.spreads.of(atom) == UNIFORM for atom in distance.terms)
        return distance if size and is_same and self.is_unchanging(distance) else None

    def leap(self, access: TensorAccess) -> int:
        """How far a plain load moves in each trip of the innermost loop that moves it."""
        distance = self.distance(access)
        counts = [e for e in self.forms.counts.values() if distance and e.counter in distance.terms]
        return distance.terms[counts[-1].counter] * counts[-1].step if distance and counts else 0

    def runs_along_row(self, access: TensorAccess) -> bool:
        spreads = [self.spreads.of(each) for each in self.indices(access)]
        return runs_along_row(spreads) and not self.crosses_items(access)

    def is_scattered(self, access: TensorAccess) -> bool:
        """Whether the lanes' elements are neither one nor side by side."""
        differ = self.crosses_items(access) or any(
            self.spreads.of(each) != UNIFORM for each in self.indices(access)
        )
        return differ and not self.runs_along_row(access) and self.distance(access) is None

    def is_the_row_s(self, value: tree.Expression) -> bool:
        """Whether it may be computed once for a row, if its variables may."""
        is_uniform = self.spreads.of(value) == UNIFORM
        return is_uniform and not may_fail(walk.subexpressions(value), self.interface)

    def is_unchanging(self, form: Affine) -> bool:
        """Whether it can be computed wherever its variables are known, to the same value."""
        atoms = walk.subexpressions(*form.terms)
        return not any(
            isinstance(each, tree.Access)
            or (each in self.forms.writes and each not in self.forms.counts)
            for each in atoms
        )

    def _flattened(self, indices: Sequence[tree.Expression], shape: Shape) -> Affine:
        flat = Affine({})
        for index, size in zip(indices, shape, strict=True):
            flat = flat * size + (self.forms.of(index) or Affine.of(index))
        return flat.substituted(self._zeros) if self._zeros else flat
