import pickle

import numpy as np
import pytest

import playground as pg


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


def test_a_tensor_cannot_be_changed():
    array = np.ones(2)
    x = pg.tensor(array)
    array[0] = x.numpy()[1] = 5
    for view in (x, x[::-1], pg.reshape(x, (1, 2))):
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(view)[0] = 5
    assert repr(pickle.loads(pickle.dumps(x))) == "tensor([1., 1.], dtype=float64)"


def test_changing_an_operand_or_an_index_leaves_the_gradient_alone():
    x, factors, indices = pg.tensor([1, 2]), np.float32([3, 4]), np.array([0, 0])
    with pg.Tape() as tape:
        tape.watch(x)
        y = x[indices] * factors
    factors[:] = indices[:] = 1
    assert tape.gradient(y, x).numpy().tolist() == [7, 0]


def test_dlpack_copies_in_both_directions():
    array = np.arange(6.0).reshape(2, 3)
    x = pg.from_dlpack(array.T)
    array[0, 0] = 9
    exported = np.from_dlpack(x)
    assert exported.tolist() == x.numpy().tolist() == [[0, 3], [1, 4], [2, 5]]
    assert not np.shares_memory(exported, np.asarray(x))
    assert pg.from_dlpack(np.int8([1])).dtype == np.int32
    assert np.from_dlpack(pg.broadcast_to(True, 2)).tolist() == [True, True]


def test_promotion():
    floats, ints = pg.tensor([2]), pg.tensor(np.int32([2]))
    for result in (
        floats * 0.1,
        floats * 1e300,
        floats + 10**30,
        pg.function(pg.add)(floats, 10**30),
        floats + ints,
        floats + np.int64([1]),
        ints * 0.5,
        ints / ints,
        pg.add(1, 2),
        pg.mean(ints),
        pg.where(floats > 0, 1, 0),
        pg.clip(ints, 0.5),
        pg.concat([ints, floats]),
        pg.Variable(1) * 0.1,
    ):
        assert result.dtype == np.float32
    for result in (ints * 3, ints + True, pg.sum(ints), pg.sum(ints > 0), pg.clip(ints, 0)):
        assert result.dtype == np.int32
    assert (ints + np.int64([1])).dtype == np.int64


def test_python_numbers_lose_nothing_on_their_way_to_float64():
    one = pg.tensor(np.float64([1]))
    for result in (one * 0.1, one * [0.1], pg.clip(one, max=0.1), pg.full_like(one, 0.1)):
        assert result.item() == 0.1
    assert pg.tensor([np.float64(0.1)]).item() == pg.tensor(0.1, "float64").item() == 0.1
    assert pg.tensor([2**53 + 1], "int64").item() == 2**53 + 1


def test_the_caller_s_error_state_is_neither_used_nor_changed():
    with np.errstate(all="raise"):
        assert (pg.tensor(1) / 0).item() == pg.sum([3e38, 3e38]).item() == np.inf
        assert np.isnan(pg.log(pg.tensor(-1)).item())
        assert set(np.geterr().values()) == {"raise"}


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (pg.zeros((1, 2)), np.float32([[0, 0]])),
        (pg.ones(2, dtype="bool"), np.array([True, True])),
        (pg.full([2], 7), np.float32([7, 7])),
        (pg.full((), True), np.array(True)),
        (pg.eye(2, 3, k=1), np.float32([[0, 1, 0], [0, 0, 1]])),
        (pg.arange(3), np.int64([0, 1, 2])),
        (pg.arange(1, 0, -0.5), np.float32([1, 0.5])),
        (pg.arange(2, dtype="float64"), np.float64([0, 1])),
        (pg.linspace(0, 1, 3), np.float32([0, 0.5, 1])),
        (pg.linspace(0, 1, 2, endpoint=False), np.float32([0, 0.5])),
    ],
)
def test_creation(made, expected):
    np.testing.assert_array_equal(made.numpy(), expected, strict=True)


def test_a_tensor_as_a_python_value():
    x = pg.tensor([[1, 2], [3, 4]])
    assert [row.numpy().tolist() for row in x] == [[1, 2], [3, 4]]
    assert (len(x), float(x[0, 1]), int(x[1, 0]), bool(x[0, 0])) == (2, 2.0, 3, True)
    assert "abcd"[pg.argmax(x)] == "d"
    assert f"{pg.sum(x):.2f}" == "10.00"
    assert (x == "text") is False
    assert x in {x}
    assert (3 in x, 5 in x) == (True, False)


def test_repr():
    assert repr(pg.eye(2)) == "tensor([[1., 0.],\n        [0., 1.]], dtype=float32)"
    assert repr(pg.zeros((2, 0))) == "tensor([], shape=(2, 0), dtype=float32)"
    assert repr(pg.Variable(1.5)) == "Variable(1.5, dtype=float32)"
    assert repr(pg.arange(5000)).endswith("4999], shape=(5000,), dtype=int64)")
