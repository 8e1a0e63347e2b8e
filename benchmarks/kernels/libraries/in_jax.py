"""The workloads under jax.jit, on the CPU."""

import functools
import itertools
from collections.abc import Callable, Sequence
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
    return _standardised(x, -1) * weight + bias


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


def attention(q: Array, k: Array, v: Array) -> Array:
    length, depth = q.shape[-2:]
    scores = jnp.where(jnp.tri(length, dtype=bool), q @ k.mT * depth**-0.5, -jnp.inf)
    return jax.nn.softmax(scores) @ v


def softmax_columns(x: Array) -> Array:
    return jax.nn.softmax(x, 0)


def batch_norm(x: Array, weight: Array, bias: Array) -> Array:
    return _standardised(x, (0, 2, 3)) * weight[:, None, None] + bias[:, None, None]


def group_norm(x: Array, weight: Array, bias: Array) -> Array:
    groups = _standardised(x.reshape(len(x), 8, -1), -1)
    return groups.reshape(x.shape) * weight[:, None, None] + bias[:, None, None]


def _standardised(x: Array, axes: int | tuple[int, ...]) -> Array:
    deviation = x - x.mean(axes, keepdims=True)
    return deviation * jax.lax.rsqrt((deviation * deviation).mean(axes, keepdims=True) + 1e-5)


def cumulative_sum(x: Array) -> Array:
    return jnp.cumsum(x, -1)


def selective_scan(u: Array, dt: Array, a: Array, b: Array, c: Array) -> Array:
    def step(state: Array, now: list[Array]) -> tuple[Array, Array]:
        u, dt, b, c = now
        state = jnp.exp(dt[..., None] * a) * state + (dt * u)[..., None] * b[:, None]
        return state, (state * c[:, None]).sum(-1)

    steps = [each.swapaxes(0, 1) for each in (u, dt, b, c)]
    return jax.lax.scan(step, jnp.zeros((len(u), *a.shape)), steps)[1].swapaxes(0, 1)


def scatter_add(values: Array, bins: Array, count: int) -> Array:
    return jax.ops.segment_sum(values, bins, count)


def mean_loss(a: Array, b: Array) -> Array:
    difference = a - b
    return (difference * difference + abs(difference)).mean()


def matmul(a: Array, b: Array) -> Array:
    return a @ b


def conv_channels_last(x: Array, filters: Array) -> Array:
    layouts = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layouts)


def conv_channels_first(x: Array, filters: Array) -> Array:
    return jax.lax.conv(x, filters, (1, 1), "SAME")


def forward(workload: Workload) -> Run:
    f, inputs = jax.jit(function(workload)), [jnp.array(each) for each in workload.inputs]
    return lambda: [f(*inputs).block_until_ready()]


def with_gradients(workload: Workload) -> Run:
    f = differentiated(function(workload), workload.floats)
    arrays = [jnp.array(each) for each in (workload.dy, *workload.inputs)]
    return lambda: jax.block_until_ready(f(*arrays))


def edited(workload: Workload) -> Run:
    """Each run has a constant that no run had before, so no cache can answer."""
    arrays = [jnp.array(each) for each in (workload.dy, *workload.inputs)]
    edits = itertools.count(1)

    def run() -> list[Array]:
        f = functools.partial(globals()[workload.op], edit=1 + 1e-6 * next(edits))
        return jax.block_until_ready(differentiated(f, workload.floats)(*arrays))

    return run


def function(workload: Workload) -> Callable[..., Array]:
    return lambda *inputs: globals()[workload.op](*inputs, *workload.named_sizes.values())


def differentiated(f: Callable[..., Array], floats: Sequence[int]) -> Callable[..., list[Array]]:
    @jax.jit
    def both(dy: Array, *inputs: Array) -> list[Array]:
        output, pull_back = jax.vjp(f, *inputs)
        gradients = pull_back(dy)
        return [output, *(gradients[position] for position in floats)]

    return both
