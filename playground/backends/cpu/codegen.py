"""A flat module to LLVM IR: the entry point, and what happens around each row and each vector."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.backends.cpu import claims, ir, memory, protocol
from playground.backends.cpu.arrays import Scratch
from playground.backends.cpu.elementary import Elementary
from playground.backends.cpu.frame import Frame, Local
from playground.backends.cpu.gradients import Target
from playground.backends.cpu.ir import F64, I1, I64, PTR, Reg
from playground.backends.cpu.layout import Row, Vector
from playground.backends.cpu.plan import Plan
from playground.backends.cpu.primitives import Primitives
from playground.backends.cpu.reports import Reports, Site
from playground.backends.cpu.spread import Spreads
from playground.backends.cpu.statements import Statements
from playground.backends.cpu.values import Values
from playground.language import tree, walk
from playground.language.interface import Input
from playground.language.types import FLOAT
from playground.transforms.affine import Forms


@dataclass(frozen=True)
class Generated:
    text: str
    sites: tuple[Site, ...]
    scratch_bytes: int


def generate(plan: Plan, dtype: np.dtype[Any], targets: Mapping[str, Target]) -> Generated:
    return _Generator(plan, dtype, targets).generate()


def _kind(dtype: np.dtype[Any]) -> str:
    return ir.F64 if dtype == np.float64 else ir.F32


class _Generator:
    def __init__(self, plan: Plan, dtype: np.dtype[Any], targets: Mapping[str, Target]) -> None:
        self._plan = plan
        self._module = module = plan.module
        self._interface = module.interface
        self._float = _kind(dtype)
        self._targets = targets
        self._function = ir.Function(ir.Module(plan.layout.lanes), protocol.ENTRY, [(PTR, 1)] * 4)
        self._launch, uniforms, self._report, scratch = self._function.parameters
        self._streams = self._launch.at(I64, protocol.STREAMS).load(I64).differs(0)
        self._frame = Frame(
            self._function,
            module.interface,
            Reports(self._launch, self._report),
            Primitives(self._float, Elementary(module)),
            Scratch(scratch),
            Forms(module.body, dict(module.interface.extents)),
            plan.brief_loops,
            memory.lookahead(plan.layout.row_length * dtype.itemsize if module.prologue else 0),
        )
        self._spreads = self._spreads_with(module.main)
        self._load_uniforms(uniforms)

    def generate(self) -> Generated:
        reports, interior = self._frame.reports, self._plan.interior
        slots = protocol.FIRST_INPUT + len(self._interface.inputs) + (2 * len(self._targets) or 1)
        with claims.each_chunk(self._launch, self._report, reports, slots) as (chunk, stop):
            self._plan.layout.visit(chunk, stop, reports, self._each_row, interior and interior[0])
        reports.finish()
        text = str(self._function.module)
        return Generated(text, tuple(reports.sites), self._frame.scratch.most_used)

    def _spreads_with(self, main: tree.Block) -> Spreads:
        layout = self._plan.layout
        return Spreads(replace(self._module, main=main), layout.spreads(), layout.crosses_items)

    def _load_uniforms(self, address: Reg) -> None:
        uniforms = [
            tree.Uniform(name, component, type_.scalar)
            for name, type_ in self._module.uniforms
            for component in range(type_.size)
        ]
        used = {each for each in walk.expressions(self._module.body) if type(each) is tree.Uniform}
        for position, uniform in enumerate(uniforms):
            if uniform in used:
                value = address.at(F64, position).load(F64)
                kind = self._frame.primitives.kind(uniform.type)
                if uniform.type != FLOAT:
                    value = value.cast("fptosi", I64).cast("trunc", kind)
                elif kind != F64:
                    value = value.cast("fptrunc", kind)
                self._frame.fixed[uniform] = value

    def _slot(self, number: int, kind: str) -> Reg:
        return self._launch.at(I64, protocol.FIRST_INPUT + number).load(kind)

    def _address(self, slot: int) -> Reg:
        return self._slot(slot, PTR).at("i8", protocol.DATA_FIELD).load(PTR)

    def _find_arrays(self, row: Row) -> None:
        def item(base: Reg, kind: str, input_: Input) -> Reg:
            return base.at(kind, row.item * math.prod(input_.shape)) if input_.batched else base

        inputs = self._interface.inputs
        for number, input_ in enumerate(inputs):
            self._frame.inputs[input_.name] = item(self._address(number), self._float, input_)
        for number, (name, target) in enumerate(self._targets.items()):
            slot, kind = len(inputs) + 2 * number, _kind(target.dtype)
            copy = self._address(slot).at("i8", row.chunk * self._slot(slot + 1, I64))
            self._frame.gradients[name] = item(copy, kind, self._interface.input(name)), kind
            if target.piece and target.tile_bytes:
                first, end = (
                    divmod(at + (target.piece - 1), target.piece)[0] for at in row.visited
                )
                size = target.tile_bytes
                memory.clear(copy.at("i8", first * size), (end - first) * size)

    def _store(self, vector: Vector, address: Reg, value: Reg) -> None:
        if vector.is_partial is None:
            memory.store_result(address, value, self._streams)
        else:
            memory.store_running(address, value, vector.is_partial, vector.running)

    @contextmanager
    def _each_row(self, row: Row) -> Iterator[Callable[[Vector], None]]:
        frame, function, module = self._frame, self._function, self._module
        self._find_arrays(row)
        output = self._address(len(self._interface.inputs))
        scalars = Values(frame, self._spreads, row.coordinates, function.constant(I1, True), None)
        once = Statements(frame, scalars)
        once.extend(module.prologue)
        summed = [
            each.target
            for each in module.main
            if isinstance(each, tree.Accumulate) and isinstance(each.target, tree.Variable)
        ]
        for variable in summed:
            frame.shares[variable] = function.slot(self._float, function.lanes, start=0)

        def run(main: tree.Block, values: Values, store: Callable[[Reg, Reg], None]) -> None:
            result = Local(function.slot(self._float, values.mask.lanes, start=0), values.mask)
            Statements(frame, values, result).block(main)
            if not self._targets:
                store(output.at(self._float, frame.reports.position.get()), result.slot.get())

        def each_vector(vector: Vector) -> None:
            main, spreads = module.main, self._spreads
            if vector.is_partial is None and self._plan.interior:
                main = self._plan.interior[1]
                spreads = self._spreads_with(main)
            run(
                main,
                Values(frame, spreads, vector.coordinates, vector.running, vector),
                functools.partial(self._store, vector),
            )

        if self._plan.layout.row_length == 1:
            run(module.main, scalars, Reg.store)
        yield each_vector
        for variable in summed:
            total = frame.locals[variable].slot
            total.set(total.get() + frame.shares.pop(variable).get().reduce("fadd"))
        once.extend(module.epilogue)
