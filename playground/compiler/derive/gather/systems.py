"""The equations and limits that say which runs of a site add to one element."""

from collections.abc import Sequence

from playground.compiler.analysis.affine import Affine
from playground.compiler.derive.gather.indices import Division, Facts, Indices
from playground.compiler.derive.gather.solving import Equation, Limit, Solution, Unknown
from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.names import Names


class System:
    """Its atoms are the adjoint's coordinates and counters, and the quotients that it needs."""

    def __init__(self, indices: Indices, names: Names) -> None:
        self.meanings: dict[tree.Expression, Affine] = {}  # of each atom, in terms of the unknowns
        self.values: dict[tree.Expression, Affine] = {}  # of each atom, once it is solved
        self.inexact: set[tree.Variable] = set()  # the counters whose loops' tests must be kept
        self._indices, self._names = indices, names
        self._unknowns: list[Unknown] = []
        self._equations: list[Equation] = []
        self._limits: list[Limit] = []
        self._divisions: list[Division] = []
        self._equal: dict[Affine, Affine] = {}  # each index, and what it is made to be

    def declare(
        self, atom: tree.Expression, unknown: Unknown, meaning: Affine, limits: Sequence[Limit] = ()
    ) -> None:
        self._take_divisions(meaning, *(side for each in limits for side in each))
        self.meanings[atom] = meaning
        self._unknowns.append(unknown)
        self._limits += limits

    def has_atoms_of(self, form: Affine) -> bool:
        counters = self._indices.forms.counts.keys() & self._indices.atoms_under(form)
        return counters <= self.meanings.keys()

    def add(self, equation: Equation) -> None:
        """Its index is in terms of the atoms."""
        self._take_divisions(equation.form)
        self._equal[equation.form] = equation.value
        self._equations.append(equation._replace(form=equation.form.substituted(self.meanings)))

    def solved(
        self, facts: Facts, shape: Sequence[int] | None, span: Span
    ) -> tuple[Solution, list[tree.Expression]]:
        """With the guards that it needs. The facts hold at the sites, which test them anyway."""
        usable = (each for each in facts if each.terms.keys() <= self.meanings.keys())
        hints = [each.substituted(self.meanings) for each in usable]
        zeros = [each for at, each in enumerate(hints) if each * -1 in hints[:at]]
        solution = Solution(self._unknowns, shape, self._names, span)
        dividends = [each.dividend for each in self._divisions]
        for dividend, divisor, quotient, remainder in self._divisions:
            # An unknown that is divided several times is written in digits, which then line up.
            form = dividend.substituted(self.meanings)
            is_again = not self._indices.divisions.keys().isdisjoint(dividend.terms)
            if (is_again or dividends.count(dividend) > 1) and list(form.terms.values()) == [1]:
                digits = Affine({quotient: divisor, remainder: 1}, -form.constant)
                solution.define(next(iter(form.terms)), digits)
        solution.solve([*self._equations, *(Equation(z, Affine({})) for z in zeros)], self._limits)
        self.values = {a: form.substituted(solution.values) for a, form in self.meanings.items()}
        return solution, solution.guards(hints)

    def value_of(self, index: tree.Expression) -> Affine | None:
        """Of an int of the adjoint's that depends on the atoms, under the solution's guards."""
        form = self._indices.of(index, tuple(each.dividend for each in self._divisions))
        if not form or self.values.keys().isdisjoint(form.terms):
            return None
        if any(each in self._indices.divisions and each not in self.values for each in form.terms):
            return None
        return self._equal.get(form) or form.substituted(self.values)

    def _take_divisions(self, *forms: Affine) -> None:
        for atom in (atom for form in forms for atom in form.terms):
            if atom in self._indices.divisions and atom not in self.meanings:
                self._take_division(self._indices.divisions[atom])

    def _take_division(self, division: Division) -> None:
        dividend, divisor, quotient, remainder = division
        self._take_divisions(dividend)
        for each in (quotient, remainder):
            unknown = Unknown.within(each, self._indices.atom_bounds(each))
            self.meanings[each] = Affine.of(each)
            self._unknowns.append(unknown)
        self._divisions.append(division)
        parts = Affine({quotient: divisor, remainder: 1})
        self._equations.append(Equation(dividend.substituted(self.meanings) - parts, Affine({})))
