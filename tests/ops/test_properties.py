"""Broadcasting, indexing and convolution over random shapes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import playground as pg
from ops.table import values
from playground import reference
from playground.testing import assert_close

SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)


def assert_linear_op(op, oracle, x):
    """For a linear op, <op(x), dy> = <x, gradient>, whatever x the gradient is taken at."""
    expected = np.asarray(oracle(x))
    dy = values(*expected.shape, seed=7)
    result, gradient = pg.value_and_grad(op)(x, dy=dy)
    assert_close(result, expected, atol=1e-12)
    assert gradient.shape == x.shape
    other = values(*x.shape, seed=8)
    assert_close(np.sum(gradient.numpy() * other), np.sum(oracle(other) * dy), atol=1e-10)


@given(arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=3, max_dims=4))
def test_broadcasting(shapes):
    a, b, c = (values(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    assert_linear_op(lambda a: a * b, lambda a: a * b, a)
    assert_linear_op(lambda b: pg.where(c > 0, a * b, -b), lambda b: np.where(c > 0, a * b, -b), b)
    full = np.ones(np.broadcast_shapes(a.shape, b.shape))
    for x, axes in zip((a, b), pg.broadcast_gradient_args(a.shape, b.shape), strict=True):
        assert full.sum(axes).size == x.size


@given(
    arrays.mutually_broadcastable_shapes(
        signature=np.matmul.signature, min_side=0, max_side=3, max_dims=2
    )
)
def test_matmul(shapes):
    a, b = (values(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    assert_linear_op(lambda a: a @ b, lambda a: a @ b, a)
    assert_linear_op(lambda b: a @ b, lambda b: a @ b, b)


@given(st.data(), SHAPES)
def test_slices(data, shape):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    assert_linear_op(lambda x: x[key], lambda x: x[key], values(*shape))


@given(st.data(), arrays.array_shapes(max_dims=4, max_side=3))
def test_integer_arrays_among_slices(data, shape):
    found = data.draw(arrays.integer_array_indices(shape, result_shape=SHAPES))
    key = tuple(
        data.draw(st.just(each) | st.slices(size) | st.integers(-size, size - 1))
        for each, size in zip(found, shape, strict=True)
    )
    assert_linear_op(lambda x: x[key], lambda x: x[key], values(*shape))


@given(st.data(), SHAPES)
def test_masks(data, shape):
    start = data.draw(st.integers(0, len(shape)))
    stop = data.draw(st.integers(start, len(shape)))
    key = (*[slice(None)] * start, data.draw(arrays.arrays(bool, shape[start:stop])))
    assert_linear_op(lambda x: x[key], lambda x: x[key], values(*shape))


@st.composite
def sliding(draw):
    """Spatial letters, the sizes of an input and of a window by letter, and the options."""
    space = "DHW"[draw(st.integers(0, 2)) :]

    def per_axis(strategy):
        return draw(st.tuples(*[strategy] * len(space)))

    few = st.sampled_from([1, 2, 1, 2, 1, 2, 0])
    sizes = per_axis(st.sampled_from([4, 3, 7 - len(space), 2, 1, 0]))
    image = dict(zip(space, sizes, strict=True), N=draw(few), C=draw(few))
    window = dict(zip(space, per_axis(st.integers(1, 3)), strict=True), I=image["C"], O=draw(few))
    pairs = per_axis(st.tuples(st.integers(0, 2), st.integers(0, 1)))
    padding = draw(st.sampled_from(["same", "valid", pairs]))
    return image, window, {"strides": per_axis(st.integers(1, 3)), "padding": padding}


def shuffled(data, letters):
    return "".join(data.draw(st.permutations(list(letters))))


@given(st.data(), sliding())
def test_convolution(data, drawn):
    image, window, options = drawn
    layout = [shuffled(data, letters) for letters in (image, window, image)]
    dilations = data.draw(st.tuples(*[st.integers(1, 2)] * (len(image) - 2)))
    options |= {"layout": layout, "dilations": dilations}
    x, w = values(*map(image.get, layout[0])), values(*map(window.get, layout[1]), seed=1)
    assert_linear_op(
        lambda x: pg.conv(x, w, **options), lambda x: reference.conv(x, w, **options), x
    )
    assert_linear_op(
        lambda w: pg.conv(x, w, **options), lambda w: reference.conv(x, w, **options), w
    )


@given(st.data(), sliding())
def test_pooling(data, drawn):
    image, window, options = drawn
    layout = shuffled(data, image)
    options |= {"layout": layout, "window": [window[each] for each in layout if each in window]}
    x = values(*map(image.get, layout))
    assert_close(pg.max_pool(x, **options), reference.max_pool(x, **options))
    assert_close(pg.avg_pool(x, **options), reference.avg_pool(x, **options), atol=1e-12)
