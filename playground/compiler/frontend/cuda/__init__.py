"""From CUDA C++ to a `GridKernel`.

libclang runs in a process of its own (`reader`, started by `clang_process`), since a source can
crash it or keep it busy for ever. That gives a typed syntax tree, which `lowering` turns into IR.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.errors import CompileError, Source, Span
from playground.compiler.frontend.cuda import clang_process, includes, syntax
from playground.compiler.frontend.cuda.lowering.kernel import lower_kernel
from playground.compiler.frontend.cuda.options import read_options
from playground.compiler.frontend.cuda.spans import Spans
from playground.compiler.ir.grid import GridKernel

# Where includes are found; or those that `included_files` found there once.
Folder: TypeAlias = Path | tuple[syntax.Include, ...] | None

_KERNEL_NAME = re.compile(r"[\w:]+\s*(<[^;{}#\"\\\n]*>)?")


def parse_kernel(
    source: Source, name: str, options: Sequence[str] = (), folder: Folder = None
) -> GridKernel:
    """`name` may have template arguments. Includes resolve to the files in `folder`."""
    if not _KERNEL_NAME.fullmatch(name.strip()):
        raise CompileError(f"{name!r} is not the name of a kernel", Span(source, 0, 0))
    return _lowered(source, _request(source, name.strip(), options, folder))


def kernel_names(
    source: Source, options: Sequence[str] = (), folder: Folder = None
) -> tuple[str, ...]:
    """The `__global__` functions, with their namespaces. A template's has no arguments."""
    return _reply(source, _request(source, None, options, folder)).kernel_names


def included_files(source: Source, folder: Path) -> tuple[syntax.Include, ...]:
    return _request(source, None, (), folder).includes


def constant_values(
    source: Source, expressions: Sequence[str], folder: Folder = None
) -> list[int | float | str | None]:
    """Of one-line expressions at the end of the text. None for all but a constant or a string."""
    names = [f"{syntax.ASKED}{at}" for at in range(len(expressions))]
    lines = "".join(f"\n;auto {name} = {x};" for name, x in zip(names, expressions, strict=True))
    request = _request(source, None, (), folder)
    values = _reply(source, replace(request, text=f"{source.text}\n{lines}\n")).values
    return [*map(values.get, names)]


def _request(
    source: Source, name: str | None, options: Sequence[str], folder: Folder
) -> syntax.Request:
    if len(source.text) > limits.CUDA_CHARACTERS:
        message = f"this is past the limit of {limits.CUDA_CHARACTERS:,} characters"
        raise CompileError(message, Span(source, 0, 0))
    standard, macros = read_options(options)
    request = syntax.Request(source.text, name, standard, macros)
    if isinstance(folder, tuple):
        return replace(request, includes=folder)
    # Clang tells of the names that only a macro's expansion spells.
    missing: set[str] = set()
    while folder is not None:
        found = includes.beside(folder, source.text + "\n" + macros, missing)
        if found == request.includes and missing:
            break
        request = replace(request, includes=found)
        missing.update(_reply(source, request).missing_includes)
        if not missing:
            break
    return request


@functools.lru_cache(maxsize=16)
def _reply(source: Source, request: syntax.Request) -> syntax.Reply:
    try:
        return clang_process.ask(request)
    except clang_process.ClangStoppedError as error:
        raise CompileError(str(error), Span(source, 0, 0)) from None


@functools.lru_cache(maxsize=128)
def _lowered(source: Source, request: syntax.Request) -> GridKernel:
    reply, spans = _reply(source, request), Spans(source, request.includes)
    if reply.kernel is None:
        raise CompileError(reply.error, spans.of(reply.error_at))
    with limits.deep_stack(spans.of(reply.kernel.at)):
        return lower_kernel(reply.kernel, request.kernel or "", spans)
