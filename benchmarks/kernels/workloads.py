"""What is computed, and on what. A workload is named after its kernel."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from numpy.random import Generator

Sizes = Mapping[str, int]
Shape = tuple[int, ...]
Fill = Callable[[Generator, Shape, Sizes], ndarray]


def _normal(random: Generator, shape: Shape, _: Sizes) -> ndarray:
    return random.standard_normal(shape, np.float32)


def _between(low: float, high: float) -> Fill:
    return lambda random, shape, _: low + (high - low) * random.random(shape, np.float32)


def _opacities(random: Generator, shape: Shape, _: Sizes) -> ndarray:
    """Rays differ in how dense they are: a little over half of them stop early."""
    return 0.45 * random.random((shape[0], 1), np.float32) * random.random(shape, np.float32)


def _bins(random: Generator, shape: Shape, sizes: Sizes) -> ndarray:
    return random.integers(sizes["K"], size=shape, dtype=np.int32)


def _spots(random: Generator, shape: Shape, sizes: Sizes) -> ndarray:
    """With all four neighbours in the grid, so that a peer needs no mask."""
    return random.random(shape, np.float32) * np.float32([sizes["H"] - 1.01, sizes["W"] - 1.01])


@dataclass(frozen=True)
class Recipe:
    """How to make a workload at any sizes. A shape is written as "N 8*P 3"."""

    sizes: Sizes
    inputs: Sequence[str | tuple[str, Fill]]  # normal noise, unless a fill is given
    output: str
    # The algorithm's count of operations, up to a constant factor.
    operations: Callable[[Sizes], int] = lambda sizes: math.prod(sizes.values())
    named_sizes: Sequence[str] = ()  # those that no input has, so that the call gives them
    spells: str | None = None  # the workload that computes the same, in other words
    # Where one rounding error can take a value across a threshold: the share that may then differ.
    outliers: float = 0.0


def _attention(spells: str | None = None) -> Recipe:
    sizes = {"B": 2, "H": 4, "T": 256, "D": 64}
    return Recipe(sizes, ["B H T D"] * 3, "B H T D", _causal_pairs_times_depth, spells=spells)


def _causal_pairs_times_depth(sizes: Sizes) -> int:
    return math.prod(sizes.values()) * (sizes["T"] + 1)


_MATRIX, _SMALL_MATRIX = {"R": 2048, "C": 2048}, {"R": 1024, "C": 1024}
_PICTURE = {"H": 1024, "W": 1024}
_CONVOLUTION = {"N": 8, "C": 32, "H": 32, "W": 32, "O": 64}

RECIPES = {
    "square_and_add": Recipe(_MATRIX, ["R C"], "R C"),
    "gelu": Recipe(_MATRIX, ["R C"], "R C"),
    "blur": Recipe(_MATRIX, ["R C"], "R C"),
    "softmax": Recipe(_MATRIX, ["R C"], "R C"),
    "layer_norm": Recipe(_MATRIX, ["R C", "C", "C"], "R C"),
    "rms_norm": Recipe(_MATRIX, ["R C", "C"], "R C"),
    "bilinear_warp": Recipe(_PICTURE, ["H W", ("H W 2", _between(-4, 4))], "H W", outliers=1e-3),
    "mandelbrot": Recipe(_PICTURE, [], "H W", named_sizes=["H", "W"], outliers=5e-3),
    "alpha_compositing": Recipe(
        {"R": 65536, "S": 64}, [("R S", _between(0, 1)), ("R S", _opacities)], "R", outliers=1e-4
    ),
    "attention": _attention(),
    "attention_online": _attention(spells="attention"),
    "softmax_columns": Recipe(_SMALL_MATRIX, ["R C"], "R C"),
    "softmax_picked_in_the_loop": Recipe(_SMALL_MATRIX, ["R C"], "R C", spells="softmax"),
    "batch_norm": Recipe({"N": 8, "C": 32, "H": 32, "W": 32}, ["N C H W", "C", "C"], "N C H W"),
    # Each of its 8 groups has P channels.
    "group_norm": Recipe(
        {"N": 8, "P": 4, "H": 32, "W": 32}, ["N 8*P H W", "8*P", "8*P"], "N 8*P H W"
    ),
    "cumulative_sum": Recipe({"R": 64, "T": 4096}, ["R T"], "R T"),
    "selective_scan": Recipe(
        {"B": 2, "D": 64, "T": 1024, "S": 16},
        ["B T D", ("B T D", _between(0, 0.1)), ("D S", _between(-1, 0)), "B T S", "B T S"],
        "B T D",
    ),
    "scatter_add": Recipe(
        {"N": 100_000, "K": 4096},
        ["N", ("N", _bins)],
        "K",
        lambda sizes: sizes["N"] + sizes["K"],
        named_sizes=["K"],
    ),
    "index_add": Recipe(
        {"N": 10**6, "K": 1024**2},
        ["N", ("N", _bins)],
        "K",
        named_sizes=["K"],
        spells="scatter_add",
    ),
    "splat": Recipe(
        {"N": 10**6, **_PICTURE}, [("N 2", _spots), "N"], "H W", named_sizes=["H", "W"]
    ),
    "mean_loss": Recipe({"N": 2**22}, ["N", "N"], ""),
    "matmul": Recipe({"M": 1024, "N": 1024, "K": 1024}, ["M K", "K N"], "M N"),
    "conv_channels_last": Recipe(_CONVOLUTION, ["N H W C", "3 3 C O"], "N H W O"),
    "conv_channels_first": Recipe(_CONVOLUTION, ["N C H W", "O C 3 3"], "N O H W"),
}


@dataclass(frozen=True)
class Workload:
    name: str
    op: str  # what the peers call it
    inputs: Sequence[ndarray]
    dy: ndarray
    named_sizes: Sizes
    outliers: float

    @property
    def floats(self) -> tuple[int, ...]:
        """The positions of the inputs that have gradients."""
        return tuple(at for at, each in enumerate(self.inputs) if each.dtype.kind == "f")


def shrunk(sizes: Sizes, factor: int) -> Sizes:
    return {name: max(size // factor, min(size, 8)) for name, size in sizes.items()}


def make(name: str, sizes: Sizes) -> Workload:
    recipe, random = RECIPES[name], np.random.default_rng(0)

    def extent(product: str) -> int:
        return math.prod(int(sizes.get(factor, factor)) for factor in product.split("*"))

    def array(shape: str, fill: Fill = _normal) -> ndarray:
        return fill(random, tuple(map(extent, shape.split())), sizes)

    inputs = [array(each) if isinstance(each, str) else array(*each) for each in recipe.inputs]
    named = {size: sizes[size] for size in recipe.named_sizes}
    op = recipe.spells or name
    return Workload(name, op, inputs, array(recipe.output), named, recipe.outliers)
