"""Answers one request."""

import re
from contextlib import closing

from playground.compiler.frontend.cuda.reader.declarations import definition
from playground.compiler.frontend.cuda.reader.launch_bounds import most_threads
from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    children,
    clang,
    evaluate,
    evaluate_string,
    spelling,
)
from playground.compiler.frontend.cuda.reader.outline import Outline, contains
from playground.compiler.frontend.cuda.reader.statements import Statements
from playground.compiler.frontend.cuda.reader.unit import ENTRY, Diagnostic, Unit, user_files
from playground.compiler.frontend.cuda.syntax import ASKED, Position, Reply, Request

_MISSING = re.compile(r"'(.*)' file not found")
_CANDIDATE = re.compile(r"candidate .*?(?:not viable|ignored): (.*)")
# Errors that may come of a missing include.
_IS_LACKING = re.compile("undeclared|unknown type|no template|invalid operands|no viable overload")
# What our header leaves out, by the words on a line that clang refuses.
_LEFT_OUT = {
    rb"\bwmma\b|\bnvcuda\b|mma_sync": "tensor cores are",
    rb"<<<": "launches from the device are",
    rb"\b(__)?asm(__)?\b": "inline PTX ('asm') is",
    rb"\b(cub|thrust|cutlass|cute|at|c10|torch)::": "libraries such as CUB, Thrust and ATen are",
    rb"\bcurand": "cuRAND is",
    rb"\b(tex|surf)[123]D|cuda(Texture|Surface)Object_t": "textures and surfaces are",
    rb"memcpy_async|__pipeline_|cuda::(pipeline|barrier)": "asynchronous copies are",
    rb"\b(malloc|free)\s*\(": "'malloc' and 'free' are",
    rb"\bclock(64)?\s*\(": "a GPU's clock is",
    rb"\b([jy][01n]f|cyl_bessel_i[01]f?)\s*\(": "Bessel functions are",
    rb"(\b__[fd]\w+|2(half|bfloat16|float|double))_r[zud]\b": "rounding in a chosen direction is",
    rb"\b__(shfl(_up|_down|_xor)?|ballot|any|all)\s*\(": "warp functions without '_sync' are",
    rb"\bfor\s*\([^;]*:\s*\{|\b(min|max)\(\{": "'std::initializer_list' is",
    rb"\bcuda::(std::)?atomic": "the atomics of libcu++ are",
    rb"\bblock_tile_memory\b": "tiles of more than a warp are",
    rb"__nv_fp[468]": "floats of under 16 bits are",
}


def answer(request: Request) -> Reply:
    return _answer(request, user_files(request), may_try_again=True)


def _answer(request: Request, files: dict[str, bytes], may_try_again: bool) -> Reply:
    with closing(Unit(request, files)) as unit:
        errors = unit.errors()
        missing = [found[1] for each in errors if (found := _MISSING.match(each.message))]
        errors = [each for each in errors if not _MISSING.match(each.message)]
        reply = Reply(missing_includes=tuple(missing))
        if request.kernel is None:
            names = [each.scope + each.name for each in Outline(unit).kernels()]
            reply.kernel_names = tuple(dict.fromkeys(names))
            reply.values = _asked_values(unit, errors)
            return reply
        if errors and (mended := Outline(unit).without_failed_host_methods(errors)) != files:
            return _answer(request, mended, may_try_again)
        if not (cursor := _launched(unit)):
            return _failed(reply, unit, _why_not_found(unit, errors))
        statements = Statements(unit)
        try:
            reply.kernel = statements.kernel(cursor)
        except (ValueError, LookupError, RecursionError):  # a tree that clang's recovery has left
            errors.append(Diagnostic("this kernel could not be read", unit.extent(cursor), []))
        if reply.kernel:
            reply.kernel.most_threads = most_threads(request, unit, cursor, _launched)
        if not errors:
            return reply
        used = [own for _, own in statements.declarations.functions]
        used += [*statements.declarations.globals, *statements.types.declarations]
        outline = Outline(unit, statements.declarations.variables.values())
        fatal = outline.concerning(errors, used, statements.expressions.has_unread)
        if may_try_again and fatal and all(_is_in_an_instance(each) for each in fatal):
            # Other code may have made that instance of the template.
            return _answer(request, outline.without_unused_bodies(used), may_try_again=False)
        return _failed(reply, unit, fatal[0]) if fatal else reply


def _asked_values(unit: Unit, errors: list[Diagnostic]) -> dict[str, int | float | str | None]:
    """None on a line with an error, where clang may have guessed at what was meant."""
    faulty = {unit.line(each.at) for each in errors if each.at}
    found: dict[str, int | float | str | None] = {}
    for cursor in reversed(children(unit.root)):
        if unit.is_in_the_header(cursor):
            break
        name, at = spelling(cursor), unit.extent(cursor)
        if name.startswith(ASKED) and at and unit.line(at) not in faulty:
            found[name] = evaluate_string(cursor) or evaluate(cursor)
    return found


