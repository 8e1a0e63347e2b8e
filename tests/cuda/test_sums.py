"""Sums have the CPU's bits, and do not drift."""

import numpy as np
import pytest

import playground as pg
from compiler.sums import LONG_SUMS, SPELLINGS, in_blocks, largest_score
from cuda.both import on_gpu
from support import noise

pytestmark = pytest.mark.usefixtures("cupy")


@pytest.mark.parametrize("spelling", ["+=", "a nest", "an array"])
def test_a_sum_is_added_as_written_in_blocks(spelling):
    x = noise(1300)
    assert float(pg.Kernel(SPELLINGS[spelling], "X[N] -> []")(*on_gpu(x))) == in_blocks(x)


def test_the_largest_score_keeps_its_gradient():
    x, m = noise(5, 200), noise(200, 64, seed=1)
    expected = m.T[(x.astype(float) @ m).argmax(axis=1)]
    np.testing.assert_array_equal(pg.grad(largest_score())(*on_gpu(x, m)).numpy(), expected)


@pytest.mark.parametrize("name", LONG_SUMS)
def test_a_long_sum_does_not_drift(name):
    with pg.device("cuda"):
        LONG_SUMS[name](2**17)
