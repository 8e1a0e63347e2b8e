"""The value graph: what a kernel computes, without its variables or the order of its statements.

Equal operations on equal operands are one node. Each node knows the axes and the loop states that
it depends on, which is the one analysis that splitting into stages needs. Nothing here can fail.
"""

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from playground.compiler import stopping
from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.symbolic import as_int, surely
from playground.compiler.ir.types import BOOL, FLOAT, INT, Scalar, wrap

SELECT = "?:"
_serials = itertools.count()


class Value:
    """`op` is a primitive's name, SELECT, a constant, a uniform, or one of the classes below."""

    def __init__(
        self, op: Hashable, operands: tuple["Value", ...], type_: Scalar, span: Span | None = None
    ) -> None:
        self.op, self.operands, self.type, self.span = op, operands, type_, span
        self.serial = next(_serials)
        self.label = ""  # the user's name for it
        self.free: frozenset[Value] = frozenset().union(*(each.free for each in operands))
        if isinstance(op, Binder):
            self.free = self.free.difference(op.states)

    @property
    def number(self) -> float | None:
        return self.op.value if isinstance(self.op, tree.Constant) else None


class Axis(Value):
    """A coordinate of a stage."""

    def __init__(self, size: int) -> None:
        super().__init__(None, (), INT)
        self.size, self.free = size, frozenset([self])


class State(Value):
    """What a loop carries, as a trip finds it."""

    def __init__(self, type_: Scalar, label: str = "") -> None:
        super().__init__(None, (), type_)
        self.label, self.free = label, frozenset([self])
        self.counts: tuple[Value, Value, int] | None = None  # a counter's start, end and step


@dataclass(frozen=True)
class Load:
    """Its operands are the indices. The buffer's type is what the value's is `stored_as`."""

    buffer: str


@dataclass(frozen=True)
class Binder:
    """An operation that gives its states their values, so that they are not free in it."""

    states: tuple[State, ...]


@dataclass(frozen=True)
class Fold(Binder):
    """A counted loop's last value of one state. `Loop` names the operands.

    It has only the states that this one needs, so a loop is distributed by what it carries.
    The counter is the first.
    """

    result: int
    step: int
    is_sum: bool  # as `ir.sums` has it
    # Whether the kernel runs it under no condition, so that to run it is never to speculate.
    is_sure: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Table(Binder):
    """An array, for `Opaque` to take. Its operand is the element at its one state, which counts."""


@dataclass(frozen=True)
class Scattered(Table):
    """A table with a state for each axis, whose element is a loop that `analysis.keyed` takes."""


@dataclass(frozen=True, eq=False, repr=False)
class Code:
    """Statements that use only what they take, and uniforms. A `Read` names one by its number."""

    block: tree.Block
    takes: tuple[tree.Storage, ...]
    work: float  # about how many operations


@dataclass(frozen=True)
class Opaque(Binder):
    """A run of code that the graph does not look into: a sort, or a loop that does not count.

    Its operands are what the code takes, and then a load for each of its reads. There, the state
    of an axis stands for the index that the code computes. Code that could run long takes the
    conditions under which the kernel runs it, so it is safe to run wherever its operands are known.
    """

    code: Code


@dataclass(frozen=True)
class Result:
    """What an `Opaque`, its first operand, leaves in a variable, or in an array at the second."""

    storage: tree.Storage
    is_copied: bool = False  # by the loop that fills a stage with the whole array


@dataclass(frozen=True)
class Loop:
    """A fold's parts. It runs while the counter is short of `end`, and `goes_on` holds."""

    fold: Fold
    end: Value
    goes_on: Value
    starts: Mapping[State, Value]
    updates: Mapping[State, Value]

    @classmethod
    def of(cls, value: Value) -> "Loop | None":
        if not isinstance(fold := value.op, Fold):
            return None
        (end, goes_on, *rest), count = value.operands, len(fold.states)
        starts, updates = (
            dict(zip(fold.states, part, strict=True)) for part in (rest[:count], rest[count:])
        )
        return cls(fold, end, goes_on, starts, updates)

    @property
    def counter(self) -> State:
        return self.fold.states[0]

    @property
    def state(self) -> State:
        return self.fold.states[self.fold.result]

    def taking(self, state: State, *, is_sum: bool = False) -> "Loop":
        """The same loop for another result, with just the states that are needed for it."""
        tested = (each for each in self.updates if each in self.goes_on.free)
        needed = needed_states([self.counter, state, *tested], self.updates)
        fold = replace(self.fold, states=needed, result=needed.index(state), is_sum=is_sum)
        return replace(self, fold=fold)

    def so_far(self, state: State) -> Value:
        """What a trip finds in a state, as a loop of its own that ends at the counter."""
        loop = self.taking(state)
        loop = replace(loop, fold=replace(loop.fold, is_sure=False))
        return loop.between(self.starts[self.counter], self.counter, self.span(state))

    def between(self, start: Value, end: Value, span: Span | None) -> Value:
        """Its value if it had these ends. Its states are new, and have bounds to match."""
        first, last = State(INT), State(INT)
        loop = replace(self, end=last, starts={**self.starts, self.counter: first})
        return renaming({first: start, last: end})(loop.value(span))

    def span(self, state: State) -> Span | None:
        return self.updates[state].span or self.updates[self.counter].span

    def value(self, span: Span | None) -> Value:
        parts = (each[state] for each in (self.starts, self.updates) for state in self.fold.states)
        value = node(self.fold, (self.end, self.goes_on, *parts), self.state.type, span)
        value.label = self.state.label
        return value


