"""Derived gradients as source, to append to the kernel's own."""

import functools
import re
from collections.abc import Sequence
from typing import cast

from playground.compiler import limits
from playground.compiler.analysis.affine import apply, integer
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.gather import Sizes, unnamed
from playground.compiler.derive.planning import Pass, passes_to_print
from playground.compiler.derive.readable import readable
from playground.compiler.errors import CompileError, Derived, Source, Span
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import declared_names
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import draws, tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.printer import print_main
from playground.compiler.passes import flatten
from playground.kernel import cache
from playground.kernel.definition import Definition
from playground.kernel.signature import Bound
from playground.kernel.units import CompilationUnit

_COORDINATES = "at"
_LONGEST_QUOTE = 72


def derived_source(definition: Definition, bound: Bound, inputs: tuple[str, ...]) -> str:
    """Sections that hold for all inputs of these ranks that the signature admits."""
    stage = definition.forward(bound)
    module = cache.checked(stage)
    codes = (definition.texts.forward, *(each.code for each in definition.texts.sections))
    units = [parse_unit(each) for each in codes]
    with limits.deep_stack(module.span):
        flat = flatten(module)
        reserved = [_COORDINATES, *declared_names(*units)]
        room = limits.SOURCE_CHARACTERS - len(definition.texts.forward.source.text)
        if not _globals_depend_on_element(stage):
            passes = passes_to_print(flat, inputs, _sizes(definition.signature.node, bound))
            if len(text := "".join(_section(each, reserved, units) for each in passes)) <= room:
                return text
        if not inputs:
            return ""
        if (
            len(text := _section(Pass(inputs, derive_adjoint(flat, inputs)), reserved, units))
            > room
        ):
            raise CompileError(
                f"with its gradient printed, this source would be past the limit of "
                f"{limits.SOURCE_CHARACTERS:,} characters; the derived gradient still runs",
                module.span,
            )
        return text


def _section(derived: Pass, reserved: Sequence[str], units: Sequence[syntax.Unit]) -> str:
    module = readable(derived.module, reserved)
    lines = {each.span.line for each in walk.statements(module.main) if _is_reverse(each)}
    pragma = "adjoint" if module.interface.adds_to else "gradient"
    taken = {name for name, _ in (*module.uniforms, *module.interface.extents)} | set(reserved[1:])
    main = print_main(
        module,
        coordinates=None if _COORDINATES in taken else _COORDINATES,
        note=_quote if len(lines) > 1 else lambda _: None,
    )
    return f"\n#pragma {pragma} {', '.join(derived.inputs)}\n{_unhiding(main, units)}{main}"


def _is_reverse(statement: tree.Statement) -> bool:
    return isinstance(statement.span, Derived)


def _quote(statement: tree.Statement) -> str | None:
    """The forward line that a statement reverses."""
    if not _is_reverse(statement):
        return None
    text = " ".join(statement.span.text.split("\n")[0].split())[:_LONGEST_QUOTE]
    return f"line {statement.span.line}: " + text.rstrip("\\ ")  # a backslash would join lines


def _unhiding(main: str, units: Sequence[syntax.Unit]) -> str:
    """Lines that undo the macros which would change this code. A function cannot be undone."""
    code = re.sub(r"//.*", "", main)
    called = set(re.findall(r"(\w+)\(", code)) - {"main"}
    for function in (function for unit in units for function in unit.functions):
        if function.name.text in called:
            raise CompileError(
                f"the printed gradient needs the builtin {function.name.text}, which this "
                "function hides; rename it",
                function.name.span,
            )
    macros = {name for unit in units for name in unit.macros}
    return "".join(f"#undef {name}\n" for name in sorted(macros & set(re.findall(r"\w+", code))))


def _globals_depend_on_element(stage: CompilationUnit) -> bool:
    """Every section sets the globals, and a gather's elements are not the output's."""
    source = Source("void main() {}")
    empty = Span(source, 0, len(source.text))
    module = flatten(cache.checked(CompilationUnit((*stage.sections, empty), stage.interface)))
    return any(
        isinstance(each, tree.Read | tree.Coordinate) or draws.is_draw(each)
        for each in walk.expressions(module.main)
    )


def _sizes(signature: syntax.Signature, bound: Bound) -> Sizes:
    sizes: dict[str, tuple[tree.Expression, ...]] = {}
    for operand, input_ in zip(signature.inputs, bound.inputs, strict=True):
        sizes[input_.name] = (
            tuple(map(_size, operand.axes.sizes))
            if operand.axes
            else tuple(unnamed(input_.name, axis) for axis in range(len(input_.shape)))
        )
    if signature.outputs and (axes := signature.outputs[0].axes):
        return {**sizes, DY: tuple(map(_size, axes.sizes))}
    output: list[tree.Expression] = []
    for axis in range(-len(bound.output_shape), 0):
        stretching = {own[axis] for own in sizes.values() if len(own) >= -axis} - {integer(1)}
        output.append(unnamed(DY, -axis) if len(stretching) > 1 else [*stretching, integer(1)][0])
    return {**sizes, DY: tuple(output)}


def _size(node: syntax.Expression) -> tree.Expression:
    match node:
        case syntax.Name():
            return tree.Extent(node.text)
        case syntax.Binary():
            return apply(node.operator, _size(node.left), _size(node.right))
        case syntax.Call():
            return functools.reduce(
                lambda a, b: apply(node.name.text, a, b), map(_size, node.arguments)
            )
    return integer(int(cast(syntax.Literal, node).text))
