"""Ints as sums of whole multiples of values that do not change, and loops that count."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.symbolic import Size, as_int, least, most
from playground.compiler.ir.types import INT, Scalar, wrap

_MOST_TERMS = 8


@dataclass(frozen=True, eq=False, slots=True)
class Affine:
    """Equal to the int that it stands for modulo 2^32, and so exactly where neither overflows."""

    terms: Mapping[tree.Expression, int]
    constant: int = 0

    @classmethod
    def of(cls, atom: tree.Expression) -> "Affine":
        return cls({atom: 1})

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same throughout a run."""
        return not any(isinstance(atom, tree.Variable | tree.Coordinate) for atom in self.terms)

    @property
    def is_far_from_overflow(self) -> bool:
        """Whatever the sizes are. A coordinate is under 2^30, but an extent may be any int."""
        match list(self.terms.items()):
            case [] | [(tree.Coordinate(), 1 | -1)]:
                return most(abs(self.constant)) < 2**30
            case [(tree.Extent(), 1 | -1 as sign)]:
                return -(2**30) < sign * self.constant <= 0
        return False

    def __add__(self, other: "Affine | int") -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.terms, wrap(self.constant + other, INT))
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = wrap(terms.get(atom, 0) + factor, INT)
        return Affine({a: f for a, f in terms.items() if f}, self.constant) + other.constant

    def __mul__(self, scale: int) -> "Affine":
        terms = {atom: wrap(factor * scale, INT) for atom, factor in self.terms.items()}
        return Affine({a: f for a, f in terms.items() if f}, wrap(self.constant * scale, INT))

    def __sub__(self, other: "Affine") -> "Affine":
        return self + other * -1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Affine) and (self.terms, self.constant) == (
            other.terms,
            other.constant,
        )

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def substituted(self, new: Mapping[tree.Expression, "Affine"]) -> "Affine":
        parts = (new.get(atom, Affine.of(atom)) * factor for atom, factor in self.terms.items())
        return sum(parts, Affine({}, self.constant))

    def expression(self) -> tree.Expression:
        """What is added stands before what is subtracted."""
        if not self.terms:
            return integer(self.constant)
        parts: list[tuple[int, tree.Expression]] = []
        for atom, factor in (*self.terms.items(), *[(None, self.constant)] * bool(self.constant)):
            size = integer(factor * (sign := 1 if most(factor) > 0 else -1))
            term = size if atom is None else atom if size.value == 1 else apply("*", size, atom)
            parts.append((sign, term))
        (sign, first), *rest = sorted(parts, key=lambda part: part[0] < 0)
        return functools.reduce(
            lambda total, part: apply("+" if part[0] > 0 else "-", total, part[1]),
            rest,
            first if sign > 0 else apply("unary -", first),
        )


def integer(value: int) -> tree.Constant:
    return tree.Constant(wrap(value, INT), INT)


def apply(primitive: str, *operands: tree.Expression) -> tree.Apply:
    return tree.Apply(primitive, operands, operands[0].type)


def converted(scalar: Scalar, value: tree.Expression) -> tree.Apply:
    return tree.Apply(scalar.value, (value,), scalar)


def compare(primitive: str, left: tree.Expression, right: tree.Expression) -> tree.Apply:
    return tree.Apply(primitive, (left, right), tree.TRUE.type)


def indices_of(read: tree.Read, interface: Interface) -> tuple[tree.Expression, ...]:
    """Also of a read that is broadcast against the output."""
    if read.indices is not None:
        return read.indices
    axes = interface.broadcast_axes(read.input)
    return tuple(integer(0) if axis is None else tree.Coordinate(axis) for axis in axes)


def counting_up(
    counter: tree.Variable,
    first: tree.Expression,
    end: tree.Expression,
    body: tree.Block,
    span: Span,
) -> tree.Loop:
    step = tree.Assign(counter, apply("+", counter, integer(1)), span)
    start = tree.Declare(counter, first, span)
    return tree.Loop(start, compare("<", counter, end), (step,), body, span)


def all_of(conditions: Iterable[tree.Expression]) -> tree.Expression:
    first, *rest = list(conditions) or [tree.TRUE]
    return functools.reduce(tree.both, rest, first)


_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def implied(condition: tree.Expression, holds: bool = True) -> Iterator[tree.Expression]:
    """Simpler conditions that are all true if, and only if, this one is as `holds` says."""
    match condition:
        case tree.Apply("!", (operand,)):
            yield from implied(operand, not holds)
        case tree.Select(first, second, tree.FALSE) if holds:
            yield from implied(first)
            yield from implied(second)
        case tree.Select(first, tree.TRUE, second) if not holds:
            yield from implied(first, False)
            yield from implied(second, False)
        case tree.Apply(name, (left, right)) if name in _OPPOSITES and left.type == INT:
            yield condition if holds else compare(_OPPOSITES[name], left, right)
        case _:
            yield condition if holds else tree.negation(condition)


@dataclass(frozen=True)
class Count:
    """A loop whose int counter changes only in its header, by a constant."""

    counter: tree.Variable
    start: tree.Expression
    step: int
    # The counter stays short of each, or reaches it at most where the flag is true.
    limits: tuple[tuple[tree.Expression, bool], ...]
    has_other_exits: bool


