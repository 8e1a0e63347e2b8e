"""The fields that set shapes, ranges and arguments: their texts, and the call that they make."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

import playground as pg
from playground_widgets.explorer import kernels, limits
from playground_widgets.explorer.subjects import REQUIRED, Slot, Span, Subject
from playground_widgets.pictures.summary import Index

_Value = TypeVar("_Value")

_STEPS = (1, 2, 3)
_OPTIONS: dict[str, Sequence[object]] = {
    "strides": _STEPS,
    "dilations": _STEPS,
    "window": _STEPS,
    "padding": ("valid", "same"),
    "axis": (0, 1, -1),
    "k": (-1, 0, 1),
}
_WIDENING = ("pad_width", "padding", "window", "dilations")
_MULTIPLYING: dict[str, Callable[[list[int]], int]] = {
    "repeats": max,
    "repetitions": lambda counts: math.prod(each or 1 for each in counts),
}


class FieldError(ValueError):
    """A field's text that cannot be used."""

    def __init__(self, key: str, reason: object) -> None:
        super().__init__(f"{key}: {reason}")
        self.key = key


@dataclass(frozen=True)
class Form:
    """A field goes by what an error calls it: "shape of x", "range of x", or an argument's name."""

    subject: Subject
    typed: Mapping[str, str] = field(default_factory=dict)

    def with_text(self, key: str, text: str) -> Self:
        return replace(self, typed={**self.typed, key: text})

    def with_shapes(self, shapes: Sequence[Sequence[int]]) -> Self:
        slots = self.subject.slots
        if len(shapes) != len(slots) or any(np.ndim(each) != 1 for each in shapes):
            names = ", ".join(each.name for each in slots)
            raise ValueError(f"shapes must be a tuple for each of {names}, but got {shapes!r}")
        texts = {_shape_key(slot): _listed(each) for slot, each in zip(slots, shapes, strict=True)}
        return replace(self, typed={**self.typed, **texts})

    def with_arguments(self, arguments: Mapping[str, Any]) -> Self:
        """These stay as objects, since not every value has a text."""
        subject = replace(self.subject, arguments={**self.subject.arguments, **arguments})
        typed = {key: text for key, text in self.typed.items() if key not in arguments}
        return replace(self, subject=subject, typed=typed)

    def shapes(self) -> list[Index]:
        return [self._read(_shape_key(each), each.shape, _shape) for each in self.subject.slots]

    def arguments(self) -> dict[str, Any]:
        values = {
            name: self._read(name, value, _literal)
            for name, value in self.subject.arguments.items()
        }
        for name, value in values.items():
            if value is REQUIRED:
                raise FieldError(name, "it needs a value")
        return values

    def call(self) -> tuple[dict[str, pg.Tensor], dict[str, Any]]:
        """The inputs by name, and the arguments."""
        shapes, arguments = self.shapes(), self.arguments()
        pairs = enumerate(zip(self._slots(), shapes, strict=True))
        inputs = {slot.name: self._input(slot, shape, seed) for seed, (slot, shape) in pairs}
        if self.subject.is_built_in:
            _refuse_growth(shapes, arguments)
        return inputs, arguments

    def json(self) -> dict[str, Any]:
        """The `inputs` and `arguments` of the front end's `Form`."""

        def shown(key: str, text: str, options: Sequence[object] = ()) -> dict[str, Any]:
            texts = [_text(each) for each in options]
            return {"key": key, "text": self.typed.get(key, text), "options": texts}

        inputs = [
            {
                "name": each.name,
                "shape": shown(_shape_key(each), _listed(each.shape)),
                "range": shown(_range_key(each), _listed(each.span if each.given is None else ())),
                "isGiven": each.given is not None,
            }
            for each in self._slots()
        ]
        arguments = [
            shown(name, _text(value), self._options(name, value))
            for name, value in self.subject.arguments.items()
        ]
        return {"inputs": inputs, "arguments": arguments}

    def _slots(self) -> list[Slot]:
        """A kernel's int inputs follow the shapes that they index."""
        kernel, slots, spans = self.subject.function, self.subject.slots, {}
        if isinstance(kernel, pg.Kernel):
            with suppress(FieldError):  # `call` raises it
                spans = kernels.int_ranges(kernel, self.shapes(), self.arguments())
        return [
            replace(each, span=spans[at], dtype="int32") if at in spans else each
            for at, each in enumerate(slots)
        ]

    def _options(self, name: str, value: object) -> Sequence[object]:
        if isinstance(value, bool):
            return False, True
        return _OPTIONS.get(name, ()) if self.subject.is_built_in else ()

    def _read(self, key: str, start: _Value, parse: Callable[[str], _Value]) -> _Value:
        if key not in self.typed or self.typed[key] == _text(start):
            return start
        try:
            return parse(self.typed[key].strip())
        except ValueError as error:
            raise FieldError(key, error) from None

    def _input(self, slot: Slot, shape: Index, seed: int) -> pg.Tensor:
        has_range = bool(self.typed.get(_range_key(slot), "").strip())
        if slot.given is not None and shape == slot.given.shape and not has_range:
            return slot.given
        if math.prod(size or 1 for size in shape) > limits.LARGEST_MADE:
            limit = f"the explorer makes inputs of up to {limits.LARGEST_MADE:,} elements"
            raise FieldError(_shape_key(slot), limit)
        low, high = self._read(_range_key(slot), slot.span, _span) if has_range else slot.span
        # A value near 0 would hide its part of a Jacobian, so leave a gap there.
        gap = max(0, min(-low, high) / 5)
        values = np.random.default_rng(seed).uniform(low + gap, high - gap, shape)
        values = values + np.copysign(gap, values)
        # Short numbers fit in a picture's cells, and can be retraced by hand.
        decimals = 2 - min(0, math.floor(math.log10(high - low or abs(low) or 1)))
        rounded = np.round(values, decimals if slot.dtype.startswith("float") else 0)
        return pg.tensor(rounded, slot.dtype)


