"""Inputs that are made to fit, changed in place, or uploaded."""

import io

import numpy as np
import pytest
from PIL import Image

from playground_widgets.workbench import limits, presets, uploads
from support import SQUARE_AND_ADD, noise

MATRIX_VECTOR = "#pragma signature X[R, C], W[C] -> [R]\nvoid main() { setOutput(getW(0)); }"
PIXELS = np.arange(6 * 8 * 3, dtype=np.uint8).reshape(6, 8, 3)


@pytest.fixture(autouse=True)
def no_check(monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_CHECKED", -1)


def shapes(viewer):
    assert viewer.bench.wait().error is None
    return {each["name"]: tuple(each["shape"]) for each in viewer["setup"]["inputs"]}


def test_a_comment_gives_sizes_and_ranges_to_the_inputs_that_are_made(view):
    source = f"{MATRIX_VECTOR}\n// example: R = 5, C = 7, W = range(-1, -0.5), what = ever"
    viewer = view(source)
    assert shapes(viewer) == {"X": (5, 7), "W": (7,)}
    made = viewer.tensor("Input W")
    assert (made.min(), made.max(), made.dtype) == (-1, -0.5, np.float32)
    viewer.type(source=source.replace("-0.5", "2"))
    assert viewer.tensor("Input W").max() == 2
    assert shapes(view(source, noise(2, 3))) == {"X": (2, 3), "W": (3,)}


def saved(thing, **options):
    file = io.BytesIO()
    thing.save(file, **options) if options else np.save(file, thing)
    return file.getvalue()


def upload(viewer, content, piece=10**6):
    for offset in range(0, len(content), piece):
        place = {"input": "X", "file": "mine", "size": len(content), "offset": offset}
        viewer.ask("upload", [memoryview(content)[offset : offset + piece]], **place)


@pytest.mark.parametrize(
    ("signature", "code", "made"),
    [
        ("X, W", "getXAtOutCoords() + getWAtOutCoords()", {"X": (64, 64), "W": (64, 64)}),
        ("X", "getX(getOutputCoords())", {"X": (64,)}),
        ("X, B", "getX(0, 0, getOutputCoords().z) + getB()", {"X": (64, 64, 3), "B": ()}),
        ("X[..., C], W[C] -> [..., C]", "0.0", {"X": (16, 64), "W": (64,)}),
        ("X[H, W], K[KH, KW] -> [H - KH, W]", "0.0", {"X": (64, 64), "K": (3, 3)}),
        ("X[H, W, 4], S[] -> [OH, W]", "0.0", {"X": (64, 64, 4), "S": ()}),
        ("-> [4, 4]", "1.0", {}),
    ],
)
def test_inputs_are_made_to_fit(view, signature, code, made):
    viewer = view(f"#pragma signature {signature}\nvoid main() {{ setOutput({code}); }}")
    assert shapes(viewer) == made


def test_a_given_input_keeps_its_name_as_others_come_and_go(view):
    viewer = view(SQUARE_AND_ADD, [1, 2, 3])
    viewer.bench.source = "void main() { setOutput(getAAtOutCoords() * getXAtOutCoords()); }"
    assert shapes(viewer) == {"A": (3,), "X": (3,)}
    assert viewer.tensor("Input X").tolist() == [1, 2, 3]
    viewer.bench.source = "void main() { setOutput(getBAtOutCoords()); }"
    assert viewer.tensor("Output").tolist() == [1, 2, 3]


def test_the_others_follow_a_changed_shape_and_can_go_back(view):
    viewer = view(MATRIX_VECTOR, noise(2, 2), [1, 2])
    viewer.ask("input", input="X", source="ramp", shape="3x4")
    assert shapes(viewer) == {"X": (3, 4), "W": (4,)}
    assert viewer.tensor("Input X").ravel() == pytest.approx(np.linspace(-3, 3, 12))
    assert viewer.tensor("Input W").tolist() == [1, 1, 2, 2]
    viewer.ask("input", input="W", source="noise", shape="(5,)")
    assert shapes(viewer) == {"X": (3, 5), "W": (5,)}
    for name in "WX":
        viewer.ask("input", input=name, source="given", shape=None)
    np.testing.assert_array_equal(viewer.tensor("Input X"), noise(2, 2))


def test_given_inputs_that_disagree_are_an_error_and_not_resized(view):
    assert "C is already 2" in view(MATRIX_VECTOR, noise(2, 2), [1, 2, 3])["status"]["text"]


def test_labels_stay_whole_and_in_range(view):
    viewer = view(SQUARE_AND_ADD, np.array([2, 4, 3]))
    viewer.ask("input", input="X", source="ramp", shape="3")
    assert repr(viewer.tensor("Input X").tolist()) == "[2, 3, 4]"


@pytest.mark.parametrize("shape", ["3, -4", "2.5", "<b>", "9999, 9999", "1," * 9])
def test_a_bad_shape_is_refused_and_changes_nothing(view, shape):
    viewer = view(SQUARE_AND_ADD, [1, 2])
    viewer.ask("input", input="X", source="ramp", shape=shape)
    assert "shape" in viewer["notice"]["text"]
    assert viewer.tensor("Input X").tolist() == [1, 2]


@pytest.mark.parametrize("name", presets.PRESETS)
def test_every_preset_has_every_shape(name):
    for shape in [(), (7,), (0, 3), (5, 7), (5, 7, 2), (3, 6, 7), (2, 5, 7, 4), (2, 2, 2, 6, 7)]:
        made = presets.preset(name, shape)
        assert (made.shape, made.dtype) == (shape, np.float32)
        assert made.size < 2 or made.min() < made.max()


def test_the_patterns():
    assert presets.preset("impulse", (5,)).tolist() == [0, 0, 1, 0, 0]
    assert presets.preset("checkerboard", (2, 3)).tolist() == [[0, 1, 0], [1, 0, 1]]


def test_an_image_arrives_in_pieces_as_float32_from_0_to_1(view):
    viewer = view(SQUARE_AND_ADD, [1])
    upload(viewer, saved(Image.fromarray(PIXELS), format="png"), piece=40)
    np.testing.assert_array_equal(viewer.tensor("Input X"), PIXELS / np.float32(255), strict=True)


def test_an_image_turns_grey_for_an_input_of_two_axes(view):
    viewer = view(MATRIX_VECTOR)
    upload(viewer, saved(Image.fromarray(PIXELS), format="png"))
    assert shapes(viewer) == {"X": (6, 8), "W": (8,)}
    grey = np.asarray(Image.fromarray(PIXELS).convert("L")) / 255
    np.testing.assert_allclose(viewer.tensor("Input X"), grey, atol=0.003)


def test_images_as_people_save_them():
    def read(image, **options):
        return uploads.read("mine", saved(image, **options)).data

    red = Image.new("RGB", (8, 6), "red")
    assert read(red.convert("P"), format="png")[0, 0].tolist() == [1, 0, 0]
    assert read(red.convert("CMYK"), format="jpeg")[0, 0] == pytest.approx([1, 0, 0], abs=0.02)
    assert read(Image.new("LA", (8, 6), (255, 51)), format="png")[0, 0] == pytest.approx([1, 0.2])
    assert read(Image.new("I;16", (8, 6), 13107), format="png")[0, 0] == pytest.approx([0.2])
    turned = Image.Exif()
    turned[0x0112] = 6  # a phone held upright
    assert read(red, format="jpeg", exif=turned).shape == (8, 6, 3)
    wide = uploads.read("mine", saved(Image.new("1", (4096, 8)), format="png"))
    assert wide.remark == "mine was shrunk to 4 rows of 2048 pixels."


@pytest.mark.parametrize(
    "array", [noise(3, 2).T, noise(4).astype(">f8"), np.arange(3), np.array(2.0)]
)
def test_a_npy_keeps_its_values(view, array):
    viewer = view(SQUARE_AND_ADD)
    upload(viewer, saved(array))
    assert viewer.tensor("Input X").tolist() == array.tolist()


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (saved(np.array([{}], object)), "pickled objects, which are never loaded"),
        (saved(np.array(["a"])), "mine cannot be read"),
        (saved(noise(9))[:-8], "mine cannot be read"),
        (saved(noise(9)).replace(b"(9,), }" + b" " * 10, b"(99999999999,), }"), "limit"),
        (saved(Image.fromarray(PIXELS), format="png")[:46], "mine cannot be read"),
        (saved(Image.fromarray(PIXELS), format="gif"), "not a PNG, a JPEG or a .npy"),
    ],
    ids=["pickle", "strings", "cut npy", "huge", "cut png", "gif"],
)
def test_a_bad_upload_is_refused_and_changes_nothing(view, content, text):
    viewer = view(SQUARE_AND_ADD, [1, 2])
    upload(viewer, content)
    assert text in viewer["notice"]["text"]
    assert viewer.tensor("Input X").tolist() == [1, 2]


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 3)])
def test_a_black_shape_on_a_clear_ground_does_not_vanish(shape):
    image = np.zeros((2, 2, 4), np.float32)
    image[0, 1, 3] = 1
    fitted = presets.fitted_image(image, shape)
    np.testing.assert_allclose(fitted.reshape(4, -1).mean(axis=1), [1, 0, 1, 1], atol=1e-6)


