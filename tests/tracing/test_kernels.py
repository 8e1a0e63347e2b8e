"""Kernels with several outputs and ints, among fused ops, in every mode of differentiation."""

import numpy as np
import pytest

import playground as pg
from playground.testing import assert_close
from playground.tracing.fusion import regions
from support import noise

POOL = pg.Kernel("""
#pragma signature X[..., C], int Bin[..., C] -> int Best[...], Pooled[..., 3], Top[...]
uniform int seed = 7;
#pragma output Best
void main() {
  int best = 0;
  for (int c = 1; c < C; c++) if (getX(c) > getX(best)) best = c;
  setOutput(16777216 + best);
}
#pragma output Top
void main() { setOutput(sin(getX(getBest() - 16777216))); }
#pragma output Pooled over [C]
void main() {
  float x = getXAtOutCoords();
  addOutput(getBinAtOutCoords(), randomUniform(seed, 0) * x * x * getTop());
}""")


def model(x, bins):
    best, pooled, top = POOL(pg.tanh(x * x + x), (bins + 1) % 3)
    weight = pg.astype(best - 16777215, x.dtype)
    return best, pg.exp(pooled * 0.5) * (weight * top)[:, None]


def values(f):
    return lambda x, bins: f(x, bins)[1]


def reverse(f):
    return pg.grad(lambda x, bins: pg.sin(f(x, bins)))


def forward(f):
    return lambda x, bins: pg.jvp(f, (x, bins), (pg.cos(x), None))[1]


def inputs(seed):
    bins = np.random.default_rng(seed).integers(0, 3, (2, 4))
    return pg.tensor(noise(2, 4, dtype=np.float64, seed=seed)), pg.tensor(bins)


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(regions, "LEAST_WORK", 2)


def test_ints_stay_exact_beside_fused_ops():
    traced = pg.function(model)
    assert "fused" in str(traced.graph(*inputs(0)))
    for found, expected in zip(traced(*inputs(1)), model(*inputs(1)), strict=True):
        assert found.dtype == expected.dtype
        assert_close(found, expected)


@pytest.mark.parametrize("traced_at", range(3))
@pytest.mark.parametrize("inner", [forward, reverse])
@pytest.mark.parametrize("outer", [forward, reverse])
def test_a_second_derivative_with_a_trace_at_any_depth(outer, inner, traced_at):
    traced = values(model)
    for at, transform in enumerate([inner, outer, lambda f: f]):
        traced = transform(pg.function(traced) if at == traced_at else traced)
    for seed in range(2):
        assert_close(traced(*inputs(seed)), outer(inner(values(model)))(*inputs(seed)))


def test_the_checker_and_the_jacobians():
    traced, (x, bins) = pg.function(model), inputs(0)
    pg.check_gradients(traced, x, bins, order=2).raise_for_failures()
    (by_autodiff, none), (by_differences, _) = pg.jacobians(traced, x, bins)
    assert none is None
    assert_close(by_autodiff, by_differences, rtol=1e-6, atol=1e-8)
    moved = forward(values(model))(x, bins)
    assert_close(pg.reshape(moved, -1), by_autodiff @ pg.reshape(pg.cos(x), -1))
