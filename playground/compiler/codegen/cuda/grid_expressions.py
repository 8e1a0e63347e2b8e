"""A grid kernel's expressions as the CUDA C that a person would write, with none of our helpers."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from playground.compiler.codegen.cuda import syntax
from playground.compiler.codegen.cuda.syntax import Code, call, choice, infix, prefix
from playground.compiler.ir import builtins, c_builtins, grid, tree, walk
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, FLOATS, INT, LONG, UINT, ULONG, Scalar

TYPES = {
    **{each: each.value for each in (BOOL, INT, FLOAT, DOUBLE)},
    UINT: "unsigned",
    LONG: "long long",
    ULONG: "unsigned long long",
}
FORMATS = {each: TYPES[each.scalar] for each in Format} | {
    Format.INT8: "signed char",
    Format.UINT8: "unsigned char",
    Format.INT16: "short",
    Format.UINT16: "unsigned short",
    Format.FLOAT16: "__half",
    Format.BFLOAT16: "__nv_bfloat16",
}
_HALVES = {Format.FLOAT16: "half", Format.BFLOAT16: "bfloat16"}
_ROUNDINGS = {"roundToHalf": Format.FLOAT16, "roundToBfloat16": Format.BFLOAT16}
_PREFIXES = {"unary -": "-", "!": "!", "~": "~"}
_LIBRARY = {"abs": "fabs", "roundEven": "rint", "roundAway": "round"}
_INTRINSICS = {
    "floatBitsToInt": "__float_as_int",
    "floatBitsToUint": "__float_as_uint",
    "intBitsToFloat": "__int_as_float",
    "uintBitsToFloat": "__uint_as_float",
    "doubleBitsToLong": "__double_as_longlong",
    "longBitsToDouble": "__longlong_as_double",
}
_ON_BITS = {"popcount": "__popc", "clz": "__clz", "bitReverse": "__brev"}
_HIGH_PRODUCTS = {INT: "__mulhi", UINT: "__umulhi", LONG: "__mul64hi", ULONG: "__umul64hi"}
_BUILT_IN = ("blockIdx", "threadIdx", "gridDim", "blockDim")
_POSITIONS: dict[tree.Expression, str] = dict(
    zip(
        grid.BLOCK_INDEX + grid.THREAD_INDEX + grid.GRID_SIZE + grid.BLOCK_SIZE,
        (f"{name}.{axis}" for name in _BUILT_IN for axis in "xyz"),
        strict=True,
    )
)
_MATH = [*c_builtins.PRIMITIVES, *_LIBRARY.values()]
# What a variable of this name would hide from the printed code.
USED_NAMES = frozenset([*_MATH, *(f"{each}f" for each in _MATH), *_BUILT_IN])


def cast(spelling: str, value: Code) -> Code:
    return prefix(f"({spelling})", value)


def widened(format_: Format, value: Code) -> Code:
    return call(f"__{_HALVES[format_]}2float", value) if format_ in _HALVES else value


def narrowed(format_: Format, value: Code) -> Code:
    return call(f"__float2{_HALVES[format_]}", value) if format_ in _HALVES else value


def literal(constant: tree.Constant) -> Code:
    value, scalar = constant.value, constant.type
    if scalar == UINT and value >= 2**16:
        return Code(f"{value:#x}u")
    if scalar in (BOOL, INT, UINT):
        return syntax.literal(constant, np.dtype(np.float32))
    if scalar == LONG and value == -(2**63):
        return infix(Code(f"{value + 1}ll"), "-", Code("1"))
    size = abs(value)
    if scalar in (LONG, ULONG):
        text = f"{size}{'u' * (scalar == ULONG)}ll"
    elif math.isnan(size) or size > (3.4028235e38 if scalar == FLOAT else np.finfo(float).max):
        text = "NAN" if math.isnan(size) else "INFINITY"
    else:  # all its digits, which a run in float64 uses
        is_short = scalar == FLOAT and float(np.float32(size)) == size
        text = str(np.float32(size) if is_short else float(size)) + "f" * (scalar == FLOAT)
    return prefix("-", Code(text)) if math.copysign(1, value) < 0 else Code(text)


class Expressions:
    def __init__(
        self, pointers: Mapping[Memory, tuple[str, Format]], known: Mapping[tree.Expression, Code]
    ) -> None:
        """`pointers` has each memory's name, and what that points to; `known`, the uniforms."""
        self._pointers, self._known = pointers, known

    def implicit(self, value: tree.Expression) -> Code:
        """Where C converts it to its type anyway."""
        match value:
            case tree.Apply("int" | "uint" | "long" | "ulong", (inner,)) if (
                inner.type not in FLOATS
            ):
                return Code(_POSITIONS[inner]) if inner in _POSITIONS else self.code(inner)
        return self.modular(value)

    def modular(self, value: tree.Expression) -> Code:
        """Where an int may be an unsigned with the same bits, so `threadIdx.x` needs no cast."""
        match value:
            case tree.Apply("+" | "-" | "*" as symbol, (left, right), Scalar.INT):
                return infix(self.modular(left), symbol, self.modular(right))
        return Code(_POSITIONS[value]) if self._is_position(value) else self.code(value)

    def _is_position(self, value: tree.Expression) -> bool:
        is_leaf = isinstance(value, tree.Coordinate | tree.Uniform)
        return is_leaf and value in _POSITIONS and value not in self._known

    def place(self, address: tree.Address) -> Code:
        name, format_ = self._pointers[address.memory]
        pointer = name if format_ == address.format else f"(({FORMATS[address.format]}*){name})"
        return Code(f"{pointer}[{self._index(address.index)}]")

    def _index(self, index: tree.Expression) -> Code:
        """One that is in range is the same as an unsigned."""
        is_wide = isinstance(index, tree.Apply) and index.operands[0].type in (LONG, ULONG)
        return self.code(index) if is_wide else self.implicit(index)

    def code(self, value: tree.Expression) -> Code:
        match value:
            case _ if self._is_position(value):
                return cast("int", Code(_POSITIONS[value]))
            case tree.Constant():
                return literal(value)
            case tree.Uniform():
                return self._known[value]
            case tree.Variable(name) | tree.Extent(name):
                return Code(name)
            case tree.Element(array, index):
                return Code(f"{array.name}[{self._index(index)}]")
            case tree.Load(address):
                return widened(address.format, self.place(address))
            case tree.Atomic():
                return self._atomic(value)
            case tree.Apply("uint", (inner,)) if self._is_position(inner):
                return Code(_POSITIONS[inner])
        operands = [self.code(each) for each in walk.operands(value)]
        match value:
            case tree.Shuffle():
                return call("__shfl_sync", operands[2], operands[0], operands[1])
            case tree.Ballot():
                return call("__ballot_sync", operands[1], operands[0])
            case tree.Select(if_false=tree.FALSE):
                return infix(operands[0], "&&", operands[1])
            case tree.Select(if_true=tree.TRUE):
                return infix(operands[0], "||", operands[2])
            case tree.Select():
                return choice(*operands)
            case tree.Pick():
                *options, chosen, selector = operands
                for at, option in reversed(list(enumerate(options))):
                    chosen = choice(infix(selector, "==", Code(str(at))), option, chosen)
                return chosen
        assert isinstance(value, tree.Apply), value
        return _applied(value.primitive, value.operands[0].type, value.type, operands)

    def _atomic(self, atomic: tree.Atomic) -> Code:
        format_, operation = atomic.address.format, atomic.operation
        pointer = prefix("&", self.place(atomic.address))
        operands = [narrowed(format_, self.code(each)) for each in atomic.operands]
        name = "atomic" + ("CAS" if operation == "cas" else operation.title())
        # CUDA has these only for unsigned bits.
        as_bits = cast(f"{TYPES[ULONG]}*", pointer)
        if atomic.type == DOUBLE and operation == "exch":
            bits = cast(TYPES[ULONG], call("__double_as_longlong", *operands))
            return call("__longlong_as_double", call(name, as_bits, bits))
        if atomic.type == LONG and operation not in ("min", "max"):
            return call(name, as_bits, *(cast(TYPES[ULONG], each) for each in operands))
        return widened(format_, call(name, pointer, *operands))