@pytest.mark.parametrize(("given", "dtype"), [(noise(3), "float32"), (np.arange(3), "int32")])
def test_uploaded_integers_are_floats_unless_they_replace_labels(view, given, dtype):
    viewer = view(SQUARE_AND_ADD, given)
    upload(viewer, saved(np.array([0, 7, 255], np.uint8)))
    assert viewer.tensor("Input X").tolist() == [0, 7, 255]
    assert viewer.tensor("Input X").dtype.kind == np.dtype(dtype).kind


@pytest.mark.parametrize("source", ["given", "ramp"])
def test_a_choice_for_one_input_still_fits_an_upload_to_the_other(view, source):
    viewer = view(MATRIX_VECTOR, noise(2, 2), [1, 2])
    upload(viewer, saved(noise(3, 5)))
    assert [each["isResampled"] for each in viewer["setup"]["inputs"]] == [False, True]
    viewer.ask("input", input="W", source=source, shape=None)
    columns = 2 if source == "given" else 5
    assert shapes(viewer) == {"X": (3, columns), "W": (columns,)}
    viewer.ask("input", input="X", source="uploaded", shape=None)
    np.testing.assert_array_equal(viewer.tensor("Input X"), noise(3, 5))
    assert shapes(viewer)["W"] == (5,)
