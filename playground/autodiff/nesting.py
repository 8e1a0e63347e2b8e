"""Lists, tuples and dicts of tensors, to any depth."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def map_leaves(
    function: Callable[[Any], Any], nest: Any, is_leaf: Callable[[Any], bool] = lambda _: False
) -> Any:
    if not isinstance(nest, dict | list | tuple) or is_leaf(nest):
        return function(nest)
    if isinstance(nest, dict):
        return {key: map_leaves(function, value, is_leaf) for key, value in nest.items()}
    mapped = [map_leaves(function, value, is_leaf) for value in nest]
    if hasattr(nest, "_make"):  # a named tuple
        return nest._make(mapped)
    return mapped if isinstance(nest, list) else tuple(mapped)


def leaves(nest: Any, is_leaf: Callable[[Any], bool] = lambda _: False) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest, is_leaf)
    return found


def paired(
    nest: Any,
    other: Any,
    other_name: str,
    name: str,
    is_leaf: Callable[[Any], bool] = lambda _: False,
) -> Iterator[tuple[Any, Any]]:
    """Each leaf of `nest` with what `other` has in its place. A None stands for all below it."""
    if other is None or not isinstance(nest, dict | list | tuple) or is_leaf(nest):
        yield from ((leaf, other) for leaf in leaves(nest, is_leaf))
        return
    keys = _keys(nest)
    if not isinstance(other, dict | list | tuple) or set(_keys(other)) != set(keys):
        raise ValueError(f"{other_name} must be nested like {name}, with an entry for each")
    for key in keys:
        yield from paired(nest[key], other[key], other_name, name, is_leaf)


def is_data(nest: Any) -> bool:
    """Lists of numbers are one tensor's data, and not a nest of parameters."""
    if isinstance(nest, list | tuple) and not hasattr(nest, "_fields"):
        return all(map(is_data, nest))
    return isinstance(nest, int | float | np.generic)


def _keys(nest: Any) -> list[Any]:
    return list(nest if isinstance(nest, dict) else range(len(nest)))
