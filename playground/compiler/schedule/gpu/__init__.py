"""Chooses each stage's schedule on a GPU. What has none here takes a thread for each element."""

from dataclasses import dataclass, replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import most_volume, volume, work_in_sizes
from playground.compiler.ir import tree, values
from playground.compiler.ir.program import Launch
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.values import SELECT, Axis, Fold, Value
from playground.compiler.options import Options, Target
from playground.compiler.passes.from_graph import as_module
from playground.compiler.schedule.gpu.blocks import WARP
from playground.compiler.schedule.gpu.reductions import Reduction, reduced, rising, scanned_by_parts
from playground.compiler.schedule.gpu.scatters import Sort
from playground.compiler.schedule.gpu.tiles import Tiles
from playground.compiler.schedule.scans import Scan, scanned


def launches(
    stage: Stage, setting: Setting, target: Target, options: Options, *, is_derived: bool
) -> list[Launch]:
    assert target.block
    return _Chooser(setting, target.block, target.tile, options, is_derived).launches(stage)


@dataclass(frozen=True)
class _Chooser:
    setting: Setting
    threads: int
    tile: tuple[int, int] | None
    options: Options
    is_derived: bool

    def launches(self, stage: Stage) -> list[Launch]:
        earlier, stage = self._without_inner_reductions(stage)
        own = self._scan(stage) or self._scatter(stage) or self._tiles(stage) or self._rest(stage)
        return earlier + own

    def _without_inner_reductions(self, stage: Stage) -> tuple[list[Launch], Stage]:
        """A reduction that a block can share becomes a stage, if it is sure to be run."""
        certain = set(values.nodes(stage.value, stop_at=lambda each: each.op == SELECT))
        certain |= {e for e in values.nodes(stage.value) if isinstance(e.op, Fold) and e.op.is_sure}
        certain.remove(stage.value)
        found: list[Launch] = []

        def stored(value: Value) -> Value | None:
            axes = tuple(each for each in stage.axes if each in value.free)
            if value in certain and value.free == set(axes) and self._reduction(value, axes):
                found.extend(self.launches(own := self.setting.stage(value.label, axes, value)))
                return own.load(axes, value.span)
            return None

        return found, replace(stage, value=values.rewritten(stage.value, stored))

    def _reduction(self, value: Value, axes: tuple[Axis, ...]) -> Reduction | None:
        return Reduction.of(value, axes, self.setting, self.threads, self.is_derived)

    def _scan(self, stage: Stage) -> list[Launch]:
        if not (scan := Scan.of(stage)):
            return []
        if reduction := self._reduction(whole := rising(scan.loop), scan.others):
            module = scanned_by_parts(stage, scan, reduction, self.setting)
            return self._one(
                stage, module, "block scan", 2 * volume(scan.others) * work_in_sizes(whole)
            )
        return self._one(stage, scanned(stage, scan, self.setting), "scan")

    def _scatter(self, stage: Stage) -> list[Launch]:
        if not (scatter := nests.as_scatter(stage.value)):
            return []
        sort, terms = Sort(stage, scatter, self.setting), most_volume(scatter.nest.counters)
        is_small = min(most(sort.keys), terms) < min(WARP, self.threads)
        if is_small or not sort.suits(self.options.largest_stage):
            return []
        counts = sort.counts()
        starts = sort.starts(*counts.writes)
        order = sort.order(starts.name)
        own = volume(stage.axes) * (1 + work_in_sizes(stage.value) // sort.keys)
        sums = self._one(stage, sort.sums(starts.name, *order.writes), "scatter", own)
        return [counts, *self._scan(starts), order, *sums]

    def _tiles(self, stage: Stage) -> list[Launch]:
        found = nests.as_contraction(stage.value)
        if not (self.tile and found and nests.is_worth_tiling(stage.value, self.options)):
            return []
        tiles = Tiles(stage, found, self.tile, self.threads, self.is_derived)
        if not tiles.suits(self.setting.longest_axis):
            return []
        own = volume(stage.axes) * work_in_sizes(stage.value)
        return self._one(stage, tiles.module(self.setting), "tiled reduce", own)

    def _rest(self, stage: Stage) -> list[Launch]:
        if reduction := self._reduction(stage.value, stage.axes):
            own = volume(stage.axes) * work_in_sizes(stage.value)
            return self._one(stage, reduced(stage, reduction, self.setting), "block reduce", own)
        kind = "reduce" if values.is_loop(stage.value) else "map"
        return self._one(stage, as_module(stage, self.setting), kind)

    def _one(
        self, stage: Stage, module: tree.Module, kind: str, own_work: int | None = None
    ) -> list[Launch]:
        return [replace(self.setting.launch(module, stage.name, kind), work=own_work)]
