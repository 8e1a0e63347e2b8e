"""How values differ across a gang's lanes, where threadIdx follows a pattern that is known."""

import functools
import math
import operator
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.affine import assignments
from playground.compiler.codegen.llvm.uniformity import (
    CONSECUTIVE,
    UNIFORM,
    VARYING,
    Spread,
    Spreads,
)
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.types import INT, LONG, UINT, ULONG
from playground.compiler.passes.segments import Cut

_BITS = {INT: 32, UINT: 32, LONG: 64, ULONG: 64}
_MOST_ALIGNED = 2**16


class Pattern(NamedTuple):
    """Each lane has the first lane's value plus its offset, with wrapping."""

    offsets: tuple[int, ...] = ()  # none if the lanes are all alike
    alignment: int = 1  # a power of two that divides the first lane's value

    @classmethod
    def of(cls, offsets: Collection[int], multiple_of: int) -> "Pattern":
        return cls(tuple(offsets) if any(offsets) else (), math.gcd(multiple_of, _MOST_ALIGNED))

    def is_below(self, alignment: int) -> bool:
        """Whether the offsets are just the low bits, so that adding them carries nothing."""
        return all(0 <= each < alignment for each in self.offsets)


def thread_patterns(block: tuple[int, int, int], lanes: int) -> list[Pattern | None]:
    """Of threadIdx.x, .y and .z; None where it differs from one gang to another."""
    threads, patterns = math.prod(block), []
    for axis, size in enumerate(block):
        stride = math.prod(block[:axis])
        # Lanes past the block's last thread count on along its last axis.
        period = size if size == 1 or stride * size < threads else threads + lanes
        gangs = [
            [thread // stride % period for thread in range(first, first + lanes)]
            for first in range(0, threads, lanes)
        ]
        offsets, *others = {tuple(each - gang[0] for each in gang) for gang in gangs}
        patterns.append(None if others else Pattern.of(offsets, math.gcd(*(g[0] for g in gangs))))
    return patterns


class GangSpreads(Spreads):
    """CONSECUTIVE stands for any pattern of offsets. The variables in `apart` have none."""

    def __init__(
        self,
        module: tree.Module,
        threads: Mapping[tree.Coordinate, Pattern | None],
        apart: Collection[tree.Storage] = (),
    ) -> None:
        self._patterns: dict[object, Pattern | None] = {**threads, **dict.fromkeys(apart)}  # type: ignore[dict-item]
        self._found: dict[int, tuple[tree.Expression, Pattern | None]] = {}
        super().__init__(module, (), crosses_items=False)
        for each in self._patterns:
            if isinstance(each, tree.Storage):
                self.variables[each] = _spread(self._patterns[each])

    def of(self, expression: tree.Expression) -> Spread:
        return _spread(self.pattern(expression))

    def pattern(self, node: tree.Expression) -> Pattern | None:
        if id(node) not in self._found:
            self._found[id(node)] = node, self._find(node)
        return self._found[id(node)][1]

    def _find(self, node: tree.Expression) -> Pattern | None:
        parts = walk.operands(node)
        match node:
            case tree.Constant(value) if node.type in _BITS:
                return Pattern.of((), int(value))
            case tree.Variable() | tree.Coordinate():
                return self._patterns.get(node, Pattern())
            case tree.Atomic():
                return None
            case tree.Element(array) if array in self._patterns and not self._patterns[array]:
                return None
            case tree.Shuffle() | tree.Ballot():
                parts = parts[1:]
        operands = [each for each in map(self.pattern, parts) if each]
        if len(operands) < len(parts):
            return None
        is_of_ints = isinstance(node, tree.Apply) and node.operands[0].type in _BITS
        if isinstance(node, tree.Apply) and is_of_ints and (found := _applied(node, operands)):
            return found
        return None if any(each.offsets for each in operands) else Pattern()

    def _widen(self) -> bool:
        before, self._found = dict(self._patterns), {}
        diverges = functools.cache(lambda guard: self.of(self._conditions[guard]) != UNIFORM)
        for store in self._stores:
            patterns = [self.pattern(each) for each in store.sources]
            if isinstance(store.target, tree.Array):
                patterns.append(Pattern())
            if any(map(diverges, store.guards)):
                patterns.append(None)
            patterns.append(self._patterns.get(store.target, patterns[0]))
            self._patterns[store.target] = functools.reduce(_joined, patterns)
        return self._patterns != before


def _spread(pattern: Pattern | None) -> Spread:
    return VARYING if pattern is None else CONSECUTIVE if pattern.offsets else UNIFORM


def _joined(a: Pattern | None, b: Pattern | None) -> Pattern | None:
    if a and b and a.offsets == b.offsets:
        return Pattern(a.offsets, min(a.alignment, b.alignment))
    return None


def _applied(node: tree.Apply, operands: list[Pattern]) -> Pattern | None:
    """The first lane's result is always the primitive of the first lane's operands."""
    name, a, b = node.primitive, operands[0], operands[-1]
    left, right = node.operands[0], node.operands[-1]
    if name in ("*", "&") and isinstance(left, tree.Constant):
        a, b, left, right = b, a, right, left
    number, bits = int(right.value) if isinstance(right, tree.Constant) else None, _BITS[left.type]

    def wrapped(offsets: list[int], multiple_of: int) -> Pattern:
        half = 2 ** (_BITS[node.type] - 1)
        return Pattern.of([(each + half) % (2 * half) - half for each in offsets], multiple_of)

    match name:
        case "+" | "-" if not b.offsets:
            return Pattern(a.offsets, min(a.alignment, b.alignment))
        case "+" | "-":
            combine = operator.add if name == "+" else operator.sub
            offsets = list(map(combine, a.offsets or [0] * len(b.offsets), b.offsets))
            return wrapped(offsets, min(a.alignment, b.alignment))
        case "*" if number is not None or not (a.offsets or b.offsets):
            return wrapped([each * (number or 0) for each in a.offsets], a.alignment * b.alignment)
        case "<<" if number is not None:
            return wrapped(
                [each << number % bits for each in a.offsets], a.alignment << number % bits
            )
        case "int" | "uint" | "long" | "ulong" if _BITS[node.type] <= bits or a.is_below(
            a.alignment
        ):
            return wrapped(list(a.offsets), a.alignment)
        case ">>" if number is not None and a.is_below(a.alignment):
            return wrapped(
                [e >> number % bits for e in a.offsets], a.alignment >> number % bits or 1
            )
        case "&" if number is not None and a.is_below(a.alignment):
            return wrapped([each & number for each in a.offsets], number & -a.alignment)
        case "<" | ">=" if not b.offsets and a.is_below(min(a.alignment, b.alignment)):
            return Pattern()
    return None


def spreads_of(
    module: tree.Module, cut: Cut, threads: list[Pattern | None]
) -> tuple[GangSpreads, bool]:
    """Also whether a gang stays together, so that all its lanes that go on take the same exits."""
    module, patterns = (
        replace(module, main=cut.code),
        dict(zip(grid.THREAD_INDEX, threads, strict=True)),
    )
    spreads = GangSpreads(module, patterns)
    if all(spreads.of(each.condition) == UNIFORM for each in cut.pieces() if each.target):
        return spreads, True
    # Lanes may meet at a barrier in different trips of a loop, or run on while others wait.
    writes = assignments(module.main)
    repeated = assignments(Cut([each for each in cut.segments if each.repeats], []).code)
    apart = [e for e in cut.kept if isinstance(e, tree.Array) or writes[e] > 1 or e in repeated]
    return GangSpreads(module, patterns, apart), False
