"""Scalars as they lie in memory. Halves are converted by hand, as not all processors can."""

from playground.compiler.codegen.llvm.ir import F32, F64, FLOATS, I32, Reg
from playground.compiler.ir.memory import Format
from playground.compiler.ir.types import FLOAT

_HALF_INFINITY, _INFINITY = 0x7C00, 0x7F800000
_REBIAS = 127 - 15  # of the exponent, from a half's to a float's


def stored_kind(format_: Format, stretch: int) -> str:
    if format_ == Format.FLOAT64 or (format_.scalar == FLOAT and format_.size * stretch >= 8):
        return F64
    return F32 if format_ == Format.FLOAT32 else f"i{8 * format_.size}"


def decoded(raw: Reg, format_: Format, kind: str) -> Reg:
    if format_ == Format.BOOL:
        return raw.differs(0)
    if format_.scalar == FLOAT and raw.kind not in FLOATS:
        bits = raw.resized(I32)
        raw = _from_half(bits) if format_ == Format.FLOAT16 else (bits << 16).cast("bitcast", F32)
    return raw.resized(kind, signed=format_.startswith("int"))


def encoded(value: Reg, format_: Format, kind: str) -> Reg:
    if value.kind in FLOATS and kind not in FLOATS:
        value = (_to_half if format_ == Format.FLOAT16 else _to_bfloat16)(value.resized(F32))
    return value.resized(kind)


def _from_half(bits: Reg) -> Reg:
    size = bits & 0x7FFF
    finite = ((size << 13).cast("bitcast", F32) * 2.0**_REBIAS).cast("bitcast", I32)
    wide = bits.function.select(size >= _HALF_INFINITY, (size << 13) | _INFINITY, finite)
    return (wide | ((bits & 0x8000) << 16)).cast("bitcast", F32)


def _to_half(x: Reg) -> Reg:
    function, size = x.function, x.function.intrinsic("fabs", x)
    bits = size.cast("bitcast", I32)
    normal = (bits - (_REBIAS << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    # Floats just above 0.5 are as far apart as the smallest halves, so the addition rounds.
    subnormal = (size + 0.5).cast("bitcast", I32) & 0x7FF
    half = function.select(
        size < 2.0**-14, subnormal, function.intrinsic("smin", normal, _HALF_INFINITY)
    )
    sign = (x.cast("bitcast", I32) >> 16) & 0x8000
    return function.select(x.differs(x), 0x7E00, half | sign)


def _to_bfloat16(x: Reg) -> Reg:
    bits = x.cast("bitcast", I32)
    return x.function.select(x.differs(x), 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
