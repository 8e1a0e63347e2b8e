"""The order of the passes, from a checked module to programs.

Every kernel is `lowered`. A small run is then launched `unsplit`. A large one goes `in_stages`:
to a value graph, sliced, split, differentiated stage by stage, and each stage given its schedule.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from playground.compiler import limits
from playground.compiler.analysis import cost
from playground.compiler.analysis.reductions import is_worth_splitting
from playground.compiler.derive.adjoint import ready_to_reverse
from playground.compiler.derive.planning import gradient_launches
from playground.compiler.derive.stage_rules import Reverse, Steps
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.interface import DY, RESULT, OutOfBounds, Shape
from playground.compiler.ir.program import Launch, Program, Slices, whole
from playground.compiler.ir.stages import Setting, Step
from playground.compiler.ir.verifier import verify, verify_program
from playground.compiler.options import Options, Target
from playground.compiler.passes import FLATTENING
from playground.compiler.passes.from_graph import as_adding, as_module
from playground.compiler.passes.slicing import sliced
from playground.compiler.passes.splitting import Splitter, has_own_schedule
from playground.compiler.passes.to_graph import drops_an_open_ended_loop, to_graph
from playground.compiler.schedule import placement
from playground.compiler.schedule.lowering import Scheduler

# The work of all slices over that of a whole run, for the cache's sake and for memory's.
_MOST_FOR_THE_CACHE, _MOST_FOR_MEMORY = 1.2, 2.0
_WORK_TO_ADD_UP = 32  # an element of a slice's result


def lowered(module: tree.Module, options: Options) -> tree.Module:
    """A checked module as back ends take it: with no functions, globals, calls or jumps."""
    with limits.deep_stack(module.span):
        for each in FLATTENING:
            module = each(module)
            if options.verifies:
                verify(module)
    return module


def unsplit(module: tree.Module, wanted: tuple[str, ...], options: Options) -> Program:
    """For any batch: the gradients that are wanted, or else what a lowered module itself gives."""
    if module.interface.is_scatter:
        return Program((whole(module, RESULT, kind="scatter"),), (RESULT,))
    # No input's name has a space.
    parts = {name: f"d {name}" for name in wanted or module.interface.adds_to}
    results = tuple(parts.values()) or (RESULT,)
    if not wanted:
        return Program((whole(module, *results, kind="adjoint" if parts else "map"),), results)
    with limits.deep_stack(module.span):
        launches = gradient_launches(module, parts, DY)
    return _verified(Program(tuple(launches), results), options)


def loops_along_an_axis(module: tree.Module) -> bool:
    """Else its loops are a stencil's, of lengths that the source gives, with little to share."""
    tests = (each.condition for each in walk.statements(module.main) if isinstance(each, tree.Loop))
    return any(
        not (isinstance(each, tree.Apply) and isinstance(each.operands[-1], tree.Constant))
        for each in tests
    )


def unsplit_work(module: tree.Module) -> float:
    """For an item of a lowered module; none if it has no loop, and so nothing to share."""
    if not any(isinstance(each, tree.Loop) for each in walk.statements(module.main)):
        return 0
    with limits.deep_stack(module.span):
        return cost.launch_work(whole(module, RESULT))


def in_stages(
    module: tree.Module, items: int, wanted: tuple[str, ...], target: Target, options: Options
) -> Program | None:
    """None if a lowered module is about as quick as it stands.

    If the program slices its batch, it takes any number of items from a slice's up.
    """
    interface = module.interface
    if 0 in (items, *interface.output_shape, *(n for i in interface.inputs for n in i.shape)):
        return None
    with limits.deep_stack(module.span):
        kernel = _Kernel(module, items if items > 1 else None, wanted, options)
        if not kernel.may_gain():
            return None
        program = _scheduled(kernel.placed(target), target, options)
    if not wanted:
        return program
    # A stage has every trip that any element might make, so the rules can cost more than they save.
    work = _work(program, items, options) / items
    is_in_doubt = work * options.least_gain > unsplit_work(module)
    if is_in_doubt and work >= _work(unsplit(module, wanted, options), 1, options):
        return None
    return program


def whole_in_stages(
    module: tree.Module, wanted: tuple[str, ...], target: Target, options: Options
) -> Program:
    """For one item, in no slices, whether or not that is quicker than `unsplit`."""
    with limits.deep_stack(module.span):
        return _scheduled(
            _Kernel(module, None, wanted, options).staged((), options), target, options
        )


@dataclass(frozen=True)
class _Staged:
    """A program that has yet to get its schedules."""

    steps: list[Step]
    setting: Setting
    results: tuple[str, ...]
    slices: tuple[Slices, ...]
    failures: str | None
    given: dict[str, str]  # the buffers that the caller has, by the names that it knows

    def program(self, launches: Iterable[Launch]) -> Program:
        for name, own in self.given.items():
            launches = [each.reading(name, own) for each in launches]
        return Program(tuple(launches), self.results, True, self.slices, self.failures)

    def work(self, items: int, options: Options) -> float:
        """Of all slices, with adding up their results."""
        repeats = self.program(map(self.setting.outline, self.steps)).repeats(items)
        pairs = zip(self.steps, repeats, strict=True)
        written = sum(math.prod(self.setting.shapes[each]) for each in self.results)
        adding = _WORK_TO_ADD_UP * written * max(repeats)
        return adding + sum(cost.step_work(each, options) * n for each, n in pairs)


