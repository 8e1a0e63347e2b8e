"""Runs one call on both devices."""

import numpy as np

import playground as pg


def on_gpu(*arrays):
    return [pg.tensor(each, device="cuda") for each in arrays]


def outcome(run):
    """The values, or the words of the error."""
    try:
        return np.asarray(run())
    except pg.OutOfBoundsError as error:
        return np.array(str(error))


def assert_close(actual, expected):
    """To within the rounding of a few hundred operations on the largest value."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    tolerance = 200 * np.finfo(expected.dtype).eps
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


def value_and_gradients(kernel, inputs, device, named):
    with pg.device(device):
        tensors = [pg.tensor(each) for each in inputs]
        with pg.Tape() as tape:
            tape.watch(floats := [each for each in tensors if each.dtype.kind == "f"])
            output = kernel(*tensors, **named)
        dy = np.random.default_rng(5).standard_normal(output.shape).astype(output.dtype)
        gradients = tape.gradient(output, floats, pg.tensor(dy)) if floats else []
    assert {each.device for each in (output, *gradients)} == {device}
    return [each.numpy() for each in (output, *gradients)]


def assert_as_on_the_cpu(kernel, *inputs, **named):
    """The output, and the gradient of every float input."""
    results = (value_and_gradients(kernel, inputs, device, named) for device in ("cuda", "cpu"))
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)
