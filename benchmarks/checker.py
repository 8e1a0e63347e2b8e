"""Times `check_gradients` beside `torch.autograd.gradcheck`, on an autograd.Function in float64."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import playground as pg

SIDES = 32, 512
ROUNDS = 5
LARGEST_JACOBIAN = 10**9  # bytes; gradcheck's default mode holds several whole ones


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> torch.Tensor:
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        return dy * s * (1 + x * (1 - s))


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(y := x.softmax(-1))
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> torch.Tensor:
        (y,) = ctx.saved_tensors
        return y * (dy - (dy * y).sum(-1, keepdim=True))


def medians(checks: dict[str, Callable[[], object]]) -> dict[str, float]:
    """In seconds. They take turns, and the first round is not counted."""
    samples: dict[str, list[float]] = {name: [] for name in checks}
    for _ in range(ROUNDS + 1):
        for name, check in checks.items():
            start = time.perf_counter()
            if not check():
                raise AssertionError(f"{name} did not pass a right gradient")
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in samples.items()}


def row(f: Callable[..., torch.Tensor], side: int) -> str:
    x = torch.randn(side, side, dtype=torch.float64, requires_grad=True)
    jacobian = x.numel() ** 2 * x.element_size()
    checks = {
        "ours": lambda: pg.check_gradients(f, x),
        "fast": lambda: torch.autograd.gradcheck(f, x, fast_mode=True),
    }
    if jacobian <= LARGEST_JACOBIAN:
        times = medians(checks | {"default": lambda: torch.autograd.gradcheck(f, x)})
        default, remark = times["default"], ""
    else:
        times = medians(checks | {"forward": lambda: f(x) is not None})
        default = 2 * x.numel() * times["forward"]
        remark = f"  default not run: a Jacobian takes {jacobian / 1e9:.0f} GB; a lower bound"
    ours, fast = times["ours"], times["fast"]
    figures = "".join(f"{1e3 * each:12,.1f}" for each in (ours, default, fast))
    return f"{figures}{default / ours:14,.1f}{fast / ours:12.2f}{remark}"


def main() -> None:
    torch.manual_seed(0)
    print(f"Checking a right gradient, in ms; medians, torch {torch.__version__}")
    print("The lower bound is the time of two forward passes for each element.")
    print(
        f"{'':20}{'ours':>12}{'gradcheck':>12}{'fast_mode':>12}{'default/ours':>14}{'fast/ours':>12}"
    )
    for function in (Swish, Softmax):
        for side in SIDES:
            label = f"{function.__name__} {side}x{side}"
            print(f"{label:20}{row(function.apply, side)}", flush=True)


if __name__ == "__main__":
    main()
