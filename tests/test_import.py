"""`import playground` leaves the compiler for its first use."""

import subprocess
import sys

import pytest

import playground as pg

PROGRAM = """
import sys

def compiler():
    parts = "lark", "llvmlite", "playground.kernel", "playground.gallery"
    parts += ("playground.compiler.passes",)
    return [each for each in parts if each in sys.modules]

import playground as pg
assert set(pg.__all__) <= set(dir(pg))
assert not compiler(), compiler()

f = pg.function(lambda x: x * x + x)
assert [pg.grad(f)(2.0).item() for _ in range(2)] == [5, 5]
assert pg.check_gradients(f, [1.0, 2.0]).ok
assert not compiler(), compiler()

from playground import *
assert gallery.load("square_and_add")([2]).item() == 6 and Kernel is pg.Kernel
assert "llvmlite" in compiler()
assert not {"torch", "jax"} & set(sys.modules)
"""


def test_the_compiler_loads_only_when_it_is_needed():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="'playground' has no attribute 'Kernal'"):
        _ = pg.Kernal
