"""The checker copes with the functions and inputs that people have."""

import numpy as np
import pytest

import playground as pg
from checker.functions import FUNCTIONS, op
from support import noise

SHAPES = pytest.mark.parametrize("shape", [(3, 4), (50, 4)], ids=str)


def scaled(factor):
    """The identity, with a rule that is off by the factor."""
    return pg.custom_grad(lambda x: (x, lambda dy: factor * dy))


def test_the_identity_in_float32_at_100_passes():
    assert pg.check_gradients(lambda x: x, pg.tensor(100)).ok


def test_a_tenth_of_a_percent_off_fails_and_so_do_zeros_for_a_small_truth():
    assert pg.check_gradients(scaled(1.001), 100).failures
    report = pg.check_gradients(lambda x: 0.001 * scaled(0)(x), [1, 2])
    assert {(each.got, round(each.expected, 9)) for each in report.failures} == {(0, 0.001)}


@pytest.mark.parametrize("name", ["add", "subtract", "exp", "sqrt", "negative"])
def test_ops_at_the_float32_scalar_2(name):
    f, inputs = getattr(pg, name), [2, 2] if name in ("add", "subtract") else [2]
    assert pg.check_gradients(f, *inputs).ok
    assert pg.check_gradients(pg.function(f), *inputs).ok


@SHAPES
@pytest.mark.parametrize("value", [1e-8, 1e8, 1e-100, 1e100])
@pytest.mark.parametrize("f", [pg.square, pg.log, pg.reciprocal, pg.std], ids=lambda f: f.__name__)
def test_tolerances_scale_with_the_values(f, value, shape):
    x = value * np.exp(noise(*shape, dtype=np.float64))
    assert pg.check_gradients(f, x).ok
    assert pg.check_gradients(lambda x: f(scaled(1.001)(x)), x).failures


@SHAPES
def test_float32_constants_and_variables_cost_no_precision(shape):
    w, tenth = pg.Variable(noise(4, 4)), pg.tensor(0.1)
    assert pg.check_gradients(lambda x: pg.tanh(x @ w) * tenth, noise(*shape)).ok
    assert pg.check_gradients(
        lambda x: pg.tanh(scaled(1.001)(x) @ w) * tenth, noise(*shape)
    ).failures


def test_a_variable_as_an_input_is_left_as_it_was():
    w = pg.Variable([1, 2])
    assert pg.check_gradients(lambda x: x * w, w).ok
    assert w.numpy().tolist() == [1, 2]


@SHAPES
@pytest.mark.parametrize(
    "then",
    [pg.tanh, pg.softmax, lambda x: pg.astype(pg.sigmoid(5 * x), "float64"), lambda x: x * x + 1],
)
def test_a_cast_to_float32_inside(then, shape):
    def f(x):
        return then(pg.astype(x, "float32"))

    assert pg.check_gradients(f, noise(*shape)).ok
    assert pg.check_gradients(lambda x: f(scaled(1.02)(x)), noise(*shape)).failures


@SHAPES
def test_integer_labels_beside_logits(shape):
    def loss(logits, labels):
        return -pg.mean(pg.log_softmax(logits)[np.arange(shape[0]), labels])

    assert pg.check_gradients(loss, noise(*shape), np.arange(shape[0]) % 4).ok


@SHAPES
def test_a_zero_gradient_from_terms_that_cancel_passes(shape):
    assert pg.check_gradients(lambda x: pg.sum(pg.softmax(x)), noise(*shape)).ok
    for seed in range(5):
        assert pg.check_gradients(
            lambda x: pg.sum(x - pg.mean(x)), 1e-8 * noise(*shape, seed=seed)
        ).ok


@SHAPES
def test_a_zero_gradient_does_not_pass_because_the_inputs_are_too_small_to_matter(shape):
    report = pg.check_gradients(lambda x: pg.sum(pg.exp(scaled(0)(x))), 1e-20 * noise(*shape))
    assert report.failures


def test_float32_on_a_minor_path_is_noticed():
    def f(x):
        narrow = pg.astype(pg.astype(pg.tanh(x), "float32"), "float64")
        return pg.mean(pg.abs(pg.cumulative_sum(narrow, axis=0)) + x)

    assert pg.check_gradients(f, [[3, -3], [3, 3]]).ok


@SHAPES
def test_inputs_too_small_to_move_the_output_do_not_make_it_look_element_wise(shape):
    assert pg.check_gradients(pg.softmax, 1e-20 * noise(*shape)).ok


@SHAPES
def test_an_output_whose_shape_depends_on_the_values(shape):
    assert pg.check_gradients(lambda x: x[x > 0], noise(*shape)).ok


@SHAPES
def test_empty_tensors(shape):
    assert pg.check_gradients(lambda x: x[:0], noise(*shape)).ok
    assert pg.check_gradients(lambda x, none: x + pg.sum(none), noise(*shape), noise(0)).ok
    report = pg.check_gradients(pg.exp, noise(0, 3))
    assert not report.ok
    assert "no elements" in str(report)


@pytest.mark.parametrize(
    ("f", "x", "skipped"),
    [
        (pg.relu, [-1, 0, 2], "kinks"),
        (pg.relu, np.zeros(3), "kinks"),
        (pg.abs, np.zeros(300), "kinks"),
        (pg.max, [4, 4, 1], "kinks"),
        (op(*FUNCTIONS["median filter"]), np.ones((1, 5)), "kinks"),
        (op(*FUNCTIONS["median filter"]), np.round(noise(20, 20)), "kinks"),
        (pg.floor, [0.5, 1], "jumps"),
        (pg.log, [-1, 2], "non-finite"),
        (pg.softmax, [1, 2, -np.inf], "non-finite"),
        (lambda x: pg.sum(x, axis=1), np.where(noise(90, 9) > 2, np.nan, 1), "non-finite"),
    ],
)
def test_kinks_jumps_and_non_finite_points_are_reported_and_not_wrong(f, x, skipped):
    report = pg.check_gradients(f, x)
    assert report.ok, report
    assert skipped in str(report)


def test_two_kinks_that_cancel_leave_a_gradient_that_is_wrong():
    report = pg.check_gradients(lambda x: pg.relu(x) + pg.log1p(pg.exp(-pg.abs(x))), [0, 0])
    assert report.failures[0][2:] == (0, pytest.approx(0.5))


@SHAPES
def test_a_function_that_draws_random_numbers_does_not_pass(shape):
    def dropout(x):
        return x * (pg.random.uniform(shape) > 0.5)

    pg.random.seed(0)
    report = pg.check_gradients(dropout, noise(*shape))
    assert not report.ok
    assert "seed it inside" in str(report)
    assert pg.check_gradients(lambda x: pg.random.seed(1) or dropout(x), noise(*shape)).ok


def test_a_function_may_refuse_values_outside_its_domain():
    def strict_log(x):
        if (x.numpy() <= 0).any():
            raise ValueError("x must be positive")
        return pg.log(x)

    assert pg.check_gradients(strict_log, [1e-9, 1, 2]).ok
    with pytest.raises(ValueError, match="must be positive"):
        pg.check_gradients(strict_log, [-1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pg.check_gradients(pg.exp, np.int32([1])), TypeError, "one float input"),
        (lambda: pg.check_gradients(pg.argmax, [1]), TypeError, "return a float Tensor"),
        (lambda: pg.check_gradients(pg.exp, [1], rtol=0), ValueError, "between 0 and 1"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
