"""Named outputs, a scatter's points and an input's slopes, under a real pointer."""

from playwright.sync_api import expect

from browser.jupyter_lab import button, click_element, panel, readout
from browser.test_traces import lit, note, open_bench, trace, type_then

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
    expect(readout(page, "Output Sums")).to_have_text("[2] = 10 · slope 6")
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
