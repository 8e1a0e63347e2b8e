"""Fetches the inputs' next row while a row is worked on.

A prologue would wait for its row, and then leave memory idle. So each pass along a row fetches a
part of the next one, in proportion to the time that the pass takes.
"""

import itertools
import math
from collections.abc import Mapping

from playground.compiler.codegen.llvm import elementary, memory
from playground.compiler.codegen.llvm.ir import BYTES, I64, Reg
from playground.compiler.ir import tree, walk
from playground.compiler.schedule.across import Across

_MOST_BYTES = 2**18  # more would be out of the cache again before their turn
_SHIFT = 4
_WHOLE = 2**_SHIFT  # a pass's part is counted in such fractions of the row


class Lookahead:
    def __init__(self, module: tree.Module, kind: str, *, is_wanted: bool) -> None:
        interface, self._kind = module.interface, kind
        self._length = math.prod(interface.output_shape[-1:])
        read = {each.input for each in walk.expressions(module.body) if isinstance(each, tree.Read)}
        self.inputs = [
            each.name
            for each in interface.inputs
            if each.name in read
            and each.shape == interface.output_shape
            and (each.batched or not interface.has_batch)
        ]
        size = len(self.inputs) * self._length * BYTES[kind]
        if not (is_wanted and module.prologue and size <= _MOST_BYTES):
            self.inputs = []
        self._parts = _parts(module) if self.inputs else {}
        self._rows: list[Reg] = []

    def begin_row(self, bases: Mapping[str, Reg], offset: Reg) -> None:
        self._rows = [bases[name].at(self._kind, offset + self._length) for name in self.inputs]

    def fetch(self, counter: tree.Variable | None, column: Reg) -> None:
        """For one vector of a pass, which goes by its loop's counter; `main` has none."""
        if part := self._parts.get(counter):
            lanes = column.function.lanes
            done = (column.cast("sext", I64) * len(part) + part.start * self._length) >> _SHIFT
            count = math.ceil(lanes * len(part) / _WHOLE)
            for row in self._rows:
                memory.prefetch_for_later(row.at(self._kind, done), self._kind, count)


def _parts(module: tree.Module) -> dict[tree.Variable | None, range]:
    def loops(block: tree.Block) -> dict[tree.Variable | None, tree.Block]:
        return {s.counter.variable: s.body for s in block if isinstance(s, Across) and s.counter}

    passes = loops(module.prologue) | {None: module.main} | loops(module.epilogue)
    costs = [sum(map(elementary.size, walk.expressions(each))) + 1 for each in passes.values()]
    ends = [round(_WHOLE * each / sum(costs)) for each in itertools.accumulate(costs, initial=0)]
    return dict(zip(passes, itertools.starmap(range, itertools.pairwise(ends)), strict=True))
