"""Takes the README's picture: the first notebook's Workbench, with its gradient broken."""

import sys
import tempfile
from pathlib import Path

from jupyter_lab import click_element, first_notebook, open_first_workbench, retype, status
from playwright.sync_api import expect

with (
    tempfile.TemporaryDirectory() as folder,
    first_notebook(Path(folder), device_scale_factor=1.5) as page,
):
    open_first_workbench(page)
    retype(page, "Gradient of X", "setOutput", "setOutput(dy * (2.0 * abs(x) + 1.0));")
    expect(status(page)).to_contain_text("is wrong at")
    click_element(page, "Gradient error of X", 0.5, 0.18)
    expect(page.locator(".pg-line-note").first).to_be_visible()
    page.mouse.move(0, 0)
    page.locator(".pg-workbench").screenshot(path=sys.argv[1])
