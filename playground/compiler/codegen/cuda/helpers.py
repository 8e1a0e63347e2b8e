"""Picks from helpers.cuh what a kernel needs."""

import functools
import re
from importlib import resources

_USED = re.compile(r"pg::(\w+)")
_DEFINED = re.compile(r"^(?!//).*?(?:struct (\w+)|(\w+)\()", re.MULTILINE)


@functools.cache
def _by_name() -> dict[str, str]:
    text = resources.files(__package__).joinpath("helpers.cuh").read_text("utf-8")
    return {"".join(_DEFINED.findall(each)[0]): each for each in text.strip().split("\n\n\n")[1:]}


def needed_by(code: str, real: str) -> str:
    """What must stand before the code. `real` is the C type of a float."""
    wanted, found = set(_USED.findall(code)), list[str]()
    for name, definition in reversed(_by_name().items()):
        if name in wanted:
            found.insert(0, definition)
            wanted.update(_USED.findall(definition))
    if any(re.search(r"\breal\b", each) for each in found):
        found.insert(0, f"using real = {real};")
    return "\n\n".join(["namespace pg {", *found, "}  // namespace pg\n\n"]) if found else ""
