"""A flat module to LLVM IR: the entry point, and what happens around each row and each vector."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.backends.cpu import ir, memory, protocol
from playground.backends.cpu.arrays import Scratch
from playground.backends.cpu.elementary import Elementary
from playground.backends.cpu.frame import Frame, Local
from playground.backends.cpu.gradients import Target
from playground.backends.cpu.ir import F64, I1, I64, PTR, Reg
from playground.backends.cpu.layout import Layout, Row, Vector
from playground.backends.cpu.primitives import Primitives
from playground.backends.cpu.reports import Reports, Site
from playground.backends.cpu.spread import Spreads
from playground.backends.cpu.statements import Statements
from playground.backends.cpu.sums import Adder
from playground.language import tree, walk
from playground.language.interface import Input
from playground.language.types import FLOAT
from playground.transforms.affine import assignments


@dataclass(frozen=True)
class Generated:
    text: str
    sites: tuple[Site, ...]
    layout: Layout
    scratch_bytes: int


def generate(module: tree.Module, dtype: np.dtype[Any], targets: Mapping[str, Target]) -> Generated:
    return _Generator(module, dtype, targets).generate()


def _kind(dtype: np.dtype[Any]) -> str:
    return ir.F64 if dtype == np.float64 else ir.F32


class _Generator:
    def __init__(
        self, module: tree.Module, dtype: np.dtype[Any], targets: Mapping[str, Target]
    ) -> None:
        self._module = module
        self._interface = module.interface
        self._float = _kind(dtype)
        self._targets = targets
        self._layout = Layout(module)
        self._function = ir.Function(ir.Module(self._layout.lanes), protocol.ENTRY, [(PTR, 1)] * 4)
        self._launch, uniforms, report, scratch = self._function.parameters
        self._frame = Frame(
            self._function,
            module.interface,
            Reports(self._launch, report),
            Spreads(module, self._layout.spreads()),
            Primitives(self._float, Elementary(module)),
            Scratch(scratch),
            assignments(module.body),
        )
        self._load_uniforms(uniforms)

    def generate(self) -> Generated:
        reports = self._frame.reports
        self._layout.visit(self._launch, reports, self._each_row)
        reports.finish()
        text = str(self._function.module)
        return Generated(text, tuple(reports.sites), self._layout, self._frame.scratch.most_used)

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

    def _slot(self, number: int, kind: str = PTR) -> Reg:
        return self._launch.at(I64, protocol.FIRST_INPUT + number).load(kind)

    def _find_arrays(self, row: Row) -> None:
        def item(base: Reg, kind: str, input_: Input) -> Reg:
            return base.at(kind, row.item * math.prod(input_.shape)) if input_.batched else base

        inputs = self._interface.inputs
        for number, input_ in enumerate(inputs):
            self._frame.inputs[input_.name] = item(self._slot(number), self._float, input_)
        for number, (name, target) in enumerate(self._targets.items()):
            slot, kind = len(inputs) + 2 * number, _kind(target.dtype)
            copy = self._slot(slot).at("i8", row.chunk * self._slot(slot + 1, I64))
            base = item(copy, kind, self._interface.input(name))
            self._frame.gradients[name] = Adder(base, kind, target.shape, self._frame.reports)

    @contextmanager
    def _each_row(self, row: Row) -> Iterator[Callable[[Vector], None]]:
        frame, function, module = self._frame, self._function, self._module
        self._find_arrays(row)
        output = self._slot(len(self._interface.inputs))
        once = Statements(frame, row.coordinates, function.constant(I1, True))
        once.extend(module.prologue)
        for each in walk.statements(module.main):
            if isinstance(each, tree.Accumulate) and isinstance(each.target, tree.Variable):
                frame.row_sums[each.target] = function.slot(self._float, function.lanes, start=0)

        def each_vector(vector: Vector) -> None:
            result = Local(function.slot(self._float, function.lanes, start=0), vector.running)
            Statements(frame, vector.coordinates, vector.running, vector, result).block(module.main)
            if not self._targets:
                address = output.at(self._float, frame.reports.position.get())
                memory.store_running(address, result.slot.get(), vector.is_partial, vector.running)

        yield each_vector
        for variable, lanes in frame.row_sums.items():
            total = frame.locals[variable].slot
            total.set(total.get() + lanes.get().reduce("fadd"))
        once.extend(module.epilogue)
