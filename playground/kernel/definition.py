"""An op as its texts define it: checked as far as it can be before any shapes are known."""

from collections.abc import Sequence
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span, suggestion
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import (
    UniformDeclaration,
    declared_names,
    declared_uniforms,
    find_main,
)
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.frontend.glsl.reach import reached_calls
from playground.compiler.ir.interface import (
    AT_OUT_COORDS,
    BATCH_INDEX,
    DY,
    NEED_BATCH_INDEX,
    RESULT,
    Input,
    Interface,
    accessor,
    upstream_of,
)
from playground.compiler.ir.types import FLOAT, INT
from playground.kernel import outputs, signature
from playground.kernel.signature import Bound, Signature
from playground.kernel.texts import Texts
from playground.kernel.units import CompilationUnit

# The ranks tried where the signature leaves one open, the usual ones first.
_LIKELY_RANKS = (2, 1, *range(3, limits.OUTPUT_RANK + 1))
_BUILTINS_OF_FORMAT_2 = NEED_BATCH_INDEX | {"stopGradient", "sigmoid", "erfc", "fma"}


class Definition:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        forward = parse_unit(texts.forward)
        node = signature.parse(texts.signature) if texts.signature else None
        self.shared, sections = outputs.split(texts.forward, node.outputs if node else ())
        domains = {each.name: each.domain for each in sections if each.domain}
        self.signature = Signature(node, domains) if node else self._implied(forward)
        self._refuse_bad_names()

        names = self.signature.outputs
        # The outputs' positions in the signature, in the order of their sections.
        self.order = tuple(names.index(each.name) for each in sections) or (0,)
        own = {each.name: (each.code,) for each in sections}
        self._codes = [(self.shared, *own.get(name, ())) for name in names]
        self._earlier = {
            at: [each for each in self.order[:n] if may_read(self._codes[at], names[each])]
            for n, at in enumerate(self.order)
        }
        self._units = [forward, *(parse_unit(each.code) for each in texts.sections)]
        self.needs_batch_index = self.signature.has_batch and any(
            each.called & NEED_BATCH_INDEX for each in self._units
        )
        self.uniforms = self._checked_uniforms()
        self.arguments = (*self.signature.inputs, *self.signature.keywords, *self.uniforms)
        self.stop_note = _stop_note(self._codes)

    @property
    def format(self) -> int:
        """The earliest format of kernel files that has all that it uses."""
        units = self._units
        defined = {each.name.text for unit in units for each in unit.functions}
        defined |= declared_names(*units)
        called = {name for unit in units for name in unit.called}
        uses_builtins = (called - defined) & _BUILTINS_OF_FORMAT_2
        return 2 if _has_names_or_types(self.signature.node) or uses_builtins else 1

    def forward(self, bound: Bound, at: int = 0) -> CompilationUnit:
        """The section of the output at that position. It takes the earlier ones that it reads."""
        output, results = bound.outputs[at], _as_inputs(bound)
        more = [results[each] for each in self._earlier[at]]
        interface = replace(self._interface(bound, output.runs_over, more), output_type=output.type)
        if output.domain is not None:
            interface = interface.of_scatter(output.name, output.shape)
        return CompilationUnit(self._codes[at], interface, formulas=self.signature.formulas)

    def gradient(self, name: str, bound: Bound) -> CompilationUnit:
        """The hand-written section that covers this input. It takes each dy, and each output."""
        section, sections = self.texts.gradients[name], self.texts.sections
        codes = [each.code for each in sections[: sections.index(section) + 1]]
        interface = self.adjoint_interface(bound, section.inputs)
        interface = interface if section.is_adjoint else interface.of_gather(name)
        domains = {each.runs_over for each in bound.outputs if each.type == FLOAT}
        interface = replace(interface, has_other_domains=domains != {interface.output_shape})
        return CompilationUnit((self.shared, *codes), interface, formulas=self.signature.formulas)

    def adjoint_interface(self, bound: Bound, inputs: tuple[str, ...]) -> Interface:
        """Of a hand-written adjoint. It runs over what the first float output's section does."""
        results = _as_inputs(bound)
        dys = [replace(each, name=upstream_of(each.name)) for each in results if each.type == FLOAT]
        domain = bound.outputs[self.signature.output_types.index(FLOAT)].runs_over
        return replace(self._interface(bound, domain, dys + results), adds_to=inputs)

    def _interface(self, bound: Bound, domain: tuple[int, ...], more: list[Input]) -> Interface:
        hidden = [Input(BATCH_INDEX, (), batched=True, type=INT)] * self.needs_batch_index
        return Interface(
            (*bound.inputs, *hidden, *more),
            domain,
            bound.extents,
            out_of_bounds=self.texts.out_of_bounds,
            named_outputs=self.signature.named_outputs,
        )

    def _implied(self, forward: syntax.Unit) -> Signature:
        if not (names := _inputs_read(forward)):  # a read may be misspelt
            nothing = Interface((), (), out_of_bounds=self.texts.out_of_bounds)
            _check_early(CompilationUnit((self.shared,), nothing), None)
        return Signature.any_shapes(names, _first_character(self.texts.forward))

    def _checked_uniforms(self) -> dict[str, UniformDeclaration]:
        own, unknown = self.signature, self.signature.provisional()
        units = [(self.forward(unknown, at), own.domain_rank(at)) for at in self.order]
        for section in self.texts.sections:
            name, first_float = section.inputs[0], own.output_types.index(FLOAT)
            rank = own.domain_rank(first_float) if section.is_adjoint else own.rank(name)
            units.append((self.gradient(name, unknown), rank))
        found: dict[str, UniformDeclaration] = {}
        for unit, rank in units:
            for name, each in _check_early(unit, rank).items():
                if found.setdefault(name, each) != each:
                    raise CompileError(
                        f"the uniform '{name}' is declared otherwise in another section; declare "
                        "it once, above the first",
                        find_main(parse_unit(unit.sections[-1])).name.span,
                    )
        for kind, names in (("an input", own.inputs), ("an output", own.named_outputs)):
            for name in set(found) & set(names):
                raise CompileError(f"'{name}' is both {kind} and a uniform", own.span)
        return found

    def _refuse_bad_names(self) -> None:
        own = self.signature
        inputs = own.inputs
        reserved = {accessor(each): each for each in (DY, RESULT, *map(upstream_of, own.outputs))}
        for kind, names in (("an input", inputs), ("an output", own.named_outputs)):
            for name in (each for each in names if accessor(each) in reserved):
                taken = reserved[accessor(name)]
                read = f"{DY} and {RESULT}" if taken in (DY, RESULT) else taken
                message = f"{kind} cannot be named '{name}': only a gradient reads {read}"
                raise CompileError(message, own.span)
        for name, gradient in self.texts.gradients.items():
            if name not in inputs:
                hint = suggestion(name, inputs) or f"; the inputs are {', '.join(inputs) or 'none'}"
                raise CompileError(
                    f"there is no input '{name}' to have a gradient{hint}", gradient.heading
                )
            if name in own.ints or FLOAT not in own.output_types:
                why = f"{name} is" if name in own.ints else "every output is"
                raise CompileError(f"{why} an int, so {name} has no gradient", gradient.heading)


