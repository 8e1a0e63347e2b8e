"""Jumps and waves that are finer than the checker's usual steps."""

import numpy as np
import pytest

import playground as pg
from checker.functions import FUNCTIONS, op, sample, spoiled
from support import elementwise

SIXTEEN = np.linspace(0, 100, 16, dtype=np.float32)
MANY = 10 * sample("uniform", (200,))
TEETH = {
    "hash": (
        lambda x: np.sin(x * 78.233) * 43758.5453 % 1,
        lambda x: np.cos(x * 78.233) * 78.233 * 43758.5453,
    ),
    "chirp": (lambda x: x * x * 12345.678 % 1, lambda x: 2 * x * 12345.678),
    "sawtooth": (lambda x: x * 1e8 % 1, lambda x: 1e8),
    "triangles": (lambda x: abs(x * 1e6 % 1 - 0.5), lambda x: 1e6 * np.sign(x * 1e6 % 1 - 0.5)),
    "waves": (lambda x: np.sin(x * 1e7), lambda x: 1e7 * np.cos(x * 1e7)),
    "teeth on a slope": (lambda x: x + x % 1e-6, lambda x: 2),
}
UNRESOLVED = {
    "stairs": (lambda x: np.floor(x * 1e6), lambda x: 0),
    "on every stair's edge": (lambda x: np.floor(x * 2**24), lambda x: 0),
    "quantiser": (lambda x: np.round(x * 1e9) / 1e9, lambda x: 0),
    "ripples": (lambda x: x + np.sin(x * 1e9) / 1e9, lambda x: 1 + np.cos(x * 1e9)),
    "teeth as fine as float64": (lambda x: x * 1e13 % 1, lambda x: 1e13),
}
INPUTS = pytest.mark.parametrize("x", [SIXTEEN, MANY], ids=["small", "large"])


def test_the_derived_gradient_of_a_hash_passes():
    report = pg.check_gradients(elementwise("fract(sin(x * 78.233) * 43758.5453)"), SIXTEEN)
    assert report.ok, report


@INPUTS
@pytest.mark.parametrize(("f", "slope"), TEETH.values(), ids=TEETH)
def test_a_right_rule_passes_and_a_wrong_one_fails(f, slope, x):
    def rule(x, dy):
        return dy * slope(x)

    assert pg.check_gradients(op(f, rule), x).ok
    assert pg.check_gradients(op(f, spoiled(rule, 2)), x).failures


@INPUTS
@pytest.mark.parametrize(("f", "slope"), UNRESOLVED.values(), ids=UNRESOLVED)
def test_what_cannot_be_resolved_is_not_called_wrong(f, slope, x):
    assert not pg.check_gradients(op(f, lambda x, dy: dy * slope(x)), x).failures


@INPUTS
def test_a_hash_behind_a_sum_is_not_called_wrong(x):
    f, slope = TEETH["hash"]
    assert not pg.check_gradients(op(lambda x: f(x).sum(), lambda x, dy: dy * slope(x)), x).failures


@pytest.mark.parametrize("shape", [(3, 3), (24, 24)], ids=str)
@pytest.mark.parametrize(
    "f",
    [
        *(FUNCTIONS[f"{name} in float32"][0] for name in ("relu", "tanh", "matmul")),
        lambda x: np.maximum(x, 0) + 1e6 - 1e6,
        lambda x: 1e9 * (1 - np.cos(x / 1e3)),
    ],
)
def test_the_stairs_that_rounding_makes_do_not_pass_a_zero_gradient(f, shape):
    assert not pg.check_gradients(op(f, lambda x, dy: 0), sample("normal", shape)).ok


@INPUTS
def test_a_wrong_rule_is_found_through_coarse_rounding(x):
    f = op(lambda x: x * x + 1e6 - 1e6, lambda x, dy: dy * 2.002 * x)
    assert pg.check_gradients(f, x).failures


def test_a_hash_in_some_elements_does_not_excuse_the_others():
    (f, slope), is_plain = TEETH["hash"], np.arange(16) == 5
    mixed = op(
        lambda x: np.where(is_plain, x * x, f(x)),
        lambda x, dy: dy * np.where(is_plain, x, slope(x)),
    )
    assert [each.index for each in pg.check_gradients(mixed, SIXTEEN).failures] == [(5,)]
