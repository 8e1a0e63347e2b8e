"""Counts of whole kernels, worked out by hand."""

import numpy as np
import pytest

import playground as pg
from cuda_c.kernels import NAIVE_MATMUL, TILED_MATMUL, TREE_SUM

ACCESSES = """__global__ void k(float* y, const float* x) {
  __shared__ float tile[32][32];
  int t = threadIdx.x;
  float v = x[t];
  v += x[t + 1];
  v *= x[32 * t];
  float4 four = reinterpret_cast<const float4*>(x)[t];
  tile[t][0] = v;
  __syncthreads();
  if (t % 4 == 0)
    y[t] = fmaf(tile[3][0], four.x, v);
  if (t >= 16) return;
  reinterpret_cast<float4*>(tile)[2 * t] = four;
}"""


def ones(*shape):
    return np.ones(shape, np.float32)


def test_each_kind_of_access():
    y = ones(32)
    profile = pg.RawKernel(ACCESSES, "k").profile((1,), (32,), (y, ones(1024)))
    lines = profile.lines
    assert [lines[each].sectors for each in (4, 5, 6, 7, 11)] == [4, 5, 32, 16, 4]
    assert [lines[each].global_bytes for each in (4, 7, 11)] == [128, 512, 32]
    assert [lines[each].bank_conflicts for each in (8, 11, 13)] == [31, 0, 2]
    assert [lines[each].active_lanes for each in (8, 11, 13)] == [1, 0.25, 0.5]
    assert [lines[each].operations for each in (4, 5, 6, 11)] == [0, 32, 32, 16]
    assert (profile.total.global_requests, profile.total.shared_requests) == (5, 3)
    assert (y == 1).all()


def test_a_matmul_that_is_not_coalesced_and_one_in_tiles():
    arguments = (ones(64, 64), ones(64, 64), ones(64, 64), 64, 64, 64)
    naive, warps = pg.RawKernel(NAIVE_MATMUL, "naive_matmul"), 64 * 64 // 32
    along_rows = naive.profile((2, 64), (32, 1), arguments).lines[7]
    down_columns = naive.profile((64, 2), (1, 32), arguments).lines[7]
    assert along_rows.global_requests == down_columns.global_requests == warps * 64 * 2
    assert along_rows.sectors_per_request == (1 + 4) / 2
    assert down_columns.sectors_per_request == (32 + 1) / 2
    tiled = (
        pg.RawKernel(TILED_MATMUL, "tiled_matmul<16>").profile((4, 4), (16, 16), arguments).total
    )
    assert tiled.operations == along_rows.operations == 2 * 64**3
    assert (tiled.sectors, tiled.bank_conflicts) == (warps * (4 * 2 + 1) * 4, 0)


def test_a_large_launch_is_sampled_and_says_so():
    n = 2**22
    arguments = ones(n // 256), ones(n), n
    profile = pg.RawKernel(TREE_SUM, "tree_sum").profile(
        (n // 256,), (256,), arguments, shared_mem=1024
    )
    assert profile.sampled_blocks < profile.blocks == 16384
    assert f"scaled up from {profile.sampled_blocks:,} of its 16,384 blocks" in str(profile)
    assert profile.lines[5].sectors == n // 8
    assert profile.lines[8].operations == 255 * 16384
    assert profile.lines[8].active_lanes == pytest.approx(255 / 32 / (4 + 2 + 6))


def test_the_table():
    code = "__global__ void k(float* y) {\n  int t = threadIdx.x;\n  y[2 * t] += 1.0f;\n}"
    assert str(pg.RawKernel(code, "k").profile((1,), (48,), (ones(96),))).splitlines() == [
        "Counts for k",
        "      active    global  sectors/  global       float",
        "line   lanes  requests   request   bytes  operations",
        "   3     75%         4       6.0     384          48  y[2 * t] += 1.0f;",
        " all     75%         4       6.0     384          48",
    ]
