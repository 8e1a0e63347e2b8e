"""Traces and completion, under a real keyboard and pointer."""

from playwright.sync_api import expect

from browser.jupyter_lab import button, click_element, editor, panel, readout, run_alone, status

IMPORTS = "import numpy as np\nfrom playground import gallery\nfrom playground_widgets import *\n"


def open_bench(page, arguments):
    run_alone(page, f"{IMPORTS}Workbench({arguments})")
    expect(status(page)).to_contain_text("gradient")


def trace(page):
    return page.get_by_role("region", name="Trace")


def note(page, title, containing):
    return editor(page, title).locator(".cm-line", has_text=containing).locator(".pg-line-note")


def lit(page, title):
    return panel(page, title).locator("[data-cells]")


def test_the_terms_of_a_gradient(page):
    open_bench(page, "gallery.load('running_product'), [2, 3, 4, 5]")
    click_element(page, "Gradient of X", 0.05)
    expect(trace(page)).to_contain_text("Gradient of X [0]gives 76, the sum of 4 terms")
    terms = page.get_by_role("group", name="Terms").get_by_role("button")
    expect(terms).to_have_text(["[3] 60", "[2] 12", "[1] 3", "[0] 1"])
    expect(lit(page, "Output")).to_have_attribute("data-cells", "4")
    expect(note(page, "Gradient of X", "addGradX")).to_have_text("term = 60")

    terms.nth(2).click()
    expect(terms.nth(2)).to_have_attribute("aria-pressed", "true")
    expect(terms.nth(2)).to_be_focused()
    expect(note(page, "Gradient of X", "addGradX")).to_have_text("term = 3")
    expect(lit(page, "Input X")).to_have_attribute("data-cells", "2")


def test_a_nan_is_marked_only_in_its_own_trip_and_leads_to_the_kernel_s_line(page):
    source = """#pragma signature X[N] -> []
void main() {
  float total = 0.0;
  for (int i = 0; i < N; i++) {
    float root = sqrt(getX(i));
    total += root;
  }
  setOutput(total);
}"""
    open_bench(page, f"{source!r}, [4, -1, 9]")
    root = note(page, "Kernel", "sqrt(getX")
    expect(root).to_have_text("root = NaN: sqrt(-1) gives NaN")
    expect(trace(page)).to_contain_text("2 of 3")
    page.get_by_role("slider", name="Loop step").fill("2")
    expect(root).to_have_text("root = 3")
    expect(root).to_have_attribute("data-tone", "plain")

    click_element(page, "Gradient of X", 0.5)
    expect(editor(page, "Gradient of X").locator(".cm-line[data-tone=alarm]")).to_be_visible()
    button(page, "Line 5 of the kernel: sqrt(-1) gives NaN").click()
    expect(editor(page, "Kernel").locator(".cm-line[data-tone=alarm]")).to_contain_text("root")


def test_a_pixel_in_colour(page):
    source = """void main() {
  ivec3 at = getOutputCoords();
  float value = getX(at.x, at.y, at.z) / float(1 + at.z);
  setOutput(value);
}"""
    open_bench(page, f"{source!r}, np.full((9, 9, 3), 0.6)")
    click_element(page, "Output", 0.5)
    expect(trace(page)).to_contain_text("Output [4, 4, :]gives 0.6, 0.3, 0.2, and reads 3 of X")
    button(page, "B 0.2").click()
    expect(note(page, "Kernel", "float value")).to_have_text("value = 0.2")
    panel(page, "Output").locator(".pg-frame").press("ArrowRight")
    expect(trace(page)).to_contain_text("Output [4, 5, :]")
    expect(button(page, "B 0.2")).to_have_attribute("aria-pressed", "true")


def test_quick_arrow_keys_and_an_input_that_was_not_read(page):
    source = (
        "#pragma signature X[N], Unread[2] -> [N]\nvoid main() { setOutput(getXAtOutCoords()); }"
    )
    open_bench(page, f"{source!r}, np.arange(10.0)")
    click_element(page, "Output", 0.05)
    expect(trace(page)).to_contain_text("Output [0]gives 0")
    expect(lit(page, "Input Unread")).to_have_attribute("data-cells", "0")
    # All in one task, so that Python can answer none of them in between.
    panel(page, "Output").locator(".pg-frame").evaluate("""frame => {
        for (let count = 0; count < 7; count++)
            frame.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    }""")
    expect(trace(page)).to_contain_text("Output [7]gives 7")


