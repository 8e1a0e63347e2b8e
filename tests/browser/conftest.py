import os

import pytest

from browser.jupyter_lab import find_browser, first_notebook


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if find_browser() is None:
        reason = "no Chromium or Chrome is on PATH; install one to run the browser tests"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    permissions = ["clipboard-read", "clipboard-write"]
    with first_notebook(tmp_path_factory.mktemp("lab"), permissions=permissions) as page:
        yield page


@pytest.fixture
def page(lab):
    """One JupyterLab serves a module's tests. A script's error fails the test."""
    errors = []

    def note(error):
        errors.append(error)

    lab.on("pageerror", note)
    yield lab
    lab.remove_listener("pageerror", note)
    assert not errors
