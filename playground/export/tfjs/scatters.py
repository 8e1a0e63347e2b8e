"""A scatter section as a gather, since a shader writes only its own element."""

import math
from dataclasses import replace

from playground.compiler.analysis.affine import (
    all_of,
    apply,
    compare,
    counting_up,
    indices_of,
    integer,
)
from playground.compiler.analysis.cost import launch_work
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.derive.gather import as_any_gather
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.program import whole
from playground.compiler.ir.types import FLOAT, INT

# A browser resets a GPU that one shader holds for seconds.
_MOST_POINTS_SEARCHED = 2**28
_MOST_RERUNS_A_POINT = 64  # past that limit


def gathered(scatter: tree.Module) -> tree.Module:
    """From a flat module. Where its indices cannot be solved, each element tries every point."""
    interface, (name,) = scatter.interface, scatter.interface.adds_to
    if interface.output_type == FLOAT and not _may_raise(scatter):
        gather = as_any_gather(scatter)
    else:
        gather = _searching(scatter)
    gather = replace(
        gather, interface=replace(gather.interface, inputs=interface.given, is_scatter=False)
    )
    points, elements = math.prod(interface.output_shape), math.prod(interface.input(name).shape)
    if points * elements > _MOST_POINTS_SEARCHED and launch_work(
        whole(gather)
    ) > _MOST_RERUNS_A_POINT * (launch_work(whole(scatter)) + elements):
        adds = (each for each in walk.statements(scatter.main) if isinstance(each, tree.Accumulate))
        raise CompileError(
            f"WebGL cannot scatter: each of the {elements:,} elements of {name} would have to try "
            f"all {points:,} points, which is past the limit of {_MOST_POINTS_SEARCHED:,} in all; "
            "export it for fewer, or give the terms and their indices as outputs, for tf.scatterND",
            next(adds, scatter).span,
        )
    return gather


def _may_raise(scatter: tree.Module) -> bool:
    """A solved gather never visits a point that adds out of range, so it could not show that."""
    if scatter.interface.out_of_bounds != "raise":
        return False
    main = Ranges(scatter, whole_output(scatter)).block(scatter.main)
    targets = [each.target for each in walk.statements(main) if isinstance(each, tree.Accumulate)]
    return any(map(walk.fails_itself, [*targets, *walk.expressions(main)]))


def _searching(scatter: tree.Module) -> tree.Module:
    interface, span, names = scatter.interface, scatter.span, Names.of(scatter)
    output = interface.input(interface.adds_to[0])
    total = tree.Variable(names.fresh("total"), output.type)
    point = [tree.Variable(names.fresh("point"), INT) for _ in interface.output_shape]
    element = [tree.Variable(names.fresh("element"), INT) for _ in output.shape]

    def within(index: tree.Expression, size: int) -> tree.Expression:
        match interface.out_of_bounds:
            case "raise":
                return apply("checkedIndex", index, integer(size))
            case "clamp":
                return apply("clamp", index, integer(0), integer(size - 1))
        return index

    def at_the_point(each: tree.Expression) -> tree.Expression:
        if isinstance(each, tree.Read):
            each = replace(each, indices=indices_of(each, interface))
        if isinstance(each, tree.Coordinate):
            return point[each.axis]
        return walk.map_operands(each, at_the_point)

    def kept_if_its_own(each: tree.Statement) -> tree.Block:
        if not isinstance(each, tree.Accumulate):
            return (each,)
        # All are computed first, so that every element sees whatever is out of range.
        indices = map(within, each.target.indices or (), output.shape)
        values = [*indices, each.value]
        own = [tree.Variable(names.fresh("added"), value.type) for value in values]
        is_its_own = all_of(compare("==", a, b) for a, b in zip(own, element, strict=False))
        add = tree.Assign(total, apply("+", total, own[-1]), each.span)
        declared = (tree.Declare(*pair, each.span) for pair in zip(own, values, strict=True))
        return *declared, tree.If(is_its_own, (add,), (), each.span)

    body = walk.rewritten(walk.mapped(scatter.main, at_the_point), kept_if_its_own)
    for counter, size in reversed([*zip(point, interface.output_shape, strict=True)]):
        body = (counting_up(counter, integer(0), integer(size), body, span),)
    main = (
        *(tree.Declare(each, tree.Coordinate(axis), span) for axis, each in enumerate(element)),
        tree.Declare(total, tree.zero(output.type), span),
        *body,
        tree.SetOutput(total, span),
    )
    return replace(scatter, interface=interface.of_gather(output.name), main=main)