_nodes: weakref.WeakValueDictionary[Hashable, Value] = weakref.WeakValueDictionary()


def node(op: Hashable, operands: Sequence[Value], type_: Scalar, span: Span | None = None) -> Value:
    # By its text, a constant 0.0 differs from -0.0, and NaN equals itself.
    key = repr(op) if isinstance(op, tree.Constant) else op, type_, *(o.serial for o in operands)
    return _nodes.get(key) or _nodes.setdefault(key, Value(op, tuple(operands), type_, span))


def constant(number: bool | int | float, type_: Scalar = INT) -> Value:
    return node(
        tree.Constant(wrap(as_int(number), INT) if type_ == INT else number, type_), (), type_
    )


def load(
    buffer: str, indices: Sequence[Value], span: Span | None = None, type_: Scalar = FLOAT
) -> Value:
    return node(Load(buffer), indices, type_, span)


TRUE, FALSE, ZERO = constant(True, BOOL), constant(False, BOOL), constant(0.0, FLOAT)


def operation(primitive: str, *operands: Value, type_: Scalar | None = None) -> Value:
    return rebuilt(primitive, operands, type_ or operands[0].type, None)


def compared(primitive: str, left: Value, right: Value) -> Value:
    return operation(primitive, left, right, type_=BOOL)


def shifted(value: Value, by: int) -> Value:
    return operation("+", value, constant(by))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    return rebuilt(SELECT, (condition, if_true, if_false), if_true.type, None)


def all_of(conditions: Iterable[Value]) -> Value:
    result = TRUE
    for each in conditions:
        result = select(result, each, FALSE)
    return result


def is_within(index: Value, size: int) -> Value:
    return all_of([compared(">=", index, constant(0)), compared("<", index, constant(size))])


def rebuilt(op: Hashable, operands: Sequence[Value], type_: Scalar, span: Span | None) -> Value:
    """As `node`, without what changes nothing."""
    match op, operands:
        case "?:", (condition, if_true, if_false):
            if condition is TRUE or if_true is if_false:
                return if_true
            if if_true.op == SELECT and if_true.operands[0] is condition:
                return rebuilt(op, (condition, if_true.operands[1], if_false), type_, span)
            if if_false.op == SELECT and if_false.operands[0] is condition:
                return rebuilt(op, (condition, if_true, if_false.operands[2]), type_, span)
            if condition is FALSE or (if_true, if_false) == (TRUE, FALSE):
                return if_false if condition is FALSE else condition
        case "+" | "-", (left, right) if type_ == INT and right.number is not None:
            by = as_int(right.number) * (1 if op == "+" else -1)
            if left.op == "+" and (inner := left.operands[1].number) is not None:
                left, by = left.operands[0], by + as_int(inner)
            if left.number is not None:
                return constant(as_int(left.number) + by)
            return node("+", (left, constant(by)), INT, span) if wrap(by, INT) else left
        case "*" | "/", (left, right) if type_ == INT and right.number == 1:
            return left
        case "==" | "!=", (left, right) if left.type == INT and left is right:
            return TRUE if op == "==" else FALSE
        case "==", (left, right) if left.type == INT and None not in (left.number, right.number):
            if surely(abs(as_int(left.number or 0) - as_int(right.number or 0)) > 0):
                return FALSE
        case "!", (operand,) if operand in (TRUE, FALSE):
            return FALSE if operand is TRUE else TRUE
    return node(op, operands, type_, span)


