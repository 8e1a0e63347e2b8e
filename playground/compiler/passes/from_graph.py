"""A value graph as statements. Each value is computed once, outside every loop that it can be."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from playground.compiler.analysis.affine import apply, compare, converted, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.keyed import Keyed, as_keyed
from playground.compiler.analysis.ranges import ANY
from playground.compiler.analysis.sizes import bounds, extent
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values, walk
from playground.compiler.ir.builtins import is_costly
from playground.compiler.ir.interface import Input, Interface, Shape
from playground.compiler.ir.names import Names
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import surely
from playground.compiler.ir.types import INT, Scalar, stored_as
from playground.compiler.ir.values import (
    SELECT,
    Axis,
    Binder,
    Fold,
    Load,
    Loop,
    Opaque,
    Result,
    Scattered,
    State,
    Value,
)

_LONGEST_FORMULA = 16  # nodes


def as_module(stage: Stage, setting: Setting) -> tree.Module:
    """The plain way to compute any stage: an element at a time."""
    writer = Writer(setting.module(stage.shape, stage.value, gives=stage.type), stage.axes)
    writer.emit(tree.SetOutput(_as(stage.type, writer.of(stage.value)), writer.span))
    return writer.module()


def as_adding(stage: Stage, setting: Setting, like: Interface) -> tree.Module:
    """For the last stage of an adjoint's or a scatter's graph, which is run for what it adds."""
    empty = setting.module(stage.shape, stage.value, gives=like.output_type)
    inputs = {each.name: each for each in empty.interface.inputs}
    inputs |= {
        name: Input(name, setting.shapes[name], type=like.output_type) for name in like.adds_to
    }
    interface = replace(
        empty.interface,
        inputs=tuple(inputs.values()),
        adds_to=like.adds_to,
        is_scatter=like.is_scatter,
    )
    writer = Writer(replace(empty, interface=interface), stage.axes)
    writer.of(stage.value)
    return writer.module()


@dataclass
class _Scope:
    known: dict[Value, tree.Expression]
    is_branch: bool = False  # whether its code may never run
    code: list[tree.Statement] = field(default_factory=list)
    # What loops have left in the states that were not their results, by `_identity`.
    left: dict[Hashable, tree.Variable] = field(default_factory=dict)


class Writer:
    """Fills in an empty module, whose coordinates are the axes."""

    def __init__(self, empty: tree.Module, axes: tuple[Axis, ...]) -> None:
        self._empty, self._names, self.span = empty, Names.of(empty), empty.span
        self._scopes = [_Scope({each: tree.Coordinate(at) for at, each in enumerate(axes)})]
        self._storage: dict[Value, dict[tree.Storage, tree.Storage]] = {}  # of each `Opaque`

    def module(self, written: Shape | None = None, lanes: int | None = None) -> tree.Module:
        """`written` is the shape of what `write` writes to."""
        interface = replace(self._empty.interface, written_shape=written)
        return replace(
            self._empty, interface=interface, main=tuple(self._scopes[0].code), lanes=lanes
        )

    def write(self, indices: Sequence[Value], value: tree.Expression) -> None:
        self.emit(
            tree.Write(tuple(map(self.of, indices)), _as(stored_as(value.type), value), self.span)
        )

    @contextmanager
    def each(self, count: int) -> Iterator[Value]:
        counter = State(INT)
        counter.counts = values.constant(0), values.constant(count), 1
        with self.counting(counter, *counter.counts):
            yield counter

    def emit(self, *statements: tree.Statement) -> None:
        self._scopes[-1].code += statements

    def name(self, wish: str) -> str:
        return self._names.fresh("".join(c if c.isalnum() else "_" for c in wish).strip("_") or "t")

    def variable(
        self, label: str, value: tree.Expression, span: Span | None = None
    ) -> tree.Variable:
        variable = tree.Variable(self.name(label), value.type, label)
        self.emit(tree.Declare(variable, value, span or self.span))
        return variable

    def know(self, value: Value, expression: tree.Expression) -> None:
        self._scopes[-1].known[value] = expression

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        if condition is values.TRUE:
            yield
            return
        test = self.of(condition)
        with self._scope({}, is_branch=True) as code:
            yield
        self.emit(tree.If(test, tuple(code), (), self.span))

    @contextmanager
    def counting(
        self,
        counter: State,
        start: Value,
        end: Value,
        step: int = 1,
        states: Mapping[Value, tree.Expression] = {},
        goes_on: Value = values.TRUE,
        span: Span | None = None,
    ) -> Iterator[None]:
        """Puts what is emitted inside into a loop, where `states` are as given."""
        first, last, span = self.of(start), self.of(end), span or self.span
        variable = tree.Variable(self.name(counter.label or "i"), counter.type, counter.label)
        changing = frozenset([counter, *states])
        for each in values.nodes(goes_on, stop_at=lambda part: changing.isdisjoint(part.free)):
            if changing.isdisjoint(each.free):
                self.of(each)  # before the loop, whose test needs it
        has_trips = surely(bounds(start)[step > 0] * step < bounds(end)[step < 0] * step)
        is_branch = not has_trips or goes_on is not values.TRUE
        with self._scope({**states, counter: variable}, is_branch=is_branch) as body:
            test: tree.Expression = compare("<" if step > 0 else ">", variable, last)
            if goes_on is not values.TRUE:
                test = tree.both(self._inline(goes_on, changing), test)
            yield
        onward = apply("+" if step > 0 else "-", variable, integer(abs(step)))
        header = tree.Declare(variable, first, span), test, (tree.Assign(variable, onward, span),)
        self.emit(tree.Loop(*header, tuple(body), span))

    @contextmanager
    def trips(self, loop: Loop, result: tree.Variable, span: Span | None) -> Iterator[None]:
        """The loop, with its result in that variable. What is emitted inside ends each trip."""
        span, counter, own = span or self.span, loop.counter, loop.fold.states[1:]
        variables: dict[Value, tree.Variable] = {
            each: result
            if each is loop.state
            else self.variable(each.label, self.of(loop.starts[each]))
            for each in own
        }
        count = counter, loop.starts[counter], loop.end, loop.fold.step
        with self.counting(*count, variables, loop.goes_on, span):
            if loop.fold.is_sum:
                self._add_up(result, loop.updates[loop.state], loop.state)
            changed = [each for each in own if not (loop.fold.is_sum and each is loop.state)]
            if loop.state is counter:
                self.emit(tree.Assign(result, self.of(loop.updates[counter]), span))
            if len(changed) == 1:
                self._update(variables[changed[0]], loop.updates[changed[0]], changed[0], span)
            else:  # all at once, so through copies
                new = [self.variable("", self.of(loop.updates[each]), span) for each in changed]
                self.emit(
                    *(tree.Assign(variables[s], n, span) for s, n in zip(changed, new, strict=True))
                )
            yield
        others = (each for each in own if each is not loop.state)
        self._scopes[-1].left |= {_identity(loop.taking(s)): variables[s] for s in others}

    def of(self, value: Value) -> tree.Expression:
        """A constant, a coordinate or a variable."""
        if isinstance(value.op, tree.Constant | tree.Uniform):
            return value.op
        if (depth := self._depth(value)) is None:
            depth = self._place(value)
            inner, self._scopes[depth + 1 :] = self._scopes[depth + 1 :], []
            self.know(value, self._computed(value))
            self._scopes += inner
        return self._scopes[depth].known[value]

    @contextmanager
    def _scope(
        self, known: dict[Value, tree.Expression], *, is_branch: bool = False
    ) -> Iterator[list[tree.Statement]]:
        self._scopes.append(_Scope(known, is_branch))
        yield self._scopes[-1].code
        self._scopes.pop()

    def _depth(self, value: Value) -> int | None:
        depths = reversed(range(len(self._scopes)))
        return next((at for at in depths if value in self._scopes[at].known), None)

    def _has_loop_left(self, value: Value) -> bool:
        """That the kernel might not run."""

        def is_done(each: Value) -> bool:
            return self._depth(each) == 0 or (isinstance(each.op, Fold) and each.op.is_sure)

        return any(
            isinstance(each.op, Fold) and not is_done(each)
            for each in values.nodes(value, stop_at=is_done)
        )

    def _place(self, value: Value) -> int:
        """The outermost scope for it. A loop stays in its branch, which may never be taken."""
        depth = max((self._depth(each) or 0 for each in value.free), default=0)
        branches = [at for at, each in enumerate(self._scopes) if each.is_branch and at > depth]
        return branches[-1] if branches and self._has_loop_left(value) else depth

    def _computed(self, value: Value) -> tree.Expression:
        span = value.span or self.span
        if isinstance(value.op, Opaque):
            return self._run(value, value.op)
        if loop := Loop.of(value):
            key = None if loop.fold.is_sum else _identity(loop)
            result = next((each.left[key] for each in self._scopes if key in each.left), None)
            if not result:
                result = self.variable(value.label, self.of(loop.starts[loop.state]), span)
                with self.trips(loop, result, span):
                    pass
            if values.is_carried(value) or bounds(value) == ANY:
                return result
            # `Ranges` could not find these bounds in the loop's statements.
            return self.variable("", apply("clamp", result, *map(integer, bounds(value))), span)
        if value.op == SELECT and any(map(self._has_loop_left, value.operands[1:])):
            test = self.of(value.operands[0])
            result, branches = self.variable(value.label, tree.zero(value.type), span), []
            for side in value.operands[1:]:
                with self._scope({}, is_branch=True) as code:
                    self.emit(tree.Assign(result, self.of(side), span))
                branches.append(tuple(code))
            self.emit(tree.If(test, branches[0], branches[1], span))
            return result
        operands = [self.of(each) for each in value.operands]
        return self.variable(value.label, self._expression(value, operands), span)

    def _run(self, run: Value, opaque: Opaque) -> tree.Expression:
        """Emits its code, which leaves the results in variables and arrays of its own."""
        code, span = opaque.code, run.span or self.span
        taken = dict(zip(code.takes, run.operands, strict=False))
        loads, written = run.operands[len(taken) :], Effects().of_block(code.block).writes
        formulas = {
            each: table
            for each, table in taken.items()
            if isinstance(each, tree.Array) and each not in written and _is_formula(table)
        }
        names = {each: self._like(each) for each in (*taken, *walk.declared(code.block))}
        for each, value in taken.items():
            if isinstance(new := names[each], tree.Variable):
                self.emit(tree.Declare(new, self.of(value), span))
            elif each not in formulas:
                self._fill(new, value, span)

        def change(part: tree.Expression) -> tree.Expression:
            part = walk.map_operands(part, change)
            if isinstance(part, tree.Read):
                computed = dict[Value, tree.Expression](
                    zip(opaque.states, part.indices or (), strict=False)
                )
                load = loads[int(part.input)]
                indices = [self._inline(i, frozenset(computed), computed) for i in load.operands]
                return self._expression(load, indices)
            if isinstance(part, tree.Element) and (table := formulas.get(part.array)):
                ends = (tree.Constant(each, part.index.type) for each in (0, part.array.length - 1))
                index = converted(INT, apply("clamp", part.index, *ends))
                state = cast(Binder, table.op).states[0]
                return self._inline(table.operands[0], frozenset([state]), {state: index})
            if isinstance(part, tree.Element):
                return replace(part, array=cast(tree.Array, names[part.array]))
            return cast(tree.Expression, names[part]) if isinstance(part, tree.Variable) else part

        def declared(each: tree.Statement) -> tree.Block:
            if isinstance(each, tree.Declare | tree.Assign):
                return (replace(each, variable=cast(tree.Variable, names[each.variable])),)
            if isinstance(each, tree.DeclareArray):
                return (replace(each, array=cast(tree.Array, names[each.array])),)
            return (each,)

        self.emit(*walk.rewritten(walk.mapped(code.block, change), declared))
        self._storage[run] = names
        return tree.zero(run.type)

    def _like(self, old: tree.Storage) -> tree.Storage:
        if isinstance(old, tree.Array):
            old = replace(old, size=integer(old.length))
        return replace(old, name=self.name(old.name))

    def _fill(self, array: tree.Array, table: Value, span: Span) -> None:
        axes, (contents,) = cast(Binder, table.op).states, table.operands
        keyed = as_keyed(contents, axes) if isinstance(table.op, Scattered) else None
        if not keyed or len(keyed.keys) != len(axes):
            self._start(array, axes, contents, span)
            return
        arrays = {
            state: array
            if state is keyed.loops[-1].state
            else replace(array, name=self.name(state.label), type=state.type)
            for state in keyed.starts
        }
        for state, own in arrays.items():
            self._start(own, axes, keyed.starts[state], span)
        self._scatter(arrays, axes, keyed, contents.span or span)

    def _start(self, array: tree.Array, axes: Sequence[State], contents: Value, span: Span) -> None:
        self.emit(tree.DeclareArray(array, span))
        if repr(contents.op) != repr(tree.zero(array.type)):
            with ExitStack() as loops:
                for each in axes:
                    ends = values.constant(0), values.constant(extent(each))
                    loops.enter_context(self.counting(each, *ends, span=span))
                element = self._element(array, dict(zip(axes, axes, strict=True)), span)
                self.emit(tree.Store(element, self.of(contents), span))

    def _element(self, array: tree.Array, at: Mapping[Value, Value], span: Span) -> tree.Element:
        """By an index for each of the array's axes."""
        (_, place), *rest = at.items()
        for axis, index in rest:
            place = values.operation("*", place, values.constant(extent(axis)))
            place = values.operation("+", place, index)
        return tree.Element(array, self.of(place), span)

    def _scatter(
        self, arrays: Mapping[State, tree.Array], axes: Sequence[Value], keyed: Keyed, span: Span
    ) -> None:
        """Makes each trip once, for the elements that its keys select."""
        last = keyed.loops[-1]
        options = [
            [
                (key, [values.is_within(key, extent(axis)), *(_differ(key, k) for k in keys[:at])])
                for at, key in enumerate(keys)
            ]
            for axis, keys in ((each, keyed.keys[each]) for each in axes)
        ]
        with ExitStack() as loops:
            for each in keyed.loops:
                count = each.counter, each.starts[each.counter], each.end, each.fold.step
                loops.enter_context(self.counting(*count, span=span))
            for chosen in itertools.product(*options):
                at = {axis: key for axis, (key, _) in zip(axes, chosen, strict=True)}
                with self.when(values.all_of(test for _, tests in chosen for test in tests)):
                    elements = {s: self._element(own, at, span) for s, own in arrays.items()}
                    self._keyed_trip(elements, last, values.renaming(at), span)

    def _keyed_trip(
        self,
        elements: Mapping[State, tree.Element],
        loop: Loop,
        at_keys: Callable[[Value], Value],
        span: Span,
    ) -> None:
        """One trip, on the elements that hold the loop's states."""
        summed = loop.state if loop.fold.is_sum else None
        before: dict[Value, tree.Expression] = {
            state: self.variable("", own, span)
            for state, own in elements.items()
            if state is not summed
        }
        with self._scope(before) as code:
            for state, element in elements.items():
                if state is summed:
                    self._add_up(element, at_keys(loop.updates[state]), state)
                else:
                    self.emit(tree.Store(element, self.of(at_keys(loop.updates[state])), span))
        self.emit(*code)

    def _inline(
        self, value: Value, changing: frozenset[Value], given: Mapping[Value, tree.Expression] = {}
    ) -> tree.Expression:
        """As one expression, as far as it depends on what changes."""
        if not value.operands or changing.isdisjoint(value.free):
            return given.get(value) or self.of(value)
        return self._expression(value, [self._inline(o, changing, given) for o in value.operands])

    def _expression(self, value: Value, operands: list[tree.Expression]) -> tree.Expression:
        match value.op:
            case Load(buffer):
                span, stored = value.span or self.span, stored_as(value.type)
                return _as(value.type, tree.Read(buffer, tuple(operands), span, type=stored))
            case Result(storage):
                own = self._storage[value.operands[0]][storage]
                return (
                    own
                    if isinstance(own, tree.Variable)
                    else tree.Element(own, operands[1], value.span or self.span)
                )
        if value.op == SELECT:
            return tree.Select(operands[0], operands[1], operands[2], value.type)
        return tree.Apply(str(value.op), tuple(operands), Scalar(value.type))

    def _update(self, variable: tree.Variable, new: Value, state: State, span: Span) -> None:
        """In one statement where that is short, so that a running extreme shows as one."""
        own, span = [each for each in values.nodes(new) if state in each.free], new.span or span
        is_short = len(own) <= 3 and not any(isinstance(each.op, Binder) for each in own)
        is_short = is_short and not self._has_loop_left(new) if new.op == SELECT else is_short
        update = (
            tree.Assign(variable, self._inline(new, frozenset([state])), span) if is_short else None
        )
        if update is None or sums.added_by(update):  # which would make a sum of it
            update = tree.Assign(variable, self.of(new), span)
        self.emit(update)

    def _add_up(self, total: sums.Place, value: Value, state: State) -> None:
        """Takes a sum from `state` to `value`, a term at a time."""
        span = value.span or self.span
        if value is state:
            return
        if loop := Loop.of(value):
            self._add_up(total, loop.starts[loop.state], state)
            with self.trips(loop, cast(tree.Variable, total), span):
                return
        if value.op == SELECT:
            condition, *sides = value.operands
            common = _last_in_common(sides, state)
            self._add_up(total, common, state)
            for side, test in zip(
                sides, (condition, values.operation("!", condition)), strict=True
            ):
                if side is not common:
                    with self.when(test):
                        self._add_up(total, values.substituted(side, {common: state}), state)
            return
        earlier, term = value.operands[:: 1 if state in value.operands[0].free else -1]
        self._add_up(total, earlier, state)
        added = apply(str(value.op), total, self.of(term))
        self.emit(
            tree.Store(total, added, span)
            if isinstance(total, tree.Element)
            else tree.Assign(total, added, span)
        )


