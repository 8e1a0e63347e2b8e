"""The language's primitives in strict GLSL ES, also where that leaves their results undefined."""

import re
from importlib import resources

import numpy as np

from playground.compiler.analysis.affine import apply
from playground.compiler.ir import threefry, tree
from playground.compiler.ir.types import BOOL, FLOAT, INT, UINT

_PARAGRAPHS = resources.files(__package__).joinpath("functions.glsl").read_text("utf-8")
# By the name that each paragraph defines. Each stands after those that it uses.
DEFINITIONS = {
    re.findall(r"^(?:const )?\w+ (\w+)", paragraph, re.MULTILINE)[0]: paragraph.strip()
    for paragraph in _PARAGRAPHS.split("\n\n")
}


def needed_by(code: str) -> list[str]:
    words, found = set(re.findall(r"\w+", code)), list[str]()
    for name, definition in reversed(DEFINITIONS.items()):
        if name in words:
            found.insert(0, definition)
            words.update(re.findall(r"\w+", re.sub("//.*", "", definition)))
    return found


def float32(constant: tree.Constant) -> tree.Constant:
    with np.errstate(over="ignore"):
        return tree.Constant(float(str(np.float32(constant.value))), FLOAT)


def defined(node: tree.Apply) -> tree.Expression:
    """With a call to one of `DEFINITIONS` wherever GLSL's own operation will not do."""
    name, operands, first = node.primitive, node.operands, node.operands[0]

    def call(function: str) -> tree.Apply:
        return tree.Apply(function, operands, node.type)

    match name, first.type == FLOAT:
        case "stopGradient", _:
            return first
        case "randomUniform", _:
            seed, *counters = threefry.blocks(operands, tree.zero(INT))
            key = tree.Apply("uvec2", seed, UINT)
            for counter in counters:
                key = tree.Apply("threefry", (key, tree.Apply("uvec2", counter, UINT)), UINT)
            return tree.Apply("fractionOf", (key,), FLOAT)
        case "clamp", _:
            raised = defined(apply("max", first, operands[1]))
            return defined(apply("min", raised, operands[2]))
        case "/" | "%", False:
            return call("quotientOf" if name == "/" else "remainderOf")
        case "<<" | ">>", _:
            return apply(name, first, apply("&", operands[1], tree.Constant(31, node.type)))
        case "==" | "!=", True if first == operands[1]:  # compilers take `x == x` to be true
            test = tree.Apply("isNaN", (first,), BOOL)
            return test if name == "!=" else tree.negation(test)
        case "floatBitsToInt", _:
            return call("bitsOf")
        case "floatBitsToUint", _:
            return tree.Apply("uint", (tree.Apply("bitsOf", operands, INT),), UINT)
        case _, True if f"{name}Of" in DEFINITIONS:
            return call(f"{name}Of")
    return node
