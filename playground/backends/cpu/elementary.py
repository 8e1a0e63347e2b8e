"""exp, log, tanh, sin and cos as float32 vector code. The rest, and float64, call libm per lane.

Each polynomial is a minimax fit of the relative error, on the range that its comment gives.
"""

import functools
import math
from collections.abc import Callable, Sequence

from playground.backends.cpu.ir import F32, F64, I32, I64, Reg, mangled
from playground.language import tree, walk

# (expm1(r) - r) / r^2, for |r| <= log(2) / 2
_EXPM1 = (0.49999997, 0.16666543, 0.0416672, 0.00836658, 0.001388251)
# (log1p(f) - f + f^2 / 2) / f^3, for sqrt(1/2) <= 1 + f <= sqrt(2)
_LOG1P = (
    *(0.3333333, -0.2500082, 0.20001227, -0.16623357),
    *(0.14201759, -0.13160183, 0.12761575, -0.07634493),
)
# (tanh(r) - r) / r^3 in powers of r^2, for |r| <= log(2) / 4
_TANH = (-0.33331266, 0.13110234)
# (sin(r) - r) / r^3 in powers of r^2, for |r| <= pi / 2
_SIN = (-0.16666666626, 0.0083333311068, -0.00019840867965, 2.7525371513e-06, -2.388867643e-08)

# Each high part has few enough bits that its product with a whole number in range is exact.
_LN2_HIGH = round(math.log(2) * 2**12) / 2**12
_LN2_LOW = math.log(2) - _LN2_HIGH
_PI_HIGH = round(math.pi * 2**28) / 2**28
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)  # the sine is what math.pi lacks of pi
_LARGEST_ANGLE = 1e6

_ROUNDER = 1.5 * 2**23  # added to a small float32, leaves the nearest int in the low bits
_MANTISSA_BITS, _BIAS = 23, 127
_SQRT_HALF_BITS = 0x3F3504F3
_SMALLEST_NORMAL = 2.0**-126

# Inlining more than this makes LLVM slow, and gains little.
_MOST_INLINED = 12


def _fma(a: Reg, b: Reg | float, c: Reg | float) -> Reg:
    return a.function.intrinsic("fmuladd", a, b, c)


def _polynomial(x: Reg, coefficients: Sequence[float]) -> Reg:
    *lower, second, highest = coefficients
    result = _fma(x, highest, second)
    for coefficient in reversed(lower):
        result = _fma(result, x, coefficient)
    return result


def _at_most(x: Reg, bound: float) -> Reg:
    return x.function.select(x > bound, bound, x)  # keeps NaN


def _power_of_two(k: Reg) -> Reg:
    return ((k + _BIAS) << _MANTISSA_BITS).cast("bitcast", F32)


def _nearest_multiple(x: Reg, unit: float) -> tuple[Reg, Reg]:
    """The whole number nearest to x / unit, as a float and as an int."""
    shifted = _fma(x, 1 / unit, _ROUNDER)
    rounder = x.function.constant(F32, _ROUNDER).cast("bitcast", I32)
    return shifted - _ROUNDER, shifted.cast("bitcast", I32) - rounder


def _exp(x: Reg) -> Reg:
    x = _at_most(x.function.select(x < -104.0, -104.0, x), 89.0)
    k, whole = _nearest_multiple(x, math.log(2))
    r = _fma(k, -_LN2_LOW, _fma(k, -_LN2_HIGH, x))
    near_one = _fma(r * r, _polynomial(r, _EXPM1), r) + 1.0
    half = whole >> 1  # two factors, as 2^k itself may not be a normal float32
    return near_one * _power_of_two(half) * _power_of_two(whole - half)


def _tanh(x: Reg) -> Reg:
    """By the addition formula, from tanh(k log(2) / 2) = (2^k - 1) / (2^k + 1) and a small rest."""
    intrinsic = x.function.intrinsic
    size = _at_most(intrinsic("fabs", x), 10.0)
    k, whole = _nearest_multiple(size, math.log(2) / 2)
    r = _fma(k, -math.log(2) / 2, size)
    square = r * r
    rest = _fma(r * square, _polynomial(square, _TANH), r)
    power = _power_of_two(whole)
    less, more = power - 1.0, power + 1.0
    return intrinsic("copysign", _fma(more, rest, less) / _fma(less, rest, more), x)


