"""Gives the threads that share out a row the same number of trips through it.

In `for (c = lane; c < n; c += 32)`, some lanes make one trip fewer. Going back from its own last
trip, each would be at another place in memory and in its history, and no access would be a vector.
"""

from playground.compiler.analysis.accesses import has_collective
from playground.compiler.analysis.affine import Forms, apply, compare, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.backward.loops import uncast
from playground.compiler.ir import grid, sums, tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOATS, INT


def with_aligned_trips(main: tree.Block, names: Names) -> tree.Block:
    """Of the loops that hand a float from trip to trip. Others are reversed in their own order."""
    forms, effects = Forms(main, {}), Effects()

    def is_place_in_block(value: tree.Expression) -> bool:
        """Whether it is small and not negative, as a thread's or a lane's number is."""
        match value := uncast(forms.looked_through(uncast(value))):
            case tree.Constant(number):
                return 0 <= number <= 1024
            case tree.Apply("&", (_, tree.Constant() as mask)):
                return is_place_in_block(mask)
            case tree.Apply("+" | "%" | "/", operands):
                return all(map(is_place_in_block, operands))
        return value in grid.THREAD_INDEX

    def change(each: tree.Statement) -> tree.Block:
        match each:
            case tree.Loop(
                tree.Declare(counter, first),
                tree.Apply("<", (tested, limit)),
                (tree.Assign(stepped, tree.Apply("+", (added, size))),),
            ) if counter == tested == stepped == added and forms.writes[counter] == 1:
                carried = effects.of(each).writes.keys() - sums.sums_of(each).keys()
                is_rising = size in grid.BLOCK_SIZE or (
                    isinstance(size, tree.Constant) and 1 < size.value <= 1024
                )
                form = forms.of(limit)
                if (
                    form
                    and form.is_fixed
                    and is_rising
                    and is_place_in_block(first)
                    and not isinstance(first, tree.Constant)
                    and any(isinstance(v, tree.Variable) and v.type in FLOATS for v in carried)
                    and not has_collective(each.body)
                    and effects.of(each).writes.keys().isdisjoint(walk.used(first))
                ):
                    trip, span = tree.Variable(names.fresh("trip"), INT, "trip"), each.span
                    now = tree.Declare(counter, apply("+", first, apply("*", trip, size)), span)
                    body = now, tree.If(each.condition, each.body, (), span)
                    last = apply("/", apply("-", limit, integer(1)), size)
                    step = tree.Assign(trip, apply("+", trip, integer(1)), span)
                    start = tree.Declare(trip, integer(0), span)
                    return (tree.Loop(start, compare("<=", trip, last), (step,), body, span),)
        return (each,)

    return walk.rewritten(main, change)
