"""Each hazard, and its innocent lookalikes, in the interpreter and in compiled code."""

import functools
import os
import random

import numpy as np
import pytest

import playground as pg
from cuda_c.interpreting import Interpreted, geometry_of, named
from cuda_c.kernels import CASES
from playground.compiler import limits
from playground.compiler.passes.hazards.screening import Screener
from playground.compiler.passes.hazards.shadow import Shadow, scope_of
from playground.compiler.runtime.cpu.checked_grid import CheckedGrid
from playground.compiler.runtime.cpu.grid import GridExecutable

PROGRAMS = int(os.environ.get("RANDOM_PROGRAMS", 60))
either_way = pytest.mark.parametrize("way", [Interpreted, pg.RawKernel], ids=["oracle", "cpu"])


def source(*lines):
    """Its first line is line 2."""
    start = "__global__ void k(float* y, float* x) { __shared__ float s[64]; int t = threadIdx.x;"
    return "\n".join([start, *lines, "}"])


def arrays():
    return np.zeros(130, np.float32), np.arange(1, 131, dtype=np.float32)


# The lines, the number of blocks, and the words. Just one pair of threads is at fault.
HAZARDS = {
    "read after write": (
        ["if (t == 3) s[5] = 1;", "if (t == 40) y[0] = s[5];"],
        1,
        "line 3, column 21: a race in shared memory: thread 40 of block 0 reads s[5] here, and "
        "thread 3 of block 0 writes it at line 2, with no __syncthreads() between them",
    ),
    "the reader runs first": (
        ["if (t == 40) s[5] = 1;", "if (t == 3) y[0] = s[5];"],
        1,
        "thread 3 of block 0 reads s[5] here, and thread 40 of block 0 writes it at line 2",
    ),
    "write after read, in a warp": (
        ["s[t] = 0; __syncthreads();", "if (t == 1) y[0] = s[2];", "s[t] = 1;"],
        1,
        "thread 2 of block 0 writes s[2] here, and thread 1 of block 0 reads it at line 3, "
        "with no __syncthreads() or __syncwarp()",
    ),
    "two lanes of one store": (
        ["if (t == 4 || t == 6) y[7] = t;"],
        1,
        "thread 6 of block 0 writes y[7] here, and thread 4 of block 0 writes another value to it",
    ),
    "a warp's barrier is not the block's": (
        ["s[t] = t; __syncwarp();", "if (t == 31) y[0] = s[32];"],
        1,
        "thread 31 of block 0 reads s[32] here, and thread 32 of block 0 writes it",
    ),
    "a shuffle orders nothing": (
        ["s[t] = t; float v = __shfl_xor_sync(~0u, x[t], 1);", "if (t == 0) y[0] = v + s[1];"],
        1,
        "thread 0 of block 0 reads s[1] here, and thread 1 of block 0 writes it",
    ),
    "between blocks": (
        ["if (t == 0) y[blockIdx.x] = 1;", "__syncthreads();", "if (t == 1) x[blockIdx.x] = y[0];"],
        2,
        "thread 1 of block 1 reads y[0] here, and thread 0 of block 0 writes it at line 2; "
        "no barrier orders two blocks",
    ),
    "an atomic and a store": (
        ["if (t == 0) y[0] = 0;", "if (t == 50) atomicAdd(y, 1.0f);"],
        1,
        "thread 50 of block 0 atomically updates y[0] here, and thread 0 of block 0 writes it",
    ),
    "a byte of a float": (
        ["if (t == 0) y[1] = 1;", "if (t == 1) x[0] = ((char*)y)[6];"],
        1,
        "thread 1 of block 0 reads y[1] here, and thread 0 of block 0 writes it",
    ),
    "unwritten, though the block before wrote it": (
        ["if (t + blockIdx.x < 64) s[t] = 1;", "__syncthreads(); y[blockIdx.x * 64 + t] = s[t];"],
        2,
        "thread 63 of block 1 reads s[63], in shared memory that nothing has written",
    ),
    "an atomic on unwritten memory": (
        ["if (t == 9) atomicAdd(&s[2], 1.0f);"],
        1,
        "thread 9 of block 0 atomically updates s[2], in shared memory that nothing has written",
    ),
    "different barriers": (
        ["if (t < 40) __syncthreads();", "else __syncthreads();"],
        1,
        "threads wait at different barriers: thread 0 of block 0 waits here, and thread 40 of "
        "block 0 waits at line 3",
    ),
    "a misaligned vector": (
        ["if (t == 2) *(float4*)y = *(float4*)(x + t);"],
        1,
        "thread 2 of block 0 makes a misaligned access of 16 bytes at x[2]",
    ),
}

