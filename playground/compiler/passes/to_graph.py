"""A flat module as a value graph."""

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis.affine import MIRRORED, indices_of
from playground.compiler.analysis.effects import Effects
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.analysis.sizes import bounds
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, values, walk
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Fold, Loop, State, Value

_MOST_NODES = 1500
_OUTPUT = tree.Variable("", FLOAT)
_Variables = dict[tree.Variable, Value]


class NoGraphError(Exception):
    """Says what the module has that a graph cannot."""

    def __init__(self, reason: str, span: Span) -> None:
        super().__init__(reason)
        self.span = span


def to_graph(
    module: tree.Module, items: int | None = None, buffers: Mapping[str, str] = {}
) -> tuple[tuple[Axis, ...], Value]:
    """The output's axes and value. With `items`, the batch is an axis before the others.

    `buffers` renames inputs. The graph has no use for the order of errors, so none may be possible.
    """
    if len(walk.expressions(module.body)) > _MOST_NODES:
        raise NoGraphError("the kernel is too long to analyse", module.span)
    module = replace(module, prologue=(), main=module.body)
    reader = _Reader(Ranges(module, whole_output(module)).module(), items, buffers)
    return (*reader.batch, *reader.axes), reader.output()


class _Reader:
    def __init__(self, module: tree.Module, items: int | None, buffers: Mapping[str, str]) -> None:
        self._module, self._interface, self._buffers = module, module.interface, buffers
        self.batch = () if items is None else (Axis(items),)
        self.axes = tuple(map(Axis, module.interface.output_shape))
        self._effects = Effects()
        self._bounded: list[tuple[Value, Span]] = []  # counters and their limits
        self._unproved: list[tuple[Value, int, Span]] = []  # indices, with their axes' sizes
        self._span = module.span

    def output(self) -> Value:
        def assigned(each: tree.Statement) -> tree.Block:
            if isinstance(each, tree.SetOutput):
                return (tree.Assign(_OUTPUT, each.value, each.span),)
            return (each,)

        variables = {_OUTPUT: values.ZERO}
        self._block(walk.rewritten(self._module.main, assigned), variables, frozenset())
        for each, span in self._bounded:
            if max(map(abs, bounds(each))) > limits.TENSOR_ELEMENTS:
                raise NoGraphError("the shapes do not bound this loop's trips", span)
        for index, size, span in self._unproved:
            if not 0 <= bounds(index)[0] <= bounds(index)[1] < size:
                raise NoGraphError("this access might be out of range", span)
        return variables[_OUTPUT]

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
        inside: _Variables = {**variables, **states}
        tests = list(values.conjuncts(self._value(loop.condition, inside)))
        self._block(loop.body + loop.step, inside, open_sums)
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

    def _value(self, expression: tree.Expression, variables: _Variables) -> Value:
        match expression:
            case tree.Variable():
                return variables[expression]
            case tree.Coordinate(axis):
                return self.axes[axis]
            case tree.Extent(name):
                return values.constant(dict(self._interface.extents)[name])
            case tree.Constant() | tree.Uniform():
                return values.node(expression, (), expression.type)
            case tree.Read():
                return self._load(expression, variables)
        operands = [self._value(each, variables) for each in walk.operands(expression)]
        match expression:
            case tree.Apply(primitive):
                return values.rebuilt(primitive, operands, expression.type, self._span)
            case tree.Select():
                return values.rebuilt(SELECT, operands, expression.type, self._span)
            case tree.Pick() if operands[-1].type == INT:
                (result, *others, index), span = operands, expression.span
                if self._interface.out_of_bounds == "raise":
                    self._unproved.append((index, len(others) + 1, span))
                for position, option in enumerate(others, start=1):
                    is_reached = values.compared(">=", index, values.constant(position))
                    result = values.select(is_reached, option, result)
                return result
        raise NoGraphError("this uses an array", self._span)

    def _load(self, read: tree.Read, variables: _Variables) -> Value:
        input_ = self._interface.input(read.input)
        indices = [self._value(each, variables) for each in indices_of(read, self._interface)]
        if self._interface.out_of_bounds == "raise" and walk.fails_itself(read):
            self._unproved += [
                (i, n, read.span) for i, n in zip(indices, input_.shape, strict=True)
            ]
        name = self._buffers.get(read.input, read.input)
        return values.load(name, [*self.batch * input_.batched, *indices], read.span)


def _count(
    state: State, updates: Mapping[State, Value], tests: list[Value], limits_: list[Value]
) -> tuple[State, int, Value, Value] | None:
    """If the state is a counter: it, its step, its end, and what else the loop tests.

    Adds to `limits_` those that the ends are made from.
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
            limits_.append(sides[1])
        else:
            others.append(test)
    if not ends:
        return None
    end = ends[0]
    for each in ends[1:]:
        end = values.operation("min" if step > 0 else "max", end, each)
    return state, step, end, values.all_of(others)
