"""What `randomUniform` should give, in NumPy, and kernels that draw in several ways."""

from typing import NamedTuple

import numpy as np


def threefry(key, counter):
    """On arrays, a round at a time."""
    a, b, x, y = np.broadcast_arrays(*(np.int64(each) % 2**32 for each in (*key, *counter)))
    keys = [a, b, a ^ b ^ 0x1BD11BDA] * 3
    for step in range(21):
        if step % 4 == 0:
            x, y = (x + keys[step // 4]) % 2**32, (y + keys[step // 4 + 1] + step // 4) % 2**32
        if step < 20:
            by = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8]
            x = (x + y) % 2**32
            y = (y << by | y >> 32 - by) % 2**32 ^ x
    return x, y


def uniform(seed, draw, shape, batch=()):
    """As the docs define it, for an output of the shape `batch + shape`."""
    item = np.arange(np.prod(batch, dtype=int)).reshape(batch + (1,) * len(shape))
    words = [*np.indices(shape, sparse=True), draw] if shape else [0, draw]
    words, key = [0] * (len(words) % 2) + words, (seed, item)
    for counter in zip(words[::2], words[1::2], strict=True):
        key = threefry(key, counter)
    return (key[0] >> 8) / 2**24


# By name: a signature, the shapes of its inputs, and code that leaves an element's value in `y`.
# The shapes are square, so that a mask from the wrong position would fit.
_OPS = {
    "elementwise": ("X[..., R, C]", [(2, 3, 5, 5)], "y = sin(getXAtOutCoords());"),
    "broadcast": ("X[R, C], W[C]", [(6, 6), (6,)], "y = getXAtOutCoords() * getWAtOutCoords();"),
    "transpose": ("X[R, C] -> [C, R]", [(6, 6)], "y = getX(at.y, at.x);"),
    "one for each item": (
        "X[..., C], W[C] -> [...]",
        [(9, 9), (9,)],
        "for (int c = 0; c < C; c++) y += getX(c) * getW(c);",
    ),
    "matmul": (
        "A[..., M, K], B[K, N] -> [..., M, N]",
        [(3, 17, 17), (17, 17)],
        "for (int k = 0; k < K; k++) y += getA(at.x, k) * getB(k, at.y);",
    ),
    "cumulative sum": ("X[..., N]", [(4, 19)], "for (int n = 0; n <= at; n++) y += getX(n);"),
    "lookup": ("X[N]", [(20,)], "y = getX(int(abs(getX(at)) * 3.0) % N);"),
}


def _source(signature, code, factor):
    output = signature.split("->")[-1].split("]")[0].replace("...,", "")
    return f"""#pragma signature {signature}
    uniform int seed = 7;
    float keep() {{ return float(randomUniform(seed, 1) < 0.5); }}
    void main() {{
      {"ivec2" if "," in output else "int"} at = getOutputCoords();
      float y = 0.0;
      {code}
      setOutput({factor} * y);
    }}"""


class Masked(NamedTuple):
    source: str
    unmasked: str
    shapes: list[tuple[int, ...]]


MASKED = {
    name: Masked(_source(signature, code, "keep()"), _source(signature, code, "1.0"), shapes)
    for name, (signature, shapes, code) in _OPS.items()
}