class _Kernel:
    def __init__(
        self, module: tree.Module, items: int | None, wanted: tuple[str, ...], options: Options
    ) -> None:
        module = ready_to_reverse(module) if wanted else module
        interface, batch = module.interface, () if items is None else (items,)
        self._module, self._items, self._wanted, self._options = module, items, wanted, options
        self._batched = [each.name for each in interface.inputs if each.batched] if batch else None
        shapes = {each.name: batch * each.batched + each.shape for each in interface.inputs}
        # A stage may compute more than is needed, so it must not fail. The checks do that.
        policy: OutOfBounds = "clamp" if interface.out_of_bounds == "clamp" else "zero"
        longest = cost.longest_axis(interface)
        types = {each.name: each.type for each in interface.inputs}
        self._setting = Setting(shapes, types, module.uniforms, policy, module.span, longest)
        self._graph = to_graph(module, items)

    def may_gain(self) -> bool:
        if drops_an_open_ended_loop(self._module, self._graph):
            return False  # which must still run into the time limit
        setting, options, (axes, output, _) = self._setting.copy(), self._options, self._graph
        splitter = Splitter(setting, options, is_for_gradients=bool(self._wanted))
        stages = splitter.stages(setting.stage("output", axes, output))
        unsplit = (self._items or 1) * unsplit_work(self._module)
        if len(stages) == 1 and not has_own_schedule(stages[0].value, options):
            # Its loops may be shorter. Both are measured as modules, since the gain may be none.
            work = cost.module_work(as_module(stages[0], setting), setting.longest_axis)
            return work * options.least_gain <= unsplit
        work = sum(cost.step_work(each, options) for each in stages)
        return (
            work * options.least_gain <= unsplit
            or any(is_worth_splitting(each.value, options) for each in stages)
            or bool(self._wanted and len(stages) > 1)  # or each term would rerun its sum
        )

    def placed(self, target: Target) -> _Staged:
        """In the finest slices that are worth it."""
        if self._module.interface.adds_to:  # any of its elements may add to any row
            return self.staged((), self._options)
        if (chosen := self._options.slices) is not None:
            sizes = tuple(map(min, chosen, (each.size for each in self._graph.axes)))
            return self.staged(sizes, self._options)
        # A stage that is too large for a whole run may fit in a slice.
        options, unbounded = self._options, replace(self._options, largest_stage=2**62)
        ideal, items = self.staged((), unbounded), self._items or 1
        work = ideal.work(1, options)
        held = sum(cost.elements_held(each, options) for each in ideal.steps)
        fits = held <= options.largest_stage
        results = sum(math.prod(ideal.setting.shapes[each]) for each in ideal.results)
        held, tensors, room = max(held - results, 0), 0, options.most_held
        if target.has_few_threads and all(map(cost.is_bounded, ideal.steps)):
            room = options.most_cached
            tensors = results + sum(map(math.prod, self._setting.shapes.values()))
        elif held <= room and fits:
            return ideal
        ways = placement.candidates(
            self._graph, self._setting, self._batched, held, tensors, work, room, options
        )
        tried = []
        for sizes, saves_memory in reversed(list(ways)):
            tried.append(found := self.staged(sizes, options))
            most = _MOST_FOR_MEMORY if saves_memory else _MOST_FOR_THE_CACHE
            is_by_items = sizes[1:] == () and self._batched is not None
            if is_by_items or found.work(items, options) <= most * work:
                return found
        if fits:
            return ideal
        return min([self.staged((), options), *tried], key=lambda each: each.work(items, options))

    def staged(self, sizes: Shape, options: Options) -> _Staged:
        """For a slice of these sizes along the output's first axes."""
        graph, setting, slices = self._graph, self._setting.copy(), []
        for at, size in enumerate(sizes):
            if graph.axes[at].size > 1:
                graph, own = sliced(graph, at, size, setting, None if at else self._batched)
                slices.append(own)
        axes, output, fails = graph
        splitter = Splitter(setting, options, is_for_gradients=bool(self._wanted))
        steps, given, failures = Steps(splitter), {}, None
        if fails is not values.ZERO and not self._wanted:
            failing = tuple(each for each in axes if each in fails.free)
            checks = Splitter(setting, options, is_for_gradients=False)
            steps.done += (own_stages := checks.stages(setting.stage("fails", failing, fails)))
            failures = own_stages[-1].name
        stages = splitter.stages(setting.stage("output", axes, output))
        if self._wanted:
            dy = setting.buffer("upstream", stages[-1].shape)  # every adjoint has a Dy of its own
            given = {DY: dy, RESULT: stages[-1].name}
            (reverse := Reverse(steps)).through(
                stages, values.load(dy, stages[-1].axes), self._wanted
            )
            results = tuple(map(reverse.gradient, self._wanted))
            steps.done.remove(stages[-1])
        elif adds_to := self._module.interface.adds_to:
            interface = self._module.interface
            kind, wish = ("scatter", "output") if interface.is_scatter else ("adjoint", "d_{}")
            results = tuple(
                setting.buffer(wish.format(name), setting.shapes[name], interface.output_type)
                for name in adds_to
            )
            adding = whole(as_adding(stages[-1], setting, interface), *results, kind=kind)
            steps.done += [*stages[:-1], adding]
        else:
            steps.done += stages
            results = (stages[-1].name,)
        needed = setting.needed(steps.done, [*results, *filter(None, [failures])])
        slices = [each.of_program(results, self._wanted) for each in slices]
        return _Staged(needed, setting, results, tuple(slices), failures, given)


def _scheduled(staged: _Staged, target: Target, options: Options) -> Program:
    scheduler = Scheduler(staged.setting, target, options)
    for step in staged.steps:
        scheduler.add(step)
    return _verified(staged.program(scheduler.launches), options)


def _work(program: Program, items: int, options: Options) -> float:
    pairs = zip(program.launches, program.repeats(items), strict=True)
    return sum(cost.step_work(each, options) * repeats for each, repeats in pairs)


def _verified(program: Program, options: Options) -> Program:
    if options.verifies:
        verify_program(program)
    return program
