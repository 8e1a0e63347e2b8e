"""Every op, with inputs and with what NumPy or the oracle makes of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import playground as pg
from playground import reference
from support import noise


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    call: Callable
    expected: Callable
    inputs: tuple  # the floats among them are float64, and away from kinks and poles


def values(*shape, seed=0):
    return noise(*shape, dtype=np.float64, seed=seed)


def like(name, *inputs, expected=None, **options):
    """The op does what NumPy's function of that name does, or the one given."""
    expected = expected or getattr(np, name)
    return Case(name, partial(getattr(pg, name), **options), partial(expected, **options), inputs)


def indexed(key, x=None):
    return Case("index", lambda x: x[key], lambda x: x[key], (CUBE if x is None else x,))


def joined(name, expected, *inputs, **options):
    op = getattr(pg, name)
    return Case(name, lambda *xs: op(xs, **options), lambda *xs: expected(xs, **options), inputs)


GIVE_SEVERAL = set()


def flattened(name, expected, *inputs, **options):
    """For an op with several results, which it joins."""
    GIVE_SEVERAL.add(name)

    def theirs(*xs):
        return np.concatenate(
            [each.ravel() for each in expected(*xs, **options)], dtype=xs[0].dtype
        )

    return Case(
        name, lambda *xs: pg.concat(getattr(pg, name)(*xs, **options), axis=None), theirs, inputs
    )


def with_arguments(name, x, *arguments, **options):
    """For an op that takes them only by position."""
    ours, theirs = (getattr(each, name) for each in (pg, np))
    return Case(
        name,
        lambda x: ours(x, *arguments, **options),
        lambda x: theirs(x, *arguments, **options),
        (x,),
    )


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


def softmax(x, axis=-1):
    return np.exp(x - logsumexp(x, axis, True))


def tensorflow_conv(name, x, w, layout, **options):
    expected = partial(reference.conv, layout=(*layout, layout[0]), **options)
    return Case(
        name, partial(getattr(pg, name), data_format=layout[0], **options), expected, (x, w)
    )


X, Y, CUBE = values(2, 3), values(2, 1, 3, seed=1), values(2, 3, 2)
POSITIVE, UNIT = np.abs(X) + 0.1, np.tanh(X)
INTS, MASK = np.int32([[5, -3, 0], [12, 7, 1]]), np.array([True, False, True])

ANY_REAL = """abs asinh atan ceil cos cosh exp expm1 floor isfinite isinf isnan negative positive
    reciprocal round sign signbit sin sinh square tan tanh trunc"""
