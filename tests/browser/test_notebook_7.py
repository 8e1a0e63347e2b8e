"""Jupyter Notebook 7, which loads JupyterLab's extensions into another page."""

import shutil
import sys

from playwright.sync_api import expect

from browser import jupyter_lab as lab
from export.optional import framework


def test_the_first_edit_gets_a_verdict(tmp_path):
    lab.require_browser()
    framework("notebook")
    shutil.copy(lab.FIRST_NOTEBOOK, tmp_path)
    command = [
        *(sys.executable, "-m", "notebook", "--JupyterNotebookApp.expose_app_in_browser=True"),
        f"--JupyterNotebookApp.default_url=/notebooks/{lab.FIRST_NOTEBOOK.name}",
    ]
    with lab.opened(tmp_path, command) as page:
        assert page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        lab.open_first_workbench(page)
        lab.retype(page, "Kernel", "setOutput", "setOutput(x * x * x);")
        expect(lab.status(page)).to_contain_text("The gradient of X is wrong at")
        expect(lab.panel(page, "Gradient error of X")).to_be_visible()
