"""What CUDA C adds to the table of builtins: 64-bit types, and primitives that GLSL cannot name."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler.ir import builtins
from playground.compiler.ir.builtins import Primitive, cast_to, float_function
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Scalar

_WIDER = {FLOAT: DOUBLE, INT: LONG, UINT: ULONG}
_WHOLE = (INT, UINT, LONG, ULONG)
_ANY = (BOOL, *_WHOLE, FLOAT, DOUBLE)
_NEVER_WIDER = (
    *("floatBitsToInt", "floatBitsToUint", "intBitsToFloat", "uintBitsToFloat"),
    "randomUniform",
)


def _to_half(x: Any) -> Any:
    return np.float16(x) if isinstance(x, np.float32) else x


def _to_bfloat16(x: Any) -> Any:
    if not isinstance(x, np.float32) or math.isnan(x):
        return x
    bits = int(x.view(np.uint32))
    return np.uint32((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def _round_away(x: Any) -> Any:
    whole = np.trunc(x)
    return whole + np.copysign(1.0, x) if abs(x - whole) >= 0.5 else whole


def _double_bits(x: Any) -> int:
    return 0x7FF8 << 48 if math.isnan(x) else int(np.float64(x).view(np.uint64))


def _of_width(bits: int) -> dict[str, Callable[..., Any]]:
    """The meanings that depend on how wide their operands are."""
    count = 2**bits
    return {
        "<<": lambda a, b: a << b % bits,
        ">>": lambda a, b: a >> b % bits,
        "popcount": lambda a: (a % count).bit_count(),
        "clz": lambda a: bits - (a % count).bit_length(),
        "bitReverse": lambda a: int(f"{a % count:0{bits}b}"[::-1], 2),
        "mulHigh": lambda a, b: a * b >> bits,
    }


_OF_32_BITS = _of_width(32)
# A Python float would round a long once before it is rounded to float32.
_OF_64_BITS = _of_width(64) | {"float": lambda a: np.int64(a) if a < 0 else np.uint64(a)}

_OWN = {
    "double": Primitive(1, _ANY, float, DOUBLE, ("d",)),
    "long": Primitive(1, _ANY, cast_to(LONG), LONG),
    "ulong": Primitive(1, _ANY, cast_to(ULONG), ULONG),
    "doubleBitsToLong": Primitive(1, (DOUBLE,), _double_bits, LONG),
    "longBitsToDouble": Primitive(1, (LONG,), lambda a: np.int64(a).view(np.float64), DOUBLE),
    # To the nearest, and to even at a tie. In a run in float64 they change nothing.
    "roundToHalf": Primitive(1, (FLOAT,), _to_half, None, ("d",)),
    "roundToBfloat16": Primitive(1, (FLOAT,), _to_bfloat16, None, ("d",)),
    "popcount": Primitive(1, _WHOLE, _OF_32_BITS["popcount"], INT),
    "clz": Primitive(1, _WHOLE, _OF_32_BITS["clz"], INT),
    "bitReverse": Primitive(1, _WHOLE, _OF_32_BITS["bitReverse"]),
    "mulHigh": Primitive(2, _WHOLE, _OF_32_BITS["mulHigh"]),
}
_MATH = {
    "fmin": float_function(
        lambda x, y: x if x < y or math.isnan(y) else y,
        "d * (x > y || x != x ? 0.0 : x == y ? 0.5 : 1.0)",
        "d * (y > x || y != y ? 0.0 : x == y ? 0.5 : 1.0)",
    ),
    "fmax": float_function(
        lambda x, y: x if x > y or math.isnan(y) else y,
        "d * (x < y || x != x ? 0.0 : x == y ? 0.5 : 1.0)",
        "d * (y < x || y != y ? 0.0 : x == y ? 0.5 : 1.0)",
    ),
    "fmod": float_function(np.fmod, "d", "-d * roundEven((x - result) / y)"),
    "copysign": float_function(np.copysign, "d * (sign(x) * sign(result))", "0.0"),
    "cbrt": float_function(np.cbrt, "d / (3.0 * result * result)"),
    "log10": float_function(np.log10, f"d / x * {1 / math.log(10)!r}"),
    "roundAway": float_function(_round_away),
}


def _widened(entry: Primitive) -> Primitive:
    wider = (_WIDER[each] for each in entry.accepts if each in _WIDER)
    return replace(entry, accepts=(*entry.accepts, *wider))


# Every primitive that a grid kernel may hold.
PRIMITIVES: dict[str, Primitive] = _OWN | {
    name: entry if name in _NEVER_WIDER else _widened(entry)
    for name, entry in (builtins.PRIMITIVES | _MATH).items()
}


def meaning_of(primitive: str, operands: Scalar) -> Callable[..., Any]:
    """On operands of this type."""
    if operands in (LONG, ULONG) and primitive in _OF_64_BITS:
        return _OF_64_BITS[primitive]
    if primitive == "fmuladd":  # only schedules write it; as in LLVM, its product may be rounded
        return lambda a, b, c: a * b + c
    return PRIMITIVES[primitive].meaning
