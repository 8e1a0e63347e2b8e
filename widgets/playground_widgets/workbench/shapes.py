"""Shapes for the inputs that have none yet, or must follow another's."""

import re
from typing import Any

from playground_widgets._library import Axes
from playground_widgets.pictures.summary import Index
from playground_widgets.workbench import limits

BATCH = "..."  # the key, among the sizes, of the axes that it stands for

Sizes = dict[str, Any]  # an int, but for BATCH

# By rank. With no rank declared, they are tried in this order.
_USUAL: dict[int, Index] = {2: (64, 64), 1: (64,), 3: (64, 64, 3), 4: (2, 32, 32, 3), 0: ()}
_WINDOW = re.compile(r"[KF]([HWDXY]|H?_?(SIZE|size))")  # a filter's axis, such as KH
_WINDOW_SIZE = 3
_ROWS = (16,)


def parse(text: str) -> Index:
    """From "64x64", "(64, 64)" or the like. No number is a scalar."""
    words = re.split(r"[\s,x\N{MULTIPLICATION SIGN}*]+", text.strip().strip("()[]"), flags=re.I)
    if not all(re.fullmatch(r"[0-9]{0,12}", word) for word in words):
        raise ValueError(f"a shape is whole numbers, such as 64, 64, but got {text[:60]!r}")
    shape = tuple(int(word) for word in words if word)
    if len(shape) > limits.MOST_AXES:
        raise ValueError(f"a shape has at most {limits.MOST_AXES} axes, but got {len(shape)}")
    limits.refuse_large("that input", shape)
    return shape


def usual(axes: Axes | None) -> list[Index]:
    """The shapes to try, for an input that is made."""
    if axes is None:
        return list(_USUAL.values())
    rank = len(axes.sizes)
    names = [each for each in axes.sizes if isinstance(each, str)]
    sizes = _USUAL.get(rank, (4,) * rank)
    if rank == 3 and isinstance(axes.sizes[-1], str) and axes.sizes[-1] != "C":
        sizes = (4, 32, 32)
    windows = {name: _WINDOW_SIZE for name in names if _WINDOW.fullmatch(name)}
    return [following(_ROWS * (axes.batched and rank < 2) + sizes, axes, windows)]


def of_image(size: Index, axes: Axes | None) -> list[Index]:
    """The shapes to try, for an image of these rows, columns and channels."""
    rows, columns, channels = size
    by_rank = {3: size, 2: (rows, columns), 4: (1, *size), 1: (columns,)}
    if axes is None:
        return list(by_rank.values())[channels == 1 :] + [size] * (channels == 1)
    rank = len(axes.sizes)
    return [by_rank.get(max(rank, 2) if axes.batched else rank, usual(axes)[0])]


def following(shape: Index, axes: Axes | None, known: Sizes) -> Index:
    """The shape, with the sizes that the signature fixes, and those known, in their places."""
    if axes is None or not axes.admits(shape):
        return shape
    split = len(shape) - len(axes.sizes)
    settled = dict(known)
    own = [
        axis if isinstance(axis, int) else settled.setdefault(axis, size)
        for axis, size in zip(axes.sizes, shape[split:], strict=True)
    ]
    batch = settled.get(BATCH, shape[:split]) if axes.batched else ()
    return (*batch, *own)


def named(shape: Index, axes: Axes | None) -> Sizes:
    """The sizes that an input of this shape gives to the signature's names."""
    if axes is None or not axes.admits(shape):
        return {}
    split = len(shape) - len(axes.sizes)
    sizes: Sizes = {BATCH: shape[:split]} if axes.batched else {}
    pairs = zip(axes.sizes, shape[split:], strict=True)
    return sizes | {axis: size for axis, size in pairs if isinstance(axis, str)}