def count_of(loop: tree.Loop, writes: Mapping[tree.Variable, int]) -> Count | None:
    """`writes` counts each variable's assignments."""
    if loop.counter is None or writes.get(counter := loop.counter.variable) != 1:
        return None
    for step in loop.step:
        match step.value:
            case tree.Apply("+" | "-" as sign, (operand, tree.Constant(int(size))), _) if (
                step.variable == operand == counter and counter.type == INT and size
            ):
                return _count(loop, loop.counter, size if sign == "+" else -size)
    return None


def _count(loop: tree.Loop, counter: tree.Declare, step: int) -> Count:
    limits, tests = [], list(implied(loop.condition))
    for test in tests:
        if isinstance(test, tree.Apply) and test.primitive in MIRRORED:
            name, (left, right) = test.primitive, test.operands
            if right == counter.variable:
                name, left, right = MIRRORED[name], right, left
            is_ahead = name[0] == ("<" if step > 0 else ">")
            if left == counter.variable and is_ahead and left not in walk.used(right):
                limits.append((right, name.endswith("=")))
    return Count(counter.variable, counter.value, step, tuple(limits), len(limits) < len(tests))


def assignments(block: tree.Block) -> Counter[tree.Variable]:
    """How often each variable is changed after its declaration."""
    return Counter(
        stored
        for each in walk.statements(block)
        if not isinstance(each, tree.Declare)
        and isinstance(stored := walk.stored(each), tree.Variable)
    )


class Forms:
    """The affine forms of a flat block's ints, seen through the variables that never change.

    The atoms are coordinates, uniforms, counters, unchanging variables that are not affine
    themselves, the extents that `extents` gives no value, and what is computed from extents and
    uniforms alone.
    """

    def __init__(self, block: tree.Block, extents: Mapping[str, int]) -> None:
        self._extents = extents
        self.writes = assignments(block)
        self.definitions: dict[tree.Variable, tree.Expression] = {}
        self.counts: dict[tree.Variable, Count] = {}
        self._forms: dict[tree.Variable, Affine] = {}
        for statement in walk.statements(block):
            if isinstance(statement, tree.Loop) and (count := count_of(statement, self.writes)):
                self.counts[count.counter] = count
                self._forms[count.counter] = Affine.of(count.counter)
            elif isinstance(statement, tree.Declare) and statement.variable not in self.writes:
                variable = statement.variable
                self.definitions[variable] = statement.value
                if variable.type == INT:
                    self._forms[variable] = self.of(statement.value) or Affine.of(variable)

    def count(self, loop: tree.Loop) -> Count | None:
        return self.counts.get(loop.counter.variable) if loop.counter else None

    def is_affine_in_counters(self, form: Affine) -> bool:
        """Whether no other variable is among its atoms."""
        return all(atom in self.counts for atom in form.terms if isinstance(atom, tree.Variable))

    def values(self, count: Count) -> range | None:
        """Those that the counter takes unless the loop ends otherwise, if they are numbers."""
        ends = self.ends(count)
        return range(*ends, count.step) if ends and Size not in map(type, ends) else None

    def ends(self, count: Count) -> tuple[int, int] | None:
        """The counter's first value, and what it stays short of, if they are constants."""
        if len(count.limits) != 1:
            return None
        ((limit, is_reached),) = count.limits
        start, end = self.of(count.start), self.of(limit)
        if not start or not end or start.terms or end.terms:
            return None
        if max(most(abs(each)) for each in (start.constant, end.constant, count.step)) >= 2**30:
            return None  # it might wrap around
        beyond = is_reached if count.step > 0 else -is_reached
        return start.constant, end.constant + beyond

    def of(self, expression: tree.Expression) -> Affine | None:
        if expression.type != INT:
            return None
        match expression:
            case tree.Constant():
                return Affine({}, as_int(expression.value))
            case tree.Extent(name) if name in self._extents:
                return Affine({}, self._extents[name])
            case tree.Extent() | tree.Coordinate() | tree.Uniform():
                return Affine.of(expression)
            case tree.Variable():
                return self._forms.get(expression)
            case tree.Apply():
                operands = [self.of(each) for each in expression.operands]
                return combined(expression.primitive, operands) or _fixed(expression, operands)
        return None

    def looked_through(self, expression: tree.Expression) -> tree.Expression:
        """A variable's definition, where that would still have the same value."""
        while isinstance(expression, tree.Variable) and expression in self.definitions:
            definition = self.definitions[expression]
            if not all(
                each in self.definitions or each in self.counts for each in walk.used(definition)
            ):
                break
            expression = definition
        return expression


def _fixed(node: tree.Apply, operands: list[Affine | None]) -> Affine | None:
    """Something like `K / 2`, as an atom."""
    spelled = tuple(each.expression() for each in operands if each and each.is_fixed)
    if len(spelled) < len(operands) or len(walk.subexpressions(*spelled)) > _MOST_TERMS:
        return None
    return Affine.of(tree.Apply(node.primitive, spelled, INT))


def combined(primitive: str, operands: list[Affine | None]) -> Affine | None:
    match primitive, operands:
        case "int", [Affine() as a]:
            return a
        case "unary -", [Affine() as a]:
            return a * -1
        case "+" | "-", [Affine() as a, Affine() as b]:
            result = a + b if primitive == "+" else a - b
            return result if len(result.terms) <= _MOST_TERMS else None
        case "*", [Affine() as a, Affine() as b] if not (a.terms and b.terms):
            return b * a.constant if b.terms else a * b.constant
        case "/", [Affine() as a, Affine() as b] if not (a.terms or b.terms):
            if least(a.constant) >= 0 and least(b.constant) > 0:
                return Affine({}, a.constant // b.constant)
    return None
