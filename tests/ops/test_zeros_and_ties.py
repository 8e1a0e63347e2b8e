"""Derivatives where finite differences of the table's inputs do not reach."""

import itertools
import math

import numpy as np
import pytest

import playground as pg
from ops.table import values
from playground.testing import assert_close


def derivative_of_running_product(x, weights, by):
    """Of `weights @ cumprod(x)`, by the elements at these indices, from the polynomial."""
    if len(set(by)) < len(by):
        return 0
    terms = range(max(by), len(x))
    return sum(weights[j] * math.prod(x[k] for k in range(j + 1) if k not in by) for j in terms)


@pytest.mark.parametrize(
    "x", [[0], [0, 2, 3], [2, 0, 3, 0, 5], [0, 0, 0, 2], [2, 3, 1, 2, 0, 3, 2]], ids=str
)
def test_cumulative_prod_at_zeros_to_the_third_order(x):
    x, weights = np.float64(x), values(len(x))
    u, v = values(len(x), seed=1), values(len(x), seed=2)

    def exact(order):
        places = itertools.product(range(len(x)), repeat=order)
        found = [derivative_of_running_product(x, weights, by) for by in places]
        return np.reshape(np.float64(found), (len(x),) * order)

    def along(f, direction):
        return lambda x: pg.jvp(f, (x,), (direction,))[1]

    def f(x):
        return pg.cumulative_prod(x) @ weights

    first = pg.grad(f)
    second = pg.grad(lambda x: first(x) @ u)
    for got, expected in [
        (first, exact(1)),
        (along(f, u), exact(1) @ u),
        (second, exact(2) @ u),
        (along(first, u), exact(2) @ u),
        (pg.grad(lambda x: second(x) @ v), exact(3) @ u @ v),
        (pg.grad(along(along(f, u), v)), exact(3) @ u @ v),
    ]:
        assert_close(got(pg.tensor(x)), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cumulative_prod_past_the_range(dtype, device):
    tens = np.full(1000, 10, dtype)
    gradient = pg.grad(lambda x: pg.cumulative_prod(x)[2])(tens).numpy()
    assert gradient.tolist() == [100] * 3 + [0] * 997
    tens[0] = 0
    value, gradient = pg.value_and_grad(pg.cumulative_prod)(tens)
    assert not value.numpy().any()
    assert gradient.numpy().tolist() == [np.inf] + [0] * 999


def test_cumulative_prod_of_a_product_that_underflows():
    gradient = pg.grad(lambda x: pg.cumulative_prod(x)[-1])([1e-30, 1e-30, 1e30])
    assert_close(gradient, [1, 1, 0], atol=0)


@pytest.mark.parametrize("descending", [False, True])
def test_sort_at_ties(descending, device):
    x, v = pg.tensor([2, 1, 2, 2]), pg.tensor([1, 10, 100, 1000])

    def ordered(x):
        return pg.sort(x, descending=descending)

    expected = [1, 1000, 10, 100] if descending else [10, 1, 100, 1000]
    assert pg.grad(ordered)(x, dy=v).numpy().tolist() == expected
    # The sum of cubes is smooth through a tie. Sharing the gradient would make this a mean.
    gradient = pg.grad(lambda x: ordered(x) ** 3)
    assert_close(pg.jvp(gradient, (x,), (v,))[1], 6 * x * v)
    assert_close(pg.grad(gradient)(x, dy=v), 6 * x * v)


def test_the_first_of_equal_elements_gets_the_gradient_of_a_unique_value():
    assert pg.grad(pg.unique_values)([3, 1, 3, 1], dy=[10, 20]).numpy().tolist() == [20, 10, 0, 0]


def test_unstack_with_unused_rows_in_a_traced_function(device):
    f = pg.function(lambda x: pg.unstack(x, axis=1)[1] ** 2)
    for scale in (1, 2):
        x = pg.tensor([[1, 2, 3]]) * scale
        assert pg.grad(f)(x).numpy().tolist() == [[0, 4 * scale, 0]]
        assert pg.jvp(f, (x,), (x,))[1].numpy().tolist() == [8 * scale**2]
