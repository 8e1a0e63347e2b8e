"""The adjoint's sweep, through memory, barriers and shuffles.

A load reverses to an atomic add, and an atomic add to a load. A store reverses to an exchange with
zero, so of several threads that stored equal values exactly one takes the cotangent. A barrier
reverses to a barrier.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from playground.compiler.analysis.affine import apply, compare, converted, integer
from playground.compiler.analysis.effects import evaluated
from playground.compiler.derive.adjoint.cotangents import Cotangents, Term
from playground.compiler.derive.adjoint.sweep import Step, Sweeper, Versions
from playground.compiler.derive.backward.convergence import ALL_LANES
from playground.compiler.derive.backward.loops import Trip, cast
from playground.compiler.derive.backward.refills import Refill
from playground.compiler.derive.backward.replay import Transfer
from playground.compiler.derive.backward.tidying import without_dead_work
from playground.compiler.derive.steps import Splitter, single_addition
from playground.compiler.errors import Span
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import DOUBLE, FLOAT, UINT, Scalar


class GridSweeper(Sweeper):
    def __init__(
        self,
        replay: tree.Block,
        names: Names,
        active: set[tree.Storage | str],
        cotangents: Mapping[Memory, Memory],
        slots: Mapping[Scalar, Memory],
        thread: tree.Variable,
    ) -> None:
        """`slots` has shared memory with a float for each `thread`, to reverse shuffles through."""
        self._main = Splitter(names, active, replay).block(replay)
        super().__init__(names, active, self._main, None)
        self._cotangents, self._slots, self._thread = cotangents, slots, thread
        self._lasting: Collection[Memory] = {*cotangents.values(), *slots.values()}

    def swept(self, span: Span) -> tree.Block:
        steps = self.forwards(self._main, {}, frozenset())
        cotangents = Cotangents({}, self._names.fresh, span)
        cotangents.code += self.cotangent_arrays(self._main)
        forward = self.backwards(steps, cotangents, to_the_end=False)
        both = without_dead_work(forward + cotangents.close(), (), self._lasting)
        return walk.rewritten(both, _with_doubles)

    def _is_reversed(self, statement: tree.Statement) -> bool:
        inner = walk.statements(walk.inner_statements(statement))
        is_shared = any(isinstance(each, Transfer | tree.Barrier) for each in inner)
        return is_shared or super()._is_reversed(statement)

    def _arrays_needed(self, statement: tree.Statement) -> set[tree.Storage]:
        """Not those that it only adds to, as a matmul does to its tile of sums."""
        used: set[tree.Storage] = set()
        for each in walk.statements((statement,)):
            if isinstance(each, tree.Store) and (addition := single_addition(each)):
                used.update(walk.used(addition.term, each.element.index))
            else:
                used.update(walk.used(*evaluated(each)))
        return super()._arrays_needed(statement) & used

    def _copy(self, step: Step) -> tuple[tree.Block, tree.Statement]:
        start, copy = super()._copy(step)
        return start, walk.rewritten((copy,), lambda each: (each,) * (type(each) is not Transfer))[
            0
        ]

    def _simple(self, step: Step, cotangents: Cotangents) -> None:
        statement = step.statement
        if isinstance(statement, Transfer):
            self._transfer(statement, step.before, cotangents)
        elif isinstance(statement, tree.StoreMemory | tree.Barrier):
            step.code = walk.renamed((statement,), step.before)
            if isinstance(statement, tree.Barrier) and not isinstance(statement, Refill):
                cotangents.code.append(replace(step.code[0], span=cotangents.span))
        else:
            if isinstance(statement, tree.Declare | tree.Assign):
                self._shuffle(statement, step.before, cotangents)
            super()._simple(step, cotangents)

    def _transfer(self, transfer: Transfer, versions: Versions, cotangents: Cotangents) -> None:
        memory, value = self._cotangents[transfer.address.memory], transfer.value
        index = walk.substituted(transfer.address.index, versions)
        address = tree.Address(memory, memory.format, index, cotangents.span)
        taken = tree.Atomic("exch", address, (tree.zero(address.type),))
        if not isinstance(value, tree.Variable) or value not in self._active:
            cotangents.code += [self._ignoring(taken)] * (transfer.kind == "store")
        elif transfer.kind != "load":
            own = cotangents.new(value, taken if transfer.kind == "store" else tree.Load(address))
            cotangents.add(value, Term(own))
        elif term := cotangents.take(value):
            cotangents.code.append(self._ignoring(tree.Atomic("add", address, (term.value(),))))

    def _ignoring(self, atomic: tree.Atomic) -> tree.Declare:
        unused = tree.Variable(self._names.fresh("unused"), atomic.type)
        return tree.Declare(unused, atomic, atomic.address.span)

    def _shuffle(
        self, statement: tree.Declare | tree.Assign, versions: Versions, cotangents: Cotangents
    ) -> None:
        """Any number of lanes may have taken one lane's value, so they add into its slot."""
        shuffle, span = statement.value, cotangents.span
        if not isinstance(shuffle, tree.Shuffle):
            return
        if not isinstance(value := shuffle.value, tree.Variable) or value not in self._active:
            return
        if not (term := cotangents.take(statement.variable, as_variable=True)):
            return
        lane, mask = (walk.substituted(each, versions) for each in (shuffle.lane, shuffle.mask))
        slots, first = self._slots[value.type], apply("&", self._thread, integer(-grid.WARP_SIZE))
        own = tree.Address(slots, slots.format, self._thread, span)
        add = tree.Atomic("add", replace(own, index=apply("+", first, lane)), (term.base,))
        sends: tree.Expression = compare("!=", term.base, tree.zero(term.base.type))
        if mask != ALL_LANES:
            bit = apply("&", apply(">>", mask, converted(UINT, lane)), tree.Constant(1, UINT))
            sends = tree.both(sends, compare("!=", bit, tree.zero(UINT)))
        cotangents.code += (
            tree.StoreMemory(own, tree.zero(own.type), span),
            tree.Barrier(span, mask),
            tree.If(sends, (self._ignoring(add),), (), span),
            tree.Barrier(span, mask),
        )
        cotangents.add(value, Term(cotangents.new(value, tree.Load(own))))

    def _hands_on(self, loop: tree.Loop, step: Step) -> bool:
        uses: dict[Memory, list[Transfer]] = {}
        for each in walk.statements(loop.body):
            if isinstance(each, Transfer):
                uses.setdefault(each.address.memory, []).append(each)
        return super()._hands_on(loop, step) or not all(
            {each.kind for each in own} in ({"load"}, {"add"}) or _has_own_elements(loop, own)
            for own in uses.values()
        )

    def _last_trip_first(
        self, loop: tree.Loop, step: Step, at_start: Versions, body: tree.Block
    ) -> tree.Block:
        """An induction variable, such as a pointer that moves on, steps back with no history."""
        span, starts, steps = loop.span, list[tree.Statement](), list[tree.Statement]()
        for variable, stride in Trip(loop).strides.items():
            if variable in step.after:
                own = self.fresh(variable)
                earlier = walk.substituted(stride.undone(variable), step.before | {variable: own})
                starts.append(tree.Declare(own, step.after[variable], span))
                steps += (
                    tree.Assign(own, earlier, span),
                    tree.Declare(at_start[variable], own, span),
                )
        body = (*steps, *body)
        body = without_dead_work(body, self._effects.of_block(body).writes, self._lasting)
        return *starts, *super()._last_trip_first(loop, step, at_start, body)


