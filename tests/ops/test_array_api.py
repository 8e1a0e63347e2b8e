"""Our names, signatures and results against those of array-api-strict."""

import inspect
import itertools
import operator

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.array_api import make_strategies_namespace

import playground as pg

DTYPES = "bool", "int32", "int64", "float32", "float64"
BOOLS, INTS, FLOATS, NUMBERS = DTYPES[:1], DTYPES[1:3], DTYPES[3:], DTYPES[1:]

OTHER_DTYPES = "int8 int16 uint8 uint16 uint32 uint64 complex64 complex128"
NOT_THE_MAIN_NAMESPACE = """fft linalg Device ArrayAPIStrictFlags __version__
    get_array_api_strict_flags set_array_api_strict_flags reset_array_api_strict_flags"""
NAMES = sorted({*strict.__all__} - {*OTHER_DTYPES.split(), *NOT_THE_MAIN_NAMESPACE.split()})
FUNCTIONS = [name for name in NAMES if inspect.isfunction(getattr(strict, name))]

xps = make_strategies_namespace(pg)
pytestmark = pytest.mark.filterwarnings("ignore:Array module playground does not have")


def test_the_namespace_is_whole():
    assert [name for name in NAMES if not hasattr(pg, name)] == []
    assert pg.__array_api_version__ == strict.__array_api_version__
    for name in ("e", "inf", "nan", "pi", "newaxis"):
        assert repr(getattr(pg, name)) == repr(getattr(strict, name))
    for name in DTYPES:
        assert pg.ones(1, dtype=getattr(pg, name)).dtype == np.dtype(name)
    assert pg.ones(1).__array_namespace__() is pg.Variable(1.0).__array_namespace__() is pg
    assert pg.ones(1).__array_namespace__(api_version="2023.12") is pg


def test_import_star_leaves_pythons_bool_and_short_names_alone():
    names = {"e": "mine"}
    exec("from playground import *\nanswer = bool(sort([2])), e", names)
    assert names["answer"] == (True, "mine")


def assert_takes_the_same_calls(ours, theirs):
    ours, theirs = (inspect.signature(each).parameters for each in (ours, theirs))
    for at, wanted in enumerate(theirs.values()):
        found = ours[wanted.name] if wanted.kind is wanted.KEYWORD_ONLY else [*ours.values()][at]
        is_named = wanted.kind is wanted.POSITIONAL_OR_KEYWORD
        assert found.name == wanted.name or not is_named
        assert found.kind in (wanted.kind, wanted.POSITIONAL_OR_KEYWORD)
        # `copy` defaults to None throughout, and strict has its own stand-in for None.
        if isinstance(wanted.default, int | float | str | None) and wanted.name != "copy":
            assert found.default == wanted.default
        assert found.default is not found.empty or wanted.default is wanted.empty


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_s_signature(name):
    assert_takes_the_same_calls(getattr(pg, name), getattr(strict, name))


def test_the_members_of_a_tensor_and_of_the_info():
    for ours, theirs in [
        (pg.ones((1, 1)), strict.ones((1, 1))),
        (pg.__array_namespace_info__(), strict.__array_namespace_info__()),
    ]:
        names = [x for x in dir(theirs) if x.endswith("__") or not x.startswith("_")]
        of_python = {"__annotate_func__", "__annotations__", "__annotations_cache__", "__dict__"}
        for name in set(names) - {"__buffer__", "__wrapped__", *of_python}:
            member = getattr(ours, name)
            if inspect.ismethod(getattr(theirs, name)) and name not in ("__setitem__", "__array__"):
                assert_takes_the_same_calls(member, getattr(theirs, name))


def test_the_info(device):
    info, theirs = pg.__array_namespace_info__(), strict.__array_namespace_info__()
    assert info.capabilities() == theirs.capabilities()
    assert info.default_device() == device
    assert {"cpu", device} <= set(info.devices())
    defaults = info.default_dtypes(device=device)
    assert defaults.keys() == theirs.default_dtypes().keys()
    found = pg.asarray(0.5), pg.asarray(1), pg.argmax([1])
    assert [x.dtype for x in found] == [
        defaults[x] for x in ("real floating", "integral", "indexing")
    ]
    for kind in (None, "numeric", "unsigned integer", ("bool", "integral"), "real floating"):
        assert info.dtypes(kind=kind).keys() == theirs.dtypes(kind=kind).keys() & {*DTYPES}


def test_what_is_said_of_dtypes():
    for first, second in itertools.product(DTYPES, repeat=2):
        ours, theirs = ([getattr(xp, first), getattr(xp, second)] for xp in (pg, strict))
        assert pg.can_cast(*ours) is strict.can_cast(*theirs)
        assert pg.isdtype(*ours) is strict.isdtype(*theirs)
        x, y = (pg.ones((), dtype=each) for each in ours)
        assert pg.result_type(*ours) == pg.result_type(x, y) == pg.maximum(x, y).dtype
        for number in (True, 1, 1.0):
            assert pg.result_type(number, x) == pg.maximum(number, x).dtype
    for function, names in [("finfo", FLOATS), ("iinfo", INTS)]:
        for name in names:
            found = getattr(pg, function)(pg.ones(1, dtype=name))._asdict()
            expected = vars(getattr(strict, function)(getattr(strict, name))) | {
                "dtype": np.dtype(name)
            }
            assert {key: repr(found[key]) for key in expected} == {
                k: repr(x) for k, x in expected.items()
            }


