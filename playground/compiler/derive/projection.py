"""Turns code that adds to tensors into code with one output, which the reverse rules take."""

from dataclasses import replace

from playground.compiler.analysis.affine import apply
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT


def projected_adds(module: tree.Module) -> tree.Module:
    """From a flat module. Each point gives the sum of what it adds, times a cotangent's elements.

    There is one more input for each tensor that it adds to: that cotangent.
    """
    interface, span = module.interface, module.span
    if not interface.adds_to:
        return module
    total = tree.Variable(Names.of(module).fresh("added"), FLOAT)
    cotangents = {name: f"the cotangent of {name}" for name in interface.adds_to}

    def project(each: tree.Statement) -> tree.Block:
        if not isinstance(each, tree.Accumulate):
            return (each,)
        term = apply("*", replace(each.target, input=cotangents[each.target.input]), each.value)
        return (tree.Assign(total, apply("+", total, term), each.span),)

    main = (
        tree.Declare(total, tree.zero(FLOAT), span),
        *walk.rewritten(module.main, project),
        tree.SetOutput(total, span),
    )
    more = (replace(interface.input(name), name=own) for name, own in cotangents.items())
    inputs = (*interface.inputs, *more)
    interface = replace(interface, inputs=inputs, adds_to=(), is_scatter=False)
    return replace(module, interface=interface, main=main, is_summed=True)
