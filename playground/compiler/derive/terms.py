"""Takes one element of a gradient apart, into what each output element adds to it.

The element's index is in uniforms, so one module serves for every element.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.affine import Affine, Forms, apply, compare, indices_of, integer
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, RESULT, Interface
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT, INT, Type

_RENAMED = {DY: "the gather's Dy", RESULT: "the gather's Result"}  # its adjoint has its own


class ForElement(NamedTuple):
    module: tree.Module
    uniforms: tuple[str, ...]  # that take the element's index


def added_terms(adjoint: tree.Module, name: str) -> ForElement:
    """From a flat adjoint: a kernel that outputs what each run adds to an element's gradient.

    From a scatter, likewise for an element of its output. A run that adds nothing gives -0, which
    no sum of floats that starts at +0 can be.
    """
    interface, names, span = adjoint.interface, Names.of(adjoint), adjoint.span
    element = _uniforms(names, len(interface.input(name).shape))
    term = tree.Variable(names.fresh("term"), interface.input(name).type)

    def keep_own(each: tree.Statement) -> tree.Block:
        if not isinstance(each, tree.Accumulate):
            return (each,)
        if each.target.input != name:
            return ()
        pairs = zip(_indices(each.target, interface), element, strict=True)
        total = apply("+", apply("+", term, tree.zero(term.type)), each.value)
        add = tree.Assign(term, total, each.span)
        return (tree.If(_all_equal(pairs), (add,), (), each.span),)

    # Without this test, a softmax would redo its row's loops for each element of every row.
    followed = [(tree.Coordinate(axis), element[at]) for at, axis in _followed(adjoint, name)]
    main = (
        tree.Declare(term, tree.Constant(-0.0 if term.type == FLOAT else 0, term.type), span),
        tree.If(_all_equal(followed), walk.rewritten(adjoint.main, keep_own), (), span),
        tree.SetOutput(term, span),
    )
    plain = replace(interface, inputs=interface.given, adds_to=(), is_scatter=False)
    module = _taking(element, adjoint, plain, main)
    return ForElement(module, tuple(each.name for each in element))


def dy_factors(gather: tree.Module) -> ForElement | None:
    """From a flat gather: an adjoint of one run, which gives the factor of each element of dy.

    It takes the gather's inputs, then ones and any result. None if the gather uses the history.
    """
    if any(isinstance(each, tree.Push) for each in walk.statements(gather.main)):
        return None
    interface = gather.interface
    element = _uniforms(Names.of(gather), len(interface.output_shape))

    def at_element(each: tree.Expression) -> tree.Expression:
        if isinstance(each, tree.Coordinate):
            return element[each.axis]
        if isinstance(each, tree.Read):
            indices = indices_of(each, interface)
            each = replace(each, input=_RENAMED.get(each.input, each.input), indices=indices)
        return walk.map_operands(each, at_element)

    inputs = tuple(
        replace(each, name=_RENAMED[each.name], batched=interface.has_batch)
        if each.name in _RENAMED
        else each
        for each in interface.inputs
    )
    one_run = replace(interface, inputs=inputs, output_shape=())
    module = _taking(element, gather, one_run, walk.mapped(gather.main, at_element))
    return ForElement(derive_adjoint(module, (_RENAMED[DY],)), tuple(each.name for each in element))


def _uniforms(names: Names, rank: int) -> list[tree.Uniform]:
    return [tree.Uniform(names.fresh("element"), 0, INT) for _ in range(rank)]


def _taking(
    element: list[tree.Uniform], module: tree.Module, interface: Interface, main: tree.Block
) -> tree.Module:
    uniforms = (*module.uniforms, *((each.name, Type(INT)) for each in element))
    return tree.Module(interface, uniforms, (), (), main, module.span)


def _all_equal(pairs: Iterable[tuple[tree.Expression, tree.Expression]]) -> tree.Expression:
    tests: list[tree.Expression] = [compare("==", *pair) for pair in pairs]
    return functools.reduce(tree.both, tests) if tests else tree.TRUE


def _indices(read: tree.Read, interface: Interface) -> tuple[tree.Expression, ...]:
    """Of the element that is meant, after any clamping."""
    indices = indices_of(read, interface)
    if interface.out_of_bounds != "clamp":
        return indices
    pairs = zip(indices, interface.input(read.input).shape, strict=True)
    return tuple(apply("clamp", index, integer(0), integer(size - 1)) for index, size in pairs)


def _followed(adjoint: tree.Module, name: str) -> list[tuple[int, int]]:
    """Each axis of the input whose index is always one coordinate of the output, and which."""
    interface = adjoint.interface
    forms = Forms(adjoint.main, dict(interface.extents))
    places = [
        indices_of(each.target, interface)
        for each in walk.statements(adjoint.main)
        if isinstance(each, tree.Accumulate) and each.target.input == name
    ]
    return [
        (at, axis)
        for at, size in enumerate(interface.input(name).shape)
        for axis, length in enumerate(interface.output_shape)
        if length <= size  # else it may be clamped
        and all(forms.of(each[at]) == Affine.of(tree.Coordinate(axis)) for each in places)
    ]
