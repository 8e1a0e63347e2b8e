"""Times a key in the Workbench until its output and gradient are repainted, in a real JupyterLab.

The peers are the same Workbench, with its pictures drawn by matplotlib and sent as a PNG.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser.jupyter_lab import first_notebook, run_alone

ROUNDS = 21
WARM_UP = 3
TARGET_MS = 150
TARGET_RATIO = 0.5
ROUTES = ("Workbench", "matplotlib, a new figure", "matplotlib, one figure kept")

CELL = '''
import io
import ipywidgets
import numpy as np
from playground_widgets import Workbench
from playground_widgets.pictures.figure import figure
from playground_widgets.pictures.panels import Panels

SOURCE = """void main() {
  float x = getXAtOutCoords();
  float cubic = 0.04ROUTE
    ;
  setOutput(0.5 * x * (1.0 + tanh(0.7978845608 * (x + cubic * x * x * x))));
}"""
x = np.random.default_rng(0).standard_normal((256, 256), np.float32)

def through_matplotlib(bench, keep):
    image, panels, kept = ipywidgets.Image(), Panels(lambda *_: None), []
    panels._put = lambda panel: panels._panels.update({panel.title: panel})

    def show(title, tensor, role):
        before = panels.all()
        panels.show(title, tensor, role)
        if title != "Gradient of X" or any(each.tensor is tensor for each in before):
            return
        drawn = kept[0] if kept else figure(panels.all())
        for axes, panel in zip(drawn.axes, panels.all()) if kept else ():
            axes.images[0].set(data=panel.array, clim=panel.summary.scale)
        # A PNG with the same bytes as the last would not be sent.
        drawn.savefig(file := io.BytesIO(), format="png", dpi=70, metadata={"Title": bench.source})
        image.value = file.getvalue()
        if keep:
            drawn.set_layout_engine(None)
            kept[:] = [drawn]

    bench._panels.show = show
    return image

benches = [Workbench(SOURCE.replace("ROUTE", str(route)), x) for route in range(3)]
for bench in benches:
    bench.wait()
images = [through_matplotlib(benches[1], False), through_matplotlib(benches[2], True)]
ipywidgets.VBox([*benches, *images])
'''

# A timer set in an animation frame fires once that frame is painted.
STOPWATCH = """route => {
  const bench = document.querySelectorAll(".pg-workbench")[route];
  const isFresh = (title) => bench.querySelector(`[aria-label="${title}"][data-stale=false]`);
  window.elapsed = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("no repaint came")), 60000);
    bench.addEventListener("keydown", ({ timeStamp }) => {
      const stop = () => requestAnimationFrame(() =>
        setTimeout(() => resolve(performance.now() - timeStamp)));
      if (route > 0) {
        const image = document.querySelectorAll("img.widget-image")[route - 1];
        return image.addEventListener("load", stop, { once: true });
      }
      let wasStale = false;
      new MutationObserver((_, observer) => {
        const areFresh = isFresh("Output") && isFresh("Gradient of X");
        wasStale ||= !areFresh;
        if (wasStale && areFresh) stop(), observer.disconnect();
      }).observe(bench, { subtree: true, attributeFilter: ["data-stale"] });
    }, { once: true, capture: true });
  });
}"""


def press_a_key(page: Page, route: int) -> float:
    """Adds a digit to a constant, so that no cache can answer. Returns milliseconds."""
    bench = page.locator(".pg-workbench").nth(route)
    bench.locator(".cm-line", has_text="float cubic").first.click()
    page.keyboard.press("End")
    page.wait_for_timeout(100)
    page.evaluate(STOPWATCH, route)
    page.keyboard.press("7")
    elapsed = page.evaluate("window.elapsed")
    expect(bench.get_by_role("status")).to_have_attribute("aria-busy", "false")
    expect(bench.get_by_role("status")).to_have_attribute("data-verdict", "right")
    return elapsed


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, first_notebook(Path(folder)) as page:
        run_alone(page, CELL)
        expect(page.locator(".pg-workbench")).to_have_count(len(ROUTES))
        rounds = [
            [press_a_key(page, route) for route in range(len(ROUTES))]
            for _ in range(WARM_UP + ROUNDS)
        ]
    ours, *peers = (statistics.median(each) for each in zip(*rounds[WARM_UP:], strict=True))
    print(f"{os.cpu_count()} cores; key to output and derived gradient of GELU, 256x256\n")
    print(f"{'':30}{'median, ms':>11}{'ratio':>7}")
    print(f"{ROUTES[0]:30}{ours:11.0f}{'':7}   < {TARGET_MS} ms  {verdict(ours < TARGET_MS)}")
    is_half = ours / peers[0] <= TARGET_RATIO
    target = f"   <= {TARGET_RATIO}    {verdict(is_half)}"
    print(f"{ROUTES[1]:30}{peers[0]:11.0f}{ours / peers[0]:7.2f}{target}")
    print(f"{ROUTES[2]:30}{peers[1]:11.0f}{ours / peers[1]:7.2f}")
    return int(not (ours < TARGET_MS and is_half))


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


if __name__ == "__main__":
    sys.exit(main())
