"""Any tensor as a picture: what is sent to a view, and the text and still forms."""

import base64
import io
import json

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageDraw

import playground as pg
from playground_widgets import TensorView
from playground_widgets.pictures.panels import Panels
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
        self.lone = {tuple(index): value for value, index in self.header["lone"]}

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
    assert viewer.lone == {(700, 3): "nan", (0, 0): "-inf", (1499, 1000): "-9.0"}
    assert viewer.header["specials"] == [
        {"kind": "NaN", "count": 1, "first": [700, 3]},
        {"kind": "-inf", "count": 1, "first": [0, 0]},
    ]
    viewer.look(window=[698, 702, 0, 5])
    np.testing.assert_array_equal(viewer.grid[..., 0], x[698:702, :5])


def page_of_text():
    page = Image.new("L", (1200, 1600), "white")
    for line in range(40):
        words = "Pack my box with five dozen liquor jugs. " * (1 + line % 2)
        ImageDraw.Draw(page).text((90, 90 + 34 * line), words, "black", font_size=24)
    return np.asarray(page, np.float32) / 255


@pytest.mark.parametrize(
    "x",
    [page_of_text(), ~np.eye(600, dtype=bool), noise(600, 600), np.full((600, 600), 1.7e308)],
    ids=["text", "diagonal", "noise", "huge"],
)
def test_a_reduced_picture_is_a_thumbnail_with_no_marks_on_its_texture(x):
    viewer = Viewer(x)
    (rows, columns, _), (down, across) = viewer.grid.shape, viewer.header["steps"]
    expected = (x / (down * across)).reshape(rows, down, columns, across).sum(axis=(1, 3))
    np.testing.assert_allclose(viewer.grid[..., 0], expected, rtol=1e-5, atol=1e-6)
    assert not viewer.lone


@pytest.mark.parametrize(
    ("ground", "lone"),
    [
        (np.ones((1024, 1024)), {(517, 3): 0.0, (1023, 1023): 0.9}),
        (np.zeros((2000, 700)), {(900, 300): 1.0, (900, 301): -1.0}),
        (noise(999, 1001), {(998, 1000): 12.0, (4, 5): -12.0, (600, 7): np.inf}),
        (page_of_text(), {(800, 300): 50.0, (20, 20): 0.0}),
        (~np.eye(600, dtype=bool), {(100, 500): 0.0}),
        (np.ones((2, 300, 700, 3)), {(0, 17, 601, 1): 0.0, (0, 200, 3, 2): np.nan}),
        (np.zeros((3, 5000), np.int32), {(2, 4001): 7.0}),
        (np.sin(np.arange(50_000) / 900), {(12_345,): 4.0, (40_001,): np.nan}),
    ],
    ids=["dips", "pair", "noise", "text", "mask", "image", "strip", "line"],
)
def test_each_lone_element_is_marked_at_its_own_index(ground, lone):
    x = ground.copy()
    for index, value in lone.items():
        x[index] = value
    assert Viewer(x).lone == {index: repr(value) for index, value in lone.items()}


def test_a_few_nans_are_all_marked_and_a_region_of_them_is_not():
    x = np.ones((1024, 1024))
    x[5, 5] = x[5, 9] = np.nan
    assert set(Viewer(x).lone) == {(5, 5), (5, 9)}
    x[5, 9], x[512:] = 1, np.nan
    assert set(Viewer(x).lone) == {(5, 5)}


def test_the_spikes_of_a_hurried_picture_follow_it():
    x, headers = np.zeros((256, 256), np.float32), []
    x[3, 4] = 1
    panels = Panels(lambda header, _: headers.append(header))
    panels.hurry()
    panels.show("x", pg.tensor(x))
    panels.refine()
    assert [each["lone"] for each in headers] == [[], [("1.0", (3, 4))]]


def test_an_error_s_map_keeps_the_worst_of_a_block():
    errors, panels = np.zeros((1024, 1024)), Panels(lambda *_: None)
    errors[:, 0], errors[:, 1] = 3, np.nan
    panels.show("x", pg.tensor(errors), "error")
    assert (panels.all()[0].picture().grid[:, 0] == 3).all()


def test_marks_follow_the_slice_and_the_zoom():
    x = np.zeros((2, 900, 900))
    x[0, 5, 5], x[1, 700, 801], x[1, 3, 3] = 1, 2, 3
    viewer = Viewer(x)
    viewer.look(at=[1, 0, 0], window=[600, 800, 750, 900])
    assert viewer.lone == {(1, 700, 801): "2.0"}


def test_an_integer_mask_is_white_and_what_would_be_black_is_a_heat_map():
    mask = np.int32(noise(8, 8, 3) > 0)
    assert (Viewer(mask).header["kind"], Viewer(mask).header["scale"]) == ("rgb", [0, 1])
    assert Viewer(5 * mask).header["kind"] == Viewer(0.01 * mask).header["kind"] == "map"


@pytest.mark.parametrize(
    ("x", "texts"),
    [
        ([[1001.0, 1002], [1003, 1004]], ["1001", "1002", "1003", "1004"]),
        ([1.001, 1.002], ["1.001", "1.002"]),
        ([2 / 3, -1e-9, 123456.7, 3e7], ["0.667", "-1e-9", "123457", "3e7"]),
        (np.array([2**60 + 1, 0]), ["1152921504606846977", "0"]),
        ([[np.nan, np.inf], [-np.inf, -0.0]], ["NaN", "+inf", "-inf", "0"]),
        (np.array([1.7e308, -1.7e308]), ["1.7e308", "-1.7e308"]),
        (2 / 3, ["0.6666667"]),
    ],
)
def test_the_view_and_the_figure_write_the_same_numbers(x, texts):
    viewer = Viewer(x)
    assert viewer.header["numbers"] == texts
    assert [each.get_text() for each in viewer.view.figure().axes[0].texts] == texts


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


def test_the_figure_marks_a_spike_and_names_outliers():
    x = np.linspace(1, 2, 10**6).reshape(1000, 1000)
    x[301, 205] = 1e9
    (axes,) = TensorView(x).figure().axes
    assert axes.collections[-1].get_offsets().tolist() == [[205, 301]]
    assert "max 1e9 at [301, 205]" in [each.get_text() for each in axes.get_legend().texts]
    assert axes.child_axes[0].get_xticklabels()[1].get_text().startswith("≥ 1.99")


@pytest.mark.parametrize("shape", [(4, 4), (90, 20), (20, 90), (3,), (100_000,), (100_000, 2)])
@pytest.mark.parametrize("size", [1e-7, 123456, 1e30])
def test_nothing_in_the_figure_is_cut_off(shape, size):
    x = size * noise(*shape)
    x.flat[:2] = np.nan, -1000 * size
    figure = TensorView(x, title="Gradient error of Brightness, GPU against CPU").figure()
    drawn = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_a_portrait_keeps_its_shape_in_the_figure():
    (axes,) = TensorView(np.ones((160, 90, 3))).figure().axes
    assert axes.get_box_aspect() == 160 / 90


def test_a_tensor_can_be_shown_while_a_tape_records_it():
    x = pg.tensor([1, 2])
    with pg.Tape() as tape:
        tape.watch(x)
        assert repr(TensorView(x * x)) == "TensorView: float32 (2,), [1, 4]"


def test_a_figure_s_text_form_is_as_released():
    assert repr(TensorView(np.eye(3)).figure()) == "<_NotebookFigure size 330x280 with 1 Axes>"
