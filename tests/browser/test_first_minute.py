"""A newcomer's first minute, from the installed command. tests/installs runs this on each kind of
install."""

import shutil
import sysconfig

import pytest
from playwright.sync_api import expect

from browser.jupyter_lab import open_first_workbench, opened, require_browser, retype, status


@pytest.fixture
def command():
    require_browser()
    found = shutil.which("kernel-playground", path=sysconfig.get_path("scripts"))
    assert found, "the project must be installed"
    return found


def test_the_command_opens_the_course(command, tmp_path):
    with opened(tmp_path, [command]) as page:
        open_first_workbench(page)
        retype(page, "Kernel", "setOutput", "setOutput(x * x * x);")
        expect(status(page)).to_contain_text("The gradient of X is wrong at")
        names = page.locator(".jp-DirListing-itemText").all_inner_texts()
        assert "09_puzzles.ipynb" in names
        others = {name for name in names if not name.endswith(".ipynb")}
        assert others == {"docs", "solutions", "puzzles.py", "cuda_puzzles.py"}
        expect(page.locator(".Toastify__toast")).to_have_count(0, timeout=1)
    assert not list(tmp_path.glob(".jupyter/**/notification.jupyterlab-settings"))
    assert not list(tmp_path.glob(".jupyter/**/page_config.json"))


def test_the_command_opens_a_live_workbench_on_a_file(command, tmp_path):
    file = tmp_path / "my ops" / "it's 50% é #1 {核} & co.glsl"
    file.parent.mkdir()
    file.write_text("void main() {\n  setOutput(2.0 * getXAtOutCoords());\n}\n")
    with opened(tmp_path, [command, str(file)]) as page:
        expect(status(page)).to_contain_text("is right")
        retype(page, "Kernel", "setOutput", "setOutput(getXAtOutCoords() + oops);")
        expect(status(page)).to_contain_text("oops")
        assert "+ oops" in file.read_text()
