"""exp, and the functions that are made from it. Each splits its argument into k log(2) + r."""

from playground.compiler.codegen.llvm.elementary.floats import (
    LN2,
    LN2_PARTS,
    at_most,
    clamped,
    fmuladd,
    magnitude,
    nearest_multiple,
    odd_series,
    polynomial,
    power_of_two,
    reciprocal,
    reinterpreted,
    scaled,
    select,
    subtracted_from,
    with_sign_of,
)
from playground.compiler.codegen.llvm.ir import F32, F64, Reg

# (expm1(r) - r) / r^2, for |r| <= log(2) / 2
_EXPM1 = {
    F32: (0.49999997, 0.16666543, 0.0416672, 0.00836658, 0.001388251),
    F64: (
        *(0.5000000000000011, 0.16666666666666455, 0.04166666666652836, 0.008333333333474802),
        *(0.0013888888943854513, 0.0001984126953945742, 2.4801492998241408e-05),
        *(2.7557562756058008e-06, 2.763025746621296e-07, 2.5006246270946985e-08),
    ),
}
# 2^r, for |r| <= 1 / 2
EXP2 = (1.0, 0.6931472, 0.24022648, 0.055503596, 0.009618499, 0.001339097, 0.0001532931)
# (tanh(r) - r) / r^3 in powers of r^2, for |r| <= log(2) / 4
_TANH = (-0.33331266, 0.13110234)
# The same in float64, for |r| <= 0.55
_WIDE_TANH = (
    *(-0.3333333333333231, 0.1333333333316835, -0.053968253875937615, 0.02186948597195422),
    *(-0.008863194470938847, 0.003591719460306014, -0.0014532156966133426),
    *(0.0005791341288829996, -0.00021029801648346936, 5.101863343070718e-05),
)
# -log(erfc(x)) / x - 1, for 0 <= x <= 4
_ERF = (
    *(0.12837918, 0.6366186, 0.10278772, -0.01919947, -5.777436e-05),
    *(0.0015484174, -0.00055953965, 9.482353e-05, -6.458797e-06),
)
# (log(erfc(x) (1 + x)) + x^2) / t in powers of t = x / (x + 2), for 0 <= x <= 10.1
_ERFC = (
    *(-0.25675923, -0.80319744, 0.4941804, -0.05288671, 0.24534634),
    *(-0.23394972, 0.18019068, -0.456406, 0.45321655, -0.14216077),
)

_EXP_RANGE = {F32: (-104.0, 89.0), F64: (-746.0, 710.0)}  # outside it, exp is 0 or infinite
_DWARFS_ONE = 32  # a k from which 1 is lost beside 2^k, in float32


def _split(x: Reg) -> tuple[Reg, Reg]:
    """The int k and the small r for which x = k log(2) + r."""
    k, whole = nearest_multiple(x, LN2)
    return whole, _rest(x, k)


def _rest(x: Reg, k: Reg) -> Reg:
    high, low = LN2_PARTS[x.kind]
    return fmuladd(k, -low, fmuladd(k, -high, x))


def _small_expm1(r: Reg) -> Reg:
    return fmuladd(r * r, polynomial(r, _EXPM1[r.kind]), r)


def _held_back(k: Reg) -> tuple[Reg, Reg]:
    """A smaller k, with which no step overflows early, and the factor that it omits."""
    smaller = k.function.intrinsic("smin", k, _DWARFS_ONE)
    return smaller, power_of_two(k - smaller)


def exp(x: Reg) -> Reg:
    x = clamped(x, *_EXP_RANGE[x.kind])
    k, whole = nearest_multiple(x, LN2)
    return scaled(polynomial(_rest(x, k), (1.0, 1.0, *_EXPM1[x.kind])), k, whole)


def exp2(x: Reg) -> Reg:
    x = clamped(x, -151.0, 129.0)
    k, whole = nearest_multiple(x, 1.0)
    return scaled(polynomial(x - k, EXP2), k, whole)


