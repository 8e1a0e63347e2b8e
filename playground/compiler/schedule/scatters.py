"""A scatter as one pass over its terms, in their order, so that each sum keeps its bits."""

from contextlib import ExitStack

from playground.compiler.analysis.affine import apply, compare, converted, integer
from playground.compiler.analysis.nests import Scatter
from playground.compiler.analysis.sizes import extent, volume
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import most, possibly
from playground.compiler.ir.types import DOUBLE, FLOAT, INT, Scalar
from playground.compiler.ir.values import Value
from playground.compiler.passes.from_graph import Writer
from playground.compiler.schedule.indexing import flattened, unflattened

_MOST_ELEMENTS_IN_LANES = 2**16  # each lane has them all


def hits(scatter: Scatter) -> Value:
    """Whether a trip's terms go to any element."""
    in_range = (values.is_within(key, extent(axis)) for axis, key in scatter.keys.items())
    return values.all_of([*scatter.nest.conditions, *in_range])


def scattered(stage: Stage, scatter: Scatter, setting: Setting) -> tree.Module:
    nest, keyed = scatter.nest, [each for each in stage.axes if each in scatter.keys]
    others = tuple(each for each in stage.axes if each not in scatter.keys)
    writer = Writer(setting.module(tuple(each.size for each in others), stage.value), others)
    size, span = volume(keyed), writer.span

    def array(name: str, type_: Scalar) -> tree.Array:
        declared = tree.Array(writer.name(name), type_, size, integer(size))
        writer.emit(tree.DeclareArray(declared, span))
        return declared

    def element(of: tree.Array, index: Value) -> tree.Element:
        return tree.Element(of, writer.of(index), span)

    blocks = array(stage.name, FLOAT)
    is_long = scatter.counts_every_trip and possibly(volume(nest.counters) >= sums.BLOCK)
    totals, numbers = (array("totals", DOUBLE), array("numbers", INT)) if is_long else (None, None)
    if nest.start is not values.ZERO:
        with writer.each(size) as place:
            writer.emit(tree.Store(element(blocks, place), writer.of(nest.start), span))
    with ExitStack() as loops:
        for loop in nest.loops:
            loops.enter_context(writer.counting(loop.counter, loop.starts[loop.counter], loop.end))
        loops.enter_context(writer.when(hits(scatter)))
        place = flattened([scatter.keys[each] for each in keyed], keyed)
        block = element(blocks, place)
        if totals and numbers:  # the zeros that were left out would have filled blocks
            trip = flattened(nest.offsets, nest.counters)
            now = writer.of(values.operation("/", trip, values.constant(sums.BLOCK)))
            total, number = element(totals, place), element(numbers, place)
            next_block = (
                tree.Store(total, apply("+", total, converted(DOUBLE, block)), span),
                tree.Store(block, tree.zero(FLOAT), span),
                tree.Store(number, now, span),
            )
            writer.emit(tree.If(compare("!=", number, now), next_block, (), span))
        for term in nest.terms:
            writer.emit(tree.Store(block, apply("+", block, writer.of(term)), span))
    with writer.each(size) as place:
        result: tree.Expression = element(blocks, place)
        if totals:
            result = converted(FLOAT, apply("+", element(totals, place), converted(DOUBLE, result)))
        indices = unflattened(place, keyed)
        writer.write([indices.get(each, each) for each in stage.axes], result)
    return writer.module(stage.shape, lanes=1 if most(size) > _MOST_ELEMENTS_IN_LANES else None)
