"""Proves, for one launch, that no two threads load or store the same element of a memory.

Its cotangent then needs no atomics. The proof reads the thread's position off the index, digit by
digit, as in `row * N + column` where `column < N`. Every access must yield it by the same steps.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import MIRRORED, Affine, apply, implied, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.backward.loops import WHOLE, Trip, uncast
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.types import INT, LONG

_Forms: TypeAlias = dict[tree.Storage, Affine | None]
_Facts: TypeAlias = Mapping[Affine, int]  # the greatest value of each
_Known: TypeAlias = dict[tree.Expression, Hashable]  # how each atom follows from the index
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "=="}
_LIMIT = 2**31


class Ownership(NamedTuple):
    """The memories in which an element is loaded, or is stored, by at most one thread."""

    loads: frozenset[Memory] = frozenset()
    stores: frozenset[Memory] = frozenset()


def find_ownership(main: tree.Block, uniforms: Mapping[tree.Expression, int]) -> Ownership:
    """`uniforms` has the launch's sizes and its integer arguments."""
    prover = _Prover(uniforms)
    prover.block(main, {}, {})
    memories = accesses.touched(main)
    loads, stores = (
        frozenset(each for each in memories if len(found[each]) < 2 and None not in found[each])
        for found in (prover.loads, prover.stores)
    )
    return Ownership(loads & stores, stores)


