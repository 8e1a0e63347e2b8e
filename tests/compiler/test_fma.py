"""`fma` is rounded once."""

import ctypes
import ctypes.util
import sys

import numpy as np
import pytest

import playground as pg
from compiler.fused import FMA, assert_same_bits, hard_arguments
from compiler.splitting import EAGER, KERNELS, assert_as_unsplit, inputs_of
from support import module_of

LIBM = "ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m")


@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "fmaf"), (np.float64, "fma")])
def test_the_interpreter_and_the_cpu_give_what_c_does(dtype, name):
    in_c, real = ctypes.CDLL(LIBM)[name], np.ctypeslib.as_ctypes_type(dtype)
    in_c.restype, in_c.argtypes = real, [real] * 3
    kernel, arguments = pg.Kernel(FMA, "A, B, C"), hard_arguments(dtype)
    expected = np.array(list(map(in_c, *arguments)), dtype)
    module, interpreted = module_of(kernel, *arguments)
    assert_same_bits(interpreted(module), expected)
    assert_same_bits(kernel(*arguments), expected)


def test_a_loop_of_them_keeps_its_bits_in_stages():
    source, sizes, _ = KERNELS["L1 distances"]
    fused = "s = fma(getA(at.x, d), getB(at.y, d), s)"
    source = source.replace("s += abs(getA(at.x, d) - getB(at.y, d))", fused)
    assert fused in source
    assert_as_unsplit(source, inputs_of(source, sizes), EAGER)
