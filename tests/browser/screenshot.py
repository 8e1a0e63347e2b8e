"""Takes the pictures of the README and of docs/cuda_workbench.md, and puts them in a folder."""

import sys
import tempfile
from pathlib import Path

from jupyter_lab import (
    button,
    click_element,
    first_notebook,
    open_first_workbench,
    panel,
    retype,
    run_alone,
    settled,
    status,
)
from playwright.sync_api import expect


def take(page, name):
    page.mouse.move(0, 0)
    page.locator(".pg-workbench").screenshot(path=Path(sys.argv[1], name))


with (
    tempfile.TemporaryDirectory() as folder,
    first_notebook(Path(folder), device_scale_factor=1.5) as page,
):
    open_first_workbench(page)
    retype(page, "Gradient of X", "setOutput", "setOutput(dy * (2.0 * abs(x) + 1.0));")
    expect(status(page)).to_contain_text("is wrong at")
    click_element(page, "Gradient error of X", 0.5, 0.18)
    expect(page.locator(".pg-line-note").first).to_be_visible()
    take(page, "workbench.png")

    page.set_viewport_size({"width": 1500, "height": 1100})
    imports = "from playground import gallery\nfrom playground_widgets import Workbench"
    run_alone(page, f"{imports}\nWorkbench(gallery.load('tiled_matmul'))")
    settled(page, "right")
    click_element(page, "Output C", 0.3, 0.6)
    for _ in range(2):
        button(page, "Previous barrier").click()
    for _ in range(5):
        page.get_by_role("slider", name="Step").press("ArrowRight")
    expect(panel(page, "Shared b").locator(".pg-touched")).to_be_visible()
    expect(page.locator(".pg-counts")).to_be_visible()
    settled(page, "right")
    take(page, "cuda_workbench.png")
