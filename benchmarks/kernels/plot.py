"""The plot in docs/performance.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.kernels.libraries import OURS
from benchmarks.kernels.results import Row

PANELS = {"forward": "Forward", "gradient": "Forward and derived gradients"}
_MARKS = {
    OURS: ("Playground", "o", "#d55e00"),
    "jax": ("jax.jit", "s", "#0072b2"),
    "numba": ("Numba", "^", "#009e73"),
    "torch": ("PyTorch", "D", "#cc79a7"),
    "numpy": ("NumPy", "v", "#777777"),
}


def save(results: Mapping[str, Sequence[Row]], path: Path) -> None:
    shown = [name for name in PANELS if results.get(name)]
    figure = Figure(figsize=(1.5 + 4.5 * len(shown), 4), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, section in zip(panels, shown, strict=True):
        for library, (label, marker, colour) in _MARKS.items():
            if rows := [row for row in results[section] if library in row.figures]:
                times = [1e3 * row.figures[library] for row in rows]
                names = [row.label.replace("_", " ") for row in rows]
                on_top = 3 if library == OURS else 2
                axes.plot(times, names, marker, color=colour, label=label, zorder=on_top)
        axes.set(title=PANELS[section], xscale="log", xlabel="Median time in ms; left is faster")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    panels[0].invert_yaxis()
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(_MARKS), frameon=False)
    figure.savefig(path, dpi=110)
