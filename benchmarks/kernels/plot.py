"""The plot in docs/performance.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.kernels.libraries import OURS
from benchmarks.kernels.results import Row

# The sections that are drawn, and the title of the panel that each goes in.
PANELS = {
    "forward": "Forward",
    "gradient": "Forward and derived gradients",
    "obvious-forward": "Forward",
    "obvious": "Forward and derived gradients",
}
_MARKS = {
    OURS: ("Playground", "o", "#d55e00"),
    "jax": ("jax.jit", "s", "#0072b2"),
    "numba": ("Numba", "^", "#009e73"),
    "torch": ("PyTorch", "D", "#cc79a7"),
    "numpy": ("NumPy", "v", "#777777"),
}


def save(results: Mapping[str, Sequence[Row]], path: Path) -> None:
    shown: dict[str, list[Row]] = {}
    for section, title in PANELS.items():
        if section in results:
            shown.setdefault(title, []).extend(results[section])
    labels = list(
        dict.fromkeys(row.label for rows in shown.values() for row in rows if row.figures)
    )
    figure = Figure(figsize=(2 + 4.5 * len(shown), 1.5 + 0.28 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, title in zip(panels, shown, strict=True):
        for library, (label, marker, colour) in _MARKS.items():
            if rows := [row for row in shown[title] if library in row.figures]:
                times = [1e3 * row.figures[library] for row in rows]
                heights = [labels.index(row.label) for row in rows]
                on_top = 3 if library == OURS else 2
                axes.plot(times, heights, marker, color=colour, label=label, zorder=on_top)
        axes.set(title=title, xscale="log", xlabel="Median time in ms; left is faster")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    panels[0].set_yticks(range(len(labels)), [each.replace("_", " ") for each in labels])
    panels[0].invert_yaxis()
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(_MARKS), frameon=False)
    figure.savefig(path, dpi=110)
