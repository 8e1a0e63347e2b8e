"""Stages hold floats. This passes each int or bool that a loop gives through floats, exactly."""

from dataclasses import replace

from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import values
from playground.compiler.ir.types import BOOL, FLOAT, INT
from playground.compiler.ir.values import SELECT, Loop, State, Value

_EXACT = 2**23  # a float32 holds every difference of ints up to this size
_HALF = 16  # bits
_ONE = values.constant(1.0, FLOAT)


def with_float_loops(root: Value) -> Value:
    def change(value: Value) -> Value | None:
        if value.type == FLOAT or not values.is_loop(value) or values.is_carried(value):
            return None
        loop, is_small = Loop.of(value), max(map(abs, bounds(value))) <= _EXACT
        if not (is_small or value.type == BOOL):
            return _in_halves(value)
        is_state = loop and loop.state is not loop.counter
        stored = _retyped(loop).value(value.span) if loop and is_state else _as_float(value)
        back = _from_float(stored, value)
        if value.type == BOOL:
            return back
        return values.operation("clamp", back, *map(values.constant, bounds(value)))

    return values.rewriting_upwards(change)(root)


def converted_loop(value: Value) -> Value | None:
    """The loop whose int or bool this is, as a float."""
    if value.type != FLOAT or value.op not in ("float", SELECT):
        return None
    while not values.is_loop(value):
        varying = [each for each in value.operands if each.number is None]
        if len(varying) != 1 or varying[0].type == FLOAT:
            return None
        value = varying[0]
    return value


def _as_float(value: Value) -> Value:
    if value.number is not None:
        return values.constant(float(value.number), FLOAT)
    if value.type == BOOL:
        return values.select(value, _ONE, values.ZERO)
    return values.operation("float", value, type_=FLOAT)


def _from_float(value: Value, like: Value) -> Value:
    if like.type == BOOL:
        return values.compared("!=", value, values.ZERO)
    return values.operation("int", value, type_=INT)


def _in_halves(value: Value) -> Value:
    whole = value if value.type == INT else values.operation("int", value, type_=INT)
    shift, mask = values.constant(_HALF), values.constant(2**_HALF - 1)
    halves = values.operation(">>", whole, shift), values.operation("&", whole, mask)
    high, low = (_from_float(_as_float(each), whole) for each in halves)
    joined = values.operation("|", values.operation("<<", high, shift), low)
    return joined if value.type == INT else values.operation("uint", joined, type_=value.type)


def _retyped(loop: Loop) -> Loop:
    """The loop with a float for its result. A count becomes a sum, whose order cannot matter."""
    old, new = loop.state, State(FLOAT, loop.state.label)
    done: dict[Value, Value] = {old: new}
    only_adds = old.type == INT

    def as_int(value: Value) -> Value:
        nonlocal only_adds
        only_adds = only_adds and old not in value.free
        return values.substituted(value, {old: _from_float(new, old)})

    def as_float(value: Value) -> Value:
        """Of what may be the state's next value."""
        nonlocal only_adds
        if value in done:
            return done[value]
        inner = Loop.of(value)
        if old not in value.free:
            only_adds, made = False, _as_float(value)
        elif value.op == SELECT:
            condition, first, second = value.operands
            made = values.select(as_int(condition), as_float(first), as_float(second))
        elif value.op in ("+", "-") and old not in value.operands[1].free:
            earlier, term = value.operands
            made = values.operation(str(value.op), as_float(earlier), _as_float(term))
        elif inner and old.type == INT and inner.state is not inner.counter:
            start, own = as_float(inner.starts[inner.state]), _retyped(inner)
            parts = (own.end, own.goes_on, *own.updates.values())
            others = (v for state, v in own.starts.items() if state is not own.state)
            is_apart = all(old not in each.free for each in (*parts, *others))
            only_adds = only_adds and is_apart and own.fold.is_sum
            made = replace(own, starts={**own.starts, own.state: start}).value(value.span)
            made = values.substituted(made, {old: _from_float(new, old)})
        else:
            made = _as_float(as_int(value))
        return done.setdefault(value, made)

    updates = {
        new if state is old else state: as_float(each) if state is old else as_int(each)
        for state, each in loop.updates.items()
    }
    starts = {
        new if state is old else state: _as_float(each) if state is old else each
        for state, each in loop.starts.items()
    }
    goes_on, states = as_int(loop.goes_on), tuple(updates)
    fold = replace(loop.fold, states=states, is_sum=only_adds)
    return Loop(fold, loop.end, goes_on, starts, updates)
