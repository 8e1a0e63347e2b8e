"""Puts symbols in place of a call's sizes, so that one plan serves their whole class.

A size's class is the doubling that it lies in, such as 129 to 256. Equal sizes share a symbol, and
a size that the signature computes from others keeps that formula.
"""

import functools
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.symbolic import NotConstantError, Size, Symbol, least, value_at
from playground.compiler.options import Options
from playground.compiler.passes.specialising import sizes_in, with_sizes
from playground.kernel.units import CompilationUnit
from playground.process import cached_property

Units: TypeAlias = tuple[CompilationUnit, ...]
Known: TypeAlias = tuple[tuple[Symbol, int], ...]
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_NO_INTERFACE = Interface((), ())
_CLASSES_KEPT = 512
_ITEMS = Symbol.numbered(0, 0, 0).name


class Chosen(NamedTuple):
    """Some of a call's sizes: those with these values, and perhaps the count of its items."""

    values: Collection[int] = frozenset()
    has_items: bool = False

    def has(self, symbol: Symbol, number: int) -> bool:
        return self.has_items if symbol.name == _ITEMS else number in self.values


NONE = Chosen()


@dataclass(frozen=True)
class Sizing:
    """A call's units and the count of its items, as code is to take them."""

    units: Units
    items: int
    numbers: Mapping[Symbol, int] = field(default_factory=dict)  # in this call
    at_run_time: Chosen = NONE  # the other symbols' numbers are written into the code

    @cached_property
    def uniforms(self) -> dict[str, tuple[int]]:
        return {symbol.name: (number,) for symbol, number in self.numbers.items()}

    def value(self, size: int) -> int:
        return value_at(size, self.uniforms)

    def known(self, items: int) -> Known:
        """What is written into code that was planned for so many items."""
        used = (
            each for each in self.numbers.items() if each[0].name != _ITEMS or items == self.items
        )
        return tuple(each for each in used if not self.at_run_time.has(*each))


def has_a_class(size: int, options: Options) -> bool:
    """Short axes repay code of their own: their loops are written out, and lanes go across them."""
    return options.shortest_run_time_size <= size <= limits.TENSOR_ELEMENTS


def is_round(size: int) -> bool:
    """A power of two, which fills every vector and tile."""
    return size & (size - 1) == 0


class Pattern:
    """A call's units, as a key that leaves out their sizes."""

    def __init__(self, units: Units) -> None:
        self.units = units
        self.sizes = tuple([size for each in units for size in sizes_in(each.interface)])

    @cached_property
    def _key(self) -> Hashable:
        return tuple(map(_without_sizes, self.units))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self._key == other._key


def _without_sizes(unit: CompilationUnit) -> Hashable:
    interface, built = unit.interface, unit.built
    ranks = {
        "inputs": tuple([(e.name, len(e.shape), e.batched, e.type) for e in interface.inputs]),
        "output_shape": len(interface.output_shape),
        "extents": tuple(dict(interface.extents)),
    }
    code = built and replace(built, interface=_NO_INTERFACE)
    return unit.sections, unit.derivations, code, *(vars(interface) | ranks).values()


def with_symbols(
    pattern: Pattern,
    items: int,
    free: Chosen,
    at_run_time: Chosen,
    use: Callable[[Sizing], _Result],
) -> _Result:
    """Calls `use` with symbols for the `free` sizes; and again without those that it refuses."""
    while True:
        sizing = _in_classes(pattern, items, free, at_run_time)
        try:
            return use(sizing)
        except NotConstantError as error:
            refused = {each.name for each in error.symbols}
        except CompileError:  # its text should have numbers, with which it may not even be one
            if not sizing.numbers:
                raise
            refused = set(sizing.uniforms)
        numbers = {sizing.uniforms[name][0] for name in refused - {_ITEMS}}
        free = Chosen(set(free.values) - numbers, free.has_items and _ITEMS not in refused)


def keeping_refusals(most: int) -> Callable[[_Function], _Function]:
    """As `lru_cache`. It also remembers that a size must be a constant, which is slow to find."""

    def decorate(function: _Function) -> _Function:
        @functools.lru_cache(maxsize=most)
        def outcome(*arguments: object) -> object:
            try:
                return function(*arguments)
            except NotConstantError as error:
                return NotConstantError(error.symbols)  # with no frames to keep alive

        @functools.wraps(function)
        def cached(*arguments: object) -> object:
            if isinstance(found := outcome(*arguments), NotConstantError):
                raise NotConstantError(found.symbols)
            return found

        vars(cached).update(cache_info=outcome.cache_info, cache_clear=outcome.cache_clear)
        return cast(_Function, cached)

    return decorate


def _in_classes(pattern: Pattern, items: int, free: Chosen, at_run_time: Chosen) -> Sizing:
    units, numbers, new = pattern.units, dict[Symbol, int](), dict[int, int]()
    extents = dict(units[0].interface.extents)

    def symbol(number: int, position: int) -> int:
        own, size = _symbol(position, (number - 1).bit_length())
        numbers[own] = number
        return size

    def take(sizes: Iterable[int]) -> None:
        for each in sizes:
            if each not in new:
                new[each] = symbol(each, len(numbers) + 1) if each in free.values else each

    take(extents.values())
    for formula in units[0].formulas:
        try:
            size = formula({name: new[value] for name, value in extents.items()})
        except NotConstantError:
            continue
        if not isinstance(size, Size) or least(size) > 1:  # an axis of 0 or 1 has code of its own
            new.setdefault(formula(extents), size)
    take(pattern.sizes)
    if numbers:
        units = _resized(pattern, tuple(map(new.__getitem__, pattern.sizes)))
    return Sizing(units, symbol(items, 0) if free.has_items else items, numbers, at_run_time)


@functools.cache
def _symbol(position: int, doublings: int) -> tuple[Symbol, int]:
    symbol = Symbol.numbered(position, 2 ** (doublings - 1) + 1, 2**doublings)
    return symbol, Size.of(symbol)


@functools.lru_cache(maxsize=_CLASSES_KEPT)
def _resized(pattern: Pattern, sizes: tuple[int, ...]) -> Units:
    new = dict(zip(pattern.sizes, sizes, strict=True))

    def resized(unit: CompilationUnit) -> CompilationUnit:
        interface = with_sizes(unit.interface, new.__getitem__)
        built = unit.built and replace(unit.built, interface=interface)
        return replace(unit, interface=interface, built=built)

    return tuple(map(resized, pattern.units))
