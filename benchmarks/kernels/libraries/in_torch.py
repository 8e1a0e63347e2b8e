"""The workloads in eager PyTorch, with its built-in op wherever it has one."""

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


def forward(workload: Workload) -> Run:
    f = globals()[workload.name]
    arguments = [*map(torch.tensor, workload.inputs), *workload.sizes.values()]
    return lambda: [f(*arguments)]


def with_gradients(workload: Workload) -> Run:
    f, dy = globals()[workload.name], torch.tensor(workload.dy)
    inputs = [torch.tensor(each, requires_grad=True) for each in workload.inputs]

    def run() -> list[Tensor]:
        output = f(*inputs)
        return [output.detach(), *torch.autograd.grad(output, inputs, dy)]

    return run


def add(workload: Workload) -> Run:
    x = torch.tensor(workload.inputs[0])
    return lambda: [x + x]
