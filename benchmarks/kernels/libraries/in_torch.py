"""The workloads in eager PyTorch, with its built-in op wherever it has one."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.kernels.libraries import Run
from benchmarks.kernels.workloads import Workload


def square_and_add(x: Tensor) -> Tensor:
    return x * x + x


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def blur(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x[None], 5, stride=1, padding=2).squeeze(0)  # beats conv2d


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, 1e-5)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def bilinear_warp(image: Tensor, flow: Tensor) -> Tensor:
    height, width = image.shape
    x = (torch.arange(width) + flow[..., 1]) * (2 / (width - 1)) - 1
    y = (torch.arange(height)[:, None] + flow[..., 0]) * (2 / (height - 1)) - 1
    grid = torch.stack([x, y], -1)[None]
    warped = functional.grid_sample(image[None, None], grid, "bilinear", "border", True)
    return warped.view(height, width)


def mandelbrot(height: int, width: int) -> Tensor:
    real = -0.5 + 3.0 * (torch.arange(width) / width - 0.5)
    imaginary = 3.0 * (torch.arange(height)[:, None] / height - 0.5)
    x, y, steps = torch.zeros(3, height, width)
    for _ in range(100):
        xx, yy = x * x, y * y
        steps += xx + yy <= 4.0  # a point that has left never comes back
        x, y = xx - yy + real, torch.addcmul(imaginary, x, y, value=2.0)
    return steps


def alpha_compositing(colour: Tensor, alpha: Tensor) -> Tensor:
    light = torch.cumprod(functional.pad(1.0 - alpha[:, :-1], (1, 0), value=1.0), -1)
    return torch.where(light >= 1e-3, light * alpha * colour, 0.0).sum(-1)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def softmax_columns(x: Tensor) -> Tensor:
    return torch.softmax(x, 0)


def batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, weight, bias, training=True, eps=1e-5)


def group_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.group_norm(x, 8, weight, bias, 1e-5)


def cumulative_sum(x: Tensor) -> Tensor:
    return torch.cumsum(x, -1)


def selective_scan(u: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    decays, drives = torch.exp(dt[..., None] * a), (dt * u)[..., None] * b[:, :, None]
    states = [u.new_zeros(len(u), *a.shape)]
    # With an index in place of unbind, each step's gradient would be as large as the whole tensor.
    for decay, drive in zip(decays.unbind(1), drives.unbind(1), strict=True):
        states.append(torch.addcmul(drive, decay, states[-1]))
    return torch.einsum("ntds,nts->ntd", torch.stack(states[1:], 1), c)


def scatter_add(values: Tensor, bins: Tensor, count: int) -> Tensor:
    return values.new_zeros(count).index_add_(0, bins, values)


def splat(positions: Tensor, values: Tensor, height: int, width: int) -> Tensor:
    corners = positions.detach().floor()
    down, across = (positions - corners).unbind(1)
    at = corners[:, 0].long() * width + corners[:, 1].long()
    top, bottom = (1 - down) * values, down * values
    grid = values.new_zeros(height * width)
    for offset, row in ((0, top), (width, bottom)):
        grid.index_add_(0, at + offset, row * (1 - across))
        grid.index_add_(0, at + (offset + 1), row * across)
    return grid.view(height, width)


def mean_loss(a: Tensor, b: Tensor) -> Tensor:
    difference = a - b
    return (difference * difference + difference.abs()).mean()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def conv_channels_last(x: Tensor, filters: Tensor) -> Tensor:
    # The permuted image is in the channels_last memory format, which conv2d takes with no copy.
    output = functional.conv2d(x.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1), padding=1)
    return output.permute(0, 2, 3, 1)


def conv_channels_first(x: Tensor, filters: Tensor) -> Tensor:
    return functional.conv2d(x, filters, padding=1)


def forward(workload: Workload, f: Callable[..., Tensor] | None = None) -> Run:
    f = f or globals()[workload.op]
    arguments = [*map(torch.tensor, workload.inputs), *workload.named_sizes.values()]
    return lambda: [f(*arguments)]


def with_gradients(workload: Workload, f: Callable[..., Tensor] | None = None) -> Run:
    f, dy = f or globals()[workload.op], torch.tensor(workload.dy)
    arguments = [*map(torch.tensor, workload.inputs), *workload.named_sizes.values()]
    leaves = [arguments[position].requires_grad_() for position in workload.floats]

    def run() -> list[Tensor]:
        output = f(*arguments)
        return [output.detach(), *torch.autograd.grad(output, leaves, dy)]

    return run


def add(workload: Workload) -> Run:
    x = torch.tensor(workload.inputs[0])
    return lambda: [x + x]
