"""The C library's functions, called one lane at a time."""

import functools
from collections.abc import Sequence

from playground.backends.cpu.ir import F64, I32, Reg, mangled


def call(name: str, operands: Sequence[Reg]) -> Reg:
    symbol = f"libm.{name}.{mangled(operands[0].kind, operands[0].lanes)}"
    return operands[0].function.call_own(symbol, functools.partial(_lane_by_lane, name), *operands)


def _lane_by_lane(name: str, *operands: Reg) -> Reg:
    """libm's float64 function, so that a float32 result is rounded only once."""
    function, kind, lanes = operands[0].function, operands[0].kind, operands[0].lanes
    wide = [each if kind == F64 else each.cast("fpext", F64) for each in operands]
    slots = [function.slot(F64, lanes, each) for each in wide]
    lane = function.slot(I32, start=0)
    with function.loop() as go_on_if:
        go_on_if(lane.get() < lanes)
        addresses = [slot.address.at(F64, lane.get()) for slot in slots]
        addresses[0].store(function.call(name, F64, 1, *(each.load(F64) for each in addresses)))
        lane.set(lane.get() + 1)
    return slots[0].get() if kind == F64 else slots[0].get().cast("fptrunc", kind)
