"""Finds inputs of which each output element has a slab to itself, as a ray has its samples.

A vector's slabs lie one after another, so its lanes would read a slab apart. Instead they are
turned at once into an array, lanes side by side. A gradient's are summed in one and turned back.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from playground.compiler.analysis.affine import Affine, Forms, apply, integer
from playground.compiler.analysis.effects import evaluated
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names

# In elements. All of a slab is fetched, even if a loop then leaves early.
_LARGEST_SLAB = 512
_LEAST_SHARE_READ = 1 / 4


@dataclass(frozen=True, slots=True)
class Slab(tree.Array):
    """Starts as the element's slab of an input, and is only read."""

    input: str = field(kw_only=True)


@dataclass(frozen=True, slots=True)
class GradientSlab(tree.Array):
    """Starts as zeros. After `main` it is the element's slab of an input's gradient."""

    input: str = field(kw_only=True)


@dataclass(frozen=True, slots=True)
class OutputSlab(tree.Array):
    """Starts as zeros. After `main` it is the element's part of an output with one more axis."""


def with_slabs(module: tree.Module, ranges: Ranges, tiled: Collection[str]) -> tree.Module:
    """`main` has been through `ranges`. Of a `tiled` gradient, no two elements share a slab."""
    interface, names, span = module.interface, Names.of(module), module.span
    forms, output = Forms(module.body, dict(interface.extents)), interface.output_shape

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
            and size(read.input) <= _LARGEST_SLAB
            and all(forms.of(index) == Affine.of(tree.Coordinate(axis)) for axis, index in leading)
        )

    def element(slab: tree.Array, read: tree.Read) -> tree.Element:
        flat: tree.Expression = integer(0)
        axes = zip(read.indices or (), interface.input(read.input).shape, strict=False)
        for number, (index, extent) in enumerate(list(axes)[len(output) :]):
            flat = apply("+", apply("*", flat, integer(extent)), index) if number else index
        return tree.Element(slab, flat, read.span, in_range=True)

    def new(kind: type[Slab | GradientSlab], name: str) -> tree.Array:
        return kind(names.fresh("slab"), tree.Read.type, size(name), integer(0), input=name)

    read = {
        name: new(Slab, name)
        for name, count in _read_counts(module.main, ranges, is_own).items()
        if size(name) > 1 and count >= size(name) * _LEAST_SHARE_READ
    }
    places = [
        each.target
        for each in walk.statements(module.main)
        if isinstance(each, tree.Accumulate) and isinstance(each.target, tree.Read)
    ]
    summed = {
        name: new(GradientSlab, name)
        for name in tiled
        if size(name) and all(is_own(each) for each in places if each.input == name)
    }

    def redirected(value: tree.Expression) -> tree.Expression:
        if isinstance(value, tree.Read) and value.input in read and is_own(value):
            value = element(read[value.input], value)
        return walk.map_operands(value, redirected)

    def change(each: tree.Statement) -> tree.Block:
        if not isinstance(each, tree.Accumulate) or not isinstance(each.target, tree.Read):
            return (walk.map_own_expressions(each, redirected),)
        value = redirected(each.value)
        if each.target.input not in summed:
            return (replace(each, value=value),)
        place = element(summed[each.target.input], each.target)
        return (tree.Store(place, apply("+", place, value), each.span),)

    start = (tree.DeclareArray(each, span) for each in (*read.values(), *summed.values()))
    return replace(module, main=(*start, *walk.rewritten(module.main, change)))


def _read_counts(
    block: tree.Block, ranges: Ranges, counts: Callable[[tree.Read], bool]
) -> Counter[str]:
    """How often each input is read, at most, by the reads that count."""
    found: Counter[str] = Counter()
    for each in block:
        trips = min(ranges.most_trips(each), _LARGEST_SLAB) if isinstance(each, tree.Loop) else 1
        parts = walk.subexpressions(*evaluated(each))
        found.update(part.input for part in parts if isinstance(part, tree.Read) and counts(part))
        for name, count in _read_counts(walk.inner_statements(each), ranges, counts).items():
            found[name] += int(trips) * count
    return found
