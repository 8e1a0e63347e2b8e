"""Reads statements as what they leave in variables: branches, folds, and opaque code."""

import functools
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from playground.compiler import limits, stopping
from playground.compiler.analysis import linear
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import is_inside, magnitude
from playground.compiler.analysis.sizes import bounds
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values, walk
from playground.compiler.ir.symbolic import lesser, surely
from playground.compiler.ir.types import BOOL, FLOAT, INT
from playground.compiler.ir.values import SELECT, Fold, Loop, State, Value
from playground.compiler.passes import array_functions, counting, opaque_code
from playground.compiler.passes.array_functions import INDEX, Footprint, IrregularError
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.to_graph.expressions import (
    FAILS,
    ONE,
    Access,
    Context,
    ExpressionReader,
    Variables,
    either,
)
from playground.compiler.passes.to_graph.source import (
    MOST_NODES,
    MOST_RESULTS,
    is_long,
)

_MOST_COPIES, _MOST_STORES = 256, 16  # more stays code
_RUNS = tree.Variable("it runs", BOOL)


@dataclass
class Reader(ExpressionReader):
    """One reading. One that `watches` ends every loop if anything fails."""

    _limits: list[tuple[tree.Loop, Value]] = field(default_factory=list)
    _stores: list[Footprint] = field(default_factory=list)
    _fixed_loops: set[Value] = field(default_factory=set)  # the conditions that always hold

    def read(self) -> Variables:
        source, context = self.source, Context()
        variables: Variables = {source.output: _zero(source.output), FAILS: values.ZERO}
        if is_long(source.early):
            wanted = source.effects.of_block(source.late).reads
            self._opaque(_undeclared(source.early, variables), variables, context, wanted)
        else:
            self._block(source.early, variables, context)
        if source.late:
            self._opaque(source.late, variables, context, [source.output])
        if source.interface.adds_to and variables[source.output].operands:
            variables[source.output] = variables[source.output].operands[0]
        return variables

    def learn(self) -> bool:
        """Whether this reading took something for granted that the bounds do not bear out."""
        source = self.source
        huge = {
            id(loop)
            for loop, limit in self._limits
            if magnitude(bounds(limit)) > limits.TENSOR_ELEMENTS
        }
        if huge - source.opaque:
            source.opaque |= huge & source.capped
            source.capped |= huge
            return True
        unproved = {
            each.key for each in self._accesses if not is_inside(bounds(each.at), each.size)
        }
        is_new = not unproved <= source.unproved
        source.unproved |= unproved
        return is_new

    def _block(self, block: tree.Block, variables: Variables, context: Context) -> None:
        for is_store, group in itertools.groupby(block, lambda each: isinstance(each, tree.Store)):
            statements = tuple(group)
            if is_store and len(statements) > _MOST_STORES:  # such as a table of numbers
                self._opaque(statements, variables, context)
                continue
            for each in statements:
                self._statement(each, variables, context)

    def _statement(self, each: tree.Statement, variables: Variables, context: Context) -> None:
        self._span = each.span
        match each:
            case tree.Declare(variable) | tree.Assign(variable):
                value = variables[variable] = self._value(each.value, variables, context)
                if value.operands:
                    value.label = value.label or variable.label
            case tree.DeclareArray(array):
                variables[array] = _zero(array)
            case tree.Store(element, value) if value != element or walk.operands(element.index):
                self._store(each, variables, context)
            case tree.Store(element):
                self._index(element, element.array.length, variables, context)
            case tree.If():
                self._if(each, variables, context)
            case tree.Loop():
                self._loop(each, variables, context)

    def _store(self, store: tree.Store, variables: Variables, context: Context) -> None:
        array, new = store.element.array, self._value(store.value, variables, context)
        if new.operands:
            new.label = new.label or array.label.replace("[{}]", "")
        index = self._index(store.element, array.length, variables, context)
        old = self._element(variables[array], index)
        variables[array] = array_functions.with_element(variables[array], index, new, old)
        self._stores.append(Footprint(array, index))

    def _if(self, branch: tree.If, variables: Variables, context: Context) -> None:
        condition = self._value(branch.condition, variables, context)
        if_true, if_false = dict(variables), dict(variables)
        self._block(branch.if_true, if_true, context.under(condition))
        self._block(branch.if_false, if_false, context.under(values.operation("!", condition)))
        for each in variables:
            operands = condition, if_true[each], if_false[each]
            variables[each] = values.rebuilt(SELECT, operands, each.type, branch.span)

    def _loop(self, loop: tree.Loop, variables: Variables, context: Context) -> None:
        stopping.raise_if_cancelled()
        source, stores = self.source, len(self._stores)
        is_regular = (
            id(loop) not in source.opaque
            and _copies((loop,), source.effects) <= _MOST_COPIES
            and not (self._raises and walk.can_fail(loop.condition))
        )
        if is_regular:
            try:
                variables |= self._folds(loop, dict(variables), context)
            except IrregularError:
                source.opaque.add(id(loop))
                del self._stores[stores:]
            else:
                return
        self._opaque((loop,), variables, context)

    def _folds(self, loop: tree.Loop, variables: Variables, outer: Context) -> Variables:
        """What the loop changes."""
        self._block((loop.counter,) if loop.counter else (), variables, outer)
        carried = [*self.source.effects.of_block(loop.body + loop.step).writes, FAILS]
        states = {each: State(each.type, each.label.replace("[{}]", "")) for each in carried}
        arrays = {state: each for each, state in states.items() if isinstance(each, tree.Array)}
        inside: Variables = {**variables, **states, FAILS: values.ZERO}
        inside |= {each: array_functions.on_entry(state) for state, each in arrays.items()}
        # From zero, so that the loop's own failures do not depend on all that came before.
        failed, variables[FAILS] = variables[FAILS], values.ZERO
        context = Context(
            outer.open_sums | sums.sums_of(loop).keys(),
            (*outer.conditions, is_trip := State(BOOL)),
            either(outer.failed, either(failed, states[FAILS])),
        )
        accesses, stores = len(self._accesses), len(self._stores)
        tests = values.conjuncts(self._value(loop.condition, inside, outer))
        if self.source.has_fixed_trips(loop):
            self._fixed_loops.add(is_trip)
        self._block(loop.body + loop.step, inside, context)
        has_failures = inside[FAILS] is not values.ZERO
        inside[FAILS] = either(states[FAILS], inside[FAILS])

        scalars = {each: state for each, state in states.items() if state not in arrays}
        starts = {state: variables[each] for each, state in scalars.items()}
        updates = {state: inside[each] for each, state in scalars.items()}
        is_capped = id(loop) in self.source.capped
        count = counting.count_of(starts, updates, tests, states.values(), is_capped=is_capped)
        if not count or not _is_plain_test(count.goes_on, states.values(), arrays):
            raise IrregularError
        start = starts[count.counter]
        if is_capped and self._raises:
            count, overruns = self._within_reads(count, start, self._accesses[accesses:], context)
            failed = either(failed, values.select(overruns, ONE, values.ZERO))
        count.counter.counts = start, count.end, count.step
        self._limits += [(loop, each) for each in count.limits]

        test = counting.is_trip(count, start)
        in_trips = values.rewriting_upwards(lambda each: test if each is is_trip else None)
        fold = Fold((count.counter,), 0, count.step, False, self._always_hold(outer.conditions))
        updates = {state: in_trips(each) for state, each in updates.items()}
        closing = array_functions.Closing(
            Loop(fold, count.end, count.goes_on, starts, updates),
            {
                state: array_functions.Carried(
                    each,
                    variables[each],
                    in_trips(inside[each]),
                    each in context.open_sums,
                    each in context.open_sums - outer.open_sums,
                )
                for state, each in arrays.items()
            },
            self._stores[stores:],
        )
        self._stores[stores:] = closing.stores
        after: Variables = {each: closing.contents(state) for state, each in arrays.items()}
        if any(len(values.nodes(each)) > MOST_NODES for each in after.values()):
            raise IrregularError
        for each, state in scalars.items():
            is_sum = each in context.open_sums
            after[each] = closing.loop.taking(state, is_sum=is_sum).value(loop.span)
        after[FAILS] = either(failed, after[FAILS]) if has_failures else failed
        return after

    def _always_hold(self, conditions: Sequence[Value]) -> bool:
        return self._fixed_loops.issuperset(conditions)

    def _within_reads(
        self, count: counting.Count, start: Value, accesses: Sequence[Access], context: Context
    ) -> tuple[counting.Count, Value]:
        """Ends a loop where an index that every trip uses runs out; and says if it went further."""
        ends = []
        for each in accesses:
            form = linear.form_of(each.at, may_wrap=True)
            is_along = linear.without(form, linear.ONE) == {count.counter: 1}
            if is_along and self._always_hold(each.conditions[len(context.conditions) :]):
                by = form.get(linear.ONE, 0)
                ends += [each.size - by] if surely(abs(by) < each.size) else []
        if not ends or count.step != 1 or count.goes_on is not values.TRUE:
            return count, values.FALSE
        last, self.may_fail = values.constant(lesser(*ends)), True
        overruns = (values.compared(">", count.end, each) for each in (start, last))
        capped = count._replace(end=values.operation("min", count.end, last))
        return capped, values.all_of(overruns) if self.watches else values.FALSE

    def _opaque(
        self,
        block: tree.Block,
        variables: Variables,
        context: Context,
        wanted: Collection[tree.Storage] | None = None,
    ) -> None:
        source, span = self.source, block[0].span
        written = source.effects.of_block(block).writes
        if not context.open_sums.isdisjoint(written):
            raise IrregularError  # its terms are counted with those of the loop around it
        wanted = [each for each in (written if wanted is None else wanted) if each in variables]
        can_fail = self._raises and opaque_code.can_fail(block)
        self.may_fail |= can_fail
        given = {**variables, FAILS: values.ZERO, _RUNS: values.all_of(context.conditions)}
        may_be_long = source.may_be_long(block)
        if self.watches:
            given[FAILS] = either(context.failed, variables[FAILS]) if may_be_long else values.ZERO
            block = opaque_code.watched(block, FAILS, source.interface, source.may_not_end)
            wanted += [FAILS] * can_fail
        if may_be_long and context.conditions:
            block = (tree.If(_RUNS, block, (), span),)

        @functools.cache  # results that need the same code share one run
        def run(code: tree.Block) -> Value:
            return self._run(code, given, span)

        for each in wanted:
            code = pruned(block, [each]) if len(wanted) <= MOST_RESULTS else block
            is_array = isinstance(each, tree.Array)
            if each == source.output or each in source.effects.of_block(code).writes:
                operands = [run(code), *[INDEX] * is_array]
                value = values.node(values.Result(each), operands, each.type, span)
                value.label = each.label.replace("[{}]", "")
                variables[each] = either(variables[each], value) if each == FAILS else value
            if isinstance(each, tree.Array):
                self._stores.append(Footprint(each, values.constant(0), None))

    def _run(self, block: tree.Block, variables: Variables, span: Span) -> Value:
        source = self.source
        code = opaque_code.closed(block, source.interface)
        variables = variables | {each: source.axes[at] for each, at in code.coordinates.items()}
        effect = Effects().of_block(code.block)
        takes = tuple(effect.reads | effect.writes)
        taken = [
            array_functions.table(variables[each], each.length)
            if isinstance(each, tree.Array)
            else variables[each]
            for each in takes
        ]
        computed = [State(INT) for _ in range(max((len(at) for _, at in code.reads), default=0))]
        for read, fixed in code.reads:
            indices = [
                self._value(index, variables, Context()) if index else state
                for index, state in zip(fixed, computed, strict=False)
            ]
            taken.append(self._load(read, indices))
        whole = values.Code(code.block, takes, source.ranges.work(block))
        return values.node(values.Opaque(tuple(computed), whole), taken, FLOAT, span)


