"""Tries float32-only PyTorch functions with right and slightly wrong backwards, and counts.

Run in tests/: `python -m foreign.sweep`.
"""

import itertools
from collections import Counter

import numpy as np
import torch
from torch.nn import functional

import playground as pg

FUNCTIONS = {
    "sin": torch.sin,
    "gelu": functional.gelu,
    "relu": torch.relu,
    "softplus": functional.softplus,
    "offset": lambda x: 100 + x * x,
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: functional.layer_norm(x, x.shape[-1:]),
    "logsumexp": lambda x: x.logsumexp(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "gram": lambda x: x @ x.T,
    "max": lambda x: x.amax(-1),
    "loss": lambda x: (x * x).mean(),
}
SHAPES = (3, 4), (32, 32)
FACTORS = 1.0, 1.02


def refusing(x):
    assert x.dtype == torch.float32
    return x


# What each pass does to its input.
WAYS = {
    "refuses float64": (refusing, refusing),
    "casts both passes": (torch.Tensor.float, torch.Tensor.float),
    "casts the forward": (torch.Tensor.float, torch.Tensor.clone),
    "float64": (torch.Tensor.clone, torch.Tensor.clone),
}


def with_backward(f, way, factor):
    class Made(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return f(way[0](x)).to(x.dtype)

        @staticmethod
        @torch.enable_grad()
        def backward(ctx, dy):
            x = way[1](ctx.saved_tensors[0].detach()).requires_grad_()
            return factor * torch.autograd.grad(f(x), x, dy.to(x.dtype))[0]

    return Made


def main():
    counts = Counter()
    for name, way, shape, factor in itertools.product(FUNCTIONS, WAYS, SHAPES, FACTORS):
        x = torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32))
        report = pg.check_gradients(with_backward(FUNCTIONS[name], WAYS[way], factor), x)
        verdict = "failed" if report.failures else "passed" if report.ok else "unjudged"
        is_said = "computes in float32" in str(report)
        kind = "float64" if way == "float64" else "float32"
        counts[kind, "right" if factor == 1 else "wrong", verdict, "said" * is_said] += 1
        if verdict != ("passed" if factor == 1 else "failed") or is_said != (kind == "float32"):
            print(name, way, shape, factor, report, flush=True)
    for key, count in sorted(counts.items()):
        print(count, *key)


if __name__ == "__main__":
    main()
