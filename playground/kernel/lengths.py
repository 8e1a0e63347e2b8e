"""Decides which of a call's sizes its code takes at run time.

Those are the sizes that keep changing, unless this call's shape is hot. An output has the same bits
under any plan, so its exact code is planned from its numbers. A gradient's bits depend on its plan.
So that is always made for the sizes' classes, and exact code is that plan with numbers written in.
"""

import functools
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeVar, cast

from numpy.typing import NDArray

from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Program
from playground.compiler.ir.symbolic import NotConstantError
from playground.compiler.options import Options
from playground.compiler.runtime.programs import CompiledProgram
from playground.kernel.size_classes import (
    NONE,
    Chosen,
    Pattern,
    Sizing,
    Units,
    has_a_class,
    is_round,
    with_symbols,
)

_Result = TypeVar("_Result")
_FAMILIES_KEPT, _SHAPES_KEPT = 256, 512
_MOST_HOT_SHAPES = 16  # of a family: each must have had that share of its recent time
_ITEMS = -1  # the position of the count of items, among a call's sizes


class Job(NamedTuple):
    """What is to be compiled. The `arguments` hold no sizes."""

    units: Units
    items: int
    arguments: tuple[Hashable, ...]
    has_free_order: bool  # whether its plan decides the order of its additions
    options: Options


def code_for(job: Job, compile_: Callable[..., _Result]) -> "_Result | SizedCode":
    """`compile_` takes a `Sizing` and the job's arguments. It must keep the code that it gives."""
    return _sized_code(job, compile_) or compile_(Sizing(job.units, job.items), *job.arguments)


def in_class(job: Job, use: Callable[[Sizing], _Result]) -> _Result:
    """Calls `use` with the sizing that the job's exact code is planned for."""
    pattern = Pattern(job.units)
    return with_symbols(pattern, job.items, _free_in_any_plan(job, pattern), NONE, use)


class _Family:
    """What is known of the calls that differ only in their sizes."""

    def __init__(self) -> None:
        self._seen: defaultdict[int, set[int]] = defaultdict(set)  # a few values, by position
        self._seconds: dict[Hashable, float] = {}  # of recent runs with run-time sizes, by shape
        self._total = 0.0

    def changing(self, sizes: dict[int, int], options: Options) -> Chosen:
        """Notes a call's sizes, by position. A model's fixed widths are many, but mostly round."""
        few = options.values_before_run_time_size
        for at, size in sizes.items():
            if len(self._seen[at]) <= few and not is_round(size):
                self._seen[at].add(size)
        found = {at for at in sizes if len(self._seen[at]) > few}
        return Chosen({sizes[at] for at in found - {_ITEMS}}, _ITEMS in found)

    def is_hot(self, shape: Hashable, options: Options) -> bool:
        return self._seconds.get(shape, 0) >= options.seconds_before_exact_sizes

    def spend(self, shape: Hashable, seconds: float, options: Options) -> None:
        is_old = self._total > _MOST_HOT_SHAPES * options.seconds_before_exact_sizes
        if is_old or len(self._seconds) > _SHAPES_KEPT:
            self._seconds, self._total = {}, 0.0
        seconds *= shape in self._seconds  # a first run may have compiled
        self._seconds[shape] = self._seconds.get(shape, 0) + seconds
        self._total += seconds


class _Tier(IntEnum):
    RUN_TIME = auto()  # for the sizes that keep changing
    EXACT = auto()
    NO_CLASS = auto()  # planned from numbers, should a back end refuse a symbol


class _Ready(NamedTuple):
    code: Callable[[], Any]  # weak, so that the cache alone decides what stays compiled
    tier: _Tier
    sizes: Uniforms


class SizedCode:
    """Code for a class of sizes, with one call's. It runs as a `CompiledProgram` does."""

    def __init__(
        self, job: Job, compile_: Callable[..., object], pattern: Pattern, changing: Chosen
    ) -> None:
        self._job, self._compile, self._pattern, self._changing = job, compile_, pattern, changing
        self._family, self._shape = _family(pattern, job.arguments), (pattern.sizes, job.items)
        self._ready = _Ready(lambda: None, _Tier.EXACT, {})

    @property
    def program(self) -> Program:
        return self._attempt(lambda code, _: code.program)

    def prepare(self, batch: Shape) -> None:
        self._attempt(lambda code, _: code.prepare(batch))

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        return self._timed(lambda code, sizes: code.run(inputs, {**uniforms, **sizes}, batch))

    def results(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape
    ) -> list[NDArray[Any]]:
        return self._timed(lambda code, sizes: code.results(inputs, {**uniforms, **sizes}, batch))

    def _timed(self, run: Callable[[CompiledProgram, Uniforms], _Result]) -> _Result:
        options = self._job.options
        if self._ready.tier is _Tier.RUN_TIME and self._family.is_hot(self._shape, options):
            self._compiled(_Tier.EXACT)
        start, result = time.perf_counter(), self._attempt(run)
        if self._ready.tier is _Tier.RUN_TIME:
            self._family.spend(self._shape, time.perf_counter() - start, options)
        return result

    def _attempt(self, use: Callable[[CompiledProgram, Uniforms], _Result]) -> _Result:
        """Back ends compile as they are first needed, and may only then refuse a symbol."""
        ready = self._ready
        if not (code := ready.code()):  # exact code that has been dropped must become hot again
            code, ready = self._compiled(_Tier.RUN_TIME if any(self._changing) else _Tier.EXACT)
        while True:
            try:
                return use(code, ready.sizes)
            except NotConstantError:
                code, ready = self._compiled(_Tier(ready.tier + 1))

    def _compiled(self, tier: _Tier) -> tuple[CompiledProgram, _Ready]:
        job, changing = self._job, self._changing if tier is _Tier.RUN_TIME else NONE
        is_by_class = job.has_free_order and tier is not _Tier.NO_CLASS
        code, sizes = with_symbols(
            self._pattern,
            job.items,
            _free_in_any_plan(job, self._pattern) if is_by_class else changing,
            changing,
            lambda sizing: (self._compile(sizing, *job.arguments), sizing.uniforms),
        )
        self._ready = ready = _Ready(weakref.ref(code), tier, sizes)
        return cast(CompiledProgram, code), ready


@functools.lru_cache(maxsize=_FAMILIES_KEPT)
def _family(*_: Hashable) -> _Family:
    return _Family()


@functools.lru_cache(maxsize=_SHAPES_KEPT)
def _sized_code(job: Job, compile_: Callable[..., object]) -> SizedCode | None:
    """None if the code is planned from numbers alone."""
    pattern = Pattern(job.units)
    every = enumerate((job.items, *pattern.sizes), start=_ITEMS)
    if not (sizes := {at: size for at, size in every if has_a_class(size, job.options)}):
        return None
    changing = _family(pattern, job.arguments).changing(sizes, job.options)
    has_symbols = any(changing) or any(_free_in_any_plan(job, pattern))
    return SizedCode(job, compile_, pattern, changing) if has_symbols else None


def _free_in_any_plan(job: Job, pattern: Pattern) -> Chosen:
    """No earlier call bears on this. A round size gains too much from being known."""

    def is_free(size: int) -> bool:
        return job.has_free_order and has_a_class(size, job.options) and not is_round(size)

    return Chosen(set(filter(is_free, set(pattern.sizes))), is_free(job.items))
