"""The arrays of PyTorch, JAX and CuPy. None of them is imported: whoever has such an array has."""

import sys
from typing import Any

import numpy as np

from playground.eager.dtypes import Array

TORCH, JAX = "torch", "jax"


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def framework_of(value: object) -> str | None:
    """The package whose array this is, of the two that differentiate."""
    return TORCH if _is_a(value, TORCH, "Tensor") else JAX if _is_a(value, JAX, "Array") else None


def is_cupy(value: object) -> bool:
    return _is_a(value, "cupy", "ndarray")


def requires_grad(value: Any) -> bool:
    return framework_of(value) == TORCH and value.requires_grad


def is_bfloat16(value: object) -> bool:
    return str(getattr(value, "dtype", "")).endswith("bfloat16")


def detached(data: Any) -> Any:
    """For looking at values: torch tensors, also in lists, without their graph and on the host."""
    if TORCH not in sys.modules:
        return data
    if type(data) in (list, tuple) and not {*map(type, data)} <= {bool, int, float}:
        return [*map(detached, data)]
    return data.detach().cpu() if framework_of(data) == TORCH else data


def as_numpy(data: Any) -> Array:
    """Like `np.asarray`, but it never cuts a graph, and floats that NumPy lacks become float32."""
    if type(data) in (list, tuple):
        if data and framework_of(data[0]):
            data = [*map(as_numpy, data)]
    elif (framework := framework_of(data)) == TORCH:
        data = _readable(data)
    elif framework == JAX and isinstance(data, sys.modules[JAX].core.Tracer):
        raise TypeError(
            "JAX is tracing this array, and cannot follow it into playground; call a Kernel "
            "through playground.export.to_jax(kernel)"
        )
    array = np.asarray(data)
    is_unknown = array.dtype.type.__module__ == "ml_dtypes" and "float" in array.dtype.name
    return array.astype(np.float32) if is_unknown else array


def _readable(tensor: Any) -> Any:
    torch = sys.modules[TORCH]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            "this torch tensor requires grad, and a Kernel or an op of playground would cut it "
            "from PyTorch's graph; call playground.export.to_torch(kernel) on it to keep its "
            "gradient, or pass tensor.detach() for its values alone"
        )
    tensor = tensor.detach().resolve_neg()
    is_known = tensor.dtype in (torch.float16, torch.float32, torch.float64)
    return tensor.float() if tensor.is_floating_point() and not is_known else tensor
