"""Takes away the variables that only copy another, or only hold a starting zero."""

from collections import Counter
from dataclasses import replace

from playground.compiler.analysis.affine import assignments
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.steps import ATOMS
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import BOOL, FLOAT, Scalar


def merged(block: tree.Block) -> tree.Block:
    """`float a = 0.0; ...; a = b;` as one declaration, where nothing between them mentions it."""
    effects, result = Effects(), list[tree.Statement | None]()
    untouched: dict[tree.Storage, int] = {}
    for each in block:
        if isinstance(each, tree.If):
            each = replace(each, if_true=merged(each.if_true), if_false=merged(each.if_false))
        elif isinstance(each, tree.Loop):
            each = replace(each, body=merged(each.body))
        elif isinstance(each, tree.Assign) and each.variable in untouched:
            value = each.value
            match value:
                case tree.Apply("+" | "-" as sign, (left, right)) if left == each.variable:
                    value = right if sign == "+" else tree.Apply("unary -", (right,), right.type)
            if each.variable not in walk.used(value):
                result[untouched[each.variable]] = None
                each = tree.Declare(each.variable, value, each.span)
        effect = effects.of(each)
        for mentioned in (*effect.reads, *effect.writes):
            untouched.pop(mentioned, None)
        if isinstance(each, tree.Declare) and each.value == tree.zero(each.variable.type):
            untouched[each.variable] = len(result)
        result.append(each)
    return tuple(filter(None, result))


class Copies:
    """Uses the original in place of a copy, for as long as the original stays unchanged."""

    def __init__(self, whole: tree.Block, rank: int) -> None:
        self._changing = assignments(whole)
        self._rank = rank
        self._effects = Effects()
        self._changes: Counter[tree.Expression | tree.Storage] = Counter()
        self._originals: dict[tree.Expression, tuple[tree.Expression, int]] = {}
        self.adopted: dict[tree.Variable, tree.Variable] = {}  # temporaries that take a copy's name

    def block(self, block: tree.Block) -> tree.Block:
        return tuple([new for each in block for new in self._statement(each)])

    def _statement(self, each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.Loop):
            counter = each.counter and walk.map_own_expressions(each.counter, self._value)
            self._changes.update(self._effects.of(each).writes.keys())
            step = tuple(walk.map_own_expressions(one, self._value) for one in each.step)
            condition = self._value(each.condition)
            return (tree.Loop(counter, condition, step, self.block(each.body), each.span),)
        each = walk.map_own_expressions(each, self._value)
        if isinstance(each, tree.If):
            if isinstance(each.condition, tree.Constant):
                return self.block(each.if_true if each.condition.value else each.if_false)
            if_true, if_false = self.block(each.if_true), self.block(each.if_false)
            if not if_true:
                return (tree.If(_negated(each.condition), if_false, (), each.span),)
            return (tree.If(each.condition, if_true, if_false, each.span),)
        if isinstance(each, tree.Assign):
            if each.value == each.variable:
                return ()
            self._changes[each.variable] += 1
        elif isinstance(each, tree.Declare) and each.variable not in self._changing:
            self._note(each.variable, each.value)
        return (each,)

    def _note(self, copy: tree.Variable, value: tree.Expression) -> None:
        match value:
            case tree.Variable() if copy.label and not value.label and value not in self._changing:
                self.adopted.setdefault(value, replace(value, label=copy.label))
            case tree.Constant(number, type_) if (
                type_ == FLOAT and number not in (0, 1) and copy.label
            ):
                return
            case tree.Coordinate() if self._rank > 1 and copy.label.isidentifier():
                return
            case _ if not isinstance(value, ATOMS):
                return
        self._originals[copy] = value, self._changes[value]

    def _value(self, expression: tree.Expression) -> tree.Expression:
        if isinstance(expression, tree.Variable):
            original, changes = self._originals.get(expression, (expression, 0))
            return original if self._changes[original] == changes else expression
        match expression := walk.map_operands(expression, self._value):
            case tree.Apply("!", (operand,)):
                return _negated(operand)
            case tree.Apply("+", (tree.Constant(0, Scalar.INT), operand)):
                return operand
            case tree.Select(tree.Constant(holds), if_true, if_false):
                return if_true if holds else if_false
        return expression


def _negated(condition: tree.Expression) -> tree.Expression:
    match condition:
        case tree.Constant(holds):
            return tree.Constant(not holds, BOOL)
        case tree.Apply("!", (operand,)):
            return operand
    return tree.negation(condition)
