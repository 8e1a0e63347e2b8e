"""Code for the expressions and statements that only a grid kernel has."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from playground.compiler import limits
from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.frame import Frame
from playground.compiler.codegen.llvm.grid import warps
from playground.compiler.codegen.llvm.grid.accesses import Access, Memories
from playground.compiler.codegen.llvm.grid.masks import bits_of
from playground.compiler.codegen.llvm.grid.patterns import GangSpreads
from playground.compiler.codegen.llvm.grid.protocol import Usage
from playground.compiler.codegen.llvm.ir import F64, FLOATS, I32, I64, Reg
from playground.compiler.codegen.llvm.lanes import LaneValue, Patterned, first_lane
from playground.compiler.codegen.llvm.statements import Statements
from playground.compiler.codegen.llvm.values import Values
from playground.compiler.ir import tree
from playground.compiler.ir.types import INT, LONG


@dataclass(frozen=True)
class Gang:
    """What the code for all of its statements shares."""

    frame: Frame
    usage: Usage
    spreads: GangSpreads
    memories: Memories
    warp: warps.Warp
    coordinates: Sequence[LaneValue]
    log: Reg
    kept: Collection[tree.Storage]


class GangValues(Values):
    def __init__(self, gang: Gang, mask: Reg) -> None:
        """There are no tensors, so it needs nothing that addresses them."""
        self._gang, self._frame, self._function = gang, gang.frame, gang.frame.function
        self._interface, self._coordinates = gang.frame.interface, gang.coordinates
        self.spreads, self.windows, self.mask = gang.spreads, [], mask

    def of(self, expression: tree.Expression) -> LaneValue:
        frame = self._frame
        match expression:
            case tree.Variable() if expression in frame.locals:
                return self._patterned(expression, frame.locals[expression].slot.get())
            case tree.Load(address):
                return self.access(address).load(frame.primitives.kind(address.type))
            case tree.Atomic(operation, address):
                operands = [self.register(each) for each in expression.operands]
                return self.access(address).update(operation, operands)
            case tree.Shuffle(value, lane):
                awaited = self.meet(expression)
                return warps.shuffled(self.register(value), self.register(lane), awaited, self.mask)
            case tree.Ballot(condition):
                awaited = self.meet(expression)
                return bits_of(self.mask & self.register(condition)) & awaited
        return super().of(expression)

    def access(self, address: tree.Address) -> Access:
        index, pattern = self.of(address.index), self._gang.spreads.pattern(address.index)
        return Access(self._gang.memories, address, index, pattern, self.mask)

    def meet(self, at: tree.Shuffle | tree.Ballot | tree.Barrier) -> Reg:
        """Gives its mask."""
        if at.mask is None:
            return self._function.constant(I32, -1)
        self._gang.warp.meet(at, awaited := self.register(at.mask), self.mask)
        return awaited

    def safe_index(self, element: tree.Element) -> Reg:
        index, length = self.register(element.index), element.array.length
        if not element.in_range:
            outside = memory.is_outside(index, length)
            self._gang.memories.reports.fail_where(outside, self.mask, element, index)
        return index if memory.is_certain(element, self.mask) else memory.clamped(index, length)

    def _patterned(self, expression: tree.Expression, first: Reg) -> LaneValue:
        pattern = self._gang.spreads.pattern(expression)
        return Patterned(first, pattern.offsets) if pattern and pattern.offsets else first

    def _apply(self, apply: tree.Apply) -> LaneValue:
        primitives = self._frame.primitives
        if self._gang.spreads.pattern(apply) is None:
            return primitives.apply(apply, [self.register(each) for each in apply.operands])
        firsts = [first_lane(self.of(each)) for each in apply.operands]
        return self._patterned(apply, primitives.apply(apply, firsts))


class GangStatements(Statements):
    _values: GangValues

    def __init__(self, gang: Gang, values: GangValues) -> None:
        super().__init__(gang.frame, values)
        self._gang, self._reports = gang, gang.memories.reports

    def _statement(self, statement: tree.Statement) -> None:
        values = self._values
        match statement:
            case _ if addition := self._gang.usage.plain_addition(statement):
                term = values.register(addition.operands[0])
                values.access(addition.address).add(term)
                self._declare_unread(statement)
            case tree.StoreMemory(address):
                value = values.register(statement.value)
                values.access(address).store(value)
            case tree.Barrier():
                values.meet(statement)
            case tree.Assert(condition):
                nothing = self._function.constant(I32, 0)
                self._reports.fail_where(
                    ~values.register(condition), values.mask, statement, nothing
                )
            case tree.Print():
                self._print(statement)
            case tree.DeclareArray(tree.Stack() as stack):  # its length is known, and it is unset
                if stack not in self._gang.kept:
                    kind = self._frame.primitives.kind(stack.type)
                    own = self._frame.scratch.array(kind, stack.length, self._lanes(stack))
                    self._frame.arrays[stack] = own, values.mask
            case tree.DeclareArray(array) if array in self._gang.kept:
                self._clear(array)
            case _:
                super()._statement(statement)

    def _declare_unread(self, statement: tree.Statement) -> None:
        """Other statements may still assign to its variable."""
        if isinstance(statement, tree.Declare):
            self._declare(
                tree.Declare(statement.variable, tree.zero(statement.variable.type), statement.span)
            )

    def _clear(self, array: tree.Array) -> None:
        function, mask = self._function, self._values.mask
        local, owners = self._frame.arrays[array]
        if owners is mask:
            local.clear()
            return
        index = function.slot(I32, start=0)
        with function.loop() as go_on_if:
            go_on_if(index.get() < array.length)
            local.store(index.get(), function.constant(local.kind, 0), mask)
            index.set(index.get() + 1)

    def _print(self, statement: tree.Print) -> None:
        """A record has its site, and then its values. Calls past the limit are just counted."""
        function, log, words = self._function, self._gang.log, []
        for each in statement.arguments:
            value = self._values.register(each)
            is_float, is_signed = value.kind in FLOATS, each.type in (INT, LONG)
            words.append(value.resized(F64 if is_float else I64, signed=is_signed))
        site = self._reports.site(statement).resized(I64)
        with (
            function.when(~self._reports.has_failed()),
            memory.each_lane(self._values.mask, *words) as own,
        ):
            with function.when((count := log.load(I64)) < limits.PRINTF_CALLS):
                record = log.at(I64, count * self._gang.usage.record_length + 1)
                for at, word in enumerate([site, *own]):
                    record.at(I64, at).store(word)
            log.store(count + 1)
