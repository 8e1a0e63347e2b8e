"""The order of the passes, from a checked module to programs.

Every kernel is `lowered`. A small run is then launched `unsplit`. A large one goes `in_stages`:
to a value graph, sliced, split, differentiated stage by stage, and each stage given its schedule.
Sections that share work go that way `together`.
"""

from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.analysis import cost
from playground.compiler.derive.planning import gradient_launches
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, RESULT
from playground.compiler.ir.program import Program, whole
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.verifier import verify, verify_program
from playground.compiler.options import Options, Target
from playground.compiler.passes import FLATTENING
from playground.compiler.passes.joining import Section
from playground.compiler.passes.specialising import with_symbols
from playground.compiler.schedule.lowering import Scheduler
from playground.compiler.staging import Staged, Stager

# The work of several sections' joint program over theirs apart; and its memory over the largest's.
_MOST_WORK_TOGETHER, _MOST_HELD_TOGETHER = 0.98, 4


def lowered(module: tree.Module, options: Options) -> tree.Module:
    """A checked module as back ends take it: with no functions, globals, calls or jumps."""
    with limits.deep_stack(module.span):
        for each in FLATTENING:
            module = each(module)
            if options.verifies:
                verify(module)
    return with_symbols(module)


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


def unsplit_work(module: tree.Module) -> int:
    """For an item of a lowered module; none if it has no loop, and so nothing to share."""
    if not any(isinstance(each, tree.Loop) for each in walk.statements(module.main)):
        return 0
    with limits.deep_stack(module.span):
        return cost.work_in_sizes(module)


def in_stages(
    module: tree.Module, items: int, wanted: tuple[str, ...], target: Target, options: Options
) -> Program | None:
    """None if a lowered module is about as quick as it stands.

    If the program slices its batch, it takes any number of items from a slice's up.
    """
    if items == 0 or _has_an_empty_tensor(module):
        return None
    with limits.deep_stack(module.span):
        stager = Stager([Section(module)], items, wanted, options)
        if stager.drops_a_loop() or not stager.may_gain(most(items * unsplit_work(module))):
            return None
        program = _scheduled(stager.placed(target), target, options)
    if not wanted:
        return program
    # A stage has every trip that any element might make, so the rules can cost more than they save.
    work = _work(program, items, options) / most(items)
    is_in_doubt = work * options.least_gain > most(unsplit_work(module))
    if is_in_doubt and work >= _work(unsplit(module, wanted, options), 1, options):
        return None
    return program


def together(
    sections: Sequence[Section],
    items: int,
    wanted: tuple[str, ...],
    target: Target,
    options: Options,
) -> Program | None:
    """As `in_stages`, for all outputs at once. None if the sections are as well run one by one."""
    if items == 0 or any(_has_an_empty_tensor(each.module) for each in sections):
        return None

    def least_work(stager: Stager) -> float:
        return sum(cost.step_work(each, options) for each in stager.ideal().steps)

    with limits.deep_stack(sections[0].module.span):
        forward = Stager(sections, items, (), options)
        if forward.drops_a_loop():
            return None
        apart = [Stager([each], items, (), options) for each in sections]
        if least_work(forward) > _MOST_WORK_TOGETHER * sum(map(least_work, apart)):
            return None
        staged = (Stager(sections, items, wanted, options) if wanted else forward).placed(target)
        # The outputs may have too few axes in common for slices to keep the stages small.
        held = staged.own_elements(options)
        if held > options.most_held and all(
            held > _MOST_HELD_TOGETHER * each.placed(target).own_elements(options) for each in apart
        ):
            return None
        return _scheduled(staged, target, options)


def whole_in_stages(
    module: tree.Module, wanted: tuple[str, ...], target: Target, options: Options
) -> Program:
    """For one item, in no slices, whether or not that is quicker than `unsplit`."""
    with limits.deep_stack(module.span):
        staged = Stager([Section(module)], 1, wanted, options).staged((), options)
        return _scheduled(staged, target, options)


def _has_an_empty_tensor(module: tree.Module) -> bool:
    interface = module.interface
    return 0 in (*interface.output_shape, *(n for each in interface.inputs for n in each.shape))


def _scheduled(staged: Staged, target: Target, options: Options) -> Program:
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
