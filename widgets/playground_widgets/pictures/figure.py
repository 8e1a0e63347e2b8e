"""Panels as a matplotlib figure, and as the small picture that a stored notebook keeps."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, BboxTransformTo, Transform, TransformedBbox
from PIL import Image

from playground_widgets.pictures import numbers
from playground_widgets.pictures.overlay import hatched
from playground_widgets.pictures.panels import Panel
from playground_widgets.pictures.picture import Picture
from playground_widgets.pictures.summary import SPECIALS, Array

_MOST_ACROSS = 4
# Each panel has a cell of these inches. Its parts have fixed places, as shares of it, since a
# layout engine would cut off the labels of a colour bar that is a part of the panel's axes.
_CELL = 3.3, 2.8  # a figure's text form has its size, and stored notebooks compare that
_PLOT = 0.17, 0.28, 0.77, 0.625
_BAR = 0.17, 0.17, 0.77, 0.028
_KEY = 0.55, 0.105
_PLOT_POINTS = 72 * _CELL[1] * _PLOT[3]
_SMALLEST_FONT = 5
_TALLNESS, _TABLE_TALLNESS = (1 / 8, 8), (1 / 4, 1.25)  # height over width, as in the front end
_MOST_DOTS = 64
_MOST_RINGS = 24
_LARGEST = 1e300
_STILL_DPI = 70
_STILL_COLOURS = 192
_UNWRITTEN_COLOUR = "#a0a0a0"
_SPECIAL_COLOURS = {"NaN": "#ff00ff", "+inf": "#ff8a00", "-inf": "#00d5ff"}  # as in panel.css


class _NotebookFigure(Figure):
    """Shows itself in a notebook. pyplot's would too, but pyplot keeps every figure alive."""

    def _repr_png_(self) -> bytes:
        return _png(self, self.dpi)


def figure(panels: Sequence[Panel]) -> Figure:
    across = max(1, min(len(panels), _MOST_ACROSS))
    down = max(1, math.ceil(len(panels) / across))
    result = _NotebookFigure(figsize=(_CELL[0] * across, _CELL[1] * down))
    result.set_layout_engine("none")
    for number, panel in enumerate(panels):
        row, column = divmod(number, across)
        box = Bbox.from_bounds(column / across, 1 - (row + 1) / down, 1 / across, 1 / down)
        plot = TransformedBbox(Bbox.from_bounds(*_PLOT), BboxTransformTo(box))
        _draw(result.add_axes(plot.bounds), BboxTransformTo(box) + result.transFigure, panel)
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