def _log(x: Reg) -> Reg:
    select = x.function.select
    is_tiny = x < _SMALLEST_NORMAL
    bits = select(is_tiny, x * 2.0**_MANTISSA_BITS, x).cast("bitcast", I32)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    f = (bits - (exponent << _MANTISSA_BITS)).cast("bitcast", F32) - 1.0
    k = select(is_tiny, exponent - _MANTISSA_BITS, exponent).cast("sitofp", F32)
    small = _fma(f * f, _fma(f, _polynomial(f, _LOG1P), -0.5), k * _LN2_LOW)
    result = select(x < math.inf, _fma(k, _LN2_HIGH, f + small), x)
    return select(x < 0.0, math.nan, select(x.equals(0.0), -math.inf, result))


def _sine(x: Reg, *, name: str, half_turns: float) -> Reg:
    """sin(x + half_turns * pi). Works in float64, so zeros far from the origin stay accurate."""
    function, wide = x.function, x.cast("fpext", F64)
    rounder = 1.5 * 2**52
    shifted = _fma(wide, 1 / math.pi, half_turns) + rounder
    turns = shifted - rounder - half_turns
    r = _fma(turns, -_PI_LOW, _fma(turns, -_PI_HIGH, wide))
    sine = r * _fma(r * r, _polynomial(r * r, _SIN), 1.0)
    flipped = sine.cast("bitcast", I64) ^ (shifted.cast("bitcast", I64) << 63)
    result = function.slot(F32, x.lanes, flipped.cast("bitcast", F64).cast("fptrunc", F32))
    is_huge = function.intrinsic("fabs", x) > _LARGEST_ANGLE
    with function.when(is_huge.any(), rare=True):
        result.set(function.select(is_huge, _call_libm(name, [x]), result.get()))
    return result.get()


_VECTOR_CODE: dict[str, Callable[[Reg], Reg]] = {
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "sin": functools.partial(_sine, name="sin", half_turns=0.0),
    "cos": functools.partial(_sine, name="cos", half_turns=0.5),
}


def _lane_by_lane(name: str, *operands: Reg) -> Reg:
    """libm's float64 function, so that a float32 result is rounded only once."""
    function, kind, lanes = operands[0].function, operands[0].kind, operands[0].lanes
    wide = [each if kind == F64 else each.cast("fpext", F64) for each in operands]
    slots = [function.slot(F64, lanes, each) for each in wide]
    lane = function.slot(I32, start=0)
    with function.loop() as go_on_if:
        go_on_if(lane.get() < lanes)
        addresses = [slot.address.at(F64, lane.get()) for slot in slots]
        addresses[0].store(function.call(name, F64, 1, *(each.load(F64) for each in addresses)))
        lane.set(lane.get() + 1)
    return slots[0].get() if kind == F64 else slots[0].get().cast("fptrunc", kind)


def _call(name: str, body: Callable[..., Reg], operands: Sequence[Reg], *, inline: bool) -> Reg:
    symbol = f"{name}.{mangled(operands[0].kind, operands[0].lanes)}"
    return operands[0].function.call_own(symbol, body, *operands, inline=inline)


def _call_libm(name: str, operands: Sequence[Reg]) -> Reg:
    return _call(f"libm.{name}", functools.partial(_lane_by_lane, name), operands, inline=False)


class Elementary:
    def __init__(self, module: tree.Module) -> None:
        uses = sum(
            isinstance(each, tree.Apply) and each.primitive in _VECTOR_CODE
            for each in walk.expressions(module.body)
        )
        self._inline = uses <= _MOST_INLINED

    def call(self, name: str, operands: Sequence[Reg]) -> Reg:
        if name in _VECTOR_CODE and operands[0].kind == F32:
            return _call(name, _VECTOR_CODE[name], operands, inline=self._inline)
        return _call_libm(name, operands)
