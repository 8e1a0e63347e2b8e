"""sin, cos, tan and their inverses, in float32.

The first three work in float64, so that zeros and poles far from the origin stay accurate.
"""

import math

from playground.compiler.codegen.llvm.elementary.floats import (
    fmuladd,
    magnitude,
    nearest_multiple,
    odd_series,
    polynomial,
    reciprocal,
    reinterpreted,
    select,
    sqrt,
    subtracted_from,
    with_sign_of,
)
from playground.compiler.codegen.llvm.elementary.pieces import call_libm
from playground.compiler.codegen.llvm.ir import F32, F64, Reg

# (sin(r) - r) / r^3 in powers of r^2, for |r| <= pi / 2
_SIN = (-0.16666666626, 0.0083333311068, -0.00019840867965, 2.7525371513e-06, -2.388867643e-08)
# tan(r) / r as a quotient, in powers of r^2, for |r| <= pi / 4
_TAN_ABOVE = (1.0, -0.0957802994071)
_TAN_BELOW = (1.0, -0.4291141284012, 0.0097091364398)
# (atan(q) - q) / q^3 in powers of q^2, for |q| <= 1
_ATAN = (
    *(-0.33333153, 0.19993769, -0.14211024, 0.10665893),
    *(-0.075519934, 0.043209426, -0.01636652, 0.0029203598),
)
# (asin(s) - s) / s^3 in powers of s^2, for |s| <= 1 / 2
_ASIN = (0.16666752, 0.0749531, 0.04546902, 0.024185503, 0.042157013)

# The high part's product with a count of turns is exact. Both are positive, so -0 keeps its sign.
_PI_HIGH = math.floor(math.pi * 2**28) / 2**28
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)  # the sine is what math.pi lacks of pi
_LARGEST_ANGLE = 1e6


def _less_half_turns(wide: Reg, count: Reg) -> Reg:
    return fmuladd(count, -_PI_LOW, fmuladd(count, -_PI_HIGH, wide))


def _unless_huge(name: str, x: Reg, wide_result: Reg) -> Reg:
    """Huge angles need more of pi's digits, and are rare, so they go to libm."""
    result = x.function.slot(F32, x.lanes, wide_result.cast("fptrunc", F32))
    is_huge = magnitude(x) > _LARGEST_ANGLE
    with x.function.when(is_huge.any(), rare=True):
        result.set(select(is_huge, call_libm(name, [x]), result.get()))
    return result.get()


def _sine(r: Reg, half_turns: Reg) -> Reg:
    """sin(r + half_turns * pi), for an int."""
    sine = r * polynomial(r * r, (1.0, *_SIN))
    return reinterpreted(reinterpreted(sine) ^ (half_turns << 63))


def sin(x: Reg) -> Reg:
    wide = x.cast("fpext", F64)
    count, whole = nearest_multiple(wide, math.pi)
    return _unless_huge("sin", x, _sine(_less_half_turns(wide, count), whole))


def cos(x: Reg) -> Reg:
    wide = x.cast("fpext", F64)
    count, whole = nearest_multiple(wide + math.pi / 2, math.pi)
    return _unless_huge("cos", x, _sine(_less_half_turns(wide, count - 0.5), whole))


def tan(x: Reg) -> Reg:
    wide = x.cast("fpext", F64)
    quarters, whole = nearest_multiple(wide, math.pi / 2)
    r = _less_half_turns(wide, quarters * 0.5)
    above, below = r * polynomial(r * r, _TAN_ABOVE), polynomial(r * r, _TAN_BELOW)
    is_odd = (whole << 63) < 0
    return _unless_huge("tan", x, select(is_odd, -below, above) / select(is_odd, above, below))


def _first_quadrant(ratio: Reg, is_steep: Reg) -> Reg:
    """The angle of a slope of `ratio`, which is at most 1; or where steep, of its reciprocal."""
    angle = odd_series(ratio, ratio * ratio, _ATAN)
    return select(is_steep, subtracted_from(math.pi / 2, angle), angle)


def atan(x: Reg) -> Reg:
    size = magnitude(x)
    is_steep = size > 1.0
    return with_sign_of(x, _first_quadrant(select(is_steep, reciprocal(size), size), is_steep))


def atan2(y: Reg, x: Reg) -> Reg:
    rise, run = magnitude(y), magnitude(x)
    is_steep = rise > run
    ratio = select(is_steep, run, rise) / select(is_steep, rise, run)
    ratio = select(rise.equals(run), select(run > 0.0, 1.0, run), ratio)  # two zeros or infinities
    angle = _first_quadrant(ratio, is_steep)
    return with_sign_of(y, select(reinterpreted(x) < 0, subtracted_from(math.pi, angle), angle))


def _small_arc(x: Reg) -> tuple[Reg, Reg]:
    """Whether |x| > 1/2; and if so acos(|x|) / 2, or else asin(|x|)."""
    size = magnitude(x)
    is_large = size > 0.5
    square = select(is_large, fmuladd(size, -0.5, 0.5), x * x)
    return is_large, odd_series(select(is_large, sqrt(square), size), square, _ASIN)


def asin(x: Reg) -> Reg:
    is_large, arc = _small_arc(x)
    return with_sign_of(x, select(is_large, fmuladd(arc, -2.0, math.pi / 2), arc))


def acos(x: Reg) -> Reg:
    is_large, arc = _small_arc(x)
    near_an_end = select(x < 0.0, fmuladd(arc, -2.0, math.pi), arc + arc)
    return select(is_large, near_an_end, subtracted_from(math.pi / 2, with_sign_of(x, arc)))
