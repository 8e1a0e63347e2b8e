"""Kernel files: an op's texts as one text, and that text on disk."""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from playground.kernel import texts
from playground.kernel.texts import GradientText, Texts
from playground.language import directives, lexer, limits, parser
from playground.language.errors import CompileError, Span

FilePath: TypeAlias = str | os.PathLike[str]


def read(path: FilePath) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(limits.SOURCE_CHARACTERS + 1)  # enough to be refused
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8") from None


def write(path: FilePath, text: str) -> None:
    """Whatever goes wrong, the file is either as it was or wholly new."""
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def as_one_text(op: Texts) -> str:
    """The source as it was typed, with what was passed beside it written in."""
    refusal = "this kernel cannot be written as one text"
    try:
        text = _with_settings(_with_gradients(op), op)
        is_faithful = _meaning(texts.read(text, None, {}, None)) == _meaning(op)
    except CompileError as error:
        raise ValueError(f"{refusal}: {error._message}") from error
    if not is_faithful:
        raise ValueError(f"{refusal}: one gradient's macros would change another gradient")
    return text


def _meaning(op: Texts) -> object:
    def words(tokens: list[lexer.Token]) -> list[str]:
        return [token.text for token in tokens]

    return (
        words(directives.code(op.forward)),
        op.signature and words(parser.signature_tokens(op.signature)),
        op.out_of_bounds,
        [(s.inputs, s.is_adjoint, words(directives.code(s.code))) for s in op.sections],
    )


def _with_gradients(op: Texts) -> str:
    """A given gradient takes the place of the one that it overrides, or else goes last."""
    source = op.forward.source
    _, in_source = texts.split(directives.whole(source), directives.pragmas(source))
    text, waiting = op.forward.text, op.sections
    for section in dict.fromkeys(in_source.values()):
        if section in waiting:
            text += section.heading.text + section.code.text
        else:
            text += "".join(_directive_lines(section.code))
            for given in [each for each in waiting if set(each.inputs) & set(section.inputs)]:
                text = _appended(text, given) + "\n"
        waiting = [each for each in waiting if set(each.inputs).isdisjoint(section.inputs)]
    for given in waiting:
        text = _appended(text, given)
    return text


def _directive_lines(span: Span) -> Iterator[str]:
    """Those of an overridden gradient still hold: they may end an `#if`, or define a macro."""
    for line in lexer.lines(span):
        if line[0].text == "#":
            yield line[0].span.to(line[-1].span).text + "\n"


def _appended(text: str, given: GradientText) -> str:
    code = given.code.text
    for own in directives.pragmas(given.code.source):
        code = code[: own.span.start] + code[own.span.end :]
    heading = f"#pragma {'adjoint' if given.is_adjoint else 'gradient'} {', '.join(given.inputs)}"
    return "\n".join([text.rstrip(), "", heading, code.rstrip().lstrip("\n"), ""])


def _with_settings(text: str, op: Texts) -> str:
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
