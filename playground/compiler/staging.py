"""A kernel's sections as stages that have yet to get their schedules: sliced, split and derived."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from playground.compiler.analysis import cost
from playground.compiler.analysis.nests import is_worth_tiling
from playground.compiler.analysis.reductions import is_worth_splitting
from playground.compiler.derive.adjoint import ready_to_reverse
from playground.compiler.derive.shifts import with_running_shifts_stopped
from playground.compiler.derive.stage_rules import Reverse, Steps
from playground.compiler.ir import values
from playground.compiler.ir.interface import RESULT, OutOfBounds, Shape
from playground.compiler.ir.program import Launch, Program, Slices, whole
from playground.compiler.ir.stages import Setting, Stage, Step
from playground.compiler.ir.symbolic import least, most_elements
from playground.compiler.options import Options, Target
from playground.compiler.passes.from_graph import as_adding, as_module
from playground.compiler.passes.joining import Joint, Section
from playground.compiler.passes.slicing import sliced
from playground.compiler.passes.specialising import with_symbols
from playground.compiler.passes.splitting import Splitter, has_own_schedule
from playground.compiler.passes.to_graph import Graph, drops_an_open_ended_loop
from playground.compiler.schedule import placement

# The work of all slices over that of a whole run, for the cache's sake and for memory's.
_MOST_FOR_THE_CACHE, _MOST_FOR_MEMORY = 1.2, 2.0
_WORK_TO_ADD_UP = 32  # an element of a slice's result


@dataclass(frozen=True)
class Staged:
    """A program that has yet to get its schedules."""

    steps: list[Step]
    setting: Setting
    results: tuple[str, ...]
    slices: tuple[Slices, ...]
    failures: tuple[str, ...]
    upstreams: tuple[str, ...]
    given: dict[str, str]  # the buffers that the caller has, by the names that it knows

    def program(self, launches: Iterable[Launch]) -> Program:
        for name, own in self.given.items():
            launches = [each.reading(name, own) for each in launches]
        return Program(
            tuple(launches), self.results, True, self.slices, self.failures, self.upstreams
        )

    @property
    def result_elements(self) -> int:
        return sum(most_elements(self.setting.shapes[each]) for each in self.results)

    def own_elements(self, options: Options) -> int:
        """How many a slice holds, beside its results."""
        held = sum(cost.elements_held(each, options) for each in self.steps)
        return max(held - self.result_elements, 0)

    def work(self, items: int, options: Options) -> float:
        """Of all slices, with adding up their results."""
        repeats = self.program(map(self.setting.outline, self.steps)).repeats(items)
        pairs = zip(self.steps, repeats, strict=True)
        adding = _WORK_TO_ADD_UP * self.result_elements * max(repeats)
        return adding + sum(cost.step_work(each, options) * n for each, n in pairs)


class Stager:
    """For the sections' outputs, or else for the gradients that are `wanted` of them all."""

    def __init__(
        self, sections: Sequence[Section], items: int, wanted: tuple[str, ...], options: Options
    ) -> None:
        if wanted:
            sections = [
                each._replace(module=with_running_shifts_stopped(ready_to_reverse(each.module)))
                for each in sections
            ]
        modules, batch = [each.module for each in sections], () if items == 1 else (items,)
        inputs = {each.name: each for own in modules for each in own.interface.inputs}.values()
        self._sections, self._items, self._wanted, self._options = sections, items, wanted, options
        self._batched = [each.name for each in inputs if each.batched] if batch else None
        shapes = {each.name: batch * each.batched + each.shape for each in inputs}
        # A stage may compute more than is needed, so it must not fail. The checks do that.
        policy: OutOfBounds = "clamp" if modules[0].interface.out_of_bounds == "clamp" else "zero"
        longest = max(cost.longest_axis(each.interface) for each in modules)
        types = {each.name: each.type for each in inputs}
        uniforms = tuple(
            dict.fromkeys(e for own in modules for e in with_symbols(own, items).uniforms)
        )
        self._setting = Setting(shapes, types, uniforms, policy, modules[0].span, longest)
        self._joint = Joint(sections, items if batch else None)

    def drops_a_loop(self) -> bool:
        """One that might never end, and so must still run into the time limit."""
        modules = (each.module for each in self._sections)
        return any(map(drops_an_open_ended_loop, modules, self._joint.graphs))

    def may_gain(self, unsplit: float) -> bool:
        """Whether a single section's stages may be quicker than so much work."""
        setting, options, graph = self._setting.copy(), self._options, self._joint.graph
        (section,) = self._sections
        root = self._root(section, graph, setting)
        stages = self._splitter([root], setting, options).stages(root)
        if len(stages) == 1 and not has_own_schedule(stages[0].value, options):
            # Its loops may be shorter. Both are measured as modules, since the gain may be none.
            work = cost.module_work(as_module(stages[0], setting), setting.longest_axis)
            return work * options.least_gain <= unsplit
        work = sum(cost.step_work(each, options) for each in stages)
        # Unsplit, each term of a gradient would rerun its sum, and a scatter might have one thread.
        needs_stages = self._wanted or section.module.interface.adds_in_order
        return (
            work * options.least_gain <= unsplit
            or any(is_worth_splitting(each.value, options) for each in stages)
            or bool(needs_stages and len(stages) > 1)
        )

    def ideal(self) -> Staged:
        """In no slices, however large its stages are."""
        return self.staged((), replace(self._options, largest_stage=2**62))

    def placed(self, target: Target) -> Staged:
        """In the finest slices that are worth it."""
        graph, depth = self._joint.graph, self._joint.axes_to_slice(self._setting, self._batched)
        options, items = self._options, self._items
        if not depth:
            return self.staged((), options)
        if (chosen := options.slices) is not None:
            sizes = tuple(map(min, chosen, (least(each.size) for each in graph.axes[:depth])))
            return self.staged(sizes, options)
        ideal = self.ideal()  # a stage that is too large for a whole run may fit in a slice
        work, held = ideal.work(1, options), ideal.own_elements(options)
        fits = held + ideal.result_elements <= options.largest_stage
        tensors, room = 0, options.most_held
        if target.has_few_threads and all(map(cost.is_bounded, ideal.steps)):
            room = options.most_cached
            tensors = ideal.result_elements + sum(map(most_elements, self._setting.shapes.values()))
        elif held <= room and fits:
            return ideal
        ways = placement.candidates(
            graph, self._setting, self._batched, held, tensors, work, room, options
        )
        # A band cuts short the tiled sums over its rows, which loses more than the cache gains.
        keeps_items_whole = self._wanted and any(
            isinstance(each, Stage) and is_worth_tiling(each.value, options) for each in ideal.steps
        )
        tried = []
        for sizes, saves_memory in reversed([each for each in ways if len(each.sizes) <= depth]):
            if keeps_items_whole and len(sizes) > 1 and not saves_memory:
                continue
            tried.append(found := self.staged(sizes, options))
            allowed = _MOST_FOR_MEMORY if saves_memory else _MOST_FOR_THE_CACHE
            is_by_items = sizes[1:] == () and self._batched is not None
            if is_by_items or found.work(items, options) <= allowed * work:
                return found
        if fits:
            return ideal
        return min([self.staged((), options), *tried], key=lambda each: each.work(items, options))

    def staged(self, sizes: Shape, options: Options) -> Staged:
        """For a slice of these sizes along the outputs' first axes."""
        graph, setting, slices = self._joint.graph, self._setting.copy(), []
        for at, size in enumerate(sizes):
            if graph.axes[at].size != 1:
                graph, own = sliced(graph, at, size, setting, None if at else self._batched)
                slices.append(own)
        parts = self._joint.parts(graph)
        roots = [self._root(*each, setting) for each in zip(self._sections, parts, strict=True)]
        steps, given = Steps(self._splitter(roots, setting, options)), dict[str, str]()
        if self._wanted:
            (results, given), failures = self._gradients(roots, steps), tuple[str, ...]()
        else:
            results, failures = self._outputs(roots, parts, steps)
        needed = setting.needed(steps.done, [*results, *failures])
        slices = [each.of_program(results, self._wanted, given) for each in slices]
        upstreams = tuple(each.upstream for each in self._sections if each.upstream)
        return Staged(needed, setting, results, tuple(slices), failures, upstreams, given)

    def _root(self, section: Section, part: Graph, setting: Setting) -> Stage:
        if self._is_read_later(section):
            return Stage(section.name, part.axes, part.output)
        wish = "output" if section.name == RESULT else section.name
        return setting.stage(wish, part.axes, part.output)

    def _is_read_later(self, section: Section) -> bool:
        """Whether its root stage is; a scatter's only stands for what it adds."""
        return section.name in self._joint.read_later and not section.module.interface.adds_to

    def _splitter(self, roots: Sequence[Stage], setting: Setting, options: Options) -> Splitter:
        splitter = Splitter(setting, options, is_for_gradients=bool(self._wanted))
        # A scatter's loops are stored as shared ones are, for all threads to compute them.
        pairs = zip(roots, self._sections, strict=True)
        again = [root for root, each in pairs if each.module.interface.adds_in_order]
        if len(roots) + len(again) > 1:
            splitter.share([each.value for each in (*roots, *again)])
        return splitter

    def _stages(self, section: Section, root: Stage, steps: Steps) -> list[Stage]:
        stages = steps.split(root)
        if stages[-1].name != root.name and self._is_read_later(section):
            stages.append(replace(root, value=stages[-1].load(root.axes)))
        return stages

    def _outputs(
        self, roots: Sequence[Stage], parts: Sequence[Graph], steps: Steps
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Their buffers, and those of the failures."""
        setting, results, failures = steps.setting, list[str](), []
        for section, root, (axes, _, fails) in zip(self._sections, roots, parts, strict=True):
            if fails is not values.ZERO:
                failing = tuple(each for each in axes if each in fails.free)
                checks = Splitter(setting, steps.options, is_for_gradients=False)
                steps.done += (own := checks.stages(setting.stage("fails", failing, fails)))
                failures.append(own[-1].name)
            *earlier, last = self._stages(section, root, steps)
            steps.done += *earlier, _last_step(section, last, setting)
            results += setting.outline(steps.done[-1]).writes
        return tuple(results), tuple(failures)

    def _gradients(
        self, roots: Sequence[Stage], steps: Steps
    ) -> tuple[tuple[str, ...], dict[str, str]]:
        """Their buffers; and those that the caller has, by the names that it knows."""
        stages, given, dys = list[Stage](), {}, {}
        for section, root in zip(self._sections, roots, strict=True):
            stages += self._stages(section, root, steps)
            given[section.name] = (output := stages[-1]).name
            if section.upstream:  # renamed, as every adjoint has a Dy of its own
                given[section.upstream] = steps.setting.buffer("upstream", output.shape)
                dys[output.name] = values.load(given[section.upstream], output.axes)
        (reverse := Reverse(steps)).through(stages, dys, self._wanted)
        results = tuple(map(reverse.gradient, self._wanted))
        outputs = [each for each in stages if each.name in given.values()]
        steps.done = [each for each in steps.done if each not in outputs]
        return results, given


def _last_step(section: Section, stage: Stage, setting: Setting) -> Step:
    interface = section.module.interface
    if not interface.adds_to:
        return stage
    module = as_adding(stage, setting, interface)
    if interface.is_scatter:  # whose output has a buffer's name already
        return whole(module, *interface.adds_to, kind="scatter")
    results = (setting.buffer(f"d_{name}", setting.shapes[name]) for name in interface.adds_to)
    return whole(module, *results, kind="adjoint")
