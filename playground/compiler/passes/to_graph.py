"""A flat module as a value graph.

A loop that counts, within the shapes' bounds, becomes folds. Any other stays code, in an `Opaque`.
"""

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from playground.compiler import limits, stopping
from playground.compiler.analysis import linear
from playground.compiler.analysis.affine import Forms, indices_of
from playground.compiler.analysis.cost import longest_axis
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.analysis.sizes import bounds
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values, walk
from playground.compiler.ir.types import BOOL, FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Fold, Loop, State, Value
from playground.compiler.passes import array_functions, counting, opaque_code
from playground.compiler.passes.array_functions import INDEX, Footprint, IrregularError
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.deferring import deferred
from playground.compiler.passes.settling import settled
from playground.compiler.passes.storable import with_float_loops

# More stays code, which keeps the time that splitting takes in bounds.
_MOST_NODES, _MOST_COPIES, _MOST_STORES, _MOST_RESULTS = 1500, 256, 16, 32
_MOST_WORK_ON_SPEC = 512  # for each element of the longest axis
_OUTPUT, _FAILS = tree.Variable("the output", FLOAT), tree.Variable("it fails", FLOAT)
_RUNS = tree.Variable("it runs", BOOL)
_ONE = values.constant(1.0, FLOAT)
_Variables = dict[tree.Storage, Value]


class NoGraphError(Exception):
    """Says what the module has that a graph cannot."""

    def __init__(self, reason: str, span: Span) -> None:
        super().__init__(reason)
        self.span = span


class Graph(NamedTuple):
    """If any element fails, `output` means nothing, and may have loops that never end."""

    axes: tuple[Axis, ...]
    output: Value  # of an adjoint, the `Opaque` that adds to the gradients
    fails: Value  # 1 for an element with an access out of range, and else 0


def to_graph(
    module: tree.Module, items: int | None = None, buffers: Mapping[str, str] = {}
) -> Graph:
    """With `items`, the batch is an axis before the others. `buffers` renames inputs."""
    source = _Source(module, items, buffers)
    while True:  # counters get their bounds only once their loops are read
        output = (reader := _Reader(source, watches=False)).read()[_OUTPUT]
        if not reader.learn():
            break
    fails = _Reader(source, watches=True).read()[_FAILS] if reader.may_fail else values.ZERO
    output, fails = (with_float_loops(settled(each, in_trips=True)) for each in (output, fails))
    return Graph((*source.batch, *source.axes), output, fails)


class _Source:
    """A module, and what earlier readings have found out about its parts, by their ids."""

    def __init__(self, module: tree.Module, items: int | None, buffers: Mapping[str, str]) -> None:
        self.interface, self.buffers, self.effects = module.interface, buffers, Effects()
        self.batch = () if items is None else (Axis(items),)
        self.axes = tuple(map(Axis, module.interface.output_shape))
        module = replace(module, main=walk.rewritten(module.main, _assigned))
        self.ranges = Ranges(module, whole_output(module), longest_axis(module.interface))
        self.module = self.ranges.module()
        self.early, self.late = self._parts()
        self._forms = Forms(self.early, dict(module.interface.extents))
        self.unproved: set[tuple[int, int]] = set()  # accesses, each with an axis
        self.capped: set[int] = set()  # loops whose own tests do not bound their trips
        self.opaque: set[int] = set()

    def _parts(self) -> tuple[tree.Block, tree.Block]:
        """What has side effects stays code. So does, in a long kernel, what no row shares."""
        main, last = self.module.main, tree.Coordinate(len(self.axes) - 1)
        is_long = _is_long(main)

        def acts(each: tree.Statement) -> bool:
            is_pop = any(isinstance(part, tree.Pop) for part in walk.own_expressions(each))
            return is_pop or isinstance(each, tree.Push | tree.Accumulate)

        def must_wait(each: tree.Statement) -> bool:
            parts = walk.subexpressions(*walk.own_expressions(each)) if is_long else []
            reads = (part for part in parts if isinstance(part, tree.Read))
            parts += [index for read in reads for index in indices_of(read, self.interface)]
            return acts(each) or walk.stored(each) == _OUTPUT or last in parts

        if not (is_long or self.interface.adds_to or any(map(acts, walk.statements(main)))):
            return main, ()
        early, late = deferred(self.module, must_wait)
        if _is_long(early) and len(self.effects.of_block(late).reads) > _MOST_RESULTS:
            return (), main
        return early, late

    def has_fixed_trips(self, loop: tree.Loop) -> bool:
        """Whether it makes one for each value within its counter's bounds, and at least one."""
        count = self._forms.count(loop)
        is_plain = count and abs(count.step) == 1 and not count.has_other_exits
        return bool(count and is_plain and self._forms.values(count))

    def may_not_end(self, loop: tree.Loop) -> bool:
        return self.ranges.most_trips(loop) > limits.TENSOR_ELEMENTS

    def may_be_long(self, block: tree.Block) -> bool:
        """Wherever it is run, and whatever it is given."""
        ranges = Ranges(replace(self.module, main=block), whole_output(self.module))
        return ranges.work(ranges.block(block)) > _MOST_WORK_ON_SPEC * longest_axis(self.interface)


