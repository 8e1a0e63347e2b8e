"""IR to IR. Each pass keeps the meaning that the interpreter gives."""

from playground.compiler.ir import tree
from playground.compiler.passes.inline import inline_calls
from playground.compiler.passes.jumps import remove_jumps
from playground.compiler.passes.plain_sums import with_plain_sums

__all__ = ["FLATTENING", "flatten"]

FLATTENING = with_plain_sums, remove_jumps, inline_calls


def flatten(module: tree.Module) -> tree.Module:
    """With no functions, globals, calls or jumps, and otherwise as it was written."""
    for each in FLATTENING:
        module = each(module)
    return module
