"""Code that runs several launches on one slice after another, with their buffers in scratch memory.

It is an entry point like any other, whose positions are slices. Its slots from FIRST_INPUT on are
the arrays in `Driver.arrays`, and then each launch's entry point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playground.compiler.codegen.llvm import claims, ir, protocol
from playground.compiler.codegen.llvm.ir import BYTES, F64, I64, PTR, Reg
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.ir.types import Type

_LANES = 8  # divides the elements of a cache line, to which buffers and totals are rounded up


class Call(NamedTuple):
    buffers: Sequence[str]  # its inputs, and then its output
    positions: int


@dataclass(frozen=True)
class Driver:
    calls: Sequence[Call]
    arrays: Mapping[str, int]  # the bytes from one slice's part of each to the next's
    offsets: Mapping[str, int]  # of the other buffers, in scratch memory
    # Those of them that are added up, with their lengths. Each is among `arrays` too, as a float64
    # total for each chunk.
    totals: Mapping[str, int]
    spare: int  # the offset of the launches' own scratch memory


def generate(driver: Driver, kind: str, uniforms: Sequence[tuple[str, Type]]) -> str:
    function = claims.chunk_function(_LANES, uniforms)
    launch, values, report, scratch, chunk, start, stop = function.parameters
    reports, first_entry = Reports(launch, report), protocol.FIRST_INPUT + len(driver.arrays)
    arrays = {
        name: launch.at(I64, slot).load(PTR).at("i8", protocol.DATA_FIELD).load(PTR)
        for slot, name in enumerate(driver.arrays, start=protocol.FIRST_INPUT)
    }
    cells = {name: function.slot(PTR) for name in (*driver.offsets, *driver.arrays)}
    for name, offset in driver.offsets.items():
        cells[name].address.store(scratch.at("i8", offset))
    streams = launch.at(I64, protocol.STREAMS).load(I64)
    launches = [
        _launch(function, call, cells, streams if call.buffers[-1] not in driver.offsets else 0)
        for call in driver.calls
    ]
    reports.position.set(start)
    with function.loop() as go_on_if:
        position = reports.position.get()
        go_on_if((position < stop) & reports.is_wanted())
        for name, step in driver.arrays.items():
            if name not in driver.totals:
                cells[name].address.store(arrays[name].at("i8", position * step))
        for slot, (own, *whole) in enumerate(launches, start=first_entry):
            entry, spare = launch.at(I64, slot).load(PTR), scratch.at("i8", driver.spare)
            function.call_address(entry, own, values, report, spare, *whole)
        for name, length in driver.totals.items():
            total = arrays[name].at("i8", chunk * driver.arrays[name])
            _add(total, scratch.at("i8", driver.offsets[name]), length, kind)
        reports.position.set(position + 1)
    reports.finish()
    return str(function.module)


def _launch(
    function: ir.Function, call: Call, cells: Mapping[str, ir.Slot], streams: ir.Operand
) -> list[Reg]:
    """A launch's slots; and the number, the start and the end of a chunk that is all of it."""
    # A cell stands where an array object has its address.
    arrays = (cells[name].address.at("i8", -protocol.DATA_FIELD) for name in call.buffers)
    slots = {protocol.LIMIT: call.positions, protocol.STREAMS: streams, protocol.HISTORY: 0}
    slots |= enumerate(arrays, start=protocol.FIRST_INPUT)
    own = function.slot(I64, max(slots) + 1).address
    for at, each in slots.items():
        own.at(I64, at).store(each if isinstance(each, Reg) else function.constant(I64, each))
    return [own, *(function.constant(I64, each) for each in (0, 0, call.positions))]


def _add(total: Reg, part: Reg, length: int, kind: str) -> None:
    function = total.function
    done = function.slot(I64, start=0)
    with function.loop() as go_on_if:
        go_on_if((at := done.get()) < length)
        added, place = part.at(kind, at).load(kind, _LANES), total.at(F64, at)
        wide = added if BYTES[kind] == BYTES[F64] else added.cast("fpext", F64)
        place.store(place.load(F64, _LANES) + wide)
        done.set(at + _LANES)
