"""Drops the tests for a zero or extreme cotangent that a reader would find needless."""

import math
from collections.abc import Collection

from playground.compiler.analysis.affine import assignments
from playground.compiler.derive import algebra
from playground.compiler.derive.algebra import ZERO
from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.types import FLOATS

_STAY_FINITE = {
    *("+", "-", "*", "unary -", builtins.GUARDED_PRODUCT, "fma", "stopGradient", "randomUniform"),
    *("sin", "cos", "tanh", "atan", "erf", "erfc", "sigmoid", "abs", "sign", "min", "max", "clamp"),
    *("float", "floor", "ceil", "trunc", "roundEven"),
}


def without_needless_guards(block: tree.Block, upstreams: Collection[str]) -> tree.Block:
    """Drops the test for a zero cotangent where the inputs would have to be NaN or infinite.

    It stays wherever the kernel itself may have chosen to discard the value.
    """
    stores = [
        s for s in walk.statements(block) if isinstance(s, tree.Declare | tree.Assign | tree.Store)
    ]
    changing, unbounded, undiscarded = assignments(block), set[object](), set[object]()

    def is_finite(value: tree.Expression) -> bool:
        match value:
            case _ if value.type not in FLOATS:
                return True
            case tree.Constant(number):
                return math.isfinite(number)
            case tree.Variable() | tree.Element():
                return unbounded.isdisjoint(walk.used(value))
            case tree.Load(address):
                return address.memory.space != "shared"  # which holds what the kernel computed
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
                return name in upstreams
            case tree.Load(address) | tree.Atomic(_, address):
                return address.memory.name in upstreams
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
            case tree.Apply(builtins.GUARDED_PRODUCT, factors) if all(map(is_finite, factors)):
                return algebra.times(*factors)
        return value

    def change(each: tree.Statement) -> tree.Block:
        each = walk.map_own_expressions(each, lambda own: unguarded(algebra.in_plain_order(own)))
        if isinstance(each, tree.Declare) and each.variable not in changing:
            undiscarded.update([each.variable] * is_undiscarded(each.value))
        return (each,)

    known = -1
    while known < (known := len(unbounded)):
        unbounded.update(walk.stored(each) for each in stores if not is_finite(each.value))
    return walk.rewritten(block, change)


def _is_never_zero(value: tree.Expression) -> bool:
    match value:
        case tree.Apply("cosh"):
            return True
    return algebra.is_size(value) or (isinstance(value, tree.Constant) and value != ZERO)
