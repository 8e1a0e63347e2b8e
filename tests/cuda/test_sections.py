"""Scatter sections, ints and several outputs."""

import os
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.int_twins import assert_twins_agree
from compiler.random_outputs import random_outputs
from compiler.random_scatters import random_scatter
from compiler.section_trials import assert_as_interpreted, assert_gradients_are_slopes, interpreted
from compiler.splitting import EAGER
from compiler.test_scatters import binning
from cuda.both import on_gpu
from playground.compiler import options

COUNT, SEED = int(os.environ.get("RANDOM_KERNELS", "3")), int(os.environ.get("RANDOM_SEED", "0"))
pytestmark = pytest.mark.usefixtures("cupy")


@pytest.mark.parametrize("seed", range(SEED, SEED + COUNT))
def test_a_random_scatter(seed):
    case = random_scatter(seed)
    kernel, inputs = pg.Kernel(case.source), case.inputs(np.float64)
    with options.using(EAGER if seed % 2 else options.Options()):
        found = assert_as_interpreted(kernel, inputs, interpreted(kernel, inputs), "cuda")
        if found and not case.is_int:
            assert_gradients_are_slopes(kernel, inputs, device="cuda")


@pytest.mark.parametrize("seed", range(SEED, SEED + COUNT - 1))
def test_random_sections(seed):
    case = random_outputs(seed)
    kernel, inputs = pg.Kernel(case.source), case.inputs(np.float64)
    with options.using(replace(EAGER, slices=(2,) if seed % 2 else None)):
        if assert_as_interpreted(kernel, inputs, interpreted(kernel, inputs), "cuda"):
            assert_gradients_are_slopes(kernel, inputs, device="cuda")


def test_ints_wrap_and_floats_do_not_drift():
    at = np.zeros(30_000, np.int32)
    ints = np.random.default_rng(0).integers(-(2**31), 2**31, at.size, np.int32)
    total = binning(type_="int")(*on_gpu(at, ints), K=1)
    assert (total.dtype, total.item()) == (np.int32, ints.sum(dtype=np.int32))
    floats = np.full(at.size, 0.1, np.float32)
    assert binning()(*on_gpu(at, floats), K=1).item() == np.float32(at.size * float(floats[0]))


@pytest.mark.parametrize("seed", range(COUNT // 3))
@pytest.mark.parametrize("kind", ["row_loops", "scans"])
def test_ints_are_read_and_written_whole(kind, seed):
    assert_twins_agree(kind, seed, "cuda")