INNOCENT = {
    "equal values": ["y[0] = x[0]; y[1] = NAN;"],
    "reading one's own equal values": [
        "for (int i = 0; i < 9; i++) s[i] = x[i];",
        "y[blockIdx.x * 64 + t] = s[t % 9];",
    ],
    "threads that have returned": [
        "s[t] = t; if (t >= 40) return;",
        "__syncthreads(); y[blockIdx.x * 64 + t] = s[63 - t];",
    ],
    "order passed on from lane to lane": [
        "if (t == 0) s[0] = 1; if (t < 2) __syncwarp(3); if (t == 1 || t == 2) __syncwarp(6);",
        "if (t == 2) y[blockIdx.x] = s[0];",
    ],
    "a maximum by compare and swap": [
        "int *top = (int*)y, old = *top, seen;",
        "do { seen = old; old = atomicCAS(top, seen, max(seen, t)); } while (old != seen);",
    ],
    "the last block adds up": [
        "__shared__ bool is_last;",
        "if (t == 0) { x[blockIdx.x] = 5; __threadfence();",
        "  is_last = atomicAdd((int*)y, 1) == gridDim.x - 1; }",
        "__syncthreads(); if (is_last && t < gridDim.x) y[1 + t] = x[t];",
    ],
    "a load in a loop's step": [
        "s[t] = t < 60 ? t + 4 : 0; __syncthreads();",
        "for (float v = s[t]; v; v = s[(int)v]) y[blockIdx.x * 64 + t] += v;",
    ],
}


@either_way
@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_names_its_lines_threads_and_element(way, name):
    lines, blocks, words = HAZARDS[name]
    with pytest.raises(pg.HazardError) as caught:
        way(source(*lines), "k")((blocks,), (64,), arrays())
    assert words in str(caught.value)


@either_way
@pytest.mark.parametrize("name", INNOCENT)
def test_no_false_alarm(way, name):
    y, x = arrays()
    way(source(*INNOCENT[name]), "k")((2,), (64,), (y, x))
    assert y.any()


@either_way
def test_the_last_block_needs_its_fence(way):
    code = source(*INNOCENT["the last block adds up"]).replace("__threadfence();", "")
    with pytest.raises(pg.HazardError, match="no barrier orders two blocks"):
        way(code, "k")((2,), (64,), arrays())


@either_way
def test_a_race_through_arguments_that_overlap(way):
    shift, (_, x) = way(source("if (t < 2) y[t] = 2 * x[t];"), "k"), arrays()
    with pg.hazard_checks(True):
        shift((1,), (64,), (x, x))
        shift((1,), (64,), (x[2:], x))
        with pytest.raises(pg.HazardError, match=r"x\[1\] here.* the same place as y\[0\]"):
            shift((1,), (64,), (x[1:], x))


@pytest.mark.parametrize("name", ["tiled_matmul", "tree_sum", "histogram", "warp_scan"])
def test_checked_runs_give_the_right_values(name):
    case = CASES[name]
    arguments = case.arguments()
    with pg.hazard_checks(True):
        run = pg.RawKernel(case.code, case.name)
        run(case.grid, case.block, tuple(arguments.values()), shared_mem=case.shared_bytes)
    case.check(arguments)


def test_a_run_that_is_checked_twice_acts_once(capsys):
    for printing in ("", 'if (t == 0) printf("once");'):
        y, x = arrays()
        pg.RawKernel(source(printing, "x[t] += 1; __syncthreads(); y[t] += x[1 - t];"), "k")(
            (1,), (2,), (y, x)
        )
        assert (x[:3].tolist(), y[:3].tolist()) == ([2, 3, 3], [3, 2, 0])
    assert capsys.readouterr().out == "once"


def test_an_index_out_of_range_is_no_hazard():
    with pytest.raises(pg.OutOfBoundsError, match=r"s\[64\].*thread 63"):
        pg.RawKernel(source("s[t] = t; __syncthreads(); y[t] = s[t + 1];"), "k")(
            (1,), (64,), arrays()
        )


def test_a_kernel_is_checked_until_a_run_passes():
    run = pg.RawKernel(source("y[3] = x[t];"), "k")

    def races(blocks=1, threads=2):
        try:
            run((blocks,), (threads,), arrays())
        except pg.HazardError:
            return True
        return False

    with pg.hazard_checks(False):
        assert not races()
    assert races()
    assert races()
    run((1,), (2,), (arrays()[0], arrays()[0]))
    assert not races()
    assert races(threads=3)
    assert races(blocks=2)
    with pg.hazard_checks(True):
        assert races()
    with pytest.raises(TypeError, match="True or False"):
        pg.hazard_checks("off")


