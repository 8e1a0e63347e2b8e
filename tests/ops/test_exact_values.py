"""No op rounds a value through float32, or changes its dtype, without need."""

import numpy as np
import pytest

import playground as pg

pytestmark = pytest.mark.usefixtures("device")

PLAIN = "abs relu ceil floor round trunc sum prod max min cumulative_sum flip"
KEEPING = {
    "clip": pg.clip,
    "clip from above": lambda x: pg.clip(x, max=x),
    "clip from below": lambda x: pg.clip(x, 0),
    "clip to int64": lambda x: pg.maximum(x, -(2**63)) if x.dtype != np.int32 else x,
    "concat with nothing": lambda x: pg.concat([x, []]),
    "where": lambda x: pg.where([True], x, 0),
    "pad": lambda x: pg.pad(x, (0, 1), constant_values=x.item())[1:],
    "max_pool": lambda x: pg.max_pool(x[None, None], 2, padding="same"),
    "conv": lambda x: pg.conv(x[None, None], [[[1]]], padding="same"),
    "matmul": lambda x: x @ [1],
    "tril": lambda x: pg.tril(x[None]),
    "full_like": lambda x: pg.full_like(x, x.item()),
    "assign": lambda x: +pg.Variable(pg.zeros_like(x)).assign([x.item()]),
    "arithmetic": lambda x: ((x + 0) * 1 // 1) ** 1 % (x + 1),
    **{name: getattr(pg, name) for name in PLAIN.split()},
}


@pytest.mark.parametrize("name", KEEPING)
def test_a_value_that_float32_cannot_hold(name):
    for value, dtype in [(2**24 + 1, "int32"), (2**53 + 1, "int64"), (2**24 + 1, "float64")]:
        result = KEEPING[name](pg.tensor([value], dtype))
        assert (result.item(), result.dtype) == (value, dtype)


def test_a_list_beside_a_float64_under_custom_grad():
    product = pg.custom_grad(lambda x, y: (x * y, lambda dy: (dy * y, dy * x)))
    assert product(np.ones(1), [0.3]).item() == 0.3