def _draw(axes: Axes, cell: Transform, panel: Panel) -> None:
    # An error's map gets no more cells than a still has pixels, or its worst would be blurred.
    pixels = int(_PLOT_POINTS / 72 * _STILL_DPI)
    drawn = _within_reach(panel.picture(side=pixels) if panel.role == "error" else panel.picture())
    title = f"{panel.title} {_slice(drawn)}".strip()
    # With more padding, a long title that is lifted above an axis's "1e30" would be cut off.
    axes.set_title(title, fontsize=min(11, 340 / (len(title) or 1)), pad=3, parse_math=False)
    if (words := _in_words(drawn, panel)) is not None:
        axes.text(0.5, 0.5, words, fontsize=min(22, 280 / len(words)), ha="center", va="center")
        axes.set_axis_off()
        return
    axes.tick_params(labelsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if drawn.kind == "line":
        _draw_line(axes, drawn)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        _draw_image(axes, drawn, panel)
        _draw_lone(axes, drawn, panel)
    if panel.unwritten is not None:
        _draw_unwritten(axes, drawn, hatched(panel.unwritten, drawn))
    if drawn.kind == "map":
        _draw_bar(axes, cell, drawn, panel)
    _draw_key(axes, cell, drawn, panel)


def _within_reach(drawn: Picture) -> Picture:
    """In float64, and short of the values at which matplotlib's own arithmetic overflows."""
    grid = drawn.grid.astype(np.float64)
    np.clip(grid, -_LARGEST, _LARGEST, out=grid, where=np.isfinite(grid))
    low, high = np.clip(drawn.scale, -_LARGEST, _LARGEST)
    return replace(drawn, grid=grid, scale=(low, high))


def _slice(drawn: Picture) -> str:
    whole = {*drawn.axes, drawn.channel_axis if drawn.kind == "rgb" else None}
    parts = [":" if axis in whole else str(each) for axis, each in enumerate(drawn.at)]
    return "" if set(parts) <= {":"} else f"[{', '.join(parts)}]"


def _in_words(drawn: Picture, panel: Panel) -> str | None:
    if drawn.kind == "empty":
        return "empty"
    if panel.role == "error" and not panel.array.any():
        return "No error"
    return drawn.numbers[0] if drawn.kind == "number" else None


def _draw_line(axes: Axes, drawn: Picture) -> None:
    _, _, left, right = drawn.window
    xs = np.arange(left, right, drawn.steps[1]) + (drawn.steps[1] - 1) / 2
    axes.ticklabel_format(axis="y", scilimits=(-2, 4))
    axes.yaxis.get_offset_text().set(fontsize=8)
    low, high = np.ma.masked_invalid(drawn.grid[0]).T
    if drawn.steps[1] > 1:
        axes.fill_between(xs, low, high, color="C0", linewidth=1)
    else:
        axes.plot(xs, high, marker="o" if len(xs) <= _MOST_DOTS else "", markersize=4)
    for kind, is_kind in SPECIALS.items():
        if len(places := xs[is_kind(drawn.grid[0]).any(axis=1)]):
            colour = _SPECIAL_COLOURS[kind]
            axes.vlines(places, 0, 1, colors=colour, transform=axes.get_xaxis_transform())
    if drawn.numbers:
        is_crowded = len(xs) * max(map(len, drawn.numbers)) > 36
        style: dict[str, Any] = {"size": 7, "ha": "center", "rotation": 90 * is_crowded}
        style["bbox"] = {"facecolor": axes.get_facecolor(), "alpha": 0.8, "pad": 0, "linewidth": 0}
        axes.set_xlim(left - 0.5, right - 0.5)
        axes.margins(y=0.25)
        for x, y, text in zip(xs, drawn.grid[0, :, 0], drawn.numbers, strict=True):
            axes.annotate(text, (x, y), (0, 5), textcoords="offset points", **style)


def _draw_image(axes: Axes, drawn: Picture, panel: Panel) -> None:
    top, bottom, left, right = drawn.window
    rows, columns, _ = drawn.grid.shape
    low, high = drawn.scale
    x, y = left - 0.5, top - 0.5
    options: dict[str, Any] = {
        "extent": (x, x + columns * drawn.steps[1], y + rows * drawn.steps[0], y),
        "aspect": "auto",
        "interpolation_stage": "rgba",
    }
    if drawn.kind == "rgb":
        axes.imshow(np.nan_to_num(_fractions(drawn.grid, drawn)), **options)
    else:
        # With one value only, the view takes the middle of the colour map.
        margin = 0 if high > low else max(abs(low), 1)
        ends: dict[str, Any] = {"vmin": low - margin, "vmax": high + margin}
        axes.imshow(drawn.grid[..., 0], panel.summary.colours, **ends, **options)
    colours = _colours(drawn.grid, drawn, panel)
    if panel.summary.specials:
        axes.imshow(colours * ~np.isfinite(drawn.grid).all(axis=2, keepdims=True), **options)
    axes.set(xlim=(x, right - 0.5), ylim=(bottom - 0.5, y))
    least, most = _TABLE_TALLNESS if drawn.numbers else _TALLNESS
    tallness = min(max((bottom - top) / (right - left), least), most)
    axes.set_box_aspect(tallness)
    size = _font_size(drawn, tallness)
    for text, (row, column) in zip(drawn.numbers, np.ndindex(rows, columns), strict=False):
        if size and colours[row, column, 3]:
            colour = "k" if colours[row, column, :3] @ (0.3, 0.59, 0.11) > 0.53 else "w"
            axes.text(left + column, top + row, text, c=colour, size=size, ha="center", va="center")


def _font_size(drawn: Picture, tallness: float) -> float | None:
    """At which the numbers fit their cells, if they can be read at it."""
    rows, columns, _ = drawn.grid.shape
    longest = max(map(len, drawn.numbers), default=math.inf)
    width, height = _PLOT_POINTS / max(tallness, 1), _PLOT_POINTS * min(tallness, 1)
    size = min(10, 1.7 * width / columns / longest, 0.8 * height / rows)
    return size if size >= _SMALLEST_FONT else None


def _fractions(values: Array, drawn: Picture) -> Array:
    low, high = drawn.scale
    return (
        (values.clip(low, high) - low) / (high - low) if high > low else np.full_like(values, 0.5)
    )


def _colours(values: Array, drawn: Picture, panel: Panel) -> Array:
    """RGBA in place of the last axis, which holds the planes. What is not known is clear."""
    colour_map = matplotlib.colormaps["gray" if drawn.kind == "rgb" else panel.summary.colours]
    colours = np.asarray(colour_map(_fractions(values[..., 0], drawn)))
    for each in panel.summary.specials:
        colours[SPECIALS[each.kind](values).any(axis=-1)] = to_rgba(_SPECIAL_COLOURS[each.kind])
    return colours


def _draw_lone(axes: Axes, drawn: Picture, panel: Panel) -> None:
    spikes = [each for each in drawn.lone if math.isfinite(each[0])]
    specials = [each for each in drawn.lone if not math.isfinite(each[0])]
    for group in filter(None, [spikes, specials]):
        values, indices = map(np.array, zip(*group, strict=True))
        ys, xs = (indices[:, axis] for axis in drawn.axes)
        colours = _colours(values[:, None], drawn, panel)
        if is_few := len(values) <= _MOST_RINGS:
            axes.scatter(xs, ys, 70, "w", edgecolors="k", linewidths=0.7, clip_on=False)
        axes.scatter(xs, ys, 26 if is_few else 5, colours, linewidths=0, clip_on=False)


def _draw_unwritten(axes: Axes, drawn: Picture, cells: Array) -> None:
    top, _, left, _ = drawn.window
    (x, y), limits = (left - 0.5, top - 0.5), {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    height, width = np.multiply(cells.shape, drawn.steps)
    low, high = limits["ylim"] if drawn.kind == "line" else (y + height, y)
    colours = cells[..., None] * np.array(to_rgba(_UNWRITTEN_COLOUR))
    axes.imshow(colours, extent=(x, x + width, low, high), aspect="auto", interpolation="nearest")
    axes.set(**limits)


def _draw_bar(axes: Axes, cell: Transform, drawn: Picture, panel: Panel) -> None:
    bar = axes.inset_axes(_BAR, transform=cell)
    shades = np.linspace(0, 1, 256)[None]
    bar.imshow(shades, panel.summary.colours, aspect="auto", extent=(0, 1, 0, 1))
    (least, most), (start, end) = panel.summary.range, panel.summary.scale
    is_float = panel.array.dtype.kind == "f"
    low, high = (
        numbers.texts(np.array([start, end])) if is_float else (f"{start:.0f}", f"{end:.0f}")
    )
    ends = ["≤ " * (least < start) + low, "≥ " * (most > end) + high]
    bar.set(xticks=[0, 1], xticklabels=ends, yticks=[])
    bar.tick_params(labelsize=8, length=0)
    for label, side in zip(bar.get_xticklabels(), ("left", "right"), strict=True):
        label.set(horizontalalignment=side)


def _draw_key(axes: Axes, cell: Transform, drawn: Picture, panel: Panel) -> None:
    """What the view's chips say: these may lie in another slice."""
    summary = panel.summary
    entries: dict[str, Any] = {
        f"{each.count:,} {each.kind}": _SPECIAL_COLOURS[each.kind] for each in summary.specials
    }
    if panel.unwritten is not None:
        entries[f"{np.count_nonzero(panel.unwritten):,} unwritten"] = _UNWRITTEN_COLOUR
    for value, index in summary.outliers if drawn.kind == "map" else ():
        text = numbers.text(value) if panel.array.dtype.kind == "f" else f"{value:.0f}"
        label = f"{'max' if value > summary.scale[1] else 'min'} {text}"
        entries[f"{label} at {list(index)}"] = tuple(_colours(np.array([[value]]), drawn, panel)[0])
    if entries:
        axes.legend(
            [Line2D([], [], color=each, marker="o", linestyle="") for each in entries.values()],
            list(entries),
            loc="upper center",
            bbox_to_anchor=_KEY,
            bbox_transform=cell,
            ncols=min(len(entries), 3) if not summary.outliers else 1 + (len(entries) > 2),
            fontsize=7,
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            labelspacing=0,
            handletextpad=0,
            columnspacing=0.5,
        )