def type_then(page, before, word, *keys):
    """Replaces the kernel's text, types the word, and presses the keys."""
    editor(page, "Kernel").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(before)
    page.keyboard.type(word)
    page.wait_for_timeout(300)  # for a list that should not open; it ignores keys for 75 ms too
    for key in keys:
        page.keyboard.press(key)
    return [line.strip() for line in editor(page, "Kernel").locator(".cm-line").all_inner_texts()]


WHERE_A_LINE_MAY_END = [
    ("#pragma out_of_bounds ", "clamp"),
    ("#pragma out_of_bounds ", "cla"),
    ("  # pragma ", "sig"),
    ("/* note */ #pragma gradient ", "ex"),
    ("#define SQUASH \\\n", "tan"),
    ("#", "else"),
    ("// uses ", "ex"),
    ("/* uses\n", "ex"),
    ("float y = 1", "e"),
    ("float y = v.", "ex"),
    ("float step = 1.0, y = ", "step"),
    ("float y = ", "sin"),
    ("#define MAX 3\nfloat y = ", "MAX"),
    ("struct ", "Ma"),
    ("Light ", "le"),
]


def test_enter_ends_a_line_and_completes_only_a_word_that_needs_it(page):
    open_bench(page, "'void main() { setOutput(getX(0)); }', [1]")
    for before, word in WHERE_A_LINE_MAY_END:
        lines = [line.strip() for line in f"{before}{word}\n".split("\n")]
        assert type_then(page, before, word, "Enter") == lines

    for before, word, keys, line in [
        ("return ", "smooths", ["Enter"], "return smoothstep("),
        ("y = ", "sin", ["Tab"], "y = sin("),
        ("y = ", "sin", ["ArrowDown", "Enter"], "y = sinh("),
        ("#pragma out_of_bounds ", "cla", ["Tab"], "#pragma out_of_bounds clamp"),
    ]:
        type_then(page, before, word)
        expect(page.get_by_role("listbox", name="Completions")).to_be_visible()
        assert type_then(page, before, word, *keys) == [line]


BINS = """#pragma signature int At[N], V[N] -> Sums[3], Total[], int Id[2]
#pragma output Sums over [N]
void main() {
  float v = getVAtOutCoords();
  addOutput(getAtAtOutCoords(), v * v);
}
#pragma output Total
void main() { setOutput(getSums(0) - getSums(2)); }
#pragma output Id
void main() { setOutput(16777217 * getOutputCoords()); }"""


def test_points_slopes_and_a_dy_for_each_output(page):
    open_bench(page, f"{BINS!r}, [2, 0, 2, 1], [1, 2, 3, 4]")
    expect(panel(page, "Output Id").locator(".pg-legend")).to_contain_text("max 16777217")

    click_element(page, "Output Sums", 0.9)
    expect(trace(page)).to_contain_text("Output Sums [2]gives 10: 2 points add to it")
    button(page, "[0] 1").click()
    expect(note(page, "Kernel", "addOutput")).to_have_text("term = 1")
    expect(lit(page, "Input V")).to_have_attribute("data-cells", "2")

    click_element(page, "Input V", 0.6)
    expect(trace(page)).to_contain_text("It moves 1 element of Sums and 1 element of Total")
    expect(panel(page, "Output Total")).to_contain_text("slope -6")
    frame = panel(page, "Output Sums").locator(".pg-frame")
    frame.hover(position={"x": 0.9 * frame.bounding_box()["width"], "y": 20})
    expect(readout(page, "Output Sums")).to_have_text("[2] = 10 slope 6")
    button(page, "Total -6").click()
    expect(trace(page)).to_contain_text("gives -6, and reads 2 of Sums")
    expect(panel(page, "Output Total")).not_to_contain_text("slope")

    gradient = panel(page, "Gradient of V").locator(".pg-list > span")
    expect(gradient).to_have_text(["0", "8", "0", "8"])
    page.get_by_role("group", name="dy Sums").get_by_role("button", name="zeros").click()
    expect(gradient).to_have_text(["-2", "4", "-6", "0"])

    signature = "#pragma signature X[N] -> int Best[], Margin[N]\n#pragma output "
    type_then(page, signature, "Mar")
    expect(page.get_by_role("listbox", name="Completions")).to_have_text("Margin")
