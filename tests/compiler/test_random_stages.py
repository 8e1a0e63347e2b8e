"""Split and scheduled kernels, against the same kernels unsplit and against the interpreter."""

import math
import os
from dataclasses import replace

import hypothesis
import numpy as np
import pytest

import playground as pg
from compiler.oracle import recorded_gradients
from compiler.random_stages import any_case
from compiler.splitting import EAGER, UNSPLIT, planned
from compiler.test_random_kernels import finite_differences, for_random_kernels, outcome
from playground.compiler import options
from playground.compiler.options import Options, Target
from support import module_of, noise

pytestmark = pytest.mark.filterwarnings("ignore:The recursion limit will not be reset")
LARGE_SHARE = float(os.environ.get("RANDOM_LARGE", "0.25"))
TARGETS = [None, None, Target((3, 8), True), Target((2, 4), True), Target(None, False)]


@for_random_kernels
def test_reductions_scans_and_scatters(chance):
    is_large, dtype = chance.random() < LARGE_SHARE, chance.choice([np.float32, np.float64])
    signature, source, policy, shapes = any_case(chance, is_large=is_large)
    inputs = [noise(*each, dtype=dtype, seed=seed) for seed, each in enumerate(shapes)]
    if chance.random() < 0.15:
        chance.choice(inputs).flat[-1] = chance.choice([0.0, math.inf, math.nan])
    changes = {"target": chance.choice(TARGETS), "most_held": chance.choice([2**23, 10])}
    usual = Options(least_work_to_split=0, least_gain=0, verifies=True)
    chosen = replace(usual if is_large and chance.random() < 0.5 else EAGER, **changes)
    hypothesis.note(f"{signature}, {policy}, {shapes}, {dtype}, {chosen}\n{source}")

    kernel = pg.Kernel(source, signature, out_of_bounds=policy)
    with options.using(UNSPLIT):
        if planned(kernel, inputs).work > 3e9:
            return hypothesis.event("too slow unsplit")
        expected = outcome(lambda: kernel(*inputs))
    if expected.dtype.kind == "U":  # an error, which must be the same to the letter
        with options.using(chosen):
            kernel = pg.Kernel(source, signature, out_of_bounds=policy)
            assert outcome(lambda: kernel(*inputs)) == expected
        return hypothesis.event("out of range")
    with options.using(UNSPLIT):
        dy = noise(*expected.shape, dtype=dtype, seed=5) * (noise(*expected.shape, seed=6) < 1)
        every = tuple(range(len(inputs)))
        wanted = chance.choice([every, every, every[1:2], every[::2]])
        unsplit = pg.grad(kernel, wanted)(*inputs, dy=dy)
    with options.using(chosen):
        kernel = pg.Kernel(source, signature, out_of_bounds=policy)
        np.testing.assert_array_equal(kernel(*inputs), expected)
        gradients = [each.numpy() for each in pg.grad(kernel, wanted)(*inputs, dy=dy)]
        plan = planned(kernel, inputs)
        for kind in set(plan.kinds):
            hypothesis.event(f"{kind}, {'large' if is_large else 'small'}")
        if not all(np.isfinite(each).all() for each in inputs):
            for got, reference in zip(gradients, unsplit, strict=True):
                assert np.isfinite(got[np.isfinite(reference)]).all()
            return None
        for got, reference in zip(gradients, map(np.asarray, unsplit), strict=True):
            rounding = 2**13 * np.finfo(dtype).eps * (1 + np.abs(reference).max())
            np.testing.assert_allclose(got, reference, rtol=0, atol=rounding)
        if dtype == np.float64 and wanted == every:
            assert_both_oracles_agree(
                kernel, inputs, dy, gradients, not (is_large or "..." in signature)
            )
    return None


def assert_both_oracles_agree(kernel, inputs, dy, gradients, is_small):
    if is_small:
        module, interpreted = module_of(kernel, *inputs)
        np.testing.assert_allclose(kernel(*inputs), interpreted(module), rtol=1e-9, atol=1e-9)
        recorded = recorded_gradients(module, inputs, {"u": [0.75]}, dy)
        for got, (expected, size) in zip(gradients, recorded, strict=True):
            assert np.all(np.abs(got - expected) <= 1e-8 * (1 + size))
    directions = [noise(*x.shape, dtype=np.float64, seed=7 + n) for n, x in enumerate(inputs)]
    slopes, is_smooth = finite_differences(kernel, inputs, directions)
    if is_smooth.all() and all(each.all() for each in inputs):
        along = sum(np.vdot(g, v) for g, v in zip(gradients, directions, strict=True))
        assert abs(along - np.vdot(dy, slopes)) <= 1e-4 * (1 + np.abs(dy * slopes).sum())
