"""A value graph as statements. Each value is computed once, outside every loop that it can be."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from playground.compiler.analysis.affine import apply, compare, integer
from playground.compiler.analysis.sizes import bounds
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.names import Names
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.types import INT, Scalar
from playground.compiler.ir.values import SELECT, Axis, Fold, Load, Loop, State, Value


def as_module(stage: Stage, setting: Setting) -> tree.Module:
    """The plain way to compute any stage: an element at a time."""
    writer = Writer(setting.module(stage.shape, stage.value), stage.axes)
    writer.emit(tree.SetOutput(writer.of(stage.value), writer.span))
    return writer.module()


@dataclass
class _Scope:
    known: dict[Value, tree.Expression]
    is_branch: bool = False  # whether its code may never run
    code: list[tree.Statement] = field(default_factory=list)


class Writer:
    """Fills in an empty module, whose coordinates are the axes."""

    def __init__(self, empty: tree.Module, axes: tuple[Axis, ...]) -> None:
        self._empty, self._names, self.span = empty, Names.of(empty), empty.span
        self._scopes = [_Scope({each: tree.Coordinate(at) for at, each in enumerate(axes)})]

    def module(self, written: Shape | None = None, lanes: int | None = None) -> tree.Module:
        """`written` is the shape of what `write` writes to."""
        interface = replace(self._empty.interface, written_shape=written)
        return replace(
            self._empty, interface=interface, main=tuple(self._scopes[0].code), lanes=lanes
        )

    def write(self, indices: Sequence[Value], value: tree.Expression) -> None:
        self.emit(tree.Write(tuple(map(self.of, indices)), value, self.span))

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
        has_trips = bounds(start)[step > 0] * step < bounds(end)[step < 0] * step
        is_branch = not has_trips or goes_on is not values.TRUE
        with self._scope({**states, counter: variable}, is_branch=is_branch) as body:
            test: tree.Expression = compare("<" if step > 0 else ">", variable, last)
            if goes_on is not values.TRUE:
                test = tree.both(self._inline(goes_on, frozenset([counter, *states])), test)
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
        def is_done(each: Value) -> bool:
            return self._depth(each) == 0

        return any(
            isinstance(each.op, Fold) and not is_done(each)
            for each in values.nodes(value, stop_at=is_done)
        )

    def _place(self, value: Value) -> int:
        """The outermost scope for it. A loop stays in its branch, which may never be taken."""
        depth = max((self._depth(each) or 0 for each in value.free), default=0)
        branches = [at for at, each in enumerate(self._scopes) if each.is_branch and at > depth]
        return branches[-1] if branches and self._has_loop_left(value) else depth

    def _computed(self, value: Value) -> tree.Variable:
        span = value.span or self.span
        if loop := Loop.of(value):
            result = self.variable(value.label, self.of(loop.starts[loop.state]), span)
            with self.trips(loop, result, span):
                return result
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
        return self.variable(value.label, _expression(value, operands, span), span)

    def _inline(self, value: Value, changing: frozenset[Value]) -> tree.Expression:
        """As one expression, as far as it depends on what changes."""
        if not value.operands or changing.isdisjoint(value.free):
            return self.of(value)
        operands = [self._inline(each, changing) for each in value.operands]
        return _expression(value, operands, value.span or self.span)

    def _update(self, variable: tree.Variable, new: Value, state: State, span: Span) -> None:
        """In one statement where that is short, so that a running extreme shows as one."""
        own = [each for each in values.nodes(new) if state in each.free]
        is_short = len(own) <= 3 and not any(isinstance(each.op, Fold) for each in own)
        is_short = is_short and not self._has_loop_left(new) if new.op == SELECT else is_short
        update = (
            tree.Assign(variable, self._inline(new, frozenset([state])), span) if is_short else None
        )
        if update is None or sums.added_by(update):  # which would make a sum of it
            update = tree.Assign(variable, self.of(new), span)
        self.emit(update)

    def _add_up(self, total: tree.Variable, value: Value, state: State) -> None:
        """Takes a sum from `state` to `value`, a term at a time."""
        span = value.span or self.span
        if value is state:
            return
        if loop := Loop.of(value):
            self._add_up(total, loop.starts[loop.state], state)
            with self.trips(loop, total, span):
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
        self.emit(tree.Assign(total, apply(str(value.op), total, self.of(term)), span))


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


def _expression(value: Value, operands: list[tree.Expression], span: Span) -> tree.Expression:
    if isinstance(value.op, Load):
        return tree.Read(value.op.buffer, tuple(operands), span)
    if value.op == SELECT:
        return tree.Select(operands[0], operands[1], operands[2], value.type)
    return tree.Apply(str(value.op), tuple(operands), Scalar(value.type))
