"""Whole Jacobians, by autodiff and by finite differences."""

import numpy as np
import pytest

import playground as pg
from playground.testing import assert_close
from support import noise


def test_those_of_a_quotient_agree_in_float32():
    x, y = noise(3, 5), 1 + np.exp(noise(2, 3, 5, seed=1))
    by_autodiff, by_differences = pg.jacobians(lambda x, y: 1.1 * x / y, x, y)
    assert [each.shape for each in by_autodiff] == [(30, 15), (30, 30)]
    assert_close(by_autodiff[1], np.diag((-1.1 * x / y**2).ravel()))
    for ours, measured in zip(by_autodiff, by_differences, strict=True):
        assert_close(ours, measured, rtol=1e-7)


def test_a_wrong_rule_shows_on_one_side_only():
    w = noise(3, 3)
    f = pg.custom_grad(lambda x: (w @ x, lambda dy: w @ dy))
    (by_autodiff,), (by_differences,) = pg.jacobians(f, [1, 2, 3])
    assert_close(by_autodiff, w.T)
    assert_close(by_differences, w)


def test_values_of_any_size():
    x = np.float64([1e-8, 1, 1e8])
    assert_close(pg.jacobians(pg.log, x)[1][0], np.diag(1 / x), rtol=1e-6, atol=0)
    assert_close(pg.jacobians(pg.sin, x)[1][0], np.diag(np.cos(x)), rtol=1e-6, atol=0)


def test_scalar_empty_and_integer_inputs():
    for side in pg.jacobians(lambda a, n, none: a * n + pg.sum(none), 2, np.int32(3), noise(0)):
        assert_close(side[0], pg.tensor([[3]]))
        assert side[1] is None
        assert side[2].shape == (1, 0)


def test_a_large_one_is_refused():
    with pytest.raises(ValueError, match=r"input 0 has shape \(512, 512\)"):
        pg.jacobians(pg.exp, noise(512, 512))
    with pytest.raises(ValueError, match=r"the output has shape \(100, 100\)"):
        pg.jacobians(lambda x: x * x[:, None], noise(100))
