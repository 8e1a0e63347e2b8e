"""About how long launches take, in operations."""

import math

from playground.compiler.analysis import nests
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.analysis.sizes import most_volume, work
from playground.compiler.ir import tree, values
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.program import Launch
from playground.compiler.ir.stages import Stage, Step
from playground.compiler.ir.symbolic import as_int, most, most_elements
from playground.compiler.ir.values import Axis, Load
from playground.compiler.options import Options

_TILED_SPEED = 4  # times that of the same operations on what comes from memory
_ADDING_COST = 4  # of an adjoint's operations, whose lanes add one by one
_WORK_TO_STORE = 8  # an element


def launch_work(launch: Launch) -> float:
    """For one item. A loop with no known end is taken to run along the longest axis."""
    if launch.work is not None:
        return most(launch.work)
    return module_work(launch.module, longest_axis(launch.module.interface))


def longest_axis(interface: Interface) -> int:
    return max(
        map(most, [1, *interface.output_shape, *(n for e in interface.inputs for n in e.shape)])
    )


def module_work(module: tree.Module, unknown_trips: float) -> float:
    ranges = Ranges(module, whole_output(module), unknown_trips)
    return most_elements(module.interface.output_shape) * ranges.work(ranges.module().main)


def work_in_sizes(module: tree.Module) -> int:
    """As `launch_work`, but in terms of any run-time sizes."""
    ranges = Ranges(module, whole_output(module), longest_axis(module.interface), lambda size: size)
    return math.prod(module.interface.output_shape) * as_int(ranges.work(ranges.module().main))


def is_bounded(step: Step) -> bool:
    """Whether its shapes bound its time, and it is no adjoint."""
    if isinstance(step, Launch):
        return not step.module.interface.adds_to and module_work(step.module, math.inf) < math.inf
    loops = filter(values.is_loop, values.nodes(step.value))
    return all(map(values.Loop.of, loops))


def visited_axes(stage: Stage) -> set[Axis]:
    """Those for which its loop is run afresh: a scan or a scatter runs one for many elements."""
    if along := nests.scanned_axis(stage.value):
        return set(stage.axes) - {along}
    scatter = nests.as_scatter(stage.value)
    return set(stage.axes) - set(scatter.keys if scatter else ())


def step_work(step: Step, options: Options) -> float:
    """Before it has a schedule."""
    if isinstance(step, Launch):
        return launch_work(step) * (_ADDING_COST if step.module.interface.adds_to else 1)
    speed = _TILED_SPEED if nests.is_worth_tiling(step.value, options) else 1
    return most_volume(visited_axes(step)) * max(
        work(step.value), 1
    ) / speed + _WORK_TO_STORE * most_volume(step.axes)


def elements_held(step: Step, options: Options) -> int:
    """What it usually writes, with the operands that a tiled sum packs."""
    if isinstance(step, Launch):
        return most_elements(step.module.interface.written)
    if step.wanted_if is not values.TRUE:
        return 0
    is_tiled = nests.is_worth_tiling(step.value, options)
    reads = [each for each in values.nodes(step.value) if is_tiled and isinstance(each.op, Load)]
    return most_volume(step.axes) + sum(most_volume(each.free) for each in reads)
