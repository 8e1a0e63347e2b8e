"""What is computed, and on what. Each workload is named after its kernel in the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

# The shape of each output, or for compositing of each input.
SHAPES = {
    "square_and_add": (2048, 2048),
    "gelu": (2048, 2048),
    "blur": (2048, 2048),
    "softmax": (2048, 2048),
    "layer_norm": (2048, 2048),
    "bilinear_warp": (1024, 1024),
    "mandelbrot": (1024, 1024),
    "alpha_compositing": (65536, 64),
    "rms_norm": (2048, 2048),
    "matmul": (512, 512),
}

# Where one rounding error can take a value across a threshold: the share that may then differ.
_OUTLIERS = {"bilinear_warp": 1e-3, "mandelbrot": 5e-3, "alpha_compositing": 1e-4}


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: Sequence[np.ndarray]
    dy: np.ndarray
    sizes: dict[str, int] = field(default_factory=dict)

    @property
    def outliers(self) -> float:
        return _OUTLIERS.get(self.name, 0.0)


def shrunk(shape: Sequence[int], factor: int) -> tuple[int, ...]:
    return tuple(max(extent // factor, 8) for extent in shape)


def make(name: str, shape: Sequence[int]) -> Workload:
    random = np.random.default_rng(0)

    def normal(*extents: int) -> np.ndarray:
        return random.standard_normal(extents, np.float32)

    def between(low: float, high: float, *extents: int) -> np.ndarray:
        return low + (high - low) * random.random(extents, np.float32)

    rows, columns = shape[0], shape[-1]
    match name:
        case "mandelbrot":
            return Workload(name, [], normal(*shape), {"H": rows, "W": columns})
        case "alpha_compositing":
            # Rays differ in how dense they are: a little over half of them stop early.
            alpha = between(0, 0.45, rows, 1) * between(0, 1, *shape)
            return Workload(name, [between(0, 1, *shape), alpha], normal(rows))
        case "bilinear_warp":
            others = [between(-4, 4, *shape, 2)]
        case "layer_norm":
            others = [normal(columns), normal(columns)]
        case "rms_norm":
            others = [normal(columns)]
        case "matmul":
            others = [normal(columns, columns)]
        case _:
            others = []
    return Workload(name, [normal(*shape), *others], normal(*shape))
