"""Finds a section's `main`."""

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import foreign, spelling, syntax
from playground.compiler.frontend.glsl.checking.type_names import is_void
from playground.compiler.ir.types import TYPES


@foreign.explained()
def find_main(section: syntax.Unit) -> syntax.Function:
    defined = [node for node in section.functions if node.body]
    mains = [node for node in defined if node.name.text == "main"]
    if not mains:
        message = "there is no 'void main() { ... }' to run for each element"
        for node in defined:
            if node.name.text not in section.called:
                _refuse_slip(node.name, "main", message)
        start = Span(section.span.source, section.span.start, section.span.start + 1)
        raise CompileError(message, start)
    if len(mains) > 1:
        raise CompileError(
            "main is defined twice; a gradient starts with '#pragma gradient X'", mains[1].name.span
        )
    result = mains[0].result
    if isinstance(result.base, syntax.Name) and result.base.text not in TYPES:
        _refuse_slip(result.base, "void", f"unknown type '{result.base.text}'")
    if not is_void(result) or mains[0].parameters:
        raise CompileError("main must be declared as 'void main()'", mains[0].name.span)
    return mains[0]


def _refuse_slip(name: syntax.Name, word: str, message: str) -> None:
    if hint := spelling.hint(name.text, [word], [word]):
        raise CompileError(message + hint, name.span)
