"""A function's float outputs, under the names that a report gives them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from playground.autodiff.checker.report import Subject
from playground.eager.tensor import Tensor

Outputs: TypeAlias = dict[Subject, Tensor]


def with_named_outputs(f: Callable[..., Any], names: Sequence[str] = ()) -> Callable[..., Outputs]:
    """Integer and bool outputs are left out. `names` go with the entries of a tuple."""

    def named(*inputs: Tensor) -> Outputs:
        result = f(*inputs)
        found = [*_leaves(result, "", names)]
        tensors = [(name, each) for name, each in found if isinstance(each, Tensor)]
        floats = {Subject(name or None): each for name, each in tensors if each.dtype.kind == "f"}
        if not floats or len(tensors) < len(found):
            raise TypeError(
                "the function to check must return a float Tensor, alone or among other tensors, "
                f"but got {result!r}"
            )
        return floats

    return named


def _leaves(nest: Any, name: str, names: Sequence[str] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(nest, list | tuple):
        names = getattr(nest, "_fields", names)
        nest = dict(zip(names, nest, strict=True) if len(names) == len(nest) else enumerate(nest))
    if isinstance(nest, dict):
        for key, each in nest.items():
            yield from _leaves(each, f"{name}[{key!r}]" if name else f"output {key}")
    elif nest is not None:
        yield name, nest
