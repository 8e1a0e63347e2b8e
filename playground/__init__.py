"""Write a custom tensor op as a kernel, run it, and check its gradient.

Public are the names in `__all__`, and those in the `__all__` of the modules that it lists.
So are the array API standard's dtypes, constants and dunder names, which `import *` leaves out:
it would replace Python's `bool`. Everything else is internal.
"""

# ruff: noqa: I001
# fmt: off
from playground.process import import_whole as _import_whole
import typing as _typing
from math import e as e, inf as inf, nan as nan, pi as pi

from playground.autodiff.custom import custom_grad
from playground.autodiff.forward import jvp
from playground.autodiff.functional import grad, value_and_grad
from playground.autodiff.registry import GradientRegistry
from playground.autodiff.tape import Tape
from playground.compiler.stopping import time_limit
from playground.eager import dtypes as _dtypes
from playground.eager.devices import device
from playground.eager.tensor import Tensor
from playground.eager.variable import Variable
from playground.compiler.errors import (
    CompileError, HazardError, KernelError, OutOfBoundsError, TimeLimitError,
)
from playground.ops.arithmetic import (
    add, subtract, multiply, divide, floor_divide, remainder, pow, positive, negative, abs, sign,
    copysign, square, reciprocal, sqrt, rsqrt, ceil, floor, round, trunc, nextafter,
)
from playground.ops.broadcasting import (
    broadcast_arrays, broadcast_gradient_args, broadcast_shapes, meshgrid,
)
from playground.ops.comparisons import (
    equal, not_equal, less, less_equal, greater, greater_equal, isfinite, isinf, isnan, signbit,
    logical_and, logical_or, logical_xor, logical_not, bitwise_and, bitwise_or, bitwise_xor,
    bitwise_invert, bitwise_left_shift, bitwise_right_shift,
)
from playground.ops.complex_parts import real, imag, conj
from playground.ops.contractions import tensordot, vecdot
from playground.ops.conversion import tensor, from_dlpack, astype, stop_gradient
from playground.ops.convolution import conv, conv1d, conv2d, conv3d
from playground.ops.creation import (
    asarray, zeros, ones, full, empty, zeros_like, ones_like, full_like, empty_like, eye, arange,
    linspace,
)
from playground.ops.data_dependent import (
    nonzero, unique_all, unique_counts, unique_inverse, unique_values,
)
from playground.ops.exponentials import exp, expm1, log, log1p, log2, log10, logaddexp, sigmoid
from playground.ops.gathering import take, take_along_axis
from playground.ops.indexing import flip
from playground.ops.inspection import (
    API_VERSIONS as _API_VERSIONS, __array_namespace_info__ as __array_namespace_info__, can_cast,
    finfo, iinfo, isdtype, result_type,
)
from playground.ops.joining import concat, stack, pad
from playground.ops.matrices import matmul, tril, triu
from playground.ops.pooling import max_pool, avg_pool
from playground.ops.rearranging import moveaxis, roll, tile, repeat, unstack
from playground.ops.reductions import (
    sum, mean, prod, var, std, max, min, argmax, argmin, any, all, count_nonzero, cumulative_sum,
)
from playground.ops.scans import cumulative_prod, diff
from playground.ops.selection import where, clip, maximum, minimum, relu
from playground.ops.shapes import (
    reshape, expand_dims, squeeze, transpose, permute_dims, matrix_transpose, broadcast_to,
)
from playground.ops.softmax import softmax, log_softmax, logsumexp
from playground.ops.sorting import sort, argsort, searchsorted, isin
from playground.ops.trigonometry import (
    sin, cos, tan, asin, acos, atan, atan2, hypot, sinh, cosh, tanh, asinh, acosh, atanh,
)

__array_api_version__ = _API_VERSIONS[-1]
bool, int32, int64, float32, float64 = _dtypes.NARROWEST_FIRST
newaxis = None

