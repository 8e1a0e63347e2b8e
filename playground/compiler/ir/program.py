"""These launches, on these buffers: what a back end is given to run."""

from dataclasses import dataclass, replace

from playground.compiler.ir import tree


@dataclass(frozen=True)
class Launch:
    """A buffer may be read in any shape that has as many elements."""

    module: tree.Module
    reads: tuple[str | None, ...]  # for each of the module's inputs; None if only its shape matters
    writes: tuple[str, ...]  # the output, or the gradients that it adds to
    kind: str = "map"  # for people
    work: float | None = None  # in operations, where the module's code would overstate it

    def reading(self, buffer: str, instead_of: str) -> "Launch":
        return replace(self, reads=tuple(buffer if n == instead_of else n for n in self.reads))


@dataclass(frozen=True)
class Program:
    """It is given the kernel's inputs by their names, and for gradients `Dy` and `Result` too."""

    launches: tuple[Launch, ...]
    results: tuple[str, ...]
    # If set, the batch is the first axis of its buffers, and a run takes so many items.
    items: int | None = None
    # A buffer that is all zeros unless the kernel fails. Only its unsplit run can then say how.
    failures: str | None = None

    def pruned(self) -> "Program":
        needed: set[str | None] = {*self.results, self.failures}
        kept: list[Launch] = []
        for each in reversed(self.launches):
            if not needed.isdisjoint(each.writes):
                needed.update(each.reads)
                kept.insert(0, each)
        return replace(self, launches=tuple(kept))

    def last_uses(self) -> list[list[str]]:
        """For each launch, the buffers that nothing needs after it."""
        last = {n: at for at, each in enumerate(self.launches) for n in (*each.writes, *each.reads)}
        kept = {*self.results, self.failures}
        return [
            [name for name, at in last.items() if at == now and name and name not in kept]
            for now in range(len(self.launches))
        ]


def whole(module: tree.Module, *writes: str, kind: str = "map") -> Launch:
    """A launch that reads the buffers which have its inputs' names."""
    return Launch(module, tuple(each.name for each in module.interface.inputs), writes, kind)
