"""Adds into a gradient, or into a scatter's output.

Only running lanes touch memory, as the rest may be another thread's.
"""

from collections.abc import Sequence

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.ir import FLOATS, I64, Reg
from playground.compiler.codegen.llvm.lanes import LaneValue, first_lane, register
from playground.compiler.codegen.llvm.ordering import AdditionLog
from playground.compiler.ir import tree
from playground.compiler.ir.interface import OutOfBounds


def lane_total(value: Reg, mask: Reg) -> Reg:
    kept = value.function.select(mask, value, 0)
    return kept if kept.lanes == 1 else kept.reduce("fadd" if kept.kind in FLOATS else "add")


class Adder(memory.Region):
    """The region's kind may be wider than that of the values."""

    def add(
        self,
        access: tree.Read,
        indices: Sequence[LaneValue],
        value: Reg,
        policy: OutOfBounds,
        mask: Reg,
        *,
        in_order: bool,
        log: AdditionLog | None,
    ) -> None:
        """If `in_order`, lane after lane. With a log, not until that is played."""
        registers = [register(index) for index in indices]
        if 0 in self._shape:
            self._fail_where_empty(access, registers, policy, mask)
            return
        if not access.in_range:
            if policy == "raise":
                self._reports.fail_if(mask & self._outside(registers), access, registers)
            elif policy == "zero":
                mask = mask & ~self._outside(registers)
        function, is_certain = self._function, memory.is_certain(access, mask)
        if log:
            log.append(self._clamped_offset(registers), self._widened(value), mask)
            return
        is_one_place = not self._items and all(each.lanes == 1 for each in registers)
        if is_one_place and (mask.lanes == 1 or not in_order):
            with function.when(mask.any()):
                address = self._base.at(self._kind, self._clamped_offset(registers))
                _add_to(address, self._widened(lane_total(value, mask)))
            return
        value = self._widened(value).splat(mask.lanes)
        starts = [first_lane(each) for each in indices]

        def one_by_one() -> None:
            offsets = self._clamped_offset(registers).splat(mask.lanes)
            if mask.constant:
                _add_every_lane(self._base, offsets, value)
            else:
                function.call_own(
                    f"add.{self._kind}", _add_by_lane, self._base, offsets, value, mask
                )

        def side_by_side() -> None:
            _add_to(self._base.at(self._kind, self._offset(starts)), value)

        if is_certain and (found := self._channel(indices)):
            places = (divmod(each, self._shape[-1]) for each in range(mask.lanes * self._shape[-1]))
            _add_to(found[0], value.shuffled(i if c == found[1] else mask.lanes for i, c in places))
        elif not self._runs_along_row(indices):
            one_by_one()
        elif is_certain:
            side_by_side()
        else:
            function.either((~mask).any() | self._is_at_edge(starts), one_by_one, side_by_side)

    def add_along(self, offset: Reg, value: Reg) -> None:
        """To as many elements as there are lanes, from this offset on."""
        _add_to(self._base.at(self._kind, offset), self._widened(value).splat(self._function.lanes))

    def _widened(self, value: Reg) -> Reg:
        return value if value.kind == self._kind else value.cast("fpext", self._kind)


def _add_to(address: Reg, value: Reg) -> None:
    address.store(address.load(value.kind, value.lanes) + value)


def _add_every_lane(base: Reg, offsets: Reg, values: Reg) -> None:
    """In lane order, as two lanes may mean one element."""
    for offset, value in zip(memory.apart(offsets), memory.apart(values), strict=True):
        _add_to(base.at(value.kind, offset.cast("zext", I64)), value)


def _add_by_lane(base: Reg, offsets: Reg, values: Reg, mask: Reg) -> None:
    with memory.each_lane(mask, offsets, values) as (offset, value):
        _add_to(base.at(value.kind, offset), value)