def may_need_format_2(op: Texts) -> bool:
    """At a glance, for a text that is saved at every key. `Definition.format` is the judge."""
    codes = (op.forward, *(each.code for each in op.sections))
    if any(name in code.text for code in codes for name in _BUILTINS_OF_FORMAT_2):
        return True
    return op.signature is not None and _has_names_or_types(signature.parse(op.signature))


def _has_names_or_types(node: syntax.Signature) -> bool:
    is_typed = any(each.type for each in (*node.inputs, *node.outputs))
    return is_typed or bool(signature.output_names(node))


def may_read(sections: tuple[Span, ...], name: str) -> bool:
    """By the text alone, so it holds for all shapes."""
    readers = accessor(name), accessor(name) + AT_OUT_COORDS
    return any(each in reached_calls(sections) for each in readers)


def _as_inputs(bound: Bound) -> list[Input]:
    batched = any(each.batched for each in bound.inputs)
    return [Input(each.name, each.shape, batched, each.type) for each in bound.outputs]


def _stop_note(codes: Sequence[tuple[Span, ...]]) -> str:
    """Where the forward code calls the builtin stopGradient; nowhere, if it has its own."""
    lines = [span.line for each in codes if (span := reached_calls(each).get("stopGradient"))]
    units = [parse_unit(span) for code in codes for span in code]
    functions = (each.name.text for unit in units for each in unit.functions)
    if not lines or "stopGradient" in {*functions, *declared_names(*units)}:
        return ""
    return f"stopGradient on line {min(lines)}"


def _first_character(span: Span) -> Span:
    return Span(span.source, span.start, span.start + 1)


def _inputs_read(unit: syntax.Unit) -> list[str]:
    defined = {function.name.text for function in unit.functions}
    readers = unit.called - defined - {"getOutputCoords"}
    names = {name[3:].removesuffix(AT_OUT_COORDS) for name in readers if name.startswith("get")}
    return sorted(
        name for name in names if name and not name[0].islower() and not name[0].isdigit()
    )


def _check_early(code: CompilationUnit, rank: int | None) -> dict[str, UniformDeclaration]:
    """Raises the errors that need no shapes. With the rank unknown, those that every rank has."""
    units = [parse_unit(section) for section in code.sections]
    depends_on_rank = any("getOutputCoords" in unit.called for unit in units)
    errors = []
    for each in (rank,) if rank is not None else _LIKELY_RANKS if depends_on_rank else (1,):
        interface = replace(code.interface, output_shape=(1,) * each, provisional=True)
        try:
            return declared_uniforms(units, interface)
        except CompileError as error:
            errors.append(error)
    # The rank that got furthest is likely the one that the author meant.
    raise max(errors, key=lambda error: (error.line, error.column))
