"""Indices as quasi-affine forms: affine in coordinates, counters, quotients and remainders."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis.affine import Affine, Forms, combined, implied
from playground.compiler.analysis.ranges import ANY, Interval, Ranges, interval_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import greater, least
from playground.compiler.ir.types import INT

Facts: TypeAlias = tuple[Affine, ...]  # none of which is negative
# For `left <name> right`, each sign and gap for which sign * (left - right) - gap is a fact.
_FACTS = {">=": [(1, 0)], ">": [(1, 1)], "<=": [(-1, 0)], "<": [(-1, 1)], "==": [(1, 0), (-1, 0)]}


class Division(NamedTuple):
    """Of a dividend that is not negative."""

    dividend: Affine
    divisor: int
    quotient: tree.Variable
    remainder: tree.Variable


def bounds_of(form: Affine, of_atom: Callable[[tree.Expression], Interval]) -> Interval:
    """`ANY` if it may overflow."""
    total = form.constant, form.constant
    for atom, factor in form.terms.items():
        total = interval_of("+", [total, interval_of("*", [of_atom(atom), (factor, factor)])])
    return total


class Indices:
    """Only with `has_shapes`, where every size is a number, does it go beyond affine forms."""

    def __init__(self, forms: Forms, ranges: Ranges, names: Names, *, has_shapes: bool) -> None:
        self.forms, self.ranges, self.has_shapes = forms, ranges, has_shapes
        self.divisions: dict[tree.Expression, Division] = {}  # by quotient, and by remainder
        self._names = names
        self._by_operands: dict[tuple[Affine, int], Division] = {}
        self._defined: dict[tuple[tree.Variable, Facts], Affine | None] = {}

    def of(self, index: tree.Expression, facts: Facts = ()) -> Affine | None:
        """It holds wherever the facts do."""
        if form := self.forms.of(index):
            variables = (each for each in form.terms if isinstance(each, tree.Variable))
            seen: dict[tree.Expression, Affine] = {}
            for each in (each for each in variables if each not in self.forms.counts):
                if not (definition := self._definition(each, facts)):
                    return None
                seen[each] = definition
            return form.substituted(seen) if seen else form
        if not (self.has_shapes and isinstance(index, tree.Apply) and index.type == INT):
            return None
        operands = [self.of(each, facts) for each in index.operands]
        return combined(index.primitive, operands) or self._applied(
            index.primitive, operands, facts
        )

    def bounds(self, form: Affine) -> Interval:
        return bounds_of(form, self.atom_bounds)

    def atom_bounds(self, atom: tree.Expression) -> Interval:
        if not (division := self.divisions.get(atom)):
            return self.ranges.bounds(atom)
        dividend = tuple(greater(end, 0) for end in self.bounds(division.dividend))
        name = "/" if atom == division.quotient else "%"
        return interval_of(name, [(dividend[0], dividend[1]), (division.divisor,) * 2])

    def is_ordered(self, small: Affine, large: Affine, facts: Facts) -> bool:
        """Whether the one is certain to be no more than the other."""
        gap = large - small
        return ANY not in (self.bounds(small), self.bounds(large), self.bounds(gap)) and any(
            least(self.bounds(gap - each)[0]) >= 0 for each in (Affine({}), *facts)
        )

    def facts(self, conditions: Iterable[tree.Expression]) -> Facts:
        """What follows from conditions that hold."""
        pending = list(conditions) if self.has_shapes else []
        found: list[Affine] = []
        seen: set[tree.Expression] = set()
        for condition in pending:
            for test in implied(condition):
                match test:
                    case (tree.Variable() as flag) | tree.Apply("!", (tree.Variable() as flag,)):
                        definition = self.forms.looked_through(flag)
                        if test not in seen:
                            pending += implied(definition, test is flag)
                        seen.add(test)
                    case tree.Apply(name, (left, right)) if name in _FACTS:
                        sides = [self.of(each, tuple(found)) for each in (left, right)]
                        found += self._compared(name, *sides)
        return tuple(dict.fromkeys(found))

    def atoms_under(self, *forms: Affine) -> list[tree.Expression]:
        """Their own, and those of the dividends among them."""
        found = list(dict.fromkeys(atom for form in forms for atom in form.terms))
        for atom in found:
            if division := self.divisions.get(atom):
                found += [each for each in division.dividend.terms if each not in found]
        return found

    def counters_under(self, index: tree.Expression) -> set[tree.Expression]:
        """Of any index: those that it is computed from, by way of unchanging variables."""
        found = list(walk.used(index))
        for each in found:
            if isinstance(each, tree.Variable) and each in self.forms.definitions:
                found += [
                    new for new in walk.used(self.forms.definitions[each]) if new not in found
                ]
        return {each for each in self.forms.counts if each in found}

    def _compared(self, name: str, left: Affine | None, right: Affine | None) -> Iterator[Affine]:
        if left and right and ANY not in map(self.bounds, (left, right)):
            facts = ((left - right) * sign + -gap for sign, gap in _FACTS[name])
            yield from (each for each in facts if self.bounds(each) != ANY)

    def _definition(self, variable: tree.Variable, facts: Facts) -> Affine | None:
        if (variable, facts) not in self._defined:
            self._defined[variable, facts] = self.of(self.forms.definitions[variable], facts)
        return self._defined[variable, facts]

    def _applied(
        self, primitive: str, operands: Sequence[Affine | None], facts: Facts
    ) -> Affine | None:
        match primitive, operands:
            case "clamp", [value, low, high]:
                return self._applied(
                    "min", [self._applied("max", [value, low], facts), high], facts
                )
            case "min" | "max", [Affine() as a, Affine() as b]:
                for pair in ((a, b), (b, a)):
                    if self.is_ordered(*pair, facts):
                        return pair[primitive == "max"]
            case "/" | "%", [Affine() as a, Affine() as b] if not b.terms and least(b.constant) > 0:
                if self.is_ordered(Affine({}), a, facts):
                    return self._divided(a, b.constant)[primitive == "%"]
        return None

    def _divided(self, dividend: Affine, divisor: int) -> tuple[Affine, Affine]:
        if divisor == 1:
            return dividend, Affine({})
        if (dividend, divisor) not in self._by_operands:
            parts = [tree.Variable(self._names.fresh(name), INT) for name in ("whole", "rest")]
            division = self._by_operands[dividend, divisor] = Division(dividend, divisor, *parts)
            self.divisions |= dict.fromkeys(parts, division)
        division = self._by_operands[dividend, divisor]
        return Affine.of(division.quotient), Affine.of(division.remainder)
