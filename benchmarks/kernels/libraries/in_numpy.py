"""The workloads in vectorised NumPy."""

import numpy as np
from numpy import ndarray

from benchmarks.kernels.libraries import Run
from benchmarks.kernels.workloads import Workload


def square_and_add(x: ndarray) -> ndarray:
    return x * x + x


def gelu(x: ndarray) -> ndarray:
    return 0.5 * x * (1.0 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def blur(x: ndarray) -> ndarray:
    (height, width), padded, total = x.shape, np.pad(x, 2), np.zeros_like(x)
    for i, j in np.ndindex(5, 5):
        total += padded[i : i + height, j : j + width]
    return total / 25.0


def softmax(x: ndarray) -> ndarray:
    powers = np.exp(x - x.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def layer_norm(x: ndarray, weight: ndarray, bias: ndarray) -> ndarray:
    deviation = x - x.mean(-1, keepdims=True)
    variance = (deviation * deviation).mean(-1, keepdims=True)
    return deviation / np.sqrt(variance + 1e-5) * weight + bias


def rms_norm(x: ndarray, weight: ndarray) -> ndarray:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def bilinear_warp(image: ndarray, flow: ndarray) -> ndarray:
    def neighbours(axis: int) -> tuple[ndarray, ndarray, ndarray]:
        spot = np.indices(image.shape, image.dtype, sparse=True)[axis] + flow[..., axis]
        corner = np.floor(spot)
        index, last = corner.astype(np.intp), image.shape[axis] - 1
        return index.clip(0, last), (index + 1).clip(0, last), spot - corner

    (above, below, down), (left, right, across) = neighbours(0), neighbours(1)
    top = image[above, left] * (1 - across) + image[above, right] * across
    bottom = image[below, left] * (1 - across) + image[below, right] * across
    return top * (1 - down) + bottom * down


def mandelbrot(height: int, width: int) -> ndarray:
    rows, columns = np.indices((height, width), np.float32, sparse=True)
    c = (-0.5 + 3.0 * (columns / width - 0.5) + 3j * (rows / height - 0.5)).ravel()
    z, inside, steps = np.zeros_like(c), np.arange(c.size), np.full(c.size, 100, np.float32)
    for step in range(1, 100):
        z = z * z + c
        stays = z.real * z.real + z.imag * z.imag <= 4.0
        steps[inside[~stays]] = step
        z, c, inside = z[stays], c[stays], inside[stays]
    return steps.reshape(height, width)


def alpha_compositing(colour: ndarray, alpha: ndarray) -> ndarray:
    light = np.ones_like(alpha)
    np.cumprod(1.0 - alpha[:, :-1], -1, out=light[:, 1:])
    return (light * alpha * colour * (light >= 1e-3)).sum(-1)


def matmul(a: ndarray, b: ndarray) -> ndarray:
    return a @ b


def forward(workload: Workload) -> Run:
    f, arguments = globals()[workload.op], [*workload.inputs, *workload.named_sizes.values()]
    return lambda: [f(*arguments)]