class _Prover:
    def __init__(self, uniforms: Mapping[tree.Expression, int]) -> None:
        self._uniforms, self._effects = uniforms, Effects()
        axes = zip(
            grid.BLOCK_INDEX + grid.THREAD_INDEX, grid.GRID_SIZE + grid.BLOCK_SIZE, strict=True
        )
        self._ranges: dict[tree.Expression, tuple[int, int]] = {
            index: (0, uniforms[size] - 1) for index, size in axes
        }
        self._divisions: dict[tuple[Affine, int], tuple[tree.Expression, tree.Expression]] = {}
        # The ways in which accesses yield their thread; None for one that does not.
        self.loads: dict[Memory, set[Hashable]] = defaultdict(set)
        self.stores: dict[Memory, set[Hashable]] = defaultdict(set)

    def block(self, block: tree.Block, forms: _Forms, facts: _Facts) -> None:
        for each in block:
            address = accesses.address_of(each)
            if address and not isinstance(accesses.action_of(each), tree.Atomic):
                found = self.loads if accesses.is_load(each) else self.stores
                found[address.memory].add(self._owner(address, forms, facts))
            if isinstance(each, tree.Declare | tree.Assign):
                forms[each.variable] = self._form(each.value, forms)
            elif isinstance(each, tree.If):
                for branch, holds in ((each.if_true, True), (each.if_false, False)):
                    self.block(
                        branch, dict(forms), self._given(each.condition, holds, forms, facts)
                    )
                forms |= dict.fromkeys(self._effects.of(each).writes)
            elif isinstance(each, tree.Loop):
                self._loop(each, dict(forms), facts)
                forms |= dict.fromkeys(self._effects.of(each).writes)

    def _loop(self, loop: tree.Loop, forms: _Forms, facts: _Facts) -> None:
        self.block((loop.counter,) if loop.counter else (), forms, facts)
        trip, number = Trip(loop), tree.Variable(f"trip {len(self._ranges)}", INT)
        inside: _Forms = forms | dict.fromkeys(filter(None, trip.changing))
        moving: _Forms = {}
        for variable, stride in trip.strides.items():
            start, size = forms.get(variable), self._form(stride.size, inside)
            if start and size and not size.terms and size.constant:
                moving[variable] = start + Affine({number: size.constant * int(f"{stride.sign}1")})
        for name, left, right in _comparisons(loop.condition, holds=True):
            counter, limit = uncast(left), self._form(right, inside)
            form = moving.get(counter) if isinstance(counter, tree.Variable) else None
            if name in ("<", "<=") and form and limit and (step := form.terms[number]) > 0:
                self._ranges[number] = 0, 0
                last = max(0, self._most(limit - form, {}) - (name == "<")) // step
                self._ranges[number] = 0, last + 1
                if self._form(left, inside | moving):  # so the counter never wraps around
                    self._ranges[number] = 0, last
                    inside |= moving
                break
        self.block(loop.body, inside, self._given(loop.condition, True, inside, facts))

    def _given(
        self, condition: tree.Expression, holds: bool, forms: _Forms, facts: _Facts
    ) -> _Facts:
        more = dict(facts)
        for name, left, right in _comparisons(condition, holds=holds):
            if (a := self._form(left, forms)) and (b := self._form(right, forms)):
                # Each of these is at most zero.
                found = {"<": [a - b + 1], "<=": [a - b], "==": [a - b, b - a]}.get(name, [])
                for each in found if self._size(a) + self._size(b) < _LIMIT - 1 else ():
                    key, factor = _reduced(each)
                    more[key] = min(more.get(key, _LIMIT), -each.constant // factor)
        return more

    def _most(self, form: Affine, facts: _Facts) -> int:
        total = 0
        for atom, factor in form.terms.items():
            low, high = self._ranges[atom]
            sign, end = (1, high) if factor > 0 else (-1, -low)
            total += abs(factor) * min(end, facts.get(Affine({atom: sign}), end))
        key, factor = _reduced(form)
        return min(total, facts[key] * factor if key in facts else total) + form.constant

    def _least(self, form: Affine, facts: _Facts) -> int:
        return -self._most(form * -1, facts)

    def _size(self, form: Affine) -> int:
        """Greater than its value, and than each number in it."""
        sizes = (abs(factor) * max(1, self._ranges[atom][1]) for atom, factor in form.terms.items())
        return sum(sizes) + abs(form.constant)

    def _form(self, value: tree.Expression, forms: _Forms) -> Affine | None:
        """None unless it has the value of its form, with no wrapping around."""
        form = self._unchecked(value, forms) if value.type in WHOLE else None
        if form is None or self._size(form) >= _LIMIT:
            return None
        return form if value.type in (INT, LONG) or self._least(form, {}) >= 0 else None

    def _unchecked(self, value: tree.Expression, forms: _Forms) -> Affine | None:
        match value:
            case tree.Constant(number):
                return Affine({}, int(number))
            case tree.Uniform():
                return Affine({}, self._uniforms[value]) if value in self._uniforms else None
            case tree.Coordinate():
                return Affine.of(value) if self._ranges[value][1] else Affine({})
            case tree.Variable():
                return forms.get(value)
            case tree.Apply(name, (operand,)) if name in WHOLE:
                return self._form(operand, forms)
            case tree.Apply(name, (left, right)):
                a, b = self._form(left, forms), self._form(right, forms)
                return a and b and self._combined(name, a, b)
        return None

    def _combined(self, name: str, a: Affine, b: Affine) -> Affine | None:
        if name in ("+", "-") and self._size(a) + self._size(b) < _LIMIT:
            return a + b if name == "+" else a - b
        a, b = (b, a) if name == "*" and b.terms else (a, b)
        number = b.constant
        if b.terms:
            return None
        if name in ("<<", ">>") and 0 <= number < 31:
            name, number = "*" if name == "<<" else "/", 2**number
        elif name == "&" and number & (number + 1) == 0:
            name, number = "%", number + 1
        if name == "*":
            return a * number if self._size(a) * abs(number) < _LIMIT else None
        if name in ("/", "%") and 0 < number < _LIMIT and self._least(a, {}) >= 0:
            return self._divided(a, number)[name == "%"]
        return None

    def _divided(self, form: Affine, divisor: int) -> tuple[Affine, Affine]:
        """The quotient and the remainder."""
        low, high = (bound(form, {}) // divisor for bound in (self._least, self._most))
        if low == high:
            return Affine({}, low), form + -low * divisor
        whole = Affine({a: f // divisor for a, f in form.terms.items() if f % divisor == 0})
        if whole.terms and self._least(others := form - whole * divisor, {}) >= 0:
            share, left = self._divided(others, divisor)
            return whole + share, left
        quotient, rest = self._divisions.setdefault(
            (form, divisor),
            (
                apply("/", form.expression(), integer(divisor)),
                apply("%", form.expression(), integer(divisor)),
            ),
        )
        self._ranges |= {quotient: (low, high), rest: (0, divisor - 1)}
        return Affine.of(quotient), Affine.of(rest)

    def _owner(self, address: tree.Address, forms: _Forms, facts: _Facts) -> Hashable:
        if (index := self._form(address.index, forms)) is None:
            return None
        fixed = {
            atom: value
            for atom in self._ranges
            if (value := self._most(Affine.of(atom), facts)) == self._least(Affine.of(atom), facts)
        }
        known: _Known = dict(fixed)
        numbers = {atom: Affine({}, value) for atom, value in fixed.items()}
        self._read_off(index.substituted(numbers), address.format, facts, known)
        for (form, divisor), (quotient, rest) in reversed(self._divisions.items()):
            if quotient in known and rest in known:
                steps = known[quotient], known[rest], divisor
                self._read_off(form.substituted(numbers), steps, facts, known)
        axes = grid.THREAD_INDEX + grid.BLOCK_INDEX * (address.memory.space != "shared")
        return tuple(known[each] for each in axes) if all(each in known for each in axes) else None

    def _read_off(self, form: Affine, steps: Hashable, facts: _Facts, known: _Known) -> None:
        """Notes the atoms that follow from the form's value, which `steps` lead to."""
        match list(form.terms.items()):
            case [(atom, 1 | -1 as sign)]:
                known.setdefault(atom, (steps, sign, form.constant))
                return
        for base in sorted({abs(each) for each in form.terms.values()} - {1}, reverse=True):
            terms = form.terms.items()
            high = Affine({a: f // base for a, f in terms if f % base == 0}, form.constant // base)
            low = Affine({a: f for a, f in terms if f % base}, form.constant % base)
            if self._least(low, facts) >= 0 and self._most(low, facts) < base:
                self._read_off(high, (steps, "/", base), facts, known)
                self._read_off(low, (steps, "%", base), facts, known)
                return


def _reduced(form: Affine) -> tuple[Affine, int]:
    """Its terms without their common factor, and that factor."""
    factor = math.gcd(*form.terms.values()) or 1
    return Affine({atom: each // factor for atom, each in form.terms.items()}), factor


def _comparisons(
    condition: tree.Expression, *, holds: bool
) -> Iterator[tuple[str, tree.Expression, tree.Expression]]:
    """Those between integers that then hold, with the lesser side first."""
    for test in implied(condition, holds):
        is_negated = isinstance(test, tree.Apply) and test.primitive == "!"
        match walk.operands(test)[0] if is_negated else test:
            case tree.Apply(name, (left, right)) if name in MIRRORED and left.type in WHOLE:
                name = _OPPOSITES.get(name, "!=") if is_negated else name
                yield (MIRRORED[name], right, left) if name[0] == ">" else (name, left, right)


def without_atomics(
    main: tree.Block, ownership: Ownership, cotangents: Mapping[Memory, Memory]
) -> tree.Block:
    plain = {
        operation: {own for memory, own in cotangents.items() if memory in owned}
        for operation, owned in (("add", ownership.loads), ("exch", ownership.stores))
    }

    def change(each: tree.Statement) -> tree.Block:
        match each:
            case tree.Declare(old, tree.Atomic(operation, address, (value,))) if (
                address.memory in plain.get(operation, ())
            ):
                new = apply("+", old, value) if operation == "add" else value
                load = tree.Declare(old, tree.Load(address), each.span)
                return load, tree.StoreMemory(address, new, each.span)
        return (each,)

    return walk.rewritten(main, change)
