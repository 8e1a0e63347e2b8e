"""Small steps on floats and their bits, which the math functions share."""

import math
from collections.abc import Sequence

from playground.compiler.codegen.llvm.ir import F32, F64, I32, I64, Operand, Reg, joined

MANTISSA_BITS = {F32: 23, F64: 52}
BIAS = {F32: 127, F64: 1023}
_SAME_WIDTH = {F32: I32, F64: I64, I32: F32, I64: F64}
_AVX512_LANES = 16

# log(2) in two parts. The first has so few bits that its product with any exponent is exact.
LN2_PARTS = {
    F32: (0.693115234375, 3.1946184945309415e-05),
    F64: (0.6931471805598903, 5.497923018708371e-14),
}
LN2 = math.log(2)


def fmuladd(a: Reg, b: Operand, c: Operand) -> Reg:
    """a * b + c. Not every processor fuses the two, so nothing may count on that."""
    return a.function.intrinsic("fmuladd", a, b, c)


def polynomial(x: Reg, coefficients: Sequence[float]) -> Reg:
    """The constant term comes first."""
    *lower, second, highest = coefficients
    result = fmuladd(x, highest, second)
    for coefficient in reversed(lower):
        result = fmuladd(result, x, coefficient)
    return result


def odd_series(x: Reg, square: Reg, coefficients: Sequence[float]) -> Reg:
    """x + x^3 polynomial(x^2)."""
    return fmuladd(x * square, polynomial(square, coefficients), x)


def select(condition: Reg, if_true: Operand, if_false: Operand) -> Reg:
    return condition.function.select(condition, if_true, if_false)


def magnitude(x: Reg) -> Reg:
    return x.function.intrinsic("fabs", x)


def sqrt(x: Reg) -> Reg:
    return x.function.intrinsic("sqrt", x)


def reciprocal(x: Reg) -> Reg:
    return x.function.binary("fdiv", 1.0, x)


def subtracted_from(constant: float, x: Reg) -> Reg:
    return -x + constant


def with_sign_of(x: Reg, size: Reg) -> Reg:
    return x.function.intrinsic("copysign", size, x)


def at_most(x: Reg, bound: float) -> Reg:
    return select(x > bound, bound, x)  # keeps NaN


def clamped(x: Reg, low: float, high: float) -> Reg:
    return at_most(select(x < low, low, x), high)


def reinterpreted(x: Reg) -> Reg:
    """A float's bits as an int, or the float that an int's bits spell."""
    return x.cast("bitcast", _SAME_WIDTH[x.kind])


def nearest_multiple(x: Reg, unit: float) -> tuple[Reg, Reg]:
    """The whole number nearest to x / unit, as a float and as an int of the same width."""
    # Adding this leaves the int in the low bits. With the biases in it, `scaled` need not add them.
    rounder = 1.5 * 2 ** MANTISSA_BITS[x.kind] + 2 * BIAS[x.kind]
    shifted = fmuladd(x, 1 / unit, rounder)
    offset = reinterpreted(x.function.constant(x.kind, rounder))
    return shifted - rounder, reinterpreted(shifted) - offset


def power_of_two(k: Reg) -> Reg:
    """For an int at which it is a normal float."""
    kind = _SAME_WIDTH[k.kind]
    return reinterpreted((k + BIAS[kind]) << MANTISSA_BITS[kind])


def scaled(x: Reg, k: Reg, whole: Reg) -> Reg:
    """x 2^k, for what `nearest_multiple` gave. It rounds at most once."""
    function = x.function
    if function.module.has_avx512 and x.kind == F32 and x.lanes >= _AVX512_LANES:
        every, usual_rounding = function.constant("i16", -1), function.constant(I32, 4)
        name, pairs = (
            "llvm.x86.avx512.mask.scalef.ps.512",
            zip(x.pieces(_AVX512_LANES), k.pieces(_AVX512_LANES), strict=True),
        )
        return joined(
            [function.call(name, F32, a.lanes, a, b, a, every, usual_rounding) for a, b in pairs]
        )
    # By two factors, as 2^k itself may be no normal float.
    shift = MANTISSA_BITS[x.kind]
    both = whole + 2 * BIAS[x.kind]
    first = (both << (shift - 1)) & -(1 << shift)
    return x * reinterpreted(first) * reinterpreted((both << shift) - first)
