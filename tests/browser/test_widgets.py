"""The widgets under a real keyboard and pointer, in JupyterLab."""

import io
import re

import matplotlib
import numpy as np
import pytest
from playwright.sync_api import expect

from browser.jupyter_lab import (
    button,
    click_element,
    editor,
    open_tab,
    panel,
    paste,
    readout,
    restart,
    retype,
    run_alone,
    settled,
    status,
)

IMPORTS = "import numpy as np\nfrom playground_widgets import TensorView, Workbench\n"
X = np.linspace(-1.5, 1.5, 1024, dtype=np.float32).reshape(32, 32)
SQUARE_AND_ADD = """
void main() {
  float x = getXAtOutCoords();
  setOutput(x * x + x);
}
#pragma gradient X
void main() {
  float x = getXAtOutCoords();
  float dy = getDyAtOutCoords();
  setOutput(dy * (2.0 * x + 1.0));
}"""
WINDOW_SUM = """#pragma signature X[N] -> [N - 2]
uniform float gain = 1.0;  // range(0, 4)
void main() {
  int i = getOutputCoords();
  float total = 0.0;
  for (int k = 0; k < 3; k++)
    total += getX(i + k);
  setOutput(gain * total);
}"""


def open_bench(page, source, x, cell_id=None):
    run_alone(page, f"{IMPORTS}Workbench({source!r}, {x})", cell_id)
    settled(page, "right")


def assert_shows(page, title, expected, *, stale=False):
    """Every pixel has its value's colour, and the value under the pointer is right."""
    expect(panel(page, title)).to_have_attribute("data-stale", str(stale).lower())
    expect(panel(page, title).get_by_text("stale")).to_be_visible(visible=stale)
    canvas = panel(page, title).get_by_role("img")
    pixels = canvas.evaluate("c => c.getContext('2d').getImageData(0, 0, 32, 32).data.join()")
    colours = matplotlib.colormaps["RdBu_r"](0.5 + 0.5 * expected / abs(expected).max(), bytes=True)
    np.testing.assert_allclose(np.array(pixels.split(","), int), colours.ravel(), atol=5)

    canvas.hover(position={"x": 30, "y": 50})
    text = readout(page, title).inner_text()
    row, column, value = re.fullmatch(r"\[(\d+), (\d+)\] = (\S+)", text).groups()
    assert float(value) == pytest.approx(expected[int(row), int(column)], rel=1e-4)


def test_typing(page):
    open_bench(page, SQUARE_AND_ADD, "np.linspace(-1.5, 1.5, 1024, dtype='f4').reshape(32, 32)")
    assert_shows(page, "Output", X * X + X)
    assert_shows(page, "Gradient of X", 2 * X + 1)

    editor(page, "Kernel").click()
    page.keyboard.press("ControlOrMeta+z")
    expect(editor(page, "Kernel")).to_contain_text("x * x + x")

    # The output follows the kernel, and the old gradient is now wrong.
    retype(page, "Kernel", "setOutput", "setOutput(x * x * x - x);")
    settled(page, "wrong")
    assert_shows(page, "Output", X**3 - X)
    expect(panel(page, "Gradient of X").locator(".pg-wrong")).to_be_visible()

    # The derived gradient is one click away, and so is the way back.
    open_tab(page, "Gradient of X")
    button(page, "Use derived").click()
    settled(page, "right")
    assert_shows(page, "Gradient of X", 3 * X * X - 1)
    button(page, "Back to mine").click()
    settled(page, "wrong")

    # An error is underlined in its own editor, even after a character that JavaScript counts twice.
    paste(page, "Gradient of X", "setOutput", "/* 😀 <img src=x> */ oops; setOutput(dy);")
    settled(page, "error")
    expect(status(page)).to_contain_text("gradient of X, line 4, column 23: unknown name 'oops'")
    expect(editor(page, "Gradient of X").locator(".cm-lintRange-error")).to_have_text("oops")
    assert_shows(page, "Output", X**3 - X)
    assert_shows(page, "Gradient of X", 2 * X + 1, stale=True)

    retype(page, "Gradient of X", "setOutput", "setOutput((3.0 * x * x - 1.0) * getDyAt")
    page.get_by_role("option", name="getDyAtOutCoords").click()
    page.keyboard.type(");")
    settled(page, "right")

    button(page, "Copy as cell").click()
    expect(button(page, "Copied")).to_be_visible()
    exec(page.evaluate("navigator.clipboard.readText()"), names := {})
    assert names["op"]([2]).item() == 6

    # Keys pressed on a picture are no commands to JupyterLab, but Ctrl-S still saves.
    panel(page, "Input X").click()
    page.keyboard.type("bb")
    page.keyboard.press("ControlOrMeta+s")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    assert page.evaluate("jupyterapp.shell.currentWidget.model.cells.length") == 1


