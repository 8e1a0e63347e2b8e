"""Any tensor as a picture: what is sent to a view, and the text and still forms."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

import playground as pg
from playground_widgets import TensorView
from support import noise


class Viewer:
    """Stands where a browser would."""

    def __init__(self, x, **options):
        self.view = TensorView(x, **options)
        self.view.send = self._receive
        self.view._handle_custom_msg({"type": "resend"}, [])

    def _receive(self, content, buffers):
        self.header = json.loads(json.dumps(content, allow_nan=False))
        dtype = np.float32 if self.header["dtype"] == "float32" else np.float64
        self.grid = np.frombuffer(buffers[0], dtype).reshape(self.header["grid"])

    def look(self, at=(), window=None, rgb=None):
        message = {"type": "look", "panel": "", "at": at, "window": window, "rgb": rgb}
        self.view._handle_custom_msg(message, [])


@pytest.mark.parametrize(
    ("shape", "kind", "axes"),
    [
        ((), "number", [None, None]),
        ((5,), "line", [None, 0]),
        ((3, 1), "map", [0, 1]),
        ((2, 3, 4), "map", [1, 2]),
        ((8, 8, 2), "map", [0, 1]),
        ((8, 8, 3), "rgb", [0, 1]),
        ((2, 8, 8, 4), "rgb", [1, 2]),
        ((1, 9, 9, 1), "map", [1, 2]),
        ((0, 3), "empty", [0, 1]),
    ],
)
def test_each_rank_has_its_picture_live_and_still(shape, kind, axes):
    viewer = Viewer(np.full(shape, 0.5, np.float32))
    assert (viewer.header["kind"], viewer.header["axes"]) == (kind, axes)
    assert (viewer.grid == 0.5).all()
    assert Image.open(io.BytesIO(viewer.view.figure()._repr_png_())).format == "PNG"


def test_a_slider_turns_to_another_slice_on_the_same_scale():
    x = noise(3, 2, 6, 7)
    viewer = Viewer(x)
    scale = viewer.header["scale"]
    viewer.look(at=[2, 1, 0, 0])
    np.testing.assert_array_equal(viewer.grid[..., 0], x[2, 1])
    assert viewer.header["scale"] == scale == [-abs(x).max(), abs(x).max()]
    viewer.view.tensor = -x
    np.testing.assert_array_equal(viewer.grid[..., 0], -x[2, 1])
    viewer.view.tensor = x[0]
    np.testing.assert_array_equal(viewer.grid[..., 0], x[0, 0])


def test_only_values_that_could_be_an_image_are_drawn_as_one():
    assert Viewer(np.full((8, 8, 3), 200, np.uint8)).header["scale"] == [0, 255]
    viewer = Viewer(noise(8, 8, 3))
    assert viewer.header["kind"] == "map"
    viewer.look(rgb=True)
    np.testing.assert_array_equal(viewer.grid, noise(8, 8, 3))


def test_a_large_tensor_is_reduced_without_losing_a_lone_nan_or_spike():
    x = np.zeros((1500, 1001), np.float32)
    x[700, 3], x[1499, 1000], x[0, 0] = np.nan, -9, -np.inf
    viewer = Viewer(x)
    assert viewer.grid.shape == (500, 501, 1)
    assert np.argwhere(np.isnan(viewer.grid)).tolist() == [[233, 1, 0]]
    assert (viewer.grid[0, 0], viewer.grid[-1, -1]) == (-np.inf, -9)
    assert viewer.header["specials"] == [
        {"kind": "NaN", "count": 1, "first": [700, 3]},
        {"kind": "-inf", "count": 1, "first": [0, 0]},
    ]
    viewer.look(window=[698, 702, 0, 5])
    np.testing.assert_array_equal(viewer.grid[..., 0], x[698:702, :5])


def test_a_long_line_is_a_band_from_lowest_to_highest():
    viewer = Viewer(np.tile([-1, 2], 5120))
    assert viewer.grid.tolist() == [[[-1, 2]] * 512]


def test_a_few_huge_values_do_not_wash_out_the_rest():
    x = np.linspace(1, 2, 10_000).reshape(100, 100)
    assert Viewer(x).header["scale"] == [1, 2]
    x[5, 5] = 1e9
    assert Viewer(x).header["scale"] == pytest.approx([1, 2], abs=0.05)


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (np.float32(2 / 3), "float32 (), 0.667"),
        ([[1, -1e-9], [np.nan, 4]], "float32 (2, 2), [[1, 0], [nan, 4]]"),
        (np.array([True, False]), "bool (2,), [True, False]"),
        (np.linspace(-1, 1, 99), "float64 (99,), from -1 to 1, mean 0"),
        (np.r_[np.inf, np.arange(21.0)], "float64 (22,), from 0 to 20, mean 10, 1 +inf"),
        (np.full((5, 5), np.nan), "float64 (5, 5), 25 NaN"),
        (np.full((5, 5), 1e308), "float64 (5, 5), from 1e+308 to 1e+308, mean 1e+308"),
    ],
)
def test_the_text_form_is_rounded(x, text):
    assert TensorView(x)._repr_mimebundle_()[0]["text/plain"] == f"TensorView: {text}"


def test_a_stored_notebook_gets_a_small_picture_with_the_title_as_text():
    data, _ = TensorView(noise(256, 256), title=r"$\oops{$")._repr_mimebundle_()
    png = base64.b64decode(data["image/png"])
    assert len(png) < 30_000
    assert len(Image.open(io.BytesIO(png)).getcolors()) > 20


def test_the_figure_holds_the_values():
    (axes,) = TensorView([[1, 2], [3, 4]], title="Weights").figure().axes
    assert axes.get_title() == "Weights"
    assert axes.images[0].get_array().tolist() == [[1, 2], [3, 4]]
    assert [text.get_text() for text in axes.texts] == ["1", "2", "3", "4"]


def test_a_tensor_can_be_shown_while_a_tape_records_it():
    x = pg.tensor([1, 2])
    with pg.Tape() as tape:
        tape.watch(x)
        assert repr(TensorView(x * x)) == "TensorView: float32 (2,), [1, 4]"
