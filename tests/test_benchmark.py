"""The benchmark compares like with like. Nothing here is about time."""

import numpy as np
import pytest

from benchmarks.kernels import libraries, workloads
from benchmarks.kernels.results import Row, at_least, at_most
from benchmarks.kernels.timing import require_agreement


@pytest.mark.parametrize("name", workloads.SHAPES)
def test_a_workload_is_the_same_in_numpy(name):
    workload = workloads.make(name, (20, 40))
    runs = {each: libraries.load(each).forward(workload) for each in ("playground", "numpy")}
    require_agreement(runs, workload.outliers)


@pytest.mark.parametrize(
    "wrong", [[1.0, 2.0, 3.1], [1.0, 2.0, np.nan], [[1.0, 2.0, 3.0]], np.float32([1, 2, 3])]
)
def test_a_result_that_differs_is_refused(wrong):
    with pytest.raises(AssertionError, match="peer and ours disagree on result 0"):
        require_agreement({"ours": lambda: [[1.0, 2.0, 3.0]], "peer": lambda: [wrong]})


def test_a_ratio_is_held_to_its_side_of_the_target():
    assert Row("", {}, 2.9, at_least(3)).missed
    assert Row("", {}, 3.1, at_most(3)).missed
    assert not Row("", {}, 3.1, at_least(3)).missed
    assert not Row("", {}, None, at_least(3)).missed
