"""Each schedule of a block fires, and gives the bits that the CPU does without stages."""

import os
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.random_stages import any_case
from compiler.splitting import EAGER, UNSPLIT, inputs_of, planned
from cuda.both import assert_close, on_gpu, outcome, value_and_gradients
from playground.compiler import options
from playground.compiler.codegen.cuda import launching
from playground.compiler.codegen.cuda.codegen import generate
from playground.compiler.ir import walk
from playground.compiler.ir.interpreter import interpret
from playground.compiler.options import Target
from playground.kernel import cache
from support import noise

COUNT = int(os.environ.get("RANDOM_KERNELS", "4"))
SORTED = ["sort", "block scan", "sort", "scatter"]


def summing(signature, loop, start="0.0", result="s"):
    """The output's coordinates are `i` and `j`."""
    rank = len(signature.split("->")[1].replace("[]", "").split())
    at = ["", "int i = getOutputCoords();", "ivec2 at = getOutputCoords(); int i = at.x, j = at.y;"]
    body = f"{at[rank]} float s = {start}; {loop} setOutput({result});"
    return f"#pragma signature {signature}\nvoid main() {{ {body} }}"


ALONG = "for (int c = 0; c < C; c++)"
OVER_K = "for (int k = 0; k < K; k++)"
PRODUCT, TERM = "A[M, K], B[K, N] -> [M, N]", "getA(i, k) * getB(k, j)"
BINS, IN_BIN = "V[N], Key[N] -> [50]", "int(getKey(n) * 9.0) == i"
# By name: the source, sizes, and the kinds of its launches.
CASES = {
    "rows, and what follows their sums": (
        summing("X[R, C] -> [R]", f"{ALONG} s += getX(i, c);", "getX(i, 0)", "s / 3.0"),
        {"R": 37, "C": 391},
        ["block reduce", "map"],
    ),
    "several rounds, of three terms a trip": (
        summing("X[C] -> []", f"{ALONG} s = s + getX(c) - 0.1 + abs(getX(c));"),
        {"C": 6001},
        ["block reduce"],
    ),
    "a few columns": (
        summing("X[C, N] -> [N]", f"{ALONG} s += getX(c, i);"),
        {"C": 700, "N": 45},
        ["block reduce"],
    ),
    "a triangle": (
        summing("X[C, C] -> [C]", "for (int c = 0; c < i; c++) s += getX(i, c);"),
        {"C": 140},
        ["block reduce"],
    ),
    "some of the terms, which must be counted in order": (
        summing("X[R, C] -> [R]", f"{ALONG} if (getX(i, c) > -1.0) s += getX(i, c);"),
        {"R": 3, "C": 400},
        ["reduce"],
    ),
    "the least of some": (
        summing("X[R, C] -> [R]", f"{ALONG} if (c != i && getX(i, c) < s) s = getX(i, c);", "-2.0"),
        {"R": 37, "C": 300},
        ["block reduce"],
    ),
    "a cumulative sum": (
        summing("X[R, C] -> [R, C]", "for (int c = 0; c <= j; c++) s += getX(i, c);"),
        {"R": 35, "C": 300},
        ["block scan"],
    ),
    "a running maximum up the columns": (
        summing("X[C, N] -> [C, N]", "for (int c = C - 1; c > i; c--) s = max(s, getX(c, j));"),
        {"C": 600, "N": 33},
        ["block scan"],
    ),
    "a recurrence": (
        summing("X[R, C] -> [R, C]", "for (int c = 0; c <= j; c++) s = 0.5 * s + getX(i, c);"),
        {"R": 3, "C": 50},
        ["scan"],
    ),
    "a matrix product": (
        summing(PRODUCT, f"{OVER_K} s += {TERM};"),
        {"M": 37, "K": 300, "N": 70},
        ["tiled reduce"],
    ),
    "distances over some of the terms": (
        summing(PRODUCT, f"{OVER_K} if (getA(i, k) < 1.0) s += abs(getA(i, k) - getB(k, j));"),
        {"M": 70, "K": 200, "N": 5},
        ["tiled reduce"],
    ),
    "a histogram": (
        summing(BINS, f"for (int n = 0; n < N; n++) if ({IN_BIN}) s += getV(n);"),
        {"N": 5000},
        SORTED,
    ),
    "a histogram that adds zeros": (
        summing(BINS, f"for (int n = 0; n < N; n++) s += {IN_BIN} ? getV(n) : 0.0;"),
        {"N": 1000},
        SORTED,
    ),
}


def on_the_cpu(kernel, inputs):
    with options.using(UNSPLIT):
        return outcome(lambda: kernel(*inputs))


def in_blocks(kernel, inputs, chosen=EAGER):
    with options.using(chosen):
        return outcome(lambda: kernel(*on_gpu(*inputs)))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.usefixtures("cupy")