def _shape_key(slot: Slot) -> str:
    return f"shape of {slot.name}"


def _range_key(slot: Slot) -> str:
    return f"range of {slot.name}"


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(map(str, numbers))


def _text(value: object) -> str:
    if isinstance(value, str) and value.isidentifier() and _literal(value) == value:
        return value
    return "" if value is REQUIRED else repr(value)


def _shape(text: str) -> Index:
    sizes = re.findall(r"[^\s,x\N{MULTIPLICATION SIGN}()\[\]]+", text)
    if not all(re.fullmatch(r"[0-9]{1,9}", each) for each in sizes):
        raise ValueError(f"write whole numbers, as in '3, 4', not {text!r}")
    if len(sizes) > limits.MOST_AXES:
        raise ValueError(f"the limit is {limits.MOST_AXES} axes")
    return tuple(map(int, sizes))


def _span(text: str) -> Span:
    with suppress(ValueError):
        low, high = map(float, re.findall(r"[^\s,()\[\]]+", text))
        if -1e30 <= low <= high <= 1e30:
            return low, high
    raise ValueError(f"write the lowest and the highest value, as in '-2, 2', not {text!r}")


def _literal(text: str) -> Any:
    """Never runs the text. A bare word is a string."""
    try:
        return ast.literal_eval(text) if text else REQUIRED
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        if text.isidentifier():
            return float(text) if text in ("inf", "nan") else text
        raise ValueError(f"write a number, a word or a tuple, not {text!r}") from None


def _refuse_growth(shapes: Sequence[Index], arguments: Mapping[str, Any]) -> None:
    """Before the op runs: a slip of the finger must not take the notebook's memory."""
    try:
        common = np.broadcast_shapes(*shapes)
    except ValueError:
        common = ()
    limits.refuse_large("the inputs broadcast to", common)
    for name in set(_WIDENING) & set(arguments):
        width = max(map(int, re.findall(r"[0-9]+", repr(arguments[name]))), default=0)
        sides = [size + 2 * width for size in shapes[0]]
        # Only `pad` widens every axis. A convolution leaves out two: take the shortest.
        widened = sorted(sides)[0 if name == "pad_width" else 2 :]
        others = sorted(shapes[0])[: len(sides) - len(widened)]
        if math.prod([*widened, *others]) > limits.LARGEST_PADDED:
            raise FieldError(name, f"{width:,} would make the input too large for the explorer")
    for name, combined in _MULTIPLYING.items():
        counts = [int(each) for each in re.findall(r"[0-9]+", repr(arguments.get(name)))]
        if counts and math.prod(shapes[0]) * combined(counts) > limits.LARGEST_PADDED:
            raise FieldError(name, "that would make the output too large for the explorer")
