"""Splits a kernel into a recording, which runs once, and a replay, of which any part can run again.

The replay loads again from memory that nothing overwrites, and from tiles that it refills. What any
other load gave, it takes from that load's tape, which the recording writes. So memory is never put
back, which threads that store to one place could not do without a race.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import apply, integer
from playground.compiler.derive.activity import is_active
from playground.compiler.derive.backward.flow import Activity
from playground.compiler.derive.steps import ATOMS
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import INT

UNREPEATABLE = "<an atomic's old value>"  # the name of a uniform that no kernel can spell


@dataclass(frozen=True, slots=True)
class Transfer(tree.StoreMemory):
    """Does nothing, but says that a derivative passes between the value and the address here."""

    kind: Literal["load", "store", "add"]


def _read_back(main: tree.Block) -> set[Memory]:
    """The memories in which a load may find what the kernel has put there."""
    written, found = set[Memory](), set[Memory]()
    for each in walk.statements(main):
        if isinstance(each, tree.Loop):
            written |= accesses.written(each.body)
        elif (address := accesses.address_of(each)) and not accesses.is_load(each):
            written.add(address.memory)
        elif address and address.memory in written:
            found.add(address.memory)
    return found


class Replayer:
    def __init__(
        self, main: tree.Block, names: Names, activity: Activity, refilled: Collection[Memory]
    ) -> None:
        self._names, self._activity, self._refilled = names, activity, refilled
        self._read_back = _read_back(main)
        self.tapes: list[tree.Statement] = []  # their declarations, for both to share
        self._starts: tuple[list[tree.Statement], list[tree.Statement]] = [], []
        recording, replay = self._block(main, is_in_loop=False)
        self.recording = (*self._starts[0], *recording)
        self.replay = (*self._starts[1], *replay)

    def _block(self, block: tree.Block, *, is_in_loop: bool) -> tuple[tree.Block, tree.Block]:
        recording: list[tree.Statement] = []
        replay: list[tree.Statement] = []
        for each in block:
            if isinstance(each, tree.If):
                if_true = self._block(each.if_true, is_in_loop=is_in_loop)
                if_false = self._block(each.if_false, is_in_loop=is_in_loop)
                recording.append(replace(each, if_true=if_true[0], if_false=if_false[0]))
                replay.append(replace(each, if_true=if_true[1], if_false=if_false[1]))
            elif isinstance(each, tree.Loop):
                body = self._block(each.body, is_in_loop=True)
                recording.append(replace(each, body=body[0]))
                replay.append(replace(each, body=body[1]))
            else:
                self._statement(each, recording, replay, is_in_loop=is_in_loop)
        return tuple(recording), tuple(replay)

    def _statement(
        self,
        each: tree.Statement,
        recording: list[tree.Statement],
        replay: list[tree.Statement],
        *,
        is_in_loop: bool,
    ) -> None:
        span, active = each.span, self._activity
        match each:
            case tree.StoreMemory(address, value):
                recording += [each] * (address.memory in self._read_back)
                address = self._lasting(address, replay)
                value = self._named(value, address.memory.name, span, replay)
                replay += [tree.StoreMemory(address, value, span)] * (
                    address.memory in self._refilled
                )
                replay += [Transfer(address, value, span, "store")] * (
                    address.memory in active.memories
                )
            case tree.Declare(variable, tree.Load(address)) | tree.Assign(
                variable, tree.Load(address)
            ):
                recording.append(each)
                address = self._lasting(address, replay, variable)
                if address.memory in self._read_back and address.memory not in self._refilled:
                    self._tape(each, recording, replay, is_in_loop=is_in_loop)
                else:
                    replay.append(replace(each, value=tree.Load(address)))
                if address.memory in active.memories and variable in active.storage:
                    replay.append(Transfer(address, variable, span, "load"))
            case tree.Declare(_, tree.Atomic() as atomic) | tree.Assign(_, tree.Atomic() as atomic):
                if atomic.address.memory in self._read_back:
                    unused = tree.Variable(self._names.fresh("unused"), atomic.type)
                    recording.append(tree.Declare(unused, atomic, span))
                if atomic.address.memory in active.memories:
                    address = self._lasting(atomic.address, replay)
                    value = self._named(atomic.operands[0], address.memory.name, span, replay)
                    replay.append(Transfer(address, value, span, "add"))
                unknown = replace(each, value=tree.Uniform(UNREPEATABLE, 0, atomic.type))
                recording.append(unknown)
                replay.append(unknown)
            case tree.Declare(_, tree.Shuffle() as shuffle) | tree.Assign(
                _, tree.Shuffle() as shuffle
            ):
                recording.append(each)
                operands = zip(walk.operands(shuffle), ("t", "source", "mask"), strict=True)
                value, lane, mask = (self._named(own, wish, span, replay) for own, wish in operands)
                replay.append(replace(each, value=tree.Shuffle(value, lane, mask, shuffle.span)))
            case tree.Barrier(mask=mask) if mask:
                recording.append(each)
                replay.append(replace(each, mask=self._named(mask, "mask", span, replay)))
            case _:
                recording.append(each)
                replay.append(each)

    def _named(
        self, value: tree.Expression, wish: str, span: Span, code: list[tree.Statement]
    ) -> tree.Expression:
        if isinstance(value, ATOMS):
            return value
        variable = tree.Variable(self._names.fresh(wish), value.type)
        code.append(tree.Declare(variable, value, span))
        if is_active(value, self._activity.storage):
            self._activity.storage.add(variable)
        return variable

    def _lasting(
        self, address: tree.Address, code: list[tree.Statement], target: tree.Variable | None = None
    ) -> tree.Address:
        """With an index that the way back can work out again."""
        if any(isinstance(each, tree.Array) or each == target for each in walk.used(address.index)):
            return replace(address, index=self._named(address.index, "index", address.span, code))
        return address

    def _tape(
        self,
        load: tree.Declare | tree.Assign,
        recording: list[tree.Statement],
        replay: list[tree.Statement],
        *,
        is_in_loop: bool,
    ) -> None:
        address, variable, span = accesses.address_of(load), load.variable, load.span
        assert address
        name = self._names.fresh(f"{address.memory.name}_tape")
        if not is_in_loop:
            kept = tree.Variable(name, variable.type)
            self.tapes.append(tree.Declare(kept, tree.zero(kept.type), span))
            recording.append(tree.Assign(kept, variable, span))
            replay.append(replace(load, value=kept))
            return
        tape = tree.Stack(name, variable.type, 1, integer(1))  # `history` finds its length
        self.tapes.append(tree.DeclareArray(tape, span))
        written, read = (tree.Variable(self._names.fresh(n), INT) for n in ("recorded", "replayed"))
        recording.append(tree.Store(tree.Element(tape, written, span), variable, span))
        replay.append(replace(load, value=tree.Element(tape, read, span)))
        for at, start, code in zip((written, read), self._starts, (recording, replay), strict=True):
            start.append(tree.Declare(at, integer(0), span))
            code.append(tree.Assign(at, apply("+", at, integer(1)), span))
