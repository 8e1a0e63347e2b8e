"""Functions applied to a vector in a loop, a few lanes at a time."""

import functools
from collections.abc import Callable, Sequence

from playground.compiler.codegen.llvm.ir import F64, I32, Reg, mangled


def in_pieces(write: Callable[..., Reg], width: int, *operands: Reg) -> Reg:
    """What `write` gives, from code for only `width` lanes, which must divide the operands'."""
    function, kind, lanes = operands[0].function, operands[0].kind, operands[0].lanes
    if lanes <= width:
        return write(*operands)
    slots = [function.slot(kind, lanes, each) for each in operands]
    lane = function.slot(I32, start=0)
    with function.loop() as go_on_if:
        addresses = [slot.address.at(kind, lane.get()) for slot in slots]
        addresses[0].store(write(*(each.load(kind, width) for each in addresses)))
        lane.set(lane.get() + width)
        go_on_if(lane.get() < lanes)
    return slots[0].get()


def call_libm(name: str, operands: Sequence[Reg]) -> Reg:
    symbol = f"libm.{name}.{mangled(operands[0].kind, operands[0].lanes)}"
    body = functools.partial(in_pieces, functools.partial(_in_float64, name), 1)
    return operands[0].function.call_own(symbol, body, *operands)


def _in_float64(name: str, *scalars: Reg) -> Reg:
    """libm's float64 function, so that a float32 result is rounded only once."""
    function, kind = scalars[0].function, scalars[0].kind
    if kind == F64:
        return function.call(name, F64, 1, *scalars)
    wide = [each.cast("fpext", F64) for each in scalars]
    return function.call(name, F64, 1, *wide).cast("fptrunc", kind)
