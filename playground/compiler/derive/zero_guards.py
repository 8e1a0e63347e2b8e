"""Gives `d == 0.0 ? 0.0 : d * t` the derivatives of `d * t`.

That is how a printed gradient, or a user, keeps a NaN in `t` out. The derivative of the path taken
would be 0 where `d` is, though the value is `d * t` all around. So before code is differentiated,
each such test is narrowed to where it makes a difference: where the product is NaN, or cannot be
read. No value changes, but for the sign of a zero and the rounding of a sum that gains zeros.
"""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.affine import assignments, compare, integer
from playground.compiler.analysis.effects import Effects, evaluated
from playground.compiler.derive import algebra
from playground.compiler.derive.activity import find_active, is_active
from playground.compiler.derive.algebra import ZERO
from playground.compiler.derive.gather import Sizes, sizes_of
from playground.compiler.errors import Span
from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.types import BOOL, FLOAT

_OUTPUT = tree.Variable("the output", FLOAT)
_ADDED = tree.Variable("all that is accumulated", FLOAT)
_LONGEST_VALUE = 400  # in nodes, with a branch's variables written out
_Values = Mapping[tree.Variable, tree.Expression]


class _Side(NamedTuple):
    """One side of a choice, in terms of what holds before it."""

    leaves: _Values
    evaluates: Sequence[tree.Expression]


def with_narrow_zero_guards(module: tree.Module, sizes: Sizes | None = None) -> tree.Module:
    """Of a flat module. It holds wherever `sizes` do, which by default are the interface's."""
    if not any(map(_tested_for_zero, walk.expressions(module.main))):
        return module
    guards = _Guards(module, sizes or sizes_of(module.interface))
    return replace(module, main=guards.block(module.main, {_OUTPUT: ZERO}))


def first_wide_guard(module: tree.Module, upstream: Collection[str]) -> Span | None:
    """A branch of a flat module that tests a value from those inputs for zero, and stays as it is.

    There the path's derivative leaves out all that the branch skips.
    """
    module = with_narrow_zero_guards(module)
    active, every = find_active(module.main, upstream), [*walk.statements(module.main)]
    named: dict[tree.Expression, tree.Expression] = {
        each.variable: each.value for each in every if isinstance(each, tree.Declare)
    }

    def is_wide(test: tree.Expression) -> bool:
        if d := _tested_for_zero(test):
            return is_active(d, active)
        if test.type != BOOL or (isinstance(test, tree.Select) and _is_narrow(test)):
            return False
        return any(map(is_wide, [named[test]] if test in named else walk.operands(test)))

    branches = (each for each in every if isinstance(each, tree.If | tree.Loop))
    return next((each.span for each in branches if is_wide(each.condition)), None)


def _tested_for_zero(test: tree.Expression) -> tree.Expression | None:
    match test:
        case tree.Apply("==" | "!=", (d, algebra.ZERO) | (algebra.ZERO, d)):
            return d
    return None


