"""Where a section's work goes, by line, and which of its loops are redone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from playground.compiler import limits, options
from playground.compiler.analysis.profile import Profile
from playground.compiler.analysis.redundancy import redone_loops
from playground.compiler.errors import Span
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Program
from playground.compiler.passes.to_graph import to_graph
from playground.eager.dtypes import DType
from playground.kernel import cache
from playground.kernel.redone import Wording
from playground.kernel.units import CompilationUnit


@dataclass(frozen=True)
class Caution:
    span: Span
    text: str


@dataclass(frozen=True)
class Costs:
    program: Program
    is_as_if_large: bool  # whether this very run is too small to be split as `program` is
    work: float
    shares: Mapping[int, float]  # by line of the section's own text
    warnings: tuple[Caution, ...]


def estimate(unit: CompilationUnit, batch: Shape, dtype: DType, device: str) -> Costs:
    """A small run stands in for a large one, so it gets the stages that a large one would."""
    module, is_small = cache.prepared(unit), not cache.is_large(unit, batch)
    with _splitting_any_size(is_small):
        program = cache.planned(unit, (), batch, dtype, device)
    with limits.deep_stack(module.span):
        profile = Profile(module)
        for launch, repeats in zip(
            program.launches, program.repeats(math.prod(batch)), strict=True
        ):
            profile.add(launch, repeats)
        warnings = tuple(_warnings(module, batch, profile, program))
    shares: defaultdict[int, float] = defaultdict(float)
    for span, work in profile.places.items():
        if span.source == module.span.source and work:
            shares[span.line] += work / profile.work
    is_as_if_large = is_small and program.is_split
    return Costs(program, is_as_if_large, profile.work, dict(sorted(shares.items())), warnings)


@contextmanager
def _splitting_any_size(is_small: bool) -> Iterator[None]:
    chosen = options.current()
    if is_small:
        chosen = replace(
            chosen, least_work_to_split=0, least_work_for_a_stage=0, least_terms_to_tile=0
        )
    with options.using(chosen):
        yield


def _warnings(
    module: tree.Module, batch: Shape, profile: Profile, program: Program
) -> Iterator[Caution]:
    if not (profile.loops and profile.work):
        return
    graph = to_graph(module, math.prod(batch) if module.interface.has_batch else None)
    wording = Wording(module, graph.axes, batch)
    for each in redone_loops(graph.axes, graph.output, profile):
        yield Caution(each.span, wording.warning(each, is_split=program.is_split))