def _has_own_elements(loop: tree.Loop, transfers: list[Transfer]) -> bool:
    """Whether each trip has an element or a vector to itself, as in `y[i] = f(y[i])`."""
    trip = Trip(loop)
    tested = [each for each in walk.used(loop.condition) if each in trip.changing]
    last = {walk.stored(each) for each in loop.step or loop.body[-1:]}
    firsts = {trip.expanded(each.address.index) for each in transfers if each.address.part == 0}
    if walk.has_barrier(loop.body) or len({each.address.width for each in transfers}) > 1:
        return False
    if len(firsts) != 1 or not _has_whole_vectors(transfers):
        return False
    # The loop ends, so a counter that alone decides that does not stand still.
    match tested:
        case [tree.Variable() as counter] if counter in trip.strides and counter in last:
            return trip.moves_with(firsts.pop(), counter)
    return False


def _has_whole_vectors(transfers: list[Transfer]) -> bool:
    """Dead code, or a part that carries no derivative, may have taken some of a vector's away."""
    parts = [each.address.part for each in transfers]
    width = transfers[0].address.width
    return parts == [*range(width)] * (len(parts) // width)


def _with_doubles(statement: tree.Statement) -> tree.Block:
    """The rules are written for floats. As in C, what has a double operand is a double."""
    statement = walk.map_own_expressions(statement, _promoted)
    if isinstance(statement, tree.Declare | tree.Assign | tree.Store):
        target = walk.stored(statement)
        assert target
        statement = replace(statement, value=_as(target.type, statement.value))
    return (statement,)


def _promoted(value: tree.Expression) -> tree.Expression:
    match value := walk.map_operands(value, _promoted):
        case tree.Apply(name, operands) if any(each.type == DOUBLE for each in operands):
            wide = tuple(_as(DOUBLE, each) for each in operands)
            return tree.Apply(name, wide, PRIMITIVES[name].result or DOUBLE)
        case tree.Select(condition, if_true, if_false) if DOUBLE in (if_true.type, if_false.type):
            return tree.Select(condition, _as(DOUBLE, if_true), _as(DOUBLE, if_false), DOUBLE)
        case tree.Atomic(operands=operands):
            return replace(value, operands=tuple(_as(value.type, each) for each in operands))
    return value


def _as(scalar: Scalar, value: tree.Expression) -> tree.Expression:
    if isinstance(value, tree.Constant) and value.type == FLOAT:
        return tree.Constant(value.value, scalar)
    return cast(scalar, value)
