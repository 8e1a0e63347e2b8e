"""Each kernel of the gallery computes what NumPy does, and its derived gradient is right."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import playground as pg
from compiler.draws import uniform
from gallery_inputs import gallery_inputs


def light_reaching(alpha):
    return np.cumprod(np.c_[np.ones(len(alpha)), 1 - alpha[:, :-1]], axis=1)


def alpha_compositing(colour, alpha):
    light = light_reaching(alpha)
    return np.sum(np.where(light < 1e-3, 0, light) * alpha * colour, axis=1)


def attention(q, k, v):
    weights = np.tril(np.exp(q @ k.mT / np.sqrt(q.shape[-1])))
    return weights / weights.sum(-1, keepdims=True) @ v


def batch_norm(x, weight, bias):
    mean, variance = (f(x, (0, 2, 3), keepdims=True) for f in (np.mean, np.var))
    return (x - mean) / np.sqrt(variance + 1e-5) * weight[:, None, None] + bias[:, None, None]


def bilinear_warp(image, flow):
    spots = np.indices(image.shape) + np.moveaxis(flow, -1, 0)
    rows, columns = (
        np.maximum(0, 1 - abs(np.clip(spot, 0, size - 1)[..., None] - np.arange(size)))
        for spot, size in zip(spots, image.shape, strict=True)
    )
    return np.einsum("hwr,hwc,rc->hw", rows, columns, image)


def cross_entropy(logits, labels):
    is_right = np.arange(logits.shape[-1]) == labels[..., None]
    return np.log(np.exp(logits).sum(-1)) - (logits * is_right).sum(-1)


def gaussian_splats(centre, radius, brightness, height, width):
    pixels = (np.moveaxis(np.indices((height, width)), 0, -1) + 0.5) / (height, width)
    squares = np.sum((pixels[:, :, None] - centre) ** 2, axis=-1)
    return np.exp(-squares / (2 * radius**2)) @ brightness


def layer_norm(x, weight, bias):
    deviation = np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - x.mean(-1, keepdims=True)) / deviation * weight + bias


def mandelbrot(height, width):
    rows, columns = np.indices((height, width))
    c = -0.5 + 3 * (columns / width - 0.5) + 3j * (rows / height - 0.5)
    z, steps = np.zeros_like(c), np.zeros(c.shape)
    for _ in range(100):
        inside = abs(z) <= 2
        z = np.where(inside, z * z + c, z)
        steps += inside
    return steps


def selective_scan(u, dt, a, b, c):
    """With no recurrence: what step j takes in has decayed, by step i, for the time between."""
    clock = np.cumsum(dt, 1)
    decay = np.exp((clock[:, :, None] - clock[:, None])[..., None] * a)
    return np.einsum("ij,nijds,njd,njs,nis->nid", np.tri(u.shape[1]), decay, dt * u, b, c)


def sobel(x):
    down = np.outer([-1, 0, 1], [1, 2, 1])
    windows = sliding_window_view(x, (3, 3))
    return np.hypot(np.tensordot(windows, down), np.tensordot(windows, down.T))


def splat(positions, values, *shape):
    rows, columns = (
        np.maximum(0, 1 - abs(spots[:, None] - np.arange(size)))
        for spots, size in zip(positions.T, shape, strict=True)
    )
    return np.einsum("nr,nc,n->rc", rows, columns, values)


IN_NUMPY = {
    "alpha_compositing": alpha_compositing,
    "attention": attention,
    "batch_norm": batch_norm,
    "bilinear_warp": bilinear_warp,
    "blur": lambda x: sliding_window_view(np.pad(x, 2), (5, 5)).mean((2, 3)),
    "cross_entropy": cross_entropy,
    "dropout": lambda x: 2 * x * (uniform(0, 0, x.shape[-1:], x.shape[:-1]) >= 0.5),
    "gaussian_splats": gaussian_splats,
    "gelu": lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    "layer_norm": layer_norm,
    "mandelbrot": mandelbrot,
    "matmul": np.matmul,
    "max_pool": lambda x: sliding_window_view(x, (2, 2), (1, 2))[:, ::2, ::2].max((3, 4)),
    "quantiser": lambda x, step: step * np.clip(np.rint(x / step), -8, 7),
    "rms_norm": lambda x, weight: x * weight / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-5),
    "running_product": lambda x: np.cumprod(x, -1),
    "selective_scan": selective_scan,
    "sobel": sobel,
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
    "splat": splat,
    "square_and_add": lambda x: x * x + x,
}


def test_the_names():
    assert pg.gallery.names() == list(IN_NUMPY)


@pytest.mark.parametrize("name", IN_NUMPY)
def test_the_output_is_numpys(name):
    inputs, sizes = gallery_inputs(name)
    expected = IN_NUMPY[name](*(each.astype(np.float64) for each in inputs), *sizes.values())
    output = pg.gallery.load(name)(*inputs, **sizes).numpy()
    assert output.shape == expected.shape
    np.testing.assert_allclose(output, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in IN_NUMPY if name != "mandelbrot"])
def test_the_derived_gradient_passes_the_checker(name):
    inputs, sizes = gallery_inputs(name)
    pg.check_gradients(pg.gallery.load(name), *inputs, kwargs=sizes).raise_for_failures()


def test_the_quantiser_passes_gradients_straight_through():
    x = np.float32([-5, -0.7, 0.2, 3.3, 4])
    by_x, by_step = pg.grad(pg.gallery.load("quantiser"), (0, 1))(x, 0.5)
    assert by_x.numpy().tolist() == [0, 1, 1, 1, 0]
    assert by_step.item() == pytest.approx(-8 + 0.4 - 0.4 + 0.4 + 7)


@pytest.mark.parametrize(("p", "expected"), [(0, 1), (1, 0)])
def test_dropout_of_none_and_of_all(p, expected):
    dropout, x = pg.gallery.load("dropout"), np.ones((4, 99))
    assert (dropout(x, p=p).numpy() == expected).all()
    assert (pg.grad(dropout)(x, p=p).numpy() == expected).all()


def test_the_inputs_stop_some_rays_early_and_not_others():
    (_, alpha), _ = gallery_inputs("alpha_compositing")
    assert set(light_reaching(alpha)[:, -1] < 1e-3) == {True, False}


@pytest.mark.parametrize(
    ("name", "message"),
    [("sofmax", "did you mean 'softmax'"), ("../gallery/blur", "it has alpha_compositing, ")],
)
def test_an_unknown_name(name, message):
    with pytest.raises(ValueError, match=message):
        pg.gallery.load(name)
