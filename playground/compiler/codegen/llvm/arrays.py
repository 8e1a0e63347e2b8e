"""A kernel's own arrays, which lie in each thread's scratch memory."""

import functools
from dataclasses import dataclass

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.ir import BYTES, I1, I32, I64, Reg
from playground.compiler.codegen.llvm.lanes import LaneValue, register
from playground.compiler.ir.symbolic import most

_ALIGNMENT, _PAGE = 64, 4096


@dataclass(frozen=True)
class LocalArray:
    """With several lanes, the lanes' copies of one element lie side by side.

    Indices must be in range in every lane, running or not.
    """

    base: Reg
    kind: str
    length: int
    lanes: int

    @property
    def _stored_kind(self) -> str:
        return I32 if self.kind == I1 else self.kind

    @property
    def bytes(self) -> int:
        return self.length * self.lanes * BYTES[self._stored_kind]

    def clear(self) -> None:
        memory.clear(self.base, self.base.function.constant(I64, self.bytes))

    def load(self, index: LaneValue, mask: Reg) -> Reg:
        kind, index = self._stored_kind, register(index)
        if index.lanes == 1:
            value = self.base.at(kind, index * self.lanes).load(kind, self.lanes)
        elif self.lanes == 1:
            value = memory.gather(self.base, kind, index)
        else:
            body = functools.partial(_load_by_lane, kind)
            value = mask.function.call_own(f"load.{kind}", body, self.base, index, mask)
        return value.differs(0) if self.kind == I1 else value

    def store(self, index: LaneValue, value: Reg, mask: Reg | None) -> None:
        """With no mask, no lane that is not running has a use for the array."""
        function, index = value.function, register(index)
        value = (value.cast("zext", I32) if self.kind == I1 else value).splat(self.lanes)
        if index.lanes > 1:
            mask = mask or function.constant(I1, True, self.lanes)
            function.call_own(f"store.{value.kind}", _store_by_lane, self.base, index, value, mask)
        elif mask and self.lanes > 1:
            _blend(self.base.at(value.kind, index * self.lanes), value, mask)
        else:
            self.base.at(value.kind, index * self.lanes).store(value)


class Scratch:
    """Hands out memory like a stack: what a block took is free again after it."""

    def __init__(self, base: Reg, history_length: Reg) -> None:
        self._base = base
        self.history_length = history_length
        self.history_bytes = 0  # for each unit of that length
        self.used = 0
        self.most_used = 0

    def array(self, kind: str, length: int, lanes: int) -> LocalArray:
        start = self._base.at("i8", self._base.function.constant(I64, self.used))
        array = LocalArray(start, kind, length, lanes)
        size = most(array.bytes)
        self.used += size + -size % _ALIGNMENT
        self.most_used = max(self.most_used, self.used)
        if size % _PAGE == 0:  # a load waits for a store that is whole pages away
            self.used += _ALIGNMENT
        return array

    def history(self, kind: str, lanes: int) -> LocalArray:
        """Its length is known only at run time, so it lies before all else."""
        self.history_bytes += LocalArray(self._base, kind, 1, lanes).bytes
        start = self._base.at("i8", self.history_length * -self.history_bytes)
        return LocalArray(start, kind, 0, lanes)


def _blend(address: Reg, value: Reg, mask: Reg) -> None:
    old = address.load(value.kind, value.lanes, volatile=True)  # or LLVM makes a slow masked store
    address.store(value.function.select(mask, value, old))


def _common_index(index: Reg, mask: Reg) -> tuple[Reg, Reg]:
    """One running lane's index, and whether any other's differs. Often none does."""
    common = index.function.select(mask, index, 0).reduce("smax")
    return common, (mask & index.differs(common)).any()


def _load_by_lane(kind: str, base: Reg, index: Reg, mask: Reg) -> Reg:
    function, lanes = base.function, index.lanes
    common, differs = _common_index(index, mask)
    result = function.slot(kind, lanes)
    offsets = index * lanes + function.lane_numbers()
    function.either(
        differs,
        lambda: result.set(memory.gather(base, kind, offsets)),
        lambda: result.set(base.at(kind, common * lanes).load(kind, lanes)),
    )
    return result.get()


def _store_by_lane(base: Reg, index: Reg, value: Reg, mask: Reg) -> None:
    function, kind, lanes = base.function, value.kind, index.lanes
    common, differs = _common_index(index, mask)

    def one_by_one() -> None:
        offsets = index * lanes + function.lane_numbers()
        with memory.each_lane(mask, offsets, value) as (offset, one):
            base.at(kind, offset).store(one)

    function.either(differs, one_by_one, lambda: _blend(base.at(kind, common * lanes), value, mask))
