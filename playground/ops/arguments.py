"""Shapes and axes as users give them."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

Ints: TypeAlias = int | Sequence[int]
Shape: TypeAlias = tuple[int, ...]


def ints(given: Any) -> tuple[int, ...]:
    is_several = isinstance(given, Iterable) and getattr(given, "ndim", 1) != 0
    return tuple(map(operator.index, given if is_several else [given]))


def shape_of(given: Ints) -> Shape:
    shape = ints(given)
    if any(size < 0 for size in shape):
        raise ValueError(f"a shape cannot have a negative size, but got {shape}")
    return shape


def axis_of(given: int, ndim: int) -> int:
    return normalize_axis_index(operator.index(given), ndim)


def only_axis(given: int | None, ndim: int) -> int:
    """The axis, which goes without saying if there is just one."""
    if given is None and ndim > 1:
        raise ValueError("needs an axis, since there are several")
    return axis_of(0 if given is None else given, ndim)


def axes_of(given: Ints | None, ndim: int) -> tuple[int, ...]:
    """Counted from 0. None stands for all."""
    return tuple(range(ndim) if given is None else normalize_axis_tuple(ints(given), ndim))


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that indexes only that axis."""
    return (*[slice(None)] * axis, index)
