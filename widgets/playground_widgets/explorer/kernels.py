"""Small inputs that fit a Kernel's signature, and values for what it takes by name."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.calls import USUAL_INTS, as_ints
from playground_widgets.pictures.summary import Index
from playground_widgets.workbench.examples import example

# The sizes of the first input's last axes. Later ones are tried if the output would be empty.
_FIRST_SIZES = ((3, 4), (6, 7), (8, 8), (16, 16))
_OTHER_SIZES = (2, 3)
_TILE_SIZES = (4, 16, 32, 64, 128, 256)  # for CUDA C that counts on whole tiles or blocks
_SIZES_BY_NAME = (5, 6)
_RANKS = (2, 1, 3, 4, 0)  # tried for an input that declares none
_MOST_TRIES = 60


def arguments(kernel: pg.Kernel) -> dict[str, Any]:
    outline = _library.outline(kernel)
    found: dict[str, Any] = dict(zip(outline.sizes, itertools.cycle(_SIZES_BY_NAME)))
    wished = example(outline.source)
    for name, declared in outline.uniforms.items():
        uniform = wished.completed(name, declared)
        middle = sum(uniform.range) / 2 if uniform.range else 1
        kind = {"float": float, "bool": bool}.get(uniform.kind, int)
        values = tuple(map(kind, uniform.default or [middle] * len(uniform.components)))
        found[name] = values if uniform.components[0] else values[0]
    return found


def shapes(kernel: pg.Kernel) -> dict[str, Index]:
    """By input. If none that are tried fit, the first, on which the kernel will say why."""
    values = arguments(kernel)
    plans = list(itertools.islice(_plans(_library.outline(kernel)), _MOST_TRIES))

    def has_output(plan: dict[str, Index]) -> bool:
        inputs = {name: np.zeros(shape, np.int32) for name, shape in plan.items()}
        with suppress(pg.KernelError, TypeError, ValueError):
            sizes = map(math.prod, inspection.output_shapes(kernel, inputs | values).values())
            return all(sizes) and inspection.fits(kernel, plan, values)
        return False

    return next(filter(has_output, plans), plans[0])


def int_ranges(
    kernel: pg.Kernel, shapes: Sequence[Index], named: Mapping[str, Any]
) -> dict[int, tuple[int, int]]:
    """By position, for the int inputs among the first ones, which have these shapes."""
    ints = {name: at for at, name in enumerate(kernel.inputs) if name in declared_ints(kernel)}
    known = {name: np.shape(named[name]) for name in kernel.inputs if name in named}
    known |= zip(kernel.inputs, shapes, strict=False)
    is_whole = ints and len(known) == len(kernel.inputs)
    found = (is_whole and inspection.int_ranges(kernel, known, named)) or {}
    return {at: found.get(name, USUAL_INTS) for name, at in ints.items()}


def own_inputs(op: object, inputs: Sequence[Any]) -> list[pg.Tensor]:
    """Copies, which a tape can tell apart even if one tensor is given twice."""
    is_int = [name in declared_ints(op) for name in op.inputs] if isinstance(op, pg.Kernel) else []
    typed = (as_ints(x) if any(is_int[at : at + 1]) else x for at, x in enumerate(inputs))
    tensors = (pg.tensor(_library.detached(each)) for each in typed)
    return [pg.tensor(each.numpy(), device=each.device) for each in tensors]


def declared_ints(kernel: pg.Kernel) -> frozenset[str]:
    return _library.outline(kernel).ints


def _plans(outline: _library.Outline) -> Iterator[dict[str, Index]]:
    undeclared = [name for name, axes in outline.inputs.items() if axes is None]
    mixes = itertools.islice(itertools.product(_RANKS, repeat=len(undeclared)), len(_RANKS) ** 3)
    alike = [(rank,) * len(undeclared) for rank in _RANKS if rank]
    for ranks in dict.fromkeys([*alike, *mixes]):
        for sizes in _FIRST_SIZES[:1] if undeclared and ranks not in alike else _FIRST_SIZES:
            yield _plan(outline, dict(zip(undeclared, ranks, strict=True)), sizes, _OTHER_SIZES)
    for size in _TILE_SIZES if outline.is_cuda else ():
        yield _plan(outline, dict.fromkeys(undeclared, 1), (size, size), (size,))


def _plan(
    outline: _library.Outline, ranks: dict[str, int], sizes: Index, other_sizes: Index
) -> dict[str, Index]:
    def last(count: int) -> Index:
        return ((2,) * count + sizes)[len(sizes) :]

    others = itertools.cycle(other_sizes)
    named: dict[str, int] = {}
    batch: Index | None = None
    plan = {}
    for name, axes in outline.inputs.items():
        if axes is None:
            plan[name] = last(ranks[name])
            continue
        wished = itertools.islice(others, len(axes.sizes)) if named else last(len(axes.sizes))
        own = tuple(
            axis if isinstance(axis, int) else named.setdefault(axis, size)
            for axis, size in zip(axes.sizes, wished, strict=True)
        )
        if axes.batched and batch is None:
            batch = sizes[: max(0, len(sizes) - len(own))]
        plan[name] = (*(batch or ()), *own) if axes.batched else own
    return plan
