"""The values that suit a kernel's int inputs, by what they index and what they are compared with.

It is a guess, for making up example inputs. Nothing that must be right depends on it.
"""

import functools
import itertools
from collections import defaultdict
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INTEGERS
from playground.kernel import cache
from playground.kernel.definition import Definition
from playground.kernel.signature import Bound

_EQUALITIES = ("==", "!=")
_ORDERS = ("<", "<=", ">", ">=")


class Range(NamedTuple):
    low: int
    high: int  # which is in it


def index_ranges(definition: Definition, bound: Bound) -> dict[str, Range]:
    """By name, for those inputs about which the code says anything."""
    found: dict[str, Range] = {}
    for at in reversed(definition.order):  # an int output passes on what later sections ask of it
        module = cache.prepared(definition.forward(bound, at))
        with limits.deep_stack(module.span):
            _Uses(module, found).follow(found.get(bound.outputs[at].name))
    return {name: found[name] for name in definition.signature.ints if name in found}


class _Uses:
    """Follows each index of a flat module back to the inputs that it comes from."""

    def __init__(self, module: tree.Module, found: dict[str, Range]) -> None:
        self._main, self._interface, self._found = module.main, module.interface, found
        self._values: dict[object, list[tree.Expression]] = defaultdict(list)
        self._range = functools.cache(self._find_range)  # a chain of doublings has 2^n paths
        self._loops: dict[object, tree.Loop] = {}
        self._peers: dict[tree.Expression, list[tuple[tree.Expression, bool]]] = defaultdict(list)
        for each in walk.statements(module.main):
            if isinstance(each, tree.Declare | tree.Assign | tree.Store):
                self._values[walk.stored(each)].append(each.value)
            elif isinstance(each, tree.Loop) and each.counter:
                self._loops[each.counter.variable] = each
        for test in walk.expressions(module.main):
            if isinstance(test, tree.Apply) and test.primitive in _EQUALITIES + _ORDERS:
                for one, other in itertools.permutations(test.operands):
                    self._peers[one].append((other, test.primitive in _EQUALITIES))

    def follow(self, of_output: Range | None) -> None:
        interface = self._interface
        sized: list[tuple[tree.Expression, int]] = []
        for name, size in interface.extents:
            sized += ((each, size) for each, _ in self._peers[tree.Extent(name)])
        for each in walk.expressions(self._main):
            if isinstance(each, tree.Read):
                sized += zip(each.indices or (), interface.input(each.input).shape, strict=False)
            elif isinstance(each, tree.Element):
                sized.append((each.index, each.array.length))
            elif isinstance(each, tree.Pick):
                sized.append((each.index, len(each.options)))
        for index, size in dict.fromkeys(sized):
            self._confine(index, Range(0, size - 1), set())
        for compared in list(self._peers):
            if (known := self._range(compared)) and known.low < known.high:  # it is a position
                self._confine(compared, known, set())
        for statement in walk.statements(self._main):
            if isinstance(statement, tree.SetOutput) and of_output:
                self._confine(statement.value, of_output, set())

    def _confine(self, value: tree.Expression, to: Range, seen: set[object]) -> None:
        if value.type not in INTEGERS or value in seen or to.low > to.high:
            return
        seen.add(value)
        parts: list[tuple[tree.Expression, Range]] = []
        match value:
            case tree.Constant() | tree.Extent() | tree.Uniform():
                return
            case tree.Read(input=name):
                old = self._found.get(name, to)
                both = Range(max(old.low, to.low), min(old.high, to.high))
                self._found[name] = both if both.low <= both.high else old
            case tree.Variable():
                parts = [(each, to) for each in self._values[value]]
            case tree.Element():
                parts = [(each, to) for each in self._values[value.array]]
            case tree.Apply("+" | "-" | "*" | "/", (left, right)):
                parts = [(left, self._undone(value.primitive, right, to))]
                if value.primitive in "+*":
                    parts.append((right, self._undone(value.primitive, left, to)))
            case _:
                parts = [(each, to) for each in walk.operands(value)]
        # What a position must stay below is a length, and an empty one makes a poor example.
        for peer, is_equal in self._peers[value]:
            parts.append((peer, to if is_equal else Range(to.low + 1, to.high + 1)))
        for part, own in parts:
            self._confine(part, own, seen)

    def _undone(self, primitive: str, other: tree.Expression, to: Range) -> Range:
        """The range of one operand that keeps the result in range, whatever the other is."""
        if (known := self._range(other)) is None:
            return to
        if primitive == "+":
            found = Range(to.low - known.low, to.high - known.high)
        elif primitive == "-":
            found = Range(to.low + known.high, to.high + known.low)
        elif known.low < 1:
            return to
        elif primitive == "*":
            found = Range(-(-to.low // known.low), to.high // known.high)
        else:
            found = Range(to.low * known.high, (to.high + 1) * known.low - 1)
        may_stray = self._interface.out_of_bounds != "raise" and found.low >= found.high
        return to if may_stray else found

    def _find_range(self, value: tree.Expression) -> Range | None:
        """Of what the shapes alone decide."""
        match value:
            case _ if value.type not in INTEGERS:
                return None
            case tree.Constant(number):
                return Range(int(number), int(number))
            case tree.Extent(name):
                return Range(*[dict(self._interface.extents)[name]] * 2)
            case tree.Coordinate(axis):
                return Range(0, self._interface.output_shape[axis] - 1)
            case tree.Variable() if len(self._values[value]) == 1:
                return self._range(self._values[value][0])
            case tree.Variable() if value in self._loops:
                return self._counted(self._loops[value])
            case tree.Apply("+" | "-" | "*", operands) if len(operands) == 2:
                a, b = map(self._range, operands)
                pairs = itertools.product(a or (), b or ())
                ends = [{"+": x + y, "-": x - y, "*": x * y}[value.primitive] for x, y in pairs]
                return Range(min(ends), max(ends)) if ends else None
        return None

    def _counted(self, loop: tree.Loop) -> Range | None:
        match loop.counter, loop.condition:
            case tree.Declare(counter, start), tree.Apply("<" | "<=" as test, (tested, end)):
                if counter == tested and counter not in walk.used(end):
                    first, last = self._range(start), self._range(end)
                    return first and last and Range(first.low, last.high - (test == "<"))
        return None
