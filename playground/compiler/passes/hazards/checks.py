"""Puts a check beside each access that needs one.

A cell has up to six records, each in a table of its own. `WRITE` is the last store, and `TWIN` an
unordered store of the same value. Reads have two: the first that is not ordered before the others,
and the one farthest from it in the tree of tiles, warps and blocks. Whatever is ordered after both
is then ordered after all. Atomics have two alike.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, cast

from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.grid_faults import Verb
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.races import compared_and_swapped
from playground.compiler.ir.tree import Expression, both, either, negation
from playground.compiler.ir.types import DOUBLE, FLOAT, LONG
from playground.compiler.passes.hazards.ordering import MOST_THREADS, Ordering, thread_of
from playground.compiler.passes.hazards.sites import Site, sites_in
from playground.compiler.passes.instrumenting import Writer, all_of, op, select

Aliases: TypeAlias = tuple[Memory, ...]  # memories that overlap, and so share their records

WRITE, TWIN = "write", "twin"
PAIRS: dict[Verb, tuple[str, str]] = {
    "reads": ("read", "far read"),
    "atomically updates": ("atomic", "far atomic"),
}
# Each has a row for the thread's record, for the index and for the other record; a column a thread.
RACES, UNWRITTEN = "race reports", "unwritten reports"
# A hash set of who stored a twin where in this epoch: those may read the value that they stored.
TWINS, TWINS_SIZE = "twins seen", 2**20
STOP = "the checks found a hazard"  # the message of the assertion that ends the run
_ODD_MIXER = 0x9E3779B97F4A7C15


def table_name(memory: Memory, role: str) -> str:
    return f"{role} of {memory.name}"


@dataclass(frozen=True, eq=False)
class CheckedKernel:
    kernel: GridKernel
    sites: tuple[Site, ...]
    site_bits: int
    granules: dict[Aliases, int]  # the bytes in a cell


class Scope(NamedTuple):
    """What the checks are specialised on."""

    watched: tuple[Aliases, ...]  # accesses to other memories stay as they are
    threads: int  # of a block
    shared_bytes: int  # at least the launch's


@dataclass(frozen=True)
class Cell:
    site: Site
    address: tree.Address  # of the access, with a variable for its index
    number: Expression
    record: tree.Variable  # of this access
    rival: tree.Variable  # a record that it races with, or zero

    @property
    def space(self) -> str:
        return self.address.memory.space


class Checker:
    def __init__(self, kernel: GridKernel, scope: Scope) -> None:
        self._scope, watched = scope, scope.watched
        self._code = code = Writer(kernel)
        self._sites = sites_in(code.original)
        self._site_bits = len(self._sites).bit_length()
        self._order = Ordering(code, kernel, self._site_bits, scope.threads)
        self._swapped = compared_and_swapped(kernel)
        self._aliases = {memory: group for group in watched for memory in group}
        self._sites_of = {
            group: [each for each in self._sites.values() if each.address.memory in group]
            for group in watched
        }
        self._granules = {
            group: min((each.address.format.size for each in sites), default=1)
            for group, sites in self._sites_of.items()
        }

    def checked(self) -> CheckedKernel:
        for each in walk.rewritten(self._code.original, self._changed):
            self._code.add(each)
        self._end_thread()
        sites = tuple(self._sites.values())
        return CheckedKernel(self._code.finished(), sites, self._site_bits, self._granules)

    def _end_thread(self) -> None:
        """For a subclass to write what a thread does last."""

    def _changed(self, statement: tree.Statement) -> tree.Block:
        self._code.span, site = statement.span, self._sites.get(id(statement))
        with self._code.apart() as block:
            if isinstance(statement, tree.Barrier):
                self._order.barrier(statement)
            elif site and site.address.memory in self._aliases:
                self._access(statement, site)
            else:
                self._code.add(statement)
        return tuple(block)

    def _access(self, statement: tree.Statement, site: Site) -> None:
        """The kernel's own access comes first, so that it is the one to fail out of range."""
        code = self._code
        if isinstance(statement, tree.StoreMemory):
            value = code.let("value", statement.value)
            address = replace(site.address, index=code.let("index", site.address.index))
            self._store(site, tree.StoreMemory(address, value, statement.span))
            return
        assignment = cast(tree.Assign, statement)
        address = replace(site.address, index=code.let("index", site.address.index))
        action = replace(cast(tree.Load | tree.Atomic, assignment.value), address=address)
        code.add(replace(assignment, value=action))
        is_exchange = isinstance(action, tree.Atomic) and action.operation == "exch"
        for cell in self._cells(site, address):
            self._read(cell, needs_value=not is_exchange)
        if isinstance(action, tree.Atomic) and address.memory.space == "global":
            self._order.acquire()

    def _cells(self, site: Site, address: tree.Address) -> list[Cell]:
        count = address.format.size // self._granules[self._aliases[address.memory]]
        record, rival = self._order.record(site.number), self._code.let("rival", tree.zero(LONG))
        numbers = [op("+", op("*", address.index, count), each) for each in range(count)]
        return [
            Cell(site, address, each, record, rival)
            for each in (numbers if count > 1 else [address.index])
        ]

    def _meets(self, site: Site, verb: Verb) -> bool:
        """Whether it could race with an access of that kind."""
        group = self._aliases[site.address.memory]
        if "writes" not in (verb, site.verb) and (verb == site.verb or self._swapped & set(group)):
            return False
        return any(each.verb == verb and site.may_meet(each) for each in self._sites_of[group])

    def _is_contested(self, site: Site) -> bool:
        return any(self._meets(site, each) for each in ("writes", *PAIRS))

    def _table(self, cell: Cell, role: str) -> tuple[Memory, Expression]:
        memory = cell.address.memory
        if memory.space == "global":
            return self._code.table(table_name(memory, role)), cell.number
        size = self._scope.shared_bytes if memory.size is None else memory.size
        cells = -(-size // self._granules[self._aliases[memory]])
        return self._code.block_table(table_name(memory, role), cells), cell.number

    def _read(self, cell: Cell, *, needs_value: bool) -> None:
        """Or an atomic."""
        code, site = self._code, cell.site
        meets_writes, is_contested = self._meets(site, "writes"), self._is_contested(site)
        if meets_writes or cell.space == "shared":
            write = code.load(*self._table(cell, WRITE))
        if cell.space == "shared" and needs_value:
            self._report_unwritten(cell, op("==", write, 0))
        elif cell.space == "shared":  # as if written before the block's first epoch
            code.store(*self._table(cell, WRITE), op("max", write, self._order.block_start))
        if meets_writes:
            self._compare_with_write(cell, write)
        if is_contested:
            self._compare_with_pairs(cell, tree.TRUE)
            self._report_race(cell)
        # A global atomic is always recorded, to tell who wrote the element.
        if is_contested or (cell.space == "global" and site.verb != "reads"):
            self._record_in_pair(cell)

    def _compare_with_write(self, cell: Cell, write: Expression) -> None:
        code = self._code
        with code.when(self._order.is_unordered(write, cell.space)):
            slot, tag = self._twin_entry(cell, code.thread)
            seen = code.load(code.table(TWINS), slot)
            code.set(cell.rival, select(op("==", seen, tag), cell.rival, write))

    def _store(self, site: Site, store: tree.StoreMemory) -> None:
        old = self._code.let("old", tree.Load(store.address))
        self._code.add(store)
        for cell in self._cells(site, store.address):
            self._write(cell, old, store.value)

    def _write(self, cell: Cell, old: Expression, value: Expression) -> None:
        code, order, own, rival = self._code, self._order, cell.record, cell.rival
        before = code.load(*self._table(cell, WRITE))
        code.store(*self._table(cell, WRITE), own)
        winner = code.load(*self._table(cell, WRITE))
        has_lost = code.let("has_lost", op("!=", winner, own))
        is_recent = code.let("is_recent", order.is_recent(before, cell.space))
        changes = code.let("changes", _differ(old, value))
        with code.when(either(is_recent, has_lost)):
            twin = code.load(*self._table(cell, TWIN))
            clashes = order.is_unordered(before, cell.space)
            twin_clashes = order.is_unordered(twin, cell.space)
            code.set(rival, select(both(changes, twin_clashes), twin, rival))
            code.set(rival, select(both(changes, clashes), before, rival))
            stayed = code.let("stayed", tree.Load(cell.address))
            code.set(rival, select(both(has_lost, _differ(stayed, value)), winner, rival))
            with code.when(either(clashes, has_lost)):
                code.store(*self._table(cell, TWIN), select(clashes, before, own))
                if self._meets(cell.site, "reads"):
                    is_near = both(clashes, op(">=", before, order.epoch))
                    for thread in (code.thread, select(is_near, thread_of(before), code.thread)):
                        code.store(code.table(TWINS), *self._twin_entry(cell, thread))
        self._compare_with_pairs(cell, either(changes, negation(is_recent)))
        self._report_race(cell)

    def _twin_entry(self, cell: Cell, thread: Expression) -> tuple[Expression, Expression]:
        salt = self._sites_of[self._aliases[cell.address.memory]][0].number
        row = op("+", cell.number, salt * _ODD_MIXER)
        slot = op("+", op("*", row, self._scope.threads), thread)
        key = op("+", op("long", cell.number), salt << 32)
        return op("&", slot, TWINS_SIZE - 1), op("^", self._order.epoch, op("*", key, _ODD_MIXER))

    def _compare_with_pairs(self, cell: Cell, minds_reads: Expression) -> None:
        for verb, roles in PAIRS.items():
            for role in roles if self._meets(cell.site, verb) else ():
                other = self._code.load(*self._table(cell, role))
                races: Expression = self._order.is_unordered(other, cell.space)
                races = both(races, minds_reads) if verb == "reads" else races
                self._code.set(cell.rival, select(races, other, cell.rival))

    def _record_in_pair(self, cell: Cell) -> None:
        code, order, own = self._code, self._order, cell.record
        near, far = (self._table(cell, role) for role in PAIRS[cell.site.verb])
        with code.when(negation(order.is_unordered(code.load(*near), cell.space))):
            code.store(*near, own)
        first = code.load(*near)
        with code.when(op("!=", first, own)):
            if not order.has_warp_barriers:
                code.store(*far, own)
                return
            with code.forever():  # of lanes in lockstep, a nearer one's store may stay at first
                kept = code.load(*far)
                own_closeness, kept_closeness = (
                    op("clz", op("^", each, thread_of(first)))
                    for each in (code.thread, thread_of(kept))
                )
                is_as_far = op("<=", kept_closeness, own_closeness)
                stays = all_of(order.is_unordered(kept, cell.space), is_as_far)
                code.jump_if(either(op("==", kept, own), stays), tree.Jump("break", code.span))
                code.store(*far, own)

    def _report(self, table: str, *rows: Expression) -> None:
        code = self._code
        for row, value in enumerate(rows):
            code.store(code.table(table), op("+", code.thread, row * MOST_THREADS), value)

    def _stop(self) -> None:
        self._code.add(tree.Assert(tree.FALSE, "assertion", STOP, self._code.span))

    def _report_race(self, cell: Cell) -> None:
        with self._code.when(op("!=", cell.rival, 0)):
            self._report(RACES, cell.record, cell.address.index, cell.rival)
            self._stop()

    def _report_unwritten(self, cell: Cell, is_unwritten: Expression) -> None:
        """A store may yet come in this epoch, and a race with it is then the better report."""
        code = self._code
        with code.when(is_unwritten):
            with code.when(op("==", code.load(code.table(UNWRITTEN), code.thread), 0)):
                self._report(UNWRITTEN, cell.record, cell.address.index)
            if not self._is_contested(cell.site):
                self._stop()


def _differ(first: Expression, second: Expression) -> Expression:
    if first.type not in (FLOAT, DOUBLE):
        return op("!=", first, second)
    is_a_number = either(op("==", first, first), op("==", second, second))
    return both(op("!=", first, second), is_a_number)
