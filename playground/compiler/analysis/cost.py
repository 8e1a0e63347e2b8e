"""About how long launches take, in operations."""

import math

from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.program import Launch, Program

_LEAST_HOT_WORK = 2**16
_TILED_SPEED = 4  # times that of the same operations on what comes from memory


def launch_work(launch: Launch) -> float:
    """For one item. A loop with no known end is taken to run along the longest axis."""
    if launch.work is not None:
        return launch.work
    return module_work(launch.module, longest_axis(launch.module.interface))


def longest_axis(interface: Interface) -> int:
    return max([1, *interface.output_shape, *(n for each in interface.inputs for n in each.shape)])


def module_work(module: tree.Module, unknown_trips: float) -> float:
    shape, ranges = (
        module.interface.output_shape,
        Ranges(module, whole_output(module), unknown_trips),
    )
    module = ranges.module()
    row_work = ranges.work(module.prologue + module.epilogue)
    return math.prod(shape) * ranges.work(module.main) + math.prod(shape[:-1]) * row_work


def is_hot(launch: Launch) -> bool:
    """Whether it takes long enough for its code's quality to matter."""
    return launch_work(launch) >= _LEAST_HOT_WORK


def total_work(program: Program) -> float:
    return sum(
        launch_work(each) / (_TILED_SPEED if each.kind == "tiled reduce" else 1)
        for each in program.launches
    )
