"""A real JupyterLab on loopback, and a Chromium to drive it."""

import html
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

FIRST_NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "01_custom_op.ipynb"
BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking")
PATIENCE_SECONDS = 60

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def find_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def require_browser():
    if find_browser() is None:
        reason = "no Chromium or Chrome is on PATH; install one to run the browser tests"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@contextmanager
def server(folder, command):
    """Runs it with none of the user's settings. Yields the address that it would open."""
    home = folder / ".jupyter"
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    command = [
        *command,
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.expose_app_in_browser=True",
        # Nothing here may reach beyond this machine.
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = folder / ".log"
    with log.open("w") as output:
        environment = os.environ | dict.fromkeys(places, str(home))
        environment["PLAYGROUND_DRAFTS"] = str(folder / ".drafts")
        process = subprocess.Popen(command, cwd=folder, env=environment, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (link := _link(home)):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield link
    finally:
        process.terminate()
        process.wait()


def _link(home):
    pages = "".join(each.read_text("utf-8") for each in home.glob("jpserver-*-open.html"))
    found = re.search(r'<a href="(http://127\.0\.0\.1:.*?)">', pages)
    return found and html.unescape(found[1])


@contextmanager
def opened(folder, command, **page_options):
    """Yields the page that a command opens, once its notebook's kernel is ready."""
    with server(folder, command) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=QUIET)
        page = browser.new_page(**{"viewport": {"width": 1366, "height": 900}} | page_options)
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(address)
        wait_for_kernel(page)
        yield page
        browser.close()


def first_notebook(folder, **page_options):
    """A copy of it, opened as `make lab` does."""
    shutil.copy(FIRST_NOTEBOOK, folder)
    command = [sys.executable, "-m", "playground_widgets", FIRST_NOTEBOOK.name]
    return opened(folder, command, **page_options)


def open_first_workbench(page):
    for _ in range(2):
        page.keyboard.press("Shift+Enter")
    expect(status(page)).to_contain_text("The gradient is right")


def wait_for_kernel(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )


def run_alone(page, code, cell_id=None):
    """Makes this the notebook's only cell, and runs it. With no id, it is a cell of its own."""
    page.evaluate(
        """async ([source, id]) => {
            const { model, content } = jupyterapp.shell.currentWidget;
            const old = model.cells.length;
            model.sharedModel.insertCell(old, { cell_type: "code", source: "" });
            model.sharedModel.deleteCellRange(0, old);
            model.sharedModel.insertCell(0, { cell_type: "code", source, id });
            model.sharedModel.deleteCell(1);
            content.activeCellIndex = 0;
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        [code, cell_id or secrets.token_hex(8)],
    )
    assert not page.locator(".jp-OutputArea-output", has_text="Traceback").all_inner_texts()


def command(page, name, **arguments):
    page.evaluate("([name, args]) => jupyterapp.commands.execute(name, args)", [name, arguments])


def status(page):
    return page.locator(".pg-workbench").first.get_by_role("status")


def editor(page, title):
    return page.get_by_role("textbox", name=title, exact=True).first


def open_tab(page, title):
    page.get_by_role("tab", name=title, exact=True).first.click()


def panel(page, title):
    return page.get_by_role("figure", name=title, exact=True).first


def readout(page, title):
    return panel(page, title).locator(".pg-readout")


def button(page, name):
    return page.locator(".pg-widget").get_by_role("button", name=name, exact=True).first


def click_element(page, title, across, down=0.5):
    """At a point given as fractions of the picture."""
    frame = panel(page, title).locator(".pg-frame")
    box = frame.bounding_box()
    frame.click(position={"x": across * box["width"], "y": down * box["height"]})


def select_line(page, title, containing):
    open_tab(page, title)
    editor(page, title).locator(".cm-line", has_text=containing).click(position={"x": 8, "y": 8})
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")


def retype(page, title, containing, text):
    """Types over the line that contains something, key by key."""
    select_line(page, title, containing)
    page.keyboard.type(text, delay=10)


def paste(page, title, containing, text):
    select_line(page, title, containing)
    page.keyboard.insert_text(text)


def settled(page, verdict):
    expect(status(page).and_(page.locator("[aria-busy=false]"))).to_have_attribute(
        "data-verdict", verdict
    )


def restart(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    wait_for_kernel(page)
