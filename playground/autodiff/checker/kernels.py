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


def _unwrapped(f: Any) -> Any:
    return f.__wrapped__ if getattr(f, "_is_transparent", False) else f
