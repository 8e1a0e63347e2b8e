"""C++ means here what it means to g++."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from cuda_c.lowered import lowered, run

CODE = Path(__file__).with_name("language.cu").read_text()
HOST = """
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>
#define __global__
#define __device__
#define __constant__
struct alignas(8) float2 { float x, y; };
struct alignas(8) int2 { int x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(4) char4 { signed char x, y, z, w; };
#define make_float4(...) float4{__VA_ARGS__}
#define make_int4(...) int4{__VA_ARGS__}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    path = tmp_path_factory.mktemp("language") / "language.so"
    command = ["g++", "-shared", "-fPIC", "-w", "-std=c++17", "-ffp-contract=off", "-o", path]
    subprocess.run([*command, "-xc++", "-"], input=HOST + CODE, text=True, check=True)
    return ctypes.CDLL(str(path))


def arguments():
    return np.full(64, -77.0), np.arange(32, dtype=np.float32) + 0.5, np.arange(32, dtype=np.int32)


@pytest.mark.parametrize("name", re.findall(r"(?m)^KERNEL\((\w+)\)", CODE))
def test_it_writes_what_the_host_writes(library, name):
    ours, theirs = arguments(), arguments()
    library[name](*(ctypes.c_void_p(each.ctypes.data) for each in theirs))
    run(lowered(CODE, name), *ours)
    assert theirs[0][5] != -77
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, expected)