class _Guards:
    def __init__(self, module: tree.Module, sizes: Sizes) -> None:
        self._sizes, self._raises = sizes, module.interface.out_of_bounds == "raise"
        self._effects = Effects()
        every = list(walk.statements(module.main))
        self._read = {_OUTPUT, _ADDED, *walk.used(*(e for s in every for e in evaluated(s)))}
        changes = assignments(module.main)
        for loop in (each for each in every if isinstance(each, tree.Loop) and each.counter):
            counter = walk.declared((loop,))[0]  # which holds still for a whole trip
            changes.subtract(each.variable for each in loop.step if each.variable == counter)
        self._definitions: dict[tree.Expression, tree.Expression] = {
            each.variable: each.value
            for each in every
            if isinstance(each, tree.Declare)
            and not isinstance(each.value, tree.Action)
            and all(
                isinstance(own, tree.Variable) and not changes[own]
                for own in walk.used(each.variable, each.value)
            )
        }

    def block(self, block: tree.Block, zeros: _Values) -> tree.Block:
        """`zeros` has the variables that still hold their starting zero."""
        new = []
        for each in block:
            writes = self._effects.of(each).writes
            after = {own: zero for own, zero in zeros.items() if own not in writes}
            if _OUTPUT in after and _sets_output(each):
                del after[_OUTPUT]
            if isinstance(each, tree.Declare) and each.value == ZERO:
                after[each.variable] = ZERO
            if isinstance(each, tree.If):
                sides = (self._side(own, zeros) for own in (each.if_true, each.if_false))
                each = tree.If(
                    self._narrowed(each.condition, next(sides), next(sides), zeros),
                    self.block(each.if_true, zeros),
                    self.block(each.if_false, zeros),
                    each.span,
                )
            elif isinstance(each, tree.Loop):
                step = tuple(walk.map_own_expressions(own, self._expression) for own in each.step)
                each = replace(each, body=self.block(each.body, after), step=step)
            else:
                each = walk.map_own_expressions(each, self._expression)
            new.append(each)
            zeros = after
        return tuple(new)

    def _expression(self, value: tree.Expression) -> tree.Expression:
        new = walk.map_operands(value, self._expression)
        if not (isinstance(value, tree.Select) and isinstance(new, tree.Select)):
            return new
        sides = (_Side({_OUTPUT: own}, [own]) for own in (value.if_true, value.if_false))
        return replace(new, condition=self._narrowed(value.condition, next(sides), next(sides), {}))

    def _side(self, block: tree.Block, zeros: _Values) -> _Side | None:
        """None unless it is a plain run of assignments."""
        values, evaluates = dict[tree.Variable, tree.Expression](), []
        for each in block:
            match each:
                case tree.Declare(place, value) | tree.Assign(place, value):
                    pass
                case tree.SetOutput(value):
                    place = _OUTPUT
                case tree.Accumulate(target, term):
                    place, value = _ADDED, tree.Apply("+", (_ADDED, term), FLOAT)
                    evaluates.append(walk.substituted(target, values))
                case _:
                    return None
            values[place] = value = walk.substituted(value, {**zeros, **values})
            if isinstance(value, tree.Action) or len(walk.subexpressions(value)) > _LONGEST_VALUE:
                return None
            evaluates.append(value)
        lasting = self._read.difference(walk.declared(block))
        return _Side({own: value for own, value in values.items() if own in lasting}, evaluates)

    def _narrowed(
        self,
        condition: tree.Expression,
        if_true: _Side | None,
        if_false: _Side | None,
        zeros: _Values,
    ) -> tree.Expression:
        if not (if_true and if_false):
            return condition
        whole = self._definitions.get(condition, condition)  # a choice of vectors names its test

        def narrow(test: tree.Expression, sides: tuple[_Side, _Side]) -> tree.Expression:
            match test:
                case tree.Apply("!", (operand,)):
                    return tree.negation(narrow(operand, sides[::-1]))
                case tree.Select(_, tree.TRUE, _) | tree.Select(_, _, tree.FALSE):
                    if not _is_narrow(test):
                        return walk.map_operands(test, lambda each: narrow(each, sides))
                case tree.Apply(name) if d := _tested_for_zero(test):
                    at_zero, other = sides[:: 1 if name == "==" else -1]
                    if products := self._products(d, at_zero, other, zeros):
                        others = [each for each in _tests_in(whole) if each is not test]
                        holds = self._is_sound(d, products, [*other.evaluates, *others])
                        if name == "==":
                            return tree.both(test, tree.negation(holds))
                        return tree.either(test, holds)
            return test

        return condition if (new := narrow(whole, (if_true, if_false))) == whole else new

    def _products(
        self, d: tree.Expression, at_zero: _Side, other: _Side, zeros: _Values
    ) -> list[tree.Expression]:
        """The multiples of `d` by which the sides differ; none if they differ in anything else."""
        is_multiple, found = self._is_multiple_of(d), []

        def rest(value: tree.Expression) -> tree.Expression:
            if value != ZERO and is_multiple(value):
                found.append(value)
                return ZERO
            match value:
                case tree.Apply("+" | "-" as sign, (left, right), type_) if type_ == FLOAT:
                    left, right = rest(left), rest(right)
                    if right == ZERO or (left == ZERO and sign == "+"):
                        return left if right == ZERO else right
                    return replace(value, operands=(left, right))
            return value

        for place in {**at_zero.leaves, **other.leaves}:
            before = zeros.get(place, place)
            if rest(other.leaves.get(place, before)) != at_zero.leaves.get(place, before):
                return []
        return found

    def _is_multiple_of(self, d: tree.Expression) -> Callable[[tree.Expression], bool]:
        spellings = [d]
        while spellings[-1] in self._definitions:
            spellings.append(self._definitions[spellings[-1]])

        followed = itertools.count()

        @functools.cache
        def is_multiple(value: tree.Expression) -> bool:
            match value:
                case _ if value in (ZERO, *spellings):
                    return True
                case tree.Variable() if (
                    value in self._definitions and next(followed) < _LONGEST_VALUE
                ):
                    return is_multiple(self._definitions[value])
                case tree.Apply("+" | "-"):
                    return all(map(is_multiple, value.operands))
                case tree.Select():
                    return is_multiple(value.if_true) and is_multiple(value.if_false)
            return any(map(is_multiple, _factors(value)))

        return is_multiple

    def _is_sound(
        self,
        d: tree.Expression,
        products: Iterable[tree.Expression],
        evaluated: Iterable[tree.Expression],
    ) -> tree.Expression:
        """Whether the other side may be taken where `d` is zero.

        Not at the foot of a root, as in `r == 0.0 ? 0.0 : r * t` with `r = sqrt(q)`: there the test
        keeps an infinite slope out.
        """
        roots, pending, seen = [], [d], {d}
        for each in pending:
            inner = [self._definitions[each]] if each in self._definitions else _factors(each)
            pending += [own for own in inner if own not in seen]
            seen.update(inner)
            roots += [compare("!=", each, ZERO)] * _is_root(each)
        reads = (test for each in evaluated for test in self._succeeds(each))
        return _all([*roots, *reads, *(compare("==", each, each) for each in products)])

    def _succeeds(self, value: tree.Expression) -> Iterator[tree.Expression]:
        """Tests that hold, in this order, if none of the value's accesses fails."""
        if isinstance(value, tree.Select):
            yield from self._succeeds(value.condition)
            sides = [_all(self._succeeds(each)) for each in (value.if_true, value.if_false)]
            if sides != [tree.TRUE, tree.TRUE]:
                yield tree.Select(value.condition, sides[0], sides[1], BOOL)
            return
        for each in walk.operands(value):
            yield from self._succeeds(each)
        for index, size in self._limits(value) if self._raises and walk.fails_itself(value) else ():
            index = index if index.type == size.type else tree.Apply("int", (index,), size.type)
            yield from (compare(">=", index, integer(0)), compare("<", index, size))

    def _limits(self, access: tree.Expression) -> Iterable[tuple[tree.Expression, tree.Expression]]:
        match access:
            case tree.Read(name, indices):
                return zip(indices or (), self._sizes[name], strict=True)
            case tree.Element(array, index):
                return [(index, array.size)]
        assert isinstance(access, tree.Pick)
        return [(access.index, integer(len(access.options)))]


