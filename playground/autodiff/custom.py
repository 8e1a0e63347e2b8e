"""A function with a gradient rule of its own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from playground.eager import recording
from playground.eager.tensor import Tensor, as_tensor, from_data, wrap


def custom_grad(f: Callable[..., tuple[Tensor, Callable[[Tensor], Any]]]) -> Callable[..., Tensor]:
    """Gives f a hand-written gradient. f returns `(value, rule)`; the new function, the value.

    `rule(dy)` returns a gradient for each positional argument, or None for one that is zero. With
    one argument it may return the gradient alone. Pass options by keyword.
    """
    name = getattr(f, "__name__", "the function")

    @functools.wraps(f, updated=())
    def with_rule(*args: Any, **kwargs: Any) -> Tensor:
        arguments = [_tensor_if_array(each) for each in args]
        inputs = {at: each for at, each in enumerate(arguments) if isinstance(each, Tensor)}
        # f sees copies that no tape knows. If a tape still tracks its value, f used something else.
        unseen = (wrap(each._array) if isinstance(each, Tensor) else each for each in arguments)
        value, rule = _value_and_rule(f(*unseen, **kwargs), name)

        def backward(dy: Tensor, *_: Tensor) -> list[recording.Gradient]:
            returned = _per_argument(rule(dy), len(args), name)
            gradients = [
                _checked(returned[at], input_, value, f"argument {at} of {name}")
                for at, input_ in inputs.items()
            ]
            depends_on = [dy, value, *inputs.values()]
            hidden = recording.refusal(
                f"{name} uses a watched tensor that is not one of its positional arguments, so its "
                "custom gradient cannot cover it; pass that tensor by position"
            )
            return [*(_final(each, depends_on, name) for each in gradients), hidden]

        step = recording.Step(name, backward, wrap(value._array), (*inputs.values(), value))
        return recording.record(step)

    return with_rule


def _tensor_if_array(value: Any) -> Any:
    return as_tensor(value) if isinstance(value, list | np.ndarray) else value


def _value_and_rule(returned: Any, name: str) -> tuple[Tensor, Callable[[Tensor], Any]]:
    if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
        raise TypeError(f"under custom_grad, {name} must return (value, rule)")
    if isinstance(returned[0], tuple):
        raise TypeError(f"under custom_grad, the value of {name} must be one tensor, not a tuple")
    return as_tensor(returned[0]), returned[1]


def _per_argument(returned: Any, count: int, name: str) -> Sequence[Any]:
    if returned is None:
        raise TypeError(f"the gradient rule of {name} returned nothing")
    gradients = returned if isinstance(returned, list | tuple) else [returned]
    if len(gradients) != count:
        raise ValueError(
            f"the gradient rule of {name} must return one gradient for each of its {count} "
            f"positional arguments, but returned {len(gradients)}"
        )
    return gradients


def _checked(gradient: Any, input_: Tensor, value: Tensor, place: str) -> Tensor | None:
    if gradient is None:
        return None
    result = gradient if isinstance(gradient, Tensor) else from_data(gradient, np.float64)
    # An input that was broadcast to the value's shape may get that shape, which the sweep undoes.
    was_broadcast = input_.ndim <= value.ndim and all(
        size in (1, full) for size, full in zip(input_.shape[::-1], value.shape[::-1], strict=False)
    )
    if result.shape != input_.shape and not (was_broadcast and result.shape == value.shape):
        raise ValueError(
            f"the gradient for {place} has shape {result.shape}, but that has shape {input_.shape}"
        )
    return result


def _final(gradient: Tensor | None, depends_on: Sequence[Tensor], name: str) -> Tensor | None:
    """The rule worked on copies, so differentiating it would silently miss terms."""
    if gradient is None:
        return None
    reason = f"{name} has a custom gradient, which has no gradient of its own"
    return recording.record_opaque(name, wrap(gradient._array), [gradient, *depends_on], reason)
