"""Lighter checks, which only tell whether the full ones are needed. Blocks may run side by side.

They miss nothing that those find. In shared memory they take equal values for a race, and in global
memory any cell that two threads touch.

A thread claims a global cell with a plain load and store. Two cores may both find it free, but
then the threads count more claims than there are claimed cells.
"""

from playground.compiler.ir import tree
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression, both, either, negation
from playground.compiler.ir.types import INT
from playground.compiler.passes.hazards.checks import STOP, WRITE, Cell, Checker, Scope, table_name
from playground.compiler.passes.hazards.sites import Site
from playground.compiler.passes.instrumenting import op, select

OWNER = "owner"  # an int for each global cell: its thread's number in the grid, plus one
CLAIMS = "claims made"  # an int for each thread of the grid


class Screener(Checker):
    def __init__(self, kernel: GridKernel, scope: Scope) -> None:
        super().__init__(kernel, scope)
        code = self._code
        first = op("*", op("int", code.block_number), scope.threads)
        self._number = code.let("number", op("+", first, code.thread))
        self._claims = code.let("claims", tree.zero(INT))

    def _changed(self, statement: tree.Statement) -> tree.Block:
        if not (isinstance(statement, tree.Jump) and statement.kind == "return"):
            return super()._changed(statement)
        with self._code.apart() as block:
            self._end_thread()
        return *block, statement

    def _end_thread(self) -> None:
        self._code.store(self._code.table(CLAIMS, Format.INT32), self._number, self._claims)

    def _suspect(self, condition: Expression) -> None:
        self._code.add(tree.Assert(negation(condition), "assertion", STOP, self._code.span))

    def _claim(self, cell: Cell) -> None:
        code, own = self._code, op("+", self._number, 1)
        owners = code.table(table_name(cell.address.memory, OWNER), Format.INT32)
        before = code.load(owners, cell.number)
        code.store(owners, cell.number, own)
        is_taken = both(op("!=", before, 0), op("!=", before, own))
        self._suspect(either(is_taken, op("!=", code.load(owners, cell.number), own)))
        code.set(self._claims, op("+", self._claims, op("int", op("==", before, 0))))

    def _read(self, cell: Cell, *, needs_value: bool) -> None:
        if cell.space == "shared":
            super()._read(cell, needs_value=needs_value)
        elif self._is_contested(cell.site):
            self._claim(cell)

    def _store(self, site: Site, store: tree.StoreMemory) -> None:
        code = self._code
        code.add(store)
        for cell in self._cells(site, store.address):
            if cell.space == "global":
                self._claim(cell)
                continue
            clashes = self._order.is_unordered(code.load(*self._table(cell, WRITE)), cell.space)
            code.store(*self._table(cell, WRITE), cell.record)
            has_lost = op("!=", code.load(*self._table(cell, WRITE)), cell.record)
            code.set(cell.rival, select(either(clashes, has_lost), cell.record, cell.rival))
            self._compare_with_pairs(cell, tree.TRUE)
            self._report_race(cell)

    def _compare_with_write(self, cell: Cell, write: Expression) -> None:
        self._suspect(self._order.is_unordered(write, cell.space))

    def _report_race(self, cell: Cell) -> None:
        self._suspect(op("!=", cell.rival, 0))

    def _report_unwritten(self, cell: Cell, is_unwritten: Expression) -> None:
        self._suspect(is_unwritten)