def _is_in_an_instance(error: Diagnostic) -> bool:
    return any(message.startswith("in instantiation of") for message, _ in error.notes)


def _launched(unit: Unit) -> Cursor | None:
    last = children(unit.root)[-1]
    if spelling(last) != ENTRY:
        return None
    if clang.isInvalidDeclaration(last):  # a host function may have the same name
        own = [
            each.cursor
            for each in Outline(unit).kernels()
            if each.scope + each.name == unit.kernel_name
        ]
        found = {each.declaration_id: each for each in map(definition, own)}
        is_one = len(found) == 1 and own[0].kind == Kind.FUNCTION
        return found.popitem()[1] if is_one and not clang.isInvalidDeclaration(own[0]) else None
    cursor = clang.Cursor_getVarDeclInitializer(last)
    while cursor.kind in (Kind.UNARY, Kind.UNEXPOSED) and len(inner := children(cursor)) == 1:
        (cursor,) = inner
    if cursor.kind != Kind.NAME or (named := clang.getCursorReferenced(cursor)).is_null:
        return None
    is_kernel = Kind.CUDA_GLOBAL in {each.kind for each in children(named)}
    is_named = re.match(rf"(\w*::)*{re.escape(spelling(named))}\b", unit.kernel_name)
    # Clang would correct a misspelt name.
    return definition(named) if is_kernel and (is_named or not _entry_errors(unit)) else None


def _entry_errors(unit: Unit) -> list[Diagnostic]:
    return [each for each in unit.errors() if _is_past_the_end(unit, each.at)]


def _is_past_the_end(unit: Unit, at: Position) -> bool:
    return bool(at and not at[0] and at[1] > len(unit.files[""]))


def _why_not_found(unit: Unit, errors: list[Diagnostic]) -> Diagnostic:
    outline, name = Outline(unit), unit.kernel_name.partition("<")[0].strip().removeprefix("::")
    kernels = outline.kernels()
    own = [each for each in kernels if each.scope + each.name == name]
    inside = [error for error in errors if any(contains(each.at, error.at) for each in own)]
    inside += outline.concerning(errors, [each.cursor for each in own]) if own else []
    if inside:
        return inside[0]
    if spelling(children(unit.root)[-1]) != ENTRY and errors:  # a bracket or a comment is open
        return errors[-1]
    if not own:
        pattern = re.compile(rf"__global__[^;{{]*\b{re.escape(name)}\b".encode())
        for error in errors:
            if error.at and pattern.search(unit.line(error.at) + _skipped(unit, error.at)):
                return error
        names = ", ".join(dict.fromkeys(each.scope + each.name for each in kernels)) or "none"
        return Diagnostic(f"there is no __global__ function '{name}'; this has {names}", None, [])
    at = unit.point(clang.getCursorLocation(own[0].cursor))
    if own[0].cursor.kind == Kind.FUNCTION_TEMPLATE and "<" not in unit.kernel_name:
        return Diagnostic(
            f"'{name}' is a template: give its arguments, as in '{name}<...>'", at, []
        )
    reasons = [
        note.partition("ignored: ")[2] or error.message
        for error in _entry_errors(unit)
        for note, _ in error.notes or [("", None)]
    ]
    reason = reasons[0] if reasons and ENTRY not in reasons[0] else "no one kernel fits that name"
    return Diagnostic(f"'{unit.kernel_name}' cannot be launched: {reason}", at, [])


def _skipped(unit: Unit, at: tuple[str, int, int]) -> bytes:
    """What clang may pass over after an error outside any function."""
    return re.split(rb"[;{}]", unit.files[at[0]][at[1] :], maxsplit=1)[0]


def _failed(reply: Reply, unit: Unit, error: Diagnostic) -> Reply:
    reply.kernel, reply.error = None, error.message
    places = [error.at, *(at for _, at in error.notes)]
    if _is_past_the_end(unit, error.at):  # the note shows the bracket that is open
        places.reverse()
    reply.error_at = at = next(filter(None, places), None)
    line = unit.line(at) if at else b""
    left_out = [what for words, what in _LEFT_OUT.items() if re.search(words, line)]
    if left_out:
        reply.error = f"{left_out[0]} not supported ({error.message})"
    elif len(error.notes) == 1 and (reason := _CANDIDATE.match(error.notes[0][0])):
        reply.error += f": {reason[1]}"
    elif reply.missing_includes and _IS_LACKING.search(error.message):
        reply.error += f" (these includes were not found: {', '.join(reply.missing_includes)})"
    return reply
