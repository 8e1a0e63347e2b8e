"""Tree to tree. Each transform keeps the meaning that the interpreter gives."""

from playground.language import tree
from playground.transforms.inline import inline_calls
from playground.transforms.jumps import remove_jumps

__all__ = ["flatten"]


def flatten(module: tree.Module) -> tree.Module:
    """The module as back ends take it: no functions, globals, calls or jumps."""
    return inline_calls(remove_jumps(module))
