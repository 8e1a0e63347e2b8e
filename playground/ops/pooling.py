"""The maximum or the mean of each window, for each feature."""

from collections.abc import Callable

from playground.eager import dtypes
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.arguments import Ints
from playground.ops.catalog import public
from playground.ops.conversion import at_least
from playground.ops.creation import ones
from playground.ops.reductions import max, sum
from playground.ops.windows import Padding, per_axis, rearranged, space_of, usual_space, windows

# Takes a tensor, the value to pad it with, and the reduction to apply to each window.
_Reduce = Callable[[Tensor, float, Callable[..., Tensor]], Tensor]


@public("permute_dims", "pad", "windows", "max")
def max_pool(
    x: TensorLike,
    /,
    window: Ints,
    *,
    strides: Ints | None = None,
    padding: Padding = "valid",
    layout: str | None = None,
) -> Tensor:
    """The largest element of each window. Ties share the gradient equally.

    `strides` defaults to the window, and `padding` is as for `conv`. `layout` is one string for
    input and output, such as "NHWC"; the default is batch, then feature, then space.
    """

    def largest(x: Tensor, reduce: _Reduce) -> Tensor:
        return reduce(x, dtypes.extremes(x.dtype)[0], max)

    return _pool(largest, as_tensor(x), window, strides, padding, layout)


@public("permute_dims", "pad", "windows", "sum", "divide")
def avg_pool(
    x: TensorLike,
    /,
    window: Ints,
    *,
    strides: Ints | None = None,
    padding: Padding = "valid",
    layout: str | None = None,
) -> Tensor:
    """The mean of each window, in which padding does not count. Arguments as for `max_pool`."""

    def mean(x: Tensor, reduce: _Reduce) -> Tensor:
        present = ones((1, *x.shape[1:-1], 1), dtype=x.dtype, device=x.device)
        return reduce(x, 0, sum) / reduce(present, 0, sum)

    return _pool(mean, at_least(dtypes.FLOAT32, x), window, strides, padding, layout)


def _pool(
    pooled: Callable[[Tensor, _Reduce], Tensor],
    x: Tensor,
    window: Ints,
    strides: Ints | None,
    padding: Padding,
    layout: str | None,
) -> Tensor:
    usual = "NC" + usual_space(x)
    layout = usual if layout is None else layout
    space = space_of(layout, x.ndim)
    sizes = per_axis("window", window, len(space))

    def reduce(x: Tensor, fill: float, reduction: Callable[..., Tensor]) -> Tensor:
        each = windows(as_tensor(x), sizes, sizes if strides is None else strides, padding, 1, fill)
        return reduction(each, axis=range(1 + len(space), each.ndim - 1))

    inner = f"N{space}C"
    return rearranged(pooled(rearranged(x, layout, inner), reduce), inner, layout)
