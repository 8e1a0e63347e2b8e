"""assert_close accepts rounding, and nothing else."""

import numpy as np
import pytest

import playground as pg
from playground.testing import assert_close

NOT_FINITE = [np.nan, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (pg.tensor([0.1, 1e20]), [0.1, 1e20]),
        (np.float64([0.1]), pg.tensor([0.1])),
        (pg.tensor(NOT_FINITE), NOT_FINITE),
        (pg.tensor([1e-7, 1]), [0, 1]),
        (pg.tensor(1e-7), 0),
        (np.int32([1, 0]), [True, False]),
        (np.zeros((2, 0)), np.zeros((2, 0), np.int32)),
    ],
)
def test_close(actual, expected):
    assert_close(actual, expected)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (pg.tensor(1.0001), 1),
        (1 + 1e-8, 1),
        (pg.tensor([0, 0]), [1e-9, 2e-9]),
        (np.nan, 1),
        (1, np.nan),
        (1, np.inf),
        (np.inf, -np.inf),
        (2**62 + 1, 2**62),
        (np.uint8(0), np.uint8(1)),
        (True, False),
    ],
)
def test_not_close(actual, expected):
    with pytest.raises(AssertionError, match="elements differ"):
        assert_close(actual, expected)


def test_shapes_do_not_broadcast():
    with pytest.raises(AssertionError, match=r"shape is \(2,\), but \(\) was expected"):
        assert_close([1, 1], 1)


def test_the_message_names_the_worst_element():
    with pytest.raises(AssertionError, match=r"2 of 4 .* at \[1, 0\] is 3.5, but 3 was expected"):
        assert_close(pg.tensor([[1, 2.1], [3.5, 4]]), [[1, 2], [3, 4]])


def test_tolerances_can_be_given():
    assert_close(1.01, 1, rtol=0.02)
    assert_close(11, 10, atol=1)
    with pytest.raises(AssertionError):
        assert_close(pg.tensor(0.1), 0.1, rtol=0, atol=0)
    with pytest.raises(ValueError, match="at least 0"):
        assert_close(1, 1, rtol=np.nan)


def test_a_tensor_that_a_tape_is_recording():
    x = pg.tensor([1, 2])
    with pg.Tape() as tape:
        tape.watch(x)
        assert_close(x * x, [1, 4])


def test_what_is_not_a_number_is_refused():
    with pytest.raises(TypeError, match="`actual` holds object"):
        assert_close(None, 1)
