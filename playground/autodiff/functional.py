"""From a function to the function that computes its gradient."""

from collections.abc import Callable
from typing import Any

from playground.autodiff import nesting
from playground.autodiff.tape import Tape
from playground.autodiff.wrapper import Wrapper
from playground.eager.op import identity
from playground.eager.tensor import Tensor, as_tensor


class _ValueAndGrad(Wrapper):
    def __init__(self, f: Callable[..., Any], argnums: int | tuple[int, ...]) -> None:
        super().__init__(f)
        self._argnums = argnums if isinstance(argnums, int) else tuple(argnums)

    def __call__(self, /, *args: Any, dy: Any = None, **kwargs: Any) -> Any:
        f, argnums = self.__wrapped__, self._argnums
        positions = (argnums,) if isinstance(argnums, int) else argnums
        if dy is not None and getattr(f, "_takes_dy", False):
            raise TypeError(
                "dy= could be the kernel's own dy or the gradient of its output; differentiate "
                "lambda x: kernel(x, dy=...), and then dy= is the gradient"
            )
        arguments = list(args)
        for position in positions:
            if not -len(args) <= position < len(args):
                raise TypeError(
                    f"argnums names argument {position}, but {len(args)} were given by position"
                )
            # A new tensor, in case f also gets at the old one in some other way.
            arguments[position] = nesting.map_leaves(_fresh, args[position], nesting.is_data)
        sources = tuple(arguments[position] for position in positions)
        with Tape() as tape:
            tape.watch(sources)
            value = nesting.map_leaves(_seen, f(*arguments, **kwargs))
        gradients = tape.gradient(value, sources, dy)
        return value, gradients[0] if isinstance(argnums, int) else gradients


class _Grad(_ValueAndGrad):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs)[1]


def value_and_grad(
    f: Callable[..., Any], argnums: int | tuple[int, ...] = 0
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns `(f's value, the gradient)`."""
    return _ValueAndGrad(f, argnums)


def grad(f: Callable[..., Any], argnums: int | tuple[int, ...] = 0) -> Callable[..., Any]:
    """A function that takes f's arguments and `dy`, and gives the gradient of `sum(f(...) * dy)`.

    `dy` defaults to ones. `argnums` says by which argument; a tuple gives a tuple of gradients.
    An argument that is a list, tuple or dict of tensors gets gradients nested like it.
    """
    return _Grad(f, argnums)


def _fresh(value: Any) -> Tensor:
    return identity(as_tensor(value))


def _seen(output: Any) -> Any:
    """f may return a tensor made before the call, which the tape would refuse as its target."""
    return _fresh(output) if isinstance(output, Tensor) else output
