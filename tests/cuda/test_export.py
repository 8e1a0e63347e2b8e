"""`to_cupy_source` gives a module that stands alone, and computes what the kernel does."""

import ast
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER
from cuda.both import assert_close, value_and_gradients
from export.kernels import NAMED, SHARING, expected_of_several
from gallery_inputs import gallery_inputs
from playground.compiler import options
from playground.export import to_cupy_source
from support import noise

LOOK_UP = pg.Kernel(
    """#pragma signature lambda[..., N], dx[K], result_[] -> [..., N]
    uniform ivec2 shift = ivec2(0); uniform float dy = INFINITY;
    void main() { setOutput(min(dy, getDx(int(getLambdaAtOutCoords()) + shift.y) * getResult_())); }
    #pragma gradient result_
    void main() { setOutput(7.0); }"""
)


def imported(text):
    names = {}
    exec(text, names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("name", ["layer_norm", "matmul", "running_product", "mandelbrot"])
def test_forward_and_backward(cupy, name):
    kernel, (inputs, sizes) = pg.gallery.load(name), gallery_inputs(name)
    assert_exported_right(cupy, kernel, inputs, sizes)


def assert_exported_right(cupy, kernel, inputs, sizes):
    module = imported(to_cupy_source(kernel, *inputs, **sizes))
    output, *gradients = value_and_gradients(kernel, inputs, "cpu", sizes)
    arrays = list(map(cupy.asarray, inputs))
    assert_close(cupy.asnumpy(module.forward(*arrays)), output)
    dy = np.random.default_rng(5).standard_normal(output.shape).astype(output.dtype)
    for actual, expected in zip(module.backward(*arrays, dy), gradients, strict=True):
        assert_close(cupy.asnumpy(actual), expected)


def test_it_imports_only_cupy_and_what_comes_with_it():
    nodes = list(ast.walk(ast.parse(to_cupy_source(pg.gallery.load("softmax"), noise(9)))))
    modules = {each.module for each in nodes if isinstance(each, ast.ImportFrom)}
    modules |= {name.name for each in nodes if isinstance(each, ast.Import) for name in each.names}
    assert {each.split(".")[0] for each in modules} - sys.stdlib_module_names == {"numpy"}


@pytest.fixture
def look_up(cupy):
    return imported(to_cupy_source(LOOK_UP, np.zeros(2, np.int32), noise(3), noise(), shift=(0, 1)))


def test_batches_uniforms_integers_and_written_gradients(cupy, look_up):
    inputs = np.array([[0, 1], [1, 1], [0, 0]]), np.float32([1, 2, 3]), np.array(10, np.float32)
    assert cupy.asnumpy(look_up.forward(*inputs)).tolist() == [[20, 30], [30, 30], [20, 20]]
    output = look_up.forward(*inputs, shift=(0, 0), dy_=15)
    assert cupy.asnumpy(output).tolist() == [[10, 15], [15, 15], [10, 10]]
    none, table, scale = look_up.backward(*inputs, np.ones((3, 2), np.float32))
    assert (none, cupy.asnumpy(table).tolist(), cupy.asnumpy(scale)) == (None, [0, 30, 30], 21)


@pytest.mark.parametrize(
    ("indices", "named", "error", "message"),
    [
        ([0, 2], {}, IndexError, r"line 3, .* dx is out of range at \[3\] .* element \[1\]"),
        ([0, 0, 0], {}, ValueError, r"lambda must have shape \(2,\)"),
        ([0.0, 0.0], {}, TypeError, "lambda is float64, but this op was exported for float32"),
        ([0, 2**24 + 1], {}, ValueError, "cannot hold exactly"),
        ([0, 0], {"shift": (0, 0.5)}, TypeError, "shift takes 2 of int32"),
        ([0, 0], {"shift": 1}, TypeError, "shift takes 2 of int32"),
    ],
)
def test_bad_arguments(look_up, indices, named, error, message):
    with pytest.raises(error, match=message):
        look_up.forward(np.array(indices), noise(3), noise(), **named)


def assert_all_agree(cupy, module, kernel, inputs, named):
    outputs, dys, gradients = expected_of_several(kernel, inputs, named)
    result, is_one = module.forward(*inputs), len(outputs) == 1
    found = module.backward(*inputs, dys[0] if is_one else dys, result)
    ours = [*([result] if is_one else result), *(each for each in found if each is not None)]
    for actual, expected in zip(map(cupy.asnumpy, ours), [*outputs, *gradients], strict=True):
        if expected.dtype.kind == "f":
            assert_close(actual, expected)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", [each for each in NAMED if "," not in each])
def test_named_outputs_ints_scatters_and_draws(cupy, name):
    kernel, inputs, named = NAMED[name]
    module = imported(to_cupy_source(kernel, *inputs, **named))
    assert_all_agree(cupy, module, kernel, inputs, named)


def test_named_outputs_in_stages_on_any_batch(cupy):
    kernel = pg.Kernel("""
    #pragma signature X[..., C], W[C], int At[..., C] -> int Big[..., C], Y[..., 4]
    float total() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c) * getW(c); return s; }
    #pragma output Big
    void main() { setOutput(getAtAtOutCoords() + batchIndex() + int(total() > 0.0)); }
    #pragma output Y over [C]
    void main() { addOutput(getBigAtOutCoords() % 4, sin(total()) * getXAtOutCoords()); }""")

    def inputs(items):
        return [noise(items, 40), noise(40), 2**30 + np.arange(items * 40).reshape(items, 40)]

    with options.using(replace(EAGER, most_held=4 * 40)):
        module = imported(to_cupy_source(kernel, *inputs(1)))
    assert all(each.stages for each in (*module._op._forward, *module._op._backward))
    for items in (3, 9):
        assert_all_agree(cupy, module, kernel, inputs(items), {})


def test_sections_share_their_work_on_any_batch(cupy):
    with options.using(replace(EAGER, most_held=8 * 40)):
        module = imported(to_cupy_source(SHARING, noise(40), noise(40)))
    for joint, *_ in (module._op._forward, module._op._backward):
        assert joint.unsplit is None
        assert joint.fewest_items <= 3
    for items in (0, 3, 19):
        assert_all_agree(cupy, module, SHARING, [noise(items, 40), noise(40, seed=1)], {})


def test_an_unused_output_needs_no_dy_and_ints_are_checked(cupy):
    kernel, (x, labels), _ = NAMED["derived margins"]
    module = imported(to_cupy_source(kernel, x, labels))
    gradient, none = module.backward(
        x, labels.astype(np.int64), (None, np.ones(4, np.float32), None)
    )
    assert none is None
    assert_close(cupy.asnumpy(gradient), pg.grad(lambda x: kernel(x, labels)[1])(x).numpy())
    with pytest.raises(TypeError, match="dy must be a tuple with an entry for each of the 3"):
        module.backward(x, labels, np.ones(3, np.float32))
    with pytest.raises(ValueError, match="Label holds an integer that a 32-bit int cannot"):
        module.forward(x, np.int64([2**32] * 4))
    with pytest.raises(TypeError, match="Label is declared int"):
        module.forward(x, np.zeros(4))
    with pytest.raises(IndexError, match=r"X is out of range at \[3\]"):
        module.forward(x, labels + 1)
