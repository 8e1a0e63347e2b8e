"""No dtype is complex, but code that is written for any array library still calls these."""

from playground.eager.dtypes import INT32
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arithmetic import positive
from playground.ops.catalog import public
from playground.ops.conversion import at_least
from playground.ops.creation import zeros_like


@public("positive")
def real(x: TensorLike, /) -> Tensor:
    """The real part, which is x."""
    return positive(x)


@public()
def imag(x: TensorLike, /) -> Tensor:
    """The imaginary part, which is 0."""
    return zeros_like(at_least(INT32, x))


@public("positive")
def conj(x: TensorLike, /) -> Tensor:
    """The complex conjugate, which is x."""
    return positive(x)