def expm1(x: Reg) -> Reg:
    k, r = _split(clamped(x, -20.0, 89.0))
    k, omitted = _held_back(k)
    power = power_of_two(k)
    return with_sign_of(x, fmuladd(power, _small_expm1(r), power - 1.0) * omitted)


def erf(x: Reg) -> Reg:
    """1 - exp(log(erfc(x))): that logarithm is smooth enough for one polynomial to cover."""
    size = at_most(magnitude(x), 4.0)
    exponent = -fmuladd(size, polynomial(size, _ERF), size)
    k, whole = nearest_multiple(exponent, LN2)
    power = power_of_two(whole)
    rest = _small_expm1(fmuladd(k, -LN2, exponent))  # log(2)'s error counts only where 2^k is small
    return with_sign_of(x, fmuladd(power, rest, power - 1.0))


def erfc(x: Reg) -> Reg:
    """exp(-x^2 + a little) / (1 + x). In the tail, to round x^2 would cost a hundred ulp."""
    size = at_most(magnitude(x), 10.1)
    high = reinterpreted(reinterpreted(size) & -(1 << 12))  # so few bits that its square is exact
    t = size / (size + 2.0)
    large, small = -(high * high), fmuladd(t, polynomial(t, _ERFC), (high - size) * (high + size))
    k, whole = nearest_multiple(large + small, LN2)
    near_one = _small_expm1(_rest(large, k) + small) + 1.0
    tail = scaled(near_one / (size + 1.0), k, whole)
    return select(x < 0.0, subtracted_from(2.0, tail), tail)


def sigmoid(x: Reg) -> Reg:
    """From the exponential that cannot overflow. The quotient's errors fade with its size."""
    small = exp(-magnitude(x))
    top = select(x < 0.0, small, 1.0)
    return fmuladd(-top, small / (small + 1.0), top)


def _hyperbolic(x: Reg, sign: float) -> Reg:
    """(e^|x| + sign e^-|x|) / 2, by the addition formula, in which little cancels."""
    k, r = _split(at_most(magnitude(x), 90.0))
    k, omitted = _held_back(k)
    rising, falling = power_of_two(k - 1), power_of_two(~k) * sign
    value, slope = rising + falling, rising - falling
    square = r * r
    sinh_r = odd_series(r, square, _EXPM1[F32][1::2])
    cosh_r_less_one = square * polynomial(square, _EXPM1[F32][::2])
    return (fmuladd(slope, sinh_r, value * cosh_r_less_one) + value) * omitted


def sinh(x: Reg) -> Reg:
    return with_sign_of(x, _hyperbolic(x, -1.0))


def cosh(x: Reg) -> Reg:
    return _hyperbolic(x, 1.0)


def tanh(x: Reg) -> Reg:
    return with_sign_of(x, (_narrow_tanh if x.kind == F32 else _wide_tanh)(magnitude(x)))


def _narrow_tanh(size: Reg) -> Reg:
    """By the addition formula, from tanh(k log(2) / 2) = (2^k - 1) / (2^k + 1) and a small rest."""
    size = at_most(size, 10.0)
    k, whole = nearest_multiple(size, LN2 / 2)
    r = fmuladd(k, -LN2 / 2, size)
    rest = odd_series(r, r * r, _TANH)
    power = power_of_two(whole)
    less, more = power - 1.0, power + 1.0
    return fmuladd(more, rest, less) / fmuladd(less, rest, more)


def _wide_tanh(size: Reg) -> Reg:
    """1 - 2 / (e^2x + 1), except where that would cancel."""
    k, r = _split(at_most(size, 20.0) * 2.0)
    half_power = power_of_two(k - 1)
    far = subtracted_from(1.0, reciprocal(fmuladd(half_power, _small_expm1(r), half_power + 0.5)))
    return select(size < 0.55, odd_series(size, size * size, _WIDE_TANH), far)
