"""Arguments on which a product and a sum, rounded once, differ from any other way."""

import itertools

import numpy as np

FMA = "void main() { setOutput(fma(getAAtOutCoords(), getBAtOutCoords(), getCAtOutCoords())); }"


@np.errstate(all="ignore")
def hard_arguments(dtype, count=500):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    anything = np.frombuffer(random.bytes(3 * count * limits.dtype.itemsize), dtype).reshape(3, -1)
    a, b, c = random.standard_normal((3, count)).astype(dtype)
    scales = (2.0 ** random.integers(-2 * limits.nmant, 2 * limits.nmant, count)).astype(dtype)
    tiny, whole = np.sqrt(limits.tiny), 2.0 ** (limits.nmant // 2 + 1) + 1
    edges = [0, -0.0, 1, -3, limits.max, -limits.max, limits.tiny, np.inf, -np.inf, np.nan]
    sorts = [
        anything,
        (a, b, -a * b),
        (a, b, c * scales),
        (a * tiny, b * tiny, c * limits.tiny),
        # In float32 the product is a tie, which only the far smaller term breaks.
        ([whole, whole], [whole, whole], [1e-30, -1e-30]),
        np.transpose(list(itertools.product(edges, repeat=3))),
    ]
    return [np.concatenate(each).astype(dtype) for each in zip(*sorts, strict=True)]


def assert_same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()
