"""An error names the op, and the shapes or the dtype."""

import re

import numpy as np
import pytest

import playground as pg

M, IMAGE, FILTER = pg.ones((2, 3)), pg.ones((1, 2, 5)), pg.ones((1, 2, 3))
INTS = pg.ones(2, dtype="int32")

MISTAKES = [
    (lambda: pg.add([1, 2], [1, 2, 3]), ValueError, "add of shape (2,) and (3,): operands"),
    (lambda: M * M.T, ValueError, "multiply of shape (2, 3) and (3, 2)"),
    (lambda: pg.tensor([[1], [2, 3]]), ValueError, "tensor: a tensor needs rows of one length"),
    (lambda: pg.exp([[1], [2, 3]]), ValueError, "exp: a tensor needs rows of one length"),
    (lambda: pg.sum([[1], 2]), ValueError, "sum: a tensor needs rows of one length"),
    (lambda: M + np.array([1j]), TypeError, "add of shape (2, 3) and (1,): ... complex128"),
    (lambda: M * 1j, TypeError, "multiply ... complex128"),
    (lambda: pg.mean(np.array([None])), TypeError, "mean ... object"),
    (lambda: M + None, TypeError, "add ... object"),
    (lambda: pg.tensor("1"), TypeError, "tensor: ... U1"),
    (lambda: pg.tensor(np.ma.masked_array([1], [1])), TypeError, "no mask"),
    (lambda: pg.tensor([2**40], "int32"), OverflowError, "tensor ... int32"),
    (lambda: INTS + 2**40, OverflowError, "add ... int32"),
    (lambda: INTS**-1, ValueError, "pow ... negative"),
    (lambda: M & M, TypeError, "bitwise_and ... float32"),
    (lambda: pg.astype(M, "float16"), TypeError, "astype ... float16"),
    (lambda: pg.astype(M, None), TypeError, "astype ... None"),
    (lambda: pg.zeros((2, -1)), ValueError, "zeros: ... (2, -1)"),
    (lambda: pg.zeros(2, device="tpu"), ValueError, "zeros: ... 'tpu'"),
    (lambda: pg.arange(0, 1, 0), ValueError, "arange: the step"),
    (lambda: pg.sum(M, axis=2), ValueError, "sum of shape (2, 3): axis 2"),
    (lambda: pg.var(M, axis=-3), IndexError, "var of shape (2, 3): axis -3"),
    (lambda: pg.softmax(M, axis=2), ValueError, "softmax of shape (2, 3): axis 2"),
    (lambda: pg.mean(M, axis=(0, -2)), ValueError, "mean of shape (2, 3): repeated axis"),
    (lambda: pg.max(M[:0]), ValueError, "max of shape (0, 3): there are no elements"),
    (lambda: pg.argmax(M[:0]), ValueError, "argmax of shape (0, 3)"),
    (lambda: pg.cumulative_sum(M), ValueError, "cumulative_sum of shape (2, 3): needs an axis"),
    (lambda: pg.reshape(M, (4, -1)), ValueError, "reshape of shape (2, 3): ... (4,"),
    (lambda: pg.reshape(M, [-2, 3]), ValueError, "reshape of shape (2, 3): the only negative"),
    (lambda: pg.permute_dims(M, (0,)), ValueError, "permute_dims of shape (2, 3): axes must"),
    (lambda: pg.broadcast_to(M, (3, 3)), ValueError, "broadcast_to of shape (2, 3): ... (3, 3)"),
    (lambda: pg.squeeze(M, 0), ValueError, "squeeze of shape (2, 3): only an axis of size 1"),
    (lambda: pg.concat([M, M.T]), ValueError, "concat of shape (2, 3) and (3, 2)"),
    (lambda: pg.concat([]), ValueError, "concat ... at least one"),
    (lambda: pg.stack([M, M[0]]), ValueError, "stack of shape (2, 3) and (3,)"),
    (lambda: pg.pad(M, -1), ValueError, "pad of shape (2, 3): ... not negative"),
    (lambda: pg.pad(M, [(1, 1)] * 3), ValueError, "pad of shape (2, 3): ... each of 2 axes"),
    (lambda: pg.where(M > 0, M.T, 0), ValueError, "where of shape (2, 3) and (3, 2)"),
    (lambda: pg.clip(M, M.T), ValueError, "clip of shape (2, 3) and (3, 2)"),
    (lambda: M @ M, ValueError, "matmul of shape (2, 3) and (2, 3): the inner sizes 3 and 2"),
    (lambda: M @ 2, ValueError, "matmul of shape (2, 3): a scalar"),
    (lambda: M[2], IndexError, "index of shape (2, 3): index 2 is out of bounds"),
    (lambda: M[:, [3]], IndexError, "index of shape (2, 3): index 3 is out of bounds"),
    (lambda: M[[True]], IndexError, "index of shape (2, 3): boolean index"),
    (lambda: M[pg.tensor([0])], TypeError, "index of shape (2, 3): ... dtype='int32'"),
    (lambda: M[0.5], TypeError, "index of shape (2, 3): ... float64"),
    (lambda: pg.conv(M, M), ValueError, "conv of shape (2, 3) and (2, 3): ... spatial axes"),
    (lambda: pg.conv(IMAGE, FILTER[:, :1]), ValueError, "2 features, but the filter takes 1"),
    (lambda: pg.conv(IMAGE, FILTER, strides=0), ValueError, "conv ... strides takes a positive"),
    (lambda: pg.conv(IMAGE, FILTER, dilations=(1, 1)), ValueError, "conv ... dilations"),
    (lambda: pg.conv(IMAGE, FILTER, padding="full"), ValueError, "conv ... 'full'"),
    (lambda: pg.conv(IMAGE, FILTER, layout="NCW"), ValueError, "conv ... three strings"),
    (lambda: pg.conv(IMAGE, FILTER, layout=("NCW", "OIH", "NCW")), ValueError, "conv ... 'OIH'"),
    (lambda: pg.conv2d(IMAGE, FILTER), ValueError, "conv2d of shape (1, 2, 5) and (1, 2, 3)"),
    (lambda: pg.conv1d(IMAGE, FILTER, data_format="NHWC"), ValueError, "conv1d ... 'NWC' or"),
    (lambda: pg.max_pool(IMAGE, 0), ValueError, "max_pool of shape (1, 2, 5): window"),
    (lambda: pg.broadcast_gradient_args((2,), (3,)), ValueError, "(2,) and (3,) do not"),
    (lambda: pg.random.normal(2, stddev=-1), ValueError, "random.normal: stddev"),
    (lambda: pg.random.uniform(2, 1, 1), ValueError, "random.uniform: minval"),
    (lambda: pg.random.normal(2, dtype="int32"), TypeError, "random.normal: ... int32"),
    (lambda: pg.from_dlpack([1]), TypeError, "from_dlpack ... list"),
    (lambda: bool(M), ValueError, "the shape is (2, 3)"),
    (lambda: M.__setitem__(0, 1), TypeError, "cannot be set"),
    (lambda: list(M[0, 0]), TypeError, "a scalar tensor"),
]


@pytest.mark.parametrize(("mistake", "kind", "message"), MISTAKES, ids=[x[2] for x in MISTAKES])
def test_error(mistake, kind, message):
    with pytest.raises(kind, match=".*".join(map(re.escape, message.split(" ... ")))):
        mistake()
