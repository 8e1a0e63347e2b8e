"""The report names the usual causes, and maps the errors."""

import numpy as np
import pytest

import playground as pg
from checker.functions import FUNCTIONS, op, spoiled
from support import noise

SIDES = pytest.mark.parametrize("side", [3, 40])


def cause(forward, backward, x):
    report = pg.check_gradients(op(forward, backward), x)
    found = report._inputs[0]
    assert found.status == "wrong"
    assert found.worst == report.failures[0]
    assert (found.cause or "") in str(report)
    return found.cause


@SIDES
@pytest.mark.parametrize("name", ["cube", "relu", "sum of squares", "matmul", "blur"])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rule, x, dy: rule(x, np.ones_like(dy)), "does not multiply by dy"),
        (lambda rule, x, dy: rule(x, dy) + 1, "A term of the rule is not multiplied by dy"),
        (lambda rule, x, dy: -rule(x, dy), "sign is flipped"),
        (lambda rule, x, dy: 0.5 * rule(x, dy), "constant factor: 0.5 times"),
        (lambda rule, x, dy: 1.001 * rule(x, dy), "constant factor: 1.001 times"),
        (lambda rule, x, dy: rule(x, dy).T, "result is transposed"),
        (lambda rule, x, dy: 0 * x, "zero everywhere"),
        (lambda rule, x, dy: x * np.nan, "not finite"),
    ],
)
def test_a_usual_cause_is_named(spoil, words, name, side):
    forward, backward = FUNCTIONS[name]
    assert words in cause(forward, lambda x, dy: spoil(backward, x, dy), noise(side, side))


@pytest.mark.parametrize("shape", [(2, 3), (20, 30)])
def test_a_transposed_result_that_is_not_square(shape):
    assert "transposed" in cause(
        np.square, lambda x, dy: (2 * x * dy).T.reshape(shape), noise(*shape)
    )


@SIDES
@pytest.mark.parametrize("name", ["matmul", "blur", "cumulative sum"])
def test_a_rule_that_runs_the_op_forward(name, side):
    forward, _ = FUNCTIONS[name]
    assert "needs to be transposed" in cause(forward, lambda x, dy: forward(dy), noise(side, side))


@SIDES
@pytest.mark.parametrize("name", ["cube", "sum of squares", "softmax", "blur"])
@pytest.mark.parametrize("factor", [-1, 2])
def test_no_cause_is_made_up_for_one_wrong_element(factor, name, side):
    forward, backward = FUNCTIONS[name]
    assert cause(forward, spoiled(backward, factor, (1, 2)), noise(side, side)) is None


@SIDES
@pytest.mark.parametrize(
    "function",
    [
        FUNCTIONS["exp"],
        (
            lambda x: x + np.pad(x, ((1, 0), (0, 1)))[:-1, 1:],
            lambda x, dy: dy + np.pad(dy, ((0, 1), (1, 0)))[1:, :-1],
        ),
    ],
    ids=["element-wise", "stencil"],
)
def test_the_error_map_shows_every_wrong_element(function, side):
    forward, backward = function
    x, wrong = noise(side, side), spoiled(backward, 1.5, (slice(None), -1))
    report = pg.check_gradients(op(forward, wrong), x)
    ones = np.ones(x.shape)
    expected = abs(wrong(x, ones) - backward(x, ones))
    np.testing.assert_allclose(report._inputs[0].errors, expected, rtol=1e-5)
    assert sorted(each.index for each in report.failures) == [(i, side - 1) for i in range(side)]
    assert expected[report.failures[0].index] == expected.max()


@pytest.mark.parametrize("name", ["matmul", "blur"])  # the blur wraps around, as no stencil does
def test_the_error_map_does_not_guess(name):
    forward, backward = FUNCTIONS[name]
    errors = (
        pg.check_gradients(op(forward, spoiled(backward, 2, (7, 8))), noise(40, 40))
        ._inputs[0]
        .errors
    )
    assert np.argwhere(errors > 0).tolist() == [[7, 8]]
    assert np.isnan(errors).any()


def test_each_input_has_its_own_verdict():
    f = pg.custom_grad(lambda a, b, c: (a + b + pg.sqrt(c), lambda dy: (dy, -dy, dy)))
    report = pg.check_gradients(lambda a, b, c: pg.concat([f(a, b, a), pg.sqrt(c)]), [1], [2], [-1])
    assert [each.status for each in report._inputs.values()] == ["wrong", "wrong", "unjudged"]
    assert [line.split(":")[0].split(".")[0] for line in str(report).splitlines()] == [
        "The gradient of input 0 is wrong at [0]",
        "The gradient of input 1 is wrong at [0]",
        "The gradient of input 2 could not be judged",
    ]


def test_a_small_entry_of_the_jacobian_is_not_hidden_by_a_large_one():
    def forward(x):
        return np.concatenate([x, 1e-5 * x])

    report = pg.check_gradients(op(forward, lambda x, dy: dy[:1] + 2e-5 * dy[1:]), [3])
    assert report.failures == ((0, (0,), 2e-5, pytest.approx(1e-5)),)
    assert "for output element [1] alone" in str(report)


def test_an_empty_output_is_not_called_right():
    assert "nothing was compared" in str(pg.check_gradients(lambda x: x[:0], [1.0, 2.0]))
