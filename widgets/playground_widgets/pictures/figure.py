"""Panels as a matplotlib figure, and as the small picture that a stored notebook keeps."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from playground_widgets.pictures.panels import Panel
from playground_widgets.pictures.picture import Picture

_MOST_ACROSS = 4
_MOST_NUMBERS_A_SIDE = 8
_MOST_DOTS = 64
_MOST_RINGS = 32
_LARGEST = 1e300
_STILL_DPI = 70
_STILL_COLOURS = 192
# As in the front end's stylesheet.
_SPECIALS = (
    ("NaN", np.isnan, "#ff00ff"),
    ("+inf", np.isposinf, "#ff8a00"),
    ("-inf", np.isneginf, "#00d5ff"),
)


class _NotebookFigure(Figure):
    """Shows itself in a notebook. pyplot's would too, but pyplot keeps every figure alive."""

    def _repr_png_(self) -> bytes:
        return _png(self, self.dpi)


def figure(panels: Sequence[Panel]) -> Figure:
    across = max(1, min(len(panels), _MOST_ACROSS))
    down = max(1, math.ceil(len(panels) / across))
    result = _NotebookFigure(figsize=(3.3 * across, 2.8 * down), layout="constrained")
    for number, panel in enumerate(panels, start=1):
        _draw(result.add_subplot(down, across, number), panel)
    return result


def still(drawn: Figure) -> bytes:
    """A PNG with few colours, which makes it a fraction of the size."""
    with np.errstate(all="ignore"):
        image = Image.open(io.BytesIO(_png(drawn, _STILL_DPI))).convert("RGB")
    file = io.BytesIO()
    image.quantize(_STILL_COLOURS, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
    return file.getvalue()


def _png(drawn: Figure, dpi: float) -> bytes:
    file = io.BytesIO()
    drawn.savefig(file, format="png", dpi=dpi)
    return file.getvalue()


def _draw(axes: Axes, panel: Panel) -> None:
    drawn = _within_reach(panel.picture())
    axes.set_title(f"{panel.title} {_slice(drawn)}".strip(), fontsize=11, parse_math=False)
    if drawn.kind in ("empty", "number"):
        text = f"{drawn.grid.item():.6g}" if drawn.kind == "number" else "empty"
        axes.text(0.5, 0.5, text, fontsize=22, ha="center", va="center")
        axes.set_axis_off()
        return
    top, bottom, left, right = drawn.window
    ys = np.arange(top, bottom, drawn.steps[0]) + (drawn.steps[0] - 1) / 2
    xs = np.arange(left, right, drawn.steps[1]) + (drawn.steps[1] - 1) / 2
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if drawn.kind == "line":
        _draw_line(axes, drawn, xs)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        _draw_image(axes, drawn, panel)
    for label, is_special, colour in _SPECIALS:
        if all(each.kind != label for each in panel.summary.specials):
            continue
        rows, columns = np.nonzero(is_special(drawn.grid).any(axis=2))
        if len(rows) and drawn.kind == "line":
            height: dict[str, Any] = {"transform": axes.get_xaxis_transform()}
            axes.vlines(xs[columns], 0, 1, colors=colour, label=label, **height)
        elif len(rows):
            size = 36 if len(rows) <= _MOST_RINGS else 2
            axes.scatter(xs[columns], ys[rows], size, colour, linewidths=0, label=label)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(0, -0.1), ncols=3, frameon=False)


def _within_reach(drawn: Picture) -> Picture:
    """In float64, and short of the values at which matplotlib's own arithmetic overflows."""
    grid = drawn.grid.astype(np.float64)
    np.clip(grid, -_LARGEST, _LARGEST, out=grid, where=np.isfinite(grid) & (grid.size > 1))
    low, high = np.clip(drawn.scale, -_LARGEST, _LARGEST)
    return replace(drawn, grid=grid, scale=(low, high))


def _slice(drawn: Picture) -> str:
    whole = {*drawn.axes, drawn.channel_axis if drawn.kind == "rgb" else None}
    parts = [":" if axis in whole else str(each) for axis, each in enumerate(drawn.at)]
    return "" if set(parts) <= {":"} else f"[{', '.join(parts)}]"


def _draw_line(axes: Axes, drawn: Picture, xs: Any) -> None:
    low, high = np.ma.masked_invalid(drawn.grid[0]).T
    if drawn.steps[1] > 1:
        axes.fill_between(xs, low, high, color="C0", linewidth=1)
    else:
        axes.plot(xs, high, marker="o" if len(xs) <= _MOST_DOTS else "", markersize=4)


def _draw_image(axes: Axes, drawn: Picture, panel: Panel) -> None:
    top, bottom, left, right = drawn.window
    rows, columns, _ = drawn.grid.shape
    low, high = drawn.scale
    grid = drawn.grid
    options: dict[str, Any] = {
        "extent": (left - 0.5, right - 0.5, bottom - 0.5, top - 0.5),
        "aspect": "equal" if 0.25 <= (right - left) / (bottom - top) <= 4 else "auto",
    }
    if drawn.kind == "rgb":
        axes.imshow(np.nan_to_num(np.clip((grid - low) / (high - low or 1), 0, 1)), **options)
        return
    image = axes.imshow(grid[..., 0], panel.summary.colours, vmin=low, vmax=high, **options)
    bar = axes.inset_axes((1.04, 0, 0.05, 1))
    axes.figure.colorbar(image, cax=bar)
    if max(rows, columns) <= _MOST_NUMBERS_A_SIDE:
        for (row, column), value in np.ndenumerate(grid[..., 0]):
            if math.isfinite(value):
                is_light = np.dot(image.to_rgba(np.array(value))[:3], (0.3, 0.59, 0.11)) > 0.5
                style: dict[str, Any] = {"color": "k" if is_light else "w", "ha": "center"}
                size = min(10, 42 / columns)
                axes.text(left + column, top + row, f"{value:.3g}", va="center", size=size, **style)
