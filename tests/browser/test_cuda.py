"""CUDA C in a Workbench, under a real keyboard and pointer."""

from playwright.sync_api import expect

from browser.jupyter_lab import (
    button,
    click_element,
    editor,
    open_tab,
    panel,
    paste,
    run_alone,
    settled,
    status,
)
from widgets.test_cuda import SUM


def test_from_a_race_to_a_thread_its_counts_and_its_backward(page):
    run_alone(page, "%load_ext playground_widgets")
    racing = SUM.replace("  __syncthreads();\n  if (t == 1)", "  // wait\n  if (t == 1)")
    run_alone(page, f"%%kernel total [1, 2, 4, 8, 16, 32, 64, 128]\n{racing}")
    kernel = editor(page, "Kernel")
    expect(status(page)).to_contain_text("a race in shared memory")
    expect(kernel.locator(".pg-keyword", has_text="__shared__")).to_be_visible()
    expect(kernel.locator(".cm-lintRange-error").first).to_be_visible()
    expect(kernel.locator(".cm-line[data-tone=alarm]")).to_have_count(2)

    paste(page, "Kernel", "// wait", "__syncthreads();")
    settled(page, "right")
    click_element(page, "Output y", 0.9)
    expect(page.get_by_role("region", name="Trace")).to_contain_text("thread 1 of block 1")
    numbers = panel(page, "Shared part").locator(".pg-list > span")
    expect(numbers).to_have_text(["80", "160", "64", "128", "\N{EN DASH}"])
    for _ in range(2):
        button(page, "Previous barrier").click()
    expect(numbers).to_have_text(["16", "32", "64", "128", "\N{EN DASH}"])
    expect(panel(page, "Shared part").get_by_role("button", name="1 unwritten")).to_be_visible()

    page.get_by_role("button", name="Operations").click()
    expect(page.locator(".pg-share")).to_have_text(["4", "2"])
    open_tab(page, "Backward")
    button(page, "Take over").click()
    expect(kernel).to_contain_text("sum_backward")
    expect(kernel).to_be_focused()
    expect(panel(page, "Gradient error of x")).to_contain_text("No error")
