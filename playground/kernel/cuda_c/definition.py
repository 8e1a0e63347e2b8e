"""An op as CUDA C and its pragmas define it: checked as far as it can be without shapes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from playground.compiler import limits
from playground.compiler.errors import CompileError, Source, Span
from playground.compiler.frontend.cuda import included_files
from playground.compiler.frontend.cuda.syntax import Include
from playground.compiler.frontend.glsl import grammar, lexer, syntax
from playground.compiler.frontend.glsl.checking import UniformDeclaration
from playground.compiler.ir.grid import Parameter
from playground.compiler.ir.memory import Format
from playground.compiler.ir.types import DOUBLE, FLOAT, Type
from playground.compiler.passes.instrumenting import changed_memories
from playground.kernel import texts
from playground.kernel.cuda_c import lines, pragmas, steps
from playground.kernel.cuda_c.arithmetic import Arithmetic
from playground.kernel.cuda_c.file_names import FileNames, plain_names
from playground.kernel.cuda_c.inlining import inlined
from playground.kernel.cuda_c.lines import GRAD, Line, Tokens, buffer_of, declaration
from playground.kernel.saving import FilePath
from playground.kernel.signature import Signature
from playground.process import cached_property

_A_SIZE = Parameter("", "int", None, ((0, Format.INT32),), 4)  # what a grid's keyword is


class _Signature(Signature):
    def _refuse_clashes(self) -> None:
        for side in (self.node.inputs, self.node.outputs):
            names = [each.name.text for each in side]
            for at, each in enumerate(side):
                if each.name.text in names[:at]:
                    raise CompileError(f"'{each.name.text}' is named twice", each.name.span)


class CudaText:
    """Buffers go by their spelling in a launch line, such as `x` and `grad(x)`."""

    has_order = True

    def __init__(self, text: str, signature: str | None, includes: tuple[Include, ...]) -> None:
        self._made_from = text, signature, includes
        self._source, self.includes = texts.as_source(text), includes
        names, self._signature_span = self._read_pragmas(signature)
        launches = [each for each in self._pragmas if each.name in ("launch", "backward")]
        if launches[limits.CUDA_LAUNCHES :]:
            message = f"this is past the limit of {limits.CUDA_LAUNCHES} launches"
            raise CompileError(message, launches[limits.CUDA_LAUNCHES].span)
        node, written = _parsed(names, self._signature_span), [*map(lines.split, launches)]
        self.signature: Signature = _Signature(_untyped(node), {})
        self._tensors = [*dict.fromkeys([*self.signature.inputs, *self.signature.outputs])]
        every = self._lines(written, names)
        kinds = [*zip(every, launches, strict=True)]
        self.forward = [line for line, each in kinds if each.name == "launch"]
        self.backward = [line for line, each in kinds if each.name == "backward"]
        self.formats = self._formats(node)
        self.signature = _Signature(self._typed(node), {})
        doubles = {name for name, each in self.formats.items() if each == Format.FLOAT64}
        self.signature.exact |= doubles
        self._refuse_wrong_buffers(node)
        _refuse_shared_variables(every)

        self.keywords = self._keywords(every, names)
        self.uniforms = {name: _declared(name, own, every) for name, own in self.keywords.items()}
        self.arguments = (*self.signature.inputs, *self.signature.keywords, *self.uniforms)
        self.arithmetic = Arithmetic(every, self.signature.extents, self.keywords, includes)

        inputs, outputs = self.signature.inputs, self.signature.outputs
        self.taken = {each.buffer for line in self.backward for _, each in line.pointers}
        self.stored_by_backward = {name for line in self.backward for name in line.stored}
        # For a name on both sides, a `grad` that is only read is the upstream gradient.
        self.covered = [
            name
            for name in inputs
            if buffer_of(name, GRAD) in (self.stored_by_backward if name in outputs else self.taken)
        ]
        self.untaken_outputs = tuple(
            name
            for name in outputs
            if self.covered and self.is_float(name) and buffer_of(name, GRAD) not in self.taken
        )
        self.worth_keeping = tuple(at for at, name in enumerate(outputs) if name in self.taken)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._made_from

    @property
    def title(self) -> str:
        return self._signature_span.text

    @property
    def made_from(self) -> Mapping[str, Any]:
        return {"source": self.source}

    @cached_property
    def source(self) -> str:
        return inlined(self._own_text(), self.includes)

    def as_file(self, path: FilePath) -> str:
        """Its includes are written out, unless the same files lie beside that path."""
        text = self._own_text()
        if self.includes and included_files(Source(text), Path(path).parent) != self.includes:
            text = self.source
        return pragmas.with_format(text)

    def is_float(self, name: str) -> bool:
        return "float" in self.formats[name]

    def is_wide(self, dtypes: Sequence[str]) -> bool:
        """Whether `float` means double, for inputs whose dtypes have these names."""
        pairs = zip(self.signature.inputs, dtypes, strict=True)
        return any(self.formats[name].scalar == FLOAT and x == "float64" for name, x in pairs)

    def output_dtypes(self, dtypes: Sequence[str]) -> list[str | None]:
        is_wide = self.is_wide(dtypes)
        found = (held_as(self.formats[name], is_wide) for name in self.signature.outputs)
        return [steps.tensor_dtype(each) if each == "uint64" else each for each in found]

    def _own_text(self) -> str:
        text, given = self._source.text, self._signature_span
        if not given.source.label:
            return text
        line = f"#pragma signature {lines.text_of(lexer.tokens(given))}"
        for old in self._pragmas:
            if old.name == "signature":
                return text[: old.span.start] + line + text[old.span.end :]
        return f"{line}\n{text}"

    def _read_pragmas(self, signature: str | None) -> tuple[FileNames, Span]:
        source, spans = self._source, []
        if len(source.text) > limits.CUDA_CHARACTERS:
            message = f"this is past the limit of {limits.CUDA_CHARACTERS:,} characters"
            raise CompileError(message, Span(source, 0, 0))
        if signature is not None:
            given = texts.as_source(signature, "signature")
            spans.append(Span(given, 0, len(given.text)))
        self._pragmas = pragmas.candidates(source)
        for span in (*spans, *(each.span for each in self._pragmas)):
            if span.end - span.start > (limit := limits.CUDA_PRAGMA_CHARACTERS):
                raise CompileError(f"this is past the limit of {limit:,} characters", span)
        self._refuse_missing(bool(spans))  # before clang is needed
        names = FileNames(source, self.includes, self._pragmas, spans)
        self._pragmas = names.live_pragmas
        pragmas.refuse_wrong(self._pragmas)
        self._refuse_missing(bool(spans))
        spans += [each.argument for each in self._pragmas if each.name == "signature"]
        return names, spans[0]

    def _refuse_missing(self, is_signature_given: bool) -> None:
        found = [each.name for each in self._pragmas] + ["signature"] * is_signature_given
        if missing := [name for name in ("signature", "launch") if name not in found]:
            pragmas.refuse_wrong(self._pragmas)
            raise pragmas.incomplete(self._source, missing)

    def _lines(self, written: Sequence[lines.Written], names: FileNames) -> list[Line]:
        passed = (tokens for each in written for tokens in (*each.configuration, *each.arguments))
        used = {token.text for tokens in passed for token in plain_names(tokens)}
        variables = {*self.signature.extents, *(name for name in used if not names.defines(name))}
        return [
            lines.resolved(x, lines.kernel_name(x.name, variables), self._tensors, self.includes)
            for x in written
        ]

    def _formats(self, node: syntax.Signature) -> dict[str, Format]:
        """Of each tensor, and of each `grad` that a line takes."""
        found: dict[str, Parameter] = {}
        for parameter, each in (x for line in self.forward + self.backward for x in line.pointers):
            own = {format_ for _, format_ in parameter.fields}
            if len(own) != 1:
                why = "mixes types" if own else "has no type"
                message = f"a tensor has one dtype, but what '{declaration(parameter)}' points to"
                raise CompileError(f"{message} {why}", each.span)
            name = each.buffer if each.role == GRAD else each.tensor
            if own != {(first := found.setdefault(name, parameter)).fields[0][1]}:
                raise CompileError(
                    f"{name} has one dtype, but goes to both '{declaration(first)}' and "
                    f"'{declaration(parameter)}'",
                    each.span,
                )
        unused = {
            each.name.text: Format.INT32 if _word(each) == "int" else Format.FLOAT32
            for each in (*node.outputs, *node.inputs)
        }
        return unused | {name: each.fields[0][1] for name, each in found.items()}

    def _typed(self, node: syntax.Signature) -> syntax.Signature:
        def typed(operand: syntax.Operand) -> syntax.Operand:
            name = operand.name.text
            word = "float" if self.is_float(name) else "int"
            if operand.type and operand.type.text != word:
                message = f"{name} is {self.formats[name]}, by its pointer's type; leave this out"
                raise CompileError(message, operand.type.span)
            return replace(operand, type=syntax.Name(operand.span, word))

        return replace(
            node, inputs=(*map(typed, node.inputs),), outputs=(*map(typed, node.outputs),)
        )

    def _refuse_wrong_buffers(self, node: syntax.Signature) -> None:
        passed = [each for line in self.forward for _, each in line.pointers]
        for each in passed:
            if each.role:
                raise CompileError(f"only '#pragma backward' has {each.buffer}", each.span)
        known = {*self.signature.inputs, *(each.tensor for each in passed)}
        for output in (each.name for each in node.outputs if each.name.text not in known):
            raise CompileError(f"no '#pragma launch' takes the output {output.text}", output.span)
        for each in (x for line in self.backward for _, x in line.pointers):
            if not 0 <= each.launch < len(self.forward):
                message = f"launches count from 1, and the last is {len(self.forward)}"
                raise CompileError(message, each.span)
        gradients = [x for line in self.backward for _, x in line.pointers if x.role == GRAD]
        for each in gradients:
            for name in (name for name in (each.tensor, each.buffer) if not self.is_float(name)):
                message = f"{name} is {self.formats[name]}, but only floats have gradients"
                raise CompileError(message, each.span)
        for side, kind in (
            (self.signature.inputs, "an input"),
            (self.signature.outputs, "an output"),
        ):
            if self.backward and not any(each.tensor in side for each in gradients):
                example = f", such as grad({side[0]})" if side else ""
                message = f"'#pragma backward' needs the gradient of {kind}{example}"
                raise CompileError(message, self.backward[0].span)

    def _keywords(self, every: Sequence[Line], names: FileNames) -> dict[str, Parameter]:
        """Each with the parameter whose type it has: one that it fills alone, or else an int."""
        uses: dict[str, list[tuple[bool, Parameter]]] = {}
        for parameter, tokens in (each for line in every for each in _expressions(line)):
            for token in plain_names(tokens):
                if (name := token.text) in self._tensors:
                    raise CompileError(
                        f"{name} is a tensor, but a number stands here; read it through a pointer, "
                        "or take it out of the signature and pass it by keyword",
                        token.span,
                    )
                if name not in self.signature.extents and not names.defines(name):
                    is_alone = len(tokens) == 1 and parameter is not _A_SIZE
                    own = parameter if is_alone else _member(parameter)
                    uses.setdefault(name, []).append((is_alone, own))

        def rank(use: tuple[bool, Parameter]) -> tuple[bool, bool]:
            return not use[0], any("float" in own for _, own in use[1].fields)

        return {name: min(own, key=rank)[1] for name, own in uses.items()}


def held_as(format_: Format, is_wide: bool) -> str:
    return "float64" if is_wide and format_.scalar == FLOAT else format_.value


def _parsed(names: FileNames, span: Span) -> syntax.Signature:
    with limits.deep_stack(span):
        inputs, outputs = grammar.parse(names.signature_tokens(span), "signature", span)
    if not (outputs and all(each.name.text for each in outputs)):
        raise CompileError("name each output for the launch, as in 'x[N] -> y[N]'", span)
    return syntax.Signature(span, inputs, outputs)


def _word(operand: syntax.Operand) -> str:
    return operand.type.text if operand.type else ""


def _untyped(node: syntax.Signature) -> syntax.Signature:
    inputs, outputs = (
        [replace(x, type=None) for x in side] for side in (node.inputs, node.outputs)
    )
    return replace(node, inputs=tuple(inputs), outputs=tuple(outputs))


def _expressions(line: Line) -> Iterator[tuple[Parameter, Tokens]]:
    yield from ((_A_SIZE, each) for each in (*line.configuration, *line.name.computed))
    yield from ((_A_SIZE, each.offset) for _, each in line.pointers)
    yield from line.numbers


def _member(parameter: Parameter) -> Parameter:
    """A keyword inside `make_float2(...)` has a member's type."""
    if len(parameter.fields) == 1:
        return parameter
    own = parameter.fields[0][1] if parameter.fields else Format.INT32
    return Parameter(parameter.name, own.value, None, ((0, own),), own.size)


def _declared(name: str, parameter: Parameter, every: Sequence[Line]) -> UniformDeclaration:
    scalars = {FLOAT if own.scalar == DOUBLE else own.scalar for _, own in parameter.fields}
    if len(scalars) != 1:
        raise CompileError(
            f"the keyword {name} cannot be a '{parameter.spelling}', which mixes types; build that "
            "here from a keyword for each member, in braces",
            next(line.span for line in every if parameter in line.kernel.parameters),
        )
    return UniformDeclaration(Type(scalars.pop(), len(parameter.fields)), None)


def _refuse_shared_variables(every: Sequence[Line]) -> None:
    """On the CPU, each launch starts a `__device__` variable anew."""
    changed: set[str] = set()
    for line in every:
        passed = {each.memory for each in line.kernel.parameters}
        own = [x for x in line.kernel.memories if x.space == "global" and x not in passed]
        for each in (each for each in own if each.name in changed):
            raise CompileError(
                f"the __device__ variable '{each.name}' cannot carry a value from an earlier "
                "launch to this one; make it an output, and pass it to both",
                line.span,
            )
        changed |= {each.name for each in changed_memories(line.kernel) if each in own}
