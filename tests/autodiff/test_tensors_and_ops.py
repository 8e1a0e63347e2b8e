import operator
import pickle

import numpy as np
import pytest

import playground as pg
from support import noise

BINARY = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
BINARY |= {"divide": operator.truediv, "floor_divide": operator.floordiv, "pow": operator.pow}


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 2], "float32"),
        (2.5, "float32"),
        ([], "float32"),
        ([True], "bool"),
        (np.float64(1), "float64"),
        ([np.float64([1])], "float64"),
        (np.float16([1]), "float32"),
        (np.uint8([1]), "int32"),
        (np.int64([1]), "int64"),
    ],
)
def test_dtype(data, dtype):
    assert pg.tensor(data).dtype == dtype


@pytest.mark.parametrize(
    ("data", "message"),
    [([[1], [2, 3]], "rows of one length"), ([1j], "complex128"), ([None], "object"), ("1", "U1")],
)
def test_bad_data(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pg.tensor(data)


def test_a_tensor_cannot_be_changed():
    array = np.ones(2)
    x = pg.tensor(array)
    array[0] = x.numpy()[1] = 5
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0] = 5
    assert repr(pickle.loads(pickle.dumps(x))) == "tensor([1., 1.], dtype=float64)"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BINARY)
def test_binary_ops(name, dtype):
    a, b = noise(3, 5, dtype=dtype), noise(2, 3, 1, dtype=dtype, seed=1)
    with np.errstate(all="ignore"):
        expected = BINARY[name](a, b)
    op = getattr(pg, name)
    for result in (op(a, b), BINARY[name](a, pg.tensor(b)), BINARY[name](pg.tensor(a), b)):
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)
    assert pg.check_gradients(op, abs(a), b).ok
    assert pg.check_gradients(pg.grad(op), abs(a), b).ok


@pytest.mark.parametrize("name", ["negative", "square", "sqrt", "exp", "log"])
def test_unary_ops(name):
    x = np.float32([-1, 0, 0.5, 2])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_array_equal(getattr(pg, name)(x).numpy(), expected, strict=True)
    assert pg.check_gradients(getattr(pg, name), x[2:]).ok


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, -1, (0, 2)])
def test_sum(axis, keepdims):
    x, options = noise(2, 3, 4), {"axis": axis, "keepdims": keepdims}
    np.testing.assert_array_equal(pg.sum(x, **options).numpy(), x.sum(**options), strict=True)
    assert pg.check_gradients(pg.sum, x, kwargs=options).ok


def test_promotion():
    floats, ints = pg.tensor([2]), pg.tensor(np.int32([2]))
    for result in (
        floats * 0.1,
        floats + ints,
        ints * 0.5,
        ints / ints,
        pg.exp(ints),
        pg.add(1, 2),
    ):
        assert result.dtype == np.float32
    assert (ints * 3).dtype == np.int32
    assert (pg.tensor(np.float64(1)) * 0.1).item() == 0.1


def test_a_loss_can_be_formatted():
    assert f"{pg.sum([1, 2]):.2f}" == "3.00"


def test_errors_name_the_op_and_the_shapes():
    with pytest.raises(ValueError, match=r"add of shape \(2,\) and \(3,\)"):
        pg.add([1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match=r"sum of shape \(2,\).*axis 1"):
        pg.sum([1, 2], axis=1)


def test_pow_at_a_base_of_zero():
    by_base, by_exponent = pg.grad(pg.pow, (0, 1))([0, 3], [2, 2])
    np.testing.assert_allclose([by_base, by_exponent], [[0, 6], [0, 9.8875]], rtol=1e-5)
    assert pg.grad(pg.pow)([0, 3], 0).numpy().tolist() == [0, 0]


def test_broadcasting_against_an_empty_axis():
    assert pg.grad(pg.add)(noise(2, 1), noise(2, 0)).numpy().tolist() == [[0], [0]]
