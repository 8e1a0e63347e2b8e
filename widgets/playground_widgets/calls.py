"""What goes into a kernel's call, and what comes out."""

from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library

USUAL_INTS = 0, 9  # for an int input that is made, where the code does not say what it indexes


def as_ints(x: Any) -> Any:
    """For an input that is declared int: Python's ints, of which a tensor would make floats."""
    if not _library.holds_python_numbers(x):
        return x
    array = np.array(x)
    return array.astype(np.int64) if array.dtype.kind == "i" or not array.size else x


def by_name(kernel: pg.Kernel, result: Any) -> dict[str, pg.Tensor]:
    return dict(zip(kernel.outputs, result if isinstance(result, tuple) else [result], strict=True))
