"""The meanings of the primitives that only CUDA C has, on values worked out by hand."""

import math

import numpy as np
import pytest

from playground.compiler.ir import builtins
from playground.compiler.ir.c_builtins import PRIMITIVES, meaning_of
from playground.compiler.ir.types import DOUBLE, FLOAT, INT, LONG, UINT, ULONG

SINGLE = np.float32


@pytest.mark.parametrize(
    ("name", "type_", "operands", "expected"),
    [
        ("<<", ULONG, (1, 40), 2**40),
        ("<<", UINT, (1, 40), 2**8),
        (">>", LONG, (-(2**40), 39), -2),
        ("popcount", INT, (-1,), 32),
        ("popcount", LONG, (-1,), 64),
        ("clz", INT, (0,), 32),
        ("clz", ULONG, (5,), 61),
        ("bitReverse", UINT, (6,), 0x60000000),
        ("mulHigh", INT, (-2, 3), -1),
        ("mulHigh", ULONG, (2**63, 6), 3),
        ("long", DOUBLE, (np.float64(1e30),), 2**63 - 1),
        ("ulong", FLOAT, (SINGLE(-3.5),), 0),
        ("doubleBitsToLong", DOUBLE, (np.float64(1),), 0x3FF << 52),
        ("fmax", FLOAT, (SINGLE(2), SINGLE(math.nan)), 2),
        ("fmin", FLOAT, (SINGLE(math.nan), SINGLE(2)), 2),
        ("fmod", FLOAT, (SINGLE(-7), SINGLE(3)), -1),
        ("roundAway", FLOAT, (SINGLE(-2.5),), -3),
        ("roundAway", DOUBLE, (np.float64(0.49999999999999994),), 0),
        ("roundToHalf", FLOAT, (SINGLE(2049),), 2048),
        ("roundToBfloat16", FLOAT, (SINGLE(259),), 260),
        ("roundToBfloat16", FLOAT, (np.float64(259),), 259),
    ],
)
def test_meaning(name, type_, operands, expected):
    assert type_ in PRIMITIVES[name].accepts
    assert meaning_of(name, type_)(*operands) == expected


def test_a_long_is_rounded_to_float_once():
    assert SINGLE(meaning_of("float", LONG)(2**60 + 2**36 + 1)) == 2**60 + 2**37


def test_glsl_cannot_name_them():
    assert not (set(PRIMITIVES) - set(builtins.PRIMITIVES)) & builtins.FUNCTIONS
