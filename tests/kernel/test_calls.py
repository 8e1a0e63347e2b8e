"""Signatures, uniforms and inputs."""

import numpy as np
import pytest

import playground as pg
from playground.kernel import cache
from support import SQUARE_AND_ADD, noise, run_both

EMPTY = "void main() {}"


@pytest.mark.parametrize(
    ("signature", "shapes", "keywords", "expected"),
    [
        ("X[R, C], W[C] -> [R]", [(2, 3), (3,)], {}, (2,)),
        ("X[N] -> [(N + 1) / 2, N % 4, max(N - 9, 0) + 2 * 1]", [(5,)], {}, (3, 1, 2)),
        ("X[H, 3], S[] -> [OH, H]", [(2, 3), ()], {"OH": 5}, (5, 2)),
        ("A, B[N]", [(4, 1), (3,)], {}, (4, 3)),
        ("X[..., C], W[C]", [(2, 5, 3), (3,)], {}, (2, 5, 3)),
        ("-> [5, 6]", [], {}, (5, 6)),
    ],
)
def test_output_shape(signature, shapes, keywords, expected):
    kernel = pg.Kernel(EMPTY, signature)
    assert kernel(*(noise(*shape) for shape in shapes), **keywords).shape == expected


@pytest.mark.parametrize(
    ("signature", "shapes", "message"),
    [
        ("X[R, C], W[C]", [(2, 3), (4,)], r"W has shape \(4,\).*C is already 3"),
        ("X[3]", [(4,)], "it must be 3"),
        ("X[R, C]", [(4,)], r"must have 2 axes, but has shape \(4,\)"),
        ("X[..., C]", [()], "at least 1 axis"),
        ("A[..., C], B[..., C]", [(2, 3), (4, 3)], r"\(2,\) in A and \(4,\) in B"),
        ("A, B", [(2,), (3,)], "do not broadcast"),
        ("X[N] -> [N - 5]", [(2,)], "negative with N = 2"),
        ("X[N] -> [4 / N]", [(0,)], "divides by zero"),
    ],
)
def test_shapes_that_do_not_fit(signature, shapes, message):
    kernel = pg.Kernel(EMPTY, signature)
    with pytest.raises(pg.CompileError, match=message):
        kernel(*(noise(*shape) for shape in shapes))


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("X[N] -> [exit(1)]", "a size is made of"),
        ("X[N] -> [N // 2]", "divided with '/'"),
        ("X[N + 1]", "a name or a whole number"),
        ("X[..., N] -> [N]", "both an input and the output"),
        ("x, X", "two meanings"),
        ("dy", "cannot be named 'dy'"),
        ("Result", "cannot be named"),
        ("X[X]", "cannot name a size"),
        ("", "needs a shape"),
    ],
)
def test_bad_signatures(signature, message):
    with pytest.raises(pg.CompileError, match=message):
        pg.Kernel(EMPTY, signature)


def test_sizes_are_constants_in_the_source():
    kernel = pg.Kernel("void main() { setOutput(10 * N + K); }", "x[N] -> [K]")
    assert run_both(kernel, x=[0, 0, 0], K=2).tolist() == [32, 32]


def test_without_a_signature_several_inputs_go_by_name():
    kernel = pg.Kernel("void main() { setOutput(getBAtOutCoords() - getA(0)); }")
    assert kernel(A=[1], B=[5]).item() == 4
    with pytest.raises(TypeError, match="pass them by name"):
        kernel([1], [5])


UNIFORMS = """
const float HALF = 1.0 / 2.0;
uniform float scale = 2.0 * HALF;  // range(0, 4)
uniform ivec2 pair = ivec2(0); uniform bool flip = false; uniform uint big;
void main() {
  setOutput((flip ? -1.0 : 1.0) * scale * getXAtOutCoords() + float(pair.y) + float(big >> 31));
}"""


def test_uniforms_and_batch_sizes_change_without_a_recompile():
    kernel = pg.Kernel(UNIFORMS, "X[..., 1]")
    assert run_both(kernel, [3], big=0).item() == 3
    compiled = cache.compiled.cache_info().misses
    changed = kernel([[3], [4]], scale=2, pair=(1, -10), flip=True, big=2**32 - 1)
    assert changed.numpy().tolist() == [[-15], [-17]]
    assert cache.compiled.cache_info().misses == compiled


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([[1]], {}, "needs a value for big"),
        ([], {"big": 0}, "needs a value for X"),
        ([[1], [2]], {"big": 0}, "takes 1 input, but got 2"),
        ([[1]], {"big": 0, "X": [1]}, "both by position and by name"),
        ([[1]], {"big": 0, "scal": 1}, "did you mean 'scale'"),
        ([[1]], {"big": -1}, "is uint, but got -1"),
        ([[1]], {"big": 0.5}, "is uint"),
        ([[1]], {"big": 0, "pair": 1}, "is ivec2"),
        ([[1]], {"big": 0, "scale": "1"}, "is float"),
        ([[1]], {"big": 0, "scale": pg.tensor(1)}, "declare a scalar input"),
    ],
)
def test_bad_arguments(inputs, named, message):
    with pytest.raises(TypeError, match=message):
        pg.Kernel(UNIFORMS)(*inputs, **named)


@pytest.mark.parametrize("view", [np.transpose, lambda x: x[::-2, 1::3], lambda x: x.astype(">f4")])
def test_any_memory_layout_gives_what_a_copy_gives(view):
    x = view(noise(20, 30))
    np.testing.assert_array_equal(pg.Kernel(SQUARE_AND_ADD)(x), x * x + x)


def test_integers_are_read_as_floats_if_they_fit():
    kernel = pg.Kernel("void main() { setOutput(getAAtOutCoords() + getBAtOutCoords()); }", "A, B")
    result = kernel(np.array([2**24]), np.array([False]))
    assert (result.item(), result.dtype) == (2**24, np.float32)
    assert kernel(np.array([2**24 + 1]), np.float64([0])).item() == 2**24 + 1
    for inexact in (np.int32(2**24 + 1), np.int32(2**31 - 1), np.int64(2**63 - 1)):
        with pytest.raises(ValueError, match=f"A holds {inexact}"):
            kernel(inexact, [0])


def test_a_uniform_named_dy_is_not_taken_for_the_output_s_gradient():
    kernel = pg.Kernel("uniform float dy = 1.0; void main() { setOutput(getX() / dy); }")
    with pytest.raises(TypeError, match="the kernel's own dy"):
        pg.grad(kernel)(3.0, dy=0.5)
    assert pg.grad(lambda x: kernel(x, dy=0.5))(3.0, dy=4.0).item() == 8


@pytest.mark.parametrize("number", [0.3, [0.3], (16777217,), 1e300])
def test_python_numbers_beside_a_float64_input_keep_their_digits(number):
    product = pg.Kernel("void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }", "A, B")
    for one in (np.ones(1), pg.ones(1, dtype="float64"), np.float64(1)):
        for result in (product(one, number), product(B=one, A=number)):
            assert result.item() == np.ravel(number)[0]
    program = pg.Program(["A", "B"], [1], "void main() { setOutput(getBAtOutCoords()); }")
    assert pg.compile_and_run(program, [np.ones(1), number]).item() == np.ravel(number)[0]
    assert product(np.float32([1]), number).dtype == np.float32
