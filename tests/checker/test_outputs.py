"""The checker and `jacobians` on functions with several outputs, integers among them."""

from collections import namedtuple

import numpy as np
import pytest

import playground as pg
from kernel.test_outputs import LABEL, WRITTEN, X
from playground.eager.op import Op
from playground.testing import assert_close
from support import noise

SHAPES = pytest.mark.parametrize("shape", [(3, 4), (50, 4)], ids=str)
doubled = pg.custom_grad(lambda x: (x, lambda dy: 2 * dy))


@SHAPES
def test_several_right_outputs(shape):
    def f(x, ids, w):
        return pg.argmax(x), {"loss": pg.sum(x[ids] * w), "rest": [pg.exp(x), x > 0, x[:0], None]}

    report = pg.check_gradients(f, noise(*shape), np.int32([0, 2, 2]), noise(4))
    assert str(report) == "The gradient is right: it agrees with finite differences."


@pytest.mark.parametrize(
    ("packed", "name"),
    [
        (lambda *ys: ys, "output 2"),
        (namedtuple("Found", "best total margin"), "output margin"),
        (lambda *ys: {"best": ys[0], "floats": ys[1:]}, "output floats[1]"),
    ],
)
def test_the_output_at_fault_is_named(packed, name):
    report = pg.check_gradients(lambda x: packed(pg.argmax(x), pg.sum(x), doubled(x)[1]), [1, 2])
    assert str(report) == (
        f"The gradient of input 0 through {name} is wrong at [1]: it is 2, but finite differences "
        "give 1."
    )
    assert report.failures == ((0, (1,), 2, pytest.approx(1)),)


@SHAPES
def test_each_output_has_its_own_verdict(shape):
    report = pg.check_gradients(
        lambda x: (pg.log(-x * x), 1e9 * x, 1e-9 * doubled(x), doubled(x).T), noise(*shape)
    )
    assert [line.split(" at ")[0].split(".")[0] for line in str(report).splitlines()] == [
        "The gradient of input 0 through output 2 is wrong",
        "The gradient of input 0 through output 3 is wrong",
        "The gradient of input 0 through output 0 could not be judged",
    ]


@SHAPES
def test_a_rule_that_is_right_only_for_one_dy_at_a_time(shape):
    def rule(dys, _, x):
        return [2 * dys[0] if dys[1] is None else 3 * dys[1]]

    op = Op("both", lambda x: (2 * x, 3 * x), rule, has_several=True)
    report = pg.check_gradients(op.several, noise(*shape))
    assert "through all outputs at once is wrong" in str(report)


@SHAPES
@pytest.mark.parametrize("gap", [0, 1e-9, 1e-5])
def test_a_step_that_flips_an_argmax(gap, shape):
    def f(x, y):
        best = pg.argmax(x, axis=1)
        return best, (x * y)[np.arange(shape[0]), best], pg.astype(best, x.dtype)

    x, y = noise(*shape, dtype=np.float64), noise(*shape, seed=1)
    x[:, :3] = 5 + gap * np.arange(3)
    report = pg.check_gradients(f, x, y)
    assert report.ok, report
    assert pg.check_gradients(lambda x, y: f(doubled(x), y), x, y).failures


@SHAPES
def test_a_masked_output_that_ignores_an_input(shape):
    x = noise(*shape)
    report = pg.check_gradients(lambda x, y: (pg.where(x > 0, x, -np.inf), 2 * y), x, x)
    assert report.ok, report


@SHAPES
def test_an_output_in_which_an_input_cancels(shape):
    report = pg.check_gradients(lambda x, s: (1e6 * s * (x / s), x * s), noise(*shape), 0.3)
    assert report.ok, report


def test_a_caveat_names_its_output():
    report = pg.check_gradients(lambda x: (x, pg.exp(x)), [1, 100])
    assert "in float32 output 1 is inf at [1]" in str(report)


@pytest.mark.parametrize("f", [lambda x: (pg.argmax(x), x > 0), lambda x: (x, 1.0), lambda x: ()])
def test_outputs_that_cannot_be_checked(f):
    with pytest.raises(TypeError, match="must return a float Tensor"):
        pg.check_gradients(f, [1, 2])


def test_a_jacobian_has_the_rows_of_each_float_output():
    for side in pg.jacobians(lambda x, n: (x * x, pg.argmax(x), x[n]), [1, 2], np.int32(0)):
        assert_close(side[0], [[2, 0], [0, 4], [1, 0]], atol=1e-9)
        assert side[1] is None


@pytest.mark.parametrize("wrapped", [lambda f: f, pg.function])
def test_a_kernel_names_its_outputs_and_says_which_lists_are_ints(wrapped):
    right, wrong = (
        pg.Kernel(WRITTEN.replace("getDyMargin()", each)) for each in ("getDyMargin()", "0.0")
    )
    assert pg.check_gradients(wrapped(right), X, LABEL).ok
    assert pg.jacobians(wrapped(right), X, LABEL)[0][1] is None
    (line,) = str(pg.check_gradients(wrapped(wrong), X, LABEL)).splitlines()
    assert line.startswith("The gradient of input 0 through output Margin is wrong")


def test_several_outputs_share_the_runs_that_move_one_element():
    runs = []

    def f(x):
        runs.append(x)
        return pg.sin(x) * x[0], pg.sum(x * x), pg.exp(x[::-1])

    assert pg.check_gradients(f, np.linspace(0.1, 2, 20)).ok
    assert len(runs) < 2 * 4 * 20
