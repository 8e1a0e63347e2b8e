"""What a call launches, as a table for people."""

import math
from collections.abc import Iterator, Sequence

from playground.compiler import limits, options
from playground.compiler.analysis.cost import launch_work
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Launch, Program
from playground.compiler.passes.to_graph import NoGraphError, to_graph
from playground.eager.dtypes import DType
from playground.kernel import cache
from playground.kernel.definition import CompilationUnit

_HEADINGS = "stage", "kind", "lines", "domain", "operations", "memory"


def described(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> str:
    """The launches of the output, and then those of the wanted inputs' derived gradients."""
    forward = cache.planned(unit, (), batch, dtype, device)
    parts = [_table("output", forward, batch, dtype), *_obstacle(unit, batch)]
    if wanted:
        backward = cache.planned(unit, wanted, batch, dtype, device)
        parts.append(_table(f"gradient of {', '.join(wanted)}", backward, batch, dtype))
    return "\n\n".join(parts) + "\n"


def _obstacle(unit: CompilationUnit, batch: Shape) -> Iterator[str]:
    module = cache.prepared(unit)
    if not any(isinstance(each, tree.Loop) for each in walk.statements(module.main)):
        return
    try:
        with limits.deep_stack(module.span):
            to_graph(module, 1)
    except NoGraphError as error:
        yield f"Only rows share work, since at line {error.span.line} {error}."
    else:
        if not cache.is_large(unit, batch):
            least = _count(options.current().least_work_to_split)
            yield f"Only rows share work, since a run of under {least} operations is not split."


def _table(title: str, program: Program, batch: Shape, dtype: DType) -> str:
    items = math.prod(batch)
    runs, in_each = (items // program.items, 1) if program.items else (1, items)
    rows = [
        _HEADINGS,
        *(
            _row(each, batch * (not program.items), dtype, runs * in_each)
            for each in program.launches
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    total = _count(runs * in_each * sum(map(launch_work, program.launches)))
    slices = f", in {runs:,} slices of the batch" if runs > 1 else ""
    return "\n".join([f"The {title}: about {total} operations{slices}", *(f"  {e}" for e in lines)])


def _row(launch: Launch, batch: Shape, dtype: DType, repeats: int) -> Sequence[str]:
    interface = launch.module.interface
    domain = batch + interface.written
    results = [interface.input(name) for name in interface.adds_to]
    size = sum(math.prod(batch * each.batched + each.shape) for each in results) or math.prod(
        domain
    )
    return (
        ", ".join(launch.writes),
        launch.kind,
        _lines(launch.module),
        " x ".join(map(str, domain)) or "1",
        _count(repeats * launch_work(launch)),
        _count(size * dtype.itemsize, "B"),
    )


def _lines(module: tree.Module) -> str:
    statements = [each for each in walk.statements(module.body) if each.span != module.span]
    return ", ".join(
        map(str, sorted({each.span.line for each in statements} or {module.span.line}))
    )


def _count(number: float, unit: str = "") -> str:
    power = min(int(math.log10(max(number, 1))) // 3, 5)
    return f"{number / 1000**power:.3g} {['', *'kMGTP'][power]}{unit}".rstrip()
