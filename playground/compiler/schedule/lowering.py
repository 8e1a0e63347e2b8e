"""Gives each stage its schedule, and collects the launches."""

from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis import nests
from playground.compiler.analysis.cost import module_work
from playground.compiler.analysis.sizes import extent, most_volume, volume, work_in_sizes
from playground.compiler.ir.program import Launch
from playground.compiler.ir.stages import Setting, Stage, Step
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.values import is_loop
from playground.compiler.options import Options, Target
from playground.compiler.passes.from_graph import as_module
from playground.compiler.schedule import gpu
from playground.compiler.schedule.checkpoints import from_checkpoints
from playground.compiler.schedule.partial_reductions import in_two_rounds
from playground.compiler.schedule.scans import Scan, scanned
from playground.compiler.schedule.scatters import scattered
from playground.compiler.schedule.tiling import Tiling
from playground.compiler.schedule.unguarding import unguarded_first


class Scheduler:
    def __init__(self, setting: Setting, target: Target, options: Options) -> None:
        self.setting, self.target, self.options = setting, target, options
        self.launches: list[Launch] = []

    def add(self, step: Step) -> None:
        if isinstance(step, Launch):
            self.launches.append(step)
            return
        for each in in_two_rounds(step, self.setting, self.target, self.options):
            self._add(each)

    def _add(self, stage: Stage) -> None:
        if self.target.block:
            self.launches += gpu.launches(
                stage, self.setting, self.target, self.options, is_derived=stage.is_derived
            )
            return
        setting, kind = self.setting, "reduce" if is_loop(stage.value) else "map"
        own_work = None
        if (scan := Scan.of(stage)) and self.target.only_gathers:
            levels = from_checkpoints(stage, scan, setting, self.options.trips_between_checkpoints)
            self.launches += [setting.launch(as_module(s, setting), s.name, "scan") for s in levels]
            return
        if scan:
            module, kind = scanned(stage, scan, setting), "scan"
        elif scatter := self.scatter(stage):
            module, kind = scattered(stage, scatter, setting), "scatter"
        elif tiling := self.tiling(stage):
            (packs, module), kind = tiling.lowered(setting), "tiled reduce"
            own_work = volume(stage.axes) * work_in_sizes(stage.value)  # without the rerun for NaNs
            self.launches += [
                setting.launch(as_module(each, setting), each.name, "pack") for each in packs
            ]
        else:
            module = as_module(stage, setting)
            if (quick := unguarded_first(stage.value)) is not stage.value:
                own_work = int(module_work(module, setting.longest_axis))  # without the rerun
                module = as_module(replace(stage, value=quick), setting)
        self.launches.append(replace(setting.launch(module, stage.name, kind), work=own_work))

    def scatter(self, stage: Stage) -> nests.Scatter | None:
        found = nests.as_scatter(stage.value) if self.target.has_few_threads else None
        return (
            found if found and most_volume(found.nest.counters) <= limits.TENSOR_ELEMENTS else None
        )

    def tiling(self, stage: Stage) -> Tiling | None:
        if not (self.target.tile and (found := nests.as_contraction(stage.value))):
            return None
        if not nests.is_worth_tiling(stage.value, self.options):
            return None
        if (
            found.nest.limits
            and max(most(extent(each)) for each in found.nest.counters) > self.setting.longest_axis
        ):
            return None  # a tile makes every trip that any element could
        tiling = Tiling(stage, found, self.target.tile, self.target.wide_tile)
        return tiling if tiling.suits(self.options.largest_stage) else None
