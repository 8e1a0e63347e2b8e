"""A file and those that it includes, as one text."""

import posixpath
import re
from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.errors import Source
from playground.compiler.frontend.cuda.syntax import Include
from playground.kernel.cuda_c import pragmas

_DIRECTIVE = re.compile(
    r'^[ \t]*(#)[ \t]*(?:include[ \t]*["<]([^">\n]+)[">]|pragma[ \t]+once\b)', re.MULTILINE
)


def inlined(text: str, includes: Sequence[Include]) -> str:
    """A file inside itself is left out, as its guard would do."""
    found = {(each.directory, each.spelling): each for each in includes}
    numbers = {each.name: at for at, each in enumerate(includes)}
    room = 2 * limits.CUDA_CHARACTERS

    def expanded(own: str, open_files: tuple[str, ...]) -> str:
        nonlocal room
        if (room := room - len(own)) < 0:
            raise ValueError("with its includes, this kernel is too long to be one text")
        code, name = pragmas.code_of(own), open_files[-1]
        guard, guards = f"INCLUDED_FILE_{numbers.get(name)}", list[str]()

        def replaced(directive: re.Match[str]) -> str:
            if code[directive.start(1)] != "#" or not (directive[2] or name):
                return directive[0]
            if not directive[2]:
                guards.append(guard)
                return f"#define {guard}"
            places = ((posixpath.dirname(name), directive[2]), ("", directive[2]))
            if not (file := next(filter(None, map(found.get, places)), None)):
                return directive[0]
            if file.name in open_files:
                return ""
            return expanded(_without_pragmas(file.text), (*open_files, file.name)) + "\n"

        whole = _DIRECTIVE.sub(replaced, own)
        return f"#ifndef {guard}\n{whole}\n#endif" if guards else whole

    return expanded(text, ("",)) if includes else text


def _without_pragmas(text: str) -> str:
    """Ours count only in the kernel's own file."""
    for each in reversed(pragmas.candidates(Source(text))):
        text = text[: each.span.start] + text[each.span.end :]
    return text
