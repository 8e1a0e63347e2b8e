"""The Workbench loses no edit, and shows nothing stale as current, in JupyterLab."""

import numpy as np
from playwright.sync_api import expect

from browser.jupyter_lab import (
    button,
    editor,
    open_tab,
    panel,
    paste,
    readout,
    restart,
    run_alone,
    settled,
    status,
)

IMPORTS = "import numpy as np\nfrom pathlib import Path\nfrom playground_widgets import Workbench\n"
SCALED = "uniform float gain = 1.0;  // range(0, 4)\nvoid main() {\n  setOutput(gain * getX(0));\n}"


def open_bench(page, arguments, cell_id=None):
    run_alone(page, f"{IMPORTS}bench = Workbench({arguments})\nbench", cell_id)
    settled(page, "right")


def execute(page, code):
    """In the notebook's kernel, without a cell. Returns once it is sent."""
    page.evaluate(
        """code => void jupyterapp.shell.currentWidget.sessionContext.session.kernel
            .requestExecute({ code })""",
        code,
    )


def write_gradient(page, text):
    open_tab(page, "Gradient of X")
    editor(page, "Gradient of X").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(text)


def offer(page):
    return page.get_by_role("alert").filter(has_text="A draft from")


def test_each_gradient_that_was_written_is_one_click_away(page):
    open_bench(page, f"{SCALED + '// shelf'!r}, [1]")
    gradient = editor(page, "Gradient of X")
    write_gradient(page, "// first")
    for typed in (" ", "// second"):
        button(page, "Use derived").click()
        expect(gradient).to_contain_text("gain")
        gradient.press("ControlOrMeta+End")
        page.keyboard.type(typed)
    button(page, "Back to mine").click()
    expect(gradient).to_have_text("// first")
    button(page, "Use derived").click()
    button(page, "Older 1").click()
    expect(gradient).to_contain_text("// second")

    write_gradient(page, "")
    settled(page, "unchecked")
    expect(page.get_by_text("Empty, so the derived gradient is used")).to_be_visible()


def test_a_bound_file_that_changes_outside(page, tmp_path):
    (file := tmp_path / "op.glsl").write_text(SCALED)
    open_bench(page, f"Path({str(file)!r}), [1]")
    label = page.locator(".pg-saved")
    paste(page, "Kernel", "setOutput", "setOutput(2.0 * getX(0));")
    settled(page, "right")
    expect(label).to_have_text("Saved in op.glsl")
    expect(offer(page)).to_have_count(0)

    file.write_text(SCALED.replace("gain *", "3.0 *"))
    expect(label).to_have_text("Not saved in op.glsl")
    button(page, "Load the file").click()
    expect(offer(page)).to_contain_text("2.0 *")
    button(page, "Restore").click()
    expect(offer(page)).to_contain_text("3.0 *")
    button(page, "Not now").click()
    file.unlink()
    button(page, "Save it again").click()
    expect(label).to_have_text("Saved in op.glsl")
    assert "2.0 *" in file.read_text()
    button(page, "Drafts (2)").click()
    expect(offer(page)).to_contain_text("3.0 *")


def test_a_slider_and_a_restart_leave_no_green_verdict_and_lose_no_edit(page):
    run_alone(
        page,
        f"{IMPORTS}for _ in 'ab': display(Workbench({SCALED + '// twice'!r}, [1]))",
        "restarted",
    )
    kernels = page.get_by_role("textbox", name="Kernel", exact=True)
    expect(page.locator(".pg-status[data-verdict=right]")).to_have_count(2)
    restart(page)
    page.get_by_role("slider", name="gain").first.fill("2")
    expect(status(page)).to_contain_text("Waiting for the notebook's kernel")
    expect(panel(page, "Output").get_by_text("stale")).to_be_visible()
    for at, text in enumerate(["// one", "// two"]):
        kernels.nth(at).press("ControlOrMeta+End")
        page.keyboard.insert_text(f"\n{text}")

    open_bench(page, f"{SCALED + '// changed'!r}, [1]", "restarted")
    expect(button(page, "Drafts (2)")).to_be_visible()
    restored = set()
    for _ in range(2):
        before = editor(page, "Kernel").inner_text()
        button(page, "Restore").click()
        expect(editor(page, "Kernel")).not_to_have_text(before, use_inner_text=True)
        restored.add(editor(page, "Kernel").inner_text().splitlines()[-1])
        if not offer(page).count():
            page.get_by_role("button", name="Drafts").click()
    assert restored == {"// one", "// two"}
    assert not [key for key in page.evaluate("Object.keys(localStorage)") if "unsent" in key]