def _as(type_: Scalar, value: tree.Expression) -> tree.Expression:
    return value if value.type == type_ else converted(type_, value)


def _last_in_common(sides: Sequence[Value], state: State) -> Value:
    """What a sum last was before its ways parted, to become these."""

    @functools.cache
    def history(value: Value) -> tuple[Value, ...]:
        """What it has certainly been on its way to this value, the latest first."""
        if value is state:
            return (state,)
        loop = Loop.of(value)
        return value, *common([loop.starts[loop.state]] if loop else value.operands)

    def common(ways: Sequence[Value]) -> list[Value]:
        first, *others = (history(each) for each in ways if state in each.free)
        shared = set(first).intersection(*others)
        return [each for each in first if each in shared]

    return common(sides)[0]


def _differ(first: Value, second: Value) -> Value:
    return values.compared("!=", first, second)


def _identity(loop: Loop) -> Hashable:
    """The same for loops that give the same, in whatever order they have their states."""
    parts = frozenset((each, loop.starts[each], loop.updates[each]) for each in loop.fold.states)
    return loop.state, loop.end, loop.goes_on, parts


def _is_formula(table: Value) -> bool:
    """Whether an element is quick to compute wherever it is read."""
    if isinstance(table.op, Scattered):
        return False
    index = cast(Binder, table.op).states[0]
    own = [each for each in values.nodes(table.operands[0]) if index in each.free]
    return len(own) <= _LONGEST_FORMULA and not any(
        isinstance(each.op, Binder) or (isinstance(each.op, str) and is_costly(each.op))
        for each in own
    )
