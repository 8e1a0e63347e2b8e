"""Transposed windows, and the layouts that use them, against scalar code."""

import math
import os
import random
import sys
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler import random_accesses
from compiler.splitting import KERNELS
from compiler.tuning import PLAIN, TUNED, fenced, scratch_full_of_nan
from playground.compiler import options
from playground.compiler.runtime import cpu
from playground.compiler.runtime.cpu import allocation
from playground.kernel import cache
from support import noise

COUNT = int(os.environ.get("RANDOM_KERNELS", "20"))  # of each kind
SEED = int(os.environ.get("RANDOM_SEED", "0"))


def outcome(executable, inputs, batch):
    try:
        return executable.run(inputs, {"n": (40,)}, batch).tobytes()
    except pg.OutOfBoundsError as error:
        return str(error)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("number", range(COUNT))
@pytest.mark.parametrize("kind", ["row_loops", "maps", "scans"])
def test_the_bits_are_the_same_and_no_buffer_is_overrun(kind, number, monkeypatch):
    chance = random.Random(f"{SEED} {kind} {number}")
    signature, body, shapes = getattr(random_accesses, kind)(chance)
    policy = chance.choice(["zero", "zero", "clamp", "raise"])
    kernel = pg.Kernel(
        f"uniform int n = 40; void main() {{ {body} }}", signature, out_of_bounds=policy
    )
    dtype, at_end = np.dtype(chance.choice(["f4", "f4", "f8"])), chance.random() < 0.5
    monkeypatch.setattr(allocation, "empty", lambda shape, dtype: fenced(shape, dtype, at_end))
    monkeypatch.setattr(allocation, "scratch", scratch_full_of_nan)
    inputs = [allocation.empty(each, dtype) for each in shapes]
    for seed, each in enumerate(inputs):
        each[...] = noise(*each.shape, seed=seed)
    bound = kernel._bind(inputs, {}).bound
    unit = kernel._definition.forward(bound)
    with options.using(PLAIN):
        scalar = cpu.BackEnd(dtype).executable(replace(cache.prepared(unit), lanes=1), False)
        expected = outcome(scalar, inputs, bound.batch)
    chosen = replace(
        chance.choice([PLAIN, TUNED, TUNED]),
        most_work_unoptimised=chance.choice([0, math.inf]),
        least_work_to_split=0 if kind == "scans" else math.inf,
        least_gain=0,
    )
    with options.using(chosen):
        got = outcome(cache.output(unit, bound.batch, dtype, "cpu"), inputs, bound.batch)
    assert got == expected, f"{signature}, {shapes}, {policy}\n{body}"


@pytest.mark.parametrize(
    ("signature", "body", "shape", "routines"),
    [
        (
            "X[R, C] -> [R]",
            "float s = 0.0; for (int c = 0; c < C; c++) s += getX(getOutputCoords(), c);",
            (70, 300),
            {"fill"},
        ),
        (
            "X[R, C] -> [C, R]",
            "float s = getX(getOutputCoords().y, getOutputCoords().x);",
            (70, 300),
            {"fill", "flush"},
        ),
        (
            "X[R, C] -> [R, C]",
            "float s = getXAtOutCoords() / getX(0, getOutputCoords().y);",
            (700, 7),
            {"fill", "flush"},
        ),
    ],
    ids=["a row's sum", "a transpose", "short rows"],
)
def test_strided_accesses_go_through_windows(signature, body, shape, routines):
    kernel = pg.Kernel(f"void main() {{ {body} setOutput(s); }}", signature)
    with options.using(TUNED):
        code = kernel.emit("llvm", noise(*shape))
    assert "gather" not in code
    assert any(f"@{each}." in code for each in routines)


def test_two_neighbours_at_a_computed_place_are_gathered():
    with options.using(TUNED):
        code = pg.gallery.load("bilinear_warp").emit("llvm", noise(64, 64), noise(64, 64, 2))
    assert code.count("call void @fill.") == 1  # the flow's, and not the image's


def test_a_scan_along_rows_has_a_row_in_each_lane():
    source, _, _ = KERNELS["cumulative sum"]
    kernel, x = pg.Kernel(source), noise(32, 300)
    unit = kernel._definition.forward(kernel._bind([x], {}).bound)
    with options.using(replace(TUNED, least_work_to_split=0)):
        (launch,) = cache.planned(unit, (), (), x.dtype, "cpu").launches
        code = cpu.emit(launch.module, x.dtype, (), assembly=False)
    assert "@fill." in code
    assert "@flush." in code


def test_a_small_run_with_a_loop_has_windows_too():
    source = (
        "void main() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c); setOutput(s); }"
    )
    assert "@fill." in pg.Kernel(source, "X[..., C] -> [...]").emit("llvm", noise(5, 20))
