"""A kernel's stopGradient is meant: a caveat, which hides no fault in it or around it."""

import numpy as np
import pytest

import playground as pg
from support import elementwise, noise

SHAPES = pytest.mark.parametrize("shape", [(5,), (60, 4)], ids=str)
ROUNDED = "stopGradient(roundEven({0})) + ({0} - stopGradient({0}))"
STRAIGHT = ROUNDED.format("x")
SOFTMAX = """#pragma signature X[..., C] -> [..., C]
void main() {
  float largest = -INFINITY, total = 0.0;
  for (int c = 0; c < C; c++) largest = stopGradient(max(largest, getX(c)));
  for (int c = 0; c < C; c++) total += exp(getX(c) - largest);
  setOutput(exp(getXAtOutCoords() - largest) / total);
}"""
NEAREST = """#pragma signature X[N], Codes[K] -> int Index[N], Code[N]
#pragma output Index
void main() {
  float x = getXAtOutCoords();
  int best = 0;
  for (int k = 1; k < K; k++) if (abs(x - getCodes(k)) < abs(x - getCodes(best))) best = k;
  setOutput(best);
}
#pragma output Code
void main() {
  float x = getXAtOutCoords();
  setOutput(getCodes(getIndexAtOutCoords()) + (x - stopGradient(x)));
}"""
straight = elementwise(STRAIGHT)
slightly_off = pg.custom_grad(lambda x: (x, lambda dy: 1.001 * dy))


def test_the_caveat_has_the_line_and_the_difference():
    report = pg.check_gradients(pg.Kernel(NEAREST), [0.2, 0.9], [0, 1])
    assert report.ok
    assert str(report) == (
        "Finite differences in float64 found nothing wrong, but because of stopGradient on line "
        "12, the gradient of input 0 through output Code is not the true slope: it is 1 at [0], "
        "where the slope is 0."
    )


@SHAPES
@pytest.mark.parametrize("wrapped", [lambda f: f, pg.function])
def test_the_ops_around_it_are_judged(wrapped, shape):
    def model(before, after):
        return wrapped(lambda x: x * after(pg.sin(straight(3 * straight(before(x * x))))))

    report = pg.check_gradients(model(pg.positive, pg.positive), noise(*shape))
    assert report.ok
    assert "stopGradient on line 1" in str(report)
    for pair in (slightly_off, pg.positive), (pg.positive, slightly_off):
        assert pg.check_gradients(model(*pair), 2 * noise(*shape)).failures


@SHAPES
@pytest.mark.parametrize(
    ("gradient", "is_right"), [("dy", True), ("0.0", False), ("1.001 * dy", False)]
)
def test_a_hand_written_gradient_is_held_to_the_derived_one(gradient, is_right, shape):
    report = pg.check_gradients(elementwise(STRAIGHT, gradient), noise(*shape))
    assert report.ok == is_right
    assert ("they follow the kernel's derived gradient" in str(report)) != is_right


@pytest.mark.parametrize("inside", ["abs(x) < 1.0", "abs(x) <= 1.0"])
def test_the_value_on_a_kink_of_the_derived_gradient_is_free(inside):
    clipped = elementwise(ROUNDED.format("clamp(x, -1.0, 1.0)"), f"{inside} ? dy : 0.0")
    assert pg.check_gradients(clipped, [-1, 0.2, 1, 3]).ok


@pytest.mark.parametrize("x", [noise(2, 3), [1, 1, -np.inf]], ids=["noise", "masked"])
def test_one_that_changes_no_derivative_has_no_caveat(x):
    assert "second are right" in str(pg.check_gradients(pg.Kernel(SOFTMAX), x, order=2))


@pytest.mark.parametrize(
    "faulty", ["sqrt(x * x * x * x)", "(x > 0.0 ? x : 0.0) + (x < 0.0 ? x : 0.0)"]
)
def test_it_excuses_no_other_fault_of_the_derived_gradient(faulty):
    assert pg.check_gradients(elementwise(f"{faulty} + stopGradient(x)"), [0, 1]).failures


def test_the_caveat_is_for_the_first_order_that_differs():
    own_slope = elementwise("stopGradient(sin(x)) + cos(x) * (x - stopGradient(x))")
    assert "is right" in str(pg.check_gradients(own_slope, [1, 2]))
    report = pg.check_gradients(own_slope, [1, 2], order=2)
    assert report.ok
    assert "the second derivative by input 0 and then input 0 is not the true" in str(report)


def test_it_hides_no_other_caveat():
    text = str(pg.check_gradients(lambda x, y: straight(x) + 1 / pg.exp(y), [0.2], [100]))
    assert "stopGradient" in text
    assert "in float32 the gradient of input 1 is nan" in text


def test_a_function_whose_calls_depend_on_the_point():
    def f(x):
        return straight(x) if x.item() <= 1 else straight(straight(x * x))

    assert pg.check_gradients(f, 1).ok
