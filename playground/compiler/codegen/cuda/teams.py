"""The code that a team of neighbouring threads runs together: a row's prologue and epilogue.

Every lane runs it and gets the same values. But lanes share out the trips of a loop that hands on
only extremes and sums of ints, and then join their results. A lane must never miss a join.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler.analysis.affine import apply
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.cuda import primitives, syntax
from playground.compiler.codegen.cuda.statements import Statements
from playground.compiler.codegen.cuda.syntax import Code
from playground.compiler.ir import tree, walk
from playground.compiler.schedule.across import Across, Fold, Spreader

_WARP, _SMALL_TEAM = 32, 8
_SHORTEST_ROW_FOR_A_WARP = 128
_LARGEST_START = 2**29  # so that a counter that takes a team's steps cannot overflow


def lanes_for(module: tree.Module) -> int:
    return _WARP if module.interface.output_shape[-1] >= _SHORTEST_ROW_FOR_A_WARP else _SMALL_TEAM


def with_shared_loops(module: tree.Module, ranges: Ranges) -> tree.Module:
    """Marks them as `Across`. The module has been through `ranges`."""
    spreader = Spreader(module, ranges)

    def marked(each: tree.Statement) -> tree.Statement:
        if isinstance(each, tree.If):
            if_true, if_false = (tuple(map(marked, b)) for b in (each.if_true, each.if_false))
            return replace(each, if_true=if_true, if_false=if_false)
        (spread,) = spreader.block((each,))
        return spread if isinstance(spread, Across) and _suits_a_team(spread) else each

    prologue, epilogue = (tuple(map(marked, b)) for b in (module.prologue, module.epilogue))
    return replace(module, prologue=prologue, epilogue=epilogue)


def _folds(loop: Across) -> list[Fold]:
    return [each for each in walk.statements(loop.body) if isinstance(each, Fold)]


def _suits_a_team(loop: Across) -> bool:
    """Each lane must fill all of its own copy of an array, and add all floats in order."""
    start = loop.counter and loop.counter.value
    return (
        isinstance(start, tree.Constant)
        and abs(start.value) <= _LARGEST_START
        and all(isinstance(f.target, tree.Variable) and not f.is_ordered for f in _folds(loop))
    )


class TeamStatements(Statements):
    def __init__(self, module: tree.Module, ranges: Ranges, dtype: np.dtype[Any]) -> None:
        self.lanes = lanes_for(module)
        super().__init__(module, ranges, dtype, self.lanes)
        self._is_in_step = False

    def in_step(self, block: tree.Block) -> list[str]:
        """Code that all the lanes run alike."""
        self._is_in_step = True
        lines = self.block(block)
        self._is_in_step = False
        return lines

    def any_has_stopped(self) -> str:
        self.needs_guard = True
        return f"pg::team_sum<{self.lanes}>(int(!guard.is_clear()))"

    def _statement(self, statement: tree.Statement) -> list[str]:
        match statement:
            case Across():
                return self._shared_loop(statement)
            case Fold(target=tree.Variable() as variable):
                joined = apply(statement.operation, variable, statement.value)
                return super()._statement(tree.Assign(variable, joined, statement.span))
            case tree.Accumulate(target=tree.Read()) if self._is_in_step:
                return [f"if (lane == 0) {line}" for line in super()._statement(statement)]
            case tree.If() if any(isinstance(s, Across) for s in walk.statements((statement,))):
                # A lane that has stopped may have other values, and take the other branch.
                return syntax.braced(f"if (!{self.any_has_stopped()})", self._if(statement))
        return super()._statement(statement)

    def _shared_loop(self, loop: Across) -> list[str]:
        assert loop.counter
        start, step = self._assignment(loop.counter), self.name(loop.counter.variable)
        self._is_in_step = False
        lines = self._loop(loop, (f"{start} + int(lane)", f"{step} += {self.lanes}"))
        self._is_in_step = True
        for variable, operation in {f.target: f.operation for f in _folds(loop)}.items():
            assert isinstance(variable, tree.Variable)
            name, type_ = self.name(variable), self.type(variable.type)
            if operation == "+":
                lines.insert(0, f"if (lane != 0) {name} = 0;")
            node = apply(operation, variable, variable)
            joined = primitives.applied(node, [Code("a"), Code("b")], self.real, self.bounds)
            join = f"[]({type_} a, {type_} b) {{ return {joined}; }}"
            lines.append(f"{name} = pg::team_join<{self.lanes}>({name}, {join});")
        return lines
