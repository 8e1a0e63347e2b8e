"""Lists, tuples and dicts of tensors, to any depth."""

from collections.abc import Callable, Iterator
from typing import Any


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


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def paired(nest: Any, other: Any, other_name: str, name: str) -> Iterator[tuple[Any, Any]]:
    """Each leaf of `nest` with what `other` has in its place. A None stands for all below it."""
    if other is None or not isinstance(nest, dict | list | tuple):
        yield from ((leaf, other) for leaf in leaves(nest))
        return
    keys = _keys(nest)
    if not isinstance(other, dict | list | tuple) or set(_keys(other)) != set(keys):
        raise ValueError(f"{other_name} must be nested like {name}, with an entry for each")
    for key in keys:
        yield from paired(nest[key], other[key], other_name, name)


def _keys(nest: Any) -> list[Any]:
    return list(nest if isinstance(nest, dict) else range(len(nest)))
