"""What the exports need of a Kernel, beyond its public attributes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from playground.eager.tensor import TensorLike
from playground.kernel.definition import Definition
from playground.kernel.kernel import Call, Kernel


class Internals:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @property
    def definition(self) -> Definition:
        return self._kernel._definition

    def bind(self, positional: Sequence[TensorLike], named: Mapping[str, Any]) -> Call:
        return self._kernel._bind(positional, named)

    def by_name(self, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments, which may be another framework's. Only their names are checked."""
        return self._kernel._by_name(positional, named)

    def as_json(self) -> str:
        """The Kernel's own arguments. Unlike `source`, they keep its errors' line numbers."""
        return json.dumps(self._kernel._made_from)
