"""A newcomer's first minute. tests/installs runs this on each kind of install."""

from playwright.sync_api import expect

from browser.jupyter_lab import open_first_workbench, retype, status


def test_the_first_edit_gets_a_verdict(page):
    open_first_workbench(page)
    retype(page, "Kernel", "setOutput", "setOutput(x * x * x);")
    expect(status(page)).to_contain_text("The gradient of X is wrong at")