def _assigned(each: tree.Statement) -> tree.Block:
    is_output = isinstance(each, tree.SetOutput)
    return (tree.Assign(_OUTPUT, walk.own_expressions(each)[0], each.span) if is_output else each,)


def _is_long(block: tree.Block) -> bool:
    return len(walk.expressions(block)) > _MOST_NODES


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


@dataclass(frozen=True)
class _Context:
    open_sums: frozenset[tree.Storage] = frozenset()
    conditions: tuple[Value, ...] = ()  # of the branches around, and a state for each loop
    failed: Value = values.ZERO  # before the trip that this is in

    def under(self, condition: Value) -> "_Context":
        return replace(self, conditions=(*self.conditions, condition))


class _Access(NamedTuple):
    key: tuple[int, int]
    at: Value
    size: int
    conditions: tuple[Value, ...]


@dataclass
class _Reader:
    """One reading. Only one that `watches` tells what fails, and ends every loop if it does."""

    source: _Source
    watches: bool
    may_fail: bool = False
    _accesses: list[_Access] = field(default_factory=list)
    _limits: list[tuple[tree.Loop, Value]] = field(default_factory=list)
    _stores: list[Footprint] = field(default_factory=list)
    _elements: dict[tuple[Value, Value], Value] = field(default_factory=dict)
    _fixed_loops: set[Value] = field(default_factory=set)  # the conditions that always hold
    _span: Span | None = None

    def read(self) -> _Variables:
        source, context = self.source, _Context()
        variables: _Variables = {_OUTPUT: values.ZERO, _FAILS: values.ZERO}
        if _is_long(source.early):
            wanted = source.effects.of_block(source.late).reads
            self._opaque(_undeclared(source.early, variables), variables, context, wanted)
        else:
            self._block(source.early, variables, context)
        if source.late:
            self._opaque(source.late, variables, context, [_OUTPUT])
        if source.interface.adds_to and variables[_OUTPUT].operands:
            variables[_OUTPUT] = variables[_OUTPUT].operands[0]
        return variables

    def learn(self) -> bool:
        """Whether this reading took something for granted that the bounds do not bear out."""
        source = self.source
        huge = {
            id(loop)
            for loop, limit in self._limits
            if max(map(abs, bounds(limit))) > limits.TENSOR_ELEMENTS
        }
        if huge - source.opaque:
            source.opaque |= huge & source.capped
            source.capped |= huge
            return True
        unproved = {
            each.key
            for each in self._accesses
            if not 0 <= bounds(each.at)[0] <= bounds(each.at)[1] < each.size
        }
        is_new = not unproved <= source.unproved
        source.unproved |= unproved
        return is_new

    @property
    def _raises(self) -> bool:
        return self.source.interface.out_of_bounds == "raise"

    def _block(self, block: tree.Block, variables: _Variables, context: _Context) -> None:
        for is_store, group in itertools.groupby(block, lambda each: isinstance(each, tree.Store)):
            statements = tuple(group)
            if is_store and len(statements) > _MOST_STORES:  # such as a table of numbers
                self._opaque(statements, variables, context)
                continue
            for each in statements:
                self._statement(each, variables, context)

    def _statement(self, each: tree.Statement, variables: _Variables, context: _Context) -> None:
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

    def _store(self, store: tree.Store, variables: _Variables, context: _Context) -> None:
        array, new = store.element.array, self._value(store.value, variables, context)
        if new.operands:
            new.label = new.label or array.label.replace("[{}]", "")
        index = self._index(store.element, array.length, variables, context)
        old = self._element(variables[array], index)
        variables[array] = array_functions.with_element(variables[array], index, new, old)
        self._stores.append(Footprint(array, index))

    def _if(self, branch: tree.If, variables: _Variables, context: _Context) -> None:
        condition = self._value(branch.condition, variables, context)
        if_true, if_false = dict(variables), dict(variables)
        self._block(branch.if_true, if_true, context.under(condition))
        self._block(branch.if_false, if_false, context.under(values.operation("!", condition)))
        for each in variables:
            operands = condition, if_true[each], if_false[each]
            variables[each] = values.rebuilt(SELECT, operands, each.type, branch.span)

    def _loop(self, loop: tree.Loop, variables: _Variables, context: _Context) -> None:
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

    def _folds(self, loop: tree.Loop, variables: _Variables, outer: _Context) -> _Variables:
        """What the loop changes."""
        self._block((loop.counter,) if loop.counter else (), variables, outer)
        carried = [*self.source.effects.of_block(loop.body + loop.step).writes, _FAILS]
        states = {each: State(each.type, each.label.replace("[{}]", "")) for each in carried}
        arrays = {state: each for each, state in states.items() if isinstance(each, tree.Array)}
        inside: _Variables = {**variables, **states, _FAILS: values.ZERO}
        inside |= {each: array_functions.on_entry(state) for state, each in arrays.items()}
        # From zero, so that the loop's own failures do not depend on all that came before.
        failed, variables[_FAILS] = variables[_FAILS], values.ZERO
        context = _Context(
            outer.open_sums | sums.sums_of(loop).keys(),
            (*outer.conditions, is_trip := State(BOOL)),
            _either(outer.failed, _either(failed, states[_FAILS])),
        )
        accesses, stores = len(self._accesses), len(self._stores)
        tests = values.conjuncts(self._value(loop.condition, inside, outer))
        if self.source.has_fixed_trips(loop):
            self._fixed_loops.add(is_trip)
        self._block(loop.body + loop.step, inside, context)
        has_failures = inside[_FAILS] is not values.ZERO
        inside[_FAILS] = _either(states[_FAILS], inside[_FAILS])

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
            failed = _either(failed, values.select(overruns, _ONE, values.ZERO))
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
        after: _Variables = {each: closing.contents(state) for state, each in arrays.items()}
        if any(len(values.nodes(each)) > _MOST_NODES for each in after.values()):
            raise IrregularError
        for each, state in scalars.items():
            is_sum = each in context.open_sums
            after[each] = closing.loop.taking(state, is_sum=is_sum).value(loop.span)
        after[_FAILS] = _either(failed, after[_FAILS]) if has_failures else failed
        return after

    def _always_hold(self, conditions: Sequence[Value]) -> bool:
        return self._fixed_loops.issuperset(conditions)

    def _within_reads(
        self, count: counting.Count, start: Value, accesses: Sequence[_Access], context: _Context
    ) -> tuple[counting.Count, Value]:
        """Ends a loop where an index that every trip uses runs out; and says if it went further."""
        ends = []
        for each in accesses:
            form = linear.form_of(each.at, may_wrap=True)
            is_along = linear.without(form, linear.ONE) == {count.counter: 1}
            if is_along and self._always_hold(each.conditions[len(context.conditions) :]):
                ends += [each.size - by] if abs(by := form.get(linear.ONE, 0)) < each.size else []
        if not ends or count.step != 1 or count.goes_on is not values.TRUE:
            return count, values.FALSE
        last, self.may_fail = values.constant(min(ends)), True
        overruns = (values.compared(">", count.end, each) for each in (start, last))
        capped = count._replace(end=values.operation("min", count.end, last))
        return capped, values.all_of(overruns) if self.watches else values.FALSE

    def _opaque(
        self,
        block: tree.Block,
        variables: _Variables,
        context: _Context,
        wanted: Collection[tree.Storage] | None = None,
    ) -> None:
        source, span = self.source, block[0].span
        written = source.effects.of_block(block).writes
        if not context.open_sums.isdisjoint(written):
            raise IrregularError  # its terms are counted with those of the loop around it
        wanted = [each for each in (written if wanted is None else wanted) if each in variables]
        can_fail = self._raises and opaque_code.can_fail(block)
        self.may_fail |= can_fail
        given = {**variables, _FAILS: values.ZERO, _RUNS: values.all_of(context.conditions)}
        is_long = source.may_be_long(block)
        if self.watches:
            given[_FAILS] = _either(context.failed, variables[_FAILS]) if is_long else values.ZERO
            block = opaque_code.watched(block, _FAILS, source.interface, source.may_not_end)
            wanted += [_FAILS] * can_fail
        if is_long and context.conditions:
            block = (tree.If(_RUNS, block, (), span),)

        @functools.cache  # results that need the same code share one run
        def run(code: tree.Block) -> Value:
            return self._run(code, given, span)

        for each in wanted:
            code = pruned(block, [each]) if len(wanted) <= _MOST_RESULTS else block
            is_array = isinstance(each, tree.Array)
            if each == _OUTPUT or each in source.effects.of_block(code).writes:
                operands = [run(code), *[INDEX] * is_array]
                value = values.node(values.Result(each), operands, each.type, span)
                value.label = each.label.replace("[{}]", "")
                variables[each] = _either(variables[each], value) if each == _FAILS else value
            if isinstance(each, tree.Array):
                self._stores.append(Footprint(each, values.constant(0), None))

    def _run(self, block: tree.Block, variables: _Variables, span: Span) -> Value:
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
                self._value(index, variables, _Context()) if index else state
                for index, state in zip(fixed, computed, strict=False)
            ]
            taken.append(self._load(read, indices))
        whole = values.Code(code.block, takes, source.ranges.work(block))
        return values.node(values.Opaque(tuple(computed), whole), taken, FLOAT, span)

    def _value(self, part: tree.Expression, variables: _Variables, context: _Context) -> Value:
        match part:
            case tree.Variable():
                return variables[part]
            case tree.Coordinate(axis):
                return self.source.axes[axis]
            case tree.Extent(name):
                return values.constant(dict(self.source.interface.extents)[name])
            case tree.Constant() | tree.Uniform():
                return values.node(part, (), part.type)
            case tree.Read():
                return self._read(part, variables, context)
            case tree.Select():
                return self._select(part, variables, context)
            case tree.Element(array):
                index = self._index(part, array.length, variables, context)
                return self._element(variables[array], index)
            case tree.Pick():
                result, *others = (self._value(each, variables, context) for each in part.options)
                index = self._index(part, len(part.options), variables, context)
                for position, option in enumerate(others, start=1):
                    is_reached = values.compared(">=", index, values.constant(position))
                    result = values.select(is_reached, option, result)
                return result
        assert isinstance(part, tree.Apply)
        operands = [self._value(each, variables, context) for each in part.operands]
        return values.rebuilt(part.primitive, operands, part.type, self._span)

    def _select(self, select: tree.Select, variables: _Variables, context: _Context) -> Value:
        """Only the side that is chosen can fail."""
        condition = self._value(select.condition, variables, context)
        failed, sides, fails = variables[_FAILS], [], []
        for side in (select.if_true, select.if_false):
            variables[_FAILS] = values.ZERO
            sides.append(self._value(side, variables, context.under(condition)))
            fails.append(variables[_FAILS])
        variables[_FAILS] = _either(failed, values.select(condition, *fails))
        return values.rebuilt(SELECT, (condition, *sides), select.type, self._span)

    def _element(self, contents: Value, index: Value) -> Value:
        if (contents, index) not in self._elements:
            self._elements[contents, index] = array_functions.element(contents, index)
        return self._elements[contents, index]

    def _index(
        self, part: tree.Element | tree.Pick, size: int, variables: _Variables, context: _Context
    ) -> Value:
        """Clamped, unless it is in range."""
        index = self._value(part.index, variables, context)
        if index.type != INT:
            index = values.operation("min", index, values.constant(size, index.type))
            index = values.operation("int", index, type_=INT)
        access = _Access((id(part), 0), index, size, context.conditions)
        if walk.fails_itself(part) and not self._is_in_range(access, variables):
            return values.operation("clamp", index, values.constant(0), values.constant(size - 1))
        return index

    def _is_in_range(self, access: _Access, variables: _Variables) -> bool:
        """As far as is known yet. If it may not be, that counts towards failing."""
        self._accesses.append(access)
        if access.key not in self.source.unproved:
            return True
        self.may_fail |= self._raises
        if self.watches:
            fails = values.select(values.is_within(access.at, access.size), values.ZERO, _ONE)
            variables[_FAILS] = _either(variables[_FAILS], fails)
        return False

    def _read(self, read: tree.Read, variables: _Variables, context: _Context) -> Value:
        interface = self.source.interface
        indices = [self._value(each, variables, context) for each in indices_of(read, interface)]
        for axis, size in enumerate(interface.input(read.input).shape):
            if self._raises and walk.fails_itself(read):
                access = _Access((id(read), axis), indices[axis], size, context.conditions)
                self._is_in_range(access, variables)
        return self._load(read, indices)

    def _load(self, read: tree.Read, indices: Sequence[Value]) -> Value:
        source = self.source
        batch = source.batch * source.interface.input(read.input).batched
        name = source.buffers.get(read.input, read.input)
        return values.load(name, [*batch, *indices], read.span)


def _zero(like: tree.Storage) -> Value:
    return values.node(tree.zero(like.type), (), like.type)


def _either(first: Value, second: Value) -> Value:
    if values.ZERO in (first, second):
        return second if first is values.ZERO else first
    return values.operation("max", first, second)


def _undeclared(block: tree.Block, variables: _Variables) -> tree.Block:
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