class Draws:
    """Arguments of one call. Values are few, so that ties and zeros are common."""

    def __init__(self, data):
        self.draw = data.draw

    def one_of(self, *choices):
        return self.draw(st.sampled_from(choices))

    def flag(self):
        return self.draw(st.booleans())

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def shape(self, least=0, most=3, min_side=0):
        return self.draw(
            xps.array_shapes(min_dims=least, max_dims=most, min_side=min_side, max_side=3)
        )

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def axes(self, x, count):
        return tuple(self.draw(st.permutations(range(x.ndim)))[:count])

    def tensor(self, dtypes=DTYPES, shape=None, values=None, **limits):
        dtype = np.dtype(self.one_of(*dtypes))
        floats = [0.0, -0.0, 1.0, -2.5, 3.0, np.inf, -np.inf, np.nan]
        values = (
            values or {"b": [False, True], "i": [0, 1, -2, 3, -(2**31)], "f": floats}[dtype.kind]
        )
        shape = self.shape(**limits) if shape is None else shape
        return self.draw(xps.arrays(dtype, shape, elements=st.sampled_from(values)))

    def indices(self, size, shape):
        return self.tensor(INTS, shape, range(-size, size))


def resized(x, axis, size):
    shape = list(x.shape)
    shape[axis] = size
    return tuple(shape)


def sorting(d):
    return [x := d.tensor(NUMBERS, least=1)], {"axis": d.axis(x), "descending": d.flag()}


def taking(d):
    axis = d.axis(x := d.tensor(least=1, min_side=1))
    return [x, d.indices(x.shape[axis], d.shape(1, 1))], {"axis": axis}


def taking_along(d):
    axis = d.axis(x := d.tensor(least=1, min_side=1))
    return [x, d.indices(x.shape[axis], resized(x, axis, d.integer(0, 3)))], {"axis": axis}


def searching(d):
    x, values = d.tensor(kind := d.one_of(INTS, FLOATS), least=1, most=1), d.tensor(kind)
    return [x, values], {"side": d.one_of("left", "right"), "sorter": pg.argsort(x)}


def rolling(d):
    x, shift = d.tensor(), d.integer(-9, 9)
    axes = d.axes(x, d.integer(0, 2))
    shifts = tuple(d.integer(-9, 9) for _ in axes)
    return [x, d.one_of(shift, shifts) if axes else shift], {"axis": axes or None}


def repeating(d):
    axis = d.one_of(None, d.axis(x := d.tensor(least=1)))
    size = d.one_of(1, x.size if axis is None else x.shape[axis])
    return [x, d.one_of(d.integer(0, 3), d.tensor(INTS, (size,), range(3)))], {"axis": axis}


def moving(d):
    x, count = d.tensor(), d.integer(0, 3)
    return [x, d.axes(x, count), d.axes(x, count)], {}


def contracting(d):
    x = d.tensor(kind := d.one_of(INTS, FLOATS), values=range(-3, 4))
    axes = d.axes(x, d.integer(0, 3))
    shape = (*(x.shape[at] for at in axes), *d.shape(0, 1))
    return [x, d.tensor(kind, shape, range(-3, 4))], {"axes": (axes, tuple(range(len(axes))))}


def dotting(d):
    x = d.tensor(kind := d.one_of(INTS, FLOATS), values=range(-3, 4), least=1)
    axis = d.integer(-x.ndim, -1)
    return [x, d.tensor(kind, x.shape[axis:], range(-3, 4))], {"axis": axis}


def multiplying(d):
    x = d.tensor(NUMBERS, least=1)
    return [x], {"axis": d.axis(x), "dtype": x.dtype, "include_initial": d.flag()}


def differencing(d):
    axis = d.axis(x := d.tensor(NUMBERS, least=1))
    ends = [d.one_of(None, d.tensor([x.dtype], resized(x, axis, d.integer(0, 2)))) for _ in "ab"]
    # For n=0 NumPy leaves the ends out, against the standard's shape.
    return [x], {"axis": axis, "n": d.integer(1, 4), "prepend": ends[0], "append": ends[1]}


def gridding(d):
    dtypes = [d.one_of(*NUMBERS)]
    vectors = [d.tensor(dtypes, least=1, most=1) for _ in range(d.integer(0, 3))]
    return vectors, {"indexing": d.one_of("xy", "ij")}


def broadcasting(d):
    shapes = d.draw(xps.mutually_broadcastable_shapes(d.integer(1, 3), min_side=0)).input_shapes
    return [d.tensor(shape=shape) for shape in shapes], {}


