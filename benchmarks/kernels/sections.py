"""Which workloads are measured in which way, and the target of each."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import playground as pg
from benchmarks.kernels import hessians, lengths, measures
from benchmarks.kernels.libraries import DERIVE_GRADIENTS, OURS, PEERS
from benchmarks.kernels.measures import Reading, Settings
from benchmarks.kernels.results import Row, Target, at_least, at_most
from benchmarks.kernels.timing import DisagreementError
from benchmarks.kernels.workloads import RECIPES, Sizes


@dataclass(frozen=True)
class Measure:
    """One row of the report, before it is measured."""

    workload: str
    target: Target | None
    take: Callable[..., Reading]
    arguments: Sequence[object] = ()  # of `take`, after the settings and the workload
    detail: str = ""

    @property
    def label(self) -> str:
        return f"{self.workload}{self.detail}"

    def row(self, settings: Settings) -> Row:
        try:
            return Row(
                self.label, *self.take(settings, self.workload, *self.arguments), self.target
            )
        except (pg.TimeLimitError, TimeoutError):
            return Row(self.label, failure="a kernel passed the time limit")
        except (pg.KernelError, DisagreementError) as error:
            return Row(self.label, failure=str(error).splitlines()[0])


@dataclass(frozen=True)
class Section:
    title: str
    columns: Sequence[str]
    measures: Sequence[Measure]
    per_unit: float = 1e3
    mean_target: Target | None = None

    def mean(self, rows: Sequence[Row]) -> list[Row]:
        """The target holds for all the workloads together, and not for a selection."""
        ratios = [row.ratio for row in rows if row.target and row.ratio]
        if not self.mean_target or len(ratios) < 2:
            return []
        if any(row.failure for row in rows):
            return [Row("geometric mean", failure="a workload has no time")]
        target = self.mean_target if len(rows) == len(self.measures) else None
        return [Row("geometric mean", {}, statistics.geometric_mean(ratios), target)]


# Kernels that share work along the last axis at most.
BASIC = (
    "square_and_add", "gelu", "blur", "softmax", "layer_norm", "bilinear_warp", "mandelbrot",
    "alpha_compositing", "rms_norm",
)  # fmt: skip
SCATTERS = ("index_add", "splat")  # with scatter sections
# Ops as people write them, whose cost depends on what the compiler finds to share.
OBVIOUS = tuple(name for name in RECIPES if name not in (*BASIC, *SCATTERS))

_BOTH_WAYS = {"forward": "", "with_gradients": ", gradients"}
# Where a workload's own sizes would take too long or too much memory, with one ten times as large.
_GROWTH_BASES: dict[str, Sizes] = {
    "attention": {"T": 128},
    "attention_online": {"T": 128},
    "softmax_columns": {"R": 512, "C": 512},
    "softmax_picked_in_the_loop": {"R": 512, "C": 512},
    "selective_scan": {"T": 256},
    "mean_loss": {"N": 2**18},
    "matmul": {"M": 256, "N": 256, "K": 256},
    "conv_channels_last": {"N": 2},
    "conv_channels_first": {"N": 2},
}
# A workload, the other spelling of its op, and how many times as long the slower may take.
_SPELLINGS = [
    ("attention_online", "attention", 3),
    ("softmax_picked_in_the_loop", "softmax", 2),
    ("conv_channels_first", "conv_channels_last", 2),
]
_SHORT_ROWS = (48, 64, 100, 128, 256, 500, 1000)
_LONG_ATTENTION = {"B": 1, "H": 8, "T": 4096, "D": 64}


def _basic(how: str, peers: Sequence[str]) -> list[Measure]:
    """RMS norm is timed with the others, but has no target."""
    return [
        Measure(
            name, None if name == "rms_norm" else at_least(0.8), measures.speed_up, [how, peers]
        )
        for name in BASIC
        if how == "forward" or RECIPES[name].inputs
    ]


def _obvious(how: str, target: Target | None) -> list[Measure]:
    return [Measure(name, target, measures.speed_up, [how, DERIVE_GRADIENTS]) for name in OBVIOUS]


def _growth(name: str, size: str) -> list[Measure]:
    base = _GROWTH_BASES.get(name, {})
    return [
        Measure(name, at_most(1.3), measures.growth, [how, size, base], f", {size}{detail}")
        for how, detail in _BOTH_WAYS.items()
    ]


def _short_rows(length: int) -> Measure:
    arguments = ["with_gradients", ["torch"], {"R": 2**20 // length, "C": length}]
    return Measure("softmax", at_least(1), measures.speed_up, arguments, f", rows of {length}")


SECTIONS = {
    "edit": Section(
        "New source to output and derived gradient, in ms; ratio: jax.jit's time over ours",
        (OURS, "jax"),
        [
            Measure(name, at_least(3), measures.speed_up, ["edited", ["jax"], {"R": 256, "C": 256}])
            for name in ("gelu", "blur")
        ],
    ),
    "first-call": Section(
        "A new shape to output and derived gradients, in ms; ratio: jax.jit's time over ours",
        (OURS, "jax"),
        [
            Measure(name, None, measures.first_call)
            for name in ("softmax", "batch_norm", "attention", "conv_channels_last")
        ],
    ),
    "forward": Section(
        "Forward, in ms; ratio: the fastest peer's time over ours",
        (OURS, *PEERS),
        _basic("forward", PEERS),
        mean_target=at_least(1.3),
    ),
    "gradient": Section(
        "Forward and derived gradients, in ms; ratio: the fastest peer's time over ours",
        (OURS, *DERIVE_GRADIENTS),
        _basic("with_gradients", DERIVE_GRADIENTS),
        mean_target=at_least(2),
    ),
    "obvious-forward": Section(
        "Ops as people write them, forward, in ms; ratio: the faster peer's time over ours",
        (OURS, *DERIVE_GRADIENTS),
        _obvious("forward", None),
    ),
    "obvious": Section(
        "Ops as people write them, with gradients, in ms; ratio: the faster peer's time over ours",
        (OURS, *DERIVE_GRADIENTS),
        _obvious("with_gradients", at_least(0.4)),
        mean_target=at_least(1),
    ),
    "scatter": Section(
        "A million points onto 1024 x 1024, in ms; ratio: PyTorch's index_add's time over ours",
        (OURS, "torch"),
        [
            Measure(name, target, measures.speed_up, [how, ["torch"]], _BOTH_WAYS[how])
            for name in SCATTERS
            for how, target in (("forward", None), ("with_gradients", at_least(1)))
        ],
    ),
    "hessian": Section(
        "A Hessian-vector product, in ms; ratio: its time over that of the output and gradients",
        (hessians.GRADIENT, hessians.PRODUCT),
        [
            Measure(name, target, hessians.over_gradient, [moves_dy], ", dy moves" * moves_dy)
            for name, recipe in RECIPES.items()
            # What moves dy would add to the gradient's time too, so that row has no target.
            for moves_dy, target in ((False, at_most(4)), (True, None))
            if recipe.inputs
        ],
    ),
    "lengths": Section(
        "With gradients, in ms; ratio: a call with an unseen length over a repeated one",
        ("unseen", "repeated"),
        [
            *(Measure(name, at_most(1.5), lengths.unseen) for name in lengths.CHANGING),
            Measure(lengths.STEP, at_most(1.5), lengths.cycling, detail=", 140 lengths in turn"),
        ],
    ),
    "run-time-sizes": Section(
        "With gradients, in ms; ratio: code that takes a size at run time over exact code",
        ("run time", "exact", "no class"),
        [Measure(name, at_most(1.3), lengths.at_run_time) for name in lengths.CHANGING],
    ),
    "rows": Section(
        "Rows ten times as long, in ms; ratio: the time over what the operations predict",
        ("base", "tenfold", "predicted"),
        [*_growth("softmax", "C"), *_growth("layer_norm", "C")],
    ),
    "growth": Section(
        "One size ten times as large, in ms; ratio: the time over what the operations predict",
        ("base", "tenfold", "predicted"),
        [each for name in OBVIOUS for size in RECIPES[name].sizes for each in _growth(name, size)],
    ),
    "spellings": Section(
        "Two spellings of one op, in ms; ratio: the slower over the faster",
        ("this", "other"),
        [
            Measure(name, at_most(bound), measures.spelling, [how, other], detail)
            for name, other, bound in _SPELLINGS
            for how, detail in _BOTH_WAYS.items()
        ],
    ),
    "short-rows": Section(
        "With gradients, on a million elements, in ms; ratio: PyTorch's time over ours",
        (OURS, "torch"),
        [_short_rows(length) for length in _SHORT_ROWS],
    ),
    "memory": Section(
        "Peak memory beyond inputs, outputs and gradients, in MB; ratio: extra over allowed",
        ("extra", "allowed"),
        [
            Measure(name, at_most(1), measures.memory, [lambda inputs: max(2 * inputs, 64e6)])
            for name in BASIC
        ],
        per_unit=1e-6,
    ),
    "attention-memory": Section(
        "Extra memory with gradients at 8 heads, T = 4096, D = 64, in MB; ratio: over allowed",
        ("extra", "allowed"),
        [
            Measure(name, at_most(1), measures.memory, [lambda _: 128e6, _LONG_ATTENTION])
            for name in ("attention", "attention_online")
        ],
        per_unit=1e-6,
    ),
    "call": Section(
        "A compiled kernel on four elements, in microseconds; ratio: ours over PyTorch's add",
        (OURS, "torch"),
        [Measure("square_and_add", at_most(8), measures.call)],
        per_unit=1e6,
    ),
    "fusion": Section(
        "pg.function on GELU written with ops, in ms; ratio: jax.jit's time over ours",
        (OURS, "jax"),
        [
            Measure("gelu", at_least(1), measures.fusion, [how], detail)
            for how, detail in _BOTH_WAYS.items()
        ]
        + [
            Measure("gelu", at_most(1), measures.fused_passes, [way], f", kernels or ops {way}")
            for way in ("forward", "backward")
        ],
    ),
    "matmul": Section(
        "The textbook kernel, forward, in ms; ratio: ours over NumPy's BLAS",
        (OURS, "numpy"),
        [Measure("matmul", at_most(1.5), measures.slowdown, ["forward", ["numpy"]])],
    ),
    "import": Section(
        "In a new process, in ms; ratio: ours over NumPy's",
        (OURS, "numpy"),
        [Measure("import", at_most(2), measures.importing)],
    ),
}
