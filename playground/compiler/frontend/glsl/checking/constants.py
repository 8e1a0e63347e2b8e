"""Which expressions are known before the kernel runs, as an array's length must be."""

import itertools

from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.interpreter import evaluate_constants
from playground.compiler.ir.symbolic import as_int
from playground.compiler.ir.types import FLOAT

_LARGEST_FORMULA = 500  # in nodes; keeps consts that are built from consts from doubling in size
_PURE = (tree.Constant, tree.Extent, tree.Apply, tree.Select)


def is_formula(*expressions: tree.Expression) -> bool:
    """Whether they are made of numbers and the signature's sizes alone."""
    return all(isinstance(part, _PURE) for part in walk.subexpressions(*expressions))


def _number(expression: tree.Expression) -> tree.Constant:
    (value,) = evaluate_constants((), [expression]) or ()
    return tree.Constant(float(value) if expression.type == FLOAT else value, expression.type)


class Constants:
    def __init__(self, interface: Interface) -> None:
        self._extents = {
            tree.Extent(name): tree.Constant(value, tree.Extent.type)
            for name, value in interface.extents
        }
        self._definitions: dict[tree.Variable, tree.Expression] = {}
        self._formulas: dict[tree.Variable, tree.Expression | None] = {}

    def remember(self, variable: tree.Variable, value: tree.Expression) -> None:
        """For a variable that is never assigned again."""
        self._definitions[variable] = value

    def formula(self, expression: tree.Expression) -> tree.Expression | None:
        """A number, or else an expression over the signature's sizes; None if it is neither."""
        if isinstance(expression, tree.Constant):
            return expression
        known: dict[tree.Expression, tree.Expression] = {}
        for part in walk.subexpressions(expression):
            if isinstance(part, tree.Variable | tree.Extent):
                formula = self._formula_of(part) if isinstance(part, tree.Variable) else part
                if formula is None:
                    return None
                known[part] = formula
            elif not isinstance(part, _PURE):
                return None
        expression = walk.substituted(expression, known)
        if all(isinstance(each, tree.Constant) for each in known.values()):
            return _number(expression)
        surplus = itertools.islice(walk.subexpressions(expression), _LARGEST_FORMULA, None)
        return None if next(surplus, None) else expression

    def evaluate(self, formula: tree.Expression) -> int:
        """For the interface's shapes."""
        return as_int(_number(walk.substituted(formula, self._extents)).value)

    def with_numbers(self, expression: tree.Expression) -> tree.Expression:
        """With the consts that have a formula replaced by it."""
        variables = [each for each in walk.used(expression) if isinstance(each, tree.Variable)]
        known = {each: formula for each in variables if (formula := self._formula_of(each))}
        return walk.substituted(expression, known)

    def _formula_of(self, variable: tree.Variable) -> tree.Expression | None:
        if variable not in self._formulas:
            definition = self._definitions.get(variable)
            self._formulas[variable] = self.formula(definition) if definition else None
        return self._formulas[variable]
