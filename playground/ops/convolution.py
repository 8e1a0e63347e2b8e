"""Convolution, as one matrix product of the windows and the filter."""

import math
from collections.abc import Sequence

from playground.eager.dtypes import INT32
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arguments import Ints
from playground.ops.catalog import public
from playground.ops.conversion import promoted
from playground.ops.shapes import reshape
from playground.ops.windows import Padding, rearranged, space_of, usual_space, windows


@public("permute_dims", "pad", "windows", "reshape", "matmul")
def conv(
    x: TensorLike,
    w: TensorLike,
    /,
    *,
    strides: Ints = 1,
    padding: Padding = "valid",
    dilations: Ints = 1,
    layout: Sequence[str] | None = None,
) -> Tensor:
    """The cross-correlation of x with the filter w, over 1 to 3 spatial axes.

    `layout` names the axes of the input, the filter and the output, in any order. In two dimensions
    the default is `("NCHW", "OIHW", "NCHW")`. `padding` is "valid", "same", or a `(before, after)`
    for each spatial axis.
    """
    x, w = promoted([x, w], INT32)
    usual = usual_space(x)
    if w.ndim != x.ndim:
        raise ValueError("the input and the filter must have the same number of axes")
    layout = [each + usual for each in ("NC", "OI", "NC")] if layout is None else layout
    if isinstance(layout, str) or len(layout) != 3:
        raise ValueError(f"layout is three strings, for input, filter and output, not {layout!r}")
    space = space_of(layout[0], x.ndim)
    if set(space) & set("IO"):
        raise ValueError(f"I and O name the filter's features, and cannot be in {layout[0]!r}")
    x, w = rearranged(x, layout[0], f"N{space}C"), rearranged(w, layout[1], f"{space}IO")
    window, (features, outputs) = w.shape[:-2], w.shape[-2:]
    if x.shape[-1] != features:
        raise ValueError(f"the input has {x.shape[-1]} features, but the filter takes {features}")
    if 0 in window:
        raise ValueError("the filter needs at least one element along each spatial axis")

    patches = windows(x, window, strides, padding, dilations, fill=0)
    positions, taps = patches.shape[: x.ndim - 1], math.prod(window) * features
    product = reshape(patches, (*positions, taps)) @ reshape(w, (taps, outputs))
    return rearranged(product, f"N{space}C", layout[2])


def _layout(data_format: str, space: str) -> tuple[str, str, str]:
    if data_format not in (f"N{space}C", f"NC{space}"):
        raise ValueError(f"data_format is 'N{space}C' or 'NC{space}', but got {data_format!r}")
    return data_format, f"{space}IO", data_format


@public("conv")
def conv1d(
    x: TensorLike,
    w: TensorLike,
    /,
    strides: Ints = 1,
    padding: Padding = "valid",
    data_format: str = "NWC",
    dilations: Ints = 1,
) -> Tensor:
    """`conv` with TensorFlow's layouts: an NWC or NCW input, and a WIO filter."""
    layout = _layout(data_format, "W")
    return conv(x, w, strides=strides, padding=padding, dilations=dilations, layout=layout)


@public("conv")
def conv2d(
    x: TensorLike,
    w: TensorLike,
    /,
    strides: Ints = 1,
    padding: Padding = "valid",
    data_format: str = "NHWC",
    dilations: Ints = 1,
) -> Tensor:
    """`conv` with TensorFlow's layouts: an NHWC or NCHW input, and an HWIO filter."""
    layout = _layout(data_format, "HW")
    return conv(x, w, strides=strides, padding=padding, dilations=dilations, layout=layout)


@public("conv")
def conv3d(
    x: TensorLike,
    w: TensorLike,
    /,
    strides: Ints = 1,
    padding: Padding = "valid",
    data_format: str = "NDHWC",
    dilations: Ints = 1,
) -> Tensor:
    """`conv` with TensorFlow's layouts: an NDHWC or NCDHW input, and a DHWIO filter."""
    layout = _layout(data_format, "DHW")
    return conv(x, w, strides=strides, padding=padding, dilations=dilations, layout=layout)
