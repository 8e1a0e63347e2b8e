"""Writes out the blocks and totals of `ir.sums`, for the sums that could fill a block.

It is the last pass before a back end, as only those know the type `DOUBLE`.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from playground.compiler.analysis.affine import (
    Count,
    Forms,
    apply,
    compare,
    converted,
    count_of,
    counting_up,
    integer,
)
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import DOUBLE, FLOAT, INT, Scalar

_Storage = TypeVar("_Storage", bound=tree.Storage)


class _Blocks(NamedTuple):
    """What a sum has beside its own storage, which holds the block that is being filled."""

    total: tree.Storage
    terms: tree.Storage  # in that block


class SumBlocker:
    def __init__(self, module: tree.Module, ranges: Ranges, other_main: tree.Block = ()) -> None:
        """The module has been through `ranges`. `other_main` is a second version of `main`."""
        self._module, self._ranges = module, ranges
        self.strips: dict[tree.Variable, int] = {}  # the trips of strip-mined loops, by counter
        self._names = Names.of(replace(module, main=module.main + other_main))
        self._forms = Forms(module.main, dict(module.interface.extents))

    def module(self) -> tree.Module:
        return replace(self._module, main=self.block(self._module.main))

    def block(
        self, block: tree.Block, open_sums: Mapping[tree.Storage, _Blocks] | None = None
    ) -> tree.Block:
        return tuple([new for each in block for new in self._statement(each, open_sums or {})])

    def _statement(
        self, each: tree.Statement, open_sums: Mapping[tree.Storage, _Blocks]
    ) -> tree.Block:
        stored = walk.stored(each)
        blocks = open_sums.get(stored) if stored else None
        match each:
            case tree.If():
                sides = (self.block(side, open_sums) for side in (each.if_true, each.if_false))
                return (tree.If(each.condition, next(sides), next(sides), each.span),)
            case tree.Loop():
                return self._loop(each, open_sums)
            case tree.Assign(place) | tree.Store(place) if blocks:
                return each, *_counted(place, blocks, each)
            case tree.Write(value=tree.Variable() as variable) if variable in open_sums:
                return (replace(each, value=_whole(variable, open_sums[variable].total)),)
        return (each,)

    def _loop(self, loop: tree.Loop, outer: Mapping[tree.Storage, _Blocks]) -> tree.Block:
        own = {
            each: _Blocks(self._beside(each, "total", DOUBLE), self._beside(each, "terms", INT))
            for each in sums.sums_of(loop)
            if each not in outer
            and type(each) in (tree.Variable, tree.Array)
            and sum(self._terms((loop,), each, ())) >= sums.BLOCK
        }
        counted = self._in_strips(loop, own, outer) or replace(
            loop, body=self.block(loop.body, {**outer, **own})
        )
        return (
            *(_declaration(part, loop.span) for each in own.values() for part in each),
            counted,
            *(self._joined(each, blocks.total, loop.span) for each, blocks in own.items()),
        )

    def _in_strips(
        self,
        loop: tree.Loop,
        own: Mapping[tree.Storage, _Blocks],
        outer: Mapping[tree.Storage, _Blocks],
    ) -> tree.Loop | None:
        """Strip-mines it by blocks, if each trip adds as many terms: none need then be counted."""
        count, span = count_of(loop, self._forms.writes), loop.span
        if not (own and count and self._has_fixed_end(loop, count)):
            return None
        inner = list(walk.statements(loop.body))
        each_trip = {sum(walk.stored(s) == each for s in loop.body) for each in own}
        terms = min(each_trip)
        if (
            any(isinstance(each, tree.Array) for each in own)
            or sum(walk.stored(each) in own for each in inner) != terms * len(own)
            or sums.BLOCK % terms
            or any(isinstance(each, tree.Write) for each in inner)
        ):
            return None
        ((limit, is_reached),) = count.limits
        end = apply("+", limit, integer(1)) if is_reached else limit
        trips = self.strips[count.counter] = sums.BLOCK // terms
        first = tree.Variable(self._names.fresh("strip"), INT)
        beyond = apply("+", first, integer(trips))
        body = self.block(loop.body, outer)
        strip = counting_up(count.counter, first, apply("min", beyond, end), body, span)
        ends: list[tree.Statement] = []
        for block, (total, _) in own.items():
            assert isinstance(block, tree.Variable)
            assert isinstance(total, tree.Variable)
            ends.append(tree.Assign(total, apply("+", total, converted(DOUBLE, block)), span))
            ends.append(tree.Assign(block, tree.zero(FLOAT), span))
        if_full = tree.If(compare("<=", beyond, end), tuple(ends), (), span)
        start, step = tree.Declare(first, count.start, span), tree.Assign(first, beyond, span)
        return tree.Loop(start, compare("<", first, end), (step,), (strip, if_full), span)

    def _has_fixed_end(self, loop: tree.Loop, count: Count) -> bool:
        """Whether it counts up by 1 to an end that it does not change, and far from overflow."""
        if (count.step, count.has_other_exits, len(count.limits), len(loop.step)) != (1, 0, 1, 1):
            return False
        limit = count.limits[0][0]
        parts = walk.subexpressions(limit)
        changing = self._forms.writes.keys() - self._forms.counts.keys()
        is_fixed = not any(isinstance(each, tree.Access) or each in changing for each in parts)
        return is_fixed and most(self._ranges.bounds(count.counter)[1]) < 2**30

    def _terms(
        self, block: tree.Block, storage: tree.Storage, loops: tuple[tree.Loop, ...]
    ) -> Iterator[float]:
        """For each statement that adds to it, at most how many terms one place gets."""
        for each in block:
            if walk.stored(each) != storage:
                inner = (*loops, each) if isinstance(each, tree.Loop) else loops
                yield from self._terms(walk.inner_statements(each), storage, inner)
                continue
            trips = [self._ranges.most_trips(loop) for loop in loops]
            place = walk.own_expressions(each)[-1]
            if isinstance(storage, tree.Array) and isinstance(place, tree.Element):
                form = self._forms.of(place.index)
                atoms = form.terms if form and self._forms.is_affine_in_counters(form) else {}
                moving = [
                    n for n, o in enumerate(loops) if o.counter and o.counter.variable in atoms
                ]
                if moving:
                    del trips[moving[-1]]  # each of its trips adds to another element
            yield math.prod(trips)

    def _beside(self, storage: _Storage, name: str, scalar: Scalar) -> _Storage:
        return replace(storage, name=self._names.fresh(f"{storage.name}_{name}"), type=scalar)

    def _joined(self, storage: tree.Storage, total: tree.Storage, span: Span) -> tree.Statement:
        """Adds a float64 total back into the sum's own storage."""

        if isinstance(storage, tree.Variable):
            return tree.Assign(storage, _whole(storage, total), span)
        index = tree.Variable(self._names.fresh("entry"), INT)
        element = tree.Element(storage, index, span, in_range=True)
        body = (tree.Store(element, _whole(element, total), span),)
        return counting_up(index, integer(0), integer(storage.length), body, span)


