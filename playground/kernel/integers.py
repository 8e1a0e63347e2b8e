"""Which integers a kernel cannot read through an input that is not declared int.

Modules exported for CuPy carry this file's text, so it imports nothing of the library.
"""

from typing import Any

import numpy as np


def inexact(integers: Any, converted: Any) -> Any:
    """A mask of those that converting to floats has changed, on either device."""
    fits = converted < float(np.iinfo(integers.dtype).max + 1)  # or converting back is undefined
    return (converted * fits).astype(integers.dtype) != integers
