"""What a call launches, as a table for people."""

import math
from collections.abc import Collection, Iterator, Sequence

from playground.compiler.analysis.cost import launch_work
from playground.compiler.analysis.profile import fixed_variables
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Shape, dtype_of
from playground.compiler.ir.program import Launch, Program
from playground.eager.dtypes import DType
from playground.kernel import cache, costs, running, sharing
from playground.kernel.parts import gradient_parts
from playground.kernel.units import CompilationUnit

_HEADINGS = "stage", "kind", "lines", "domain", "operations", "memory"


def described(call: running.Launch, floats: Sequence[str], dtype: DType, device: str) -> str:
    """The launches of the outputs, and then those of these inputs' gradients."""
    batch, named = call.bound.batch, call.definition.signature.named_outputs
    tables: list[str] = []

    def together(title: str, joint: sharing.JointUnit | None) -> list[str]:
        if not (joint and (program := sharing.planned(joint, batch, dtype, device))):
            return []
        return [_table(title, joint.units, program, batch, dtype)]

    tables += together("The outputs together", call.joint())
    for name, section in () if tables else call.sections.items():
        title = f"output {name}" if named else "output"
        tables += _section(title, section.run.unit, batch, dtype, device)
    written = call.definition.texts.gradients
    derived = [
        at
        for at, each in enumerate(call.bound.inputs)
        if each.name in floats and each.name not in written
    ]
    joint = call.joint_vjp(range(len(call.sections)), derived)
    of_all = together(f"The gradient of {', '.join(joint.wanted if joint else ())}", joint)
    for part in gradient_parts(call, [each for each in floats if each in written or not of_all]):
        title = f"gradient of {', '.join(part.inputs)}"
        if part.kind != "derived":
            tables += _section(f"hand-written {title}", part.unit, batch, dtype, device)
        else:
            program = part.planned(batch, dtype, device)
            tables.append(_table(f"The {title}", [part.unit], program, batch, dtype))
    return "\n\n".join(tables + of_all) + "\n"


def _section(
    title: str, unit: CompilationUnit, batch: Shape, dtype: DType, device: str
) -> Iterator[str]:
    found = costs.estimate(unit, batch, dtype, device)
    yield _table(
        f"The {title}", [unit], cache.planned(unit, (), batch, dtype, device), batch, dtype
    )
    if found.is_as_if_large:
        yield _table(
            "Too small to split. In a large run's stages", [unit], found.program, batch, dtype
        )
    yield from (f"Warning: {each.text}" for each in found.warnings)


def _table(
    title: str, units: Sequence[CompilationUnit], program: Program, batch: Shape, dtype: DType
) -> str:
    items = math.prod(batch)
    repeats = program.repeats(items)
    pairs = list(zip(program.launches, repeats, strict=True))
    mains, batch = [cache.prepared(each).span for each in units], batch * (not program.is_split)
    rows = [_HEADINGS, *(_row(each, mains, batch, dtype, n) for each, n in pairs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    total = _count(sum(launch_work(each) * n for each, n in pairs))
    slices = f", in {max(repeats):,} slices" if program.slices else ""
    return "\n".join([f"{title}: about {total} operations{slices}", *(f"  {e}" for e in lines)])


def _row(
    launch: Launch, mains: Collection[Span], batch: Shape, dtype: DType, repeats: int
) -> Sequence[str]:
    interface = launch.module.interface
    domain = batch + interface.written
    results = [interface.input(name) for name in interface.adds_to]
    size = sum(math.prod(batch * each.batched + each.shape) for each in results) or math.prod(
        domain
    )
    return (
        ", ".join(launch.writes),
        launch.kind,
        _lines(launch.module, mains),
        " x ".join(map(str, domain)) or "1",
        _count(repeats * launch_work(launch)),
        _count(size * dtype_of(interface.output_type, dtype).itemsize, "B"),
    )


def _lines(module: tree.Module, mains: Collection[Span]) -> str:
    """As in "3, 5-8". A load alone does not count: it has the line of the stage that it reads."""
    fixed, statements = fixed_variables(module), walk.statements(module.main)
    own = [each for each in statements if each.span not in mains and walk.stored(each) not in fixed]
    computing = [each for each in own if not _only_loads(each)]
    lines = {each.span.line for each in computing or own} or {module.span.line}
    firsts, lasts = (sorted(n for n in lines if n + step not in lines) for step in (-1, 1))
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))


def _only_loads(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Declare) and isinstance(statement.value, tree.Read)


def _count(number: float, unit: str = "") -> str:
    power = min(int(math.log10(max(number, 1))) // 3, 5)
    return f"{number / 1000**power:.3g} {['', *'kMGTP'][power]}{unit}".rstrip()
