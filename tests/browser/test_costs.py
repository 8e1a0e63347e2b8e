from playwright.sync_api import expect

from browser.jupyter_lab import editor, paste, run_alone, status
from widgets.test_marks import SUFFIX_SUM


def test_a_warning_goes_when_its_advice_is_taken(page):
    run_alone(page, f"from playground_widgets import Workbench\nWorkbench({SUFFIX_SUM!r})")
    cost, kernel = page.get_by_role("region", name="Cost"), editor(page, "Kernel")
    expect(cost).to_contain_text("line 5 runs again for each of 64 elements, since it starts at i.")
    expect(kernel.locator(".pg-redone")).to_contain_text("for (int j = i")
    expect(page.locator(".pg-share")).to_have_text(["100%"])

    paste(page, "Kernel", "for (", "for (int j = N - 1; j >= i; j--)")
    expect(cost).to_contain_text("that of a large run")
    expect(page.locator(".pg-redone, .pg-cost-warning")).to_have_count(0)
    expect(status(page)).to_contain_text("The gradient is right")
    cost.get_by_role("button", name="Plan").click()
    expect(editor(page, "Generated code")).to_contain_text("scan")
