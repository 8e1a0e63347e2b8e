"""The OpExplorer under a real keyboard and pointer, in JupyterLab."""

from playwright.sync_api import expect

from browser.jupyter_lab import click_element, editor, readout, run_alone

CELL = """from playground_widgets import OpExplorer
def f(x):
    "<b>mine</b>"
    return x * x
OpExplorer(f)"""


def test_choosing_an_op_and_editing_its_rule(page):
    run_alone(page, CELL)
    explorer = page.locator(".pg-explorer")
    status = explorer.get_by_role("status")
    expect(status).to_contain_text("The gradient is right")
    expect(explorer).to_contain_text("<b>mine</b>")

    explorer.get_by_title("Choose an op").click()
    page.keyboard.type("conv2\n")
    explorer.get_by_role("group", name="Usual strides").get_by_text("2").click()
    expect(readout(page, "Output")).to_have_text("1×2×2×1 · float32")  # noqa: RUF001
    click_element(page, "Output", 0.25, 0.75)
    expect(explorer).to_contain_text("of output[0, 1, 0, 0] alone")

    def retype(text):
        editor(page, "Rule of matmul").click()
        page.keyboard.press("Control+End")
        page.keyboard.press("Shift+Home")
        page.keyboard.type(text, delay=5)

    retype("while True: pass")
    expect(status).to_contain_text("line 2: it ran for over 1 s, so it was stopped")
    retype("return [2 * dy @ y.mT, x.mT @ dy]")
    expect(status).to_contain_text("The gradient of x is wrong")
    explorer.get_by_role("button", name="Reset").click()
    expect(status).to_contain_text("The gradient is right")
