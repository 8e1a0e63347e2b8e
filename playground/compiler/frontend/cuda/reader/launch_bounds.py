"""Finds the most threads that `__launch_bounds__` allows. libclang shows no attribute's value."""

import re
from collections.abc import Callable
from contextlib import closing

from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    children,
    evaluate,
    spelling,
)
from playground.compiler.frontend.cuda.reader.unit import Unit
from playground.compiler.frontend.cuda.syntax import Request

_AS_A_VARIABLE = b"""
#undef __launch_bounds__
#define __launch_bounds__(threads, ...) int __most_threads = (threads);
%s
"""


def most_threads(
    request: Request, unit: Unit, kernel: Cursor, find: Callable[[Unit], Cursor | None]
) -> int | None:
    """Unless it is a plain number, the source is parsed again with it inside the kernel's body."""
    parts = {each.kind: unit.extent(each) for each in children(kernel)}
    attribute, body = parts.get(Kind.ANNOTATION), parts.get(Kind.BLOCK)
    if not attribute or not body:
        return None
    text = unit.files[attribute[0]][attribute[1] : attribute[2]]
    if plain := re.match(rb"__launch_bounds__\s*\(\s*([1-9]\d*)\s*[,)]", text):
        return int(plain[1])
    name, start, _ = body
    code = unit.files[name]
    changed = code[: start + 1] + _AS_A_VARIABLE % text + code[start + 1 :]
    with closing(Unit(request, {**unit.files, name: changed})) as second:
        inside = [cursor] if (cursor := find(second)) else []
        for kind in (Kind.BLOCK, Kind.DECLARATIONS, Kind.VARIABLE):
            inside = [each for own in inside[:1] for each in children(own) if each.kind == kind]
        value = evaluate(inside[0]) if inside and spelling(inside[0]) == "__most_threads" else None
    return int(value) if value else None