def _whole(place: sums.Place, total: tree.Storage) -> tree.Expression:
    done = _at(total, place)
    joined = converted(FLOAT, apply("+", done, converted(DOUBLE, place)))
    return tree.Select(compare("==", done, tree.zero(DOUBLE)), place, joined, FLOAT)


def _counted(place: sums.Place, blocks: _Blocks, addition: tree.Statement) -> tree.Block:
    """Counts the term that was just added, and moves a full block to the total."""
    total, terms, span = _at(blocks.total, place), _at(blocks.terms, place), addition.span

    def store(target: sums.Place, value: tree.Expression) -> tree.Statement:
        if isinstance(target, tree.Variable):
            return tree.Assign(target, value, span)
        return tree.Store(target, value, span)

    next_block = (
        store(total, apply("+", total, converted(DOUBLE, place))),
        store(place, tree.zero(FLOAT)),
        store(terms, integer(0)),
    )
    return (
        store(terms, apply("+", terms, integer(1))),
        tree.If(compare("==", terms, integer(sums.BLOCK)), next_block, (), span),
    )


def _at(storage: tree.Storage, like: sums.Place) -> sums.Place:
    if isinstance(storage, tree.Variable):
        return storage
    assert isinstance(like, tree.Element)
    return replace(like, array=storage)


def _declaration(storage: tree.Storage, span: Span) -> tree.Statement:
    if isinstance(storage, tree.Array):
        return tree.DeclareArray(storage, span)
    return tree.Declare(storage, tree.zero(storage.type), span)