def _applied(name: str, scalar: Scalar, result: Scalar, operands: Sequence[Code]) -> Code:
    """`scalar` is the operands' type."""
    first, last, zero = operands[0], operands[-1], literal(tree.zero(scalar))
    if name in ("&", "|", "^", "<<", ">>"):  # whose precedence few remember
        left, right = (Code(each.tighter_than(syntax.INFIXES["*"])) for each in operands)
        return infix(left, name, right)
    if name in syntax.INFIXES:
        return infix(first, name, last)
    if name in _PREFIXES:
        return prefix(_PREFIXES[name], first)
    if name in TYPES or name == "stopGradient":
        return first if scalar == result else cast(TYPES[result], first)
    if name in _ROUNDINGS:
        return widened(_ROUNDINGS[name], narrowed(_ROUNDINGS[name], first))
    if name in _INTRINSICS:
        return call(_INTRINSICS[name], first)
    if name in _ON_BITS:
        return cast(TYPES[result], call(_ON_BITS[name] + "ll" * (scalar in (LONG, ULONG)), first))
    one = literal(tree.Constant(1, scalar))
    match name:
        case "mulHigh":
            return call(_HIGH_PRODUCTS[scalar], *operands)
        case "sign":
            below = choice(infix(first, "<", zero), prefix("-", one), first)
            return choice(infix(first, ">", zero), one, below)
        case "clamp":
            return _applied(
                "min", scalar, result, (_applied("max", scalar, result, operands[:2]), last)
            )
        case "sigmoid":
            return infix(
                one, "/", infix(one, "+", _applied("exp", scalar, result, (prefix("-", first),)))
            )
        case builtins.GUARDED_PRODUCT:
            is_zero = infix(infix(first, "==", zero), "||", infix(last, "==", zero))
            return choice(is_zero, zero, infix(first, "*", last))
        case "min" | "max" if scalar in FLOATS:  # unlike C's, these keep a NaN
            wins = infix(first, "<" if name == "min" else ">", last)
            return choice(infix(wins, "||", infix(first, "!=", first)), first, last)
    if scalar not in FLOATS:
        return call(name, *operands)
    return call(_LIBRARY.get(name, name) + "f" * (scalar == FLOAT), *operands)
