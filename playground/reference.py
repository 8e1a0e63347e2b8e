"""Slow, obvious loops over NumPy arrays of any rank: an oracle to hold a kernel or an op against.

It shares no code with the ops. Sums are taken in Python's numbers, and rounded once at the end.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# fmt: off
__all__ = [
    "map", "map_with_index", "reduce", "slice", "transpose", "matmul",
    "conv", "max_pool", "avg_pool",
]
# fmt: on

_Array: TypeAlias = NDArray[Any]
_Index: TypeAlias = tuple[int, ...]
_PerAxis: TypeAlias = int | Sequence[int]
_Padding: TypeAlias = str | Sequence[Sequence[int]]


def map(f: Callable[..., Any], /, *arrays: ArrayLike) -> _Array:
    """f of the elements at each index. The arrays have one shape."""
    xs = [np.asarray(each) for each in arrays]
    if len({x.shape for x in xs}) != 1:
        raise ValueError(f"map needs arrays of one shape, but got {[x.shape for x in xs]}")
    return _tabulate(xs[0].shape, lambda at: f(*(x[at] for x in xs)))


def map_with_index(f: Callable[..., Any], x: ArrayLike, /) -> _Array:
    """`f(element, *index)` at each index."""
    array = np.asarray(x)
    return _tabulate(array.shape, lambda at: f(array[at].item(), *at))


def reduce(
    x: ArrayLike, initial: Any, f: Callable[[Any, Any], Any], /, axes: Sequence[int] | None = None
) -> _Array:
    """Folds f over the axes, by default all, from `initial` and in row-major order."""
    array = np.asarray(x)
    folded = _axes("reduce", range(array.ndim) if axes is None else axes, array.shape)
    kept = [axis for axis in range(array.ndim) if axis not in folded]
    shape = tuple(array.shape[axis] for axis in kept)
    totals = dict.fromkeys(np.ndindex(shape), initial)
    for at in np.ndindex(array.shape):
        place = tuple(at[axis] for axis in kept)
        totals[place] = f(totals[place], array[at])
    return _tabulate(shape, totals.__getitem__)


def slice(
    x: ArrayLike, /, starts: Sequence[int], limits: Sequence[int], strides: _PerAxis = 1
) -> _Array:
    """Along each axis, the elements from its start up to but not including its limit."""
    array = np.asarray(x)
    steps = _per_axis("slice", "strides", strides, array.ndim)
    if not len(starts) == len(limits) == array.ndim or not all(
        0 <= start <= limit <= size
        for start, limit, size in zip(starts, limits, array.shape, strict=True)
    ):
        raise ValueError(f"slice from {starts} to {limits} does not fit shape {array.shape}")
    picks = [range(*each) for each in zip(starts, limits, steps, strict=True)]

    def element(at: _Index) -> Any:
        return array[tuple(pick[i] for pick, i in zip(picks, at, strict=True))]

    return _tabulate(tuple(len(pick) for pick in picks), element, array.dtype)


def transpose(x: ArrayLike, /, axes: Sequence[int] | None = None) -> _Array:
    """Axis i of the result is axis `axes[i]` of x. By default the axes are reversed."""
    array = np.asarray(x)
    order = _axes("transpose", range(array.ndim)[::-1] if axes is None else axes, array.shape)
    if len(order) != array.ndim:
        raise ValueError(f"transpose needs every axis of shape {array.shape}, but got {axes}")

    def element(at: _Index) -> Any:
        return array[tuple(at[order.index(axis)] for axis in range(array.ndim))]

    return _tabulate(tuple(array.shape[axis] for axis in order), element, array.dtype)


def matmul(a: ArrayLike, b: ArrayLike, /) -> _Array:
    """The matrix product. Leading axes broadcast; a vector is a row on the left, else a column."""
    left, right = np.asarray(a), np.asarray(b)
    if 0 in (left.ndim, right.ndim) or left.shape[-1] != right.shape[-2:][0]:
        raise ValueError(f"matmul cannot multiply shapes {left.shape} and {right.shape}")
    if right.ndim == 1:
        return matmul(left, right[:, None])[..., 0]
    if left.ndim == 1:
        return matmul(left[None], right)[..., 0, :]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))

    def element(at: _Index) -> Any:
        *n, row, column = at
        return sum(left.item(*n, row, k) * right.item(*n, k, column) for k in range(left.shape[-1]))

    shape = (*batch, left.shape[-2], right.shape[-1])
    return _tabulate(shape, element, np.result_type(left, right))


def conv(
    x: ArrayLike,
    w: ArrayLike,
    /,
    *,
    strides: _PerAxis = 1,
    padding: _Padding = "valid",
    dilations: _PerAxis = 1,
    layout: Sequence[str] | None = None,
) -> _Array:
    """A cross-correlation, with the arguments of `playground.conv`."""
    image, filter_ = np.asarray(x), np.asarray(w)
    if image.ndim < 3 or filter_.ndim != image.ndim:
        raise ValueError(
            f"conv needs an input and a filter of one rank, at least 3, but got shapes "
            f"{image.shape} and {filter_.shape}"
        )
    if layout is not None:
        space = _space(layout[0])
        image = transpose(image, _reordering("conv", layout[0], "NC" + space))
        filter_ = transpose(filter_, _reordering("conv", layout[1], "OI" + space))
        result = conv(image, filter_, strides=strides, padding=padding, dilations=dilations)
        return transpose(result, _reordering("conv", "NC" + space, layout[2]))
    if image.shape[1] != filter_.shape[1]:
        raise ValueError(
            f"conv got an input of {image.shape[1]} features, and a filter for {filter_.shape[1]}"
        )
    windows = _Windows("conv", image.shape[2:], filter_.shape[2:], strides, padding, dilations)

    def element(at: _Index) -> Any:
        n, out, *position = at
        return sum(
            (0 if source is None else image.item(n, feature, *source))
            * filter_.item(out, feature, *tap)
            for tap, source in windows.at(position)
            for feature in range(image.shape[1])
        )

    shape = (image.shape[0], filter_.shape[0], *windows.counts)
    return _tabulate(shape, element, np.result_type(image, filter_))


def max_pool(
    x: ArrayLike,
    /,
    window: _PerAxis,
    *,
    strides: _PerAxis | None = None,
    padding: _Padding = "valid",
    layout: str | None = None,
) -> _Array:
    """The largest element of each window. Padding never wins, and a NaN always does.

    `strides` defaults to the window. `layout` is a string such as "NHWC", for input and output
    both; the default is batch, then feature, then space.
    """

    def largest(values: list[Any]) -> Any:
        return math.nan if np.isnan(values).any() else max(values, default=-math.inf)

    return _pool("max_pool", largest, np.asarray(x), window, strides, padding, layout)


def avg_pool(
    x: ArrayLike,
    /,
    window: _PerAxis,
    *,
    strides: _PerAxis | None = None,
    padding: _Padding = "valid",
    layout: str | None = None,
) -> _Array:
    """The mean of each window, in which padding does not count. Arguments as for `max_pool`."""

    def mean(values: list[Any]) -> float:
        return sum(values) / len(values) if values else math.nan

    array = np.asarray(x)
    floats = array if array.dtype.kind == "f" else array.astype(np.float64)
    return _pool("avg_pool", mean, floats, window, strides, padding, layout)


def _pool(
    name: str,
    combine: Callable[[list[Any]], Any],
    x: _Array,
    window: _PerAxis,
    strides: _PerAxis | None,
    padding: _Padding,
    layout: str | None,
) -> _Array:
    if layout is not None:
        usual = "NC" + _space(layout)
        x = transpose(x, _reordering(name, layout, usual))
        result = _pool(name, combine, x, window, strides, padding, None)
        return transpose(result, _reordering(name, usual, layout))
    if x.ndim < 3:
        raise ValueError(f"{name} needs batch, feature and space axes, but got shape {x.shape}")
    sizes = _per_axis(name, "window", window, x.ndim - 2)
    windows = _Windows(name, x.shape[2:], sizes, sizes if strides is None else strides, padding, 1)

    def element(at: _Index) -> Any:
        n, feature, *position = at
        sources = [source for _, source in windows.at(position) if source is not None]
        return combine([x.item(n, feature, *source) for source in sources])

    return _tabulate((*x.shape[:2], *windows.counts), element, x.dtype)


class _Windows:
    """Where a window stands on the spatial axes, for each output position."""

    def __init__(
        self,
        name: str,
        sizes: _Index,
        window: _Index,
        strides: _PerAxis,
        padding: _Padding,
        dilations: _PerAxis,
    ) -> None:
        rank = len(sizes)
        if padding not in ("valid", "same") and np.shape(padding) != (rank, 2):
            raise ValueError(
                f'{name} needs "valid", "same" or {rank} pairs as padding, but got {padding!r}'
            )
        self._sizes, self._window = sizes, window
        self._strides = _per_axis(name, "strides", strides, rank)
        self._dilations = _per_axis(name, "dilations", dilations, rank)
        self._before: list[int] = []
        self.counts: list[int] = []
        for axis, (size, stride) in enumerate(zip(sizes, self._strides, strict=True)):
            span = (window[axis] - 1) * self._dilations[axis] + 1
            if padding == "same":
                total = max((math.ceil(size / stride) - 1) * stride + span - size, 0)
                before, after = total // 2, total - total // 2
            else:
                before, after = (0, 0) if isinstance(padding, str) else padding[axis]
            self._before.append(before)
            self.counts.append(len(range(0, before + size + after - span + 1, stride)))

    def at(self, position: Sequence[int]) -> Iterator[tuple[_Index, _Index | None]]:
        """Each index in the window, with the input's index under it; None over padding."""
        for tap in np.ndindex(self._window):
            source = tuple(
                i * self._strides[axis] + tap[axis] * self._dilations[axis] - self._before[axis]
                for axis, i in enumerate(position)
            )
            is_inside = all(0 <= i < size for i, size in zip(source, self._sizes, strict=True))
            yield tap, source if is_inside else None


