"""A kernel's comment on the inputs to make for it: `// example: T = 32, Dt = range(0, 0.1)`."""

import re
from typing import NamedTuple

_COMMENT = re.compile(r"//[ \t]*example:(.*)")
_NUMBER = r"\s*([-+]?(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9])?)\s*"
_SIZE = re.compile(r"\b(\w+)\s*=\s*([0-9]{1,12})\s*(?:,|$)")
_RANGE = re.compile(rf"\b(\w+)\s*=\s*range\({_NUMBER},{_NUMBER}\)")


class Example(NamedTuple):
    sizes: dict[str, int]
    ranges: dict[str, tuple[float, float]]  # by input


def example(source: str) -> Example:
    """It is only a comment, so what cannot be read is passed over."""
    text = ",".join(_COMMENT.findall(source))
    return Example(
        {name: int(size) for name, size in _SIZE.findall(text)},
        {name: (float(low), float(high)) for name, low, high in _RANGE.findall(text)},
    )
