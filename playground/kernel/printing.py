"""Derived gradients as source, to append to the kernel's own."""

import re
from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.derive.chaining import Chain, Section
from playground.compiler.derive.planning import Pass
from playground.compiler.derive.readable import readable
from playground.compiler.errors import CompileError, Derived, Source, Span
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import declared_names, uniform_names
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import draws, tree, walk
from playground.compiler.ir.types import FLOAT
from playground.compiler.passes import flatten
from playground.kernel import cache
from playground.kernel.definition import Definition
from playground.kernel.printed_text import (
    COORDINATES,
    main_text,
    named_sizes,
    sizes_of,
    uniform_text,
)
from playground.kernel.signature import Bound
from playground.kernel.units import CompilationUnit

_LONGEST_QUOTE = 72


def derived_source(definition: Definition, bound: Bound, inputs: tuple[str, ...]) -> str:
    """Sections that hold for all inputs of these ranks that the signature admits."""
    signature, texts = definition.signature, definition.texts
    floats = [at for at in definition.order if signature.output_types[at] == FLOAT]
    if not (inputs and floats):
        return ""
    sizes = named_sizes(signature, bound)
    domains = {**sizes, **{name: sizes_of(axes) for name, axes in signature.domains.items()}}
    modules = {signature.outputs[at]: cache.checked(definition.forward(bound, at)) for at in floats}
    first = signature.outputs[min(floats)]
    room = limits.SOURCE_CHARACTERS - len(texts.forward.source.text)
    with limits.deep_stack(modules[first].span):
        sections = [Section(name, flatten(each), domains[name]) for name, each in modules.items()]
        chain = Chain(sections, sizes, definition.adjoint_interface(bound, inputs))
        for gathers in (False,) if _globals_depend_on_element(definition, bound) else (True, False):
            passes = chain.passes(inputs, domains[first], gathers=gathers)
            if len(text := _sections(passes, definition)) <= room:
                return text
    raise CompileError(
        f"with its gradient printed, this source would be past the limit of "
        f"{limits.SOURCE_CHARACTERS:,} characters; the derived gradient still runs",
        modules[first].span,
    )


def _sections(passes: Sequence[Pass], definition: Definition) -> str:
    written = [parse_unit(each.code) for each in definition.texts.sections]
    units = [parse_unit(definition.texts.forward), *written]
    # A gradient does not see what the section of an output declares.
    declared = set(uniform_names([parse_unit(definition.shared), *written]))
    taken, text = declared_names(*units), ""
    for each in passes:
        module = readable(each.module, [COORDINATES, *taken, *definition.uniforms])
        lines = {own.span.line for own in walk.statements(module.main) if _is_reverse(own)}
        code = main_text(module, taken, _quote if len(lines) > 1 else lambda _: None)
        used = {e.name for e in walk.expressions(module.main) if isinstance(e, tree.Uniform)}
        for name in sorted(used - declared, reverse=True):
            code = uniform_text(name, definition.uniforms[name]) + code
        declared |= used
        pragma = "adjoint" if module.interface.adds_to else "gradient"
        text += f"\n#pragma {pragma} {', '.join(each.inputs)}\n{_unhiding(code, units)}{code}"
    return text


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


def _globals_depend_on_element(definition: Definition, bound: Bound) -> bool:
    """Every section sets the globals, and a gather's elements are not the output's."""
    source = Source("void main() {}")
    empty = Span(source, 0, len(source.text))
    interface = definition.forward(bound, definition.order[0]).interface
    module = flatten(cache.checked(CompilationUnit((definition.shared, empty), interface)))
    return any(
        isinstance(each, tree.Read | tree.Coordinate) or draws.is_draw(each)
        for each in walk.expressions(module.main)
    )
