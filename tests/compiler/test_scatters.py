"""Scatter sections on the CPU: one order of additions, whatever runs them."""

import os
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.random_scatters import random_scatter
from compiler.section_trials import assert_as_interpreted, assert_gradients_are_slopes, interpreted
from compiler.splitting import EAGER
from compiler.tuning import TUNED, tuning
from playground.compiler import options
from playground.compiler.runtime.cpu import allocation, pool
from playground.kernel.parts import gradient_parts
from support import noise

COUNT, SEED = int(os.environ.get("RANDOM_KERNELS", "20")), int(os.environ.get("RANDOM_SEED", "0"))
BINS = """#pragma signature int At[..., N], {0} V[..., N] -> {0} Total[..., K]
#pragma output Total over [N]
void main() {{ int n = getOutputCoords(), at = getAt(n); {1} }}"""
ADD = "addOutput(at, getV(n));"


def binning(body=ADD, type_="", **named):
    return pg.Kernel(BINS.format(type_, body), **named)


def in_order(at, values, bins):
    totals = np.zeros(bins)
    np.add.at(totals, at.ravel(), values.ravel().astype(np.float64))
    return totals.astype(values.dtype)


@pytest.mark.parametrize("seed", range(SEED, SEED + COUNT))
@pytest.mark.sweep
def test_a_random_scatter(seed):
    case = random_scatter(seed)
    inputs = case.inputs(np.float64 if seed % 3 else np.float32)
    expected = interpreted(pg.Kernel(case.source), inputs)
    with tuning(interior=seed % 2, optimise=False):
        plain = assert_as_interpreted(pg.Kernel(case.source), inputs, expected)
    with options.using(EAGER):
        split = assert_as_interpreted(pg.Kernel(case.source), inputs, expected)
    if plain:
        np.testing.assert_array_equal(plain[0], split[0])
        if "sin(" not in case.source:
            np.testing.assert_array_equal(plain[0], expected[0])
        if not case.is_int:
            with options.using(EAGER if seed % 2 else options.Options()):
                assert_gradients_are_slopes(pg.Kernel(case.source), inputs)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("trips", [1, 3, 3000])  # with no log, with one, and with too many for one
def test_points_add_in_order_for_any_threads_and_batch(monkeypatch, threads, trips):
    monkeypatch.setattr(pool, "thread_count", lambda: threads)
    kernel = binning(f"for (int t = 0; t < {trips}; t++) addOutput((at + t) % K, getV(n));")
    at = np.random.default_rng(0).integers(5, size=(3, 150))
    values = noise(3, 150, dtype=np.float64)
    every = (at[..., None] + np.arange(trips)) % 5, np.repeat(values, trips, axis=-1)
    expected = [in_order(*item, 5) for item in zip(*every, strict=True)]
    with options.using(replace(TUNED, least_work_to_split=np.inf)):
        np.testing.assert_array_equal(kernel(at, values, K=5), expected)
        np.testing.assert_array_equal(kernel(at[1], values[1], K=5), expected[1])


@pytest.mark.parametrize("body", [ADD, "addOutput(0, getV(n));"])
def test_a_million_terms_into_one_element_do_not_drift(body):
    values = np.full(10**6, 0.1, np.float32)
    total = binning(body)(np.zeros(10**6, np.int32), values, K=1)
    assert total.item() == np.float32(10**6 * float(values[0]))


@pytest.mark.parametrize("body", [ADD, "addOutput(0, getV(n));"])
def test_ints_wrap_and_keep_every_bit(body):
    values = np.random.default_rng(0).integers(-(2**31), 2**31, 5000, np.int32)
    with tuning(interior=True, optimise=False):
        total = binning(body, "int")(np.zeros(5000, np.int32), values, K=2).numpy()
    np.testing.assert_array_equal(total, np.int32([values.sum(dtype=np.int32), 0]), strict=True)


@pytest.mark.parametrize(("policy", "expected"), [("zero", [0, 2, 0]), ("clamp", [1, 2, 4])])
def test_an_index_out_of_range_follows_the_policy(policy, expected):
    kernel, at = binning(out_of_bounds=policy), [-1, 1, 3]
    assert kernel(at, [1, 2, 4], K=3).numpy().tolist() == expected
    gradient = pg.grad(lambda v: kernel(at, v, K=3) * pg.tensor([1.0, 2, 3]))([1.0, 2, 4])
    assert gradient.numpy().tolist() == ([1, 2, 3] if policy == "clamp" else [0, 2, 0])


def test_an_error_names_the_call_the_output_and_the_first_point():
    at = np.zeros((2, 900), np.int32)
    at[1, 700], at[1, 650] = 8, -2
    with pytest.raises(pg.OutOfBoundsError) as caught, tuning(interior=True, optimise=False):
        binning()(at, noise(2, 900), K=3)
    assert (
        "addOutput adds to Total[-2], outside Total's shape (3,) (first at point [1, 650] of the "
        "domain); guard the call"
    ) in str(caught.value)


def test_no_points_give_zeros_and_no_elements_an_error():
    assert binning()(np.int32([]), np.float32([]), K=2).numpy().tolist() == [0, 0]
    assert binning(out_of_bounds="zero")([0], [1.0], K=0).shape == (0,)
    with pytest.raises(pg.OutOfBoundsError, match="outside Total's shape"):
        binning(out_of_bounds="clamp")([0], [1.0], K=0)


def test_a_long_loop_before_the_additions_is_a_stage_for_all_threads():
    loop = "float s = 0.0; for (int m = 0; m < N; m++) s += abs(getV(m) - getV(n));"
    plan = binning(f"{loop} addOutput(at, s);").emit("plan", [0] * 4000, noise(4000), K=3)
    kinds = [line.split()[:2] for line in plan.split("\n\n")[0].splitlines()[2:]]
    assert kinds[-2:] == [["s", "reduce"], ["Total", "scatter"]]


def test_a_gradient_is_one_pass_that_reads_no_dy_of_ones():
    cases = [
        (binning(), [np.zeros(99, np.int32), noise(99)], {"K": 9}, "gather"),
        (pg.gallery.load("splat"), [noise(99, 2), noise(99)], {"H": 9, "W": 9}, "adjoint"),
    ]
    for kernel, inputs, sizes, kind in cases:
        floats = [
            name for name, x in zip(kernel.inputs, inputs, strict=True) if x.dtype.kind == "f"
        ]
        (part,) = gradient_parts(kernel._bind(inputs, sizes).launch, floats)
        (launch,) = part.unsplit().launches
        assert launch.kind == kind
        assert "Dy" not in launch.reads


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_output_starts_at_zero_and_outlives_the_next_run(dtype):
    kernel, at, values = binning(), np.int32([7, 2**19, 7]), noise(3, dtype=dtype)
    first, second = (kernel(at + n, values, K=2**20) for n in range(2))
    np.testing.assert_array_equal(first, in_order(at, values, 2**20))
    np.testing.assert_array_equal(second, in_order(at + 1, values, 2**20))


@pytest.mark.skipif(not allocation._CAN_REUSE, reason="this system cannot take memory back")
def test_a_repeated_scatter_with_its_gradient_maps_no_fresh_memory(monkeypatch):
    kernel, at, values = binning(), pg.zeros(10**6, dtype=np.int32), pg.ones(10**6)
    step = pg.value_and_grad(lambda v: kernel(at, v, K=2**20))
    for _ in range(2):
        step(values)
    monkeypatch.delattr(allocation, "_mapped")
    assert step(values)[0][0].item() == 10**6
