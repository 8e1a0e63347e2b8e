"""The math functions, as vector code. In float64, all but a few call libm for each lane.

No lane's result depends on another lane, so every vector width gives the same bits. Each polynomial
is a minimax fit of its function's relative error, on the range that its comment gives.
`benchmarks/accuracy.py` measures the outcome, so run it after any change.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from playground.compiler.codegen.llvm.elementary import (
    exponentials,
    logarithms,
    power,
    random_numbers,
    trigonometry,
)
from playground.compiler.codegen.llvm.elementary.pieces import call_libm, in_pieces
from playground.compiler.codegen.llvm.ir import F32, F64, FLOATS, Reg, mangled
from playground.compiler.ir import tree, walk


class _Code(NamedTuple):
    write: Callable[..., Reg]
    size: int = 1  # roughly, in multiples of exp's machine code
    kinds: tuple[str, ...] = (F32,)
    widens: bool = False  # whether it works in float64


_VECTOR_CODE = {
    "exp": _Code(exponentials.exp, kinds=FLOATS),
    "exp2": _Code(exponentials.exp2),
    "expm1": _Code(exponentials.expm1),
    "sinh": _Code(exponentials.sinh),
    "cosh": _Code(exponentials.cosh),
    "tanh": _Code(exponentials.tanh, kinds=FLOATS),
    "erf": _Code(exponentials.erf),
    "erfc": _Code(exponentials.erfc, size=2),
    "sigmoid": _Code(exponentials.sigmoid, kinds=FLOATS),
    "log": _Code(logarithms.log, kinds=FLOATS),
    "log2": _Code(logarithms.log2),
    "log1p": _Code(logarithms.log1p, size=2),
    "asinh": _Code(logarithms.asinh, size=2),
    "acosh": _Code(logarithms.acosh, size=2),
    "atanh": _Code(logarithms.atanh, size=2),
    "pow": _Code(power.power, size=4, widens=True),
    "sin": _Code(trigonometry.sin, size=2, widens=True),
    "cos": _Code(trigonometry.cos, size=2, widens=True),
    "tan": _Code(trigonometry.tan, size=2, widens=True),
    "asin": _Code(trigonometry.asin),
    "acos": _Code(trigonometry.acos),
    "atan": _Code(trigonometry.atan),
    "atan2": _Code(trigonometry.atan2, size=2),
    "randomUniform": _Code(random_numbers.random_uniform, size=3),
}

# Inlining more than this size in all makes LLVM slow, and gains little.
_MOST_INLINED = 12
# Float64 code on more lanes than this runs out of registers, and takes twice as long to compile.
_PIECE = 16
_EXP_SIZE = 50  # as long to compile as this many plain nodes


def is_costly(node: tree.Expression) -> bool:
    return isinstance(node, tree.Apply) and node.primitive in _VECTOR_CODE


def size(node: tree.Expression) -> int:
    """Of a node's own code, in plain operations."""
    code = _VECTOR_CODE.get(node.primitive) if isinstance(node, tree.Apply) else None
    return code.size * _EXP_SIZE if code else 1


class Elementary:
    def __init__(self, block: tree.Block) -> None:
        total = sum(map(size, filter(is_costly, walk.expressions(block))))
        self._inline = total <= _MOST_INLINED * _EXP_SIZE

    def call(self, name: str, operands: Sequence[Reg]) -> Reg:
        code, first = _VECTOR_CODE.get(name), operands[0]
        if code is None or first.kind not in code.kinds:
            return call_libm(name, operands)
        symbol = f"{name}.{mangled(first.kind, first.lanes)}"
        is_wide = code.widens or first.kind == F64
        body = functools.partial(in_pieces, code.write, _PIECE) if is_wide else code.write
        return first.function.call_own(symbol, body, *operands, inline=self._inline)

    def random_uniform(self, operands: Sequence[Reg], kind: str) -> Reg:
        symbol = ".".join(["random", *(mangled(each.kind, each.lanes) for each in operands)])
        body = functools.partial(random_numbers.random_uniform, kind)
        return operands[0].function.call_own(symbol, body, *operands, inline=self._inline)
