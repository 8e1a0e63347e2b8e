"""Every way of laying elements across lanes and threads gives each element its own result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import playground as pg
from playground.compiler.runtime.cpu import pool
from support import elementwise, noise

SHAPES = [(1,), (15,), (17,), (40_001,), (5, 3), (3, 8), (7, 33), (300, 301), (1025, 1031)]
SHAPES += [
    (2, 3, 20),
    (20, 30, 3),
    (2, 1, 3, 9),
    (2, 3, 1, 2, 17),
    (2, 1, 2, 3, 2, 5),
    (0,),
    (3, 0),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_coordinates_and_reads(shape):
    indices = ["at"] if len(shape) == 1 else [f"at.{axis}" for axis in "xyzwuv"[: len(shape)]]
    type_ = "int" if len(shape) == 1 else f"ivec{len(shape)}"
    weighted = " + ".join(f"{axis} * {index}" for axis, index in enumerate(indices, start=1))
    kernel = pg.Kernel(
        f"void main() {{ {type_} at = getOutputCoords();"
        f"setOutput(getX({', '.join(indices)}) + getXAtOutCoords() + float({weighted})); }}"
    )
    x = noise(*shape)
    expected = sum(axis * at for axis, at in enumerate(np.indices(shape), start=1))
    np.testing.assert_array_equal(kernel(x), x + x + expected.astype(np.float32))
    np.testing.assert_array_equal(elementwise("x * x + x")(x), x * x + x)


@given(arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=19))
def test_reads_at_the_output_broadcast(shapes):
    a, b = (noise(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    kernel = pg.Kernel("void main() { setOutput(getAAtOutCoords() - getBAtOutCoords()); }", "A, B")
    np.testing.assert_array_equal(kernel(a, b), a - b, strict=True)


def test_axes_of_size_1_may_be_left_out():
    x = noise(1, 3, 1, 2)
    kernel = pg.Kernel("void main() { setOutput(getX(2, 1) + getX(0, 1, 0, 0)); }", "X -> []")
    assert kernel(x).item() == x[0, 2, 0, 1] + x[0, 1, 0, 0]


@pytest.mark.parametrize("threads", [1, 7])
def test_the_count_of_threads_changes_no_bit(threads, monkeypatch):
    kernel, x = elementwise("sin(x) * tanh(x)"), noise(500, 501)
    expected = kernel(x).numpy()
    monkeypatch.setattr(pool, "thread_count", lambda: threads)
    np.testing.assert_array_equal(kernel(x), expected)
