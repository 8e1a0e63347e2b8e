"""Makes derived code read as a person would write it. The result is for printing only."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from playground.language import tree, walk
from playground.language.interface import DY
from playground.language.names import Names
from playground.language.types import BOOL, FLOAT, Scalar
from playground.transforms.adjoint import algebra
from playground.transforms.adjoint.algebra import ZERO
from playground.transforms.adjoint.cotangents import Reversed
from playground.transforms.affine import apply, assignments
from playground.transforms.effects import Effects
from playground.transforms.prune import pruned

_LONGEST_EXPRESSION = 24  # in nodes, for inlining


def readable(module: tree.Module, reserved: Iterable[str]) -> tree.Module:
    """Variables in different blocks may now share a name, and none has a reserved one."""
    main = module.main
    for _ in range(2):
        copies = _Copies(main, len(module.interface.output_shape))
        main = pruned(walk.renamed(copies.block(_merged(main)), copies.adopted))
    main = _inlined(_without_needless_guards(main))
    main = walk.rewritten(main, _with_plain_products)
    names = Names(module.interface, [*reserved, *dict(module.uniforms)])
    return replace(module, main=_named(main, names))


def _merged(block: tree.Block) -> tree.Block:
    """`float a = 0.0; ...; a = b;` as one declaration, where nothing between them mentions it."""
    effects, result = Effects(), list[tree.Statement | None]()
    untouched: dict[tree.Storage, int] = {}
    for each in block:
        if isinstance(each, tree.If):
            each = replace(each, if_true=_merged(each.if_true), if_false=_merged(each.if_false))
        elif isinstance(each, tree.Loop):
            each = replace(each, body=_merged(each.body))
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


class _Copies:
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
            case tree.Variable() | tree.Constant() | tree.Coordinate() | tree.Uniform():
                pass
            case tree.Extent():
                pass
            case _:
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


_STAY_FINITE = {
    "+",
    "-",
    "*",
    "unary -",
    "sin",
    "cos",
    "tanh",
    "abs",
    "sign",
    "min",
    "max",
    "clamp",
}
_STAY_FINITE |= {"float", "floor", "ceil", "trunc", "roundEven", "atan", "erf"}


def _without_needless_guards(block: tree.Block) -> tree.Block:
    """Drops the test for a zero cotangent where the inputs would have to be NaN or infinite.

    It stays wherever the kernel itself may have chosen to discard the value.
    """
    stores = [
        s for s in walk.statements(block) if isinstance(s, tree.Declare | tree.Assign | tree.Store)
    ]
    changing, unbounded, undiscarded = assignments(block), set[object](), set[object]()

    def is_finite(value: tree.Expression) -> bool:
        match value:
            case _ if value.type != FLOAT:
                return True
            case tree.Constant(number):
                return math.isfinite(number)
            case tree.Variable() | tree.Element():
                return unbounded.isdisjoint(walk.used(value))
            case tree.Apply("/", (top, bottom)):
                return is_finite(top) and _is_never_zero(bottom)
            case tree.Apply("pow", (base, tree.Constant(2.0 | 3.0 | 4.0))):
                return is_finite(base)
            case tree.Apply(name) if name not in _STAY_FINITE:
                return False
        return not isinstance(value, tree.Pop) and all(map(is_finite, walk.operands(value)))

    def is_undiscarded(value: tree.Expression) -> bool:
        match value:
            case tree.Read(name):
                return name == DY
            case tree.Apply("+" | "-" | "unary -", operands):
                return all(map(is_undiscarded, operands))
            case tree.Apply("*" | "/", operands):
                return any(map(is_undiscarded, operands)) and is_finite(value)
        return value in undiscarded

    def unguarded(value: tree.Expression) -> tree.Expression:
        match value := walk.map_operands(value, unguarded):
            case tree.Select(tree.Apply("==", (base, algebra.ZERO)), algebra.ZERO, product):
                if base in undiscarded and is_finite(product):
                    return product
        return value

    def change(each: tree.Statement) -> tree.Block:
        each = walk.map_own_expressions(each, unguarded)
        if isinstance(each, tree.Declare) and each.variable not in changing:
            undiscarded.update([each.variable] * is_undiscarded(each.value))
        return (each,)

    known = -1
    while known < (known := len(unbounded)):
        unbounded.update(walk.stored(each) for each in stores if not is_finite(each.value))
    return walk.rewritten(block, change)


def _is_never_zero(value: tree.Expression) -> bool:
    match value:
        case tree.Apply("float", (tree.Extent(),)):
            return True  # or else there is no element to run for
    return isinstance(value, tree.Constant) and value != ZERO


def _inlined(whole: tree.Block) -> tree.Block:
    """Puts each temporary that is used once where it is used, if that is in the same block."""
    uses = Counter(each for each in walk.expressions(whole) if isinstance(each, tree.Variable))
    changing, effects = assignments(whole), Effects()

    def inline(block: tree.Block) -> tree.Block:
        result: list[tree.Statement | None] = []
        waiting: dict[tree.Expression, tuple[int, tree.Expression]] = {}
        for each in block:
            if not isinstance(each, tree.Loop):
                ends = isinstance(each, tree.SetOutput | tree.Accumulate)
                parts = list(walk.subexpressions(*walk.own_expressions(each)))
                size, new = len(parts), {}
                for part in parts:
                    if isinstance(part, tree.Variable) and part in waiting:
                        position, value = waiting.pop(part)
                        added = len(walk.subexpressions(value))
                        is_whole = ends and walk.own_expressions(each)[0] == part
                        if (is_whole and part.label != "dy") or (
                            not part.label and size + added <= _LONGEST_EXPRESSION
                        ):
                            size, new[part], result[position] = size + added, value, None
                each = walk.map_own_expressions(each, functools.partial(walk.substituted, new=new))
            if not isinstance(each, tree.Declare) and (writes := effects.of(each).writes):
                waiting = {v: w for v, w in waiting.items() if walk.used(w[1]).isdisjoint(writes)}
            if isinstance(each, tree.If):
                each = replace(each, if_true=inline(each.if_true), if_false=inline(each.if_false))
            elif isinstance(each, tree.Loop):
                each = replace(each, body=inline(each.body))
            elif (
                isinstance(each, tree.Declare)
                and not isinstance(each.value, tree.Pop)
                and uses[each.variable] == 1
                and each.variable not in changing
            ):
                waiting[each.variable] = len(result), each.value
            result.append(each)
        return tuple(filter(None, result))

    return inline(whole)


def _with_plain_products(statement: tree.Statement) -> tree.Block:
    """`2.0 * (dy * x)` as `2.0 * dy * x`. Values that a branch may hang on keep their rounding."""

    def plain(value: tree.Expression) -> tree.Expression:
        match value:
            case tree.Apply("*", (a, tree.Apply("*" | "/" as second, (b, c)))):
                return apply(second, plain(apply("*", a, b)), plain(c))
            case tree.Apply("unary -", (tree.Apply("*" | "/" as name, (a, b)),)):
                return plain(apply(name, plain(apply("unary -", a)), b))
            case tree.Apply("+" | "-" | "*" | "/" | "unary -"):
                return walk.map_operands(value, plain)
            case tree.Select():
                return replace(value, if_true=plain(value.if_true), if_false=plain(value.if_false))
        return value

    is_derived = isinstance(statement, tree.SetOutput) or isinstance(statement.span, Reversed)
    if isinstance(statement, tree.If | tree.Loop) or not is_derived:
        return (statement,)
    return (walk.map_own_expressions(statement, plain),)


def _named(whole: tree.Block, outermost: Names) -> tree.Block:
    """Each variable gets the plainest name that is free in its scope."""
    new: dict[tree.Storage, tree.Storage] = {}

    def name(block: tree.Block, names: Names) -> None:
        for each in block:
            if isinstance(each, tree.If):
                name(each.if_true, names.copy())
                name(each.if_false, names.copy())
            elif isinstance(each, tree.Loop):
                name(walk.inner_statements(each), names.copy())
            else:
                for own in walk.declared((each,)):
                    new[own] = replace(own, name=names.fresh(_plain_name(own)))

    name(whole, outermost)
    return walk.renamed(whole, new)


def _plain_name(storage: tree.Storage) -> str:
    spelled = storage.label or re.sub(r"(_\d+)+$", "", storage.name)
    return re.sub(r"[\W_]+", "_", spelled).strip("_") or "t"
