"""The primitives that only CUDA C has."""

import functools
from collections.abc import Sequence

from playground.compiler.codegen.llvm.elementary.pieces import in_pieces
from playground.compiler.codegen.llvm.grid import formats
from playground.compiler.codegen.llvm.ir import BYTES, F32, F64, I1, I32, I64, Reg, mangled
from playground.compiler.codegen.llvm.primitives import Primitives
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.types import INT, LONG

_INTRINSICS = {"copysign": "copysign", "roundAway": "round", "bitReverse": "bitreverse"}
_ROUNDINGS = {"roundToHalf": Format.FLOAT16, "roundToBfloat16": Format.BFLOAT16}
_NAN_BITS = 0x7FF8 << 48


class CPrimitives(Primitives):
    def apply(self, node: tree.Apply, operands: Sequence[Reg]) -> Reg:
        name, a, b = node.primitive, operands[0], operands[-1]
        function = a.function
        match name:
            case _ if name in _INTRINSICS:
                return function.intrinsic(_INTRINSICS[name], *operands)
            case _ if name in _ROUNDINGS:
                own = _ROUNDINGS[name]
                return (
                    a
                    if a.kind == F64
                    else formats.decoded(formats.encoded(a, own, "i16"), own, F32)
                )
            case "fmin" | "fmax":
                return function.select((a < b if name == "fmin" else a > b) | b.differs(b), a, b)
            case "doubleBitsToLong":
                return function.select(a.differs(a), _NAN_BITS, a.cast("bitcast", I64))
            case "longBitsToDouble":
                return a.cast("bitcast", F64)
            case "popcount":
                return function.intrinsic("ctpop", a).resized(I32)
            case "clz":
                symbol, zero_is_poison = (
                    f"llvm.ctlz.{mangled(a.kind, a.lanes)}",
                    function.constant(I1, False),
                )
                return function.call(symbol, a.kind, a.lanes, a, zero_is_poison).resized(I32)
            case "mulHigh":
                extension = "sext" if node.type in (INT, LONG) else "zext"
                a, b = function.alike(a, b)
                if a.kind == I32:
                    return _high_half(extension, a, b)
                body = functools.partial(in_pieces, functools.partial(_high_half, extension), 1)
                return function.call_own(f"high.{extension}.{a.lanes}", body, a, b)
        return super().apply(node, operands)


def _high_half(extension: str, a: Reg, b: Reg) -> Reg:
    bits = 8 * BYTES[a.kind]
    product = a.cast(extension, f"i{2 * bits}") * b.cast(extension, f"i{2 * bits}")
    return (product >> bits).cast("trunc", a.kind)
