"""An op as its texts define it: checked as far as it can be before any shapes are known."""

from dataclasses import dataclass, replace

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span, suggestion
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import (
    UniformDeclaration,
    declared_uniforms,
    find_main,
)
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import tree
from playground.compiler.ir.interface import AT_OUT_COORDS, DY, RESULT, Input, Interface
from playground.kernel.signature import Bound, Signature
from playground.kernel.texts import Texts

# The ranks tried where the signature leaves one open, the usual ones first.
_LIKELY_RANKS = (2, 1, *range(3, limits.OUTPUT_RANK + 1))


@dataclass(frozen=True)
class CompilationUnit:
    """One `main` to compile: the last section, after those whose declarations it sees."""

    sections: tuple[Span, ...]
    interface: Interface
    built: tree.Module | None = None  # in place of sections, for code that never was text


class Definition:
    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        forward = parse_unit(texts.forward)
        find_main(forward)
        self.signature = (
            Signature.parse(texts.signature) if texts.signature else self._implied(forward)
        )
        self._refuse_bad_names()

        unknown = Bound(
            tuple(Input(name, ()) for name in self.signature.inputs),
            (),
            tuple((name, 0) for name in self.signature.extents),
            (),
        )
        self.uniforms = _check_early(self.forward(unknown), self.signature.output_rank())
        for section in texts.sections:
            name, signature = section.inputs[0], self.signature
            rank = signature.output_rank() if section.is_adjoint else signature.rank(name)
            self.uniforms |= _check_early(self.gradient(name, unknown), rank)
        for name in set(self.uniforms) & set(self.signature.inputs):
            raise CompileError(f"'{name}' is both an input and a uniform", self.signature.span)
        self.arguments = (*self.signature.inputs, *self.signature.keywords, *self.uniforms)

    def _implied(self, forward: syntax.Unit) -> Signature:
        if not (names := _inputs_read(forward)):
            _check_early(self.forward(Bound((), (), (), ())), None)  # a read may be misspelt
        return Signature.any_shapes(names, _first_character(self.texts.forward))

    def _refuse_bad_names(self) -> None:
        inputs = self.signature.inputs
        for name in inputs:
            if name[0].upper() + name[1:] in (DY, RESULT):
                raise CompileError(
                    f"an input cannot be named '{name}': only a gradient reads {DY} and {RESULT}",
                    self.signature.span,
                )
        for name, gradient in self.texts.gradients.items():
            if name not in inputs:
                hint = suggestion(name, inputs) or f"; the inputs are {', '.join(inputs) or 'none'}"
                raise CompileError(
                    f"there is no input '{name}' to have a gradient{hint}", gradient.heading
                )

    def forward(self, bound: Bound) -> CompilationUnit:
        policy = self.texts.out_of_bounds
        interface = Interface(bound.inputs, bound.output_shape, bound.extents, (), policy)
        return CompilationUnit((self.texts.forward,), interface)

    def gradient(self, name: str, bound: Bound) -> CompilationUnit:
        """The hand-written section that covers this input."""
        section, sections = self.texts.gradients[name], self.texts.sections
        codes = [each.code for each in sections[: sections.index(section) + 1]]
        forward = self.forward(bound).interface
        interface = forward.of_adjoint(section.inputs)
        return CompilationUnit(
            (self.texts.forward, *codes),
            interface if section.is_adjoint else interface.of_gather(name),
        )


def _first_character(span: Span) -> Span:
    return Span(span.source, span.start, span.start + 1)


def _inputs_read(unit: syntax.Unit) -> list[str]:
    defined = {function.name.text for function in unit.functions}
    readers = unit.called - defined - {"getOutputCoords"}
    names = {name[3:].removesuffix(AT_OUT_COORDS) for name in readers if name.startswith("get")}
    return sorted(
        name for name in names if name and not name[0].islower() and not name[0].isdigit()
    )


def _check_early(stage: CompilationUnit, rank: int | None) -> dict[str, UniformDeclaration]:
    """Raises the errors that need no shapes. With the rank unknown, those that every rank has."""
    units = [parse_unit(section) for section in stage.sections]
    depends_on_rank = any("getOutputCoords" in unit.called for unit in units)
    errors = []
    for each in (rank,) if rank is not None else _LIKELY_RANKS if depends_on_rank else (1,):
        interface = replace(stage.interface, output_shape=(1,) * each, provisional=True)
        try:
            return declared_uniforms(units, interface)
        except CompileError as error:
            errors.append(error)
    # The rank that got furthest is likely the one that the author meant.
    raise max(errors, key=lambda error: (error.line, error.column))