def test_a_large_picture_is_the_same_before_and_after_its_values_arrive(page):
    x = "np.linspace(-1, 2, 128 * 128, dtype='f4').reshape(128, 128)"
    open_bench(page, "void main() {\n  setOutput(getXAtOutCoords());\n}", x)
    canvas = panel(page, "Output").get_by_role("img")
    canvas.evaluate("""canvas => {
        const context = canvas.getContext("2d"), put = context.putImageData.bind(context);
        window.painted = [];
        context.putImageData = (image, x, y) => (painted.push([...image.data]), put(image, x, y));
    }""")
    paste(
        page,
        "Kernel",
        "setOutput",
        "setOutput(float(getOutputCoords().x) - 30.25 + 0.0 * getX(0, 0));",
    )
    settled(page, "right")
    rough, exact = page.evaluate("painted")
    assert rough == exact
    assert len(set(exact)) > 100
    canvas.hover(position={"x": 30, "y": 50})
    row, value = re.fullmatch(
        r"\[(\d+), \d+\] = (\S+)", readout(page, "Output").inner_text()
    ).groups()
    assert float(value) == int(row) - 30.25


def test_an_endless_loop_and_the_recovery_from_it(page):
    open_bench(page, "void main() {\n  setOutput(getXAtOutCoords());\n}", [3])
    paste(page, "Kernel", "setOutput", "float x = 1.0; while (x == x) {} setOutput(getX(0));")
    expect(status(page)).to_contain_text("does this loop end?")
    expect(editor(page, "Kernel").locator(".cm-lintRange-error").first).to_contain_text("while")
    paste(page, "Kernel", "setOutput", "setOutput(2.0 * getX(0));")
    settled(page, "right")
    click_element(page, "Output", 0.5)
    expect(readout(page, "Output")).to_have_text("[0] = 6")
    expect(page.locator(".pg-workbench .cm-lintRange-error")).to_have_count(0)


def test_clicking_an_element_and_the_sliders(page):
    open_bench(page, WINDOW_SUM, [1, 2, 4, 8, 16])
    trace = page.get_by_role("region", name="Trace")
    click_element(page, "Output", 0.5)
    expect(trace).to_contain_text("Output [1]gives 14, and reads 3 of X")
    expect(panel(page, "Input X").locator("[data-cells]")).to_have_attribute("data-cells", "3")
    total = editor(page, "Kernel").locator(".cm-line", has_text="+=").locator(".pg-line-note")
    expect(total).to_have_text("total = 14")
    page.get_by_role("slider", name="Loop step").fill("1")
    expect(total).to_have_text("total = 6")

    page.get_by_role("slider", name="gain").fill("2.5")
    expect(trace).to_contain_text("gives 35")
    panel(page, "Output").locator(".pg-frame").press("ArrowRight")
    expect(trace).to_contain_text("Output [2]gives 70")

    paste(page, "Kernel", "total +=", "total += sqrt(7.0 - getX(i + k));")
    expect(button(page, "NaN began at line 7")).to_be_visible()
    expect(editor(page, "Kernel").locator(".cm-line[data-tone=alarm]")).to_contain_text("sqrt")


