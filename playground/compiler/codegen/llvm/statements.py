"""Code for statements. Lanes that part ways run both ways, each under a mask."""

from collections.abc import Callable
from contextlib import nullcontext

from playground.compiler.codegen.llvm import elementary, memory
from playground.compiler.codegen.llvm.frame import Frame, Local
from playground.compiler.codegen.llvm.ir import I1, I64, Reg
from playground.compiler.codegen.llvm.lanes import LaneValue, first_lane, register
from playground.compiler.codegen.llvm.open_windows import WriteWindow
from playground.compiler.codegen.llvm.sums import Adder
from playground.compiler.codegen.llvm.uniformity import UNIFORM, VARYING
from playground.compiler.codegen.llvm.values import Values
from playground.compiler.ir import tree, walk

_MOST_NODES_UNBRANCHED = 16


def _is_cheap(block: tree.Block) -> bool:
    """Whether running it for no lane costs less than asking whether any lane runs it."""
    if not all(isinstance(each, tree.Declare | tree.Assign | tree.SetOutput) for each in block):
        return False
    nodes = walk.expressions(block)
    return sum(map(elementary.size, nodes)) <= _MOST_NODES_UNBRANCHED and not any(
        isinstance(each, tree.Access | tree.Action) for each in nodes
    )


class Statements:
    def __init__(self, frame: Frame, values: Values, output: Local | None = None) -> None:
        self._frame = frame
        self._function = frame.function
        self._values = values
        self._output = output
        self._busiest_loop: tuple[Reg, Reg] | None = None  # its site, and its trips so far

    def block(self, block: tree.Block) -> None:
        used = self._frame.scratch.used
        self.extend(block)
        self._frame.scratch.used = used

    def extend(self, block: tree.Block) -> None:
        """As `block`, but what it declares lives on."""
        values, windows = self._values, self._frame.windows.get(id(block), ())
        outer = len(values.windows)
        for at, statement in enumerate(block):
            values.windows += [values.open(each) for each in windows if each.first == at]
            self._statement(statement)
            for each in [each for each in values.windows[outer:] if each.window.last == at]:
                each.close()
                values.windows.remove(each)

    def _statement(self, statement: tree.Statement) -> None:
        values = self._values
        match statement:
            case tree.Declare():
                self._declare(statement)
            case tree.Assign():
                self._store(self._frame.locals[statement.variable], values.of(statement.value))
            case tree.SetOutput() if self._output:
                self._store(self._output, values.of(statement.value))
            case tree.Write():
                self._write(statement)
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
        return self._function.lanes if self._values.spreads.variables[storage] == VARYING else 1

    def _declare(self, declare: tree.Declare) -> None:
        frame, variable, value = self._frame, declare.variable, self._values.of(declare.value)
        if variable not in frame.forms.writes:
            frame.fixed[variable] = value
            frame.locals.pop(variable, None)  # the other `main` may change it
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
        scratch, lanes = self._frame.scratch, self._lanes(array)
        is_history = isinstance(array, tree.Stack)
        local = (
            scratch.history(kind, lanes) if is_history else scratch.array(kind, array.length, lanes)
        )
        self._frame.arrays[array] = local, self._values.mask
        if not isinstance(array, tree.Stack):
            local.clear()

    def _store_element(self, element: tree.Element, value: Reg) -> None:
        (array, declared_under), mask = self._frame.arrays[element.array], self._values.mask
        index = self._values.safe_index(element)
        array.store(index, value, None if mask is declared_under and index.lanes == 1 else mask)

    def _write(self, write: tree.Write) -> None:
        frame, values = self._frame, self._values
        value, mask = values.register(write.value), values.mask
        window, column = values.through_window(write)
        if isinstance(window, WriteWindow) and column and window.mask is mask:
            window.write(column, value)
        elif offset := values.flat_offset(write):
            memory.store_lanes(frame.written[0].at(value.kind, offset), value, mask)
        else:
            shape, items = frame.interface.written, values.items(write)
            writer = memory.Writer(frame.written[0], value.kind, shape, frame.reports, items)
            writer.write([values.of(each) for each in write.indices], value, mask)

    def _accumulate(self, target: tree.Read, value: Reg) -> None:
        frame, values = self._frame, self._values
        shape, items = frame.interface.input(target.input).shape, values.items(target)
        adder = Adder(*frame.gradients[target.input], shape, frame.reports, items)
        log = frame.logs.get(target.input)
        is_plain = memory.is_certain(target, values.mask) and not log
        if is_plain and (offset := values.flat_offset(target)):
            adder.add_along(offset, value)
        else:
            indices, policy = values.indices(target)
            in_order = frame.interface.adds_in_order
            adder.add(target, indices, value, policy, values.mask, in_order=in_order, log=log)

    def _if(self, statement: tree.If) -> None:
        values, outer = self._values, self._values.mask
        condition = values.register(statement.condition)
        for block, negate in ((statement.if_true, False), (statement.if_false, True)):
            if block:
                taken = ~condition if negate else condition
                if taken.lanes > 1:
                    taken = values.mask = outer & taken
                is_unbranched = taken.lanes > 1 and _is_cheap(block)
                with nullcontext() if is_unbranched else self._function.when(taken.any()):
                    self.block(block)
        values.mask = outer

    def _loop(self, loop: tree.Loop) -> None:
        function, values = self._function, self._values
        outer, enclosing = values.mask, self._busiest_loop
        if loop.counter:
            self._declare(loop.counter)
        diverges = self._values.spreads.of(loop.condition) != UNIFORM
        looping = function.slot(I1, function.lanes, start=outer) if diverges else None
        poll = self._poller(loop)
        with function.loop() as go_on_if:
            if looping:
                values.mask = looping.get()
            condition = values.register(loop.condition)
            if looping:
                looping.set(values.mask & condition)
                condition = values.mask = looping.get()
            go_on_if(condition.any())
            poll()
            self.block(loop.body)
            self.block(loop.step)
        values.mask, self._busiest_loop = outer, enclosing

    def _poller(self, loop: tree.Loop) -> Callable[[], None]:
        """For each trip: gives up if the run is no longer wanted."""
        if loop.counter and loop.counter.variable in self._frame.brief_loops:
            return lambda: None
        reports = self._frame.reports
        trips, site = self._function.slot(I64, start=0), reports.site(loop)

        def poll() -> None:
            trips.set(trips.get() + 1)
            reports.stop_if_unwanted(self._count_in(site, trips.get()))

        return poll

    def _count_in(self, site: Reg, trips: Reg) -> Reg:
        """Of nested loops, the one with the most trips is likely the endless one."""
        if self._busiest_loop:
            outer_site, outer_trips = self._busiest_loop
            site = self._function.select(trips > outer_trips, site, outer_site)
            trips = self._function.intrinsic("smax", trips, outer_trips)
        self._busiest_loop = site, trips
        return site
