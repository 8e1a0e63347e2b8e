"""A notebook that was run and saved, opened again once its kernel is gone."""

from playwright.sync_api import expect

from browser.jupyter_lab import FIRST_NOTEBOOK, run_alone, wait_for_kernel

CELL = """from playground_widgets import OpExplorer, TensorView, Workbench
display(TensorView([[1, 2], [3, 4]]), OpExplorer("exp"))
display(Workbench("void main() { setOutput(getXAtOutCoords()); }"), Workbench("void main("))"""
NOTEBOOK = "jupyterapp.shell.currentWidget"


def reopen(page, **kernel_preference):
    page.evaluate(f"{NOTEBOOK}.context.save()")
    page.evaluate(f"{NOTEBOOK}.dispose()")
    expect(page.locator(".jp-Notebook")).to_have_count(0)
    page.evaluate(
        """async ([path, kernelPreference]) => {
            await jupyterapp.commands.execute("docmanager:open", { path, kernelPreference });
        }""",
        [FIRST_NOTEBOOK.name, kernel_preference],
    )


def run_and_shut_down(page):
    run_alone(page, CELL)
    expect(page.locator(".pg-widget")).to_have_count(4)
    expect(page.locator(".pg-still")).to_have_count(0)
    page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")


def assert_shows_stills(page):
    stills = page.locator(".pg-still")
    expect(stills).to_have_count(4)
    expect(page.get_by_role("img", name="TensorView: float32 (2, 2)")).to_be_visible()
    assert stills.locator("img").evaluate_all("all => all.map(x => x.naturalWidth > 0)") == [1] * 3
    expect(stills.last).to_contain_text("Workbench: line 1")
    assert "widget" not in "".join(page.locator(".jp-OutputArea-output").all_inner_texts())


def test_a_widget_whose_kernel_lives_comes_back_live(page):
    run_alone(page, CELL)
    reopen(page)
    expect(page.locator(".pg-widget")).to_have_count(4)
    expect(page.locator(".pg-still")).to_have_count(0)


def test_with_a_fresh_kernel_each_widget_shows_its_still(page):
    run_and_shut_down(page)
    with page.expect_console_message(lambda message: "model not found" in message.text):
        reopen(page)
    wait_for_kernel(page)
    assert_shows_stills(page)


def test_with_no_kernel_too(lab):
    """Not through `page`, since ipywidgets itself throws an error where there is no kernel."""
    run_and_shut_down(lab)
    reopen(lab, shouldStart=False, canStart=False)
    assert_shows_stills(lab)
    assert lab.evaluate(f"{NOTEBOOK}.sessionContext.session") is None
