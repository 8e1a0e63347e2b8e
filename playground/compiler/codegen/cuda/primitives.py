"""The tree's primitives in C++: its own operators where they mean the same, and else helpers."""

from collections.abc import Sequence

from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.cuda import syntax
from playground.compiler.codegen.cuda.syntax import Code, call
from playground.compiler.ir import builtins, threefry, tree
from playground.compiler.ir.types import FLOAT, INT, UINT

_PREFIXES = {"unary -": "-", "!": "!", "~": "~"}
_WRAPPING = {"+": "add", "-": "subtract", "*": "multiply", "unary -": "negate"}
_HELPERS = {"/": "divide", "%": "remainder", "<<": "shift_left", ">>": "shift_right"}
_SAME_NAME_HELPERS = ("abs", "sign", "min", "max", "clamp", "sigmoid")
_LIBRARY_NAMES = {"roundEven": "rint", "fmuladd": "fma"}
_POWERS = {2: "pg::square({})", 3: "pg::cube({})", 4: "pg::square(pg::square({}))"}


def applied(node: tree.Apply, operands: Sequence[Code], real: str, ranges: Ranges) -> Code:
    name, scalar, first = node.primitive, node.operands[0].type, operands[0]
    if helper := _integer_helper(node, ranges):
        return call(f"pg::{helper}", *operands)
    if name in syntax.INFIXES:
        return syntax.infix(first, name, operands[1])
    if name in _PREFIXES:
        return syntax.prefix(_PREFIXES[name], first)
    match name, node.operands[-1]:
        case "bool" | "int" | "uint" | "float" | "stopGradient", _ if node.type == scalar:
            return first
        case "bool", _:
            return syntax.infix(first, "!=", Code("0"))
        case "int" | "uint", _ if scalar == FLOAT:
            return call(f"pg::to_{name}", first)
        case "int" | "uint" | "float" | "double", _:
            return call({"uint": "unsigned", "float": real}.get(name, name), first)
        case "floatBitsToInt", _:
            return call("pg::bits_of", first)
        case "floatBitsToUint", _:
            return call("unsigned", call("pg::bits_of", first))
        case "intBitsToFloat" | "uintBitsToFloat", _:
            return call(real, call("__int_as_float", first))
        case "abs", _ if scalar == FLOAT:
            return call("fabs", first)
        case "pow", tree.Constant(exponent) if exponent in _POWERS:
            return Code(_POWERS[int(exponent)].format(first))
        case builtins.GUARDED_PRODUCT, _:
            return call("pg::guarded_product", *operands)
        case "pow", _:
            return call("pg::power", *operands)
        case "randomUniform", _:
            blocks = threefry.blocks(operands, Code("0"))
            return call("pg::random_uniform", *(word for block in blocks for word in block))
    if name in _SAME_NAME_HELPERS:
        return call(f"pg::{name}", *operands)
    return call(_LIBRARY_NAMES.get(name, name), *operands)


def _integer_helper(node: tree.Apply, ranges: Ranges) -> str | None:
    name, last = node.primitive, node.operands[-1]
    if node.type == FLOAT or name not in (*_WRAPPING, *_HELPERS):
        return None
    if name in _WRAPPING:
        return _WRAPPING[name] if node.type == INT and not ranges.is_exact(node) else None
    if name in ("/", "%") and node.type == INT:
        return None if ranges.is_exact(node) else _HELPERS[name]
    if isinstance(last, tree.Constant):
        if name in ("/", "%") and last.value:
            return None
        if 0 < last.value < 32 and (name == ">>" or node.type == UINT):
            return None
    return _HELPERS[name]
