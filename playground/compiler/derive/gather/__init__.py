"""Turns an adjoint that adds at affine positions inside out: one run per element of the gradient.

The adjoint asks "which elements does this output read?". The gather solves each index for an output
coordinate or a loop counter, and loops over those that are left free.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.analysis.affine import (
    Affine,
    Forms,
    all_of,
    apply,
    compare,
    counting_up,
    integer,
)
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.derive.gather.slices import (
    find_sites,
    has_loops,
    is_open_loop,
    split_off_fixed,
)
from playground.compiler.derive.gather.solving import NoGatherError, Solution, Unknown, solve
from playground.compiler.derive.gather.windows import Windows
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import COMPONENTS, FLOAT, INT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import has_history

# Each input's sizes, and the output's under DY. One that the source cannot name is `unnamed`.
Sizes: TypeAlias = Mapping[str, tuple[tree.Expression, ...]]
_Place: TypeAlias = tuple[tuple[Affine, ...], tuple[tree.Variable, ...]]  # indices, and counters
_MOST_PLACES = 32


def unnamed(name: str, axis: int) -> tree.Extent:
    return tree.Extent(f"?{name}.{axis}")


def _has_unnamed(*expressions: tree.Expression) -> bool:
    parts = walk.subexpressions(*expressions)
    return any(isinstance(part, tree.Extent) and part.name[0] == "?" for part in parts)


def as_gather(adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int]) -> tree.Module | None:
    """For an adjoint of one input. It is right wherever `sizes` and `extents` are."""
    try:
        return _Transposer(adjoint, sizes, extents).module()
    except NoGatherError:
        return None


def _ranges_of(adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int]) -> Ranges:
    """For all the shapes that the gather is to serve."""
    interface = replace(adjoint.interface, extents=tuple(extents.items()))
    ranges, longest = Ranges(replace(adjoint, interface=interface), ()), limits.TENSOR_ELEMENTS
    for size in (size for own in sizes.values() for size in own):
        if isinstance(size, tree.Extent):
            ranges.limit(size, (0, longest))
    for axis, size in enumerate(sizes[DY]):
        ranges.limit(tree.Coordinate(axis), (0, min(max(ranges.bounds(size)[1], 1), longest) - 1))
    if has_loops(adjoint.main):
        ranges.block(adjoint.main)
    return ranges


class _Transposer:
    def __init__(self, adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int]) -> None:
        (self._name,) = adjoint.interface.adds_to
        self._adjoint, self._interface, self._span = adjoint, adjoint.interface, adjoint.span
        self._sizes = sizes
        self._forms = Forms(adjoint.main, extents)
        self._ranges = _ranges_of(adjoint, sizes, extents)
        self._windows = Windows(adjoint.main, self._forms, self._ranges, sizes)
        self._names = Names.of(adjoint)
        self._total = tree.Variable(self._names.fresh("total"), FLOAT, "total")

    def module(self) -> tree.Module:
        places: dict[_Place, set[int]] = defaultdict(set)
        for site, loops in find_sites(self._adjoint.main, ()):
            places[self._place(site, loops)].add(id(site))
        if len(places) > _MOST_PLACES or self._adjoint.prologue:
            raise NoGatherError
        main = (
            tree.Declare(self._total, tree.zero(FLOAT), self._span),
            *(each for place, sites in places.items() for each in self._gathered(place, sites)),
            tree.SetOutput(self._total, self._span),
        )
        if _has_unnamed(*(e for s in walk.statements(main) for e in walk.own_expressions(s))):
            raise NoGatherError
        return replace(self._adjoint, interface=self._interface.of_gather(self._name), main=main)

    def _form(self, expression: tree.Expression) -> Affine:
        form = self._forms.of(expression)
        if form is None or not self._forms.is_affine_in_counters(form):
            raise NoGatherError
        return form

    def _indices(self, read: tree.Read) -> tuple[tree.Expression, ...]:
        """Spells out broadcasting."""
        if read.indices is not None:
            return read.indices
        own, output = self._sizes.get(read.input, self._sizes[DY]), self._sizes[DY]
        indices: list[tree.Expression] = []
        for axis, size in enumerate(own, start=len(output) - len(own)):
            if self._forms.of(size) == Affine({}, 1):
                indices.append(integer(0))
            elif isinstance(size, tree.Constant) or self._forms.of(size) == self._forms.of(
                output[axis]
            ):
                indices.append(tree.Coordinate(axis))
            else:
                is_repeated = compare("==", size, integer(1))
                indices.append(tree.Select(is_repeated, integer(0), tree.Coordinate(axis), INT))
        return tuple(indices)

    def _place(self, site: tree.Accumulate, loops: tuple[tree.Loop, ...]) -> _Place:
        assert isinstance(site.target, tree.Read)
        indices = tuple(map(self._form, self._indices(site.target)))
        counts = [self._forms.count(loop) for loop in loops]
        while counts and not (counts[-1] and any(counts[-1].counter in i.terms for i in indices)):
            counts.pop()
        if not all(each and each.step == 1 and not each.has_other_exits for each in counts):
            raise NoGatherError
        return indices, tuple(each.counter for each in counts if each)

    def _gathered(self, place: _Place, sites: set[int]) -> tree.Block:
        indices, counters = place
        output, shape = self._sizes[DY], self._interface.output_shape
        unknowns = [
            Unknown(
                self._variable(f"out_{COMPONENTS[axis % len(COMPONENTS)]}"),
                Affine({}),
                self._form(size),
                shape[axis],
                self._ranges.bounds(tree.Coordinate(axis))[1],
            )
            for axis, size in enumerate(output)
        ]
        meanings: dict[tree.Expression, Affine] = {
            tree.Coordinate(axis): Affine.of(each.variable) for axis, each in enumerate(unknowns)
        }
        inexact = set()
        for counter in counters:
            unknown, meanings[counter], is_exact = self._windows.counted(
                counter, meanings, self._variable
            )
            unknowns.append(unknown)
            inexact |= set() if is_exact else {counter}
        solution = solve(
            [each.substituted(meanings) for each in indices],
            [self._form(size) for size in self._sizes[self._name]],
            unknowns,
            self._interface.out_of_bounds == "clamp",
            self._span,
        )

        values = {a: form.substituted(solution.values).expression() for a, form in meanings.items()}
        once, body = split_off_fixed(self._sliced(sites), self._total)
        body = self._one_trip(body, values, inexact)
        if counters and any(map(is_open_loop, walk.statements(body))):
            raise NoGatherError  # every term would rerun it
        guards = solution.guards
        if self._interface.out_of_bounds == "zero" and not has_loops(body):
            guards = [each for each in guards if not _has_unnamed(each)]  # dy is zero out there
        body = (*solution.steps, *self._guarded(guards, body))
        for each in reversed(solution.free):
            body = (self._loop_over(each, solution, body),)
        body = once + body
        own = {
            each: replace(each, name=self._names.fresh(each.name)) for each in walk.declared(body)
        }
        return walk.renamed(body, own)

    def _variable(self, wish: str, label: str = "") -> tree.Variable:
        return tree.Variable(self._names.fresh(wish), INT, label)

    def _sliced(self, sites: set[int]) -> tree.Block:
        """The adjoint, with only these sites, which add to the total."""

        def change(each: tree.Statement) -> tree.Block:
            if not isinstance(each, tree.Accumulate):
                return (each,)
            added = tree.Assign(self._total, apply("+", self._total, each.value), each.span)
            return (added,) if id(each) in sites else ()

        return pruned(walk.rewritten(self._adjoint.main, change), [self._total])

    def _one_trip(
        self,
        block: tree.Block,
        values: Mapping[tree.Expression, tree.Expression],
        inexact: set[tree.Variable],
    ) -> tree.Block:
        """With the coordinates and the counters given, and so their loops gone."""
        rank = len(self._interface.output_shape)
        is_same_place = self._sizes[DY] == self._sizes[self._name] and all(
            values[tree.Coordinate(axis)] == tree.Coordinate(axis) for axis in range(rank)
        )

        def moved(expression: tree.Expression) -> tree.Expression:
            if isinstance(expression, tree.Read) and not is_same_place:
                expression = replace(expression, indices=self._indices(expression))
            if isinstance(expression, tree.Coordinate | tree.Variable):
                return values.get(expression, expression)
            return walk.map_operands(expression, moved)

        def unrolled(each: tree.Statement) -> tree.Block:
            if not (
                isinstance(each, tree.Loop) and each.counter and each.counter.variable in values
            ):
                return (each,)
            if Effects().of(each).writes.keys() - {self._total} or has_history(each.body):
                raise NoGatherError  # a trip depends on those before it
            counter = each.counter.variable
            tests = [compare(">=", counter, each.counter.value), each.condition]
            return self._guarded(tests if counter in inexact else [], each.body)

        return walk.mapped(walk.rewritten(block, unrolled), moved)

    def _guarded(self, guards: list[tree.Expression], body: tree.Block) -> tree.Block:
        return (tree.If(all_of(guards), body, (), self._span),) if guards else body

    def _loop_over(self, unknown: Unknown, solution: Solution, body: tree.Block) -> tree.Loop:
        if unknown.narrowed and (reach := solution.reach.get(unknown.variable)):
            low, high = unknown.narrowed(reach)
        elif unknown.low and unknown.high and not unknown.narrowed:
            low, high = unknown.low.expression(), unknown.high.expression()
        else:
            raise NoGatherError
        return counting_up(unknown.variable, low, high, body, self._span)