def _zero(like: tree.Storage) -> Value:
    return values.node(tree.zero(like.type), (), like.type)


def _undeclared(block: tree.Block, variables: Variables) -> tree.Block:
    """Moves the declarations of what the block leaves behind into `variables`."""
    kept: list[tree.Statement] = []
    for each in block:
        if isinstance(each, tree.Declare):
            variables[each.variable] = _zero(each.variable)
            kept.append(tree.Assign(each.variable, each.value, each.span))
        elif isinstance(each, tree.DeclareArray):
            variables[each.array] = _zero(each.array)
        else:
            kept.append(each)
    return tuple(kept)


def _is_plain_test(test: Value, states: Collection[Value], arrays: Collection[Value]) -> bool:
    """Whether one expression of the loop's scalars can say it."""
    return test.free.isdisjoint(arrays) and not any(
        isinstance(each.op, values.Binder) and not each.free.isdisjoint(states)
        for each in values.nodes(test)
    )


def _copies(block: tree.Block, effects: Effects) -> int:
    """Of one statement, at worst: a loop is written again for each variable that it carries."""
    return max(
        (
            _copies(walk.inner_statements(each), effects)
            * (max(len(effects.of(each).writes), 1) if isinstance(each, tree.Loop) else 1)
            for each in block
        ),
        default=1,
    )
