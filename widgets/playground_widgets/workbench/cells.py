"""The op as a notebook cell. `settings` are the uniforms and sizes that its text does not give."""

import ast
import keyword
import re
from collections.abc import Mapping
from typing import Any

from playground_widgets._library import Parts
from playground_widgets.workbench.draft import Draft


def python_cell(parts: Parts, settings: Mapping[str, Any]) -> str:
    """Defines `op`, which gives what the Workbench shows."""
    if not settings:
        return _cell([], _definition("op", parts))
    return _cell([], _definition("kernel", parts), f"op = {_partial('kernel', settings)}")


def export_cell(parts: Parts, settings: Mapping[str, Any], target: str, wrapper: str) -> str:
    wrapped = _partial(f"{wrapper}(op)", settings) if settings else f"{wrapper}(op)"
    imports = [f"from playground.export import {wrapper}"]
    return _cell(imports, _definition("op", parts), f"{target}_op = {wrapped}")


def magic_cell(name: str, arguments: str, parts: Parts, settings: Mapping[str, Any]) -> str:
    """`arguments` are the Workbench's, as they were typed; the settings go into their `values`."""
    line = f"%%kernel {name} {_with_values(arguments, settings) if settings else arguments}"
    return f"{line.strip()}\n{Draft(parts.source, parts.gradients).text()}"


def _cell(imports: list[str], *statements: str) -> str:
    needs_partial = "functools" in statements[-1].partition("(")[0]
    head = ["import functools", ""] * needs_partial + ["import playground as pg", *imports]
    return "\n".join([*head, "", *statements, ""])


def _definition(name: str, parts: Parts) -> str:
    """Whatever characters the op's text holds."""
    text = Draft(parts.source, parts.gradients).text()
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"').replace("\0", "\\x00")
    arguments = "".join(f", {name}={value!r}" for name, value in parts.overrides.items())
    return f'{name} = pg.Kernel("""\\\n{escaped}"""{arguments})'


def _partial(function: str, settings: Mapping[str, Any]) -> str:
    arguments = [
        f"**{{{name!r}: {_literal(each)}}}"
        if keyword.iskeyword(name)
        else f"{name}={_literal(each)}"
        for name, each in settings.items()
    ]
    return f"functools.partial({', '.join([function, *arguments])})"


def _literal(value: Any) -> str:
    return re.sub(r"inf|nan", r'float("\g<0>")', repr(value))


def _with_values(arguments: str, settings: Mapping[str, Any]) -> str:
    call = ast.parse(f"_({arguments}\n)", mode="eval").body
    assert isinstance(call, ast.Call)
    given = next((each.value for each in call.keywords if each.arg == "values"), ast.Dict([], []))
    pairs = zip(given.keys, given.values, strict=True) if isinstance(given, ast.Dict) else None
    kept = [
        f"{ast.unparse(key)}: {ast.unparse(value)}" if key else f"**{ast.unparse(value)}"
        for key, value in ([(None, given)] if pairs is None else pairs)
        if not (isinstance(key, ast.Constant) and key.value in settings)
    ]
    entries = [*kept, *(f'"{name}": {_literal(each)}' for name, each in settings.items())]
    others = [*call.args, *(each for each in call.keywords if each.arg != "values")]
    return ", ".join([*map(ast.unparse, others), f"values={{{', '.join(entries)}}}"])
