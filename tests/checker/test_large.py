"""At 512x512: what a right gradient costs, and that one wrong element is still found."""

import numpy as np
import pytest

import playground as pg
from checker.functions import FUNCTIONS, op, sample, spoiled
from support import noise

SHAPE = (512, 512)


@pytest.mark.parametrize(
    ("name", "values", "index"),
    [
        ("relu", "half zeros", (301, 77)),
        ("abs", "half zeros", (0, 0)),
        ("cube", "normal", (511, 511)),
        ("sum of squares", "normal", (511, 511)),
        ("sum of relu", "half zeros", (0, 0)),
        ("running total", "normal", (256, 0)),
        ("softmax", "normal", (17, 400)),
        ("matmul", "normal", (255, 511)),
        ("dense relu loss", "normal", (100, 3)),
        ("blur", "uniform", (0, 511)),
    ],
)
def test_right_is_in_budget_and_one_element_that_is_1_percent_off_is_named(name, values, index):
    forward, backward = FUNCTIONS[name]
    x = sample(values, SHAPE)
    x[index] = 0.625
    right = op(forward, backward)
    assert str(pg.check_gradients(right, x)).startswith("The gradient is right")
    assert right.calls <= 50
    (failure,) = pg.check_gradients(op(forward, spoiled(backward, 1.01, index)), x).failures
    assert failure.index == index
    assert failure.got == pytest.approx(1.01 * failure.expected, rel=1e-3)


def test_an_element_whose_gradient_is_a_thousandth_of_the_others_is_not_drowned():
    forward, backward = FUNCTIONS["sum of squares"]
    x = sample("normal", SHAPE)
    x[9, 9] = 1e-3
    report = pg.check_gradients(op(forward, spoiled(backward, 1.01, (9, 9))), x)
    assert [failure.index for failure in report.failures] == [(9, 9)]


@pytest.mark.parametrize(
    ("f", "others"),
    [
        (lambda x, w: pg.conv(x[None, None], w, padding="same"), [noise(1, 1, 3, 3)]),
        (lambda x, w, b: pg.mean(pg.relu(x @ w + b)), [noise(512, 64) / 22, np.zeros(64)]),
        (pg.maximum, [np.zeros(SHAPE, np.float32)]),
    ],
)
def test_several_inputs_share_the_budget(f, others):
    calls = []
    report = pg.check_gradients(
        lambda *xs: calls.append(1) or f(*xs), sample("half zeros", SHAPE), *others
    )
    assert report.ok, report
    assert len(calls) <= 50


def test_the_rounding_of_outputs_that_an_element_does_not_move_is_no_excuse():
    forward, backward = FUNCTIONS["blur"]
    assert pg.check_gradients(op(forward, spoiled(backward, 1.001)), sample("huge", SHAPE)).failures


def test_a_function_that_is_element_wise_but_for_one_term():
    def forward(x):
        y = x * x
        y[5] += x[900]
        return y

    def backward(x, dy):
        return 2 * x * dy + dy[5] * (np.arange(x.size) == 900)

    for seed in range(4):
        assert pg.check_gradients(op(forward, backward), noise(1000), seed=seed).ok
        report = pg.check_gradients(op(forward, lambda x, dy: 2 * x * dy), noise(1000), seed=seed)
        assert [failure.index for failure in report.failures] == [(900,)]


def test_what_a_sum_in_float32_could_hide_is_said():
    report = pg.check_gradients(op(*FUNCTIONS["sum of squares in float32"]), noise(*SHAPE))
    assert report.ok
    assert "a few wrong elements in the gradient of input 0 could have gone unseen" in str(report)
