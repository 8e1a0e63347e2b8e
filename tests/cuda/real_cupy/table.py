"""Real CuPy takes every op's calls, and gives the CPU's shapes and dtypes. It gives no values."""

import cupy
import numpy as np
import pytest

import playground as pg
from ops.table import CASES, DATA_DEPENDENT, DIFFERENTIABLE, each, float_positions, in_dtype


def outcome(device, run, inputs, has_fixed_shape=True):
    with pg.device(device):
        try:
            results = run(*map(pg.tensor, inputs))
        except (TypeError, ValueError, IndexError) as error:
            if device == "cuda":
                raise
            return error
    results = results if isinstance(results, tuple | list) else [results]
    for result in results:
        assert result.device == device
        assert isinstance(result._operand()._array, cupy.ndarray) == (device == "cuda")
    arrays = [result.numpy() for result in results]
    return [(x.dtype, x.shape if has_fixed_shape else x.ndim) for x in arrays]


def assert_taken(run, inputs, has_fixed_shape=True):
    """What the CPU refuses is passed over. Whether it was run."""
    expected = outcome("cpu", run, inputs, has_fixed_shape)
    if isinstance(expected, Exception):
        return False
    assert outcome("cuda", run, inputs, has_fixed_shape) == expected
    return True


def is_fixed(case):
    """A mask is all false here, so what it selects has another length."""
    return case not in DATA_DEPENDENT and case.name != "index"


@each(CASES)
def test_every_dtype(case):
    for dtype in (np.float32, np.float64):
        assert assert_taken(case.call, in_dtype(case.inputs, dtype), is_fixed(case))
    for dtype in (np.bool_, np.int32, np.int64):
        assert_taken(case.call, in_dtype(case.inputs, dtype), is_fixed(case))


@each(CASES)
def test_scalars_empty_tensors_and_views(case):
    inputs = in_dtype(case.inputs, np.float32)
    assert_taken(case.call, [np.asarray(x.flat[0]) for x in inputs if x.size], is_fixed(case))
    for axis in (0, -1):
        empty = [np.take(x, [], axis) if x.ndim else x for x in inputs]
        assert_taken(case.call, empty, is_fixed(case))
    assert assert_taken(
        lambda *xs: case.call(*(pg.flip(pg.transpose(x)) for x in xs)),
        [np.flip(x).T.copy() for x in inputs],
        is_fixed(case),
    )


@each(DIFFERENTIABLE)
def test_derivatives(case):
    positions = float_positions(case)
    gradients = pg.grad(lambda *xs: pg.sin(case.call(*xs)), positions)
    second = pg.grad(lambda *xs: sum(pg.sum(pg.sin(g)) for g in gradients(*xs)), positions)
    for dtype in (np.float32, np.float64):
        assert assert_taken(second, in_dtype(case.inputs, dtype))


@pytest.mark.parametrize(
    "make",
    [
        lambda: [pg.zeros(3), pg.ones((2, 0)), pg.empty(()), pg.eye(3), pg.full((2, 2), 1)],
        lambda: [pg.arange(4), pg.linspace(0, 1, 5), pg.random.normal(3), pg.random.uniform(3)],
        lambda: pg.Variable(pg.ones(3)).assign([1, 2, 3]).assign_sub(1) * 2,
        lambda: pg.jvp(pg.softmax, [pg.ones(3)], [pg.ones(3)]),
        lambda: pg.asarray(pg.ones(3) * 2, copy=True),
        lambda: pg.astype(pg.ones(3) * 2, pg.int32),
    ],
)
def test_what_the_table_leaves_out(make):
    assert assert_taken(make, [])


def test_data_goes_there_and_back():
    for dtype in (np.bool_, np.int32, np.int64, np.float32, np.float64):
        x = np.arange(6).reshape(2, 3).astype(dtype)
        there = pg.tensor(x, device="cuda")._operand()._array
        np.testing.assert_array_equal(cupy.asnumpy(there), x, strict=True)
        ours, theirs = pg.from_dlpack(there), cupy.from_dlpack(pg.tensor(x, device="cuda"))
        for copied in (ours, pg.tensor(there), pg.asarray(there)):
            assert (copied.device, copied.shape, copied.dtype) == ("cuda", x.shape, dtype)
        assert (theirs.shape, theirs.dtype) == (x.shape, dtype)