def conjuncts(condition: Value, holds: bool = True) -> list[Value]:
    """Conditions that are all true if, and only if, this one is as `holds` says."""
    found: list[Value] = []

    @functools.cache  # so that each is taken once
    def take(each: Value, holds: bool) -> None:
        match each.op, each.operands:
            case "!", (operand,):
                take(operand, not holds)
            case "?:", (first, second, third) if (third is FALSE) if holds else (second is TRUE):
                take(first, holds)
                take(second if holds else third, holds)
            case "!=", (left, right) if not holds:
                found.append(compared("==", left, right))
            case _ if each is not (TRUE if holds else FALSE):
                found.append(each if holds else operation("!", each))

    take(condition, holds)
    return found


def nodes(*roots: Value, stop_at: Callable[[Value], object] = lambda _: False) -> list[Value]:
    """The roots and everything under them, each once, in the same order on every run."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for each in pending:
        for operand in () if stop_at(each) else each.operands:
            if operand not in found:
                found[operand] = None
                pending.append(operand)
    return pending


def rewritten(root: Value, change: Callable[[Value], Value | None]) -> Value:
    """From the root down. What `change` gives in a node's place is not looked into."""
    stopping.raise_if_cancelled()
    done: dict[Value, Value] = {}

    def visit(value: Value) -> Value:
        if value not in done:
            done[value] = change(value) or with_operands(value, [visit(o) for o in value.operands])
        return done[value]

    return visit(root)


def rewriting_upwards(change: Callable[[Value], Value | None]) -> Callable[[Value], Value]:
    """A function that changes each node under a root, after its operands."""

    @functools.cache
    def visit(value: Value) -> Value:
        new = with_operands(value, [visit(each) for each in value.operands])
        return change(new) or new

    return visit


def with_operands(value: Value, operands: Sequence[Value]) -> Value:
    if tuple(operands) == value.operands:
        return value
    new = rebuilt(value.op, operands, value.type, value.span)
    new.label = new.label or value.label * bool(new.operands)
    return new


def substituted(root: Value, new: Mapping[Value, Value]) -> Value:
    return rewritten(root, new.get)


def renaming(new: Mapping[Value, Value]) -> Callable[[Value], Value]:
    """Substitutes for free axes and states. Loops that change get new states, with new bounds."""
    return _Renaming(dict(new), lambda value: value).of


class _Renaming:
    def __init__(self, new: dict[Value, Value], outer: Callable[[Value], Value]) -> None:
        self._new, self._outer = new, outer
        self._changed = set(new)
        self._done: dict[Value, Value] = {}
        self._inner: dict[tuple[Value, ...], _Renaming] = {}  # results of one loop share one

    def of(self, value: Value) -> Value:
        if value.free.isdisjoint(self._changed):
            return value
        if value.free.isdisjoint(self._new):
            return self._outer(value)
        if value not in self._done:
            self._done[value] = self._new.get(value) or self._copy(value)
        return self._done[value]

    def _copy(self, value: Value) -> Value:
        if not isinstance(op := value.op, Fold | Table):
            return with_operands(value, [self.of(each) for each in value.operands])
        loop, counter = Loop.of(value), op.states[0]
        ends = (loop.starts[counter], loop.end) if loop else ()
        inner = self._inner.setdefault((counter, *ends), _Renaming({}, self.of))
        for state in op.states:
            inner._new.setdefault(state, State(state.type, state.label))
        inner._changed |= self._changed | set(op.states)
        states = cast(tuple[State, ...], tuple(inner._new[each] for each in op.states))
        for old, new in () if loop else zip(op.states, states, strict=True):
            new.counts = old.counts
        if loop:
            states[0].counts = self.of(loop.starts[counter]), self.of(loop.end), loop.fold.step
        outside = {0, *range(2, 2 + len(states))} if loop else set()  # its end and its starts
        operands = [(self if at in outside else inner).of(o) for at, o in enumerate(value.operands)]
        made = node(replace(op, states=states), operands, value.type, value.span)
        made.label = value.label
        return made


def is_loop(value: Value) -> bool:
    """Whether it is what a loop, or other code of the kernel's, comes to."""
    return isinstance(value.op, Fold | Result)


def is_carried(value: Value) -> bool:
    """Whether it depends on what a loop around it carries, other than its counter."""
    return any(isinstance(each, State) and not each.counts for each in value.free)


def needed_states(first: Iterable[State], updates: Mapping[State, Value]) -> tuple[State, ...]:
    """These, and then all that their updates depend on."""
    needed = list(dict.fromkeys(first))
    for state in needed:
        needed += [each for each in updates if each in updates[state].free and each not in needed]
    return tuple(needed)


def in_order(values: Iterable[Value]) -> list[Value]:
    """Axes before counters, and outer ones before inner."""
    return sorted(values, key=lambda each: (isinstance(each, State), each.serial))