def _sets_output(statement: tree.Statement) -> bool:
    return any(isinstance(each, tree.SetOutput) for each in walk.statements((statement,)))


def _factors(value: tree.Expression) -> Sequence[tree.Expression]:
    match value:
        case tree.Apply("*" | "unary -" | builtins.GUARDED_PRODUCT, operands):
            return operands
        case tree.Apply("/", (top, _)):
            return [top]
    return []


def _is_root(value: tree.Expression) -> bool:
    """Whether its slope may be infinite where it is zero."""
    match value:
        case tree.Apply("pow", (_, tree.Constant(exponent))):
            return exponent < 1
    return isinstance(value, tree.Apply) and value.primitive in ("sqrt", "pow", "acos", "acosh")


def _tests_in(condition: tree.Expression) -> list[tree.Expression]:
    match condition:
        case tree.Apply("!") | tree.Select():
            return [test for each in walk.operands(condition) for test in _tests_in(each)]
    return [condition]


def _is_narrow(test: tree.Select) -> bool:
    """Whether it is a test for zero that has been narrowed already."""
    return bool(_tested_for_zero(test.condition)) and any(
        isinstance(each, tree.Apply) and each.primitive == "==" and len(set(each.operands)) == 1
        for each in _tests_in(test)
    )


def _all(tests: Iterable[tree.Expression]) -> tree.Expression:
    return functools.reduce(tree.both, dict.fromkeys(tests) or [tree.TRUE])
