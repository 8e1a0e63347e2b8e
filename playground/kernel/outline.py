"""What a kernel takes and gives, as far as its text says: for making up arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from playground.compiler.frontend.glsl import syntax
from playground.compiler.ir.types import INT
from playground.kernel.definition import Definition
from playground.kernel.language import AnyDefinition


@dataclass(frozen=True)
class Axes:
    """What a signature says of a tensor's shape."""

    sizes: tuple[str | int, ...]
    batched: bool

    def admits(self, shape: tuple[int, ...]) -> bool:
        """By its rank."""
        return len(shape) == len(self.sizes) or (self.batched and len(shape) > len(self.sizes))


@dataclass(frozen=True)
class Uniform:
    kind: str  # of each component: float, int, uint or bool
    components: tuple[str, ...]  # what follows its name to pick out each
    default: tuple[Any, ...] | None
    range: tuple[float, float] | None


@dataclass(frozen=True)
class Outline:
    source: str  # the code of the outputs
    inputs: Mapping[str, Axes | None]
    outputs: Mapping[str, Axes | None]
    ints: frozenset[str]  # the inputs and the outputs that are declared so
    scatters: frozenset[str]
    sizes: tuple[str, ...]  # those that no input binds
    uniforms: Mapping[str, Uniform]
    covered: tuple[str, ...]  # the inputs whose gradient is hand-written
    untaken: tuple[str, ...]  # the outputs whose gradient that does not take
    is_cuda: bool

    @property
    def float_outputs(self) -> list[str]:
        """Those that a gradient may reach."""
        return [name for name in self.outputs if name not in (*self.ints, *self.untaken)]


def outline_of(definition: AnyDefinition) -> Outline:
    signature, uniforms = definition.signature, {}
    for name, each in definition.uniforms.items():
        components = tuple(map(each.type.selector, range(each.type.size)))
        uniforms[name] = Uniform(str(each.type.scalar), components, each.default, each.range)
    typed = zip(signature.outputs, signature.output_types, strict=True)
    return Outline(
        definition.texts.forward.text if isinstance(definition, Definition) else definition.source,
        {each.name.text: _axes(each.axes) for each in signature.node.inputs},
        dict(zip(signature.outputs, map(_axes, signature.output_axes), strict=True)),
        frozenset([*signature.ints, *(name for name, type_ in typed if type_ == INT)]),
        frozenset(signature.domains),
        signature.keywords,
        uniforms,
        tuple(definition.covered),
        definition.untaken_outputs,
        not isinstance(definition, Definition),
    )


def _axes(node: syntax.Axes | None) -> Axes | None:
    if node is None:
        return None
    sizes = (each.span.text for each in node.sizes)
    return Axes(tuple(int(each) if each.isdigit() else each for each in sizes), node.batched)
