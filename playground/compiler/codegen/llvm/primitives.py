"""The tree's primitives as LLVM instructions, free of the cases that LLVM leaves undefined."""

import functools
import operator
from collections.abc import Callable, Sequence

from playground.compiler.codegen.llvm.elementary import Elementary
from playground.compiler.codegen.llvm.elementary.pieces import in_pieces
from playground.compiler.codegen.llvm.ir import BYTES, F32, F64, FLOATS, I1, I32, I64, Reg, mangled
from playground.compiler.ir import builtins, tree
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Scalar

_OPERATORS: dict[str, Callable[..., Reg]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "unary -": operator.neg,
    "!": operator.invert,
    "~": operator.invert,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": Reg.equals,
    "!=": Reg.differs,
    "<<": lambda a, b: a << _shift_count(b),
    "bool": lambda x: x.differs(0),
    "stopGradient": lambda x: x,
}
_ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_SIGNEDNESS = {INT: "s", LONG: "s", FLOAT: "o", DOUBLE: "o"}
_INTRINSICS = {
    "abs": "fabs",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    "roundEven": "roundeven",
    "sqrt": "sqrt",
}
_NAN_BITS = 0x7FC00000  # one pattern, as processors differ in the NaNs that they make
_MULTIPLIED_OUT = (2, 3, 4)  # exponents for which the product is within 2 ulp of the power


class Primitives:
    def __init__(self, float_kind: str, elementary: Elementary) -> None:
        self._kinds = {BOOL: I1, INT: I32, UINT: I32, FLOAT: float_kind, DOUBLE: F64}
        self._kinds |= {LONG: I64, ULONG: I64}
        self._elementary = elementary

    def kind(self, scalar: Scalar) -> str:
        return self._kinds[scalar]

    def apply(self, node: tree.Apply, operands: Sequence[Reg]) -> Reg:
        name, scalar, a, b = node.primitive, node.operands[0].type, operands[0], operands[-1]
        function, sign = a.function, _SIGNEDNESS.get(scalar, "u")
        is_float, is_signed = a.kind in FLOATS, sign == "s"
        if name in _OPERATORS:
            return _OPERATORS[name](*operands)
        if name in _ORDERINGS:
            return function.compare(sign + _ORDERINGS[name], a, b)
        match name:
            case "/" if is_float:
                return a / b
            case "/" | "%":
                return _divide(a, b, signed=is_signed, remainder=name == "%")
            case ">>":
                return function.binary("ashr" if is_signed else "lshr", a, _shift_count(b))
            case "float" | "double" if is_float:
                return a.resized(self._kinds[node.type])
            case "float" | "double":
                return a.cast(f"{sign}itofp", self._kinds[node.type])
            case "long" | "ulong" if is_float:
                types = f"{mangled(I64, a.lanes)}.{mangled(a.kind, a.lanes)}"
                return function.call(
                    f"llvm.fpto{_SIGNEDNESS.get(node.type, 'u')}i.sat.{types}", I64, a.lanes, a
                )
            case "int" | "uint" if is_float:
                return _saturate(a, signed=name == "int")
            case "int" | "uint" | "long" | "ulong":
                return a.resized(self._kinds[node.type], signed=is_signed)
            case builtins.GUARDED_PRODUCT:
                return function.select(a.differs(0) & b.differs(0), a * b, 0.0)
            case "fma" | "fmuladd":
                return function.intrinsic(name, *operands)
            case "randomUniform":
                return self._elementary.random_uniform(operands, self._kinds[FLOAT])
            case "abs" if not is_float:
                return function.select(a < 0, -a, a)
            case "sign":
                flat = function.intrinsic("fabs", a) if is_float else a
                return function.select(a > 0, 1, function.select(a < 0, -1, flat))
            case "min" | "max":
                return _extreme(name, sign, a, b)
            case "clamp":
                return _extreme("min", sign, _extreme("max", sign, a, operands[1]), b)
            case "floatBitsToInt" | "floatBitsToUint":
                single = a.cast("fptrunc", F32) if a.kind == F64 else a
                return function.select(a.differs(a), _NAN_BITS, single.cast("bitcast", I32))
            case "intBitsToFloat" | "uintBitsToFloat":
                single = a.cast("bitcast", F32)
                return single.cast("fpext", F64) if self._kinds[FLOAT] == F64 else single
            case "pow" if b.constant in _MULTIPLIED_OUT:
                square = a * a
                return square if b.constant == 2 else square * (a if b.constant == 3 else square)
        if name in _INTRINSICS:
            return function.intrinsic(_INTRINSICS[name], a)
        return self._elementary.call(name, function.alike(*operands))


def _shift_count(count: Reg) -> Reg:
    return count & (8 * BYTES[count.kind] - 1)


def _extreme(name: str, sign: str, a: Reg, b: Reg) -> Reg:
    if a.kind not in FLOATS:
        return a.function.intrinsic(sign + name, a, b)
    chosen = a.function.select(a < b if name == "min" else a > b, a, b)
    return a.function.select(a.differs(a), a, chosen)


def _divide(a: Reg, b: Reg, *, signed: bool, remainder: bool) -> Reg:
    """The processor traps on a divisor of 0, and on the lowest int over -1, in any lane."""
    function = a.function
    if a.kind == I64 and max(a.lanes, b.lanes) > 1:  # a loop is less code than each lane's own
        one = functools.partial(_divide, signed=signed, remainder=remainder)
        body = functools.partial(in_pieces, one, 1)
        return function.call_own(f"divide.{signed}.{remainder}", body, *function.alike(a, b))
    by_zero = b.equals(0)
    special = by_zero | b.equals(-1) if signed else by_zero
    sign = "s" if signed else "u"
    a, divisor = function.alike(a, function.select(special, 1, b))
    if b.constant is not None or a.lanes == 1:
        quotient = function.binary(f"{sign}div", a, divisor)
    else:  # there is no vector instruction for it, but float64 divides 32-bit ints exactly
        exact = a.cast(f"{sign}itofp", F64) / divisor.cast(f"{sign}itofp", F64)
        quotient = exact.cast(f"fpto{sign}i", I32)
    if remainder:
        return a - quotient * divisor
    return function.select(special, function.select(by_zero, 0, -a), quotient)


def _saturate(x: Reg, *, signed: bool) -> Reg:
    """LLVM's own saturating conversion runs lane by lane on x86."""
    if x.lanes > 1 or not signed:
        return _by_selects(x, signed=signed)
    result = x.function.slot(I32)
    x.function.either(
        ~(x.function.intrinsic("fabs", x) < 2.0**31),
        lambda: result.set(_by_selects(x, signed=True)),
        lambda: result.set(x.cast("fptosi", I32)),
    )
    return result.get()


def _by_selects(x: Reg, *, signed: bool) -> Reg:
    select = x.function.select
    lowest, too_high = (-(2.0**31), 2.0**31) if signed else (0.0, 2.0**32)
    safe = select((x >= lowest) & (x < too_high), x, 0.0)
    result = safe.cast("fptosi" if signed else "fptoui", I32)
    result = select(x >= too_high, 2**31 - 1 if signed else -1, result)
    return select(x < lowest, -(2**31), result) if signed else result
