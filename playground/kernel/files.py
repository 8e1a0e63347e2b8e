"""Kernel files: an op's texts as one text, and how a file of it is read."""

from collections.abc import Iterator
from pathlib import Path

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import directives, lexer, parser
from playground.kernel import texts
from playground.kernel.saving import FilePath
from playground.kernel.texts import GradientText, Texts


def read(path: FilePath) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(limits.CUDA_CHARACTERS + 1)  # enough for either language to refuse
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8") from None


def as_one_text(op: Texts) -> str:
    """The source as it was typed, with what was passed beside it written in."""
    refusal = "this kernel cannot be written as one text"
    # Lines move, so code that uses `__LINE__` needs `#line` directives to keep its meaning.
    for numbered in (False, True):
        try:
            text = _with_settings(_with_gradients(op, numbered), op, numbered)
            if _meaning(texts.read(text, None, {}, None)) == _meaning(op):
                return text
        except CompileError as error:
            raise ValueError(f"{refusal}: {error._message}") from error
    raise ValueError(f"{refusal}: one gradient's macros would change another gradient")


def as_file(op: Texts, format_: int) -> str:
    """A release that reads only earlier formats refuses it, with the reason."""
    text = as_one_text(op)
    if format_ == 1:
        return text
    line = f"#pragma format {format_}"
    if old := directives.format_pragma(texts.as_source(text)):
        return text[: old.span.start] + line + text[old.span.end :]
    is_same = _meaning(texts.read(f"{line}\n{text}", None, {}, None)) == _meaning(op)
    return f"{line}\n{text}" if is_same else f"{line}\n#line 1\n{text}"


def _meaning(op: Texts) -> object:
    def words(tokens: list[lexer.Token]) -> list[str]:
        return [token.text for token in tokens]

    return (
        words(directives.code(op.forward)),
        op.signature and words(parser.signature_tokens(op.signature)),
        op.out_of_bounds,
        [(s.inputs, s.is_adjoint, words(directives.code(s.code))) for s in op.sections],
    )


def _with_gradients(op: Texts, numbered: bool) -> str:
    """A given gradient takes the place of the one that it overrides, or else goes last."""
    source = op.forward.source
    _, in_source = texts.split(directives.whole(source), directives.pragmas(source))
    text, waiting = op.forward.text, op.sections
    for section in dict.fromkeys(in_source.values()):
        if section in waiting:
            if numbered and not source.text.startswith(text + section.heading.text):
                text += f"#line {section.heading.line} 0\n"
            text += section.heading.text + section.code.text
        else:
            text += "".join(_directive_lines(section.code))
            for given in [each for each in waiting if set(each.inputs) & set(section.inputs)]:
                text = _appended(text, given, numbered) + "\n"
        waiting = [each for each in waiting if set(each.inputs).isdisjoint(section.inputs)]
    for given in waiting:
        text = _appended(text, given, numbered)
    return text


def _directive_lines(span: Span) -> Iterator[str]:
    """Those of an overridden gradient still hold: they may end an `#if`, or define a macro."""
    for line in lexer.lines(span):
        if line[0].text == "#":
            yield line[0].span.to(line[-1].span).text + "\n"


def _appended(text: str, given: GradientText, numbered: bool) -> str:
    code = given.code.text
    for own in directives.pragmas(given.code.source):
        code = code[: own.span.start] + code[own.span.end :]
    heading = f"#pragma {'adjoint' if given.is_adjoint else 'gradient'} {', '.join(given.inputs)}"
    code = f"#line 1 0\n{code}" if numbered else code.lstrip("\n")
    return "\n".join([text.rstrip(), "", heading, code.rstrip(), ""])


def _with_settings(text: str, op: Texts, numbered: bool) -> str:
    if numbered:
        text = f"#line 1\n{text}"
    text = _with_setting(text, "out_of_bounds", op.out_of_bounds, default="raise")
    if op.signature and op.signature.source.label:
        lines = (line[0].span.to(line[-1].span).text for line in lexer.lines(op.signature))
        text = _with_setting(text, "signature", " ".join(lines))
    return text


def _with_setting(text: str, name: str, value: str, default: str | None = None) -> str:
    for pragma in directives.pragmas(texts.as_source(text)):
        if pragma.name == name:
            line = pragma.span.text if pragma.words == value else f"#pragma {name} {value}"
            return text[: pragma.span.start] + line + text[pragma.span.end :]
    return text if value == default else f"#pragma {name} {value}\n{text}"
