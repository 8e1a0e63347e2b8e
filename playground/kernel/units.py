"""What is compiled as one piece: a section of a kernel, or a derivative of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from playground.compiler import limits
from playground.compiler.derive.projection import projected_adds
from playground.compiler.derive.tangent import derive_tangent
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY, RESULT, Input, Interface, accessor
from playground.process import cached_property


class Derivation(NamedTuple):
    """How a unit comes from another. It holds no shapes."""

    kind: Literal["tangent", "function"]
    inputs: tuple[str, ...]  # the other unit's operands, whose places are the same here
    added: tuple[str, ...]  # those of which it takes a tangent, or else what the other adds to
    was_scatter: bool


@dataclass(frozen=True)
class CompilationUnit:
    """One `main` to compile: the last section, after those whose declarations it sees."""

    sections: tuple[Span, ...]
    interface: Interface
    built: tree.Module | None = None  # in place of sections, for code that never was text
    derivations: tuple[Derivation, ...] = ()  # from that code, in order, to this interface
    # The signature's other sizes, from its named ones.
    formulas: tuple[Callable[[Mapping[str, int]], int], ...] = field(default=(), compare=False)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """A call with a new length looks its unit up several times."""
        return hash((self.sections, self.interface, self.built, self.derivations))

    def __getstate__(self) -> dict[str, object]:
        return {name: each for name, each in vars(self).items() if name != "_hash"}

    def tangent(self, names: tuple[str, ...]) -> "CompilationUnit":
        """Its JVP. That takes the operands, and then a tangent for each of these."""
        interface = self.interface
        inputs = self._with_more([(interface.input(name), f"d{name}") for name in names])
        inputs += interface.inputs[len(self.interface.given) :]
        return self._derived("tangent", names, replace(interface, inputs=inputs))

    def as_function(self) -> "CompilationUnit":
        """A unit with one output, and with the names free that its adjoint needs.

        Code that adds to tensors takes a cotangent for each, after its operands. Its output is then
        what each point adds, times those; so its VJP, for a dy of ones, is that of the tensors.
        """
        interface, adds_to = self.interface, self.interface.adds_to
        if not adds_to and all(each.name not in (DY, RESULT) for each in interface.inputs):
            return self
        cotangents = [(interface.input(name), f"dy{name}") for name in adds_to]
        inputs = self._with_more(cotangents, leaving=(DY, RESULT))
        changed = replace(interface, inputs=inputs, adds_to=(), is_scatter=False)
        return self._derived("function", adds_to, changed)

    def origin(self) -> "CompilationUnit":
        """The unit that the last derivation starts from."""
        (kind, names, added, was_scatter), interface = self.derivations[-1], self.interface
        inputs = [replace(own, name=n) for own, n in zip(interface.inputs, names, strict=False)]
        adds_to = interface.adds_to if kind == "tangent" else added
        inputs += [replace(interface.inputs[-1], name=adds_to[0])] if was_scatter else []
        before = replace(interface, inputs=tuple(inputs), adds_to=adds_to, is_scatter=was_scatter)
        return replace(self, interface=before, derivations=self.derivations[:-1])

    def derive(self, origin: tree.Module) -> tree.Module:
        """Its module, from the flat one of its `origin`."""
        kind, names, added, _ = self.derivations[-1]
        with limits.deep_stack(origin.span):
            module = derive_tangent(origin, added) if kind == "tangent" else projected_adds(origin)
            appended = [
                each.name for each in module.interface.inputs[len(origin.interface.inputs) :]
            ]
            own = (each.name for each in self.interface.given)
            new_names = dict(zip((*names, *appended), own, strict=True))
            main = walk.reading(module.main, new_names)
        return replace(module, interface=self.interface, main=main)

    def _derived(
        self, kind: Literal["tangent", "function"], added: tuple[str, ...], interface: Interface
    ) -> "CompilationUnit":
        names = tuple(each.name for each in self.interface.given)
        step = Derivation(kind, names, added, self.interface.is_scatter)
        return replace(self, interface=interface, derivations=(*self.derivations, step))

    def _with_more(
        self, wishes: list[tuple[Input, str]], leaving: tuple[str, ...] = ()
    ) -> tuple[Input, ...]:
        """The operands and then these, under names whose accessors are free."""
        taken = {*map(accessor, (DY, RESULT, *(each.name for each in self.interface.inputs)))}

        def named(like: Input, name: str) -> Input:
            while accessor(name) in taken:
                name += "0"
            taken.add(accessor(name))
            return replace(like, name=name)

        own = (
            named(each, each.name) if each.name in leaving else each
            for each in self.interface.given
        )
        return (*own, *(named(*each) for each in wishes))
