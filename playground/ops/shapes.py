"""Ops that rearrange or repeat the elements of one tensor."""

from playground.eager import devices
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.arguments import Ints, Shape, axes_of, ints, shape_of
from playground.ops.catalog import primitive, public
from playground.ops.conversion import copied, why_copied


def _reshape_rule(dy: Tensor, result: Tensor, x: Tensor, shape: Shape) -> list[Gradient]:
    return [reshape(dy, x.shape)]


_reshape = primitive("reshape", lambda x, shape: x.reshape(shape), _reshape_rule, is_linear=True)


@public()
def reshape(x: TensorLike, /, shape: Ints, *, copy: bool | None = None) -> Tensor:
    """The same elements in row-major order, in another shape. One size may be -1."""
    if copy is False and (reason := why_copied(x, None, None)):
        raise ValueError(reason)
    x, shape = as_tensor(x), ints(shape)
    if any(size < -1 for size in shape):
        raise ValueError(f"the only negative size is -1, but got {shape}")
    result = _reshape(x, shape=shape)
    if copy is False and x.size and not _is_view(result, x):
        raise ValueError("copy=False, but the elements are not in that order in memory")
    return copied(result) if copy else result


def _is_view(result: Tensor, x: Tensor) -> bool:
    return bool(devices.namespace(x._array).may_share_memory(result._array, x._array))


@public("reshape")
def expand_dims(x: TensorLike, /, axis: Ints = 0) -> Tensor:
    """x with axes of size 1 at these places of the result."""
    x = as_tensor(x)
    ndim = x.ndim + len(ints(axis))
    added, sizes = axes_of(axis, ndim), iter(x.shape)
    return reshape(x, [1 if each in added else next(sizes) for each in range(ndim)])


@public("reshape")
def squeeze(x: TensorLike, /, axis: Ints | None = None) -> Tensor:
    """x without these axes of size 1, or without all of them."""
    x = as_tensor(x)
    ones = [each for each, size in enumerate(x.shape) if size == 1]
    dropped = ones if axis is None else axes_of(axis, x.ndim)
    if not set(dropped) <= set(ones):
        raise ValueError(f"only an axis of size 1 can go, but got axis {axis}")
    return reshape(x, [size for each, size in enumerate(x.shape) if each not in dropped])


def _permute_dims_rule(dy: Tensor, result: Tensor, x: Tensor, axes: Shape) -> list[Gradient]:
    return [permute_dims(dy, [axes.index(each) for each in range(x.ndim)])]


_permute_dims = primitive(
    "permute_dims", lambda x, axes: x.transpose(axes), _permute_dims_rule, is_linear=True
)


@public()
def permute_dims(x: TensorLike, /, axes: Ints) -> Tensor:
    """x with its axes in this order."""
    x = as_tensor(x)
    if len(ints(axes)) != x.ndim:
        raise ValueError(f"axes must name each of the {x.ndim} axes once, but got {axes}")
    return _permute_dims(x, axes=axes_of(axes, x.ndim))


@public("permute_dims")
def transpose(x: TensorLike, /, axes: Ints | None = None) -> Tensor:
    """x with its axes in this order, or else reversed."""
    x = as_tensor(x)
    return permute_dims(x, range(x.ndim)[::-1] if axes is None else axes)


@public("permute_dims")
def matrix_transpose(x: TensorLike, /) -> Tensor:
    """x with its last two axes swapped."""
    x = as_tensor(x)
    if x.ndim < 2:
        raise ValueError("needs at least two axes")
    return permute_dims(x, (*range(x.ndim - 2), -1, -2))


def _broadcast_to_rule(dy: Tensor, result: Tensor, x: Tensor, shape: Shape) -> list[Gradient]:
    return [dy]


_broadcast_to = primitive(
    "broadcast_to",
    lambda x, shape: devices.namespace(x).broadcast_to(x, shape),
    _broadcast_to_rule,
    broadcasts=True,
    is_linear=True,
)


@public()
def broadcast_to(x: TensorLike, /, shape: Ints) -> Tensor:
    """x repeated to fill this shape."""
    x, shape = as_tensor(x), shape_of(shape)
    if not broadcasts_to(x.shape, shape):
        raise ValueError(f"cannot broadcast to {shape}")
    return _broadcast_to(x, shape=shape)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in pairs)
