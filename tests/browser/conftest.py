import pytest

from browser.jupyter_lab import first_notebook, require_browser


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require_browser()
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
