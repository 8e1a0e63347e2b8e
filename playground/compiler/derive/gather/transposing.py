"""Writes a gather: for each place that an adjoint adds to, a loop nest around a slice of it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.analysis.affine import Affine, Forms, all_of, apply, compare, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.derive.gather.indices import Facts, Indices
from playground.compiler.derive.gather.relaxation import Relaxation
from playground.compiler.derive.gather.slices import (
    Site,
    find_sites,
    has_loops,
    is_open_loop,
    split_off_fixed,
)
from playground.compiler.derive.gather.solving import Equation, NoGatherError, Unknown
from playground.compiler.derive.gather.systems import System
from playground.compiler.derive.gather.windows import Windows
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import greater, lesser, most
from playground.compiler.ir.types import COMPONENTS, FLOAT, INT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import has_history

# Each input's sizes, and the output's under DY. One that the source cannot name is `unnamed`.
Sizes: TypeAlias = Mapping[str, tuple[tree.Expression, ...]]
_Counters: TypeAlias = tuple[tree.Variable, ...]
_MOST_PLACES = 32


def unnamed(name: str, axis: int) -> tree.Extent:
    return tree.Extent(f"?{name}.{axis}")


def _has_unnamed(*expressions: tree.Expression) -> bool:
    parts = walk.subexpressions(*expressions)
    return any(isinstance(part, tree.Extent) and part.name[0] == "?" for part in parts)


def _ranges_of(adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int]) -> Ranges:
    """For all the shapes that the gather is to serve."""
    interface = replace(adjoint.interface, extents=tuple(extents.items()))
    ranges, longest = Ranges(replace(adjoint, interface=interface), ()), limits.TENSOR_ELEMENTS
    for size in (size for own in sizes.values() for size in own):
        if isinstance(size, tree.Extent):
            ranges.limit(size, (0, longest))
    for axis, size in enumerate(sizes[DY]):
        ranges.limit(
            tree.Coordinate(axis), (0, lesser(greater(ranges.bounds(size)[1], 1), longest) - 1)
        )
    return ranges


class Transposer:
    """With `may_search`, an index that has no exact form is relaxed, and tested as it is run."""

    def __init__(
        self, adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int], *, may_search: bool
    ) -> None:
        (self._name,) = adjoint.interface.adds_to
        self._adjoint, self._interface, self._span = adjoint, adjoint.interface, adjoint.span
        self._sizes, self._may_search = sizes, may_search
        self._forms = Forms(adjoint.main, extents)
        self._ranges = _ranges_of(adjoint, sizes, extents)
        if may_search or has_loops(adjoint.main):
            self._ranges.block(adjoint.main)
        self._names = Names.of(adjoint)
        every = [size for own in sizes.values() for size in own]
        has_shapes = all(isinstance(size, tree.Constant) for size in every) and (
            integer(0) not in sizes[DY] + sizes[self._name]
        )
        self._indices = Indices(self._forms, self._ranges, self._names, has_shapes=has_shapes)
        self._windows = Windows(adjoint.main, self._indices, sizes)
        self._sites = list(find_sites(adjoint.main))
        self._total = tree.Variable(self._names.fresh("total"), FLOAT, "total")
        # Stand-ins for the gather's coordinates, while the adjoint's own are still in the code.
        self._element = [self._variable("element") for _ in sizes[self._name]]

    def by_places(self) -> tree.Module:
        """Sites that add at the same indices share a nest, which takes their loops apart."""
        places: dict[tuple[Hashable, _Counters], list[Site]] = defaultdict(list)
        for site in self._sites:
            places[self._place(site)].append(site)
        if len(places) > _MOST_PLACES:
            raise NoGatherError
        return self._module([self._opening(own, counters) for (_, counters), own in places.items()])

    def as_one_search(self) -> tree.Module:
        """All sites share a nest, which reruns the whole adjoint. This never fails."""
        return self._module([self._nest(self._sites, (), relaxes=True)] if self._sites else [])

    def _module(self, nests: Sequence[tree.Block]) -> tree.Module:
        main = (
            tree.Declare(self._total, tree.zero(FLOAT), self._span),
            *(each for nest in nests for each in nest),
            tree.SetOutput(self._total, self._span),
        )
        if _has_unnamed(*(e for s in walk.statements(main) for e in walk.own_expressions(s))):
            raise NoGatherError
        return replace(self._adjoint, interface=self._interface.of_gather(self._name), main=main)

    def _size(self, size: tree.Expression) -> Affine:
        if not (form := self._forms.of(size)):
            raise NoGatherError
        return form

    def _spelled(self, read: tree.Read) -> tuple[tree.Expression, ...]:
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

    def _meant(self, site: Site, axis: int) -> tree.Expression:
        """The site's index, after any clamping."""
        index, size = self._spelled(site.target)[axis], self._sizes[self._name][axis]
        if self._interface.out_of_bounds != "clamp":
            return index
        return apply("clamp", index, integer(0), apply("-", size, integer(1)))

    def _form(self, site: Site, axis: int) -> Affine | None:
        """Without shapes it is the index before any clamping, which is left to the solver."""
        if not self._indices.has_shapes:
            return self._indices.of(self._spelled(site.target)[axis])
        return self._indices.of(self._meant(site, axis), self._indices.facts(site.conditions))

    def _place(self, site: Site) -> tuple[Hashable, _Counters]:
        """Its indices, and the counters of its loops down to the last that they need."""
        indices: list[Hashable] = []
        needed: set[tree.Expression] = set()
        for axis in range(len(self._element)):
            if form := self._form(site, axis):
                needed.update(self._indices.atoms_under(form))
            elif self._may_search:
                needed |= self._indices.counters_under(self._meant(site, axis))
            else:
                raise NoGatherError
            indices.append(form or self._meant(site, axis))
        counts = [self._forms.count(loop) for loop in site.loops]
        while counts and not (counts[-1] and counts[-1].counter in needed):
            counts.pop()
        counters = []
        for each in counts:
            if not each or each.has_other_exits:
                break
            counters.append(each.counter)
        return tuple(indices), tuple(counters)

    def _opening(self, sites: Sequence[Site], counters: _Counters) -> tree.Block:
        """A search leaves whole the loops that cannot be taken apart."""
        for depth in range(len(counters), 0, -1) if self._may_search else ():
            with suppress(NoGatherError):
                return self._nest(sites, counters[:depth])
        return self._nest(sites, () if self._may_search else counters)

    def _nest(
        self, sites: Sequence[Site], counters: _Counters, *, relaxes: bool = False
    ) -> tree.Block:
        system, tested = self._system(counters), []
        for axis, size in enumerate(self._sizes[self._name]):
            form = None if relaxes else self._form(sites[0], axis)
            if form and system.has_atoms_of(form):
                may_clamp = (
                    self._interface.out_of_bounds == "clamp" and not self._indices.has_shapes
                )
                at = Affine.of(tree.Coordinate(axis))
                system.add(Equation(form, at, self._size(size), may_clamp))
            elif self._may_search:
                self._relax(sites, counters, axis, system)
                tested.append(axis)
            else:
                raise NoGatherError
        once, body = split_off_fixed(self._sliced(sites, tested), self._total)
        shape = self._interface.input(self._name).shape if self._indices.has_shapes else None
        solution, guards = system.solved(self._common_facts(sites), shape, self._span)
        body = self._one_trip(body, system)
        if counters and not self._may_search and any(map(is_open_loop, walk.statements(body))):
            raise NoGatherError  # every term would rerun it
        if self._interface.out_of_bounds == "zero" and not has_loops(body):
            guards = [each for each in guards if not _has_unnamed(each)]  # dy is zero out there
        body = once + solution.around(self._guarded(guards, body))
        own = {
            each: replace(each, name=self._names.fresh(each.name)) for each in walk.declared(body)
        }
        return walk.renamed(body, own)

    def _system(self, counters: _Counters) -> System:
        """With the output's coordinates and these counters as unknowns."""
        system = System(self._indices, self._names)
        for axis, size in enumerate(self._sizes[DY]):
            coordinate = tree.Coordinate(axis)
            unknown = Unknown(
                self._variable(f"out_{COMPONENTS[axis % len(COMPONENTS)]}"),
                Affine({}),
                self._size(size),
                most(self._interface.output_shape[axis]),
                most(self._ranges.bounds(coordinate)[1]),
            )
            system.declare(coordinate, unknown, Affine.of(unknown.variable))
        for counter in counters:
            counted = self._windows.counted(counter, system.meanings, self._variable)
            system.declare(counter, counted.unknown, counted.counter, counted.limits)
            system.inexact |= set() if counted.is_exact else {counter}
        return system

    def _relax(self, sites: Sequence[Site], counters: _Counters, axis: int, system: System) -> None:
        relaxation = Relaxation(self._adjoint.main, self._indices, counters)
        if relaxed := relaxation.of([self._meant(each, axis) for each in sites]):
            slack = Unknown.within(self._variable("slack"), relaxed.slack, math.inf)
            system.declare(slack.variable, slack, Affine.of(slack.variable))
            at = Affine({tree.Coordinate(axis): relaxed.scale})
            system.add(Equation(relaxed.form + Affine.of(slack.variable), at))

    def _common_facts(self, sites: Sequence[Site]) -> Facts:
        """A search may leave loops whole, and then it helps to know that they make a trip."""

        def facts(site: Site) -> Facts:
            entered = (
                walk.substituted(each.condition, {each.counter.variable: each.counter.value})
                for each in site.loops
                if each.counter and self._may_search
            )
            return self._indices.facts((*site.conditions, *entered))

        first, *others = map(facts, sites)
        return tuple(fact for fact in first if all(fact in each for each in others))

    def _variable(self, wish: str, label: str = "") -> tree.Variable:
        return tree.Variable(self._names.fresh(wish), INT, label)

    def _sliced(self, sites: Sequence[Site], tested: Sequence[int]) -> tree.Block:
        """The adjoint, with only these sites, which add to the total if those axes are right."""
        by_statement = {id(each.statement): each for each in sites}

        def change(each: tree.Statement) -> tree.Block:
            if not isinstance(each, tree.Accumulate):
                return (each,)
            if not (site := by_statement.get(id(each))):
                return ()
            added = tree.Assign(self._total, apply("+", self._total, each.value), each.span)
            tests = [compare("==", self._meant(site, at), self._element[at]) for at in tested]
            return self._guarded(tests, (added,))

        return pruned(walk.rewritten(self._adjoint.main, change), [self._total])

    def _one_trip(self, block: tree.Block, system: System) -> tree.Block:
        """With the coordinates and the counters given, and so their loops gone."""
        values = {atom: form.expression() for atom, form in system.values.items()}
        values |= {each: tree.Coordinate(axis) for axis, each in enumerate(self._element)}
        rank = len(self._interface.output_shape)
        is_same_place = self._sizes[DY] == self._sizes[self._name] and all(
            values[tree.Coordinate(axis)] == tree.Coordinate(axis) for axis in range(rank)
        )
        simplifies = self._indices.has_shapes and not (is_same_place and len(system.values) == rank)

        def moved(expression: tree.Expression) -> tree.Expression:
            if isinstance(expression, tree.Read) and not is_same_place:
                expression = replace(expression, indices=self._spelled(expression))
            if simplifies and expression.type == INT and (form := system.value_of(expression)):
                return form.expression()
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
            past = ">=" if self._forms.counts[counter].step > 0 else "<="
            tests = [compare(past, counter, each.counter.value), each.condition]
            return self._guarded(tests if counter in system.inexact else [], each.body)

        block = walk.mapped(walk.rewritten(block, unrolled), moved)
        return pruned(block, [self._total]) if simplifies else block

    def _guarded(self, guards: Sequence[tree.Expression], body: tree.Block) -> tree.Block:
        return (tree.If(all_of(guards), body, (), self._span),) if guards else body
