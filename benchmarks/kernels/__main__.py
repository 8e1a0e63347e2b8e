"""Times kernels beside jax.jit, Numba, PyTorch and NumPy. Fails if a target is missed."""

# ruff: noqa: E402
import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

# A cap on threads inherited from the shell would handicap a peer, and so would BLAS routines chosen
# for another processor. These are read when the library loads.
for _library in ("OPENBLAS", "MKL", "OMP", "NUMBA"):
    os.environ.pop(f"{_library}_NUM_THREADS", None)
for _variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_variable, None)

from tqdm import tqdm

from benchmarks.kernels import timing
from benchmarks.kernels.lengths import STEP
from benchmarks.kernels.libraries import PEERS
from benchmarks.kernels.measures import Settings
from benchmarks.kernels.results import Row, line
from benchmarks.kernels.sections import SECTIONS, Measure
from benchmarks.kernels.workloads import RECIPES
from playground.compiler.runtime.cpu.pool import thread_count


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    add = parser.add_argument
    add("-s", "--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("-w", "--workloads", nargs="+", choices=[*RECIPES, STEP])
    add("-p", "--peers", nargs="*", choices=PEERS, default=PEERS, help="give none for only ours")
    add("--rounds", type=int, default=7, help="how many turns each library gets (default: 7)")
    add("--shrink", type=int, default=1, help="divide every size by this, to try things out")
    add("--time-limit", type=float, default=3, help="seconds for one of our kernels (default: 3)")
    add("--default-malloc", action="store_true", help="let glibc give freed arrays back")
    add("--plot", type=Path, help="draw the times beside the peers' into this file")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.shrink) < 1:
        parser.error("--rounds and --shrink must be at least 1")
    if not arguments.time_limit > 0:
        parser.error("--time-limit must be positive")
    return arguments


def main() -> int:
    arguments = _arguments()
    if not arguments.default_malloc:
        timing.keep_freed_memory()
    settings = Settings(arguments.peers, arguments.rounds, arguments.shrink, arguments.time_limit)
    plan: dict[str, list[Measure]] = {}
    for name in dict.fromkeys(arguments.sections):
        for measure in SECTIONS[name].measures:
            if not arguments.workloads or measure.workload in arguments.workloads:
                plan.setdefault(name, []).append(measure)
    if not plan:
        sys.exit("none of those sections has any of those workloads")
    if arguments.plot:
        from benchmarks.kernels import plot  # matplotlib is slow to import

        if not plot.PANELS.keys() & plan.keys():
            sys.exit(f"--plot needs a workload of one of these sections: {', '.join(plot.PANELS)}")
    versions = ", ".join(f"{name} {version(name)}" for name in ("llvmlite", *settings.peers))
    print(f"{platform.machine()}, {thread_count()} threads, {versions}; medians, float32")

    results: dict[str, list[Row]] = {}
    with tqdm(total=sum(map(len, plan.values())), leave=False, disable=None) as progress:
        for name, chosen in plan.items():
            section, rows = SECTIONS[name], results.setdefault(name, [])
            columns = list(section.columns)
            progress.write(f"\n{name}: {section.title}\n{line('', [*columns, 'ratio', 'target'])}")
            for measure in chosen:
                progress.set_description(f"{name}, {measure.label}")
                rows.append(measure.row(settings))
                progress.write(rows[-1].line(columns, section.per_unit))
                sys.stdout.flush()
                progress.update()
            for row in section.mean(rows):
                rows.append(row)
                progress.write(row.line(columns, section.per_unit))

    if arguments.plot:
        plot.save(results, arguments.plot)
    missed = [f"{name} ({row.label})" for name in results for row in results[name] if row.missed]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nNo target that was measured is missed")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
