"""The benchmark compares like with like. Nothing here is about time."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import playground as pg
from benchmarks.kernels import hessians, libraries, measures, timing, workloads
from benchmarks.kernels.measures import Settings
from benchmarks.kernels.results import Row, at_least, at_most
from benchmarks.kernels.sections import BASIC, OBVIOUS, SCATTERS, SECTIONS, Measure
from benchmarks.kernels.timing import require_agreement
from benchmarks.kernels.workloads import RECIPES

TINY = Settings(peers=[], rounds=1, shrink=10**6, time_limit=60)


def small(name):
    """No two sizes are alike, so that axes in the wrong order are noticed."""
    sizes = RECIPES[name].sizes
    extents = (20, 40) if len(sizes) <= 2 else (4, 2, 7, 5, 6)
    return workloads.make(name, dict(zip(sizes, extents, strict=False)))


@pytest.mark.parametrize("name", [*BASIC, "matmul"])
def test_a_workload_is_the_same_in_numpy(name):
    workload = small(name)
    runs = {each: libraries.load(each).forward(workload) for each in ("playground", "numpy")}
    require_agreement(runs, workload.outliers)


@pytest.mark.parametrize(
    ("name", "peer"),
    [*product(OBVIOUS, libraries.DERIVE_GRADIENTS), *product(SCATTERS, ["torch"])],
)
@pytest.mark.sweep
def test_a_workload_and_its_gradients_are_the_same_in_a_peer(name, peer):
    pytest.importorskip(peer)
    workload = small(name)
    runs = {each: libraries.load(each).with_gradients(workload) for each in ("playground", peer)}
    require_agreement(runs, workload.outliers)


def test_a_hessian_vector_product_is_the_slope_of_the_gradients():
    workload, step = small("rms_norm"), 1e-6
    pairs = list(
        zip((*workload.inputs, workload.dy), hessians.directions(workload, True), strict=True)
    )

    def gradients(by):
        *inputs, dy = (x + by * v.astype(np.float64) for x, v in pairs)
        return pg.grad(pg.gallery.load("rms_norm"), (0, 1))(*inputs, dy=dy)

    slopes = [
        (a - b).numpy() / (2 * step) for a, b in zip(gradients(step), gradients(-step), strict=True)
    ]
    product = hessians.hessian_times_vector(workload, True)
    require_agreement({"ours": product, "differences": lambda: list(map(np.float32, slopes))})


@pytest.mark.parametrize(
    ("name", "size", "factor"),
    [("matmul", "K", 10), ("attention", "T", 80 * 81 / (8 * 9)), ("scatter_add", "K", 88 / 16)],
)
def test_growth_is_held_to_the_count_of_operations(monkeypatch, name, size, factor):
    monkeypatch.setattr(timing, "medians", lambda *_: {"base": 2.0, "tenfold": 60.0})
    assert measures.growth(TINY, name, "forward", size, {}).ratio == pytest.approx(30 / factor)


def test_a_kernel_that_passes_the_time_limit_is_a_miss(monkeypatch):
    endless = pg.Kernel(
        "void main() { float x = getXAtOutCoords(); while (x < 1e9) x = sin(x); setOutput(x); }"
    )
    monkeypatch.setattr(libraries.load("playground"), "kernel", lambda _: endless)
    row = Measure("gelu", None, measures.speed_up, ["forward", []]).row(
        replace(TINY, time_limit=0.05)
    )
    assert row.missed
    assert "MISSED: a kernel passed the time limit" in row.line(["playground"], 1)


def test_a_mean_that_lacks_a_workload_is_a_miss():
    rows = [Row(name, {}, 2.0, at_least(0.4)) for name in OBVIOUS]
    assert not SECTIONS["obvious"].mean(rows)[0].missed
    assert SECTIONS["obvious"].mean([*rows[1:], Row(OBVIOUS[0], failure="too slow")])[0].missed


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
