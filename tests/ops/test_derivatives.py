"""Every op in forward mode, and to the third order in both modes, also at exact zeros.

A rule that tests a value for zero can be right itself, and still have a wrong derivative there.
"""

import math

import numpy as np
import pytest

import playground as pg
from ops.table import DIFFERENTIABLE, each, in_dtype, values
from playground.testing import assert_close

# The arguments, by position, at whose zero an op has a kink, a jump or a pole.
ROUGH_AT_ZERO = {
    **dict.fromkeys(
        ["abs", "sign", "ceil", "floor", "trunc", "relu", "reciprocal", "sqrt", "rsqrt", "acosh"],
        (0,),
    ),
    **dict.fromkeys(["log", "log2", "log10", "pow", "atan2"], (0,)),
    **dict.fromkeys(["copysign", "floor_divide", "remainder"], (0, 1)),
    "divide": (1,),
}
STEP = 1e-5


def forward(f):
    return lambda t: pg.jvp(f, (t,), (1,))[1]


def half_zeros(shape, seed):
    return values(*shape, seed=seed) * (np.arange(math.prod(shape)) % 2 == seed % 2).reshape(shape)


def directions(inputs):
    return [
        half_zeros(x.shape, 2 * at + 2) if x.dtype.kind == "f" else None
        for at, x in enumerate(inputs)
    ]


def moved(inputs, t):
    return [x if v is None else x + t * v for x, v in zip(inputs, directions(inputs), strict=True)]


def with_zeros(case):
    """Each input has a zero where it moves, and not where another input has one."""
    inputs = [x.copy() for x in case.inputs]
    for at, x in enumerate(inputs):
        if x.dtype.kind == "f" and x.size and at not in ROUGH_AT_ZERO.get(case.name, ()):
            x.flat[min(2 * at, x.size - 1)] = 0
    return inputs


@each(DIFFERENTIABLE)
def test_a_tangent_is_the_slope_of_numpy_s_values(case, device):
    inputs = with_zeros(case)
    ahead, behind = (case.expected(*moved(inputs, t)) for t in (STEP / 10, -STEP / 10))
    for dtype in (np.float32, np.float64):
        primals = [pg.tensor(x) for x in in_dtype(inputs, dtype)]
        value, tangent = pg.jvp(case.call, primals, directions(inputs))
        assert (tangent.dtype, tangent.device) == (value.dtype, device)
        assert_close(tangent, (ahead - behind) / (STEP / 5), rtol=1e-4, atol=1e-5)


@each(DIFFERENTIABLE)
def test_three_orders_where_an_argument_a_tangent_and_a_dy_are_zero(case):
    inputs = with_zeros(case)
    start = case.call(*map(pg.tensor, inputs))

    def loss(t):
        # At t = 0, half of the op's dys are exactly zero, and their derivatives are not.
        change = case.call(*map(pg.tensor, moved(inputs, t))) - start
        return pg.sum(change * half_zeros(start.shape, 1) + change * change + change**3)

    def at(f, t):
        return f(pg.tensor(t, "float64")).item()

    below = loss
    for modes in ("f", "r"), ("ff", "fr", "rf", "rr"), ("fff", "frf", "rfr", "rrr"):
        slope = (at(below, STEP) - at(below, -STEP)) / (2 * STEP)
        for spelled in modes:
            below = loss
            for mode in spelled:
                below = forward(below) if mode == "f" else pg.grad(below)
            assert at(below, 0) == pytest.approx(slope, rel=1e-5, abs=1e-5), spelled


@pytest.mark.parametrize("mode", [forward, pg.grad])
@pytest.mark.parametrize("power", range(5))
def test_whole_powers_of_zero(power, mode):
    f = lambda x: x**power  # noqa: E731
    for order in range(1, 6):
        f = mode(f)
        assert f(0).item() == math.factorial(power) * (order == power)
