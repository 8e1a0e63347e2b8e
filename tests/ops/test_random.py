import numpy as np
import pytest

import playground as pg

COUNT = 20_000


@pytest.fixture(autouse=True)
def _seeded():
    pg.random.seed(0)


@pytest.mark.parametrize("draw", [pg.random.uniform, pg.random.normal, pg.random.truncated_normal])
def test_a_seed_repeats_the_stream(draw):
    first, second = draw((2, 3)), draw((2, 3))
    pg.random.seed(0)
    assert draw((2, 3)).numpy().tolist() == first.numpy().tolist() != second.numpy().tolist()
    assert (first.dtype, draw(dtype="float64").dtype) == (np.float32, np.float64)
    assert (draw().shape, draw((0, 2)).shape) == ((), (0, 2))


def test_uniform():
    x = pg.random.uniform(COUNT, -1, 3).numpy()
    assert -1 <= x.min() < -0.99 < 2.99 < x.max() < 3
    assert x.mean() == pytest.approx(1, abs=0.05)
    assert set(pg.random.uniform(100, 1, 4, dtype="int32").numpy()) == {1, 2, 3}


def test_rounding_never_reaches_maxval():
    assert pg.max(pg.random.uniform(100, 2**24, 2**24 + 2)).item() == 2**24


def test_normal():
    x = pg.random.normal(COUNT, 5, 2).numpy()
    assert (x.mean(), x.std()) == pytest.approx((5, 2), abs=0.05)


def test_truncated_normal_draws_again_and_does_not_clip():
    x = pg.random.truncated_normal(COUNT, 5, 2).numpy()
    assert 1 < x.min() < 1.1 < 8.9 < x.max() < 9
    assert x.std() == pytest.approx(2 * 0.8796, abs=0.03)
