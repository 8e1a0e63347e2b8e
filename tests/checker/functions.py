"""Functions with right gradients, written in NumPy; inputs for them; and ways to spoil a rule."""

import numpy as np

import playground as pg


def op(forward, backward):
    """From NumPy functions of x, and of x and dy. `.calls` counts the evaluations."""

    @pg.custom_grad
    def f(x):
        f.calls += 1
        array = x.numpy()

        def rule(dy):
            with np.errstate(all="ignore"):
                return pg.tensor(np.broadcast_to(backward(array, dy.numpy()), x.shape), x.dtype)

        with np.errstate(all="ignore"):
            return pg.tensor(np.asarray(forward(array))), rule

    f.calls = 0
    return f


def _each(f, slope):
    return f, lambda x, dy: dy * slope(x)


def _summed(f, slope):
    return lambda x: f(x).sum(), lambda x, dy: dy * slope(x)


def _weights(x):
    size = x.shape[-1]
    if size not in _WEIGHTS:
        _WEIGHTS[size] = np.float32(np.random.default_rng(7).normal(0, size**-0.5, (size, size)))
    return _WEIGHTS[size]


_WEIGHTS = {}


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _gelu_slope(x):
    t = np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))
    return 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * 0.7978845608 * (1 + 0.134145 * x * x)


def _softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _softmax_rule(x, dy):
    y = _softmax(x)
    return y * (dy - (y * dy).sum(-1, keepdims=True))


def _logsumexp(x):
    return x.max(-1) + np.log(np.exp(x - x.max(-1, keepdims=True)).sum(-1))


def _layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _layer_norm_rule(x, dy):
    y = _layer_norm(x)
    centred = dy - dy.mean(-1, keepdims=True) - y * (dy * y).mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def _blur(x, sign=1):
    return 0.4 * x + 0.35 * np.roll(x, sign, 0) + 0.25 * np.roll(x, -2 * sign, 1)


def _median_of_three(x):
    """For each element, which of it and its neighbours is the median; and those three."""
    three = np.stack([np.roll(x, shift, 1) for shift in (-1, 0, 1)])
    return np.argsort(three, 0, kind="stable")[1], three


def _in_float32(forward, backward):
    return (
        lambda x: forward(np.float32(x)).astype(x.dtype),
        lambda x, dy: backward(np.float32(x), np.float32(dy)),
    )


ELEMENTWISE = {
    "identity": _each(lambda x: x, lambda x: 1),
    "cube": _each(lambda x: x * x * x, lambda x: 3 * x * x),
    "exp": _each(np.exp, np.exp),
    "log": _each(np.log, lambda x: 1 / x),
    "sqrt": _each(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "reciprocal": _each(lambda x: 1 / x, lambda x: -1 / (x * x)),
    "sin": _each(lambda x: np.sin(30 * x), lambda x: 30 * np.cos(30 * x)),
    "versine": _each(lambda x: 1 - np.cos(x), np.sin),
    "tanh": _each(np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "softplus": _each(lambda x: np.log(1 + np.exp(x)), _sigmoid),
    "gelu": _each(
        lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))), _gelu_slope
    ),
    "relu": _each(lambda x: np.maximum(x, 0), lambda x: x > 0),
    "abs": _each(np.abs, np.sign),
    "clip": _each(lambda x: np.clip(x, -1, 1), lambda x: abs(x) <= 1),
    "sawtooth": _each(lambda x: x - np.floor(x), lambda x: 1),
    "tiny": _each(lambda x: 1e-12 * x * x, lambda x: 2e-12 * x),
    "offset": _each(lambda x: x * x + 1000, lambda x: 2 * x),
    "rounded constant": _each(lambda x: x / 3, lambda x: 0.333333),
}
DENSE = {
    "sum": _summed(lambda x: x, lambda x: 1),
    "sum of squares": _summed(np.square, lambda x: 2 * x),
    "sum of relu": _summed(lambda x: np.maximum(x, 0), lambda x: x > 0),
    "sum of abs": _summed(np.abs, np.sign),
    "mean of tanh": _summed(lambda x: np.tanh(x) / x.size, lambda x: np.cosh(x) ** -2 / x.size),
    "running total": (lambda x: np.square(x).cumsum()[-1], lambda x, dy: 2 * x * dy),
    "cumulative sum": (lambda x: x.cumsum(1), lambda x, dy: dy[:, ::-1].cumsum(1)[:, ::-1]),
    "row norm": (
        lambda x: np.linalg.norm(x, axis=1),
        lambda x, dy: x * (dy / np.linalg.norm(x, axis=1))[:, None],
    ),
    "row max": (
        lambda x: x.max(1),
        lambda x, dy: dy[:, None] * (np.arange(x.shape[1]) == x.argmax(1)[:, None]),
    ),
    "softmax": (_softmax, _softmax_rule),
    "logsumexp": (_logsumexp, lambda x, dy: dy[:, None] * _softmax(x)),
    "layer norm": (_layer_norm, _layer_norm_rule),
    "matmul": (lambda x: x @ _weights(x), lambda x, dy: dy @ _weights(x).T),
    "dense relu": (
        lambda x: np.maximum(x @ _weights(x), 0),
        lambda x, dy: (dy * (x @ _weights(x) > 0)) @ _weights(x).T,
    ),
    "dense relu loss": (
        lambda x: np.maximum(x @ _weights(x), 0).mean(),
        lambda x, dy: (dy / x.size * (x @ _weights(x) > 0)) @ _weights(x).T,
    ),
    "blur": (_blur, lambda x, dy: _blur(dy, -1)),
    "blurred log": (lambda x: _blur(np.log(x)), lambda x, dy: _blur(dy, -1) / x),
    "median filter": (
        lambda x: np.choose(*_median_of_three(x)),
        lambda x, dy: sum(
            np.roll(dy * (_median_of_three(x)[0] == at), 1 - at, 1) for at in range(3)
        ),
    ),
    "transpose": (lambda x: x.T, lambda x, dy: dy.T),
}
CASTING = {
    f"{name} in float32": _in_float32(*{**ELEMENTWISE, **DENSE}[name])
    for name in ["cube", "tanh", "gelu", "relu", "softmax", "matmul", "sum of squares"]
}
FUNCTIONS = {**ELEMENTWISE, **DENSE, **CASTING}

INPUTS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "uniform": lambda random, shape: random.random(shape),
    "half zeros": lambda random, shape: random.normal(size=shape) * random.integers(0, 2, shape),
    "integers": lambda random, shape: random.integers(-3, 4, shape),
    "wide": lambda random, shape: 10 * random.normal(size=shape),
    "near 100": lambda random, shape: 100 + random.normal(size=shape),
    "tiny": lambda random, shape: 1e-8 * random.normal(size=shape),
    "huge": lambda random, shape: 1e8 * random.normal(size=shape),
    "all scales": lambda random, shape: 10 ** random.uniform(-8, 8, shape),
}


def sample(values, shape, seed=0):
    return np.float32(INPUTS[values](np.random.default_rng(seed), shape))


def spoiled(backward, factor, index=...):
    """The rule, with some elements of its result scaled."""

    def wrong(x, dy):
        gradient = np.array(np.broadcast_to(backward(x, dy), x.shape), np.float64)
        gradient[index] *= factor
        return gradient

    return wrong
