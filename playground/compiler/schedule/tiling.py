"""Computes a contraction a tile at a time, with the tile's sums in registers.

Lanes run along one group of axes, and the loop is unrolled and jammed along the other. What depends
on only one group is computed once and packed. Each sum still adds its terms in their order.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import cast

from playground.compiler.analysis.affine import apply, converted, integer
from playground.compiler.analysis.nests import Contraction, Nest
from playground.compiler.analysis.sizes import bounds, extent, most_volume, volume
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.builtins import GUARDED_PRODUCT
from playground.compiler.ir.folds import counter_over, only_if
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import Size, ceil_div, most
from playground.compiler.ir.types import DOUBLE, FLOAT
from playground.compiler.ir.values import SELECT, Axis, Fold, Load, State, Value
from playground.compiler.passes.from_graph import Writer
from playground.compiler.schedule.indexing import at_most, in_panels, scaled, unflattened
from playground.compiler.schedule.packing import Panels, packed
from playground.compiler.schedule.triangles import trips_of

_InTile = Callable[..., Value]
_Tile = tuple[int, int]  # its rows and lanes
_FULL_ENOUGH = 0.8  # of the lanes, for a further axis not to be worth flattening into them
_NEARLY_AS_FULL = 0.9  # for a wide tile, which is on average never quite as full at run-time sizes
_TERMS_TO_MOVE_ONE = 32
_DEEPEST_SUM = 3  # of products, in one term: each tangent adds a level


class Tiling:
    def __init__(self, stage: Stage, found: Contraction, tile: _Tile, wide: _Tile | None) -> None:
        self._stage, self._nest = stage, (nest := found.nest)
        self._height, self._width = tile
        self._rows, self._lanes, self._is_trailing = _sides(stage, found, self._width)
        fullness = functools.partial(_fullness, self._lanes)
        enough = _NEARLY_AS_FULL if isinstance(volume(self._lanes), Size) else 1
        if fullness(self._width // 2) * _FULL_ENOUGH > fullness(self._width):
            self._width //= 2
        elif wide and _fullness(self._lanes[-1:], wide[1]) >= fullness(self._width) * enough:
            self._height, self._width = wide
        self._height = min(self._height, most_volume(self._rows))
        self._batch = [each for each in stage.axes if each not in (*self._rows, *self._lanes)]

        tests = [*nest.conditions, *nest.limits]
        self._outer_tests = [each for each in tests if each.free.isdisjoint(nest.counters)]
        self._tests = [each for each in tests if each not in self._outer_tests]
        self._terms = [_unguarded(each, self._side) for each in nest.terms]
        self._blocks_go_by_trip = stage.is_derived or _fills_blocks_evenly(nest, self._tests)
        if self._blocks_go_by_trip:
            self._fold_tests_into_factors()
        untouched = list(nest.terms), len(tests) - len(self._outer_tests)
        self._may_differ_at_nan = (self._terms, len(self._tests)) != untouched
        parts = values.nodes(*self._terms, *self._tests, stop_at=self._side)
        self._operands = [each for each in parts if self._side(each) and each.operands]
        self._has_inner_loops = any(isinstance(e.op, Fold) and not self._side(e) for e in parts)

    def suits(self, largest_buffer: int) -> bool:
        counters = self._nest.counters
        sizes = (most_volume({*each.free, *counters, *self._side(each)}) for each in self._operands)
        return not self._has_inner_loops and max(sizes, default=0) <= largest_buffer

    def _side(self, value: Value) -> Sequence[Value]:
        """The group of a float that changes from trip to trip, if it has only one."""
        counters = self._nest.counters
        own = {*counters, *self._stage.axes}
        if value.type != FLOAT or value.free.isdisjoint(counters) or not value.free <= own:
            return ()
        if value.free.isdisjoint(self._lanes):
            return self._rows
        return self._lanes if value.free.isdisjoint(self._rows) else ()

    def _fold_tests_into_factors(self) -> None:
        """A zero factor leaves a term out, unless the other factor is NaN or infinite."""
        kept = []
        for test in self._tests:
            masked = [self._masked(each, test, _DEEPEST_SUM) for each in self._terms]
            if all(masked):
                self._terms = list(filter(None, masked))
            else:
                kept.append(test)
        self._tests = kept

    def _masked(self, term: Value, test: Value, depth: int) -> Value | None:
        """Of a product or a sum of them, with a factor of each zero unless the test holds."""
        if term.op in ("+", "-") and depth:
            parts = [self._masked(each, test, depth - 1) for each in term.operands]
            return values.with_operands(term, list(filter(None, parts))) if all(parts) else None
        factors = list(term.operands) if term.op == "*" else []
        masked = [values.select(test, each, values.ZERO) for each in factors]
        sizes = {
            at: most_volume(each.free) / most_volume(factors[at].free)
            for at, each in enumerate(masked)
            if self._side(each) and self._side(each) == self._side(factors[at])
        }
        if not sizes:
            return None
        at = min(sizes, key=sizes.__getitem__)
        factors[at] = masked[at]
        return values.operation("*", *factors)

    def lowered(self, setting: Setting) -> tuple[list[Stage], tree.Module]:
        """The stages that pack, and the module that reads them."""
        panels = {each: self._packed(each, setting) for each in self._operands}
        batch: dict[Value, Value] = {each: Axis(extent(each)) for each in self._batch}
        panel = Axis(ceil_div(volume(self._lanes), self._width))
        tile, lane = Axis(ceil_div(volume(self._rows), self._height)), Axis(self._width)
        column = (
            values.operation("+", scaled(panel, self._width), lane) if panel.size != 1 else lane
        )
        across = in_panels(panel, lane, self._width, self._lanes)
        across = batch | {each: at_most(own, bounds(each)[1]) for each, own in across.items()}

        def in_tile(value: Value, row: Value, trip: Value | None = None) -> Value:
            """The value for a row of the tile, and in a trip."""
            flat = at_most(
                values.operation("+", scaled(tile, self._height), row), volume(self._rows) - 1
            )
            new = across | unflattened(flat, self._rows)
            if trip:
                new |= unflattened(trip, self._nest.counters)
                for operand, own in panels.items():
                    first, last = cast(tuple[Value, Value], (panel, lane))
                    if self._side(operand) == self._rows:
                        first, last = _in_panel(tile, row, self._height, own.view[-1]) or (
                            flat,
                            zero,
                        )
                    new[operand] = own.at(batch, first, trip, last)
            return values.substituted(value, new)

        zero, domain = (
            values.constant(0),
            (*cast(Iterable[Axis], batch.values()), panel, tile, lane),
        )
        roots = [in_tile(each, zero, zero) for each in (*self._terms, *self._tests)]
        roots += (
            [self._stage.value]
            if self._may_differ_at_nan
            else [self._nest.start, *self._outer_tests]
        )
        empty = setting.module(tuple(each.size for each in domain), *roots)
        writer = Writer(replace(empty, span=self._stage.value.span or empty.span), domain)
        results = self._add_up(writer, in_tile)

        with writer.each(self._height) as row:
            flat = values.operation("+", scaled(tile, self._height), row)
            sizes = {flat: volume(self._rows), column: volume(self._lanes)}
            inside = (values.compared("<", i, values.constant(n)) for i, n in sizes.items())
            with writer.when(values.all_of(inside)):
                writer.know(
                    total := State(FLOAT), tree.Element(results, writer.of(row), writer.span)
                )
                tests = in_tile(values.all_of(self._outer_tests), row)
                result = values.select(tests, total, in_tile(self._nest.start, row))
                if self._may_differ_at_nan:
                    is_nan = values.compared("!=", result, result)
                    result = only_if(is_nan, in_tile(self._stage.value, row), result)
                leading = self._stage.axes[: -len(self._lanes) if self._is_trailing else None]
                indices = [in_tile(each, row) for each in leading] + [column] * self._is_trailing
                writer.write(indices, writer.of(result))
        shape = (*(each.size for each in leading), *[volume(self._lanes)] * self._is_trailing)
        return [own.stage for own in panels.values() if own.stage], writer.module(
            shape, self._width
        )

    def _packed(self, operand: Value, setting: Setting) -> Panels:
        group, counters = self._side(operand), self._nest.counters
        loads = [each for each in values.nodes(operand) if isinstance(each.op, Load)]
        is_along_rows = any(group[-1] in each.operands[-1].free for each in loads if each.operands)
        rows_at_once = math.ceil(min(self._width, most_volume(group)) / self._height) * self._height
        width = self._width if group == self._lanes else rows_at_once if is_along_rows else 1
        return packed(operand, group, counters, width, setting)

    def _add_up(self, writer: Writer, in_tile: _InTile) -> tree.Array:
        """Emits the loops, and returns an array of each row's sums."""
        span, rows = writer.span, [values.constant(each) for each in range(self._height)]
        blocks = [writer.variable("sum", writer.of(in_tile(self._nest.start, r))) for r in rows]
        count, step = volume(self._nest.counters), max(sums.BLOCK // len(self._terms), 1)

        first, last = trips_of(
            self._nest, [functools.partial(in_tile, row=r) for r in rows], self._lanes
        )

        def add(start: Value, end: Value) -> None:
            with writer.counting(trip := counter_over(start, end), start, end):
                for block, row in zip(blocks, rows, strict=True):
                    with writer.when(in_tile(values.all_of(self._tests), row, trip)):
                        for term in self._terms:
                            self._add(writer, block, in_tile(term, row, trip))

        results: list[tree.Expression] = list(blocks)
        if most(count) <= step or not self._blocks_go_by_trip:
            add(first, last)
        else:
            totals = [writer.variable("total", tree.zero(DOUBLE)) for _ in rows]
            with writer.each(ceil_div(count, step)) as number:
                start = scaled(number, step)
                end = values.shifted(start, step)
                add(values.operation("max", start, first), values.operation("min", end, last))
                for total, block in zip(totals, blocks, strict=True):
                    whole = apply("+", total, converted(DOUBLE, block))
                    writer.emit(tree.Assign(total, whole, span))
                    writer.emit(tree.Assign(block, tree.zero(FLOAT), span))
            results = [converted(FLOAT, each) for each in totals]
        array = tree.Array(writer.name("sums"), FLOAT, len(rows), integer(len(rows)))
        writer.emit(tree.DeclareArray(array, span))
        for at, result in enumerate(results):
            writer.emit(tree.Store(tree.Element(array, integer(at), span), result, span))
        return array

    def _add(self, writer: Writer, block: tree.Variable, term: Value) -> None:
        if self._stage.is_derived and term.op == "*":
            new = apply("fmuladd", *map(writer.of, term.operands), block)
        else:
            new = apply("+", block, writer.of(term))
        # Through a copy it is no sum, and is not given blocks a second time.
        value = writer.variable("", new) if self._blocks_go_by_trip else new
        writer.emit(tree.Assign(block, value, writer.span))


def _in_panel(tile: Value, row: Value, height: int, width: int) -> tuple[Value, Value] | None:
    """Where a tile's row is, if its operand is packed several tiles to a panel."""
    if width == 1:
        return None
    panel, within = (
        values.operation(each, tile, values.constant(width // height)) for each in "/%"
    )
    return panel, values.operation("+", scaled(within, height), row)


def _fullness(group: Sequence[Value], width: int) -> float:
    """A run-time size counts as one near the top of its class, with half a panel to spare."""
    if isinstance(size := volume(group), Size):
        usual, spare = (size.least + 3 * size.most) / 4, width / 2 * bool(size % width)
        return usual / min(max(usual + spare, width), ceil_div(size.most, width) * width)
    return size / (math.ceil(size / width) * width)


def _sides(
    stage: Stage, found: Contraction, width: int
) -> tuple[Sequence[Value], Sequence[Value], bool]:
    """The axes of the rows and of the lanes, and whether those are the stage's last."""
    ordered = [[each for each in stage.axes if each in group] for group in found.groups]
    rows, lanes = sorted(ordered, key=lambda group: stage.axes.index(group[-1]))
    reads = [each for each in values.nodes(*found.nest.terms) if isinstance(each.op, Load)]

    def cost(group: Sequence[Value]) -> float:
        """In terms: those of all lanes, and the elements that must be moved one by one."""
        last = group[-1]
        is_whole = most(extent(last)) >= width // 2
        moved = sum(
            most_volume(each.free) * (last not in each.operands[-1].free or not is_whole)
            for each in reads
            if last in each.free
        )
        moved += most_volume(stage.axes) * (last is not stage.axes[-1])
        terms = most_volume({*stage.axes, *found.nest.counters}) / _fullness(group, width // 2)
        return terms + _TERMS_TO_MOVE_ONE * moved

    if cost(rows) < cost(lanes):
        rows, lanes = lanes, rows
    count = 1
    while count < len(lanes) and _fullness(lanes[-count:], width) < _FULL_ENOUGH:
        count += 1
    return rows, lanes[-count:], tuple(lanes[-count:]) == stage.axes[-count:]


def _fills_blocks_evenly(nest: Nest, tests: Sequence[Value]) -> bool:
    """Whether each sum's blocks end at the same trips."""
    outermost = nest.loops[0]
    ends_early = values.compared("<", outermost.counter, outermost.end)
    return most_volume(nest.counters) * len(nest.terms) <= sums.BLOCK or (
        sums.BLOCK % len(nest.terms) == 0 and all(each is ends_early for each in tests)
    )


def _unguarded(root: Value, is_packed: Callable[[Value], object]) -> Value:
    """`d == 0.0 ? 0.0 : d * t`, or a guarded product, as `d * t`: the same unless it is NaN."""

    @functools.cache
    def factors(product: Value) -> frozenset[Value]:
        parts = {"*": product.operands, "/": product.operands[:1], "unary -": product.operands}
        return frozenset([product]).union(*map(factors, parts.get(str(product.op), ())))

    @functools.cache
    def plain(term: Value) -> Value:
        if term.op == GUARDED_PRODUCT and not is_packed(term):
            return values.operation("*", *map(plain, term.operands))
        if term.op in ("*", "unary -") or (term.op in ("+", "-") and not is_packed(term)):
            return values.with_operands(term, [plain(each) for each in term.operands])
        if term.op != SELECT:
            return term
        test, if_zero, product = term.operands
        is_guard = test.op == "==" and test.operands[1] is if_zero is values.ZERO
        return plain(product) if is_guard and test.operands[0] in factors(product) else term

    return plain(root)
