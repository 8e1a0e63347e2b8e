"""Sizes that are known only at run time, but lie within bounds.

A `Size` stands wherever an int does: in a shape, a constant, a bound or a stride. Arithmetic gives
sizes again. A comparison gives a bool if the bounds decide it, and else an `Undecided`, which code
must resolve with `surely` or `possibly`. An estimate takes the `most` that a size can be. Anything
else that needs one number raises `NotConstantError`. So code that knows nothing of this file is
never wrong: the size just stays a constant.

`==` and truth compare spellings. A size that is not equal to another may still have its value.
"""

import functools
import math
import operator
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias, TypeVar, cast

from playground.process import cached_property

_Number = TypeVar("_Number", bound=float)
_RESULTS_KEPT = 2**13


@dataclass(frozen=True)
class Symbol:
    """A run is given its value among the uniforms, under its name."""

    name: str
    least: int
    most: int
    # Back ends write this in, but no choice may depend on it: the plan is that for any value.
    known: int | None = None

    @classmethod
    def numbered(cls, number: int, least: int, most: int) -> "Symbol":
        return cls(f"size {number}", least, most)  # no uniform of a user's has a space

    @property
    def identifier(self) -> str:
        return self.name.replace(" ", "")


class NotConstantError(Exception):
    """A number is needed, and these symbols stand in the way."""

    def __init__(self, symbols: frozenset[Symbol]) -> None:
        super().__init__(symbols)
        self.symbols = symbols


class _Call(NamedTuple):
    """The dividend of "/" or "%" is never negative, and the divisor is positive."""

    name: str  # or "min" or "max"
    left: int
    right: int


