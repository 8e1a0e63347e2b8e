"""log, and the functions that are made from it. Each splits its argument into 2^k (1 + f)."""

import math

from playground.compiler.codegen.llvm.elementary.floats import (
    BIAS,
    LN2,
    LN2_PARTS,
    MANTISSA_BITS,
    fmuladd,
    magnitude,
    polynomial,
    power_of_two,
    reinterpreted,
    select,
    sqrt,
    subtracted_from,
    with_sign_of,
)
from playground.compiler.codegen.llvm.ir import F32, I32, Reg

# (log1p(f) - f + f^2 / 2) / f^3, for sqrt(1/2) <= 1 + f <= sqrt(2)
_LOG1P = (
    *(0.3333333, -0.2500082, 0.20001227, -0.16623357),
    *(0.14201759, -0.13160183, 0.12761575, -0.07634493),
)
# (log1p(f) - 2s) / s^3 in powers of s^2, where s = f / (2 + f), on the same range, for float64
_WIDE_LOG1P = (
    *(0.6666666666666735, 0.3999999999941186, 0.28571428742968, 0.22222198511521155),
    *(0.18183567645884854, 0.1531396423899516, 0.147968114787202),
)
_HUGE = 2.0**30  # from here on asinh(x) and acosh(x) are log(2x), and x^2 is yet to overflow


def _split_normal(x: Reg) -> tuple[Reg, Reg]:
    bits, shift = reinterpreted(x), MANTISSA_BITS[x.kind]
    k = (bits - reinterpreted(x.function.constant(x.kind, math.sqrt(0.5)))) >> shift
    f = reinterpreted(bits - (k << shift)) - 1.0
    return k if k.kind == I32 else k.cast("trunc", I32), f


def split(x: Reg) -> tuple[Reg, Reg]:
    """The whole k and the f for which x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).

    Both are finite for any x, but mean nothing unless x is positive and finite.
    """
    shift = MANTISSA_BITS[x.kind]
    is_tiny = x < 2.0 ** (1 - BIAS[x.kind])
    k, f = _split_normal(select(is_tiny, x * 2.0**shift, x))
    return select(is_tiny, k - shift, k).cast("sitofp", x.kind), f


def with_edges(x: Reg, logarithm: Reg) -> Reg:
    """`logarithm` where x is positive and finite, and elsewhere what any logarithm of x is."""
    result = select(x < math.inf, logarithm, x)
    return select(x < 0.0, math.nan, select(x.equals(0.0), -math.inf, result))


def _log1p_less_f(f: Reg, plus: Reg | float) -> Reg:
    """log1p(f) - f + plus. The caller adds f last, so that the errors made here stay small."""
    if f.kind == F32:
        return fmuladd(f * f, fmuladd(f, polynomial(f, _LOG1P), -0.5), plus)
    s, half_square = f / (f + 2.0), f * f * 0.5
    return (
        fmuladd(s, fmuladd(s * s, polynomial(s * s, _WIDE_LOG1P), half_square), plus) - half_square
    )


def _joined(k: Reg, f: Reg) -> Reg:
    high, low = LN2_PARTS[f.kind]
    return fmuladd(k, high, f + _log1p_less_f(f, k * low))


def log(x: Reg) -> Reg:
    return with_edges(x, _joined(*split(x)))


def log2(x: Reg) -> Reg:
    k, f = split(x)
    return with_edges(x, fmuladd(_log1p_less_f(f, f), 1 / LN2, k))


def _log1p(x: Reg, doubled: Reg | None = None) -> Reg:
    """log(1 + x), and log(2) more in the lanes that are `doubled`. It loses the sign of a zero."""
    total = x + 1.0
    k, f = _split_normal(total)
    rounded_off = x - (total - 1.0)
    f = fmuladd(rounded_off, power_of_two(-x.function.intrinsic("smin", k, BIAS[F32] - 1)), f)
    if doubled:
        k += doubled.cast("zext", I32)
    return with_edges(total, _joined(k.cast("sitofp", F32), f))


def log1p(x: Reg) -> Reg:
    return with_sign_of(x, _log1p(x))


def asinh(x: Reg) -> Reg:
    size, square = magnitude(x), x * x
    is_huge = size > _HUGE
    less_one = size + square / (sqrt(square + 1.0) + 1.0)
    return with_sign_of(x, _log1p(select(is_huge, size, less_one), is_huge))


def acosh(x: Reg) -> Reg:
    excess, is_huge = x - 1.0, x > _HUGE
    less_one = excess + sqrt(fmuladd(excess, excess, excess + excess))
    return select(x < 1.0, math.nan, _log1p(select(is_huge, x, less_one), is_huge))


def atanh(x: Reg) -> Reg:
    size = magnitude(x)
    return with_sign_of(x, _log1p((size + size) / subtracted_from(1.0, size)) * 0.5)
