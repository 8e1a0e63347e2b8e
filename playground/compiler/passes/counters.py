"""Makes a grid kernel count how often its warps run each part, and log where they access memory."""

from dataclasses import dataclass, field, replace

from playground.compiler.analysis.accesses import address_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import WARP_SIZE, GridKernel
from playground.compiler.ir.memory import Format
from playground.compiler.passes.instrumenting import Writer, op

IS_SAMPLED = "is sampled"  # a byte for each block; the others do nothing
COUNTS = "region counts"  # for each region: how often a warp ran it, and with how many lanes in all
LOG = "request log"  # for each request, row and lane: the index plus one, or zero if it was idle
WIDEST_ACCESS = 16  # bytes, for one lane
_LOG_ROWS = 2**20


@dataclass
class Region:
    """Statements that the same lanes of a warp run."""

    statements: list[tree.Statement] = field(default_factory=list)
    requests: dict[int, tree.Address] = field(default_factory=dict)  # by their places in the log


@dataclass(frozen=True, eq=False)
class CountingKernel:
    kernel: GridKernel
    regions: list[Region]
    log_shape: tuple[int, int, int]


def with_counters(kernel: GridKernel) -> CountingKernel:
    """It prints nothing, and its blocks must run one after another."""
    return _Counter(kernel).counting()


def _request_in(statement: tree.Statement) -> tree.Address | None:
    """A vector's first scalar stands for it."""
    address = address_of(statement)
    if address is None or address.memory.space == "constant":
        return None
    return None if address.part * address.format.size % WIDEST_ACCESS else address


def _can_leave(statement: tree.Statement) -> bool:
    return any(isinstance(each, tree.Jump) for each in walk.statements((statement,)))


class _Counter:
    def __init__(self, kernel: GridKernel) -> None:
        self._code = Writer(kernel)
        self._regions: list[Region] = []
        self._requests = 0
        requests = sum(1 for each in walk.statements(self._code.original) if _request_in(each))
        self._rows = _LOG_ROWS // max(requests, 8)

    def counting(self) -> CountingKernel:
        code = self._code
        is_sampled = code.load(code.table(IS_SAMPLED, Format.UINT8), op("int", code.block_number))
        with code.when(op("!=", is_sampled, 0)):
            for each in self._counted(code.original):
                code.add(each)
        shape = self._requests, self._rows, WARP_SIZE
        return CountingKernel(code.finished(), self._regions, shape)

    def _counted(self, block: tree.Block, header: tree.Block = ()) -> tree.Block:
        """`header` is a loop's step, which is counted with the start of its body."""
        code, region = self._code, None
        with code.apart() as result:
            for each in block:
                if region is None:
                    region, row = self._start_region(header if each is block[0] else ())
                if isinstance(each, tree.Print):
                    continue
                region.statements.append(each)
                if address := _request_in(each):
                    region.requests[self._requests] = address
                    self._log(address, row)
                code.add(self._with_inner_counters(each))
                region = None if _can_leave(each) else region
        return tuple(result)

    def _with_inner_counters(self, each: tree.Statement) -> tree.Statement:
        if isinstance(each, tree.If):
            if_true, if_false = self._counted(each.if_true), self._counted(each.if_false)
            return replace(each, if_true=if_true, if_false=if_false)
        if isinstance(each, tree.Loop):
            return replace(each, body=self._counted(each.body, each.step))
        return each

    def _start_region(self, header: tree.Block) -> tuple[Region, tree.Variable]:
        """Also gives how often warps have run it before."""
        code, place = self._code, 2 * len(self._regions)
        self._regions.append(Region([*header]))
        counts = code.table(COUNTS)
        lanes = code.let("lanes", tree.Ballot(tree.TRUE, None, code.span))
        leader, runs = code.leader(lanes), code.load(counts, place)
        with code.when(op("==", code.lane, leader)):
            total = op("+", code.load(counts, place + 1), op("long", op("popcount", lanes)))
            code.store(counts, place, op("+", runs, 1))
            code.store(counts, place + 1, total)
        row = op("int", op("min", runs, self._rows))
        return self._regions[-1], code.let("row", tree.Shuffle(row, leader, lanes, code.span))

    def _log(self, address: tree.Address, row: tree.Variable) -> None:
        code = self._code
        with code.when(op("<", row, self._rows)):
            start = op("*", op("+", row, self._requests * self._rows), WARP_SIZE)
            place = op("+", start, code.lane)
            code.store(code.table(LOG, Format.INT32), place, op("+", address.index, 1))
        self._requests += 1