UNARY = [
    *(like(name, X) for name in ANY_REAL.split()),
    *(like(name, POSITIVE) for name in ("log", "log1p", "log2", "log10", "sqrt")),
    *(like(name, UNIT) for name in ("acos", "asin", "atanh")),
    like("acosh", 1 + POSITIVE),
    like("rsqrt", POSITIVE, expected=lambda x: 1 / np.sqrt(x)),
    like("relu", X, expected=lambda x: np.where(x < 0, 0, x)),
    like("sigmoid", X, expected=lambda x: 1 / (1 + np.exp(-x))),
    like("logical_not", X.round()),
]
ANY_REALS = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less
    less_equal logaddexp logical_and logical_or logical_xor maximum minimum multiply nextafter
    not_equal remainder subtract"""
BINARY = [*(like(name, X, Y) for name in ANY_REALS.split()), like("pow", POSITIVE, Y)]

BITS = [
    *(like(f"bitwise_{name}", INTS, INTS[1]) for name in ("and", "or", "xor")),
    *(like(f"bitwise_{name}_shift", INTS, INTS[1]) for name in ("left", "right")),
    like("bitwise_invert", INTS),
    like("bitwise_invert", MASK),
]

ALONG = [{}, {"axis": -1}, {"axis": (0, 2), "keepdims": True}]
REDUCTIONS = [
    *(
        like(name, CUBE, **options)
        for name in ("sum", "mean", "prod", "var", "std", "max", "min")
        for options in ALONG
    ),
    *(like(name, CUBE.round(), **options) for name in ("any", "all") for options in ALONG),
    *(like("logsumexp", CUBE, expected=logsumexp, **options) for options in ALONG),
    *(like(name, CUBE, **options) for name in ("argmax", "argmin") for options in ALONG[:2]),
    like("argmax", CUBE, axis=1, keepdims=True),
    like("sum", CUBE, axis=()),
    like("var", CUBE, axis=1, correction=1),
    like("cumulative_sum", CUBE, axis=1, expected=np.cumsum),
    like(
        "cumulative_sum",
        X[0],
        include_initial=True,
        expected=lambda x, include_initial: np.insert(np.cumsum(x), 0, 0),
    ),
    like("softmax", CUBE, expected=softmax),
    like("softmax", CUBE, expected=softmax, axis=1),
    like("log_softmax", CUBE, expected=lambda x: np.log(softmax(x))),
]

SHAPES = [
    like("reshape", CUBE, shape=(3, -1), expected=lambda x, shape: x.reshape(shape)),
    like("transpose", CUBE, expected=reference.transpose),
    like("transpose", CUBE, axes=(0, 2, 1), expected=reference.transpose),
    like("permute_dims", CUBE, axes=(1, -1, 0)),
    like("matrix_transpose", CUBE),
    like("broadcast_to", Y, shape=(2, 2, 2, 3)),
    like("expand_dims", X, axis=-1),
    like("expand_dims", X, axis=(0, 2)),
    like("squeeze", Y),
    like("squeeze", Y[:1], axis=1),
    like("flip", CUBE),
    like("flip", CUBE, axis=1),
    like("pad", X, pad_width=1),
    like("pad", X, pad_width=[(0, 2), (1, 0)], constant_values=7),
    like("tril", CUBE),
    like("triu", X, k=1),
    joined("concat", np.concatenate, X, X[:, :1], X[:, :0], axis=-1),
    joined("concat", np.concatenate, X, Y, axis=None),
    joined("stack", np.stack, X, POSITIVE, axis=-1),
    indexed(np.s_[1]),
    indexed(np.s_[::-1, None, 2:0:-2, ...]),
    indexed(np.s_[[1, 1, 0], :, [0, 0, -1]]),
    indexed(np.s_[:, MASK]),
    indexed(CUBE > 0),
]

OTHERS = [
    like("where", MASK, X, Y),
    Case("clip", pg.clip, np.clip, (X, Y - 0.4, Y + 0.4)),
    Case("clip", pg.clip, np.clip, (X, Y + 0.4, Y - 0.4)),
    Case("clip", partial(pg.clip, max=0.3), lambda x: np.minimum(x, 0.3), (X,)),
    Case("astype", lambda x: pg.astype(x, "float64"), np.float64, (X,)),
    Case("astype", lambda x: pg.astype(x, "int32"), np.int32, (3 * X,)),
    Case("tensor", lambda x: pg.tensor(x, "float64"), np.float64, (X,)),
    Case("full", lambda x: pg.full((2, 3), x), lambda x: np.full((2, 3), x), (values(),)),
    like("full_like", X, values()),
    like("zeros_like", X),
    like("ones_like", INTS),
    like("matmul", X, X.T, expected=reference.matmul),
    *(
        like("matmul", values(*a), values(*b, seed=1))
        for a, b in [
            ((3,), (3,)),
            ((2, 2, 3), (3,)),
            ((3,), (2, 3, 2)),
            ((2, 1, 3), (3, 2)),
            ((2, 1, 1, 2), (3, 2, 2)),
        ]
    ),
    like("conv", values(1, 2, 5), values(2, 2, 2), expected=reference.conv, padding="same"),
    like("conv", values(1, 1, 4, 3), values(1, 1, 2, 2), expected=reference.conv, dilations=(2, 1)),
    tensorflow_conv("conv1d", values(1, 2, 5), values(2, 2, 1), ("NCW", "WIO"), strides=2),
    tensorflow_conv("conv2d", values(1, 3, 2, 2), values(2, 1, 2, 2), ("NHWC", "HWIO")),
    tensorflow_conv(
        "conv3d", values(1, 2, 3, 2, 1), values(2, 2, 1, 1, 1), ("NDHWC", "DHWIO"), padding="same"
    ),
    *(
        like(name, values(1, 3, 3, 2), expected=getattr(reference, name), window=2, **options)
        for name in ("max_pool", "avg_pool")
        for options in [{}, {"strides": (1, 2), "padding": "same", "layout": "NHWC"}]
    ),
]

INDICES = np.int32([[2, 0, 2, -1], [1, 1, -3, 0]])
WITH_ZEROS = np.array([[0.5, 0, -2, 1.5, 0.7], [0, 1.2, 0, -0.8, 0]])

REARRANGING = [
    with_arguments("moveaxis", CUBE, 0, -1),
    with_arguments("moveaxis", CUBE, (2, 0), (1, 2)),
    with_arguments("tile", X, (2, 1, 2)),
    with_arguments("tile", X, (2,)),
    with_arguments("repeat", X, 2),
    with_arguments("repeat", X, [2, 0, 1], axis=1),
    like("roll", X, shift=-8),
    like("roll", CUBE, shift=(1, 5), axis=(0, 1)),
    like("take", X[0], INDICES[0]),
    like("take", X, INDICES, axis=-1),
    like("take_along_axis", X, INDICES, axis=1),
    like("take_along_axis", X, np.int64([[1], [0], [1]]), axis=0),
    like("sort", CUBE, axis=1),
    like("sort", X, descending=True, expected=lambda x, descending: -np.sort(-x)),
    like("argsort", CUBE.round(), axis=1, stable=True),
    like(
        "argsort", X.round(), descending=True, expected=lambda x, **_: np.argsort(-x, stable=True)
    ),
    like("searchsorted", np.sort(X[0]), X, side="right"),
    like("searchsorted", X[0], X, sorter=np.argsort(X[0])),
    like("isin", INTS, INTS[0] + 2),
    like("isin", X, X[0], invert=True),
    flattened("unstack", lambda x, axis: np.moveaxis(x, axis, 0), CUBE, axis=1),
    flattened("broadcast_arrays", np.broadcast_arrays, X, Y),
    flattened("meshgrid", np.meshgrid, X[0], X[:, 1], Y[0, 0, :1]),
    flattened("meshgrid", np.meshgrid, X[0], X[:, 1], indexing="ij"),
    Case(
        "asarray",
        lambda x, y: pg.asarray([[x, y], [y, y]]),
        lambda x, y: np.array([[x, y], [y, y]]),
        (X[0], X[1]),
    ),
    Case("asarray", partial(pg.asarray, copy=True), np.array, (X,)),
    *(like(name, X) for name in ("real", "imag", "conj")),
    like("empty_like", X, expected=np.zeros_like),
]

CONTRACTIONS_AND_SCANS = [
    like("tensordot", CUBE, CUBE[0]),
    like("tensordot", X[0], X, axes=0),
    like("tensordot", CUBE, Y, axes=((1, 0), (-1, 0))),
    like("vecdot", X, Y),
    like("vecdot", CUBE, X.T, axis=-2),
    like("cumulative_prod", CUBE, axis=1, expected=np.cumprod),
    like("cumulative_prod", WITH_ZEROS, axis=-1, expected=np.cumprod),
    like(
        "cumulative_prod",
        X[0],
        include_initial=True,
        expected=lambda x, include_initial: np.insert(np.cumprod(x), 0, 1),
    ),
    like("diff", CUBE, axis=1, n=2),
    Case(
        "diff",
        lambda x, a, b: pg.diff(x, prepend=a, append=b),
        lambda x, a, b: np.diff(x, prepend=a, append=b),
        (X[:, :1], values(), X[:, 1:2]),
    ),
    *(like("count_nonzero", CUBE.round(), **options) for options in ALONG),
]

# A traced function refuses these.
DATA_DEPENDENT = [
    flattened("nonzero", np.nonzero, INTS.astype(np.int64)),
    like("unique_values", X, expected=np.unique),
    *(
        flattened(name, getattr(np, name), x)
        for name in ("unique_all", "unique_counts", "unique_inverse")
        for x in (X, INTS.astype(np.int64) % 3)
    ),
]

CASES = UNARY + BINARY + BITS + REDUCTIONS + SHAPES + OTHERS
CASES += REARRANGING + CONTRACTIONS_AND_SCANS + DATA_DEPENDENT

# These take no tensor, or have no gradient on purpose. Other files test them.
NOT_IN_THE_TABLE = {"zeros", "ones", "eye", "arange", "linspace", "from_dlpack"}
NOT_IN_THE_TABLE |= {"stop_gradient", "broadcast_gradient_args", "broadcast_shapes", "empty"}


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def in_dtype(inputs, dtype):
    return [x.astype(dtype) if x.dtype.kind == "f" else x for x in inputs]


def float_positions(case):
    return tuple(at for at, x in enumerate(case.inputs) if x.dtype.kind == "f")


def is_differentiable(case):
    return float_positions(case) and np.asarray(case.expected(*case.inputs)).dtype.kind == "f"


DIFFERENTIABLE = list(filter(is_differentiable, CASES))
