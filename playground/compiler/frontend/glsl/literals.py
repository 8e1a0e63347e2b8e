"""What a number, `true` or `false` means."""

import re

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import syntax
from playground.compiler.ir import tree
from playground.compiler.ir.types import BOOL, FLOAT, INT, UINT, wrap

_INTEGER = re.compile(r"(?:0[xX](?P<hex>[0-9a-fA-F]+)|(?P<octal>0[0-7]*)|[1-9]\d*)(?P<u>[uU]?)")
_FLOAT = re.compile(r"((\d+\.\d*|\.\d+)([eE][+-]?\d+)?|\d+[eE][+-]?\d+)[fF]?")
TOO_LARGE = "this does not fit in a 32-bit int; for a float, add '.0'"


def constant(node: syntax.Literal) -> tree.Constant:
    """As in GLSL, an int keeps its 32 bits, so 4294967295 is -1."""
    if node.text in ("true", "false"):
        return tree.Constant(node.text == "true", BOOL)
    if _FLOAT.fullmatch(node.text):
        return tree.Constant(float(node.text.rstrip("fF")), FLOAT)
    match = _INTEGER.fullmatch(node.text)
    if not match:
        hint = f"; write {node.text[:-1]}.0" * bool(re.fullmatch(r"\d+[fF]", node.text))
        raise CompileError(f"'{node.text}' is not a number{hint}", node.span)
    number = int(node.text.rstrip("uU"), 16 if match["hex"] else 8 if match["octal"] else 10)
    if number >= 2**32:
        raise CompileError(TOO_LARGE, node.span)
    type_ = UINT if match["u"] else INT
    return tree.Constant(wrap(number, type_), type_)
