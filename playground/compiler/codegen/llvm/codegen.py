"""A flat module to LLVM IR: the entry point, and what happens around each row and each vector."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.compiler.analysis.affine import Forms
from playground.compiler.codegen.llvm import claims, ir, protocol
from playground.compiler.codegen.llvm.addressing import Addressing
from playground.compiler.codegen.llvm.arrays import Scratch
from playground.compiler.codegen.llvm.elementary import Elementary
from playground.compiler.codegen.llvm.frame import Frame, Local
from playground.compiler.codegen.llvm.ir import F64, I1, Reg
from playground.compiler.codegen.llvm.layout import Row, Vector
from playground.compiler.codegen.llvm.plan import Plan
from playground.compiler.codegen.llvm.primitives import Primitives
from playground.compiler.codegen.llvm.reports import Reports, Site
from playground.compiler.codegen.llvm.statements import Statements
from playground.compiler.codegen.llvm.tensors import Tensors
from playground.compiler.codegen.llvm.values import Values
from playground.compiler.codegen.llvm.windows import find_windows
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import FLOAT
from playground.compiler.schedule.sinking import split_invariants


@dataclass(frozen=True)
class Generated:
    text: str
    sites: tuple[Site, ...]
    scratch_bytes: int
    history_bytes: int  # for each value that the histories have room for


def generate(plan: Plan, dtype: np.dtype[Any], *, has_avx512: bool = False) -> Generated:
    return _Generator(plan, dtype, has_avx512).generate()


class _Generator:
    def __init__(self, plan: Plan, dtype: np.dtype[Any], has_avx512: bool) -> None:
        self._plan = plan
        self._module = module = plan.module
        self._float = ir.float_kind(dtype)
        self._function = claims.chunk_function(plan.layout.lanes, module.uniforms)
        self._function.module.has_avx512 = has_avx512
        self._launch, uniforms, report, scratch, *self._chunk = self._function.parameters
        self._addressing = self._addressing_of(module)
        self._frame = Frame(
            self._function,
            module.interface,
            Reports(self._launch, report),
            Primitives(self._float, Elementary(module.main)),
            Scratch(scratch, self._launch.at(ir.I64, protocol.HISTORY).load(ir.I64)),
            self._addressing.forms,
            plan.brief_loops,
        )
        self._tensors = Tensors(plan, self._frame, self._launch)
        self._row_invariants: tree.Block = ()
        if plan.counters is not None and most(plan.layout.row_length) > plan.layout.lanes:
            self._row_invariants = split_invariants(module.main, self._addressing.is_the_row_s)[0]
        self._load_uniforms(uniforms)

    def generate(self) -> Generated:
        reports, box = self._frame.reports, self._plan.interior.box if self._plan.interior else None
        chunk, start, stop = self._chunk
        reports.position.set(start)
        self._tensors.begin_chunk(chunk)
        self._plan.layout.visit(chunk, stop, reports, self._each_row, box)
        reports.finish()
        text = str(self._function.module)
        scratch = self._frame.scratch
        return Generated(text, tuple(reports.sites), scratch.most_used, scratch.history_bytes)

    def _addressing_of(self, module: tree.Module) -> Addressing:
        forms = Forms(module.main, dict(module.interface.extents))
        return Addressing(module, self._plan.layout, forms)

    def _load_uniforms(self, address: Reg) -> None:
        uniforms = [
            tree.Uniform(name, component, type_.scalar)
            for name, type_ in self._module.uniforms
            for component in range(type_.size)
        ]
        used = {each for each in walk.expressions(self._module.main) if type(each) is tree.Uniform}
        for position, uniform in enumerate(uniforms):
            if uniform in used:
                value = address.at(F64, position).load(F64)
                kind = self._frame.primitives.kind(uniform.type)
                if uniform.type != FLOAT:
                    value = value.cast("fptosi", ir.I64).cast("trunc", kind)
                elif kind != F64:
                    value = value.cast("fptrunc", kind)
                self._frame.fixed[uniform] = value

    @contextmanager
    def _each_row(self, row: Row) -> Iterator[Callable[[Vector], None]]:
        frame, function, module = self._frame, self._function, self._module
        with self._tensors.during(row):
            always = function.constant(I1, True)
            scalars = Values(frame, self._addressing, row.coordinates, always, None)
            Statements(frame, scalars).extend(self._row_invariants)
            if self._plan.layout.row_length == 1:
                self._run(frame, module.main, scalars, None)
            yield self._each_vector

    def _each_vector(self, vector: Vector) -> None:
        frame, module, addressing = self._frame, self._module, self._addressing
        if vector.count is None and self._plan.interior and not self._plan.layout.overlaps:
            module = replace(module, main=self._plan.interior.main)
            addressing = self._addressing_of(module)
            frame = replace(frame, forms=addressing.forms)
        done = set(walk.declared(self._row_invariants))
        main = tuple(each for each in module.main if walk.stored(each) not in done)
        if self._plan.counters is not None:
            frame = replace(frame, windows=find_windows(main, addressing, self._plan.counters))
        values = Values(frame, addressing, vector.coordinates, vector.running, vector)
        self._run(frame, main, values, vector)

    def _run(self, frame: Frame, main: tree.Block, values: Values, vector: Vector | None) -> None:
        used = frame.scratch.used
        result = Local(
            self._function.slot(self._tensors.output_kind, values.mask.lanes, start=0), values.mask
        )
        self._tensors.begin_vector(vector)
        Statements(frame, values, result).extend(main)
        self._tensors.end_vector(vector, result.slot.get())
        frame.scratch.used = used
