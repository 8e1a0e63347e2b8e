"""Shuffles, votes and `__syncwarp`, among lanes that run in lockstep.

Lanes cannot wait for others of their gang. So they go on without those of their mask that are
absent, which is right if those then end. One that instead comes to wait for them is a hazard.
"""

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.grid.faults import GridReports, Reporter
from playground.compiler.codegen.llvm.grid.masks import bits_of, in_lane, mask_of
from playground.compiler.codegen.llvm.ir import BYTES, I1, I32, Reg, Slot, joined
from playground.compiler.ir.grid import WARP_SIZE
from playground.compiler.ir.grid_faults import Waiting

# Offsets into a record of absences. For each lane, it has the lanes that missed it, and where.
_MISSED_BY, _SITES, _ABSENT = 0, WARP_SIZE, 2 * WARP_SIZE


class Warp:
    """From one barrier of the block to the next."""

    def __init__(self, reports: GridReports, alive: Slot) -> None:
        self._function, self._reports, self._alive = alive.address.function, reports, alive
        self._absences = self._function.slot(I32, _ABSENT + 1).address
        self._absences.at(I32, _ABSENT).store(self._function.constant(I32, 0))
        self.has_met = False  # whether any of the code so far waits for a mask

    def meet(self, at: Waiting, awaited: Reg, mask: Reg) -> None:
        """`awaited` is the mask in the source, and `mask` has the lanes that are here."""
        bits, alive, self.has_met = bits_of(mask), self._alive.get(), True
        is_unusual = self._function.constant(I1, True)
        if awaited.lanes == 1:
            is_unusual = self._has_absences() | (awaited & alive).differs(bits)
        with self._function.when(is_unusual, rare=awaited.lanes == 1):
            self._note(self._reports.site(at), awaited, bits, alive)

    def wait_for_block(self, site: Reg, bits: Reg) -> None:
        with self._function.when(self._has_absences(), rare=True):
            self._note(site, self._function.constant(I32, -1), bits, bits)

    def _has_absences(self) -> Reg:
        return self._absences.at(I32, _ABSENT).load(I32).differs(0)

    def _note(self, site: Reg, awaited: Reg, bits: Reg, alive: Reg) -> None:
        arguments = self._absences, awaited.splat(WARP_SIZE), bits, alive
        self._function.call_library(_note_absences, *arguments, *self._reports.reporter(site))


def _note_absences(record: Reg, awaited: Reg, bits: Reg, alive: Reg, *rest: Reg) -> None:
    function, reporter = record.function, Reporter(*rest)
    missed_by, sites, absent = (record.at(I32, each) for each in (_MISSED_BY, _SITES, _ABSENT))
    left = function.slot(I32, start=bits)
    with function.loop() as go_on_if:
        go_on_if(left.get().differs(0))
        wanted = in_lane(awaited, memory.lowest_bit(left.get()))
        group = bits_of(awaited.equals(wanted)) & bits
        left.set(left.get() & ~group)
        with function.when((left_out := group & ~wanted).differs(0), rare=True):
            reporter.note(memory.lowest_bit(left_out), wanted)
        missing = wanted & alive & ~group
        with function.when((missing | absent.load(I32)).differs(0), rare=True):
            waiters = function.select(
                mask_of(absent.load(I32), WARP_SIZE), missed_by.load(I32, WARP_SIZE), 0
            )
            with function.when((late := group & bits_of((waiters & wanted).differs(0))).differs(0)):
                lane = memory.lowest_bit(late)
                waiter = memory.lowest_bit(in_lane(waiters, lane) & wanted)
                first = reporter._replace(site=sites.at(I32, lane).load(I32))
                first.note(waiter, wanted, (reporter.site, lane))
            is_missing = mask_of(missing, WARP_SIZE)
            missed_by.store(function.select(is_missing, waiters | group, waiters))
            memory.store_masked(
                sites,
                reporter.site.splat(WARP_SIZE),
                mask_of(missing & ~absent.load(I32), WARP_SIZE),
            )
            absent.store(absent.load(I32) | missing)


def shuffled(value: Reg, lane: Reg, awaited: Reg, mask: Reg) -> Reg:
    """Zero from a lane that takes no part."""
    function, lane = value.function, lane & (WARP_SIZE - 1)
    if value.kind == I1:
        return shuffled(value.resized(I32), lane, awaited, mask).differs(0)
    offered = value.splat(WARP_SIZE) if mask.constant else function.select(mask, value, 0)
    if function.module.has_avx512 and lane.lanes > 1 and BYTES[value.kind] == BYTES[I32]:
        low, high = offered.cast("bitcast", I32).pieces(16)
        permute = "llvm.x86.avx512.vpermi2var.d.512"
        halves = [function.call(permute, I32, 16, low, each, high) for each in lane.pieces(16)]
        taken = joined(halves).cast("bitcast", value.kind)
    else:
        taken = memory.gather(
            function.slot(value.kind, WARP_SIZE, offered).address, value.kind, lane
        )
    if awaited.constant == 2**WARP_SIZE - 1:
        return taken
    return function.select(((awaited >> lane) & 1).differs(0), taken, 0)
