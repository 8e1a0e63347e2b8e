"""A newcomer's first minutes, in a real JupyterLab."""

import os
import re

import matplotlib
import numpy as np
import pytest
from playwright.sync_api import expect

from browser.jupyter_lab import (
    editor,
    find_browser,
    first_workbench,
    panel,
    retype,
    select_line,
    status,
)

ROW, COLUMN = np.mgrid[-4:4:256j, -4:4:256j]
X = (1.5 * np.sin(ROW + np.cos(COLUMN)) * np.cos(COLUMN)).astype(np.float32)  # the notebook's input


@pytest.fixture
def page(tmp_path):
    if find_browser() is None:
        reason = "no Chromium or Chrome is on PATH; install one to run the browser test"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with first_workbench(tmp_path) as page:
        yield page


def settled(page, verdict):
    expect(status(page)).to_have_attribute("aria-busy", "false")
    expect(status(page)).to_have_attribute("data-verdict", verdict)


def assert_shows(page, title, expected, *, stale=False):
    """Every pixel has its value's colour, and the value under the pointer is right."""
    expect(panel(page, title)).to_have_attribute("data-stale", str(stale).lower())
    expect(panel(page, title).get_by_text("stale")).to_be_visible(visible=stale)
    canvas = panel(page, title).get_by_role("img")
    pixels = canvas.evaluate("c => c.getContext('2d').getImageData(0, 0, 256, 256).data.join()")
    colours = matplotlib.colormaps["RdBu_r"](0.5 + 0.5 * expected / abs(expected).max(), bytes=True)
    np.testing.assert_allclose(np.array(pixels.split(","), int), colours.ravel(), atol=5)

    canvas.hover(position={"x": 30, "y": 50})
    readout = panel(page, title).locator(".pg-readout").inner_text()
    row, column, value = re.fullmatch(r"\[(\d+), (\d+)\] = (\S+)", readout).groups()
    assert float(value) == pytest.approx(expected[int(row), int(column)], rel=1e-4)


def test_typing(page):
    errors = []
    page.on("pageerror", errors.append)
    cells = page.evaluate("jupyterapp.shell.currentWidget.model.cells.length")
    assert_shows(page, "Input X", X)
    assert_shows(page, "Output", X * X + X)
    assert_shows(page, "Gradient of X", 2 * X + 1)

    editor(page, "Kernel").click()
    page.keyboard.press("ControlOrMeta+z")
    expect(editor(page, "Kernel")).to_contain_text("x * x + x")

    # The output follows the kernel, and the old gradient is now wrong.
    retype(page, "Kernel", "setOutput", "setOutput(x * x * x - x);")
    settled(page, "wrong")
    assert_shows(page, "Output", X**3 - X)
    verdict = r"gradient of X is wrong at \[(\d+), (\d+)\]: it is (\S+), but .* give (\S+)\.$"
    row, column, got, expected = re.search(verdict, status(page).inner_text()).groups()
    x = X[int(row), int(column)]
    assert (float(got), float(expected)) == pytest.approx((2 * x + 1, 3 * x * x - 1), rel=1e-3)
    expect(panel(page, "Gradient of X").locator(".pg-wrong")).to_be_visible()

    retype(page, "Gradient of X", "setOutput", "setOutput(dy * (3.0 * x * x - 1.0));")
    settled(page, "right")
    assert_shows(page, "Gradient of X", 3 * X * X - 1)

    # An error is underlined in its own editor, even after a character that JavaScript counts twice.
    # It is pasted: typed, the comment alone would be a valid gradient, and the last good picture.
    select_line(page, "Gradient of X", "setOutput")
    page.keyboard.insert_text("/* 😀 */ oops; setOutput(dy);")
    settled(page, "error")
    expect(status(page)).to_contain_text("gradient of X, line 4, column 11: unknown name 'oops'")
    expect(editor(page, "Gradient of X").locator(".cm-lintRange-error")).to_have_text("oops")
    assert_shows(page, "Output", X**3 - X)
    assert_shows(page, "Gradient of X", 3 * X * X - 1, stale=True)
    retype(page, "Gradient of X", "setOutput", "setOutput(-dy * sin(x) * 2.0);")

    # An endless loop leaves the notebook alive, and the next edit replaces it.
    retype(page, "Kernel", "setOutput", "while (x == x) {} setOutput(x);")
    expect(status(page)).to_contain_text("does this loop end?")
    expect(editor(page, "Kernel").locator(".cm-lintRange-error").first).to_contain_text("while")
    assert_shows(page, "Output", X**3 - X, stale=True)
    retype(page, "Kernel", "setOutput", "setOutput(2.0 * cos(x) - 1.0);")
    settled(page, "right")
    assert_shows(page, "Output", 2 * np.cos(X) - 1)
    expect(page.locator(".pg-workbench .cm-lintRange-error")).to_have_count(0)

    # Keys pressed on a picture are no commands to JupyterLab, but Ctrl-S still saves.
    panel(page, "Output").click()
    page.keyboard.type("bb")
    page.keyboard.press("ControlOrMeta+s")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    assert page.evaluate("jupyterapp.shell.currentWidget.model.cells.length") == cells
    assert not errors
