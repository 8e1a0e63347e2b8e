"""The order of the passes, from a checked module to programs.

Every kernel is `lowered`. A small run is then launched `unsplit`. A large one goes `in_stages`:
to a value graph, split, differentiated stage by stage, and each stage given its schedule.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from playground.compiler import limits
from playground.compiler.analysis.cost import launch_work, longest_axis, total_work
from playground.compiler.derive.planning import gradient_launches
from playground.compiler.derive.stage_rules import Reverse
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.interface import DY, RESULT, OutOfBounds
from playground.compiler.ir.program import Program, whole
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.verifier import verify
from playground.compiler.options import Options, Target
from playground.compiler.passes import FLATTENING
from playground.compiler.passes.splitting import split
from playground.compiler.passes.to_graph import to_graph
from playground.compiler.schedule.hoist import hoist_rows
from playground.compiler.schedule.lowering import Scheduler


def lowered(module: tree.Module, options: Options) -> tree.Module:
    """A checked module as back ends take it: with no functions, globals, calls or jumps."""
    with limits.deep_stack(module.span):
        for each in (*FLATTENING, hoist_rows):
            module = each(module)
            if options.verifies:
                verify(module)
    return module


def unsplit(module: tree.Module, wanted: tuple[str, ...], options: Options) -> Program:
    """For any batch: a lowered module's output or, if any are wanted, its gradients."""
    if not wanted:
        return Program((whole(module, RESULT),), (RESULT,))
    # No input's name has a space.
    parts = {name: f"d {name}" for name in wanted}
    with limits.deep_stack(module.span):
        launches = gradient_launches(module, parts, DY, "the seed")
    return _verified(Program(tuple(launches), tuple(parts.values())), options)


@dataclass(frozen=True, eq=False)
class Split:
    """A kernel as stages, for a batch of a known size."""

    stages: Sequence[Stage]
    checks: Sequence[Stage]  # the last is not all zeros if an access is out of range
    setting: Setting
    items: int | None
    target: Target
    options: Options

    def program(self, wanted: tuple[str, ...]) -> Program:
        """Its output or, if any are wanted, its gradients."""
        setting = replace(self.setting, shapes=dict(self.setting.shapes), views={})
        dy = setting.buffer("upstream", self.stages[-1].shape)  # every adjoint has a Dy of its own
        scheduler, output = Scheduler(setting, self.target, self.options), self.stages[-1].name
        with limits.deep_stack(setting.span):
            if wanted:
                (reverse := Reverse(scheduler)).through(self.stages, dy, wanted)
                results = tuple(map(reverse.cotangent, wanted))
            else:
                for each in (*self.checks, *self.stages):
                    scheduler.add(each)
                results = (output,)
        launches = scheduler.launches
        if wanted:  # the caller has the output
            launches = [each.reading(RESULT, output).reading(DY, dy) for each in launches]
        failures = self.checks[-1].name if self.checks and not wanted else None
        program = Program(tuple(launches), results, self.items, failures)
        return _verified(program.pruned(), self.options)


def fewest_items_to_split(module: tree.Module, options: Options) -> float:
    """Of a batch, for a lowered module."""
    if not any(isinstance(each, tree.Loop) for each in walk.statements(module.body)):
        return math.inf
    with limits.deep_stack(module.span):
        work = launch_work(whole(module, RESULT))
    return options.least_work_to_split / work if work else math.inf


def in_stages(module: tree.Module, items: int, target: Target, options: Options) -> Split | None:
    """None if a lowered module is about as quick as it stands. Raises `NoGraphError`."""
    interface = module.interface
    if 0 in (items, *interface.output_shape, *(n for i in interface.inputs for n in i.shape)):
        return None
    with limits.deep_stack(module.span):
        found = _split(module, items if interface.has_batch else None, target, options)
        program = found.program(())
        work = total_work(program)
        if work * options.least_gain > items * launch_work(whole(module, RESULT)):
            return None
        held = sum(math.prod(each.module.interface.written) for each in program.launches[:-1])
        if interface.has_batch and held > options.most_held:
            slices = math.ceil(items / max(items * options.most_held // held, 1))
            return _split(module, math.ceil(items / slices), target, options)
    return found


def _split(module: tree.Module, items: int | None, target: Target, options: Options) -> Split:
    interface, batch = module.interface, () if items is None else (items,)
    shapes = {each.name: batch * each.batched + each.shape for each in interface.inputs}
    # A stage may compute more than is needed, so it must not fail. The checks do that.
    policy: OutOfBounds = "clamp" if interface.out_of_bounds == "clamp" else "zero"
    setting = Setting(shapes, module.uniforms, policy, module.span, longest_axis(interface))
    axes, output, fails = to_graph(module, items)
    stages, checks = split(setting.stage("output", axes, output), setting, options), []
    if fails is not values.ZERO:
        own = tuple(each for each in axes if each in fails.free)
        checks = split(setting.stage("fails", own, fails), setting, options)
    return Split(stages, checks, setting, items, target, options)


def _verified(program: Program, options: Options) -> Program:
    for each in program.launches if options.verifies else ():
        verify(each.module)
    return program
