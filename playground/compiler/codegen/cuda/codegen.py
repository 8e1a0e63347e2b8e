"""A flat module to CUDA C, and the plan for launching it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.codegen.cuda import helpers, launching, syntax
from playground.compiler.codegen.cuda.launching import Plan
from playground.compiler.codegen.cuda.layout import Layout, lay_out, with_needed
from playground.compiler.codegen.cuda.statements import Site, Statements
from playground.compiler.ir import tree
from playground.compiler.ir.interface import dtype_of
from playground.compiler.ir.symbolic import Symbol, most
from playground.compiler.ir.types import FLOAT, INT, UINT
from playground.compiler.passes.history import lower_history
from playground.compiler.passes.specialising import symbols_in
from playground.compiler.schedule.blocked_sums import SumBlocker

_GRID = {
    "thread": ["const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;"],
    "threads": ["const unsigned threads = gridDim.x * blockDim.x;"],
}


@dataclass(frozen=True)
class Generated:
    plan: Plan
    sites: tuple[Site, ...]  # numbered from 1


def generate(module: tree.Module, dtype: np.dtype[Any]) -> Generated:
    """Needs neither CuPy nor a GPU."""
    with limits.deep_stack(module.span):
        module = lower_history(module, limits.HISTORY)
        ranges = Ranges(module, whole_output(module))
        module = SumBlocker(ranges.module(), ranges).module()
        ranges = Ranges(module, whole_output(module))  # of the code that adds up blocks too
        module = ranges.module()
        code = Statements(module, ranges, dtype)
        symbols = sorted(symbols_in(module), key=lambda each: each.name)
        for each in (each for each in symbols if each.known is None):
            code.uniforms[tree.Uniform(each.name, 0, INT)] = each.identifier
        layout = lay_out(module, code)
    interface = module.interface
    indices = max(index_count(site, module) for site in (None, *code.sites))
    arrays = [each for each in code.in_scratch if not isinstance(each, tree.Stack)]
    histories = [each for each in code.in_scratch if isinstance(each, tree.Stack)]
    plan = Plan(
        source=_source(module, code, layout, symbols, indices if layout.is_guarded else 0),
        dtype=dtype_of(interface.output_type, dtype).name,
        inputs=tuple(
            (each.name, each.shape, each.batched, dtype_of(each.type, dtype).name)
            for each in interface.inputs
        ),
        domain=layout.domain,
        output_shape=interface.written,
        gradients=code.tensors.gradients,
        uniforms=tuple(
            (each.name, each.component, {FLOAT: dtype.name, UINT: "uint32"}.get(each.type, "int32"))
            for each in code.uniforms
        ),
        elements=layout.elements,
        threads=layout.threads,
        block=layout.block,
        indices=indices if layout.is_guarded else 0,
        array_bytes=sum(-(-most(a.length) * code.itemsize(a.type) // 8) * 8 for a in arrays),
        history_bytes=sum(code.itemsize(each.type) for each in histories),
        history_sites=tuple(
            number
            for number, site in enumerate(code.sites, start=1)
            if isinstance(site, tree.Element) and isinstance(site.array, tree.Stack)
        ),
        longest_history=limits.HISTORY,
    )
    return Generated(plan, tuple(code.sites))


def index_count(site: Site | None, module: tree.Module) -> int:
    return len(module.interface.input(site.input).shape) if isinstance(site, tree.Read) else 1


def _source(
    module: tree.Module, code: Statements, layout: Layout, symbols: Iterable[Symbol], indices: int
) -> str:
    """The parameters are in the order in which `launching` passes them."""
    parameters, declarations = code.tensors.parameters(), dict(_GRID)
    lines, block = layout.lines, layout.block or launching.BLOCK
    if len(code.uniforms) > launching.MOST_UNIFORMS_BY_VALUE:
        parameters.append("const double* __restrict__ uniforms")
        for at, (uniform, name) in enumerate(code.uniforms.items()):
            declarations[name] = [f"const {code.type(uniform.type)} {name} = uniforms[{at}];"]
    else:
        for uniform, name in code.uniforms.items():
            by_value = code.type(uniform.type).replace("bool", "int")
            parameters.append(f"const {by_value} {name}")
    numbers = {each.identifier: each.known for each in symbols if each.known is not None}
    numbers |= {code.names.of("extent", name): value for name, value in module.interface.extents}
    declarations |= {name: [f"const int {name} = {value};"] for name, value in numbers.items()}
    parameters.append("const unsigned count")
    if code.in_scratch:
        parameters += ["char* memory", "const int capacity"]
        lines = [*_scratch(code), *lines]
    if indices:
        parameters += ["unsigned long long* report", "volatile int* host"]
        lines = [f"pg::Guard<{indices}> guard{{report, host}};", *lines, "guard.finish();"]
    kernel = "\n".join(
        [
            f'extern "C" __global__ void __launch_bounds__({block}) {launching.ENTRY}(',
            ",\n".join(f"    {each}" for each in parameters) + ") {",
            *syntax.indented(with_needed(declarations, lines)),
            "}\n",
        ]
    )
    return helpers.needed_by(kernel, code.real) + kernel


def _scratch(code: Statements) -> list[str]:
    lines = ["pg::Scratch scratch{memory, thread, threads};"]
    for array, name in code.in_scratch.items():
        length = "capacity" if isinstance(array, tree.Stack) else array.length
        lines.append(f"const auto {name} = scratch.take<{code.type(array.type)}>({length});")
    return lines
