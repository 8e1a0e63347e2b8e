"""The checker passes right gradients and fails wrong ones, on inputs small and large."""

import numpy as np
import pytest

import playground as pg
from support import elementwise, noise

SHAPES = pytest.mark.parametrize("shape", [(40,), (90, 90)], ids=str)
INPUTS = {
    "noise": lambda shape: noise(*shape),
    "half zeros": lambda shape: noise(*shape) * (noise(*shape, seed=1) > 0),
    "large": lambda shape: 100 + 10 * noise(*shape),
    "small": lambda shape: 1e-4 * noise(*shape),
}
RIGHT = {
    "x": "dy",
    "x * x + x": "dy * (2.0 * x + 1.0)",
    "max(x, 0.0)": "x > 0.0 ? dy : 0.0",
    "abs(x)": "dy * sign(x)",
    "floor(x) + x": "dy",
    "sqrt(x)": "dy * 0.5 / sqrt(x)",
    "log(x)": "dy / x",
    "1.0 / x": "-dy / (x * x)",
    "sin(30.0 * x)": "dy * 30.0 * cos(30.0 * x)",
    "x * 1e-12": "dy * 1e-12",
    "x * 1e12": "dy * 1e12",
    "x / 3.0": "dy * 0.333333",
    "x * (1.0 + tanh(4.0 * x))": "dy * (1.0 + tanh(4.0 * x) + 4.0 * x / pow(cosh(4.0 * x), 2.0))",
}


@SHAPES
@pytest.mark.parametrize("values", INPUTS)
@pytest.mark.parametrize("forward", RIGHT)
@pytest.mark.sweep
def test_right_passes_and_a_tenth_of_a_percent_off_fails(forward, values, shape):
    x = INPUTS[values](shape)
    report = pg.check_gradients(elementwise(forward, RIGHT[forward]), x)
    assert report.ok, report
    assert pg.check_gradients(elementwise(forward, f"1.001 * ({RIGHT[forward]})"), x).failures


@SHAPES
@pytest.mark.parametrize(
    ("forward", "gradient"),
    [
        ("0.001 * x", "0.0"),
        ("3.0", "dy * 1e-3"),
        ("x", "-dy"),
        ("x", "abs(dy)"),
        ("x", "NAN"),
        ("x", "x > 2.0 || x < -2.0 ? INFINITY : dy"),
        ("max(x, 0.0)", "dy"),
        ("sqrt(x)", "x > 1.2 ? NAN : dy * 0.5 / sqrt(x)"),
    ],
)
def test_wrong_fails(forward, gradient, shape):
    report = pg.check_gradients(elementwise(forward, gradient), noise(*shape))
    assert report.failures
    with pytest.raises(AssertionError, match="input 0 is wrong at"):
        report.raise_for_failures()


@SHAPES
def test_a_forgotten_dy_is_found_and_named(shape):
    report = pg.check_gradients(elementwise("x * x", "2.0 * x"), noise(*shape))
    assert "does not multiply by dy" in str(report)


