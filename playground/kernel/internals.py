"""What the exports and the widgets need of a Kernel, beyond its public attributes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

from playground.eager.tensor import TensorLike
from playground.kernel.glsl import GlslDefinition, GlslLaunch
from playground.kernel.kernel import Call, Kernel
from playground.kernel.language import AnyDefinition, AnyLaunch


class Internals:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    @property
    def definition(self) -> AnyDefinition:
        return self._kernel._definition

    def bind(self, positional: Sequence[TensorLike], named: Mapping[str, Any]) -> Call[AnyLaunch]:
        return self._kernel._bind(positional, named)

    def glsl(self, refusal: str) -> GlslDefinition:
        """For what only GLSL has. Any other kernel is a TypeError, with that message."""
        if not isinstance(self.definition, GlslDefinition):
            raise TypeError(refusal)
        return self.definition

    def bind_glsl(
        self, positional: Sequence[TensorLike], named: Mapping[str, Any], refusal: str
    ) -> Call[GlslLaunch]:
        self.glsl(refusal)
        return cast(Call[GlslLaunch], self.bind(positional, named))

    def by_name(self, positional: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments, which may be another framework's. Only their names are checked."""
        return self._kernel._by_name(positional, named)

    def as_json(self) -> str:
        """The Kernel's own arguments. Unlike `source`, they keep its errors' line numbers."""
        return json.dumps(self.definition.made_from)
