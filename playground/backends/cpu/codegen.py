"""A flat module to LLVM IR. Lanes that part ways run both ways, each under a mask."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from playground.backends.cpu import ir, memory, protocol
from playground.backends.cpu.elementary import Elementary
from playground.backends.cpu.ir import F64, I1, I32, I64, PTR, Reg, Slot
from playground.backends.cpu.lanes import (
    Consecutive,
    LaneValue,
    first_lane,
    register,
    spread_of,
)
from playground.backends.cpu.layout import Layout, Row, Vector
from playground.backends.cpu.primitives import Primitives
from playground.backends.cpu.reports import Reports, Site
from playground.backends.cpu.spread import CONSECUTIVE, UNIFORM, VARYING, Spreads, stays_consecutive
from playground.language import tree, walk
from playground.language.errors import CompileError
from playground.language.types import FLOAT


@dataclass(frozen=True)
class Generated:
    text: str
    sites: tuple[Site, ...]
    layout: Layout


def generate(module: tree.Module, float_kind: str) -> Generated:
    return _Generator(module, float_kind).generate()


@dataclass(frozen=True)
class _Local:
    slot: Slot
    mask: Reg  # that of its declaration: other lanes never see the variable


class _Generator:
    _row: Row
    _vector: Vector
    _coordinates: list[LaneValue]
    _mask: Reg
    _output: _Local

    def __init__(self, module: tree.Module, float_kind: str) -> None:
        self._module = module
        self._interface = module.interface
        self._float = float_kind
        self._layout = Layout(module)
        self._function = ir.Function(ir.Module(self._layout.lanes), protocol.ENTRY, [(PTR, 1)] * 3)
        self._launch, uniforms, report = self._function.parameters
        self._reports = Reports(self._launch, report)
        self._spreads = Spreads(module, self._layout.spreads())
        self._primitives = Primitives(float_kind, Elementary(module))
        self._locals: dict[tree.Variable, _Local] = {}
        self._uniforms = self._load_uniforms(uniforms)
        self._inputs: dict[str, Reg] = {}
        self._busiest_loop: tuple[Reg, Reg] | None = None  # its site, and its trips so far

    def generate(self) -> Generated:
        self._layout.visit(self._launch, self._reports, self._each_row)
        self._reports.finish()
        text = str(self._function.module)
        return Generated(text, tuple(self._reports.sites), self._layout)

    def _load_uniforms(self, address: Reg) -> dict[tree.Uniform, Reg]:
        values: dict[tree.Uniform, Reg] = {}
        for name, type_ in self._module.uniforms:
            for component in range(type_.size):
                value, kind = (
                    address.at(F64, len(values)).load(F64),
                    self._primitives.kind(type_.scalar),
                )
                if type_.scalar != FLOAT:
                    value = value.cast("fptosi", I64).cast("trunc", kind)
                elif kind != F64:
                    value = value.cast("fptrunc", kind)
                values[tree.Uniform(name, component, type_.scalar)] = value
        return values

    def _each_row(self, row: Row) -> Callable[[Vector], None]:
        for slot, input_ in enumerate(self._interface.inputs, start=protocol.FIRST_INPUT):
            base = self._launch.at(I64, slot).load(PTR)
            item = row.item * math.prod(input_.shape) if input_.batched else 0
            self._inputs[input_.name] = base.at(self._float, item)
        output = self._launch.at(I64, protocol.OUTPUT).load(PTR)
        self._row, self._coordinates = row, row.coordinates
        self._mask = self._function.lane_numbers() < 1
        self._block(self._module.prologue)

        def each_vector(vector: Vector) -> None:
            self._vector, self._coordinates, self._mask = vector, vector.coordinates, vector.running
            self._output = _Local(
                self._function.slot(self._float, self._layout.lanes, start=0), self._mask
            )
            self._block(self._module.main)
            address = output.at(self._float, self._reports.position.get())
            memory.store_running(
                address, self._output.slot.get(), vector.is_partial, vector.running
            )

        return each_vector

    def _block(self, block: tree.Block) -> None:
        for statement in block:
            match statement:
                case tree.Declare():
                    self._declare(statement)
                case tree.Assign():
                    self._store(self._locals[statement.variable], self._value(statement.value))
                case tree.SetOutput():
                    self._store(self._output, self._value(statement.value))
                case tree.If():
                    self._if(statement)
                case tree.Loop():
                    self._loop(statement)
                case _:
                    raise AssertionError(f"{statement} is left after flattening")

    def _declare(self, declare: tree.Declare) -> None:
        variable = declare.variable
        lanes = self._layout.lanes if self._spreads.of(variable) == VARYING else 1
        slot = self._function.slot(self._primitives.kind(variable.type), lanes)
        self._locals[variable] = _Local(slot, self._mask)
        self._store(self._locals[variable], self._value(declare.value))

    def _store(self, local: _Local, value: LaneValue) -> None:
        if local.slot.lanes == 1:
            local.slot.set(first_lane(value))
        elif local.mask is self._mask:
            local.slot.set(register(value))
        else:
            local.slot.set(self._function.select(self._mask, register(value), local.slot.get()))

    def _if(self, statement: tree.If) -> None:
        function, outer = self._function, self._mask
        condition = register(self._value(statement.condition))
        for block, negate in ((statement.if_true, False), (statement.if_false, True)):
            if block:
                taken = ~condition if negate else condition
                if taken.lanes > 1:
                    taken = self._mask = outer & taken
                with function.when(taken.any()):
                    self._block(block)
        self._mask = outer

    def _loop(self, loop: tree.Loop) -> None:
        function, outer, enclosing = self._function, self._mask, self._busiest_loop
        if loop.counter:
            self._declare(loop.counter)
        diverges = self._spreads.of(loop.condition) != UNIFORM
        looping = function.slot(I1, self._layout.lanes, start=outer) if diverges else None
        trips, site = function.slot(I64, start=0), self._reports.site(loop)
        with function.loop() as go_on_if:
            if looping:
                self._mask = looping.get()
            condition = register(self._value(loop.condition))
            if looping:
                condition = self._mask = self._mask & condition
                looping.set(condition)
            go_on_if(condition.any())
            trips.set(trips.get() + 1)
            self._reports.stop_if_unwanted(self._count_in(site, trips.get()))
            self._block(loop.body + loop.step)
        self._mask, self._busiest_loop = outer, enclosing

    def _count_in(self, site: Reg, trips: Reg) -> Reg:
        """Of nested loops, the one with the most trips is likely the endless one."""
        if self._busiest_loop:
            outer_site, outer_trips = self._busiest_loop
            site = self._function.select(trips > outer_trips, site, outer_site)
            trips = self._function.intrinsic("smax", trips, outer_trips)
        self._busiest_loop = site, trips
        return site

    def _value(self, expression: tree.Expression) -> LaneValue:
        match expression:
            case tree.Constant():
                return self._function.constant(
                    self._primitives.kind(expression.type), expression.value
                )
            case tree.Variable():
                value = self._locals[expression].slot.get()
                return Consecutive(value) if self._spreads.of(expression) == CONSECUTIVE else value
            case tree.Extent():
                return self._function.constant(I32, dict(self._interface.extents)[expression.name])
            case tree.Uniform():
                return self._uniforms[expression]
            case tree.Coordinate():
                return self._coordinates[expression.axis]
            case tree.Apply():
                return self._apply(expression)
            case tree.Select():
                return self._select(expression)
            case tree.Pick():
                return self._pick(expression)
            case tree.Read():
                return self._read(expression)
        raise CompileError("the CPU cannot run arrays yet", expression.span)

    def _apply(self, apply: tree.Apply) -> LaneValue:
        operands = [self._value(operand) for operand in apply.operands]
        if stays_consecutive(apply, [spread_of(operand) for operand in operands]):
            return Consecutive(self._primitives.apply(apply, [first_lane(o) for o in operands]))
        return self._primitives.apply(apply, [register(operand) for operand in operands])

    def _select(self, select: tree.Select) -> Reg:
        """Both sides are computed. The mask keeps the side not chosen from failing."""
        outer, condition = self._mask, register(self._value(select.condition))
        sides = []
        for side, negate in ((select.if_true, False), (select.if_false, True)):
            if walk.can_fail(side):
                self._mask = outer & (~condition if negate else condition)
            sides.append(register(self._value(side)))
        self._mask = outer
        return self._function.select(condition, *sides)

    def _pick(self, pick: tree.Pick) -> Reg:
        result, *others = [register(self._value(option)) for option in pick.options]
        index = register(self._value(pick.index))
        if self._interface.out_of_bounds == "raise":
            outside = memory.is_outside(index, len(pick.options))
            self._reports.fail_if(self._mask & outside, pick, [index])
        for position, option in enumerate(others, start=1):
            result = self._function.select(index >= position, option, result)
        return result

    def _read(self, read: tree.Read) -> Reg:
        shape, base = self._interface.input(read.input).shape, self._inputs[read.input]
        reader = memory.Reader(base, self._float, shape, self._reports)
        if read.indices is not None:
            indices = [self._value(index) for index in read.indices]
            return reader.read(read, indices, self._interface.out_of_bounds, self._mask)
        if self._spreads.of(read) != UNIFORM and math.prod(shape) == math.prod(
            self._interface.output_shape
        ):
            vector = self._vector
            address = base.at(self._float, self._row.offset + vector.column)
            return memory.load_running(address, self._float, vector.is_partial, vector.running)
        zero = self._function.constant(I32, 0)
        indices = [
            zero if axis is None else self._coordinates[axis]
            for axis in self._interface.broadcast_axes(read.input)
        ]
        return reader.read(read, indices, "clamp", self._mask)
