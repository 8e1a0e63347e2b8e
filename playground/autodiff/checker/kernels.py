"""What a kernel says about its inputs and outputs, also from under `pg.function`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from playground.eager.foreign_arrays import detached
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.conversion import tensor


def input_tensors(f: Callable[..., Any], inputs: Sequence[TensorLike]) -> list[Tensor]:
    """Python numbers become floats, except where a kernel declares an int."""
    ints = getattr(_unwrapped(f), "_int_positions", ())
    return [
        tensor(np.asarray(each) if at in ints and not isinstance(each, Tensor) else each)
        for at, each in enumerate(map(detached, inputs))
    ]


def is_kernel(f: object) -> bool:
    return hasattr(type(f), "_int_positions")


def output_names(f: Callable[..., Any]) -> Sequence[str]:
    names = getattr(_unwrapped(f), "outputs", ())
    return names if isinstance(names, tuple) else ()


def without_untaken(f: Callable[..., Any]) -> tuple[Callable[..., Any], list[str]]:
    """With None for the outputs that a backward kernel leaves out, and a sentence on each."""
    if not (untaken := getattr(_unwrapped(f), "_untaken_outputs", ())):
        return f, []

    def taken(*inputs: Tensor, **named: Any) -> tuple[Tensor | None, ...]:
        pairs = zip(output_names(f), f(*inputs, **named), strict=True)
        return tuple(None if name in untaken else each for name, each in pairs)

    why = "'#pragma backward' does not take its gradient"
    return taken, [f"The output {name} was left out: {why}." for name in untaken]


def _unwrapped(f: Any) -> Any:
    return f.__wrapped__ if getattr(f, "_is_transparent", False) else f