# These load at their first use, and the compiler with them, to keep `import playground` quick.
if _typing.TYPE_CHECKING:
    from playground import gallery, random, reference, testing
    from playground.autodiff.checker.check import check_gradients
    from playground.autodiff.checker.jacobians import jacobians
    from playground.autodiff.foreign.function import from_jax, from_torch
    from playground.compiler.runtime.cpu.checked_grid import hazard_checks
    from playground.kernel.kernel import Kernel
    from playground.kernel.program import Program, compile_and_run
    from playground.kernel.raw_kernel import RawKernel
    from playground.tracing.function import function
else:
    _HOMES = {
        "check_gradients": "autodiff.checker.check",
        "jacobians": "autodiff.checker.jacobians",
        "from_torch": "autodiff.foreign.function",
        "from_jax": "autodiff.foreign.function",
        "Kernel": "kernel.kernel",
        "RawKernel": "kernel.raw_kernel",
        "hazard_checks": "compiler.runtime.cpu.checked_grid",
        "Program": "kernel.program",
        "compile_and_run": "kernel.program",
        "function": "tracing.function",
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _import_whole(f"{__name__}.{_HOMES.get(name, name)}")
        value = globals()[name] = getattr(module, name) if name in _HOMES else module
        return value

    def __dir__():
        return sorted({*globals(), *__all__})

__all__ = [
    # Kernels
    "Kernel", "Program", "compile_and_run", "time_limit", "KernelError", "CompileError",
    "OutOfBoundsError", "TimeLimitError", "RawKernel", "HazardError", "hazard_checks",
    # Gradients
    "Tape", "GradientRegistry", "grad", "value_and_grad", "jvp", "custom_grad", "stop_gradient",
    "broadcast_gradient_args", "check_gradients", "jacobians", "from_torch", "from_jax",
    # Tensors
    "Tensor", "Variable", "device", "tensor", "from_dlpack", "astype", "zeros", "ones", "full",
    "zeros_like", "ones_like", "full_like", "eye", "arange", "linspace", "function",
    "asarray", "empty", "empty_like", "meshgrid",
    # Dtypes
    "can_cast", "finfo", "iinfo", "isdtype", "result_type",
    # Element-wise ops
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "positive",
    "negative", "abs", "sign", "copysign", "square", "reciprocal", "sqrt", "rsqrt", "ceil", "floor",
    "round", "trunc", "nextafter", "exp", "expm1", "log", "log1p", "log2", "log10", "logaddexp",
    "sigmoid", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot", "sinh", "cosh",
    "tanh", "asinh", "acosh", "atanh", "where", "clip", "maximum", "minimum", "relu", "equal",
    "not_equal", "less", "less_equal", "greater", "greater_equal", "isfinite", "isinf", "isnan",
    "signbit", "logical_and", "logical_or", "logical_xor", "logical_not", "bitwise_and",
    "bitwise_or", "bitwise_xor", "bitwise_invert", "bitwise_left_shift", "bitwise_right_shift",
    "real", "imag", "conj",
    # Reductions
    "sum", "mean", "prod", "var", "std", "max", "min", "argmax", "argmin", "any", "all",
    "cumulative_sum", "softmax", "log_softmax", "logsumexp", "count_nonzero", "cumulative_prod",
    "diff",
    # Shapes
    "reshape", "expand_dims", "squeeze", "transpose", "permute_dims", "matrix_transpose",
    "broadcast_to", "flip", "concat", "stack", "pad", "unstack", "moveaxis", "roll", "tile",
    "repeat", "broadcast_arrays", "broadcast_shapes",
    # Sorting and searching
    "take", "take_along_axis", "sort", "argsort", "searchsorted", "isin", "nonzero", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
    # Matrices and images
    "matmul", "tril", "triu", "conv", "conv1d", "conv2d", "conv3d", "max_pool", "avg_pool",
    "tensordot", "vecdot",
    # Modules
    "gallery", "random", "reference", "testing",
]
