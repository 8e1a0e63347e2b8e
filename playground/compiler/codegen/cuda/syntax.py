"""Pieces of C++, with no more parentheses than they need."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.symbolic import Size
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, UINT, Scalar

_LOOSEST_FIRST = ("?:", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
INFIXES = {symbol: level for level, row in enumerate(_LOOSEST_FIRST) for symbol in row.split()}
_PREFIX = len(_LOOSEST_FIRST)
_ATOM = _PREFIX + 1


class Code(NamedTuple):
    text: str
    binding: int = _ATOM

    def __str__(self) -> str:
        return self.text

    def tighter_than(self, binding: int) -> str:
        return self.text if self.binding > binding else f"({self.text})"


def infix(left: Code, symbol: str, right: Code) -> Code:
    binding = INFIXES[symbol]
    return Code(f"{left.tighter_than(binding - 1)} {symbol} {right.tighter_than(binding)}", binding)


def prefix(symbol: str, operand: Code) -> Code:
    return Code(symbol + operand.tighter_than(_PREFIX), _PREFIX)


def choice(condition: Code, if_true: Code, if_false: Code) -> Code:
    return Code(f"{condition.tighter_than(0)} ? {if_true.tighter_than(0)} : {if_false}", 0)


def call(function: str, *arguments: Code | str | int) -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})")


def offset(indices: Sequence[Code], shape: Shape) -> Code:
    """Of an element that is in range."""
    total = None
    for axis, index in enumerate(indices):
        if index.text != "0":
            stride = math.prod(shape[axis + 1 :])
            term = index if stride == 1 else infix(index, "*", Code(str(stride)))
            total = term if total is None else infix(total, "+", term)
    return total or Code("0")


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else line for line in lines]


def braced(header: str, lines: Iterable[str]) -> list[str]:
    return [f"{header} {{", *indented(lines), "}"]


def type_name(scalar: Scalar, dtype: np.dtype[Any]) -> str:
    real = "double" if dtype == np.float64 else "float"
    return {BOOL: "bool", INT: "int", UINT: "unsigned", FLOAT: real, DOUBLE: "double"}[scalar]


def literal(constant: tree.Constant, dtype: np.dtype[Any]) -> Code:
    value = constant.value
    if isinstance(value, Size):
        return Code(str(value)) if constant.type == INT else call("unsigned", value)
    if constant.type == BOOL:
        return Code("true" if value else "false")
    if constant.type == UINT:
        return Code(f"{value}u")
    if constant.type == INT and value == -(2**31):
        return Code("-2147483647 - 1", INFIXES["-"])  # 2147483648 would be a long
    size = Code(str(abs(value))) if constant.type == INT else _float(abs(value), dtype)
    return prefix("-", size) if math.copysign(1, value) < 0 else size


def _float(value: float, dtype: np.dtype[Any]) -> Code:
    with np.errstate(all="ignore"):
        rounded = dtype.type(value)
    if not np.isfinite(rounded):
        return call("pg::not_a_number" if np.isnan(rounded) else "pg::infinity")
    is_plain = value == 0 or 1e-5 <= value < 1e16
    spell = np.format_float_positional if is_plain else np.format_float_scientific
    return Code(spell(rounded, trim="0") + ("f" if dtype == np.float32 else ""))