CALLS = {
    "sort": sorting,
    "argsort": sorting,
    "take": taking,
    "take_along_axis": taking_along,
    "searchsorted": searching,
    "roll": rolling,
    "repeat": repeating,
    "moveaxis": moving,
    "tensordot": contracting,
    "vecdot": dotting,
    "cumulative_prod": multiplying,
    "diff": differencing,
    "meshgrid": gridding,
    "broadcast_arrays": broadcasting,
    "isin": lambda d: ([d.tensor(INTS), d.one_of(1, d.tensor(INTS))], {}),
    "tile": lambda d: ([d.tensor(), d.shape(0, 4)], {}),
    "unstack": lambda d: ([x := d.tensor(least=1)], {"axis": d.axis(x)}),
    "nonzero": lambda d: ([d.tensor(least=1)], {}),
    "unique_all": lambda d: ([d.tensor()], {}),
    "count_nonzero": lambda d: ([x := d.tensor()], {"axis": d.axes(x, 2), "keepdims": d.flag()}),
}


def as_strict(value):
    if isinstance(value, np.dtype):
        return getattr(strict, value.name)
    return strict.asarray(value.numpy()) if isinstance(value, pg.Tensor) else value


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=25)
@given(data=st.data())
def test_results(name, data):
    args, options = CALLS[name](Draws(data))
    found = getattr(pg, name)(*args, **options)
    with np.errstate(all="ignore"):
        expected = getattr(strict, name)(
            *map(as_strict, args), **{key: as_strict(x) for key, x in options.items()}
        )
    assert isinstance(found, tuple) == isinstance(expected, tuple)
    assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
    for pair in zip(*(x if isinstance(x, tuple) else [x] for x in (found, expected)), strict=True):
        np.testing.assert_array_equal(*map(np.from_dlpack, pair), strict=True)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([[True], [False]], "bool"),
        ([True, -(2**31)], "int32"),
        (range(3), "int32"),
        ([1, 2**31], "int64"),
        ([1, 2.5], "float32"),
        ([[], []], "float32"),
        (np.arange(2), "int64"),
        (memoryview(np.ones(2)), "float64"),
    ],
)
def test_asarray_of_data(data, dtype, device):
    x = pg.asarray(data)
    assert (x.dtype, x.device, x.numpy().tolist()) == (dtype, device, np.array(data).tolist())


def test_asarray_of_tensors_among_numbers(stand_in):
    def matrix(t):
        return pg.asarray([[0.1, t], [t * t, 1], [0.1, 2]])

    t = pg.tensor(3, "float64", "cuda")
    assert matrix(t).numpy().tolist() == [[0.1, 3], [9, 1], [0.1, 2]]
    assert pg.grad(matrix)(t).item() == 7
    assert pg.asarray([t, 1], dtype=pg.int64, device="cpu").device == "cpu"


@pytest.mark.parametrize(
    "convert",
    [
        pg.asarray,
        pg.from_dlpack,
        lambda x, **kw: pg.astype(x, x.dtype, **kw),
        lambda x, **kw: pg.reshape(x, 2, **kw),
    ],
)
def test_copy(convert):
    x = pg.tensor([1, 2])
    for copy in (None, False, True):
        assert np.shares_memory(convert(x, copy=copy), x) is not bool(copy)
        value, tangent = pg.jvp(pg.grad(lambda x, c=copy: convert(x, copy=c) ** 2), (x,), (x,))
        assert value.numpy().tolist() == tangent.numpy().tolist() == [2, 4]


def test_a_copy_that_is_needed_but_forbidden(stand_in):
    x = pg.ones((2, 3), device="cuda")
    assert pg.reshape(x, 6, copy=False).shape == (6,)
    assert pg.astype(x, pg.int32, copy=False).dtype == pg.int32
    for kind, call in [
        (ValueError, lambda: pg.reshape(x.T, 6, copy=False)),
        (ValueError, lambda: pg.asarray(x, dtype=pg.float64, copy=False)),
        (ValueError, lambda: pg.asarray(x, device="cpu", copy=False)),
        (ValueError, lambda: pg.asarray(np.ones(2), copy=False)),
        (BufferError, lambda: pg.from_dlpack(np.ones(2), copy=False)),
    ]:
        with pytest.raises(kind, match="copy=False, but"):
            call()


def test_device_arguments(stand_in):
    for move in (
        lambda x: pg.asarray(x, device="cuda"),
        lambda x: pg.astype(x, pg.float64, device="cuda"),
        lambda x: pg.from_dlpack(x, device="cuda"),
    ):
        assert move(np.ones(2)).device == move(pg.ones(2)).device == "cuda"
        assert pg.grad(move)(pg.ones(2)).numpy().tolist() == [1, 1]
    assert pg.ones(2).to_device("cuda").device == pg.empty(2, device="cuda").device == "cuda"


def test_an_in_place_operator_leaves_other_names_alone():
    x = other = pg.asarray([1, 2])
    x += 1
    assert operator.ilshift(x, 1).numpy().tolist() == [4, 6]
    assert (x.numpy().tolist(), other.numpy().tolist()) == ([2, 3], [1, 2])
    assert complex(x[0]) == 2