def test_changing_an_input(page):
    open_bench(page, WINDOW_SUM + "// its own draft", [1, 2, 4])
    button(page, "Change").click()
    page.get_by_role("textbox", name="Shape").fill("<b>9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").filter(has_text="but got '<b>9'")).to_be_visible()
    page.get_by_role("textbox", name="Shape").fill("9")
    button(page, "impulse").click()
    expect(readout(page, "Output")).to_have_text("7 · float32")
    expect(button(page, "impulse")).to_have_attribute("aria-pressed", "true")

    np.save(file := io.BytesIO(), np.ones(1_400_000))  # more than the server takes at once
    upload = {"name": "mine.npy", "mimeType": "", "buffer": file.getvalue()}
    page.locator(".pg-input-form input[type=file]").set_input_files(upload)
    expect(readout(page, "Output")).to_have_text("1399998 · float64")
    page.get_by_role("textbox", name="Shape").fill("9")
    page.keyboard.press("Enter")
    settled(page, "right")


def test_a_tensor_view(page):
    code = "x = np.arange(24.0).reshape(2, 3, 4); x[1, 2, 3] = np.nan; TensorView(x, title='<i>x')"
    run_alone(page, IMPORTS + code)
    numbers = panel(page, "<i>x").locator(".pg-numbers span")
    expect(panel(page, "<i>x")).to_contain_text("<i>x")
    expect(numbers).to_have_text([str(n) for n in range(12)])
    button(page, "1 NaN").click()
    expect(numbers).to_have_text([*map(str, range(12, 23)), "NaN"])
    page.get_by_role("slider", name="Axis 0").fill("0")
    expect(numbers.first).to_have_text("0")
    numbers.nth(5).drag_to(numbers.nth(10), force=True)
    expect(numbers).to_have_text(["5", "6", "9", "10"])


def test_drafts_outlive_the_kernel_even_one_that_it_never_saw(page):
    source = "void main() {\n  setOutput(-getXAtOutCoords());\n}"
    open_bench(page, source, [1], "drafted")
    paste(page, "Kernel", "setOutput", "setOutput(5.0 * getXAtOutCoords());")
    expect(page.get_by_text("Kept as a draft")).to_be_visible()
    restart(page)
    paste(page, "Kernel", "setOutput", "setOutput(7.0 * getXAtOutCoords());")

    open_bench(page, source, [1], "drafted")
    offer = page.get_by_role("alert").filter(has_text="A draft from")
    expect(offer).to_contain_text("setOutput(7.0")
    button(page, "1 of 2 \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}").click()
    button(page, "Restore").click()
    expect(editor(page, "Kernel")).to_contain_text("5.0 * getX")
    click_element(page, "Output", 0.5)
    expect(readout(page, "Output")).to_have_text("[0] = 5")


def test_undo_does_not_mix_a_derived_gradient_with_the_user_s_own(page):
    open_bench(page, SQUARE_AND_ADD, [1, 2])
    gradient = editor(page, "Gradient of X")
    open_tab(page, "Gradient of X")
    gradient.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("void main() { setOutput(7.0); }")
    settled(page, "wrong")
    button(page, "Use derived").click()
    expect(gradient).to_contain_text("2.0 * x")
    derived = gradient.inner_text()
    gradient.click()
    page.keyboard.press("ControlOrMeta+z")
    assert gradient.inner_text() == derived

    # A copy that was never changed does not take the place of the user's text.
    button(page, "Take over").click()
    button(page, "Use derived").click()
    button(page, "Back to mine").click()
    expect(gradient).to_have_text("void main() { setOutput(7.0); }")


def test_the_verdict_is_on_the_editor_s_screen_however_many_pictures_there_are(page):
    source = "void main() { setOutput(getA(0) * getB(0) * getC(0) * getD(0) * getE(0)); }"
    open_bench(page, f"#pragma signature A, B, C, D, E\n{source}", "*np.ones((5, 3))")
    bench, verdict = (
        page.locator(each).bounding_box() for each in (".pg-workbench", ".pg-verdict")
    )
    assert bench["height"] > 700
    assert verdict["y"] + verdict["height"] - bench["y"] < 450
