"""Makes every thread reach every barrier, shuffle and vote.

A forward kernel's thread may return early, and then counts at no barrier. In a backward kernel it
has yet to go back through what it did, in step with the others. So it stays, with its work under a
predicate, and a loop around a barrier runs until no thread is left in it.
"""

from dataclasses import replace

from playground.compiler.analysis import accesses
from playground.compiler.analysis.accesses import has_collective, is_block_barrier
from playground.compiler.analysis.affine import apply, compare, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.backward.preparing import without_header
from playground.compiler.errors import Span
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL, INT, UINT, Scalar

ALL_LANES = tree.Constant(2**grid.WARP_SIZE - 1, UINT)


def converged(main: tree.Block, names: Names) -> tree.Block:
    """Only a thread that has done nothing may still return."""
    main = _with_idle_returns(main)
    return _Converger(main, names).block(main, tree.TRUE) if has_collective(main) else main


def _with_idle_returns(block: tree.Block) -> tree.Block:
    if not block or not isinstance(last := block[-1], tree.If) or (last.if_true and last.if_false):
        return block
    if accesses.written(block[:-1]) or has_collective(block[:-1]):
        return block
    is_idle = tree.negation(last.condition) if last.if_true else last.condition
    leave = tree.If(is_idle, (tree.Jump("return", last.span),), (), last.span)
    return *block[:-1], leave, *_with_idle_returns(last.if_true or last.if_false)


def _under(predicate: tree.Expression, condition: tree.Expression) -> tree.Expression:
    return condition if predicate == tree.TRUE else tree.both(predicate, condition)


