"""Whether a hand-written gradient is linear in dy. Only then is its transpose a JVP."""

import enum
from collections.abc import Collection

from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk


class _Kind(enum.Enum):
    ZERO = enum.auto()
    FIXED = enum.auto()  # the same for every dy
    LINEAR = enum.auto()
    OTHER = enum.auto()


_Kinds = dict[tree.Storage, _Kind]


class _NotLinearError(Exception):
    def __init__(self, span: Span) -> None:
        self.span = span


def first_nonlinear(module: tree.Module, upstream: Collection[str]) -> Span | None:
    """The first statement of a flat module that may give what is not linear in those inputs."""
    try:
        _Analysis(upstream).block(module.main, {})
    except _NotLinearError as found:
        return found.span
    return None


def _either(*kinds: _Kind) -> _Kind:
    """Of a sum of values of these kinds, or of a choice among them."""
    distinct = set(kinds) - {_Kind.ZERO}
    return _Kind.OTHER if len(distinct) > 1 else next(iter(distinct), _Kind.ZERO)


def _joined(first: _Kinds, second: _Kinds) -> _Kinds:
    return first | {name: _either(first.get(name, kind), kind) for name, kind in second.items()}


def _is_fixed(*kinds: _Kind) -> bool:
    return set(kinds) <= {_Kind.ZERO, _Kind.FIXED}


class _Analysis:
    def __init__(self, upstream: Collection[str]) -> None:
        self._upstream = upstream

    def block(self, block: tree.Block, kinds: _Kinds) -> _Kinds:
        for each in block:
            kinds = self._statement(each, kinds)
        return kinds

    def _statement(self, statement: tree.Statement, kinds: _Kinds) -> _Kinds:
        if isinstance(statement, tree.Loop):
            return self._loop(statement, kinds)
        own = [self._of(each, kinds) for each in walk.own_expressions(statement)]
        match statement:
            case tree.Declare() | tree.Assign():
                return kinds | {statement.variable: own[0]}
            case tree.DeclareArray():
                return kinds | {statement.array: _Kind.ZERO}
            case tree.Store():
                return kinds | {statement.element.array: _either(*own)}
            case tree.If() if _is_fixed(*own):
                branches = statement.if_true, statement.if_false
                return _joined(*(self.block(each, kinds) for each in branches))
            case tree.Push():
                return kinds  # the reverse rules refuse a history themselves
            case tree.SetOutput() | tree.Accumulate() if own[0] in (
                _Kind.ZERO,
                _Kind.LINEAR,
            ) and _is_fixed(*own[1:]):
                return kinds
        raise _NotLinearError(statement.span)

    def _loop(self, loop: tree.Loop, kinds: _Kinds) -> _Kinds:
        kinds = self.block((loop.counter,) if loop.counter else (), kinds)
        while (after := _joined(kinds, self.block(loop.body + loop.step, kinds))) != kinds:
            kinds = after
        if not _is_fixed(self._of(loop.condition, kinds)):
            raise _NotLinearError(loop.span)
        return kinds

    def _of(self, value: tree.Expression, kinds: _Kinds) -> _Kind:
        match value:
            case tree.Constant(0) | tree.Pop():
                return _Kind.ZERO
            case tree.Variable():
                return kinds.get(value, _Kind.ZERO)
            case tree.Select(tree.Apply("==", (d, tree.Constant(0))), tree.Constant(0), rest) if (
                self._of(d, kinds) == _Kind.LINEAR
            ):
                return self._of(rest, kinds)  # the rule for zeros
        parts = [self._of(each, kinds) for each in walk.operands(value)]
        match value:
            case tree.Read() if value.input in self._upstream and _is_fixed(*parts):
                return _Kind.LINEAR
            case tree.Element() if _is_fixed(*parts):
                return kinds.get(value.array, _Kind.ZERO)
            case tree.Select() if _is_fixed(parts[0]):
                return _either(*parts[1:])
            case tree.Pick() if _is_fixed(parts[-1]):
                return _either(*parts[:-1])
            case tree.Apply("+" | "-" | "unary -"):
                return _either(*parts)
            case tree.Apply("float", (operand,)) if operand.type == value.type:
                return parts[0]
            case tree.Apply("*"):
                return _product(*parts)
            case tree.Apply("/") if _is_fixed(parts[1]):
                return parts[0]
            case tree.Apply("fma"):
                return _either(_product(*parts[:2]), parts[2])
        return _Kind.FIXED if _is_fixed(*parts) else _Kind.OTHER


def _product(*factors: _Kind) -> _Kind:
    if _Kind.ZERO in factors:
        return _Kind.ZERO
    varying = [each for each in factors if each != _Kind.FIXED]
    return _Kind.OTHER if len(varying) > 1 else next(iter(varying), _Kind.FIXED)
