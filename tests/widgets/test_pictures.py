import json

import numpy as np
import pytest

from playground_widgets.pictures import picture


@pytest.mark.parametrize(
    ("shape", "folded"),
    [((), (1, 1)), ((5,), (1, 5)), ((1, 5, 1), (1, 5)), ((8, 8, 3), (8, 24)), ((0, 3), (0, 3))],
)
def test_any_rank_becomes_a_grid(shape, folded):
    drawn = picture(np.ones(shape, np.float32))
    assert drawn.header["folded"] == folded
    assert len(drawn.values) == 4 * np.prod(shape)


def test_a_large_tensor_is_reduced_without_losing_a_lone_nan_or_spike():
    x = np.zeros((1500, 1001), np.float32)
    x[700, 3], x[1499, 1000] = np.nan, -9
    drawn = picture(x)
    grid = np.frombuffer(drawn.values, np.float32).reshape(500, 501)
    assert np.argwhere(np.isnan(grid)).tolist() == [[233, 1]]
    assert grid[-1, -1] == -9
    assert drawn.header["notFinite"] == 1


def test_signed_values_get_a_scale_centred_on_zero():
    assert picture(np.array([-1, 3, np.inf])).header["scale"] == (-3, 3)
    assert picture(np.array([1, 3])).header["scale"] == (1, 3)


def test_the_header_is_strict_json_even_if_nothing_is_finite():
    header = picture(np.array([np.nan, -np.inf])).header
    assert json.loads(json.dumps(header, allow_nan=False))["range"] == [0, 0]
