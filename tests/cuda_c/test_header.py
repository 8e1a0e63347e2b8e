"""The parts of the header that are read only for a source that names them."""

import operator

import numpy as np
import pytest

from cuda_c.lowered import lowered, run


def values(expressions, before, *given, dtype=np.float32):
    """`before` starts the kernel `k`, whose first parameter is `out`."""
    body = "".join(f"*out++ = {each};\n" for each in expressions)
    run(lowered(f"{before}\n{body}}}"), out := np.zeros(len(expressions), dtype), *given)
    return dict(zip(expressions, out.tolist(), strict=True))


@pytest.mark.parametrize("count", [2, 4])
def test_intrinsics_on_the_parts_of_a_word(count):
    words, expected = np.uint32([0x80007FF3, 0x81FF7F06]), {}
    for sign, kind in (("s", "i"), ("u", "u")):
        part = np.dtype(f"{kind}{4 // count}")
        (a, b), info = words.view(part).reshape(2, -1).astype(int), np.iinfo(part)
        parts = {
            f"add{sign}s": np.clip(a + b, info.min, info.max),
            f"sub{sign}s": np.clip(a - b, info.min, info.max),
            f"avg{sign}": np.sign(a + b) * ((abs(a + b) + 1) // 2),
            f"absdiff{sign}": abs(a - b),
            f"min{sign}": np.minimum(a, b),
            f"cmpge{sign}": -1 * (a >= b),
            f"setlt{sign}": a < b,
            "sub": a - b,
            "cmpne": -1 * (a != b),
        }
        found = {f"{name}{count}(w[0], w[1])": each for name, each in parts.items()}
        if sign == "s":
            found[f"absss{count}(w[0])"] = np.minimum(abs(a), info.max)
        expected |= {f"__v{x}": y.astype(part).view(np.uint32).item() for x, y in found.items()}
        expected[f"__vsad{sign}{count}(w[0], w[1])"] = abs(a - b).sum()
    head = "__global__ void k(unsigned* out, unsigned* w) {"
    assert values(expected, head, words, dtype=np.uint32) == expected


@pytest.mark.parametrize(
    ("name", "other", "suffix", "one"),
    [("__half", "__nv_bfloat16", "FP16", 0x3C00), ("__nv_bfloat16", "__half", "BF16", 0x3F80)],
)
def test_the_rarer_operations_on_halves(name, other, suffix, one):
    head = f"""__global__ void k(float* out, float* x) {{
      const {name} a = x[0], b = x[1], nan = x[2];
      const {name}2 p(a, b), q(a, nan);
      const {name}_raw bits{{{one}}};
      const {name}2_raw both = p;
      volatile {name} cells[2];
      cells[0] = b, cells[1] = cells[0];"""
    expected = {
        f"{name}(bits)": 1,
        f"{name}_raw(CUDART_ONE_{suffix}).x": one,
        f"{name}2(both).y": -2,
        f"{other}(b)": -2,
        "__hadd_sat(a, 0.5f)": 1,
        "cells[1]": -2,
        "__hmul2_sat(p, p).x": 0.5625,
        "__hfma2_relu(p, p, -p).x": 0,
        "__hfma2_relu(p, p, -p).y": 6,
        "__hmax_nan(a, b)": 0.75,
        "__hisnan2(__hmin2_nan(p, q)).y": 1,
        "__hltu(a, nan) + 2 * __hltu(a, b)": 1,
        "__hbeq2(p, q) + 2 * __hbequ2(p, q)": 2,
        "__heq2_mask(p, q)": 0xFFFF,
        "(p == p) + 2 * (p == q)": 1,
        "__hadd(-7, int(x[1]))": -5,
    }
    assert values(expected, head, np.float32([0.75, -2, np.nan])) == expected


def test_complex_numbers():
    head = """#include <cuComplex.h>
    __global__ void k(float* out, cuComplex* z) {"""
    a, b = z = np.complex64([3 + 4j, -1 + 2j])
    expected = {"cuCabsf(z[0])": 5, "cuCimag(cuConj(cuComplexFloatToDouble(z[0])))": -4}
    for name in ("add", "sub", "mul", "truediv"):
        call, result = f"cuC{name[-3:]}f(z[0], z[1])", getattr(operator, name)(a, b)
        expected |= {f"cuCrealf({call})": result.real, f"cuCimagf({call})": result.imag}
    assert values(expected, head, z.view(np.float32)) == pytest.approx(expected)


def test_a_source_may_have_complex_numbers_of_its_own():
    head = "struct cuComplex { float r, i; };\n__global__ void k(float* out) { cuComplex z{1, 2};"
    assert values(["z.i"], head) == {"z.i": 2}


def test_a_coalesced_group_ranks_the_active_lanes():
    code = """__global__ void k(int* out) {
      if (threadIdx.x % 3 != 1) return;
      auto group = cooperative_groups::coalesced_threads();
      int* row = out + 4 * group.thread_rank(), own = threadIdx.x;
      row[0] = group.size(), row[1] = group.shfl(own, 2);
      row[2] = group.shfl_up(own, 1), row[3] = group.shfl_down(own, 2);
    }"""
    run(lowered(code), out := np.zeros((4, 4), np.int32), threads=12)
    assert out.T.tolist() == [[4] * 4, [7] * 4, [1, 1, 4, 7], [7, 10, 7, 10]]
