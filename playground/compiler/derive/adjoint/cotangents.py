"""The cotangents of one block's variables, kept as sums until code has to be written for them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from playground.compiler.derive import algebra
from playground.compiler.derive.algebra import ONE
from playground.compiler.errors import Span
from playground.compiler.ir import tree

Homes: TypeAlias = dict[tree.Variable, tree.Variable]
_MOST_TERMS = 6


@dataclass(frozen=True, slots=True)
class Term:
    """`base * factor`, and zero where the base is. Both keep their value to the block's end."""

    base: tree.Variable
    factor: tree.Expression = ONE

    def value(self) -> tree.Expression:
        return algebra.chained(self.base, self.factor)


def _sum(terms: list[Term]) -> tree.Expression:
    factors: dict[tree.Variable, list[tree.Expression]] = defaultdict(list)
    for term in terms:
        factors[term.base].append(term.factor)
    return algebra.total(Term(base, algebra.total(each)).value() for base, each in factors.items())


class Cotangents:
    """A home is the variable that holds a cotangent across a branch or a loop.

    Those in `homes` belong to an outer block: they are read at the start, and `close` updates them.
    """

    def __init__(self, homes: Homes, fresh: Callable[[str], str], span: Span) -> None:
        self._homes = homes
        self._fresh = fresh
        self._terms: dict[tree.Variable, list[Term]] = defaultdict(list)
        self._in_home: dict[tree.Variable, Term] = {}
        self.span = span
        self.code: list[tree.Statement] = []
        for variable in homes:
            self.reopen(variable, homes[variable])

    def new(self, like: tree.Variable, value: tree.Expression) -> tree.Variable:
        label = like.label and f"d_{like.label}"
        variable = tree.Variable(self._fresh(f"d_{like.name}"), like.type, label)
        self.code.append(tree.Declare(variable, value, self.span))
        return variable

    def add(self, variable: tree.Variable, term: Term) -> None:
        terms = self._terms[variable]
        terms.append(term)
        if len(terms) > _MOST_TERMS:  # the first stays, as it may be what the home holds
            terms[1:] = [Term(self.new(variable, _sum(terms[1:])))]

    def take(self, variable: tree.Variable, *, as_variable: bool = False) -> Term | None:
        """The cotangent as one term, leaving zero in its place; None if it is zero."""
        terms = self._terms.pop(variable, [])
        if not terms:
            return None
        is_plain = terms[0].factor == ONE
        if len(terms) == 1 and (is_plain or not (as_variable or variable.label)):
            return terms[0]
        return Term(self.new(variable, _sum(terms)))

    def enter(self, variable: tree.Variable) -> tree.Variable:
        """The variable's home, brought up to date for a branch or a loop."""
        if variable not in self._homes:
            return self.new(variable, _sum(self._terms.pop(variable, [])))
        home, terms = self._homes[variable], self._terms.pop(variable, [])
        value = algebra.ZERO if self._in_home[variable] not in terms else home
        if value is home:
            terms.remove(self._in_home[variable])
        if (new := algebra.plus(value, _sum(terms))) is not home:
            self.code.append(tree.Assign(home, new, self.span))
        return home

    def reopen(self, variable: tree.Variable, home: tree.Variable) -> None:
        """After the branch or the loop."""
        if variable in self._homes:  # it will change again, so terms hold a copy
            copy = tree.Variable(self._fresh(home.name), home.type)
            self.code.append(tree.Declare(copy, home, self.span))
            self._in_home[variable], home = Term(copy), copy
        self._terms[variable] = [Term(home)]

    def close(self) -> tree.Block:
        for variable in self._homes:
            self.enter(variable)
        return tuple(self.code)
