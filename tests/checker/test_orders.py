"""The checker on second and higher derivatives."""

import numpy as np
import pytest

import playground as pg
from playground.eager.op import Op
from support import noise

SHAPES = pytest.mark.parametrize("shape", [(2, 3), (50, 4)], ids=str)


def cube(gradient):
    return Op("cube", lambda x: x**3, lambda dy, _, x: [gradient(dy, x)])


half_frozen = cube(lambda dy, x: dy * 3 * x * pg.stop_gradient(x))


def test_the_verdict_names_the_order():
    assert str(pg.check_gradients(pg.sin, [0, 1], order=3)) == (
        "The derivatives up to the third are right: they agree with finite differences."
    )


def test_a_rule_that_is_right_only_at_the_first_order():
    assert pg.check_gradients(half_frozen, [1, 2]).ok
    report = pg.check_gradients(half_frozen, [1, 2], order=2)
    assert str(report) == (
        "The second derivative by input 0 and then input 0 is wrong at [1]: it is 6, but finite "
        "differences give 12. It is off by a constant factor: 0.5 times what it should be."
    )
    assert report.failures[0] == (0, (1,), 6, pytest.approx(12))


@SHAPES
@pytest.mark.parametrize(
    ("gradient", "words"),
    [
        (lambda dy, x: dy * pg.stop_gradient(3 * x * x), "It is zero everywhere."),
        (lambda dy, x: pg.stop_gradient(dy) * 3 * x * x, "by input 0 and then dy is wrong"),
        (lambda dy, x: pg.where(dy == 0, 0, dy * 3 * x * x), "a test such as dy == 0"),
        (lambda dy, x: dy * 3 * x * (x + 1e-2 * (x - pg.stop_gradient(x))), "1.005 times"),
    ],
)
def test_faults_of_the_second_order(gradient, words, shape):
    assert pg.check_gradients(cube(gradient), noise(*shape)).ok
    assert words in str(pg.check_gradients(cube(gradient), noise(*shape), order=2))


def test_a_zero_guard_inside_a_function():
    sine = Op("sine", np.sin, lambda dy, _, x: [pg.where(dy == 0, 0, dy * pg.cos(x))])
    report = pg.check_gradients(lambda x: x * sine(x), [1, 0], order=2)
    assert report.failures[0] == (0, (1,), 1, pytest.approx(2))


def test_a_fault_that_a_dy_of_ones_hides():
    report = pg.check_gradients(lambda x: pg.stack([half_frozen(x), -half_frozen(x)]), 2, order=2)
    assert "was taken for a random dy" in str(report)


def test_the_lowest_order_at_fault_is_reported():
    square = Op("square", np.square, lambda dy, _, x: [dy * 2 * pg.stop_gradient(x)])
    third = cube(lambda dy, x: dy * 3 * square(x))
    assert pg.check_gradients(third, [1, 2], order=2).ok
    assert str(pg.check_gradients(third, [1, 2], order=4)).startswith("The third derivative by")
    first = cube(lambda dy, x: dy)
    assert str(pg.check_gradients(first, 2, order=2)) == str(pg.check_gradients(first, 2))


def test_the_inputs_and_the_output_at_fault_are_named():
    product = Op("product", np.multiply, lambda dy, _, a, b: [dy * pg.stop_gradient(b), dy * a])
    report = pg.check_gradients(
        lambda a, n, b: (a * b, n, product(a, b)), 2, np.int32(1), 3, order=2
    )
    assert str(report).startswith(
        "The second derivative by input 0 and then input 2 through output 2 is wrong: it is 0, but"
    )
    assert len(report.failures) == 1


@SHAPES
@pytest.mark.parametrize(
    "f",
    [
        pg.relu,
        pg.floor,
        lambda x: x * pg.abs(x),
        lambda x: pg.relu(x) ** 3,
        lambda x: pg.where(pg.abs(x) < 1, x * x / 2, pg.abs(x) - 0.5),
        lambda x: pg.where(x > 0, x, pg.expm1(x)),
        lambda x: pg.max(x * x, axis=1),
        lambda x: pg.sum(pg.softmax(x)),
        lambda x: pg.tanh(pg.astype(x, "float32")),
    ],
)
def test_no_false_alarm_at_kinks_ties_or_rounding(f, shape):
    report = pg.check_gradients(f, np.round(noise(*shape)), order=2)
    assert report.ok, report


@SHAPES
@pytest.mark.parametrize("size", [1, 1e9])
def test_second_derivatives_that_cancel_to_zero(size, shape):
    def f(x, step):
        return size * step * pg.clip(x / step, -8, 7)

    report = pg.check_gradients(f, 2 + noise(*shape), 0.3, order=2)
    assert report.ok, report


def test_a_pole_is_skipped():
    report = pg.check_gradients(pg.divide, [[1, 2], [3, 4]], [[[0, 1]], [[2, 1]]], order=2)
    assert report.ok, report


def test_what_has_no_second_derivative_raises():
    with pytest.raises(ValueError, match="no gradient of its own"):
        pg.check_gradients(pg.custom_grad(lambda x: (x * x, lambda dy: 2 * x * dy)), 1, order=2)


@pytest.mark.parametrize("order", [0, 5, 1.5, "2", None])
def test_a_bad_order(order):
    with pytest.raises(ValueError, match="order must be an integer from 1 to 4"):
        pg.check_gradients(pg.sin, 1, order=order)
