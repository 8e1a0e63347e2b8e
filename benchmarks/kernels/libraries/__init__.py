"""Each workload as a competent user of each library would write it, a module to a library.

A module has `forward(workload)` and, if the library derives gradients, `with_gradients(workload)`.
Both give a `Run`. Inputs are the library's own arrays, made beforehand; a run allocates its results
and may use every core. Gradients are those of the float inputs. A peer has a function for each op
that it is timed on.
"""

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

# Gives the output, and then any gradients, when they are finished.
Run = Callable[[], Sequence[Any]]

OURS = "playground"
PEERS = ("jax", "numba", "torch", "numpy")
DERIVE_GRADIENTS = ("jax", "torch")


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.in_{name}")