def test_an_array_too_large_to_check_is_named():
    huge = np.zeros(limits.CHECKED_ELEMENTS + 1, np.float32)
    with pytest.warns(UserWarning, match="y is not checked for races"):
        pg.RawKernel(source("y[t] = 4;"), "k")((1,), (1,), (huge, None))


def test_who_wrote_each_element():
    lines = "if (t < 2) y[blockIdx.x * 3 + t] = 1;", "if (t == 5) atomicAdd(&x[blockIdx.x], 1);"
    kernel = Interpreted(source(*lines), "k").kernel
    arguments = named(kernel, [np.zeros((2, 3), np.float32), arrays()[1][:3]])
    shadow = CheckedGrid(kernel, np.dtype(np.float32)).watch(geometry_of((2,), (8,)), arguments)
    y, x = (shadow.writers(each.memory) for each in kernel.parameters)
    assert np.array_equal(y, [[[0, 0, -1], [1, 1, -1]], [[0, 1, -1], [0, 1, -1]]])
    assert np.array_equal(x, [[0, 1, -1], [5, 5, -1]])


# Each step of a thread is an access and then a barrier, both from tables.
OBEDIENT = """
__global__ void obey(int* cells, int* sums, const int* accesses, const unsigned* masks, int steps) {
  __shared__ int own[2];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, sum = 0;
  if (t < 2) own[t] = 0;
  __syncthreads();
  for (int step = 0; step < steps; step++) {
    int at = step * gridDim.x * blockDim.x + i, access = accesses[at];
    int* place = (access & 2 ? own : cells) + (access & 1);
    if (access / 4 == 1) sum += *place;
    if (access / 4 == 2) *place = at + 1;
    if (access / 4 == 3) atomicAdd(place, 1 << 20);
    if (masks[at] == 1) __syncthreads();
    else if (masks[at]) __syncwarp(masks[at]);
  }
  sums[i] = sum;
}
"""


def random_program(seed, steps=4, blocks=2, threads=40):
    """Its few accesses are by threads near each other, so that about half have a race."""
    draw = random.Random(seed)
    accesses, masks = np.zeros((2, steps, blocks, threads), np.uint32)
    lane, centre, place = np.arange(threads) % 32, draw.randrange(threads), draw.randrange(4)
    for step in range(steps):
        kind = draw.choice([1, 1, 2, 3])
        for _ in range(1 if kind == 2 else draw.randint(1, 4)):
            thread = (centre ^ draw.randrange(draw.choice([2, 4, 8, 32]))) % threads
            accesses[step, int(draw.random() < 0.05), thread] = 4 * kind + place
        width = draw.choice([0, 1, 2, 4, 8, 16, 32, 32])
        masks[step] = width if width < 2 else (2**width - 1) << (lane - lane % width)
    cells, sums = np.zeros(2, np.int32), np.zeros(blocks * threads, np.int32)
    return (blocks,), (threads,), (cells, sums, accesses.view(np.int32), masks, steps)


@functools.cache
def screening_code(kernel, scope):
    checked = Screener(kernel, scope).checked()
    return checked, GridExecutable(checked.kernel)


def passes_screening(seed):
    """Once it has raised a false alarm, a `RawKernel` goes without it."""
    kernel, (grid, block, given) = Interpreted(OBEDIENT, "obey").kernel, random_program(seed)
    geometry, arguments = geometry_of(grid, block), named(kernel, given)
    checked, executable = screening_code(kernel, scope_of(kernel, geometry, arguments))
    shadow = Shadow(checked, geometry, arguments)
    try:
        executable.run(geometry, shadow.arguments)
    except pg.KernelError:
        return False
    return not shadow.has_double_claims()


def test_compiled_checks_find_just_the_races_that_the_interpreter_does():
    ways = Interpreted(OBEDIENT, "obey"), pg.RawKernel(OBEDIENT, "obey")

    def races(way, seed):
        try:
            way(*random_program(seed))
        except pg.HazardError as error:
            return "a race" in str(error) or str(error)
        return False

    with pg.hazard_checks(True):
        expected, found = ([races(way, seed) for seed in range(PROGRAMS)] for way in ways)
    assert found == expected
    assert 0.2 < np.mean(expected) < 0.8
    assert not any(passes_screening(seed) for seed in range(PROGRAMS) if expected[seed])
