"""The tensors that the kernel runs on: as given, as changed in the widget, or made to fit."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import Axes, Outline, inspection
from playground_widgets.calls import USUAL_INTS, as_ints
from playground_widgets.pictures.summary import Array, Index
from playground_widgets.workbench import limits, presets, shapes
from playground_widgets.workbench.examples import example
from playground_widgets.workbench.uploads import Upload

GIVEN, UPLOADED = "given", "uploaded"
_Range = tuple[float, float]
_MOST_TRIES = 30
_LONG = 1024  # elements
_WHITE = 255  # of an image, for an int input


@dataclass(frozen=True)
class Choice:
    source: str  # a preset, GIVEN or UPLOADED
    shape: Index | None = None  # None: the source's own, or else one that fits
    upload: Upload | None = None
    range: _Range | None = None  # that a preset is scaled to
    is_int: bool = False  # whether the signature says so

    @property
    def sets_shape(self) -> bool:
        """Whether the other inputs follow it. A preset alone takes whatever shape fits."""
        return self.shape is not None or self.source in (GIVEN, UPLOADED)


@dataclass(frozen=True)
class Given:
    """A copy of the user's input. Python's ints are floats, unless an edit declares them int."""

    usual: pg.Tensor
    for_ints: pg.Tensor

    @classmethod
    def of(cls, x: Any) -> "Given":
        usual, ints = own_copy(x), as_ints(x)
        return cls(usual, usual if ints is x else own_copy(ints))


@dataclass(frozen=True)
class Input:
    tensor: pg.Tensor
    choice: Choice  # with its shape
    is_given: bool  # whether there is a given tensor to go back to
    is_resampled: bool = False  # from the given tensor, to another shape


class Inputs:
    """Keeps each tensor for as long as it fits, so that an edit does not redraw it."""

    def __init__(self, positional: Sequence[Given], named: Mapping[str, Any]) -> None:
        self._positional = positional
        self._named = dict(named)
        self._owners: list[str] = []  # the name that each positional input last had
        self._tensors: dict[str, Given] = {}  # of `_named`, once known to be inputs
        self._last: dict[str, Input] = {}

    def resolve(
        self, kernel: pg.Kernel, values: Mapping[str, Any], choices: Mapping[str, Choice]
    ) -> dict[str, Input]:
        """`choices` has the newest last. Where shapes disagree, the others follow that one."""
        outline = _library.outline(kernel)
        given = self._given(kernel, outline)
        plans = list(itertools.islice(_plans(outline, given, choices), _MOST_TRIES))
        last = {name: each.tensor.shape for name, each in self._last.items()}
        plan = plans[0]
        if len(plans) > 1:
            fitting = (each for each in plans if inspection.fits(kernel, each, values))
            plan = next(fitting, last if last in plans else plan)
        ranges = example(outline.source).ranges
        if made := outline.ints & outline.inputs.keys() - given.keys() - ranges.keys():
            ranges |= self._int_ranges(made, inspection.int_ranges(kernel, plan, values))
        self._last = {
            name: self._input(
                name, plan[name], given.get(name), choices.get(name), ranges.get(name), outline
            )
            for name in outline.inputs
        }
        return self._last

    def _int_ranges(
        self, names: Iterable[str], found: Mapping[str, _Range] | None
    ) -> dict[str, _Range]:
        """While the code does not fit its inputs, they stay as they were."""
        if found is None:
            last = {name: each.choice for name, each in self._last.items()}
            found = {n: each.range for n, each in last.items() if each.is_int and each.range}
        return {name: found.get(name, USUAL_INTS) for name in names}

    def _given(self, kernel: pg.Kernel, outline: Outline) -> dict[str, pg.Tensor]:
        """A positional input stays with its name, and goes to another only if that name is gone."""
        if not self._owners:
            inspection.refuse_positional(kernel, len(self._positional), self._named)
            self._owners = list(outline.inputs)[: len(self._positional)]
        free = (n for n in outline.inputs if n not in self._owners and n not in self._named)
        self._owners = [n if n in outline.inputs else next(free, n) for n in self._owners]
        for name in outline.inputs.keys() & self._named.keys() - self._tensors.keys():
            self._tensors[name] = Given.of(self._named[name])
        given = dict(zip(self._owners, self._positional, strict=True)) | self._tensors
        return {name: x.for_ints if name in outline.ints else x.usual for name, x in given.items()}

    def _input(
        self,
        name: str,
        shape: Index,
        given: pg.Tensor | None,
        wish: Choice | None,
        ends: _Range | None,
        op: Outline,
    ) -> Input:
        source = wish.source if wish else GIVEN
        if source == GIVEN and given is None:
            is_first = name == next(iter(op.inputs)) and name not in op.ints
            source = _usual_preset(shape, op.inputs[name], is_first=is_first)
        choice = Choice(source, shape, wish.upload if wish else None, ends, name in op.ints)
        if source == GIVEN and given is not None and given.shape == shape:
            return Input(given, choice, is_given=True)
        if name in self._last and self._last[name].choice == choice:
            return self._last[name]
        limits.refuse_large(name, shape)
        tensor = pg.tensor(_values(name, choice, shape, given))
        return Input(tensor, choice, given is not None, is_resampled=source == GIVEN)


def own_copy(x: Any) -> pg.Tensor:
    """One that a tape can tell from the others, even if the same tensor was given twice."""
    return pg.tensor(x.numpy() if isinstance(x, pg.Tensor) else _library.detached(x), device="cpu")


def _plans(
    outline: Outline, given: Mapping[str, pg.Tensor], choices: Mapping[str, Choice]
) -> Iterator[dict[str, Index]]:
    """Shapes for all the inputs. There are several where a rank is not declared."""
    options: dict[str, list[Index]] = {}
    chosen: shapes.Sizes = {}
    known: shapes.Sizes = {}
    any_shape: list[Index] = []
    leaders = [name for name, each in reversed(list(choices.items())) if each.sets_shape]
    for name in dict.fromkeys([*leaders, *given, *outline.inputs]):
        if name not in outline.inputs:
            continue
        axes, choice = outline.inputs[name], choices.get(name, Choice(GIVEN))
        upload = choice.upload if choice.source == UPLOADED else None
        if choice.shape is not None:
            found = [choice.shape]
        elif upload:
            size = upload.data.shape
            found = shapes.of_image(size, axes) if upload.is_image else [size]
            found = [
                shapes.following(each, axes, {}) if upload.is_image else each for each in found
            ]
        elif name in given:
            found = [given[name].shape]
        else:
            continue
        if shapes.named(found[0], axes).keys() & chosen.keys():
            found = [shapes.following(found[0], axes, chosen)]
        options[name] = found
        known = shapes.named(found[0], axes) | known
        if name in leaders:
            chosen = shapes.named(found[0], axes) | chosen
        any_shape = any_shape or found
    known = example(outline.source).sizes | known
    known = _for_several_blocks(outline) | known
    # The input with most axes goes first, as its rank says most about what they are.
    for name, axes in sorted(outline.inputs.items(), key=lambda pair: -_rank(pair[1])):
        if name not in options:
            found = [shapes.following(each, axes, known) for each in shapes.usual(axes)]
            options[name] = found if axes else list(dict.fromkeys([*any_shape, *found]))
            known = shapes.named(found[0], axes) | known
    picks = itertools.islice(itertools.product(*options.values()), _MOST_TRIES**2)
    for pick in sorted(picks, key=lambda each: len(set(each))):
        yield dict(zip(options, pick, strict=True))


def _for_several_blocks(outline: Outline) -> shapes.Sizes:
    """For CUDA C on vectors, since one block would hide the races between blocks."""
    every = list(outline.inputs.values())
    vectors = [axes for axes in every if axes and not axes.batched and _rank(axes) == 1]
    if not outline.is_cuda or vectors != every:
        return {}
    return {size: _LONG for axes in vectors for size in axes.sizes if isinstance(size, str)}


def _rank(axes: Axes | None) -> int:
    return len(axes.sizes) if axes else -1


def _usual_preset(shape: Index, axes: Axes | None, *, is_first: bool) -> str:
    is_image = (len(shape) > 2 and shape[-1] in (3, 4)) or (axes and {"H", "W"} <= {*axes.sizes})
    return (
        "noise" if not is_first else "photo" if is_image else "ramp" if len(shape) == 1 else "noise"
    )


def _values(name: str, choice: Choice, shape: Index, given: pg.Tensor | None) -> Array:
    if choice.source == UPLOADED and choice.upload:
        fit = presets.fitted_image if choice.upload.is_image else presets.resampled
        values = fit(choice.upload.data, shape)
        if choice.is_int and choice.upload.is_image:
            return np.asarray(np.rint(_WHITE * values), np.int32)
        takes_labels = choice.is_int or (given is not None and given.dtype.kind != "f")
        return values if values.dtype.kind == "f" or takes_labels else values.astype(np.float32)
    if given is None:
        made = presets.preset(choice.source, shape, seed=name)
        if choice.is_int:
            return _as_labels(made, choice)
        return _spanning(made, choice.range).astype(np.float32) if choice.range else made
    old = np.asarray(given)
    if choice.source == GIVEN:
        return presets.resampled(old, shape)
    made = presets.preset(choice.source, shape, seed=name)
    if old.dtype.kind != "f" and old.size and made.size:
        # Labels and indices stay within the range of those given.
        made = np.rint(_spanning(made, (float(old.min()), float(old.max()))))
    return made.astype(old.dtype)


def _as_labels(made: Array, choice: Choice) -> Array:
    """Noise is spread evenly, as its bell would leave most labels out."""
    low, high = np.clip(choice.range or USUAL_INTS, -(2**31), 2**31 - 1)
    if choice.source == "noise":
        made = made.argsort(axis=None).reshape(made.shape)
    return np.asarray(np.floor(_spanning(made, (low, high + 0.999))), np.int32)


def _spanning(made: Array, ends: _Range) -> Array:
    return np.asarray(np.interp(made, (made.min(), made.max()), ends)) if made.size else made
