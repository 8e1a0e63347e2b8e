"""The measures and their targets."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from benchmarks.kernels import footprint, libraries, timing, workloads
from benchmarks.kernels.libraries import DERIVE_GRADIENTS, OURS, PEERS, Run
from benchmarks.kernels.results import Row, Target, at_least, at_most
from benchmarks.kernels.workloads import SHAPES, Workload

# RMS norm is timed with these, but has no target.
_SCORED = tuple(name for name in SHAPES if name not in ("rms_norm", "matmul"))
_DIFFERENTIABLE = tuple(name for name in _SCORED if name != "mandelbrot")


@dataclass(frozen=True)
class Settings:
    peers: Sequence[str]
    rounds: int
    shrink: int

    def workload(self, name: str, shape: Sequence[int] | None = None) -> Workload:
        return workloads.make(name, workloads.shrunk(shape or SHAPES[name], self.shrink))

    def runs(self, how: str, workload: Workload, peers: Sequence[str]) -> dict[str, Run]:
        chosen = [OURS, *(name for name in peers if name in self.peers)]
        return {name: getattr(libraries.load(name), how)(workload) for name in chosen}

    def race(self, runs: dict[str, Run], workload: Workload) -> dict[str, float]:
        timing.require_agreement(runs, workload.outliers)
        return timing.medians(runs, self.rounds)


@dataclass(frozen=True)
class Section:
    title: str
    columns: Sequence[str]
    workloads: Sequence[str]
    measure: Callable[[str, Settings], Iterable[Row]]
    per_unit: float = 1e3
    mean_target: Target | None = None

    def mean(self, rows: Sequence[Row]) -> list[Row]:
        """The target holds for all the workloads together, and not for a selection."""
        ratios = [row.ratio for row in rows if row.target and row.ratio]
        if not self.mean_target or len(ratios) < 2:
            return []
        is_whole = len(rows) == len(self.workloads)
        target = self.mean_target if is_whole else None
        return [Row("geometric mean", {}, statistics.geometric_mean(ratios), target)]


def _speed_up(label: str, times: dict[str, float], target: Target | None) -> Row:
    fastest = min((each for name, each in times.items() if name != OURS), default=None)
    return Row(label, times, fastest and fastest / times[OURS], target)


def _slowdown(label: str, times: dict[str, float], target: Target) -> Row:
    speed_up = _speed_up(label, times, None).ratio
    return Row(label, times, speed_up and 1 / speed_up, target)


def _editing(name: str, settings: Settings) -> Iterable[Row]:
    workload = settings.workload(name, (256, 256))
    times = settings.race(settings.runs("edited", workload, ["jax"]), workload)
    yield _speed_up(name, times, at_least(3))


def _against_fastest(how: str, peers: Sequence[str]) -> Callable[[str, Settings], Iterable[Row]]:
    def measure(name: str, settings: Settings) -> Iterable[Row]:
        workload = settings.workload(name)
        times = settings.race(settings.runs(how, workload, peers), workload)
        yield _speed_up(name, times, at_least(1 / 1.25) if name in _SCORED else None)

    return measure


def _long_rows(name: str, settings: Settings) -> Iterable[Row]:
    ours, (rows, columns) = libraries.load(OURS), settings.workload(name).dy.shape
    short, long = (workloads.make(name, (rows, each)) for each in (columns, 10 * columns))
    for label, prepare in [(name, ours.forward), (f"{name}, gradients", ours.with_gradients)]:
        runs = {"short": prepare(short), "long": prepare(long)}
        for run in runs.values():
            run()  # compiles
        times = timing.medians(runs, settings.rounds)
        yield Row(label, times, times["long"] / times["short"], at_most(13))


def _memory(name: str, settings: Settings) -> Iterable[Row]:
    if footprint.STATUS.exists():
        shape = workloads.shrunk(SHAPES[name], settings.shrink)
        allowed = max(2 * sum(each.nbytes for each in settings.workload(name).inputs), 64e6)
        extra = footprint.extra_bytes(name, shape)
        yield Row(name, {"extra": extra, "allowed": allowed}, extra / allowed, at_most(1))


def _call(name: str, settings: Settings) -> Iterable[Row]:
    workload = workloads.make(name, (4,))
    runs = settings.runs("forward", workload, ["torch"])
    timing.require_agreement(runs)
    if "torch" in runs:
        runs["torch"] = libraries.load("torch").add(workload)
    yield _slowdown(name, timing.medians(runs, settings.rounds), at_most(8))


def _fusion(name: str, settings: Settings) -> Iterable[Row]:
    ours, workload = libraries.load(OURS), settings.workload(name)
    for label, how in [(name, "forward"), (f"{name}, gradients", "with_gradients")]:
        runs = settings.runs(how, workload, ["jax"])
        runs[OURS] = getattr(ours, how)(workload, ours.gelu_from_ops)
        runs[OURS]()  # traces, so that it is the fused results that are checked
        yield _speed_up(label, settings.race(runs, workload), at_least(1))
    for direction, count in ours.passes_of_gelu(workload).items():
        yield Row(f"kernels or ops {direction}", {}, count, at_most(1))


def _matmul(name: str, settings: Settings) -> Iterable[Row]:
    workload = settings.workload(name)
    times = settings.race(settings.runs("forward", workload, ["numpy"]), workload)
    yield _slowdown(name, times, at_most(6))


def _import(name: str, settings: Settings) -> Iterable[Row]:
    modules = (OURS, "numpy")
    rounds = [list(map(footprint.import_seconds, modules)) for _ in range(2 * settings.rounds + 1)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    yield _slowdown(name, dict(zip(modules, medians, strict=True)), at_most(2))


SECTIONS = {
    "edit": Section(
        "New source to output and derived gradient, in ms; ratio: jax.jit's time over ours",
        (OURS, "jax"),
        ("gelu", "blur"),
        _editing,
    ),
    "forward": Section(
        "Forward, in ms; ratio: the fastest peer's time over ours",
        (OURS, *PEERS),
        (*_SCORED, "rms_norm"),
        _against_fastest("forward", PEERS),
        mean_target=at_least(1.3),
    ),
    "gradient": Section(
        "Forward and derived gradients, in ms; ratio: the fastest peer's time over ours",
        (OURS, *DERIVE_GRADIENTS),
        (*_DIFFERENTIABLE, "rms_norm"),
        _against_fastest("with_gradients", DERIVE_GRADIENTS),
        mean_target=at_least(2),
    ),
    "rows": Section(
        "Rows ten times as long, in ms; ratio: long over short",
        ("short", "long"),
        ("softmax", "layer_norm"),
        _long_rows,
    ),
    "memory": Section(
        "Peak memory beyond inputs, outputs and gradients, in MB; ratio: extra over allowed",
        ("extra", "allowed"),
        (*_SCORED, "rms_norm"),
        _memory,
        per_unit=1e-6,
    ),
    "call": Section(
        "A compiled kernel on four elements, in microseconds; ratio: ours over PyTorch's add",
        (OURS, "torch"),
        ("square_and_add",),
        _call,
        per_unit=1e6,
    ),
    "fusion": Section(
        "pg.function on GELU written with ops, in ms; ratio: jax.jit's time over ours",
        (OURS, "jax"),
        ("gelu",),
        _fusion,
    ),
    "matmul": Section(
        "The textbook kernel, in ms; ratio: ours over NumPy's BLAS",
        (OURS, "numpy"),
        ("matmul",),
        _matmul,
    ),
    "import": Section(
        "In a new process, in ms; ratio: ours over NumPy's", (OURS, "numpy"), ("import",), _import
    ),
}
