"""The oracle gives the values that were worked out for it, and NumPy's."""

from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from playground import reference
from support import noise

M = [[1, 2, 3], [4, 5, 6]]


def count(*shape, start=1):
    return np.arange(start, start + np.prod(shape), dtype=np.float32).reshape(shape)


def test_transpose():
    assert reference.transpose(M).tolist() == [[1, 4], [2, 5], [3, 6]]
    x = count(2, 3, 4)
    assert_array_equal(reference.transpose(x, (1, -1, 0)), x.transpose(1, 2, 0), strict=True)


def test_matmul():
    assert reference.matmul(M, [[7, 8], [9, 10], [11, 12]]).tolist() == [[58, 64], [139, 154]]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 4, 3), (3,)),
        ((2, 1, 2, 3), (4, 3, 5)),
        ((2, 0), (0, 3)),
    ],
)
def test_matmul_of_vectors_batches_and_nothing(left, right):
    a, b = count(*left), count(*right)
    assert_array_equal(reference.matmul(a, b), a @ b, strict=True)


def test_reduce():
    assert reference.reduce(M, 0.0, add, axes=(1,)).tolist() == [6, 15]
    assert reference.reduce(M, 0.0, add, axes=(0,)).tolist() == [5, 7, 9]
    assert reference.reduce(np.zeros((1, 0, 1, 1)), 0.0, add, axes=(0, 1, 2)).tolist() == [0]
    assert reference.reduce(M, 0, lambda total, v: 10 * total + v).tolist() == 123456


@pytest.mark.parametrize("shape", [(2, 2), (1, 2, 1, 2)])
def test_map(shape):
    a = count(*shape)
    result = reference.map(lambda a, b, c: 100 * a + 10 * b + c, a, 10 * a, 100 * a)
    assert_array_equal(result, np.float32([300, 600, 900, 1200]).reshape(shape), strict=True)


def test_map_with_index():
    assert reference.map_with_index(lambda v, r, c: v + r + c, M).tolist() == [[1, 3, 5], [5, 7, 9]]
    x = count(2, 3, 1, 2)
    result = reference.map_with_index(lambda v, *at: v + sum(at), x)
    assert_array_equal(result, x + np.indices(x.shape).sum(0))


def test_slice():
    assert reference.slice(M, (0, 0), (2, 3), (1, 2)).tolist() == [[1, 3], [4, 6]]
    result = reference.slice(count(2, 3, 4, 5, start=0), (1, 0, 0, 0), (2, 3, 4, 5), (1, 2, 2, 2))
    assert result.shape == (1, 2, 2, 3)
    assert result.ravel().tolist() == [60, 62, 64, 70, 72, 74, 100, 102, 104, 110, 112, 114]


@pytest.mark.parametrize(
    ("length", "w", "options", "same", "valid"),
    [
        (4, [5, 6], {}, [17, 28, 39, 20], [17, 28, 39]),
        (6, [1, 1, 1], {"strides": 2}, [6, 12, 11], [6, 12]),
        (5, [1, 1, 1], {"strides": 2, "dilations": 2}, [4, 9, 8], [9]),
        (2, [1, 1, 1], {}, [3, 3], []),
    ],
)
def test_conv_in_one_dimension(length, w, options, same, valid):
    x = count(1, 1, length)
    assert reference.conv(x, [[w]], padding="same", **options).tolist() == [[same]]
    assert reference.conv(x, [[w]], **options).tolist() == [[valid]]


def test_conv_in_two_dimensions():
    x, w = count(1, 1, 4, 4), count(1, 1, 2, 2, start=5)
    same = [[100, 126, 152, 76], [204, 230, 256, 124], [308, 334, 360, 172], [149, 160, 171, 80]]
    assert reference.conv(x, w, padding="same").tolist() == [[same]]
    assert reference.conv(x, w, padding=[(0, 1), (0, 1)]).tolist() == [[same]]
    assert reference.conv(x, w).tolist() == [[[row[:3] for row in same[:3]]]]


def test_conv_in_any_layout():
    x, w, layout = count(2, 3, 1, 4), count(1, 3, 2, 3), ("CHNW", "OHIW", "CHNW")
    same = reference.conv(x, w, padding="same", layout=layout)
    assert same.shape == (1, 3, 1, 4)
    assert same[0, :, 0].tolist() == [
        [1110, 1688, 1838, 1226],
        [1683, 2514, 2685, 1761],
        [878, 1280, 1358, 866],
    ]
    assert reference.conv(x, w, layout=layout).tolist() == [[[[2514, 2685]]]]
    turned = reference.conv(x, w.transpose(0, 3, 2, 1), layout=("CHNW", "OWIH", "CHNW"))
    assert turned.tolist() == [[[[2514, 2685]]]]


def test_a_dilated_conv_in_three_dimensions():
    x, w, layout = np.ones((1, 2, 2, 2, 1)), np.ones((1,) * 5), ("NDHWC", "DHWIO", "NDHWC")
    result = reference.conv(x, w, padding="same", dilations=(2, 2, 2), layout=layout)
    assert_array_equal(result, x, strict=True)


def test_conv_over_batches_and_features():
    x, w = noise(2, 3, 7, 6), noise(4, 3, 2, 3, seed=1)
    patches = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, :, ::2, ::2]
    expected = np.einsum("nchwij,ocij->nohw", patches, w)
    assert_allclose(reference.conv(x, w, strides=(1, 2), dilations=(2, 1)), expected, atol=1e-5)


def test_padding_does_not_count_in_a_pool():
    x = -count(1, 1, 5)
    assert reference.max_pool(x, 2).tolist() == [[[-1, -3]]]
    assert reference.max_pool(x, 2, padding="same").tolist() == [[[-1, -3, -5]]]
    assert reference.avg_pool(x, 2, padding="same").tolist() == [[[-1.5, -3.5, -5]]]
    assert reference.avg_pool(x, 3, strides=2, padding=[(1, 0)]).tolist() == [[[-1.5, -3]]]


def test_pools_in_another_layout():
    x = noise(2, 4, 6, 3)
    x[1, 3, 4, 2] = np.nan
    blocks = x.reshape(2, 2, 2, 2, 3, 3)
    assert_array_equal(reference.max_pool(x, (2, 3), layout="NHWC"), blocks.max((2, 4)))
    assert_allclose(reference.avg_pool(x, (2, 3), layout="NHWC"), blocks.mean((2, 4)), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reference.map(add, M, [1, 2, 3]), r"map .* \[\(2, 3\), \(3,\)\]"),
        (lambda: reference.reduce(M, 0, add, axes=(2,)), r"reduce .* \(2, 3\)"),
        (lambda: reference.transpose(M, (0, 0)), "transpose needs distinct"),
        (lambda: reference.transpose(M, (0,)), "transpose needs every"),
        (lambda: reference.slice(M, (0, 0), (2, 4)), r"slice .* \(2, 3\)"),
        (lambda: reference.matmul(M, M), r"matmul .* \(2, 3\) and \(2, 3\)"),
        (lambda: reference.conv(M, M), "conv .* at least 3"),
        (lambda: reference.conv([M], [M[:1]]), "2 features, and a filter for 1"),
        (lambda: reference.conv([M], [M], padding="full"), "conv .* 'full'"),
        (lambda: reference.conv([M], [M], layout=("NCW", "OIH", "NCW")), "same letters"),
        (lambda: reference.max_pool([M], 2, strides=0), "max_pool needs strides"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
