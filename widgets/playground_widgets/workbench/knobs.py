"""The kernel's uniforms and sizes: their values, and a slider for each component."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground_widgets._library import Outline, Uniform
from playground_widgets.workbench.examples import example

_MOST_SLIDERS = 16  # for one uniform
_USUAL_SIZE = 64


@dataclass(frozen=True)
class Knob:
    """A `Knob` of the front end's protocol."""

    key: str  # changes with the declaration, so that a new default takes over from the slider
    label: str
    kind: str
    value: float
    low: float
    high: float


def resolve(
    outline: Outline, given: Mapping[str, Any], turned: Mapping[str, float]
) -> tuple[dict[str, Any], list[Knob]]:
    """What to call the kernel with, by name. `turned` has the sliders' values, by key."""
    values, knobs = {}, []
    wished = example(outline.source)
    sizes = {
        n: Uniform("int", ("",), (wished.sizes.get(n, _USUAL_SIZE),), None) for n in outline.sizes
    }
    uniforms = {name: wished.completed(name, each) for name, each in outline.uniforms.items()}
    for name, uniform in {**sizes, **uniforms}.items():
        values[name] = given.get(name, uniform.default or _made_up(uniform))
        start = _numbers(values[name])
        if len(start) != len(uniform.components):
            continue  # the kernel says what is wrong with it
        own: list[Knob] = []
        for component, number in zip(uniform.components, start, strict=True):
            label = name + component
            key = f"{label} {uniform.kind} {uniform.default and uniform.default[len(own)]}"
            low, high = uniform.range or _range_around(number, uniform.kind)
            low = 1 if name in sizes else low
            value = turned.get(key, number)
            own.append(Knob(key, label, uniform.kind, value, low, high))
        if name not in given or any(each.key in turned for each in own):
            numbers = [(float if uniform.kind == "float" else round)(each.value) for each in own]
            values[name] = numbers if uniform.components[0] else numbers[0]
        knobs += own if len(own) <= _MOST_SLIDERS else []
    return values, knobs


def settings(outline: Outline, values: Mapping[str, Any]) -> dict[str, Any]:
    """As plain numbers, those values that a call must pass: the kernel's text gives the rest."""
    defaults = {name: list(each.default or ()) for name, each in outline.uniforms.items()}
    found = {name: plain(each) for name, each in values.items()}
    return {
        name: each
        for name, each in found.items()
        if each is not None and np.ravel(each).tolist() != defaults.get(name)
    }


def plain(value: Any) -> Any:
    """A number or a flat list of them, or None if the value is neither."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return (array.ravel() if array.ndim else array).tolist() if array.dtype.kind in "biuf" else None


def _made_up(uniform: Uniform) -> list[float]:
    return [sum(uniform.range) / 2 if uniform.range else 1.0] * len(uniform.components)


def _numbers(value: Any) -> list[float]:
    """Empty unless all are finite numbers."""
    try:
        numbers = np.asarray(value, np.float64).ravel()
    except (TypeError, ValueError):
        return []
    return numbers.tolist() if np.isfinite(numbers).all() else []


def _range_around(number: float, kind: str) -> tuple[float, float]:
    if kind == "bool":
        return 0, 1
    reach = min(2 * abs(number), 1e300) or 1.0 if kind == "float" else max(2 * abs(number), 8)
    return (0 if number > 0 or kind == "uint" else -reach), reach
