"""The text that a kernel's calls of `printf` give, and where it goes."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from playground.compiler import limits, stopping
from playground.compiler.ir import tree

_CONVERSION = re.compile(
    r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L|)([diouxXcpfFeEgGaA%])"
)
_BITS = {"hh": 8, "h": 16, "": 32}
_WIDEST = 999  # characters in a field

_sink: ContextVar[Callable[[str], object] | None] = ContextVar("printf", default=None)


def printing_to(sink: Callable[[str], object]) -> AbstractContextManager[None]:
    """Inside this block, it gets each launch's text in place of `sys.stdout`."""
    return stopping.setting(_sink, sink)


def write(text: str) -> None:
    (_sink.get() or sys.stdout.write)(text)


def printed_text(calls: Iterable[tuple[tree.Print, Sequence[Any]]], count: int) -> str:
    """`count` includes the calls that there was no room to keep. A last line tells of them."""
    parts, length = [], 0
    for statement, values in calls:
        part = formatted(statement.template, values)
        if (length := length + len(part)) > limits.PRINTF_CHARACTERS:
            break
        parts.append(part)
    text = "".join(parts)
    if len(parts) == count:
        return text
    return text.removesuffix("\n") + (
        f"\n[printf: the last {count - len(parts):,} of {count:,} calls "
        f"are left out; a launch prints up to {limits.PRINTF_CALLS:,} calls and "
        f"{limits.PRINTF_CHARACTERS:,} characters]\n"
    )


def formatted(template: str, values: Sequence[Any]) -> str:
    """As in C. A conversion that has no value left stays as it was written."""
    left = iter(values)

    def converted(match: re.Match[str]) -> str:
        try:
            return "%" if match[5] == "%" else _field(left, *match.groups())
        except StopIteration:
            return match[0]

    return _CONVERSION.sub(converted, template)


def _whole(value: Any) -> int:
    return int(value) if math.isfinite(value) else 0


def _field(values: Iterator[Any], flags: str, *rest: Any) -> str:
    *sizes, length, kind = rest
    width, precision = [
        None if each is None else _whole(next(values)) if each == "*" else int(each[:9] or 0)
        for each in sizes
    ]
    flags, width = flags + "-" * ((width or 0) < 0), min(abs(width or 0), _WIDEST)
    digits = "" if precision is None or precision < 0 else f".{min(precision, _WIDEST)}"
    value, as_text = next(values), f"%{'-' * ('-' in flags)}{width}s"
    if kind in "aA":
        text = re.sub(r"\.?0*p", "p", float(value).hex())
        return as_text % (text.upper() if kind == "A" else text)
    if kind in "fFeEgG":
        flags = flags if math.isfinite(value) else flags.replace("0", "")
        return f"%{flags}{width or ''}{digits}{kind}" % float(value)
    count = 2 ** _BITS.get(length, 64)
    value = _whole(value) % count
    if kind in "cp":
        return as_text % (chr(value % 256) if kind == "c" else hex(value))
    if kind in "di" and value >= count // 2:
        value -= count
    if "#" in flags and (kind == "o" or not value):  # where Python's prefixes are not C's
        flags = flags.replace("#", "")
        digits = f".{len(f'{value:o}') + 1}" if value else digits
    flags = flags.replace("0", "") if digits else flags
    return f"%{flags}{width or ''}{digits}{kind}" % int(value)