_Atom: TypeAlias = Symbol | _Call
_Product: TypeAlias = tuple[_Atom, ...]
_Terms: TypeAlias = Mapping[_Product, int]
_ON_INTS: Mapping[str, Callable[[Any, Any], Any]] = {
    "/": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


class Undecided:
    """Whether a size is at least zero, where that depends on the run."""

    def __init__(self, margin: "Size") -> None:
        self.margin = margin

    def __bool__(self) -> NoReturn:
        raise NotConstantError(self.margin.symbols)

    __index__ = __bool__

    def __mul__(self, _: object) -> NoReturn:
        raise NotConstantError(self.margin.symbols)

    __rmul__ = __add__ = __radd__ = __and__ = __rand__ = __mul__


# Only to the type checker is a size an int: Python would read a real one's value without asking.
if TYPE_CHECKING:
    _Int = int
else:
    _Int = object


class Size(_Int):
    """A polynomial in symbols, and in quotients and extremes of sizes. Each is interned."""

    terms: _Terms
    symbols: frozenset[Symbol]

    @staticmethod
    def of(symbol: Symbol) -> int:
        return _polynomial({(symbol,): 1})

    @cached_property
    def least(self) -> int:
        """No more than any value that it takes."""
        return _lower_bound(self)

    @cached_property
    def most(self) -> int:
        return -least(-self)

    @cached_property
    def by_names(self) -> list[tuple[int, list[str]]] | None:
        """Each term's factor and symbols, which are quick to evaluate; None if it has more."""
        if not all(isinstance(atom, Symbol) for product in self.terms for atom in product):
            return None
        return [(factor, [each.name for each in product]) for product, factor in self.terms.items()]

    def computed(
        self, symbol: Callable[[Symbol], Any], calls: Mapping[str, Callable[[Any, Any], Any]]
    ) -> Any:
        """In whatever has `+` and `*`: ints, other sizes, or a back end's registers."""

        def of_atom(atom: _Atom) -> Any:
            if isinstance(atom, Symbol):
                return symbol(atom)
            sides = (e.computed(symbol, calls) if isinstance(e, Size) else e for e in atom[1:])
            return calls[atom.name](*sides)

        total = None
        for product, factor in self.terms.items():
            term = functools.reduce(operator.mul, map(of_atom, product)) if product else factor
            term = term * factor if product and factor != 1 else term
            total = term if total is None else total + term
        return total

    def __repr__(self) -> str:
        return self._key

    def __str__(self) -> str:
        """In C."""
        return self._text

    @cached_property
    def _key(self) -> str:
        return f"{self}{sorted(map(repr, self.symbols))}"

    @cached_property
    def _text(self) -> str:
        parts = [
            " * ".join([*map(_spelled, product), *[str(factor)] * (factor != 1 or not product)])
            for product, factor in self.terms.items()
        ]
        text = " + ".join(parts).replace("+ -", "- ")
        return text if text.isidentifier() else f"({text})"

    def __add__(self, other: int) -> int:
        return _sum(self, self._operand(other), 1)

    def __sub__(self, other: int) -> int:
        return _sum(self, self._operand(other), -1)

    def __rsub__(self, other: int) -> int:
        return _sum(self._operand(other), self, -1)

    def __neg__(self) -> int:
        return _sum(0, self, -1)

    def __abs__(self) -> int:
        return greater(self, -self)

    def __mul__(self, other: int) -> int:
        return _product(self, self._operand(other))

    def __floordiv__(self, other: int) -> int:
        return _quotient(self, self._operand(other))

    def __rfloordiv__(self, other: int) -> int:
        return _quotient(self._operand(other), self)

    def __mod__(self, other: int) -> int:
        return _remainder(self, self._operand(other))

    def __rmod__(self, other: int) -> int:
        return _remainder(self._operand(other), self)

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __ge__(self, other: float) -> Any:
        if not isinstance(other, Size) and not self.least < other <= self.most:
            return self.least >= other
        return _is_not_negative(self - (other if isinstance(other, Size) else math.ceil(other)))

    def __le__(self, other: float) -> Any:
        return -self >= -other

    def __gt__(self, other: float) -> Any:
        return _opposite(self <= other)

    def __lt__(self, other: float) -> Any:
        return _opposite(self >= other)

    def _needs_a_number(self, *_: object) -> NoReturn:
        raise NotConstantError(self.symbols)

    def _operand(self, other: object) -> int:
        return other if isinstance(other, int | Size) else self._needs_a_number()

    __radd__, __rmul__ = __add__, __mul__
    __index__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _needs_a_number
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _needs_a_number
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = bit_length = _needs_a_number


def surely(comparison: bool) -> bool:
    """Whether it holds for all values of the sizes."""
    return not isinstance(comparison, Undecided) and comparison


def possibly(comparison: bool) -> bool:
    return isinstance(comparison, Undecided) or comparison


def least(size: _Number) -> _Number:
    return size.least if isinstance(size, Size) else size


def most(size: _Number) -> _Number:
    return size.most if isinstance(size, Size) else size


def most_elements(shape: Iterable[int]) -> int:
    return math.prod(map(most, shape))


def as_int(number: float) -> int:
    """As `int`, but a size stays one."""
    return number if isinstance(number, Size) else int(number)


def lesser(*sizes: int) -> int:
    """As `min`."""
    if Size in map(type, sizes):
        return functools.reduce(functools.partial(_extreme, "min"), sizes)
    return min(sizes)


def greater(*sizes: int) -> int:
    """As `max`."""
    if Size in map(type, sizes):
        return functools.reduce(functools.partial(_extreme, "max"), sizes)
    return max(sizes)


def ceil_div(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def truncated(dividend: int, divisor: int) -> int:
    """The quotient by a positive divisor, rounded towards zero as a kernel's is."""
    return greater(dividend, 0) // divisor - greater(-dividend, 0) // divisor


def value_at(size: int, uniforms: Mapping[str, Sequence[float]]) -> int:
    """In a run with these uniforms."""
    if not isinstance(size, Size):
        return size
    if (terms := size.by_names) is None:
        return int(size.computed(lambda symbol: uniforms[symbol.name][0], _ON_INTS))
    total = 0
    for term, names in terms:
        for name in names:
            term *= int(uniforms[name][0])
        total += term
    return total


def shape_at(shape: Iterable[int], uniforms: Mapping[str, Sequence[float]]) -> tuple[int, ...]:
    return tuple([value_at(each, uniforms) for each in shape])


def substituted(size: _Number, new: Mapping[Symbol, int]) -> _Number:
    if not isinstance(size, Size) or size.symbols.isdisjoint(new):
        return size
    calls = {**_ON_INTS, "min": lesser, "max": greater}
    found = size.computed(lambda each: new[each] if each in new else Size.of(each), calls)
    return cast(_Number, found)


def with_known_values(size: Size) -> int:
    return substituted(size, {each: each.known for each in size.symbols if each.known is not None})


_sizes: weakref.WeakValueDictionary[object, Size] = weakref.WeakValueDictionary()


def _polynomial(terms: _Terms) -> int:
    kept = {product: factor for product, factor in terms.items() if factor}
    if kept.keys() <= {()}:
        return kept.get((), 0)
    if found := _sizes.get(key := frozenset(kept.items())):
        return found
    size = Size()
    size.terms = {each: kept[each] for each in sorted(kept, key=_rank)}
    size.symbols = frozenset().union(*(_symbols(atom) for product in kept for atom in product))
    return _sizes.setdefault(key, size)


def _terms(size: int) -> _Terms:
    return size.terms if isinstance(size, Size) else {(): size}


def _symbols(atom: _Atom) -> frozenset[Symbol]:
    if isinstance(atom, Symbol):
        return frozenset([atom])
    return frozenset().union(*(each.symbols for each in atom[1:] if isinstance(each, Size)))


def _spelled(atom: _Atom) -> str:
    match atom:
        case _Call("/" | "%" as name, left, right):
            return f"({left} {name} {right})"
        case _Call(name, left, right):
            return f"({left} {'<' if name == 'min' else '>'} {right} ? {left} : {right})"
    return atom.identifier


def _rank(product: _Product) -> tuple[int, list[str]]:
    """The highest degree first."""
    return -len(product), list(map(_spelled, product))


@functools.lru_cache(maxsize=_RESULTS_KEPT)
def _sum(left: int, right: int, sign: int) -> int:
    terms = dict(_terms(left))
    for product, factor in _terms(right).items():
        terms[product] = terms.get(product, 0) + sign * factor
    return _polynomial(terms)


@functools.lru_cache(maxsize=_RESULTS_KEPT)
def _product(left: int, right: int) -> int:
    terms: dict[_Product, int] = {}
    for first, a in _terms(left).items():
        for second, b in _terms(right).items():
            product = tuple(sorted(first + second, key=_spelled))
            terms[product] = terms.get(product, 0) + a * b
    return _polynomial(terms)


def _call(name: str, left: int, right: int) -> int:
    return _polynomial({(_Call(name, left, right),): 1})


@functools.lru_cache(maxsize=_RESULTS_KEPT)
def _extreme(name: str, left: int, right: int) -> int:
    for small, large in ((left, right), (right, left)):
        if surely(small <= large):
            return small if name == "min" else large
    return _call(name, *sorted((left, right), key=str))


def _without(product: _Product, part: _Product) -> _Product | None:
    """The other factors, if it has those of the part."""
    rest = list(product)
    for atom in part:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def _long_division(dividend: int, divisor: int) -> tuple[int, int]:
    """The whole multiples that the spelling shows; and what is left, which is never negative."""
    if not divisor > 0:
        raise NotConstantError(frozenset().union(*map(_symbols, [_Call("/", dividend, divisor)])))
    (leading, scale), whole = next(iter(_terms(divisor).items())), 0
    for _ in _terms(dividend):
        for product, factor in _terms(dividend - whole * divisor).items():
            if factor % scale == 0 and (rest := _without(product, leading)) is not None:
                whole += _polynomial({rest: factor // scale})
                break
    lowest = least(dividend - whole * divisor)
    whole += lowest // (least(divisor) if lowest < 0 else most(divisor))
    return whole, dividend - whole * divisor


@functools.lru_cache(maxsize=_RESULTS_KEPT)
def _quotient(dividend: int, divisor: int) -> int:
    whole, rest = _long_division(dividend, divisor)
    return whole if surely(rest < divisor) else whole + _call("/", rest, divisor)


def _remainder(dividend: int, divisor: int) -> int:
    rest = _long_division(dividend, divisor)[1]
    if isinstance(divisor, Size):
        return rest if surely(rest < divisor) else _call("%", rest, divisor)
    return rest - rest // divisor * divisor


def _is_not_negative(margin: int) -> Any:
    if isinstance(margin, Size) and margin.least < 0 <= margin.most:
        return Undecided(margin)
    return least(margin) >= 0


def _opposite(verdict: Any) -> Any:
    return _is_not_negative(-1 - verdict.margin) if isinstance(verdict, Undecided) else not verdict


def _lower_bound(size: Size) -> int:
    """Takes out one atom after another, each for what bounds it, until a number is left."""
    atoms = {atom for product in size.terms for atom in product}
    atom = max(atoms, key=lambda each: (isinstance(each, _Call), len(s := _spelled(each)), s))
    parts = ((_without(product, (atom,)), factor) for product, factor in size.terms.items())
    slope = _polynomial({rest: factor for rest, factor in parts if rest is not None})
    rest = size - slope * _polynomial({(atom,): 1})

    def given(bound: int) -> int:
        return least(rest + slope * bound)

    def on_side(is_lower: bool) -> int:
        if isinstance(atom, Symbol):
            return given(atom.least if is_lower else atom.most)
        name, left, right = atom
        if name == "%":
            return given(0) if is_lower else max(given(left), given(right - 1))
        if name != "/":
            join = min if is_lower == (name == "min") else max
            return join(given(left), given(right))
        found = given(least(left) // most(right) if is_lower else most(left) // least(right))
        if isinstance(right, Size):
            return found
        scaled = rest * right + slope * (left - (right - 1) * is_lower)
        return max(found, ceil_div(least(scaled), right))

    if least(slope) >= 0 or most(slope) <= 0:
        return on_side(least(slope) >= 0)
    return min(on_side(True), on_side(False))
