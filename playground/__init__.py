"""Write a custom tensor op as a kernel, run it, and check its gradient.

The names in `__all__` are public. Every submodule is internal.
"""

from playground.autodiff.checker.check import check_gradients
from playground.autodiff.checker.jacobians import jacobians
from playground.autodiff.custom import custom_grad
from playground.autodiff.functional import grad, value_and_grad
from playground.autodiff.tape import Tape
from playground.backends.stopping import time_limit
from playground.eager.tensor import Tensor
from playground.kernel.kernel import Kernel
from playground.kernel.program import Program, compile_and_run
from playground.language.errors import CompileError, KernelError, OutOfBoundsError, TimeLimitError
from playground.ops.arithmetic import (
    add,
    divide,
    exp,
    floor_divide,
    log,
    multiply,
    negative,
    pow,
    sqrt,
    square,
    subtract,
)
from playground.ops.creation import ones_like, tensor, zeros_like
from playground.ops.reductions import sum

# fmt: off
__all__ = [
    # Kernels
    "Kernel", "Program", "compile_and_run", "time_limit",
    "KernelError", "CompileError", "OutOfBoundsError", "TimeLimitError",
    # Gradients
    "Tape", "grad", "value_and_grad", "custom_grad", "check_gradients", "jacobians",
    # Tensors and ops
    "Tensor", "tensor", "zeros_like", "ones_like",
    "add", "subtract", "multiply", "divide", "floor_divide", "pow", "negative",
    "square", "sqrt", "exp", "log", "sum",
]
# fmt: on
