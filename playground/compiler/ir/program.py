"""These launches, on these buffers: what a back end is given to run."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from playground.compiler.ir import tree
from playground.compiler.ir.interface import DY, RESULT
from playground.compiler.ir.symbolic import ceil_div, most
from playground.compiler.ir.types import Scalar


@dataclass(frozen=True)
class Launch:
    """A buffer may be read in any shape that has as many elements."""

    module: tree.Module
    reads: tuple[str | None, ...]  # for each of the module's inputs; None if only its shape matters
    writes: tuple[str, ...]  # the output, or the gradients that it adds to
    kind: str = "map"  # for people
    work: int | None = None  # in operations, where the module's code would overstate it

    def types(self) -> list[tuple[str, Scalar]]:
        """Each buffer that it reads or writes, with the type that it takes that to have."""
        interface = self.module.interface
        read = [(n, own.type) for n, own in zip(self.reads, interface.inputs, strict=True) if n]
        return read + [(name, interface.output_type) for name in self.writes]

    def reading(self, buffer: str, instead_of: str) -> "Launch":
        return replace(self, reads=tuple(buffer if n == instead_of else n for n in self.reads))


@dataclass(frozen=True)
class Slices:
    """Cuts one axis of the output, and with it the first axis of some inputs and their gradients.

    Slices add up the gradients of the other inputs. The last may overlap the one before.
    """

    length: int | None  # None for the batch, which may have any length from `size` up
    size: int
    cut: frozenset[str]  # the buffers
    positions: str  # an int buffer with the position along the axis of each of the slice's rows

    def of_program(
        self, results: tuple[str, ...], wanted: tuple[str, ...], given: Iterable[str] = (DY, RESULT)
    ) -> "Slices":
        """With all that is cut beside inputs. The results are the `wanted` gradients, if any.

        Those are `given` the outputs and their cotangents.
        """
        # A hand-written gradient gives an output: its Dy and Result are inputs like any other.
        own = (result for result, name in zip(results, wanted, strict=False) if name in self.cut)
        others = (*given, *own) if wanted else results
        return replace(self, cut=self.cut.union([self.positions, *others]))


@dataclass(frozen=True, eq=False)
class Program:
    """It is given the kernel's inputs by their names, and for gradients `Dy` and `Result` too."""

    launches: tuple[Launch, ...]
    results: tuple[str, ...]
    is_split: bool = False  # if so, its launches have no batch but as an axis of their buffers
    slices: tuple[Slices, ...] = ()  # each within the one before, which is then of size 1
    # Buffers that are all zeros unless the kernel fails. Only its unsplit run can then say how.
    failures: tuple[str, ...] = ()
    upstreams: tuple[str, ...] = (DY,)  # the outputs' cotangents

    def depths(self) -> list[int]:
        """For each launch, how many of the ways of slicing it runs within."""
        deepest = len(self.slices)
        known: dict[str | None, int] = dict.fromkeys(self.results, deepest)
        for depth, each in enumerate(self.slices, start=1):
            known |= dict.fromkeys(each.cut.difference(self.results), depth)
        found = []
        for launch in self.launches:
            found.append(max(known.get(each, 0) for each in (*launch.reads, *launch.writes)))
            known |= dict.fromkeys(launch.writes, found[-1])
        return found

    def repeats(self, items: int) -> list[int]:
        """For each launch, how many times its domain is run through, for a batch of so many."""
        if not self.is_split:
            return [most(items)] * len(self.launches)
        counts = [ceil_div(most(each.length or items), each.size) for each in self.slices]
        return [math.prod(counts[:depth]) for depth in self.depths()]

    def last_uses(self) -> list[list[str]]:
        """For each launch, the buffers that nothing needs after it."""
        last = {n: at for at, each in enumerate(self.launches) for n in (*each.writes, *each.reads)}
        kept = {*self.results, *self.failures}
        return [
            [name for name, at in last.items() if at == now and name and name not in kept]
            for now in range(len(self.launches))
        ]


def whole(module: tree.Module, *writes: str, kind: str = "map") -> Launch:
    """A launch that reads the buffers which have its inputs' names."""
    given = module.interface.given
    reads = tuple(each.name if each in given else None for each in module.interface.inputs)
    return Launch(module, reads, writes, kind)