def _tabulate(shape: _Index, element: Callable[[_Index], Any], dtype: Any = None) -> _Array:
    with np.errstate(all="ignore"):
        return np.array([element(at) for at in np.ndindex(shape)], dtype).reshape(shape)


def _axes(name: str, axes: Sequence[int], shape: _Index) -> list[int]:
    rank = len(shape)
    found = [axis % rank for axis in axes if -rank <= axis < rank]
    if len(set(found)) != len(axes):
        raise ValueError(f"{name} needs distinct axes of shape {shape}, but got {axes}")
    return found


def _per_axis(name: str, what: str, value: _PerAxis, rank: int) -> _Index:
    values = tuple(value) if isinstance(value, Sequence) else (value,) * rank
    if len(values) != rank or any(each < 1 for each in values):
        raise ValueError(f"{name} needs {what} of at least 1 for {rank} axes, but got {value}")
    return values


def _space(layout: str) -> str:
    """The spatial letters. Arguments that come per axis follow this order: the input's."""
    return "".join(letter for letter in layout if letter not in "NC")


def _reordering(name: str, given: str, wanted: str) -> list[int]:
    if sorted(given) != sorted(wanted):
        raise ValueError(f"{name} needs layouts {given!r} and {wanted!r} to have the same letters")
    return [given.index(letter) for letter in wanted]
