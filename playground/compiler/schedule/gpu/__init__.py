"""Chooses each stage's schedule on a GPU."""

from playground.compiler.ir.program import Launch
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.values import Fold
from playground.compiler.options import Options, Target
from playground.compiler.passes.from_graph import as_module
from playground.compiler.schedule.scans import Scan, scanned


def launches(
    stage: Stage, setting: Setting, target: Target, options: Options, *, is_derived: bool
) -> list[Launch]:
    if scan := Scan.of(stage):
        return [setting.launch(scanned(stage, scan, setting), stage.name, "scan")]
    kind = "reduce" if isinstance(stage.value.op, Fold) else "map"
    return [setting.launch(as_module(stage, setting), stage.name, kind)]
