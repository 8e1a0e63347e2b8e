"""The reverse of one step: passes its cotangent on to its operands."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from playground.compiler.analysis.affine import compare
from playground.compiler.derive import algebra, derivatives
from playground.compiler.derive.activity import smooth_operands
from playground.compiler.derive.adjoint.cotangents import Cotangents, Term
from playground.compiler.derive.algebra import ONE, ZERO
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import FLOAT

# In a rule, the cotangent of the step's result. No kernel can spell this name.
_D = tree.Uniform("<cotangent>", 0, FLOAT)


class ChainRule:
    def __init__(self, active: Collection[tree.Storage | str]) -> None:
        self._active = active
        self.arrays: dict[tree.Array, tree.Array] = {}  # each active array's cotangents

    def step(
        self,
        variable: tree.Variable,
        value: tree.Expression,
        result: tree.Expression,
        now: tree.Expression,
        cotangents: Cotangents,
    ) -> None:
        """For `variable = value`. `result` and `now` are those two, in names that last."""
        term = cotangents.take(variable)
        if term is None:
            return
        match now:
            case tree.Read() if now.input in self._active:
                cotangents.code.append(tree.Accumulate(now, term.value(), cotangents.span))
            case tree.Element() if isinstance(value, tree.Element) and value.array in self._active:
                self._add_to_element(replace(now, array=self.arrays[value.array]), term, cotangents)
            case _ if isinstance(value, tree.Variable):
                self._pass(term, [(value, _D)], variable, cotangents)
            case _:
                rules = [
                    (operand, _rule(now, position, result))
                    for position, operand in enumerate(smooth_operands(value))
                    if isinstance(operand, tree.Variable) and operand in self._active
                ]
                self._pass(term, rules, variable, cotangents)

    def store(self, store: tree.Store, names: Mapping[Any, Any], cotangents: Cotangents) -> None:
        index = walk.substituted(store.element.index, names)
        element = replace(store.element, array=self.arrays[store.element.array], index=index)
        if isinstance(store.value, tree.Variable) and store.value in self._active:
            cotangents.add(store.value, Term(cotangents.new(store.value, element)))
        cotangents.code.append(tree.Store(element, ZERO, cotangents.span))

    def _add_to_element(self, element: tree.Element, term: Term, cotangents: Cotangents) -> None:
        total = algebra.plus(element, term.value())
        cotangents.code.append(tree.Store(element, total, cotangents.span))

    def _pass(
        self,
        term: Term,
        rules: list[tuple[tree.Variable, tree.Expression]],
        variable: tree.Variable,
        cotangents: Cotangents,
    ) -> None:
        # A factor that might be zero gets a name, so that it can be tested before it meets a NaN.
        # So does an extreme number: applied after the next factor, it could come too late.
        if not algebra.is_modest(term.factor):
            term = Term(cotangents.new(variable, term.value()))
        for operand, rule in rules:
            if operand not in self._active:
                continue
            if (slope := algebra.slope(rule, _D)) is None:
                value = algebra.folded(walk.substituted(rule, {_D: term.value()}))
                guarded = algebra.zero_with(term.base, value)
                cotangents.add(operand, Term(cotangents.new(replace(operand, label=""), guarded)))
            elif (factor := algebra.times(term.factor, slope)) != ZERO:
                cotangents.add(operand, Term(term.base, factor))


def _rule(value: tree.Expression, position: int, result: tree.Expression) -> tree.Expression:
    """The cotangent of the operand at that position."""
    if isinstance(value, tree.Apply):
        return algebra.folded(derivatives.cotangent(value, position, result, _D))
    return tree.Apply("*", (_D, _is_chosen(value, position)), FLOAT)


def _is_chosen(value: tree.Expression, position: int) -> tree.Expression:
    if isinstance(value, tree.Select):
        return tree.Select(value.condition, *((ZERO, ONE) if position else (ONE, ZERO)), FLOAT)
    assert isinstance(value, tree.Pick)
    test = "<=" if position == 0 else ">=" if position == len(value.options) - 1 else "=="
    chosen = compare(test, value.index, tree.Constant(position, value.index.type))
    return tree.Select(chosen, ONE, ZERO, FLOAT) if len(value.options) > 1 else ONE
