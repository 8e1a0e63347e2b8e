"""A kernel's accesses to memory, and which of them could run between the same two barriers."""

from collections import defaultdict
from dataclasses import dataclass

from playground.compiler.analysis.accesses import address_of
from playground.compiler.ir import tree
from playground.compiler.ir.grid_faults import Verb

_START = 0
_Barriers = frozenset[int]  # by id: those that a thread may have passed last
_NONE: _Barriers = frozenset()


@dataclass(frozen=True)
class Site:
    number: int
    verb: Verb
    address: tree.Address
    after: _Barriers

    def may_meet(self, other: "Site") -> bool:
        """Whether two threads could be at these, unordered. No barrier orders two blocks."""
        return self.address.memory.space == "global" or bool(self.after & other.after)


def sites_in(main: tree.Block) -> dict[int, Site]:
    """By the id of the statement."""
    flow = _Flow()
    while flow.has_grown:
        flow.has_grown = False
        flow.block(main, frozenset([_START]), None)
    return {
        key: Site(number, _verb(statement), address, flow.reaching[key, "access"])
        for number, (key, (statement, address)) in enumerate(flow.accesses.items())
    }


def _verb(statement: tree.Statement) -> Verb:
    if isinstance(statement, tree.Declare | tree.Assign):
        return "reads" if isinstance(statement.value, tree.Load) else "atomically updates"
    return "writes"


class _Flow:
    """Reaching definitions, of which each barrier of the block is one."""

    def __init__(self) -> None:
        self.reaching: dict[tuple[int, str], _Barriers] = defaultdict(frozenset)
        self.accesses: dict[int, tuple[tree.Statement, tree.Address]] = {}
        self.has_grown = True

    def _join(self, statement: tree.Statement | None, place: str, last: _Barriers) -> _Barriers:
        key = id(statement), place
        self.has_grown |= not last <= self.reaching[key]
        self.reaching[key] |= last
        return self.reaching[key]

    def block(self, block: tree.Block, last: _Barriers, loop: tree.Loop | None) -> _Barriers:
        for each in block:
            match each:
                case tree.Barrier(mask=None):
                    last = frozenset([id(each)])
                case tree.If():
                    taken = self.block(each.if_true, last, loop)
                    last = taken | self.block(each.if_false, last, loop)
                case tree.Loop():
                    last = self._join(each, "continue", last)
                    self._join(each, "continue", self.block(each.body, last, each))
                    last = self._join(each, "break", _NONE if each.condition == tree.TRUE else last)
                case tree.Jump(kind):
                    self._join(loop, kind, last)
                    last = _NONE
                case _ if address := address_of(each):
                    self.accesses[id(each)] = each, address
                    self._join(each, "access", last)
        return last
