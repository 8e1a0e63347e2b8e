"""Keeps what a loop along the row has computed, for later code that would compute it again.

Softmax takes `exp` of each element for the total, again for the output, and once more in reverse.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from playground.compiler.analysis.affine import Forms, indices_of, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names

_LONGEST_ROW = 2**16  # a longer one would not stay in the caches


@dataclass(frozen=True, slots=True)
class Unset(tree.Array):
    """An array that need not start as zeros, since each element is stored before it is read."""


def with_rows_recalled(
    module: tree.Module, is_costly: Callable[[tree.Expression], bool]
) -> tree.Module:
    """Takes a flat module."""
    if not module.prologue or module.interface.output_shape[-1] > _LONGEST_ROW:
        return module
    survey = _Recaller(module, is_costly, set())
    survey.module()
    return _Recaller(module, is_costly, survey.repeated).module() if survey.repeated else module


class _Recaller:
    """Gives two values one number if they are sure to be equal at the same place in the row.

    Numbers are handed out in the same order each time, so one pass finds what the next one keeps.
    """

    def __init__(
        self, module: tree.Module, is_costly: Callable[[tree.Expression], bool], kept: set[int]
    ) -> None:
        self._module, self._is_costly, self._kept = module, is_costly, kept
        shape = module.interface.output_shape
        self._along, self._length = tree.Coordinate(len(shape) - 1), shape[-1]
        self._forms = Forms(module.body, dict(module.interface.extents))
        self._names, self._effects = Names.of(module), Effects()
        self._numbers: dict[Hashable, int] = {}
        self._variables: dict[tree.Storage, int] = {}
        self._arrays: dict[int, tree.Array] = {}  # by the number of what they could hold
        self.repeated: set[int] = set()

    def module(self) -> tree.Module:
        old = self._module
        prologue = tuple(new for each in old.prologue for new in self._outside(each, True))
        main = tuple(new for each in old.main for new in self._inside(each, self._along, False))
        epilogue = tuple(new for each in old.epilogue for new in self._outside(each, False))
        return replace(old, prologue=prologue, main=main, epilogue=epilogue)

    def _outside(self, statement: tree.Statement, may_keep: bool) -> tree.Block:
        count = self._forms.count(statement) if isinstance(statement, tree.Loop) else None
        if not count or count.has_other_exits or self._forms.values(count) != range(self._length):
            self._note(statement)
            return (statement,)
        assert isinstance(statement, tree.Loop)
        self._note(statement)  # what it changes differs from trip to trip
        self._variables[count.counter] = self._number(self._along)
        known = len(self._arrays)
        body = [new for s in statement.body for new in self._inside(s, count.counter, may_keep)]
        self._note(statement)
        arrays = [a for number, a in list(self._arrays.items())[known:] if number in self._kept]
        declarations = (tree.DeclareArray(each, statement.span) for each in arrays)
        return *declarations, replace(statement, body=tuple(body))

    def _inside(
        self, statement: tree.Statement, place: tree.Expression, may_keep: bool
    ) -> tree.Block:
        """For a statement that runs once for each place in the row."""
        stores: list[tree.Statement] = []

        def recalled(value: tree.Expression) -> tree.Expression:
            if isinstance(value, tree.Select):  # the side not chosen may hold anything
                return value
            if not self._is_costly(value):
                return walk.map_operands(value, recalled)
            if (number := self._number(value)) in self._arrays:
                self.repeated.add(number)
                return tree.Element(self._arrays[number], place, statement.span, in_range=True)
            changed = walk.map_operands(value, recalled)
            if not may_keep or walk.can_fail(value):
                return changed
            array = Unset(self._names.fresh("row"), value.type, self._length, integer(self._length))
            self._arrays[number] = array
            if number not in self._kept:
                return changed
            element = tree.Element(array, place, statement.span, in_range=True)
            stores.append(tree.Store(element, changed, statement.span))
            return element

        is_simple = not walk.inner_statements(statement) and not isinstance(statement, tree.Loop)
        changed = walk.map_own_expressions(statement, recalled) if is_simple else statement
        self._note(statement)
        return *stores, changed

    def _note(self, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Declare | tree.Assign):
            self._variables[statement.variable] = self._number(statement.value)
        else:
            for each in self._effects.of(statement).writes:
                self._variables[each] = self._numbered(object())

    def _number(self, value: tree.Expression) -> int:
        operands = walk.operands(value)
        kind: Hashable = value
        match value:
            case tree.Variable():
                return self._variables[value]
            case tree.Constant():
                kind = repr(value)  # 0.0 and -0.0 are equal, but not the same
            case tree.Read(name):
                kind, operands = (tree.Read, name), indices_of(value, self._module.interface)
            case tree.Element(array):
                kind = tree.Element, self._variables[array]
            case tree.Apply():
                kind = value.primitive, value.type
            case tree.Select() | tree.Pick():
                kind = type(value).__name__
        return self._numbered((kind, *map(self._number, operands)))

    def _numbered(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))
