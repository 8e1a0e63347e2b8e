"""Code for statements. Lanes that part ways run both ways, each under a mask."""

from collections.abc import Sequence

from playground.backends.cpu.frame import Frame, Local
from playground.backends.cpu.ir import I1, I64, Reg
from playground.backends.cpu.lanes import LaneValue, first_lane, register
from playground.backends.cpu.layout import Vector
from playground.backends.cpu.spread import UNIFORM, VARYING
from playground.backends.cpu.sums import Adder
from playground.backends.cpu.values import Values
from playground.language import tree


class Statements:
    def __init__(
        self,
        frame: Frame,
        coordinates: Sequence[LaneValue],
        mask: Reg,
        vector: Vector | None = None,
        output: Local | None = None,
    ) -> None:
        self._frame = frame
        self._function = frame.function
        self._values = Values(frame, coordinates, mask, vector)
        self._output = output
        self._busiest_loop: tuple[Reg, Reg] | None = None  # its site, and its trips so far

    def block(self, block: tree.Block) -> None:
        used = self._frame.scratch.used
        self.extend(block)
        self._frame.scratch.used = used

    def extend(self, block: tree.Block) -> None:
        """As `block`, but what it declares lives on."""
        values = self._values
        for statement in block:
            match statement:
                case tree.Declare():
                    self._declare(statement)
                case tree.Assign():
                    self._store(self._frame.locals[statement.variable], values.of(statement.value))
                case tree.SetOutput() if self._output:
                    self._store(self._output, values.of(statement.value))
                case tree.If():
                    self._if(statement)
                case tree.Loop():
                    self._loop(statement)
                case tree.DeclareArray():
                    self._declare_array(statement.array)
                case tree.Store():
                    self._store_element(statement.element, values.register(statement.value))
                case tree.Accumulate():
                    self._accumulate(statement.target, values.register(statement.value))
                case _:
                    raise AssertionError(f"{statement} is left after lowering")

    def _lanes(self, storage: tree.Storage) -> int:
        return self._function.lanes if self._frame.spreads.variables[storage] == VARYING else 1

    def _declare(self, declare: tree.Declare) -> None:
        frame, variable, value = self._frame, declare.variable, self._values.of(declare.value)
        if variable not in frame.changing:
            frame.fixed[variable] = value
            return
        slot = self._function.slot(frame.primitives.kind(variable.type), self._lanes(variable))
        frame.locals[variable] = Local(slot, self._values.mask)
        self._store(frame.locals[variable], value)

    def _store(self, local: Local, value: LaneValue) -> None:
        mask = self._values.mask
        if local.slot.lanes == 1:
            local.slot.set(first_lane(value))
        elif local.mask is mask:
            local.slot.set(register(value))
        else:
            local.slot.set(self._function.select(mask, register(value), local.slot.get()))

    def _declare_array(self, array: tree.Array) -> None:
        kind = self._frame.primitives.kind(array.type)
        local = self._frame.scratch.array(kind, array.length, self._lanes(array))
        self._frame.arrays[array] = local, self._values.mask
        if not isinstance(array, tree.Stack):
            local.clear()

    def _store_element(self, element: tree.Element, value: Reg) -> None:
        (array, declared_under), mask = self._frame.arrays[element.array], self._values.mask
        index = self._values.safe_index(element)
        array.store(index, value, None if mask is declared_under and index.lanes == 1 else mask)

    def _accumulate(self, target: tree.Read | tree.Variable | tree.Element, value: Reg) -> None:
        frame, values = self._frame, self._values
        if isinstance(target, tree.Variable):
            lanes = frame.row_sums[target]
            lanes.set(lanes.get() + self._function.select(values.mask, value, 0))
        elif isinstance(target, tree.Element):
            array, _ = frame.arrays[target.array]
            adder = Adder(array.base, array.kind, (array.length,), frame.reports)
            index = values.of(target.index)
            adder.add(target, [index], value, values.array_policy(target), values.mask)
        else:
            indices, policy = values.indices(target)
            frame.gradients[target.input].add(target, indices, value, policy, values.mask)

    def _if(self, statement: tree.If) -> None:
        values, outer = self._values, self._values.mask
        condition = values.register(statement.condition)
        for block, negate in ((statement.if_true, False), (statement.if_false, True)):
            if block:
                taken = ~condition if negate else condition
                if taken.lanes > 1:
                    taken = values.mask = outer & taken
                with self._function.when(taken.any()):
                    self.block(block)
        values.mask = outer

    def _loop(self, loop: tree.Loop) -> None:
        function, values, reports = self._function, self._values, self._frame.reports
        outer, enclosing = values.mask, self._busiest_loop
        if loop.counter:
            self._declare(loop.counter)
        diverges = self._frame.spreads.of(loop.condition) != UNIFORM
        looping = function.slot(I1, function.lanes, start=outer) if diverges else None
        trips, site = function.slot(I64, start=0), reports.site(loop)
        with function.loop() as go_on_if:
            if looping:
                values.mask = looping.get()
            condition = values.register(loop.condition)
            if looping:
                condition = values.mask = values.mask & condition
                looping.set(condition)
            go_on_if(condition.any())
            trips.set(trips.get() + 1)
            reports.stop_if_unwanted(self._count_in(site, trips.get()))
            self.block(loop.body + loop.step)
        values.mask, self._busiest_loop = outer, enclosing

    def _count_in(self, site: Reg, trips: Reg) -> Reg:
        """Of nested loops, the one with the most trips is likely the endless one."""
        if self._busiest_loop:
            outer_site, outer_trips = self._busiest_loop
            site = self._function.select(trips > outer_trips, site, outer_site)
            trips = self._function.intrinsic("smax", trips, outer_trips)
        self._busiest_loop = site, trips
        return site
