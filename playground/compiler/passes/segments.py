"""Cuts a grid kernel at the barriers of its block, so that a thread can stop at one and resume.

The branches and loops around a barrier, or around a busy wait, become exits from one segment to
another. All other control flow stays nested, and loses its jumps.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL
from playground.compiler.passes.jumps import without_jumps


@dataclass(eq=False)
class Piece:
    """Code, after which the threads where the condition holds go to the target, or else end."""

    code: tree.Block
    condition: tree.Expression
    target: "Segment | None"
    barrier: tree.Barrier | None = None  # at which they wait first
    loop: tree.Loop | None = None  # whose next trip they start


@dataclass(eq=False)
class Segment:
    """Threads enter it only at its start. The last piece's condition is true."""

    pieces: list[Piece] = field(default_factory=list)
    repeats: bool = False  # whether a warp's threads may come to it at several times


class Cut(NamedTuple):
    segments: list[Segment]  # in the source's order, and then the retries of busy waits
    # What several segments use. Such a variable is assigned to, and declared nowhere.
    kept: list[tree.Storage]

    def pieces(self) -> Iterator[Piece]:
        return (piece for segment in self.segments for piece in segment.pieces)

    @property
    def code(self) -> tree.Block:
        return tuple(statement for piece in self.pieces() for statement in piece.code)


_Targets: TypeAlias = Mapping[str, Segment | None]  # by the kind of jump


def cut_at_barriers(module: tree.Module) -> Cut:
    cutter = _Cutter(Names.of(module))
    cutter.block(module.main, {"return": None})
    cutter.leave(tree.TRUE, None)
    segments = _reachable(cutter.segments + cutter.retries)
    if len(segments) == 1:
        return Cut(segments, [])
    effects, mentions = Effects(), Counter[tree.Storage]()
    for segment in segments:
        mentioned: dict[tree.Storage, None] = {}
        for piece in segment.pieces:
            mentioned |= dict.fromkeys(walk.used(piece.condition))
            for effect in map(effects.of, piece.code):
                mentioned |= effect.reads | effect.writes
        mentions.update(mentioned.keys())
    cut = Cut(segments, [each for each, count in mentions.items() if count > 1])
    for piece in cut.pieces():
        piece.code = tuple(
            tree.Assign(each.variable, each.value, each.span)
            if isinstance(each, tree.Declare) and mentions[each.variable] > 1
            else each
            for each in piece.code
        )
    return cut


def _waits(statement: tree.Statement) -> bool:
    inner = walk.statements((statement,))
    return any((isinstance(e, tree.Barrier) and not e.mask) or is_busy_wait(e) for e in inner)


def is_busy_wait(loop: tree.Statement) -> bool:
    """For a lock: it tries to swap in a constant, again and again."""
    if not isinstance(loop, tree.Loop) or loop.step or loop.condition != tree.TRUE:
        return False
    return any(
        isinstance(each, tree.Atomic)
        and each.operation in ("cas", "exch")
        and all(isinstance(operand, tree.Constant) for operand in each.operands)
        for each in walk.expressions(loop.body)
    )


def _kept_in_step(loop: tree.Loop) -> tree.Block:
    """Its body, with one more barrier if its end reads shared memory and all threads get there.

    Without it a warp could overwrite, in its next trip, what others have yet to read. That is a
    race, but one that a GPU's warps seldom lose, so with checks off people expect a GPU's values.
    """
    tail = tuple(itertools.takewhile(lambda each: not _waits(each), reversed(loop.body)))
    is_straight = len(tail) < len(loop.body) and isinstance(loop.body[-1 - len(tail)], tree.Barrier)
    jumps = {each.kind for each in walk.statements(tail) if isinstance(each, tree.Jump)}
    reads = (each.address.memory for each in walk.expressions(tail) if isinstance(each, tree.Load))
    if is_straight and jumps <= {"return"} and any(each.space == "shared" for each in reads):
        return (*loop.body, tree.Barrier(loop.span))
    return loop.body


