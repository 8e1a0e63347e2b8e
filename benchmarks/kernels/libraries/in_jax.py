"""The workloads under jax.jit, on the CPU."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from benchmarks.kernels.libraries import Run
from benchmarks.kernels.workloads import Workload

jax.config.update("jax_platforms", "cpu")


def square_and_add(x: Array) -> Array:
    return x * x + x


def gelu(x: Array, edit: float = 1.0) -> Array:
    return 0.5 * x * (1.0 + jnp.tanh(0.7978845608028654 * (x + 0.044715 * edit * x * x * x)))


def blur(x: Array, edit: float = 1.0) -> Array:
    (height, width), padded = x.shape, jnp.pad(x, 2)
    windows = (padded[i : i + height, j : j + width] for i in range(5) for j in range(5))
    return sum(windows) / (25.0 * edit)


def softmax(x: Array) -> Array:
    return jax.nn.softmax(x)


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    deviation = x - x.mean(-1, keepdims=True)
    variance = (deviation * deviation).mean(-1, keepdims=True)
    return deviation * jax.lax.rsqrt(variance + 1e-5) * weight + bias


def rms_norm(x: Array, weight: Array) -> Array:
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def bilinear_warp(image: Array, flow: Array) -> Array:
    rows, columns = jnp.indices(image.shape, image.dtype, sparse=True)
    spots = [rows + flow[..., 0], columns + flow[..., 1]]
    return jax.scipy.ndimage.map_coordinates(image, spots, order=1, mode="nearest")


def mandelbrot(height: int, width: int) -> Array:
    real = -0.5 + 3.0 * (jnp.arange(width) / width - 0.5)
    imaginary = 3.0 * (jnp.arange(height)[:, None] / height - 0.5)

    def step(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, steps = state
        # A point that has left never comes back, so it needs no mask.
        return x * x - y * y + real, 2.0 * x * y + imaginary, steps + (x * x + y * y <= 4.0)

    zeros = jnp.zeros((height, width))
    return jax.lax.fori_loop(0, 100, step, (zeros, zeros, zeros))[2]


def alpha_compositing(colour: Array, alpha: Array) -> Array:
    def step(state: tuple[Array, Array], sample: tuple[Array, Array]) -> tuple[Any, None]:
        (total, light), (colour, alpha) = state, sample
        total += jnp.where(light >= 1e-3, light * alpha * colour, 0.0)
        return (total, light * (1.0 - alpha)), None

    start = jnp.zeros(len(alpha)), jnp.ones(len(alpha))
    return jax.lax.scan(step, start, (colour.T, alpha.T))[0][0]


def forward(workload: Workload) -> Run:
    f = jax.jit(functools.partial(globals()[workload.name], *workload.sizes.values()))
    inputs = [jnp.array(each) for each in workload.inputs]
    return lambda: [f(*inputs).block_until_ready()]


def with_gradients(workload: Workload) -> Run:
    f = _differentiated(globals()[workload.name])
    arrays = [jnp.array(each) for each in (workload.dy, *workload.inputs)]
    return lambda: jax.block_until_ready(f(*arrays))


def edited(workload: Workload) -> Run:
    """Each run has a constant that no run had before, so no cache can answer."""
    arrays = [jnp.array(each) for each in (workload.dy, *workload.inputs)]
    edits = itertools.count(1)

    def run() -> list[Array]:
        f = functools.partial(globals()[workload.name], edit=1 + 1e-6 * next(edits))
        return jax.block_until_ready(_differentiated(f)(*arrays))

    return run


def _differentiated(f: Callable[..., Array]) -> Callable[..., list[Array]]:
    @jax.jit
    def both(dy: Array, *inputs: Array) -> list[Array]:
        output, pull_back = jax.vjp(f, *inputs)
        return [output, *pull_back(dy)]

    return both
