"""The OpExplorer under a real keyboard and pointer, in JupyterLab."""

from playwright.sync_api import expect

from browser.jupyter_lab import button, click_element, editor, panel, readout, run_alone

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


def open_explorer(page, op):
    run_alone(page, f"from playground_widgets import OpExplorer\nOpExplorer({op!r})")
    status = page.locator(".pg-explorer").get_by_role("status")
    expect(status).to_have_attribute("data-verdict", "right")
    return status


def test_enter_takes_the_op_that_was_meant(page):
    open_explorer(page, "exp")
    opener = page.get_by_title("Choose an op")
    meant = {"mul": "multiply", "max pool": "max_pool", "cumsum": "cumulative_sum", "Log": "log"}
    for typed, op in meant.items():
        opener.click()
        page.keyboard.type(f"{typed}\n")
        expect(opener).to_have_text(op)


def test_a_shape_s_error_stands_under_its_field(page):
    open_explorer(page, "add")
    field, problem = page.get_by_label("shape of y"), page.locator(".pg-problem .pg-verdict")
    expect(problem).to_be_hidden()
    field.fill("5")
    expect(problem).to_contain_text("add of shape (3, 4) and (5,)")
    assert 0 < problem.bounding_box()["y"] - field.bounding_box()["y"] < 50
    field.fill("1")
    expect(problem).to_be_hidden()


def test_it_fills_the_window(page):
    open_explorer(page, "exp")
    frame = panel(page, "Output").locator(".pg-frame")
    before = frame.bounding_box()["height"]
    button(page, "Fill the window").click()
    assert page.locator(".pg-explorer").bounding_box()["width"] == page.viewport_size["width"]
    assert frame.bounding_box()["height"] > 1.5 * before
    page.keyboard.press("Escape")
    assert frame.bounding_box()["height"] == before


def test_nothing_passes_for_current_while_the_kernel_is_busy_or_gone(page):
    status = open_explorer(page, "exp")
    session = "jupyterapp.shell.currentWidget.sessionContext"

    def assert_waits():
        expect(status).to_contain_text("Waiting for the notebook's kernel")
        expect(status).to_have_attribute("data-verdict", "working")
        expect(panel(page, "Gradient of x").get_by_text("stale")).to_be_visible()

    page.evaluate(f"void {session}.session.kernel.requestExecute({{ code: 'while True: pass' }})")
    editor(page, "Rule of exp").fill("def rule(dy, result, x): return [dy]")
    assert_waits()
    page.evaluate(f"{session}.session.kernel.interrupt()")
    expect(status).to_have_attribute("data-verdict", "wrong")
    expect(panel(page, "Gradient of x").get_by_text("stale")).to_be_hidden()

    page.evaluate(f"{session}.restartKernel()")
    click_element(page, "Output", 0.5)
    assert_waits()
