"""Collects statements while expressions are lowered, so that the IR's expressions stay pure."""

import re
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from playground.compiler import limits
from playground.compiler.errors import Span
from playground.compiler.frontend.cuda.lowering.numbers import LIMITS, Numbers
from playground.compiler.frontend.cuda.lowering.values import (
    Guess,
    Leaf,
    Target,
    UnsupportedError,
    Value,
    leaves_of,
    mapped,
)
from playground.compiler.frontend.cuda.syntax import Node, Type
from playground.compiler.ir import tree, walk
from playground.compiler.ir.tree import Expression
from playground.compiler.stopping import raise_if_cancelled

_Target = TypeVar("_Target", bound=Target)
_ATOMS = (tree.Constant, tree.Uniform, tree.Coordinate)


class Findings:
    """What a pass over the kernel finds out too late for itself, and so leaves to the next.

    Each pass starts from the cheapest form of everything: that a local is never indexed at run
    time, that a pointer keeps its target, and that bytes keep their format.
    """

    def __init__(self) -> None:
        self.targets: dict[Hashable, Any] = {}
        self.guesses: dict[Hashable, Guess] = {}
        self._nodes: dict[Hashable, Node] = {}
        self.has_news = False
        self.steps = 0
        self.deadline, self.is_late = time.thread_time() + limits.CUDA_SECONDS, False

    def node(self, key: Hashable, made_up: Node) -> Node:
        """The same one in each pass, since findings are kept by node."""
        return self._nodes.setdefault(key, made_up)

    def target(self, key: Hashable, make: Callable[[], _Target]) -> _Target:
        if key not in self.targets:
            new = make()
            self.targets[key], new.tag = new, len(self.targets) + 1
        found: _Target = self.targets[key]
        return found

    def take_news(self) -> bool:
        has_news = self.has_news or any(each.is_stale for each in self.guesses.values())
        self.has_news = False
        for each in self.guesses.values():
            each.is_stale = False
        return has_news


class Builder:
    def __init__(self, findings: Findings, span: Span) -> None:
        self.findings = findings
        self.numbers = Numbers()
        self.span = span  # of the statement
        self.block: list[tree.Statement] = []
        self.live: list[Target] = []  # the locals that are in scope, in the IR
        self._unchanging: set[tree.Variable] = set()
        self._names: set[str] = set()  # those taken
        self._tries: Counter[str] = Counter()
        self._leaves: dict[Type, tuple[Leaf, ...]] = {}

    def spend(self, steps: int) -> None:
        findings = self.findings
        findings.steps += steps
        if findings.steps % 256 < steps:
            raise_if_cancelled()
            findings.is_late = time.thread_time() > findings.deadline
        if findings.steps > limits.CUDA_STEPS or findings.is_late:
            raise UnsupportedError(
                "with its calls inlined and its structs written out, this kernel is past the "
                f"limit of {limits.CUDA_STEPS:,} operations, or {limits.CUDA_SECONDS:g} seconds to "
                "compile; use a loop for repeated work"
            )

    def leaves(self, type_: Type) -> tuple[Leaf, ...]:
        if type_ not in self._leaves:
            self.spend(type_.size // 2)
            self._leaves[type_] = tuple(leaves_of(type_))
        self.spend(len(self._leaves[type_]) // 2)
        return self._leaves[type_]

    def name(self, wish: str) -> str:
        name = wish = "_".join(re.findall(r"\w+", wish[:80])) or "t"
        while name in self._names:
            self._tries[wish] += 1
            name = f"{wish}_{self._tries[wish]}"
        self._names.add(name)
        return name

    def reserve(self, name: str) -> None:
        self._names.add(name)

    def emit(self, *statements: tree.Statement) -> None:
        self.block += statements

    @contextmanager
    def capture(self) -> Iterator[list[tree.Statement]]:
        """Diverts the statements emitted inside into a block of their own."""
        outer, span, count, self.block = self.block, self.span, len(self.live), []
        yield self.block
        self.end_lives(count)
        self.block, self.span = outer, span

    def end_lives(self, count: int) -> None:
        """Of all the locals but the first so many."""
        while len(self.live) > count:
            self.live.pop().is_live = False

    def declare(self, wish: str, value: Expression, label: str = "") -> tree.Variable:
        variable = tree.Variable(self.name(wish), value.type, label)
        self.emit(tree.Declare(variable, value, self.span))
        return variable

    def keep(self, value: Expression, wish: str = "t", label: str = "") -> tree.Variable:
        """A variable that is never assigned."""
        variable = self.declare(wish, value, label)
        self._unchanging.add(variable)
        if value.type in LIMITS:
            self.numbers.known[variable] = self.numbers.range_of(value)
        return variable

    def is_unchanging(self, value: Expression) -> bool:
        if isinstance(value, tree.Apply) and value.primitive in ("int", "uint"):
            value = value.operands[0]
        return isinstance(value, _ATOMS) or (
            isinstance(value, tree.Variable) and value in self._unchanging
        )

    def snapshot(self, value: Expression) -> Expression:
        """The value as it is now, whatever is assigned later."""
        return value if self.is_unchanging(value) else self.keep(value)

    def shared(self, value: Expression) -> Expression:
        """The value in a form that can be used twice without being computed twice."""
        return value if isinstance(value, tree.Variable) else self.snapshot(value)

    def require(
        self, condition: Expression, kind: Literal["bounds", "alignment"], message: str, span: Span
    ) -> None:
        if condition != tree.TRUE:
            self.emit(tree.Assert(condition, kind, message, span))

    def assign(self, pairs: Iterable[tuple[tree.Variable | tree.Element, Expression]]) -> None:
        """All at once, as `v = {v.y, v.x}` needs."""
        written: set[tree.Storage] = set()
        stores: list[tree.Statement] = []
        for place, value in pairs:
            if written and not written.isdisjoint(walk.used(value)):
                value = self.keep(value)
            if isinstance(place, tree.Element):
                stores.append(tree.Store(place, value, self.span))
                written.add(place.array)
            elif place != value:
                stores.append(tree.Assign(place, value, self.span))
                written.add(place)
        self.emit(*stores)

    def in_order(self, steps: Iterable[Callable[[], Value]]) -> list[Value]:
        """Evaluates from left to right, and shields each value from what later steps assign."""
        values: list[Value] = []
        for step in steps:
            start = len(self.block)
            value = step()
            if values and len(self.block) > start:
                values = self._shielded(values, start)
            values.append(value)
        return values

    def _shielded(self, values: list[Value], start: int) -> list[Value]:
        later = self.block[start:]
        changed = {
            walk.stored(each)
            for each in walk.statements(tuple(later))
            if isinstance(each, tree.Assign | tree.Store)
        }
        if not changed:
            return values

        def shielded(part: Expression) -> Expression:
            return part if changed.isdisjoint(walk.used(part)) else self.keep(part)

        self.spend(len(values))
        del self.block[start:]
        values = [mapped(each, shielded) for each in values]
        self.emit(*later)
        return values
