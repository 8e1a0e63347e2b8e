"""Ways back through a loop's trips, and through stores to arrays, whose old elements are pushed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from playground.compiler.analysis.affine import Affine, apply, compare, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.types import BOOL, INT


def counting(loop: tree.Loop, trips: tree.Variable) -> tree.Block:
    one_more = tree.Assign(trips, apply("+", trips, integer(1)), loop.span)
    return tree.Declare(trips, integer(0), loop.span), replace(loop, body=(*loop.body, one_more))


def counting_down(
    counter: tree.Variable,
    first: tree.Expression,
    last: tree.Expression,
    body: tree.Block,
    span: Span,
) -> tree.Loop:
    step = tree.Assign(counter, apply("-", counter, integer(1)), span)
    return tree.Loop(
        tree.Declare(counter, first, span), compare(">=", counter, last), (step,), body, span
    )


def by_counter(
    loop: tree.Loop,
    reverse: tree.Block,
    counter: tree.Variable,
    ends: tuple[int, int],
    kept: Mapping[tree.Variable, tree.Variable],
    fresh: Callable[[str], str],
) -> tuple[tree.Block, tree.Loop]:
    """A loop that may end early and its reverse, with arrays in place of the history.

    Every element goes back through all of the counter's values, so that neighbours stay in step.
    `kept` maps a variable of the loop to the one in which `reverse` wants it as the trip found it.
    """
    assert loop.counter
    span, trips, (first, end) = loop.span, tree.Variable(fresh("trips"), INT), ends
    now, then = (
        Affine({each: 1}, -first).expression() for each in (loop.counter.variable, counter)
    )
    arrays, stores, loads = [], [], []
    for variable, wanted in kept.items():
        array = tree.Array(fresh(variable.name), variable.type, end - first, integer(end - first))
        arrays.append(tree.DeclareArray(array, span))
        stores.append(tree.Store(tree.Element(array, now, span), variable, span))
        loads.append(tree.Declare(wanted, tree.Element(array, then, span), span))
    if_made = tree.If(compare("<", then, trips), (*loads, *reverse), (), span)
    return (
        (*arrays, *counting(replace(loop, body=(*stores, *loop.body)), trips)),
        counting_down(counter, integer(end - 1), integer(first), (if_made,), span),
    )


class Log:
    def __init__(
        self, arrays: Collection[tree.Storage], fresh: Callable[[str], str], effects: Effects
    ) -> None:
        self._arrays = arrays
        self._fresh = fresh
        self._effects = effects

    def block(self, block: tree.Block) -> tuple[tree.Block, tree.Block]:
        """The block with its pushes, and the code that pops them to put the arrays back."""
        pairs = [self._statement(statement) for statement in block]
        return (
            tuple([each for logged, _ in pairs for each in logged]),
            tuple([each for _, undo in reversed(pairs) for each in undo]),
        )

    def _statement(self, each: tree.Statement) -> tuple[tree.Block, tree.Block]:
        span = each.span
        if not any(array in self._effects.of(each).writes for array in self._arrays):
            return (each,), ()
        if isinstance(each, tree.Store):
            element = each.element
            index = tree.Variable(self._fresh("index"), INT)
            old = tree.Variable(self._fresh("old"), element.type)
            pops = [tree.Declare(v, tree.Pop(v.type, span), span) for v in (index, old)]
            return (
                (tree.Push(element, span), tree.Push(element.index, span), each),
                (*pops, tree.Store(replace(element, index=index), old, span)),
            )
        if isinstance(each, tree.If):
            (if_true, undo_true), (if_false, undo_false) = map(
                self.block, (each.if_true, each.if_false)
            )
            taken, was_taken = (tree.Variable(self._fresh("taken"), BOOL) for _ in range(2))
            return (
                (
                    tree.Declare(taken, each.condition, span),
                    tree.If(taken, if_true, if_false, span),
                    tree.Push(taken, span),
                ),
                (
                    tree.Declare(was_taken, tree.Pop(BOOL, span), span),
                    tree.If(was_taken, undo_true, undo_false, span),
                ),
            )
        assert isinstance(each, tree.Loop)
        body, undo = self.block(each.body)
        trips, made, left = (tree.Variable(self._fresh(n), INT) for n in ("trips", "trips", "trip"))
        return (
            (*counting(replace(each, body=body), trips), tree.Push(trips, span)),
            (
                tree.Declare(made, tree.Pop(INT, span), span),
                counting_down(left, made, integer(1), undo, span),
            ),
        )
