"""What a CUDA kernel's warps do, line by line, and its table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

from playground.compiler.errors import Source
from playground.compiler.ir.grid import WARP_SIZE

_SOURCE_WIDTH = 64
_HEADINGS = (
    ("", "line"),
    ("active", "lanes"),
    ("global", "requests"),
    ("sectors/", "request"),
    ("global", "bytes"),
    ("shared", "requests"),
    ("bank", "conflicts"),
    ("shared", "bytes"),
    ("float", "operations"),
)


@dataclass(frozen=True)
class Counts:
    """Totals over a launch. A request is one load, store or atomic of one warp."""

    global_requests: int = 0
    sectors: int = 0  # of 32 bytes, that those requests touch
    global_bytes: int = 0  # that the lanes ask for
    shared_requests: int = 0
    bank_conflicts: int = 0  # passes over shared memory beyond the fewest
    shared_bytes: int = 0
    operations: int = 0  # on floats, by all lanes
    active_lanes: float = 0.0  # their share, from 0 to 1
    _warps: float = field(default=0.0, compare=False, repr=False)  # that the share is of

    @property
    def sectors_per_request(self) -> float:
        return self.sectors / self.global_requests if self.global_requests else 0.0

    def _cells(self) -> list[str]:
        def whole(count: int, is_shown: object) -> str:
            return f"{count:,}" if is_shown else ""

        return [
            f"{self.active_lanes:.0%}",
            whole(self.global_requests, self.global_requests),
            f"{self.sectors_per_request:.1f}" if self.global_requests else "",
            whole(self.global_bytes, self.global_requests),
            whole(self.shared_requests, self.shared_requests),
            whole(self.bank_conflicts, self.shared_requests),
            whole(self.shared_bytes, self.shared_requests),
            whole(self.operations, self.operations),
        ]


def counts_from(tally: Mapping[str, float], scale: float) -> Counts:
    """The tally has the fields of `Counts`, but "warps" and "lanes" in place of their ratio."""
    sums = {name: round(n * scale) for name, n in tally.items() if name not in ("warps", "lanes")}
    share = tally["lanes"] / (WARP_SIZE * tally["warps"]) if tally.get("warps") else 0.0
    return Counts(**sums, active_lanes=share, _warps=tally.get("warps", 0) * scale)


def added_up(several: Sequence[Counts]) -> Counts:
    """Of several launches."""
    names = (each.name for each in fields(Counts) if each.type is int)
    tally: dict[str, float] = {name: sum(getattr(x, name) for x in several) for name in names}
    tally["warps"] = sum(each._warps for each in several)
    tally["lanes"] = sum(WARP_SIZE * each._warps * each.active_lanes for each in several)
    return counts_from(tally, 1)


@dataclass(frozen=True, repr=False)
class Profile:
    """Counts, not times, for the source as it is written."""

    name: str
    total: Counts
    blocks: int
    sampled_blocks: int  # that ran; the counts are scaled up from them to all
    _by_place: dict[tuple[Source, int], Counts] = field(compare=False)
    _source: Source = field(compare=False)
    _logged_all: bool = True

    @property
    def lines(self) -> dict[int, Counts]:
        """Of the kernel's own text. Those of included files are in the total and the table."""
        return {line: each for (text, line), each in self._by_place.items() if text == self._source}

    def __repr__(self) -> str:
        rows = [([*row], "") for row in zip(*_HEADINGS, strict=True)]
        for (source, line), counts in self._by_place.items():
            if counts != Counts(active_lanes=counts.active_lanes):
                place = str(line) if source == self._source else f"{source.label}:{line}"
                rows.append(([place, *counts._cells()], _shortened(source, line)))
        rows.append((["all", *self.total._cells()], ""))
        columns = list(zip(*(cells for cells, _ in rows), strict=True))
        widths = {at: max(map(len, each)) for at, each in enumerate(columns) if any(each[2:])}
        table = [
            "  ".join([*(cells[at].rjust(width) for at, width in widths.items()), text]).rstrip()
            for cells, text in rows
        ]
        return "\n".join([self._title(), *table])

    def _title(self) -> str:
        title = f"Counts for {self.name}"
        if self.sampled_blocks < self.blocks:
            title += f", scaled up from {self.sampled_blocks:,} of its {self.blocks:,} blocks"
        if not self._logged_all:
            title += "; sectors and conflicts are scaled up from each access's first requests"
        return title


def _shortened(source: Source, line: int) -> str:
    text = source.text.split("\n")[line - 1].strip()
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."
