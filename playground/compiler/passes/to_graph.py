"""A flat module as a value graph."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis.affine import MIRRORED, indices_of
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.analysis.sizes import bounds
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values, walk
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Fold, Loop, State, Value

_MOST_NODES, _MOST_COPIES = 1500, 256
_OUTPUT, _FAILS = tree.Variable("the output", FLOAT), tree.Variable("it fails", FLOAT)
_ONE = values.constant(1.0, FLOAT)
_Variables = dict[tree.Variable, Value]


class NoGraphError(Exception):
    """Says what the module has that a graph cannot."""

    def __init__(self, reason: str, span: Span) -> None:
        super().__init__(reason)
        self.span = span


class Graph(NamedTuple):
    axes: tuple[Axis, ...]
    output: Value  # which means nothing if any element fails
    fails: Value  # 1 for an element with an access out of range, and else 0


def to_graph(
    module: tree.Module, items: int | None = None, buffers: Mapping[str, str] = {}
) -> Graph:
    """With `items`, the batch is an axis before the others. `buffers` renames inputs."""
    if len(walk.expressions(module.body)) > _MOST_NODES:
        raise NoGraphError("the kernel is too long to analyse", module.span)
    module = replace(module, prologue=(), main=module.body)
    if _copies(module.main, Effects()) > _MOST_COPIES:
        raise NoGraphError("nested loops carry too many variables to take apart", module.span)
    module = Ranges(module, whole_output(module)).module()
    graph = (reader := _Reader(module, items, buffers, ())).graph()
    # Counters get their bounds only once their loops are read, and those may prove more.
    unproved = {
        at
        for at, (index, size) in enumerate(reader.indices)
        if not 0 <= bounds(index)[0] <= bounds(index)[1] < size
    }
    return _Reader(module, items, buffers, unproved).graph() if unproved else graph


def _copies(block: tree.Block, effects: Effects) -> int:
    """Of one statement, at worst: a loop is written again for each variable that it carries."""
    return max(
        (
            _copies(walk.inner_statements(each), effects)
            * (max(len(effects.of(each).writes), 1) if isinstance(each, tree.Loop) else 1)
            for each in block
        ),
        default=1,
    )


class _Reader:
    def __init__(
        self,
        module: tree.Module,
        items: int | None,
        buffers: Mapping[str, str],
        checked: Collection[int],
    ) -> None:
        """`checked` has the positions in `indices` of those that count towards failing."""
        self._module, self._interface, self._buffers = module, module.interface, buffers
        self._checked = checked
        self._batch = () if items is None else (Axis(items),)
        self._axes = tuple(map(Axis, module.interface.output_shape))
        self._effects = Effects()
        self._bounded: list[tuple[Value, Span]] = []  # counters and their limits
        self.indices: list[tuple[Value, int]] = []  # that might fail, with their axes' sizes
        self._span = module.span

    def graph(self) -> Graph:
        def assigned(each: tree.Statement) -> tree.Block:
            if isinstance(each, tree.SetOutput):
                return (tree.Assign(_OUTPUT, each.value, each.span),)
            return (each,)

        variables = {_OUTPUT: values.ZERO, _FAILS: values.ZERO}
        self._block(walk.rewritten(self._module.main, assigned), variables, frozenset())
        for each, span in self._bounded:
            if max(map(abs, bounds(each))) > limits.TENSOR_ELEMENTS:
                raise NoGraphError("the shapes do not bound this loop's trips", span)
        return Graph((*self._batch, *self._axes), variables[_OUTPUT], variables[_FAILS])

    def _block(
        self, block: tree.Block, variables: _Variables, open_sums: frozenset[object]
    ) -> None:
        for each in block:
            self._span = each.span
            match each:
                case tree.Declare(variable) | tree.Assign(variable):
                    value = variables[variable] = self._value(each.value, variables)
                    if value.operands:
                        value.label = value.label or variable.label
                case tree.If():
                    self._if(each, variables, open_sums)
                case tree.Loop():
                    self._loop(each, variables, open_sums)
                case _:
                    raise NoGraphError("this uses an array", each.span)

    def _if(self, branch: tree.If, variables: _Variables, open_sums: frozenset[object]) -> None:
        condition = self._value(branch.condition, variables)
        if_true, if_false = dict(variables), dict(variables)
        self._block(branch.if_true, if_true, open_sums)
        self._block(branch.if_false, if_false, open_sums)
        for each in variables:
            operands = condition, if_true[each], if_false[each]
            variables[each] = values.rebuilt(SELECT, operands, each.type, branch.span)

    def _loop(self, loop: tree.Loop, variables: _Variables, open_sums: frozenset[object]) -> None:
        open_sums |= sums.sums_of(loop).keys()
        self._block((loop.counter,) if loop.counter else (), variables, open_sums)
        carried = self._effects.of_block(loop.body + loop.step).writes
        states = {v: State(v.type, v.label) for v in carried if isinstance(v, tree.Variable)}
        if self._interface.out_of_bounds == "raise" and walk.can_fail(loop.condition):
            raise NoGraphError("this loop's test might read out of range", loop.span)
        inside: _Variables = {**variables, **states, _FAILS: values.ZERO}
        tests = list(values.conjuncts(self._value(loop.condition, inside)))
        self._block(loop.body + loop.step, inside, open_sums)
        if inside[_FAILS] is not values.ZERO:
            states[_FAILS] = State(FLOAT, "fails")
            inside[_FAILS] = _either(states[_FAILS], inside[_FAILS])
        # From zero, so that the loop's own failures do not depend on all that came before.
        failed, variables[_FAILS] = variables[_FAILS], values.ZERO
        starts = {state: variables[each] for each, state in states.items()}
        updates = {state: inside[each] for each, state in states.items()}

        limits_: list[Value] = []
        counts = (_count(each, updates, tests, limits_) for each in updates)
        if not (found := next(filter(None, counts), None)):
            raise NoGraphError("this loop does not count", loop.span)
        counter, step, end, goes_on = found
        counter.counts = starts[counter], end, step
        self._bounded += [(each, loop.span) for each in (counter, *limits_)]
        for variable, state in states.items():
            needed = values.needed_states(
                [counter, state, *(s for s in updates if s in goes_on.free)], updates
            )
            is_sum = variable in open_sums and state.type == FLOAT
            fold = Fold(needed, needed.index(state), step, is_sum)
            variables[variable] = Loop(fold, end, goes_on, starts, updates).value(loop.span)
        variables[_FAILS] = _either(failed, variables[_FAILS])

    def _value(self, expression: tree.Expression, variables: _Variables) -> Value:
        match expression:
            case tree.Variable():
                return variables[expression]
            case tree.Coordinate(axis):
                return self._axes[axis]
            case tree.Extent(name):
                return values.constant(dict(self._interface.extents)[name])
            case tree.Constant() | tree.Uniform():
                return values.node(expression, (), expression.type)
            case tree.Read():
                return self._load(expression, variables)
            case tree.Select():
                return self._select(expression, variables)
        operands = [self._value(each, variables) for each in walk.operands(expression)]
        match expression:
            case tree.Apply(primitive):
                return values.rebuilt(primitive, operands, expression.type, self._span)
            case tree.Pick() if operands[-1].type == INT:
                result, *others, index = operands
                self._check(index, len(others) + 1, variables)
                for position, option in enumerate(others, start=1):
                    is_reached = values.compared(">=", index, values.constant(position))
                    result = values.select(is_reached, option, result)
                return result
        raise NoGraphError("this uses an array", self._span)

    def _select(self, select: tree.Select, variables: _Variables) -> Value:
        """Only the side that is chosen can fail."""
        condition = self._value(select.condition, variables)
        failed, sides, fails = variables[_FAILS], [], []
        for side in (select.if_true, select.if_false):
            variables[_FAILS] = values.ZERO
            sides.append(self._value(side, variables))
            fails.append(variables[_FAILS])
        variables[_FAILS] = _either(failed, values.select(condition, *fails))
        return values.rebuilt(SELECT, (condition, *sides), select.type, self._span)

    def _check(self, index: Value, size: int, variables: _Variables) -> None:
        if self._interface.out_of_bounds != "raise":
            return
        if len(self.indices) in self._checked:
            fails = values.select(values.is_within(index, size), values.ZERO, _ONE)
            variables[_FAILS] = _either(variables[_FAILS], fails)
        self.indices.append((index, size))

    def _load(self, read: tree.Read, variables: _Variables) -> Value:
        input_ = self._interface.input(read.input)
        indices = [self._value(each, variables) for each in indices_of(read, self._interface)]
        for index, size in zip(indices, input_.shape, strict=True):
            if walk.fails_itself(read):
                self._check(index, size, variables)
        name = self._buffers.get(read.input, read.input)
        return values.load(name, [*self._batch * input_.batched, *indices], read.span)


def _either(first: Value, second: Value) -> Value:
    if values.ZERO in (first, second):
        return second if first is values.ZERO else first
    return values.operation("max", first, second)


def _count(
    state: State, updates: Mapping[State, Value], tests: list[Value], limits_: list[Value]
) -> tuple[State, int, Value, Value] | None:
    """If the state is a counter: it, its step, its end, and what else the loop tests.

    Adds to `limits_` the values that must not be huge, or an end could overflow.
    """
    update = updates[state]
    if state.type != INT or update.op != "+" or update.operands[0] is not state:
        return None
    if not (step := int(update.operands[1].number or 0)):
        return None
    ends, others = [], []
    for test in tests:
        name, sides = test.op, test.operands
        if isinstance(name, str) and name in MIRRORED and sides[1] is state:
            name, sides = MIRRORED[name], sides[::-1]
        if name in (("<", "<=") if step > 0 else (">", ">=")) and (
            sides[0] is state and sides[1].free.isdisjoint(updates)
        ):
            beyond = 0 if name in ("<", ">") else 1 if step > 0 else -1
            ends.append(values.shifted(sides[1], beyond))
            limits_.append(values.operation("max" if step > 0 else "min", sides[1], state))
        else:
            others.append(test)
    if not ends:
        return None
    end = ends[0]
    for each in ends[1:]:
        end = values.operation("min" if step > 0 else "max", end, each)
    return state, step, end, values.all_of(others)