def test_a_failure_has_the_element_and_both_values_for_a_dy_of_ones():
    report = pg.check_gradients(elementwise("x * x", "x > 2.5 ? dy : 2.0 * x * dy"), [[1, 2, 3]])
    assert report.failures == ((0, (0, 2), 1.0, pytest.approx(6.0)),)
    assert str(report) == (
        "The gradient of input 0 is wrong at [0, 2]: it is 1, but finite differences give 6."
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("values", ["noise", "half zeros"])
def test_one_element_that_is_1_percent_off_is_found(values, seed):
    x = INPUTS[values]((512, 512))
    x[301, 77] = 0.625
    kernel = elementwise("abs(x) + x * x", "dy * (sign(x) + 2.0 * x) * (x == 0.625 ? 1.01 : 1.0)")
    report = pg.check_gradients(kernel, x, seed=seed)
    assert [failure.index for failure in report.failures] == [(301, 77)]


@pytest.mark.parametrize("values", ["noise", "half zeros"])
def test_one_wrong_element_is_found_behind_a_sum(values):
    x = INPUTS[values]((100, 100))
    x[31, 77] = 0.625
    factor = "getOutputCoords() == ivec2(31, 77) ? 1.1 : 1.0"
    kernel = elementwise("abs(x)", f"dy * sign(x) * ({factor})")
    report = pg.check_gradients(lambda x: pg.sum(kernel(x)), x)
    assert [failure.index for failure in report.failures] == [(31, 77)]
    assert pg.check_gradients(lambda x: pg.sum(elementwise("abs(x)", "dy * sign(x)")(x)), x).ok


@SHAPES
@pytest.mark.parametrize(
    ("forward", "gradient"),
    [("log(x)", "dy / x"), ("sqrt(x - 1.0)", "dy"), ("x + 1e30", "dy")],
)
def test_a_check_that_could_judge_nothing_does_not_pass(forward, gradient, shape):
    report = pg.check_gradients(elementwise(forward, gradient), np.zeros(shape))
    assert not report.ok
    assert not report.failures
    assert "could not be judged" in str(report)


@SHAPES
def test_a_flat_function_with_a_zero_gradient_passes(shape):
    assert pg.check_gradients(elementwise("floor(x)", "0.0"), noise(*shape)).ok


def test_each_float_input_is_checked_and_integers_are_left_alone():
    wrong_by_b = pg.custom_grad(lambda a, n, b: (a * n + b, lambda dy: (dy * n, None, 2 * dy)))
    report = pg.check_gradients(wrong_by_b, [1], np.int32([3]), [2])
    assert [failure.input for failure in report.failures] == [2]


def test_rtol():
    slightly_off = elementwise("x", "1.001 * dy")
    assert pg.check_gradients(slightly_off, [1], rtol=0.01).ok
    assert not pg.check_gradients(slightly_off, [1]).ok


def test_cancellation_inside_the_function_raises_no_false_alarm():
    forward = "x * (1.0 + tanh(4.0 * x))"
    assert not pg.check_gradients(elementwise(forward, RIGHT[forward]), [-3]).failures


SOFTMAX = pg.Kernel("""
#pragma signature X[..., C] -> [..., C]
void main() {
  float top = -INFINITY, total = 0.0;
  for (int c = 0; c < C; c++) top = max(top, getX(c));
  for (int c = 0; c < C; c++) total += exp(getX(c) - top);
  setOutput(exp(getXAtOutCoords() - top) / total);
}
#pragma gradient X
void main() {
  float mean = 0.0;
  for (int c = 0; c < C; c++) mean += getDy(c) * getResult(c);
  setOutput(getResultAtOutCoords() * (getDyAtOutCoords() - mean));
}""")


@pytest.mark.parametrize("x", [[0.5, 1, -1e9, -1e9, -1e9], 10 * noise(4, 10), 20 * noise(30, 10)])
def test_a_masked_or_saturated_softmax_passes(x):
    assert pg.check_gradients(SOFTMAX, x).ok


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (SOFTMAX, [0, 30]),
        (elementwise("log(1.0 + exp(x))", "dy / (1.0 + exp(-x))"), [-50, -35, -30, -25, -20]),
        (
            elementwise("x * (1.0 + erf(x))", "dy * (1.0 + erf(x) + 1.1283792 * x * exp(-x * x))"),
            2 * noise(100) - 6,
        ),
        (lambda x: pg.square(pg.tensor(x, "float32")) + x, noise(1000)),
    ],
)
def test_what_rounding_flattens_is_not_called_wrong(f, x):
    assert not pg.check_gradients(f, x).failures


@pytest.mark.parametrize("gradient", ["x > 0.0 ? dy : 0.0", "0.1 * dy"])
def test_both_sides_of_a_kink_are_checked(gradient):
    report = pg.check_gradients(elementwise("max(x, 0.1 * x)", gradient), [0, 0])
    assert report.failures
    assert "nudged off a kink" in str(report)


def test_a_smooth_point_with_no_slope_passes():
    assert pg.check_gradients(lambda x: x**3, [0, 0]).ok


def test_one_wrong_element_is_found_behind_a_long_sum():
    kernel = pg.Kernel(
        "void main() { float s; for (int i = 0; i < N; i++) s += getX(i) * getX(i);setOutput(s); }",
        "X[N] -> []",
        gradients={
            "X": "void main() { int i = getOutputCoords();"
            "if (i < N - 1) setOutput(2.0 * getDy() * getX(i)); }"
        },
    )
    assert [each.index for each in pg.check_gradients(kernel, noise(100_000)).failures] == [
        (99_999,)
    ]


@pytest.mark.parametrize(
    ("forward", "gradient", "caveat"),
    [
        (
            "max(x, 0.0) + log1p(exp(-abs(x)))",
            "dy * exp(x) / (1.0 + exp(x))",
            "in float32 the gradient of input 0 is nan at [2]",
        ),
        ("x + 1e8 - 1e8", "dy", "in float32 the output is far from its value in float64 at [1]"),
        ("abs(x)", "dy * x / abs(x)", "is nan at [0], where the output is finite"),
    ],
)
def test_what_float64_differences_cannot_see_is_reported_apart(forward, gradient, caveat):
    report = pg.check_gradients(elementwise(forward, gradient), [0, 2, 100])
    assert not report.failures
    assert caveat in str(report)
