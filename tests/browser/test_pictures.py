"""What only a browser shows of a picture: its pixels, its shape, and its answer to the pointer."""

import numpy as np
import pytest
from playwright.sync_api import expect

from browser.jupyter_lab import click_element, editor, panel, readout, run_alone, status

IMPORTS = "import numpy as np\nfrom playground_widgets import OpExplorer, TensorView, Workbench\n"
COPY = "void main() { setOutput(getXAtOutCoords()); }"


def show(page, x, before=""):
    run_alone(page, f"{IMPORTS}{before}\nTensorView({x}, title='x')")
    expect(readout(page, "x")).to_contain_text("·")


def frame(page, title):
    return panel(page, title).locator(".pg-frame")


def reds(page, title):
    """Once the canvas has no more pixels than the screen gives it."""
    canvas = panel(page, title).get_by_role("img")
    expect(canvas).to_have_attribute("height", str(int(canvas.bounding_box()["height"])))
    read = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()"
    width = int(canvas.get_attribute("width"))
    return np.array(canvas.evaluate(read).split(","), int)[::4].reshape(-1, width)


def test_a_reduced_picture_keeps_a_thin_dark_line(page):
    show(page, "~np.eye(1000, dtype=bool)")
    pixels = reds(page, "x")
    assert pixels.diagonal().max() < 200
    assert np.mean(pixels > 240) > 0.98


def test_a_click_near_a_mark_selects_that_very_element(page):
    lone = {(301, 205): "50", (1200, 1403): "NaN", (777, 900): "-2"}
    settings = "; ".join(f"x[{index}] = float({text!r})" for index, text in lone.items())
    show(page, "x", f"x = np.ones((1600, 1600)); {settings}")
    expect(panel(page, "x").locator(".pg-few .pg-lone")).to_have_count(3)
    for (row, column), text in lone.items():
        click_element(page, "x", (column + 12) / 1600, (row - 12) / 1600)
        page.mouse.move(0, 0)
        expect(readout(page, "x")).to_have_text(f"[{row}, {column}] = {text}")


@pytest.mark.parametrize("shape", [(160, 90, 3), (40, 200)])
def test_a_picture_is_not_stretched_in_any_widget(page, shape):
    widgets = f"TensorView(x, title='x'), Workbench({COPY!r}, x), OpExplorer('exp', x)"
    run_alone(page, f"{IMPORTS}x = np.full({shape}, 0.5, 'f')\ndisplay({widgets})")
    for title in ("x", "Input X", "Input x"):
        expect(readout(page, title)).to_contain_text("float32")
        box = frame(page, title).bounding_box()
        assert box["height"] / box["width"] == pytest.approx(shape[0] / shape[1], rel=0.01)


def test_an_enlarged_picture_follows_the_typing_and_moves_nothing(page):
    run_alone(page, f"{IMPORTS}Workbench({COPY!r}, [[1, 2], [3, 4]])")
    expect(status(page)).to_contain_text("The gradient is right")
    before = {title: frame(page, title).bounding_box() for title in ("Output", "Gradient of X")}
    panel(page, "Input X").get_by_role("button", name="Enlarge").click()
    panel(page, "Output").get_by_role("button", name="Enlarge").dispatch_event("click")
    expect(page.locator(":popover-open")).to_have_count(1)
    assert frame(page, "Output").bounding_box()["width"] > 3 * before["Output"]["width"]
    assert frame(page, "Gradient of X").bounding_box() == before["Gradient of X"]

    editor(page, "Kernel").fill(COPY.replace("getX", "-getX"))
    expect(panel(page, "Output").locator(".pg-numbers span")).to_have_text(["-1", "-2", "-3", "-4"])
    click_element(page, "Output", 0.75, 0.75)
    expect(readout(page, "Output")).to_have_text("[1, 1] = -4")
    page.keyboard.press("Escape")
    assert frame(page, "Output").bounding_box()["width"] == before["Output"]["width"]


def test_a_short_vector_shows_its_numbers(page):
    show(page, "[2, 3.5, -4, np.nan]")
    numbers = panel(page, "x").locator(".pg-list span")
    expect(numbers).to_have_text(["2", "3.5", "-4", "NaN"])
    expect(numbers.last).to_be_visible()


def test_quick_arrow_keys_all_count(page):
    run_alone(page, f"{IMPORTS}OpExplorer('exp', shapes=[(8, 8)])")
    click_element(page, "Output", 0.01, 0.01)
    frame(page, "Output").evaluate(
        """frame => {
            for (const side of "Right Right Right Left Down Down Right Right".split(" ")) {
                frame.dispatchEvent(new KeyboardEvent("keydown", { key: `Arrow${side}` }));
            }
        }"""
    )
    expect(page.locator(".pg-explorer")).to_contain_text("of output[2, 4] alone")


def test_further_clicks_on_a_pixel_reach_each_channel(page):
    run_alone(page, f"{IMPORTS}OpExplorer('sigmoid', shapes=[(5, 5, 3)])")
    expect(panel(page, "Output")).to_have_attribute("data-kind", "rgb")
    for channel in (0, 1, 2, 0):
        click_element(page, "Output", 0.5, 0.1)
        expect(page.locator(".pg-explorer")).to_contain_text(f"of output[0, 2, {channel}] alone")


def test_an_input_that_is_not_read_is_veiled_even_a_scalar(page):
    run_alone(page, f"{IMPORTS}OpExplorer(lambda x, y, z: x * z, [1, 2], 3, 4)")
    click_element(page, "Output", 0.2)
    for name, count in {"x": "1", "y": "0", "z": "1"}.items():
        veil = panel(page, f"Input {name}").locator("svg:has(.pg-veil)")
        expect(veil).to_have_attribute("data-cells", count)


def test_a_picture_that_cannot_follow_its_slider_is_stale(page):
    show(page, "np.arange(8.0).reshape(2, 2, 2)")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.get_by_role("slider", name="Axis 0").fill("1")
    expect(panel(page, "x").get_by_text("stale")).to_be_visible()
