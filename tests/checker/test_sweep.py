"""A slice of sweep.py: every function meets two kinds of input, one small and one large."""

import itertools

import pytest

from checker.functions import FUNCTIONS, INPUTS
from checker.sweep import outcomes

# In these a wrong element can be on a tie, or beneath rounding. Right rules must still pass.
MAY_HIDE = {
    "row max",
    "median filter",
    "sum of squares in float32",
    "softmax in float32",
    "matmul in float32",
}
KINDS = itertools.cycle(name for name in INPUTS if name != "all scales")
CASES = [
    (name, "uniform" if name == "blurred log" else next(KINDS), side)  # or all would be NaN
    for side in (3, 24)
    for name in FUNCTIONS
]


@pytest.mark.parametrize(("name", "values", "side"), CASES)
@pytest.mark.sweep
def test_right_rules_pass_and_wrong_ones_fail(name, values, side):
    found = dict(outcomes(name, values, side, seed=0))
    assert found.pop("right").startswith("passed")
    if name in MAY_HIDE:
        found.pop("one element off", None)
    assert set(found.values()) <= {"found"}
