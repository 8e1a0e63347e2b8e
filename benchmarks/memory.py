"""Memory over 500 edits in a Workbench, each compiled, run and checked. Linux only."""

import gc
import os
import sys
import threading
from pathlib import Path

import ipywidgets
import numpy as np

from playground_widgets import Workbench

SOURCE = "void main() { float x = getXAtOutCoords(); setOutput(x * tanh(x + EDIT.0 / 500.0)); }"
EDITS = 500
WARM_UP = 100  # fills the cache of compiled kernels
MOST_GROWTH_MB = 10


def megabytes() -> float:
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    bench = Workbench("", np.random.default_rng(0).standard_normal((64, 64), np.float32))
    print(f"{'edits':>6}{'MB':>8}{'objects':>9}{'widgets':>9}{'threads':>9}")
    sizes = {}
    for edit in range(1, EDITS + 1):
        bench.source = SOURCE.replace("EDIT", str(edit))
        assert bench.wait().check
        if edit % WARM_UP == 0:
            sizes[edit] = megabytes()
            counts = gc.get_objects(), ipywidgets.widgets.widget._instances, threading.enumerate()
            print(f"{edit:6}{sizes[edit]:8.1f}", *(f"{len(each):8}" for each in counts))
            del counts
    bench.close()
    growth = sizes[EDITS] - sizes[WARM_UP]
    print(
        f"\nGrowth after the first {WARM_UP} edits: {growth:.1f} MB; the target is {MOST_GROWTH_MB}"
    )
    return int(growth > MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
