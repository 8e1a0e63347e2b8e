"""Splits active statements into steps of one operation each, on values that have names."""

from dataclasses import replace

from playground.compiler.analysis.affine import assignments, count_of
from playground.compiler.derive.activity import is_active
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, walk
from playground.compiler.ir.names import Names

ATOMS = (tree.Constant, tree.Variable, tree.Extent, tree.Uniform, tree.Coordinate)


def single_addition(store: tree.Store) -> sums.Addition | None:
    """That of `a[i] += v`, which stays one step, so that a rerun of a sum is still a sum."""
    match sums.added_by(store):
        case [addition] if addition.node is store.value:
            return addition if addition.node.operands[addition.side] == store.element else None
    return None


class Splitter:
    """Adds the temporaries that it makes to `active`. A loop's header keeps only an int count."""

    def __init__(self, names: Names, active: set[tree.Storage | str], whole: tree.Block) -> None:
        self._names = names
        self._active = active
        self._writes = assignments(whole)

    def block(self, block: tree.Block) -> tree.Block:
        steps: list[tree.Statement] = []
        for statement in block:
            self._statement(statement, steps)
        return tuple(steps)

    def _statement(self, each: tree.Statement, steps: list[tree.Statement]) -> None:
        match each:
            case tree.If():
                branches = self.block(each.if_true), self.block(each.if_false)
                steps.append(tree.If(each.condition, *branches, each.span))
            case tree.Loop():
                self._loop(each, steps)
            case tree.Store(element) if addition := single_addition(each):
                term = self._named(addition.term, each.span, steps, element.array in self._active)
                element = replace(
                    element, index=self._named(element.index, each.span, steps, False)
                )
                added = replace(addition.node, operands=(element, term))
                steps.append(tree.Store(element, added, each.span))
            case tree.Store(element):
                value = self._named(each.value, each.span, steps, element.array in self._active)
                index = self._named(element.index, each.span, steps, False)
                steps.append(tree.Store(replace(element, index=index), value, each.span))
            case tree.Declare(variable) | tree.Assign(variable) if variable in self._active:
                steps.append(replace(each, value=self._operation(each.value, each.span, steps)))
            case tree.SetOutput() | tree.Write() | tree.Accumulate() | tree.Push():
                steps.append(replace(each, value=self._named(each.value, each.span, steps, True)))
            case _:
                steps.append(each)

    def _loop(self, loop: tree.Loop, steps: list[tree.Statement]) -> None:
        count = count_of(loop, self._writes)
        if loop.counter and not count:
            self._statement(loop.counter, steps)
        # The others go first only if that makes no difference.
        if count and count.counter in walk.used(*(each.value for each in self._after_count(loop))):
            assert loop.counter
            steps.append(loop.counter)
            count = None
        header = tuple(each for each in loop.step if count and each.variable == count.counter)
        body = self.block(loop.body + tuple(each for each in loop.step if each not in header))
        steps.append(
            tree.Loop(loop.counter if count else None, loop.condition, header, body, loop.span)
        )

    @staticmethod
    def _after_count(loop: tree.Loop) -> tuple[tree.Assign, ...]:
        assert loop.counter
        return loop.step[[each.variable for each in loop.step].index(loop.counter.variable) + 1 :]

    def _operation(
        self, value: tree.Expression, span: Span, steps: list[tree.Statement]
    ) -> tree.Expression:
        """The value as one operation on atoms; or whole, if no derivative flows through it."""
        if not is_active(value, self._active):
            return value
        if isinstance(value, tree.Select) and any(map(walk.can_fail, walk.operands(value)[1:])):
            result = self._declare(tree.zero(value.type), span, steps, True)
            if_true, if_false = (
                self.block((tree.Assign(result, side, span),))
                for side in (value.if_true, value.if_false)
            )
            steps.append(tree.If(value.condition, if_true, if_false, span))
            return result
        return walk.map_operands(value, lambda operand: self._named(operand, span, steps, True))

    def _named(
        self, value: tree.Expression, span: Span, steps: list[tree.Statement], matters: bool
    ) -> tree.Expression:
        if isinstance(value, ATOMS):
            return value
        if matters and is_active(value, self._active):
            return self._declare(self._operation(value, span, steps), span, steps, True)
        return self._declare(value, span, steps, False)

    def _declare(
        self, value: tree.Expression, span: Span, steps: list[tree.Statement], active: bool
    ) -> tree.Variable:
        wish = value.input.lower() if isinstance(value, tree.Read) else "t"
        variable = tree.Variable(self._names.fresh(wish), value.type)
        steps.append(tree.Declare(variable, value, span))
        if active:
            self._active.add(variable)
        return variable
