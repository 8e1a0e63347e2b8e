"""Whatever adds up many float32 terms is within 1e-5. Equal terms drift the most."""

import numpy as np
import pytest

import playground as pg
from support import noise

pytestmark = pytest.mark.usefixtures("device")

N = 300_000


def filled(*shape, value=0.1):
    return pg.tensor(np.full(shape, value, np.float32))


def by(position, f, *inputs):
    return pg.grad(lambda *xs: 0.1 * f(*xs), position)(*inputs)


def alternating(*shape):
    return pg.tensor(np.resize(np.float32([[0.3, 0.3], [-0.3, -0.3]]), shape))


SUMS = {
    "sum of all": (lambda: pg.sum(filled(20 * N)), 2 * N),
    "sum down columns": (lambda: pg.sum(filled(N, 2), axis=0), 0.1 * N),
    "sum of a transpose": (lambda: pg.sum(filled(N, 2).T, axis=1), 0.1 * N),
    "sum of a slice": (lambda: pg.sum(filled(N, 3)[:, :2]), 0.2 * N),
    "sum of a broadcast": (lambda: pg.sum(pg.broadcast_to([0.1, 0.1], (N, 2))), 0.2 * N),
    "mean": (lambda: pg.mean(filled(8, 224, 224, 3, value=0.7), axis=(0, 1, 2)), 0.7),
    "var": (lambda: pg.var(alternating(N, 2), axis=0), 0.09),
    "std": (lambda: pg.std(alternating(N, 2), axis=0), 0.3),
    "cumulative_sum": (lambda: pg.cumulative_sum(filled(10**6))[-1], 10**5),
    "its gradient": (lambda: by(0, pg.cumulative_sum, filled(N))[0], 0.1 * N),
    "logsumexp": (lambda: pg.logsumexp(alternating(N, 2), 0), np.log(N * np.cosh(0.3))),
    "softmax": (lambda: pg.softmax(alternating(N, 2), 0)[0], np.exp(0.3) / N / np.cosh(0.3)),
    "avg_pool": (lambda: pg.avg_pool(filled(1, N, 2), N, layout="NWC"), 0.1),
    "conv": (lambda: pg.conv(filled(1, 1, N), filled(2, 1, N, value=1)), 0.1 * N),
    "by a filter": (lambda: by(1, pg.conv, filled(1, 1, N, value=1), filled(2, 1, 1)), 0.1 * N),
    "by windows": (
        lambda: by(0, pg.conv, filled(1, 1, 4001), pg.ones((1, 1, 2000)))[0, 0, 2000],
        200,
    ),
    "by a bias": (lambda: by(1, pg.add, filled(N, 2), filled(2)), 0.1 * N),
    "by a weight": (lambda: by(1, pg.matmul, filled(N, 3, value=1), filled(3)), 0.1 * N),
    "by a table": (lambda: by(0, lambda x: x[np.zeros(N, int)], filled(1, 2)), 0.1 * N),
    "by many uses": (lambda: by(0, lambda x: pg.stack([x] * 3000), filled(2)), 300),
    "by many uses of a result": (lambda: by(0, lambda x: pg.stack([-x] * 3000), filled(2)), -300),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum(name):
    compute, expected = SUMS[name]
    result = compute()
    assert result.dtype == np.float32
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("rows", "inner", "columns"),
    [(1, 10**6, 1), (1, 4000, 300), (300, 4000, 1), (3, N, 2), (8, 4000, 8), (70, 40_000, 70)],
)
def test_a_long_matrix_product(rows, inner, columns):
    for left in (filled(rows, inner), filled(inner, rows).T):
        for right in (filled(inner, columns, value=1), filled(columns, inner, value=1).T):
            np.testing.assert_allclose((left @ right).numpy(), 0.1 * inner, rtol=1e-5)


@pytest.mark.parametrize("inner", [257, 512, 1000])
def test_blocks_of_a_matrix_product_cover_every_term(inner):
    x, y = noise(2, 1, 3, inner), noise(4, inner, 5, seed=1)
    np.testing.assert_allclose(pg.matmul(x, y).numpy(), np.float64(x) @ y, atol=1e-4)
    assert pg.matmul(x[..., :0, :], y).shape == (2, 4, 0, 5)
