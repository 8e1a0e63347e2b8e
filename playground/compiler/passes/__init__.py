"""IR to IR. Each pass keeps the meaning that the interpreter gives."""

from playground.compiler.ir import tree
from playground.compiler.passes.inline import inline_calls
from playground.compiler.passes.jumps import remove_jumps

__all__ = ["flatten"]


def flatten(module: tree.Module) -> tree.Module:
    """With no functions, globals, calls or jumps, and otherwise as it was written."""
    return inline_calls(remove_jumps(module))
