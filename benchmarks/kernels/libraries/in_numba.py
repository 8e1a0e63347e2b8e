"""The workloads as parallel Numba loops, with fast-math, and with every constant a float32."""

import math

import numba
import numpy as np
from numba import prange
from numpy import float32, ndarray

from benchmarks.kernels.libraries import Run
from benchmarks.kernels.workloads import Workload

parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
ZERO, HALF, ONE, TWO = float32(0), float32(0.5), float32(1), float32(2)


@parallel
def square_and_add(x: ndarray, out: ndarray) -> None:
    for r in prange(x.shape[0]):
        for c in range(x.shape[1]):
            out[r, c] = x[r, c] * x[r, c] + x[r, c]


@parallel
def gelu(x: ndarray, out: ndarray) -> None:
    for r in prange(x.shape[0]):
        for c in range(x.shape[1]):
            v = x[r, c]
            inner = float32(0.7978845608028654) * (v + float32(0.044715) * v * v * v)
            out[r, c] = HALF * v * (ONE + math.tanh(inner))


@parallel
def blur(x: ndarray, out: ndarray) -> None:
    height, width = x.shape
    for r in prange(height):
        for c in range(width):
            total = ZERO
            for i in range(-2, 3):
                for j in range(-2, 3):
                    if 0 <= r + i < height and 0 <= c + j < width:
                        total += x[r + i, c + j]
            out[r, c] = total / float32(25)


@parallel
def softmax(x: ndarray, out: ndarray) -> None:
    rows, columns = x.shape
    for r in prange(rows):
        largest, total = x[r, 0], ZERO
        for c in range(columns):
            largest = max(largest, x[r, c])
        for c in range(columns):
            out[r, c] = math.exp(x[r, c] - largest)
            total += out[r, c]
        for c in range(columns):
            out[r, c] /= total


@parallel
def layer_norm(x: ndarray, weight: ndarray, bias: ndarray, out: ndarray) -> None:
    rows, columns = x.shape
    for r in prange(rows):
        total, squares = ZERO, ZERO
        for c in range(columns):
            total += x[r, c]
        mean = total / float32(columns)
        for c in range(columns):
            squares += (x[r, c] - mean) * (x[r, c] - mean)
        scale = ONE / math.sqrt(squares / float32(columns) + float32(1e-5))
        for c in range(columns):
            out[r, c] = (x[r, c] - mean) * scale * weight[c] + bias[c]


@parallel
def rms_norm(x: ndarray, weight: ndarray, out: ndarray) -> None:
    rows, columns = x.shape
    for r in prange(rows):
        squares = ZERO
        for c in range(columns):
            squares += x[r, c] * x[r, c]
        scale = ONE / math.sqrt(squares / float32(columns) + float32(1e-5))
        for c in range(columns):
            out[r, c] = x[r, c] * scale * weight[c]


@parallel
def bilinear_warp(image: ndarray, flow: ndarray, out: ndarray) -> None:
    height, width = image.shape
    for r in prange(height):
        for c in range(width):
            y, x = float32(r) + flow[r, c, 0], float32(c) + flow[r, c, 1]
            row, column = math.floor(y), math.floor(x)
            down, across = y - float32(row), x - float32(column)
            above, below = min(max(row, 0), height - 1), min(max(row + 1, 0), height - 1)
            left, right = min(max(column, 0), width - 1), min(max(column + 1, 0), width - 1)
            top = image[above, left] * (ONE - across) + image[above, right] * across
            bottom = image[below, left] * (ONE - across) + image[below, right] * across
            out[r, c] = top * (ONE - down) + bottom * down


@parallel
def mandelbrot(out: ndarray) -> None:
    height, width = out.shape
    for r in prange(height):
        for c in range(width):
            real = float32(3) * (float32(c) / float32(width) - HALF) - HALF
            imaginary = float32(3) * (float32(r) / float32(height) - HALF)
            x, y, steps = ZERO, ZERO, 0
            while steps < 100 and x * x + y * y <= float32(4):
                x, y = x * x - y * y + real, TWO * x * y + imaginary
                steps += 1
            out[r, c] = steps


@parallel
def alpha_compositing(colour: ndarray, alpha: ndarray, out: ndarray) -> None:
    for ray in prange(alpha.shape[0]):
        total, light = ZERO, ONE
        for s in range(alpha.shape[1]):
            total += light * alpha[ray, s] * colour[ray, s]
            light *= ONE - alpha[ray, s]
            if light < float32(1e-3):
                break
        out[ray] = total


def forward(workload: Workload) -> Run:
    f, inputs = globals()[workload.op], workload.inputs

    def run() -> list[ndarray]:
        out = np.empty_like(workload.dy)  # NumPy's allocator asks for huge pages; Numba's does not
        f(*inputs, out)
        return [out]

    return run