def test_a_control_waits_for_a_busy_kernel_and_then_catches_up(page, tmp_path):
    open_bench(page, f"{SCALED + '// busy'!r}, [1]")
    held, done = tmp_path / "held", tmp_path / "done"
    # The lock keeps the widget from listening even where messages have a thread of their own.
    execute(
        page,
        f"import time\nwith bench._changing:\n Path({str(held)!r}).touch()\n"
        f" while not Path({str(done)!r}).exists(): time.sleep(0.02)",
    )
    while not held.exists():
        page.wait_for_timeout(20)
    page.get_by_role("slider", name="gain").fill("3")
    expect(status(page)).to_have_attribute("data-verdict", "working")
    button(page, "Copy as cell").click()
    expect(button(page, "Python has not answered")).to_be_visible()
    done.touch()
    settled(page, "right")
    button(page, "Copy as cell").click()
    expect(button(page, "Copied")).to_be_visible()
    exec(page.evaluate("navigator.clipboard.readText()"), names := {})
    assert names["op"]([2]).item() == 6


def test_the_magic_s_name_and_the_exports_after_an_edit(page):
    execute(page, "%load_ext playground_widgets")
    run_alone(page, f"%%kernel scaled [1]\n{SCALED}")
    settled(page, "right")
    binding = page.locator(".pg-binding")
    expect(binding).to_be_hidden()
    paste(page, "Kernel", "setOutput", "setOutput(-getX(0));")
    expect(binding).to_contain_text("still this cell's text")
    button(page, "Rebind scaled").click()
    expect(binding).to_contain_text("is this op")

    open_tab(page, "Export")
    button(page, "TensorFlow.js").click()
    expect(editor(page, "Export")).to_contain_text("tf")
    paste(page, "Kernel", "setOutput", "setOutput(;")
    open_tab(page, "Export")
    button(page, "JAX").click()
    expect(editor(page, "Export")).to_contain_text("Not available: line 3")


def test_cases_and_given(page):
    source = "#pragma signature X[N] -> [N]\nvoid main() {\n  setOutput(getXAtOutCoords());\n}"
    open_bench(page, f"{source!r}, [1, 2], reference=np.abs, cases=[([3, 4, 5],)]")
    button(page, "Change").click()
    page.get_by_role("textbox", name="Shape").fill("9")
    page.keyboard.press("Enter")
    expect(readout(page, "Output")).to_contain_text("9 ·")
    page.get_by_role("group", name="Values").get_by_role("button", name="given").click()
    expect(readout(page, "Output")).to_contain_text("2 ·")

    paste(page, "Kernel", "setOutput", "setOutput(min(getXAtOutCoords(), 3.5));")
    expect(status(page)).to_contain_text("For case 1, with X (3,)")
    button(page, "Show case 1").click()
    expect(readout(page, "Output")).to_contain_text("3 ·")
    expect(panel(page, "Output").locator(".pg-wrong")).to_be_visible()


def test_filling_the_window_and_pinning(page):
    open_bench(page, f"{SCALED + '// pinned'!r}, np.ones(9)")
    button(page, "Fill the window").click()
    box = page.locator(".pg-workbench").bounding_box()
    assert box == {"x": 0, "y": 0, **page.viewport_size}
    left, right = (editor(page, each).bounding_box() for each in ("Kernel", "Gradient of X"))
    assert left["x"] + left["width"] <= right["x"]
    assert np.isclose(left["y"], right["y"])

    button(page, "Pin").click()
    paste(page, "Kernel", "setOutput", "setOutput(gain * getX(0) + 0.5);")
    pinned = page.get_by_role("region", name="Against the pinned version")
    expect(pinned).to_contain_text("Outputdiffers by up to 0.5")
    expect(pinned).to_contain_text("Backward time")
    button(page, "Back to pinned").click()
    expect(offer(page)).to_contain_text("+ 0.5")
    button(page, "Unpin").click()
    expect(pinned).to_be_hidden()

    page.keyboard.press("Escape")
    expect(editor(page, "Gradient of X")).to_be_hidden()
    assert page.locator(".pg-workbench").bounding_box()["x"] > 0
