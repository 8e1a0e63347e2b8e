import copy
import pickle

import numpy as np
import pytest

import playground as pg
from support import elementwise


def test_assigning_keeps_the_dtype_and_changes_no_earlier_result():
    source = np.float64([1, 2])
    v = pg.Variable(source)
    earlier = [pg.tensor(v), v[:], pg.reshape(v, -1), np.asarray(v)]
    source[0] = 9
    assert v.assign([0.1, 5]).assign_sub(np.float32([0, 1])).numpy().tolist() == [0.1, 4]
    assert all(np.asarray(each).tolist() == [1, 2] for each in earlier)
    assert pg.Variable(1).assign(np.float64(2)).dtype == np.float32
    assert pg.Variable(pg.ones(1), "int32").assign([2]).assign_sub(1).item() == 1


def test_bad_assignments_leave_the_value_alone():
    v = pg.Variable([1, 2], "int32")
    with pytest.raises(ValueError, match=r"shape \(3,\) to a Variable of shape \(2,\)"):
        v.assign([1, 2, 3])
    with pytest.raises(TypeError, match="float32 values to a Variable of int32"):
        v.assign_sub(0.5)
    with pytest.raises(TypeError, match="assign_sub"):
        v -= 1
    assert v.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_a_copy_is_another_variable(clone):
    v = pg.Variable(1)
    other = clone(v).assign(2)
    with pg.Tape() as tape:
        y = v * other
    assert [each.item() for each in tape.gradient(y, [v, other])] == [2, 1]


@pytest.mark.parametrize(
    "square", [pg.square, lambda v: v * v, lambda v: v @ v, elementwise("x * x", "2.0 * x * dy")]
)
def test_an_assignment_does_not_corrupt_a_recorded_gradient(square):
    v = pg.Variable([3])
    with pg.Tape() as tape:
        first = square(v)
        v.assign_sub([2])
        second = square(v)
    v.assign([100])
    assert tape.gradient([first, second], v).item() == 6 + 2


def test_an_unused_variable_gets_zeros_and_an_integer_one_an_error():
    v, unused, count = pg.Variable(2), pg.Variable([1, 1]), pg.Variable(3, "int32")
    with pg.Tape() as tape:
        y = v * count
    with pytest.raises(TypeError, match="integer"):
        tape.gradient(y, count)
    assert [each.numpy().tolist() for each in tape.gradient(y, [v, unused])] == [3, [0, 0]]


def test_no_gradient_flows_silently_into_an_assignment():
    v = pg.Variable(0)
    for through in (lambda x: v.assign(x * 2) * 3, lambda x: pg.Variable(x) * 3, v.assign_sub):
        with pytest.raises(ValueError, match="through an assignment"):
            pg.grad(through)(1.0)
    assert pg.grad(lambda x: x * v.assign(pg.stop_gradient(x)))(4.0).item() == 4

    def keeps_a_statistic(x):
        v.assign(0.9 * v + x)
        return x * x

    assert pg.grad(keeps_a_statistic)(4.0).item() == 8


def test_numpy_cannot_take_a_variable_past_an_open_tape():
    v = pg.Variable(2)
    with pg.Tape():
        assert v.item() == v.numpy() == 2
        with pytest.raises(TypeError, match="a tape is recording"):
            np.sin(v)
    assert np.sin(v) == np.sin(np.float32(2))