def test_a_schedule_fires_and_keeps_the_bits(name):
    source, sizes, kinds = CASES[name]
    kernel, inputs = pg.Kernel(source), inputs_of(source, sizes)
    with options.using(EAGER):
        assert planned(kernel, inputs, device="cuda").kinds == kinds
    np.testing.assert_array_equal(in_blocks(kernel, inputs), on_the_cpu(kernel, inputs))


@pytest.mark.parametrize("name", ["a matrix product", "a cumulative sum"])
@pytest.mark.usefixtures("cupy")
def test_gradients_have_the_schedule_too(name):
    source, sizes, (kind,) = CASES[name]
    kernel, inputs = pg.Kernel(source), [each.astype(float) for each in inputs_of(source, sizes)]
    with options.using(UNSPLIT):
        expected = value_and_gradients(kernel, inputs, "cpu", {})
    with options.using(EAGER):
        kernel, names = pg.Kernel(source), kernel._definition.signature.inputs
        assert planned(kernel, inputs, names, "cuda").kinds.count(kind) == len(inputs)
        actual = value_and_gradients(kernel, inputs, "cuda", {})
    for pair in zip(actual, expected, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("seed", range(COUNT))
@pytest.mark.usefixtures("cupy")
def test_random_stages(seed):
    chance = random.Random(seed)
    signature, source, policy, shapes = any_case(chance, scale=8)
    # CUDA's own functions have other bits.
    source = "float f(float x) { return x / (1.0 + x * x); }\n" + re.sub(
        r"\b(exp|sin|cos|tanh)\(", "f(", source
    )
    dtype = chance.choice([np.float32, np.float64])
    inputs = [noise(*each, dtype=dtype, seed=at) for at, each in enumerate(shapes)]
    chosen = replace(EAGER, target=chance.choice([None, Target(tile=(2, 3), block=16)]))
    kernel = pg.Kernel(source, signature, out_of_bounds=policy)
    np.testing.assert_array_equal(in_blocks(kernel, inputs, chosen), on_the_cpu(kernel, inputs))


def only_module(name, sizes, target=None):
    source = CASES[name][0]
    kernel, inputs = pg.Kernel(source), inputs_of(source, sizes)
    unit = kernel._definition.forward(kernel._bind(inputs, {}).bound)
    with options.using(replace(EAGER, target=target)):
        (launch,) = cache.planned(unit, (), (), inputs[0].dtype, "cuda").launches
    assert walk.has_barrier(launch.module.main)
    return launch.module, inputs, on_the_cpu(kernel, inputs)


def test_the_interpreter_runs_a_block():
    sizes, target = {"M": 5, "K": 3, "N": 6}, Target(tile=(2, 2), block=4)
    module, inputs, expected = only_module("a matrix product", sizes, target)
    np.testing.assert_array_equal(interpret(module, inputs, {}, np.float32), expected)


def test_a_threads_tile_stays_in_registers(nvrtc):
    module, *_ = only_module("a matrix product", {"M": 100, "K": 300, "N": 100})
    ptx = nvrtc.compiled_to_ptx(generate(module, np.dtype("f")).plan.source, launching.OPTIONS)
    assert "ld.shared" in ptx
    assert ".local" not in ptx


def test_blocks_stride_over_the_output(cupy, monkeypatch):
    monkeypatch.setattr(launching, "_MOST_GUARDED_THREADS", 256)
    module, inputs, expected = only_module("a matrix product", {"M": 70, "K": 200, "N": 130})
    launcher = launching.Launcher(generate(module, np.dtype("f")).plan)
    np.testing.assert_array_equal(cupy.asnumpy(launcher.run(inputs, {}, ())[0]), expected)


@pytest.mark.usefixtures("cupy")
def test_a_blocks_threads_stop_together():
    module, inputs, _ = only_module("a matrix product", {"M": 32, "K": 100_000, "N": 64})
    launcher = launching.Launcher(generate(module, np.dtype("f")).plan)
    with pytest.raises(launching.StoppedError):
        launcher.run(inputs, {}, (), should_stop=lambda: True)


def test_the_shim_notices_a_missing_barrier(shim):
    module, inputs, expected = only_module("a matrix product", {"M": 9, "K": 40, "N": 70})
    plan = generate(module, np.dtype("f")).plan
    *parts, last = plan.source.split("__syncthreads();")
    assert len(parts) == 3  # the last is for a block that goes on to another tile
    for at in (1, 2):
        source = "".join(
            ["__syncthreads();".join(each) for each in (parts[:at], [*parts[at:], last])]
        )
        (output,) = launching.Launcher(plan._replace(source=source)).run(inputs, {}, ())
        assert not np.array_equal(shim.asnumpy(output), expected)
