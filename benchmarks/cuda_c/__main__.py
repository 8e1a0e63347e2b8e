"""Prints each ratio beside its target, and exits with 1 if any is missed."""

import os
import statistics
import sys

import playground as pg
from benchmarks.cuda_c.workloads import WORKLOADS, matmul
from benchmarks.kernels import timing

ROUNDS, NEW_SOURCES = 5, 5
SKIPPED = "SKIPPED: the comparisons with PoCL need {}"


def pocl_queue():
    os.environ.update(POCL_KERNEL_CACHE="0", PYOPENCL_NO_CACHE="1")  # of earlier processes' builds
    try:
        import pyopencl as cl
    except ImportError:
        return print(SKIPPED.format("pyopencl, which the extra 'bench' installs"))
    try:
        platforms = [each for each in cl.get_platforms() if "Portable" in each.name]
    except cl.Error:  # no OpenCL at all
        platforms = []
    if not platforms:
        return print(SKIPPED.format("PoCL itself, such as Debian's pocl-opencl-icd"))
    print(platforms[0].version)
    return cl.CommandQueue(cl.Context(platforms[0].get_devices(cl.device_type.CPU)))


def row(name: str, slower: float, quicker: float, bound: str, target: float) -> bool:
    ratio = slower / quicker
    is_met = ratio >= target if bound == ">=" else ratio <= target
    figures = f"{1e3 * slower:10.1f}{1e3 * quicker:10.1f}{ratio:8.1f}"
    print(f"  {name:26}{figures}   {bound} {target:g}  {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def heading(title: str, first: str, second: str) -> None:
    print(f"\n{title:28}{first:>10}{second:>10}{'ratio':>8}   target")


def speed(queue):
    heading("A run, ms", "PoCL", "ours")
    for name, each in WORKLOADS.items():
        runs = {"PoCL": each.on_pocl(queue), "playground": each.raw(checks=False)}
        timing.require_agreement(runs)
        yield row(name, *timing.medians(runs, ROUNDS).values(), ">=", 2)


def hazard_checks():
    heading("Hazard checks, ms", "with", "without")
    for name, each in WORKLOADS.items():
        runs = {"with": each.raw(checks=True), "without": each.raw(checks=False)}
        timing.require_agreement(runs)
        yield row(name, *timing.medians(runs, ROUNDS).values(), "<=", 20)


def gradients():
    heading("Derived gradients, ms", "gradient", "forward")
    for name, each in WORKLOADS.items():
        with pg.hazard_checks(False):
            forward, gradient = each.forward_and_gradient()
            timing.require_agreement({"raw": each.raw(checks=False), "op": forward})
            timing.require_agreement({"ops": each.gradient_in_ops, "derived": gradient})
            times = timing.medians({"gradient": gradient, "forward": forward}, ROUNDS)
        yield row(name, *times.values(), "<=", 5)


def new_source(queue):
    """Ours gives the gradient too, and checks both for hazards. Neither's first is counted."""
    heading("New source to result, ms", "PoCL", "ours")
    times = []
    for number in range(1 + NEW_SOURCES):
        each, results = matmul(128, scale=1.5 + number), []

        def theirs(each=each, results=results):
            results.append(each.on_pocl(queue))
            results[-1]()

        def ours(each=each, results=results):
            forward, gradient = each.forward_and_gradient()
            results.append(forward)
            gradient()

        times.append([timing.seconds(run, 1) for run in (theirs, ours)])
        timing.require_agreement(dict(zip(("PoCL", "playground"), results, strict=True)))
    yield row("Tiled matmul, 128²", *map(statistics.median, zip(*times[1:], strict=True)), ">=", 3)


def main() -> int:
    timing.keep_freed_memory()
    queue = pocl_queue()
    sections = [hazard_checks(), gradients()]
    if queue:
        sections = [speed(queue), *sections, new_source(queue)]
    verdicts = [each for section in sections for each in section]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