class _Cutter:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._code: list[tree.Statement] = []
        self.segments = [Segment()]
        # These come last, so that a thread that has got a lock runs on and frees it.
        self.retries: list[Segment] = []

    def leave(
        self,
        condition: tree.Expression,
        target: Segment | None,
        barrier: tree.Barrier | None = None,
        loop: tree.Loop | None = None,
    ) -> None:
        self.segments[-1].pieces.append(Piece(tuple(self._code), condition, target, barrier, loop))
        self._code = []

    def _start(self, segment: Segment, targets: _Targets) -> None:
        segment.repeats = "break" in targets or bool(self.retries)
        self.segments.append(segment)

    def block(self, block: tree.Block, targets: _Targets) -> None:
        for each in block:
            match each:
                case tree.Jump(kind):
                    self.leave(tree.TRUE, targets[kind])
                    self._start(Segment(), targets)
                case tree.Barrier(mask=None):
                    self.leave(tree.TRUE, after := Segment(), each)
                    self._start(after, targets)
                case tree.If(condition, (tree.Jump(kind),), otherwise):
                    self.leave(condition, targets[kind])
                    self.block(otherwise, targets)
                case tree.If() if _waits(each):
                    self._if(each, targets)
                case tree.Loop() if _waits(each):
                    self._loop(each, targets)
                case tree.If() | tree.Loop():
                    self._nested(each, targets)
                case _:
                    self._code.append(each)

    def _if(self, statement: tree.If, targets: _Targets) -> None:
        otherwise, after = Segment(), Segment()
        self.leave(tree.negation(statement.condition), otherwise)
        for block, following in ((statement.if_true, otherwise), (statement.if_false, after)):
            self.block(block, targets)
            self.leave(tree.TRUE, after)
            self._start(following, targets)

    def _loop(self, loop: tree.Loop, outer: _Targets) -> None:
        head, step, after = Segment(), Segment(), Segment()
        targets = {**outer, "break": after, "continue": step}
        self._code += [loop.counter] if loop.counter else []
        self.leave(tree.TRUE, head)
        self._start(head, targets)
        self.leave(tree.negation(loop.condition), after)
        self.block(_kept_in_step(loop), targets)
        self.leave(tree.TRUE, step)
        self._start(step, targets)
        self._code += loop.step
        if is_busy_wait(loop):
            self.retries.append(Segment([Piece((), tree.TRUE, head, loop=loop)]))
            self.leave(tree.TRUE, self.retries[-1])
        else:
            self.leave(tree.TRUE, head, loop=loop)
        self._start(after, outer)

    def _nested(self, statement: tree.If | tree.Loop, targets: _Targets) -> None:
        """A jump out of it sets a flag, and the threads that have set that leave after it."""
        flags: dict[str, tree.Variable] = {}

        def flagged(block: tree.Block, is_in_loop: bool) -> Iterator[tree.Statement]:
            for each in block:
                match each:
                    case tree.Jump(kind, span) if kind == "return" or not is_in_loop:
                        if kind not in flags:
                            flags[kind] = tree.Variable(self._names.fresh("leaves"), BOOL)
                        yield tree.Assign(flags[kind], tree.TRUE, span)
                        yield tree.Jump("return", span)
                    case tree.If(condition, if_true, if_false, span):
                        sides = (tuple(flagged(side, is_in_loop)) for side in (if_true, if_false))
                        yield tree.If(condition, next(sides), next(sides), span)
                    case tree.Loop():
                        yield replace(each, body=tuple(flagged(each.body, True)))
                    case _:
                        yield each

        code = without_jumps(tuple(flagged((statement,), False)), self._names, statement.span)
        self._code += [tree.Declare(flag, tree.FALSE, statement.span) for flag in flags.values()]
        self._code += code
        for kind, flag in flags.items():
            self.leave(flag, targets[kind])


def _reachable(segments: list[Segment]) -> list[Segment]:
    """Exits skip those that only pass threads on."""
    found, pending = {segments[0]}, [segments[0]]
    while pending:
        for piece in pending.pop().pieces:
            while piece.target and not piece.barrier and len(piece.target.pieces) == 1:
                (only,) = piece.target.pieces
                if only.code or only.barrier or only.loop:
                    break
                piece.target = only.target
            if piece.target and piece.target not in found:
                found.add(piece.target)
                pending.append(piece.target)
    return [each for each in segments if each in found]


class Liveness:
    """Which of the kept variables a thread must put away at a barrier, and take out after it."""

    def __init__(self, cut: Cut) -> None:
        self._variables = [each for each in cut.kept if isinstance(each, tree.Variable)]
        self._effects = Effects()
        self._live: dict[Segment | None, set[tree.Storage]] = {
            e: set() for e in (None, *cut.segments)
        }
        self._changed: dict[Piece | Segment, set[tree.Storage]] = {e: set() for e in cut.segments}
        while self._variables and sum(map(self._find_live, reversed(cut.segments))):
            pass
        while self._variables and sum(map(self._find_changed, cut.segments)):
            pass

    def saved(self, piece: Piece) -> list[tree.Variable]:
        return [each for each in self.restored(piece) if each in self._changed[piece]]

    def restored(self, piece: Piece) -> list[tree.Variable]:
        return [each for each in self._variables if each in self._live[piece.target]]

    def _find_live(self, segment: Segment) -> bool:
        """Whether it found more."""
        live: set[tree.Storage] = set()
        for piece in reversed(segment.pieces):
            live.update(self._live[piece.target], walk.used(piece.condition))
            for each in reversed(piece.code):
                if isinstance(each, tree.Declare | tree.Assign):
                    live.discard(each.variable)
                live.update(self._effects.of(each).reads)
        before, self._live[segment] = self._live[segment], live
        return live != before

    def _find_changed(self, segment: Segment) -> bool:
        """Since the last barrier. Whether it found more."""
        changed, has_grown = self._changed[segment], False
        for piece in segment.pieces:
            changed = changed.union(*(self._effects.of(each).writes for each in piece.code))
            self._changed[piece] = changed
            if piece.target and not piece.barrier:
                has_grown |= not changed <= self._changed[piece.target]
                self._changed[piece.target] = self._changed[piece.target] | changed
        return has_grown
