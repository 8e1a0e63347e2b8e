"""Runs a grid kernel with counters, on as many of its blocks as is quick, and adds them up."""

import math
from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from playground.compiler import limits, stopping
from playground.compiler.analysis import warp_requests
from playground.compiler.analysis.line_counts import Profile, counts_from
from playground.compiler.errors import Source, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel
from playground.compiler.ir.types import DOUBLE, FLOAT
from playground.compiler.passes import counters
from playground.compiler.passes.bystanders import blocks_depend
from playground.compiler.passes.counters import Region
from playground.compiler.passes.instrumenting import changed_arrays
from playground.compiler.runtime.cpu.grid import GridExecutable

_Tally: TypeAlias = defaultdict[str, float]

_FIRST_BLOCKS = 2  # which tell how much work a block is
_MOST_REQUESTS = 2**18  # of a sample
_REGIONS_IN_A_REQUEST = 16  # that take as long to count as a request does
# They move or relabel a value, or a GPU has them for free.
_NO_OPERATIONS = frozenset(
    ("unary -", "abs", "float", "double", "roundToHalf", "roundToBfloat16", "stopGradient")
)


class GridProfiler:
    def __init__(self, kernel: GridKernel, dtype: np.dtype[Any]) -> None:
        self._kernel = kernel
        with limits.deep_stack(kernel.module.span):
            self._counting = counters.with_counters(kernel)
        self._executable = GridExecutable(self._counting.kernel, dtype)

    def profile(self, geometry: Geometry, arguments: Arguments) -> Profile:
        """The arrays stay as they are."""
        blocks = math.prod(geometry.grid)
        sampled = blocks if blocks_depend(self._kernel) else min(blocks, _FIRST_BLOCKS)
        counts, log = self._run(geometry, arguments, sampled)
        work = sum(
            runs * (len(region.requests) + 1 / _REGIONS_IN_A_REQUEST)
            for region, (runs, _) in zip(self._counting.regions, counts.tolist(), strict=True)
        )
        if (affordable := min(blocks, int(sampled * _MOST_REQUESTS / max(work, 1)))) > sampled:
            sampled = affordable
            counts, log = self._run(geometry, arguments, sampled)
        return self._added_up(counts, log, blocks, sampled)

    def _run(
        self, geometry: Geometry, arguments: Arguments, sampled: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        # At random, since a stride could keep to one edge of the grid.
        is_sampled = np.zeros(math.prod(geometry.grid), np.uint8)
        is_sampled[np.random.default_rng(0).choice(is_sampled.size, sampled, replace=False)] = 1
        counts = np.zeros((len(self._counting.regions), 2), np.int64)
        log = np.zeros(self._counting.log_shape, np.int32)
        copies = {
            name: each.copy() for name, each in changed_arrays(self._kernel, arguments).items()
        }
        tables: Arguments = {
            counters.IS_SAMPLED: is_sampled,
            counters.COUNTS: counts,
            counters.LOG: log,
        }
        self._executable.run(geometry, {**arguments, **copies, **tables}, in_order=True)
        return counts, log

    def _added_up(
        self, counts: NDArray[Any], log: NDArray[Any], blocks: int, sampled: int
    ) -> Profile:
        by_place: dict[tuple[Source, int], list[_Tally]] = defaultdict(list)
        logged_all = True
        for region, (runs, lanes) in zip(self._counting.regions, counts.tolist(), strict=True):
            stopping.raise_if_cancelled()
            for place, tally in _tallies(region, runs, lanes, log).items() if runs else ():
                by_place[place].append(tally)
            logged_all &= runs <= log.shape[1] or not region.requests
        scale, source = blocks / max(sampled, 1), self._kernel.module.span.source
        places = sorted(by_place, key=lambda place: (place[0] != source, place[0].label, place[1]))
        lines = {place: counts_from(_sum(by_place[place]), scale) for place in places}
        total = counts_from(_sum([each for line in by_place.values() for each in line]), scale)
        return Profile(self._kernel.name, total, blocks, sampled, lines, source, logged_all)


def _tallies(
    region: Region, runs: int, lanes: int, log: NDArray[Any]
) -> dict[tuple[Source, int], _Tally]:
    found: dict[tuple[Source, int], _Tally] = {}

    def tally_at(span: Span) -> _Tally:
        return found.setdefault(
            (span.source, span.line), defaultdict(float, warps=runs, lanes=lanes)
        )

    for statement in region.statements:
        parts = walk.subexpressions(*walk.own_expressions(statement))
        tally_at(statement.span)["operations"] += lanes * sum(map(_operations, parts))
    for place, address in region.requests.items():
        tally, space = tally_at(address.span), address.memory.space
        size = min(address.width * address.format.size, counters.WIDEST_ACCESS)
        rows = log[place, :runs]
        offsets = (rows - 1) * np.int64(address.format.size)
        tally[f"{space}_requests"] += runs
        tally[f"{space}_bytes"] += lanes * size
        if space == "global":
            tally["sectors"] += warp_requests.sectors(offsets) * runs / len(rows)
        else:
            tally["bank_conflicts"] += (
                warp_requests.bank_conflicts(offsets, size) * runs / len(rows)
            )
    return found


def _operations(part: tree.Expression) -> int:
    if part.type not in (FLOAT, DOUBLE):
        return 0
    if not isinstance(part, tree.Apply) or part.operands[0].type != part.type:
        return isinstance(part, tree.Atomic) and part.operation == "add"
    if part.primitive in _NO_OPERATIONS or all(type(e) is tree.Constant for e in part.operands):
        return 0
    return 2 if part.primitive == "fma" else 1


def _sum(tallies: list[_Tally]) -> _Tally:
    """The lanes are those of the parts that access memory or work on floats, if any do."""
    working = [
        e for e in tallies if any(n for name, n in e.items() if name not in ("warps", "lanes"))
    ]
    total: _Tally = defaultdict(float)
    for each in working or tallies:
        for name, count in each.items():
            total[name] += count
    return total
