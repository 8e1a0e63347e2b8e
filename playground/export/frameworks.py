"""The exports that need an optional framework, which is imported only when they are called."""

import importlib
from collections.abc import Callable
from typing import Any

from playground.export.calls import require_kernel
from playground.kernel.internals import Internals
from playground.kernel.kernel import Kernel


def to_torch(kernel: Kernel) -> Callable[..., Any]:
    """The kernel as a `torch.library` custom op, for autograd, `torch.func` and `torch.compile`.

    It takes the inputs as torch tensors, and uniforms and unbound sizes by keyword.
    """
    require_kernel(kernel, "to_torch")
    _require("torch", "to_torch needs PyTorch")
    from playground.export.torch_op import custom_op

    return custom_op(Internals(kernel).as_json())


def to_jax(kernel: Kernel) -> Callable[..., Any]:
    """The kernel as a JAX function, for `jit`, `vmap` and any derivative. Call it as the kernel."""
    require_kernel(kernel, "to_jax")
    _require("jax", "to_jax needs JAX")
    from playground.export.jax_function import function

    return function(kernel)


def _require(package: str, need: str) -> None:
    try:
        importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{need}, which 'pip install {package}' installs", name=package
        ) from error
