"""The pictures of an exploration, for the input and the element that the viewer picked."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

import playground as pg
from playground_widgets.explorer import limits
from playground_widgets.explorer.evaluation import Exploration
from playground_widgets.pictures.picture import Plane
from playground_widgets.pictures.summary import Array, Index, Role, first_index
from playground_widgets.titles import OUTPUT, RESULT, gradient_title, output_title

AUTODIFF, DIFFERENCES, MISMATCH = "Autodiff", "Finite differences", "Mismatch"

_AGREEMENT = 1e-7  # of the largest entry: finite differences are no sharper


@dataclass(frozen=True)
class Focus:
    """The input whose Jacobian is shown, and a row and a column that were picked in it."""

    by: str = ""
    row: int | None = None
    column: int | None = None


@dataclass
class Group:
    """Pictures that belong together, with the front end's `Marks` for each."""

    pictures: dict[str, tuple[pg.Tensor, Role]] = field(default_factory=dict)
    marks: dict[str, dict[str, Any]] = field(default_factory=dict)
    note: str = ""
    scales_of: dict[str, Array] = field(default_factory=dict)


def groups(found: Exploration, focus: Focus) -> dict[str, Group]:
    return {
        "inputs": _inputs(found, focus),
        "output": _output(found, focus),
        "gradients": _gradients(found, focus),
        "jacobians": _jacobians(found, focus),
    }


def planes(found: Exploration) -> dict[str, Plane]:
    """By title. A gradient is drawn as its input is."""
    tensors: dict[str | None, pg.Tensor | None] = {None: found.output}
    tensors.update(found.inputs.items())
    return {
        title: plane
        for name, plane in found._planes.items()
        if plane and (tensor := tensors[name]) is not None and max(plane) < tensor.ndim
        for title in ([OUTPUT] if name is None else [f"Input {name}", gradient_title(name)])
    }


def _inputs(found: Exploration, focus: Focus) -> Group:
    group = Group({f"Input {name}": (each, "values") for name, each in found.inputs.items()})
    if focus.row is not None:
        for name, (_, differences) in found.jacobians.items():
            slopes = _without_noise(differences.numpy())[focus.row]
            lit = np.argwhere(slopes.reshape(found.inputs[name].shape))
            group.marks[f"Input {name}"] = {"lit": lit.tolist()}
    if focus.column is not None:
        selected = _index(focus.column, found.inputs[focus.by])
        group.marks[f"Input {focus.by}"]["selected"] = selected
    return group


def _output(found: Exploration, focus: Focus) -> Group:
    group = Group({output_title(name): (each, "values") for name, each in found.outputs.items()})
    if found.outputs and focus.row is not None:
        name, element = found._element_of(focus.row)
        group.marks[output_title(name)] = {"selected": _index(element, found.outputs[name])}
    return group


def _gradients(found: Exploration, focus: Focus) -> Group:
    group = Group(note="for a dy of ones")
    for name, gradient in found._tidy_gradients().items():
        if focus.row is not None:
            row = found.jacobians[name][0].numpy()[focus.row]
            gradient = pg.tensor(row.reshape(gradient.shape), gradient.dtype, "cpu")
        group.pictures[gradient_title(name)] = gradient, "gradient"
    if found.output is not None and focus.row is not None:
        group.note = f"of {_row(found, focus.row)} alone"
    else:
        for failure in reversed(found._failures()):
            group.marks[gradient_title(str(failure.input))] = {"wrong": failure.index}
    return group


def _jacobians(found: Exploration, focus: Focus) -> Group:
    if found.output is None or focus.by not in found.jacobians:
        is_large = found.check is not None
        limit = f"drawn for tensors of up to {limits.LARGEST_JACOBIAN_SIDE} elements"
        return Group(note=limit if is_large else "")
    ours, theirs = (each.numpy() for each in found.jacobians[focus.by])
    with np.errstate(all="ignore"):
        mismatch = _without_noise(abs(ours - theirs), like=theirs)
    shown: dict[str, tuple[Array, Role]] = {
        AUTODIFF: (ours, "gradient"),
        DIFFERENCES: (_without_noise(theirs), "gradient"),
        MISMATCH: (mismatch, "error"),
    }
    marks: dict[str, Any] = {}
    floats = found._float_outputs()
    rows = "output element" if RESULT in floats else f"element of {' and then '.join(floats)}"
    note = f"a row for each {rows}, a column for each of {focus.by}"
    if focus.row is not None and focus.column is not None:
        marks["selected"] = focus.row, focus.column
        by = _element(focus.by, focus.column, found.inputs[focus.by])
        note = f"∂ {_row(found, focus.row)} / ∂ {by}"
    elif focus.row is not None:
        marks["lit"] = [(focus.row, column) for column in range(ours.shape[1])]
    elif found._failures() and (mismatch > 0).any():
        marks["wrong"] = first_index(np.nan_to_num(mismatch))
    pictures = {title: (pg.tensor(x, device="cpu"), role) for title, (x, role) in shown.items()}
    marked = [AUTODIFF, DIFFERENCES] + [MISMATCH] * bool(mismatch.any())
    both = np.stack([shown[AUTODIFF][0], shown[DIFFERENCES][0]])
    return Group(pictures, dict.fromkeys(marked, marks), note, {AUTODIFF: both, DIFFERENCES: both})


def _without_noise(values: Array, like: Array | None = None) -> Array:
    """Else a slope of 0 would be drawn as 3e-12, and its sign would change the colour map."""
    sizes = abs(values if like is None else like)
    largest = sizes.max(initial=0, where=np.isfinite(sizes))
    return np.where(abs(values) <= _AGREEMENT * largest, 0, values)


def _index(element: int, tensor: pg.Tensor) -> Index:
    return tuple(map(int, np.unravel_index(element, tensor.shape)))


def _row(found: Exploration, row: int) -> str:
    name, element = found._element_of(row)
    return _element("output" if name == RESULT else name, element, found.outputs[name])


def _element(name: str, element: int, tensor: pg.Tensor) -> str:
    return f"{name}{list(_index(element, tensor))}" if tensor.ndim else name
