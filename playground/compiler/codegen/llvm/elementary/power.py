"""pow in float32, as 2^(y log2(x)) in float64. So a result that float32 can hold is exact."""

import math

from playground.compiler.codegen.llvm.elementary import exponentials, logarithms
from playground.compiler.codegen.llvm.elementary.floats import (
    clamped,
    fmuladd,
    magnitude,
    nearest_multiple,
    polynomial,
    power_of_two,
    select,
    with_sign_of,
)
from playground.compiler.codegen.llvm.ir import F32, F64, Reg

# log2(1 + f) / s in powers of s^2, where s = f / (2 + f), for sqrt(1/2) <= 1 + f <= sqrt(2)
_LOG2 = (2.8853900817900313, 0.9617966733730079, 0.57708358041272, 0.41167295768985, 0.34072601907)

# An exponent that acts as an infinite one does, but whose product with log2(1) is 0
_ENDLESS = 2.0**40


def _wide_log2(size: Reg) -> Reg:
    k, f = logarithms.split(size)
    k = select(size.equals(0.0), -math.inf, select(size < math.inf, k, size))
    f = f.cast("fpext", F64)
    s = f / (f + 2.0)
    return fmuladd(s, polynomial(s * s, _LOG2), k.cast("fpext", F64))


def _wide_exp2(x: Reg) -> Reg:
    x = clamped(x, -200.0, 200.0)
    k, whole = nearest_multiple(x, 1.0)
    return polynomial(x - k, exponentials.EXP2) * power_of_two(whole)


def _is_whole(y: Reg) -> Reg:
    return y.function.intrinsic("trunc", y).equals(y)


def power(x: Reg, y: Reg) -> Reg:
    y = clamped(y, -_ENDLESS, _ENDLESS)
    size = _wide_exp2(y.cast("fpext", F64) * _wide_log2(magnitude(x))).cast("fptrunc", F32)
    is_whole = _is_whole(y)
    result = select(is_whole & ~_is_whole(y * 0.5), with_sign_of(x, size), size)
    result = select(~is_whole & (x < 0.0) & (x > -math.inf), math.nan, result)
    return select(x.equals(1.0) | y.equals(0.0), 1.0, result)
