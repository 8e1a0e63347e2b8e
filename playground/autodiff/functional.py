"""From a function to the function that computes its gradient."""

import functools
from collections.abc import Callable
from typing import Any

from playground.autodiff.tape import Tape
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.creation import identity


def value_and_grad(
    f: Callable[..., Tensor], argnums: int | tuple[int, ...] = 0
) -> Callable[..., tuple[Tensor, Any]]:
    """Like `grad`, but the new function returns `(f's value, the gradient)`."""
    positions = (argnums,) if isinstance(argnums, int) else tuple(argnums)

    @functools.wraps(f, updated=())
    def differentiated(
        *args: Any, dy: "TensorLike | None" = None, **kwargs: Any
    ) -> tuple[Tensor, Any]:
        arguments = list(args)
        for position in positions:
            if not -len(args) <= position < len(args):
                raise TypeError(
                    f"argnums names argument {position}, but {len(args)} were given by position"
                )
            # A new tensor, in case f also gets at the old one in some other way.
            arguments[position] = identity(as_tensor(args[position]))
        sources = tuple(arguments[position] for position in positions)
        with Tape() as tape:
            tape.watch(sources)
            value = f(*arguments, **kwargs)
        gradients = tape.gradient(value, sources, dy)
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return differentiated


def grad(f: Callable[..., Tensor], argnums: int | tuple[int, ...] = 0) -> Callable[..., Any]:
    """A function that takes f's arguments and `dy`, and gives the gradient of `sum(f(...) * dy)`.

    `dy` defaults to ones. `argnums` says by which argument; a tuple gives a tuple of gradients.
    """
    both = value_and_grad(f, argnums)
    return functools.wraps(f, updated=())(lambda *args, **kwargs: both(*args, **kwargs)[1])
