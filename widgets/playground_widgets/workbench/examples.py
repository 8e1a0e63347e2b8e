"""A kernel's comment on the inputs to make for it: `// example: T = 32, Dt = range(0, 0.1)`."""

import re
from dataclasses import replace
from typing import NamedTuple

from playground_widgets._library import Uniform

_COMMENT = re.compile(r"//[ \t]*example:(.*)")
_NUMBER = r"\s*([-+]?(?:[0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)\s*"
_SIZE = re.compile(r"\b(\w+)\s*=\s*([0-9]{1,12})\s*(?:,|$)")
_VALUE = re.compile(rf"\b(\w+)\s*={_NUMBER}f?\s*(?:,|$)")
_RANGE = re.compile(rf"\b(\w+)\s*=\s*range\({_NUMBER},{_NUMBER}\)")


class Example(NamedTuple):
    sizes: dict[str, int]
    ranges: dict[str, tuple[float, float]]  # by input or uniform
    values: dict[str, float]  # by uniform

    def completed(self, name: str, uniform: Uniform) -> Uniform:
        """With what its declaration leaves open. A keyword of CUDA C has none."""
        value = (self.values[name],) * len(uniform.components) if name in self.values else None
        ends = uniform.range or self.ranges.get(name)
        return replace(uniform, default=uniform.default or value, range=ends)


def example(source: str) -> Example:
    """It is only a comment, so what cannot be read is passed over."""
    text = ",".join(_COMMENT.findall(source))
    return Example(
        {name: int(size) for name, size in _SIZE.findall(text)},
        {name: (float(low), float(high)) for name, low, high in _RANGE.findall(text)},
        {name: float(value) for name, value in _VALUE.findall(text)},
    )
