"""Masks as the bits of an int, and single lanes of a vector."""

from playground.compiler.codegen.llvm.ir import I1, I32, Reg, type_text


def bits_of(mask: Reg) -> Reg:
    if mask.constant:
        return mask.function.constant(I32, 2**mask.lanes - 1)
    return mask.bits().resized(I32)


def mask_of(bits: Reg, lanes: int) -> Reg:
    cast = f"bitcast {bits.resized(f'i{lanes}')} to {type_text(I1, lanes)}"
    return bits.function.value(cast, I1, lanes)


def in_lane(value: Reg, lane: Reg) -> Reg:
    if value.lanes == 1:
        return value
    return value.function.value(f"extractelement {value}, {lane}", value.kind)


def highest_bit(bits: Reg) -> Reg:
    """Its number. Some bit must be set."""
    function = bits.function
    return function.call("llvm.ctlz.i32", I32, 1, bits, function.constant(I1, True)) ^ 31
