"""Each schedule fires, and keeps the results."""

from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER, KERNELS, assert_as_unsplit, inputs_of, planned, program_of
from playground.compiler import options
from playground.compiler.ir import tree, walk
from playground.kernel import cache
from support import noise

MATMUL = """#pragma signature A[M, K], B[K, N] -> [M, N]
void main() {{
  ivec2 at = getOutputCoords();
  float s = 0.0;
  {loop} s += getA(at.x, k) * getB(k, at.y);
  setOutput(s);
}}"""
WHOLE = MATMUL.format(loop="for (int k = 0; k < K; k++)")
SQUARES = """#pragma signature X[C, H, W] -> [C]
void main() {{
  float s = 0.0;
  for (int h = 0; h < H; h++) for (int w = 0; w < {width}; w++) s += getX(getOutputCoords(), h, w);
  setOutput(s * s);
}}"""


def launches(source, inputs, wanted=(), chosen=EAGER):
    with options.using(chosen):
        return program_of(pg.Kernel(source), inputs, wanted).launches


def test_a_triangle_s_tiles_skip_their_empty_trips_both_ways():
    def skips(launch):
        loop = next(s for s in launch.module.main if isinstance(s, tree.Loop))
        return not isinstance(loop.counter.value, tree.Constant) or not isinstance(
            loop.condition.operands[1], tree.Constant
        )

    source = MATMUL.format(loop="for (int k = 0; k <= at.x; k++)")
    inputs = [noise(100, 100), noise(100, 40, seed=1)]
    for text, wanted, expected in [(source, (), True), (source, ("B",), True), (WHOLE, (), False)]:
        (tiled,) = (each for each in launches(text, inputs, wanted) if each.kind == "tiled reduce")
        assert skips(tiled) == expected
    assert_as_unsplit(source, [noise(300, 300), noise(300, 40, seed=1)], EAGER)


@pytest.mark.parametrize(("terms", "packs"), [(1024, 2), (1000, 1)])
def test_rows_that_lie_a_page_apart_are_packed(terms, packs):
    inputs = [noise(9, terms), noise(terms, 70, seed=1)]
    assert [each.kind for each in launches(WHOLE, inputs)].count("pack") == packs
    assert_as_unsplit(WHOLE, inputs, EAGER)


@pytest.mark.parametrize(("width", "divides"), [("W", False), ("W - 1", True)])
def test_a_long_sum_goes_in_two_rounds_and_its_loops_coalesce_if_they_can(width, divides):
    source, x = SQUARES.format(width=width), noise(1, 50, 28)
    first, *_ = launches(source, [x])
    assert first.writes[0].startswith("partial")
    parts = walk.expressions(first.module.main)
    assert any(isinstance(e, tree.Apply) and e.primitive == "%" for e in parts) == divides
    assert_as_unsplit(source, [x], EAGER)


@pytest.mark.parametrize(("columns", "lanes"), [(32, 16), (24, 8), (3, 4)])
def test_a_tile_is_as_wide_as_can_be_kept_full(columns, lanes):
    chosen = replace(EAGER, target=options.Target((4, 8), True, wide_tile=(2, 16)))
    inputs = [noise(3, 20), noise(20, columns, seed=1)]
    assert launches(WHOLE, inputs, (), chosen)[-1].module.lanes == lanes
    assert_as_unsplit(WHOLE, inputs, chosen)


def test_a_stage_that_is_too_large_for_a_whole_run_is_stored_in_slices():
    source, sizes = KERNELS["attention"][0], {"T": 512, "D": 32}
    tight = replace(options.Options(), largest_stage=2**17, most_held=2**17, most_cached=2**16)
    inputs = inputs_of(source, sizes)
    free = planned(pg.Kernel(source), inputs)
    with options.using(tight):
        sliced = planned(pg.Kernel(source), inputs)
    assert sliced.slices
    assert sliced.work <= 2 * free.work
    assert_as_unsplit(source, inputs, tight)


def test_brief_launches_run_in_one_go_with_the_same_bits_every_time():
    kernel, inputs = pg.gallery.load("batch_norm"), [noise(8, 16, 16, 32), noise(16), noise(16)]
    unit = kernel._definition.forward(kernel._bind(inputs, {}).bound)
    program = cache.gradients(unit, ("X",), (), inputs[0].dtype, "cpu")
    ((group,),) = program._groups
    assert group.runner
    assert len(group.positions) > 5
    first, *others = (pg.grad(kernel)(*inputs, dy=inputs[0] ** 2).numpy() for _ in range(50))
    assert all(np.array_equal(first, each) for each in others)


@pytest.mark.parametrize("factor", ["n / 2", "n % (k + 2)", "n * 16777217 % (k + 5)"])
def test_a_stored_int_stays_an_int_where_two_loops_become_one(factor):
    source = f"""#pragma signature X[R, C], W[K] -> [K]
    void main() {{
      int k = getOutputCoords();
      float s = 0.0;
      for (int i = 0; i < R; i++) for (int j = 0; j < C; j++) {{
        int n = 0;
        for (int m = 0; m < K; m++) if (getW(m) < getX(i, j)) n = (n * 3 + m) % 101;
        s += getX(i, j) * getW(k) * float({factor});
      }}
      setOutput(s);
    }}"""
    assert_as_unsplit(source, [noise(96, 64), noise(8, seed=1)], EAGER)