class _Converger:
    def __init__(self, main: tree.Block, names: Names) -> None:
        self._names, self._effects = names, Effects()
        self._written = accesses.written(main)
        self._flag = Memory(names.fresh("any_left"), "shared", Format.INT32, Format.INT32.size)
        self._varying: set[tree.Storage] = set()  # may differ between the threads of a block
        known = -1
        while known < (known := len(self._varying)):
            self._find_varying(main, is_predicated=False)

    def _find_varying(self, block: tree.Block, *, is_predicated: bool) -> None:
        for each in block:
            if isinstance(each, tree.If | tree.Loop) and has_collective((each,)):
                parts_ways = not self._is_uniform(each.condition)
                if parts_ways:
                    self._varying.update(self._effects.of(each).writes)
                    if isinstance(each, tree.Loop) and each.counter:
                        self._varying.add(each.counter.variable)
                inner = walk.inner_statements(each)
                self._find_varying(inner, is_predicated=is_predicated or parts_ways)
            elif not self._is_common(each, may_load=not is_predicated):
                self._varying.update(self._effects.of(each).writes)

    def _is_uniform(self, value: tree.Expression, *, may_load: bool = False) -> bool:
        match value:
            case tree.Variable():
                return value not in self._varying
            case tree.Coordinate():
                return value not in grid.THREAD_INDEX
            case tree.Load(address) if may_load and address.memory not in self._written:
                return self._is_uniform(address.index)
        is_plain = not isinstance(value, tree.Action | tree.Access)
        return is_plain and all(map(self._is_uniform, walk.operands(value)))

    def _is_common(self, statement: tree.Statement, *, may_load: bool = False) -> bool:
        """Whether all threads may run it, whatever their predicates, and get the same."""
        return all(
            isinstance(each, tree.Declare | tree.Assign | tree.If | tree.Loop)
            and walk.stored(each) not in self._varying
            and self._is_uniform(walk.own_expressions(each)[0], may_load=may_load)
            for each in walk.statements((statement,))
        )

    def block(self, block: tree.Block, predicate: tree.Expression) -> tree.Block:
        done: list[tree.Statement] = []
        waiting: list[tree.Statement] = []  # to go under the predicate
        for position, each in enumerate(block):
            is_collective = has_collective((each,))
            if not is_collective and predicate != tree.TRUE and not self._is_common(each):
                waiting.append(each)
                continue
            if is_collective or not isinstance(each, tree.Declare):
                done += self._predicated(waiting, predicate, block[position:])
                waiting = []
            if not is_collective:
                done.append(each)
            elif isinstance(each, tree.If):
                done += self._if(each, predicate)
            elif isinstance(each, tree.Loop):
                done += self._loop(each, predicate)
            elif isinstance(each, tree.Barrier):
                is_widened = each.mask and predicate != tree.TRUE
                done.append(replace(each, mask=ALL_LANES) if is_widened else each)
            else:
                assert isinstance(each, tree.Declare | tree.Assign)
                exchange, waiting = self._exchange(each, predicate)
                done.append(exchange)
        return *done, *self._predicated(waiting, predicate, ())

    def _predicated(
        self, statements: list[tree.Statement], predicate: tree.Expression, later: tree.Block
    ) -> tree.Block:
        if not statements:
            return ()
        effect = self._effects.of_block(later)
        lasting = effect.reads | effect.writes
        before: list[tree.Statement] = []
        inside: list[tree.Statement] = []
        for each in statements:
            if isinstance(each, tree.Declare) and each.variable in lasting:
                before.append(replace(each, value=tree.zero(each.variable.type)))
                inside.append(tree.Assign(each.variable, each.value, each.span))
            else:
                (before if isinstance(each, tree.DeclareArray) else inside).append(each)
        return *before, tree.If(predicate, tuple(inside), (), statements[0].span)

    def _declare(self, wish: str, value: tree.Expression, span: Span) -> tree.Declare:
        variable = tree.Variable(self._names.fresh(wish), value.type, wish)
        self._varying.add(variable)
        return tree.Declare(variable, value, span)

    def _exchange(
        self, each: tree.Declare | tree.Assign, predicate: tree.Expression
    ) -> tuple[tree.Statement, list[tree.Statement]]:
        """A shuffle or a vote for all lanes, and what is then left to do under the predicate."""

        def or_zero(value: tree.Expression, scalar: Scalar) -> tree.Expression:
            return tree.Select(predicate, value, tree.zero(scalar), scalar)

        action = each.value
        assert isinstance(action, tree.Shuffle | tree.Ballot)
        if predicate == tree.TRUE:
            return replace(each, value=replace(action, mask=action.mask or ALL_LANES)), []
        if isinstance(action, tree.Shuffle):
            value, lane = or_zero(action.value, action.type), or_zero(action.lane, INT)
            got = self._declare(
                "other", tree.Shuffle(value, lane, ALL_LANES, action.span), each.span
            )
            return got, [replace(each, value=got.variable)]
        ballot = tree.Ballot(tree.both(predicate, action.condition), ALL_LANES, action.span)
        got = self._declare("votes", ballot, each.span)
        return got, [replace(each, value=apply("&", got.variable, action.mask or ALL_LANES))]

    def _if(self, each: tree.If, predicate: tree.Expression) -> tree.Block:
        if self._is_uniform(each.condition):
            if_true, if_false = (
                self.block(own, predicate) for own in (each.if_true, each.if_false)
            )
            return (replace(each, if_true=if_true, if_false=if_false),)
        taken = self._declare("is_taken", _under(predicate, each.condition), each.span)
        other = _under(predicate, tree.negation(taken.variable))
        skipped = self._declare("is_skipped", other, each.span)
        branches = [(each.if_true, taken.variable), (each.if_false, skipped.variable)]
        # Threads that go off to their end have done their stores when a barrier lets the others go.
        branches.sort(key=lambda branch: walk.has_barrier(branch[0]))
        return taken, skipped, *(own for branch in branches for own in self.block(*branch))

    def _loop(self, loop: tree.Loop, predicate: tree.Expression) -> tree.Block:
        header = walk.inner_statements(replace(loop, body=()))
        if self._is_uniform(loop.condition):
            if predicate == tree.TRUE or all(map(self._is_common, header)):
                return (replace(loop, body=self.block(loop.body, predicate)),)
            return self.block(without_header(loop), predicate)
        if header:
            return self.block(without_header(loop), predicate)
        span, is_for_block = loop.span, any(map(is_block_barrier, walk.statements(loop.body)))
        going = self._declare("is_looping", _under(predicate, loop.condition), span)
        body = (*loop.body, tree.Assign(going.variable, loop.condition, span))
        first, any_at_first = self._vote(going.variable, span, is_for_block=is_for_block)
        again, any_again = self._vote(going.variable, span, is_for_block=is_for_block)
        goes_on = self._declare("goes_on", any_at_first, span)
        body = (
            *self.block(body, going.variable),
            *again,
            tree.Assign(goes_on.variable, any_again, span),
        )
        return going, *first, goes_on, tree.Loop(None, goes_on.variable, (), body, span)

    def _vote(
        self, holds: tree.Variable, span: Span, *, is_for_block: bool
    ) -> tuple[tree.Block, tree.Expression]:
        """Code that finds whether it holds for any thread of the block or of the warp."""
        assert holds.type == BOOL
        if not is_for_block:
            votes = self._declare("votes", tree.Ballot(holds, ALL_LANES, span), span)
            return (votes,), compare("!=", votes.variable, tree.zero(UINT))
        flag = tree.Address(self._flag, Format.INT32, integer(0), span)
        votes = self._declare("votes", tree.Load(flag), span)
        code = (
            tree.Barrier(span),
            tree.StoreMemory(flag, integer(0), span),
            tree.Barrier(span),
            tree.If(holds, (tree.StoreMemory(flag, integer(1), span),), (), span),
            tree.Barrier(span),
            votes,
        )
        return code, compare("!=", votes.variable, integer(0))
