"""Tiered compilation: which of a program's launches get the code for large runs, and when."""

from playground.compiler.analysis.cost import launch_work
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target

_LEAST_SHARE = 2**-12  # of a program's work, for tuning to show
_EARLIER_FOR_ADJOINTS = 16


def tiers(
    program: Program, items: int, options: Options, target: Target
) -> tuple[list[int], list[int]]:
    """The positions of those that get it at once; and of those that do after many runs.

    An adjoint never changes its code, which would add in another order.
    """
    if not (program.is_split and target.has_few_threads):
        return [], []
    pairs = zip(program.launches, program.repeats(items), strict=True)
    works = [launch_work(each) * repeats for each, repeats in pairs]
    at_once, later, least = [], [], _LEAST_SHARE * sum(works)
    for at, (launch, work) in enumerate(zip(program.launches, works, strict=True)):
        is_adjoint = launch.module.interface.is_adjoint
        if work * (_EARLIER_FOR_ADJOINTS if is_adjoint else 1) >= options.least_work_to_tune:
            at_once.append(at)
        elif work >= least and not is_adjoint:
            later.append(at)
    return at_once, later
