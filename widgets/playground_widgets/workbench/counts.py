"""What the editor shows of a CUDA kernel's counts: a column beside the lines for each kind."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from playground_widgets._library import cuda

_SECTOR = 32  # bytes
_FEW_SECTORS = 5  # that 32 consecutive floats touch, if they do not start at one
_WASTE = 1.5


class _Column(NamedTuple):
    label: str
    hint: str
    value: Callable[[cuda.Counts], float | None]  # None where it does not apply
    text: Callable[[float], str]
    is_high: Callable[[cuda.Counts], bool] = lambda _: False


def _short(count: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{letter}"
    return f"{count:.0f}"


def _is_scattered(counts: cuda.Counts) -> bool:
    is_wasteful = _SECTOR * counts.sectors > _WASTE * counts.global_bytes
    return is_wasteful and counts.sectors_per_request > _FEW_SECTORS


_COLUMNS = (
    _Column(
        "Sectors",
        "The 32-byte sectors that a warp's global request touches: 4 for consecutive floats",
        lambda each: each.sectors_per_request if each.global_requests else None,
        "{:.1f}".format,
        _is_scattered,
    ),
    _Column(
        "Conflicts",
        "Extra passes over shared memory, where lanes want different words of one bank",
        lambda each: each.bank_conflicts if each.shared_requests else None,
        _short,
        lambda each: each.bank_conflicts > 0,
    ),
    _Column(
        "Lanes",
        "The share of a warp's 32 lanes that run the line",
        lambda each: each.active_lanes,
        "{:.0%}".format,
    ),
    _Column(
        "Bytes",
        "What the lanes ask for in global memory",
        lambda each: each.global_bytes or None,
        _short,
    ),
    _Column("Operations", "Arithmetic on floats", lambda each: each.operations or None, _short),
)


def counts(profiles: Sequence[cuda.Profile], *, has_batch: bool) -> dict[str, Any]:
    """The `Counts` of the front end's protocol."""
    parts = defaultdict(list)
    for profile in profiles:
        for line, each in profile.lines.items():
            parts[line].append(each)
    lines = {line: cuda.added_up(parts[line]) for line in sorted(parts)}
    lines = {line: each for line, each in lines.items() if _does_work(each)}
    total = cuda.added_up([each.total for each in profiles])
    notes = [
        f"of {len(profiles)} launches" * (len(profiles) > 1),
        "of one item" * has_batch,
        "from a sample" * any(each.sampled_blocks < each.blocks for each in profiles),
    ]
    return {
        "columns": [_column(each, lines, total) for each in _COLUMNS],
        "details": [(line, _details(each)) for line, each in lines.items()],
        "note": " ".join(filter(None, ["GPU counts", *notes])),
    }


def _does_work(counts: cuda.Counts) -> bool:
    return bool(counts.global_requests or counts.shared_requests or counts.operations)


def _column(column: _Column, lines: dict[int, cuda.Counts], total: cuda.Counts) -> dict[str, Any]:
    values = {line: x for line, each in lines.items() if (x := column.value(each)) is not None}
    most = max(values.values(), default=0) or 1
    cells = [
        {
            "line": line,
            "text": column.text(value),
            "share": value / most,
            "isHigh": column.is_high(lines[line]),
        }
        for line, value in values.items()
    ]
    whole = column.text(column.value(total) or 0)
    return {"label": column.label, "hint": column.hint, "total": whole, "cells": cells}


def _details(counts: cuda.Counts) -> str:
    in_global = (
        f"Global memory: {counts.global_requests:,} requests of {counts.sectors_per_request:.1f} "
        f"sectors each, for {counts.global_bytes:,} bytes"
    )
    in_shared = (
        f"Shared memory: {counts.shared_requests:,} requests with {counts.bank_conflicts:,} bank "
        f"conflicts, for {counts.shared_bytes:,} bytes"
    )
    rows = [
        in_global * bool(counts.global_requests),
        in_shared * bool(counts.shared_requests),
        f"{counts.operations:,} operations on floats" * bool(counts.operations),
        f"{counts.active_lanes:.0%} of the lanes are active",
    ]
    return "\n".join(filter(None, rows))
