"""What can be explored, a built-in op or a function, and the inputs that it starts with."""

import inspect
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets.explorer import kernels
from playground_widgets.pictures.summary import Index

Span = tuple[float, float]

REQUIRED = inspect.Parameter.empty

_SIGNED, _POSITIVE, _UNIT = (-2, 2), (0.5, 2), (-0.9, 0.9)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

# By the module that declares the op. Those in no group here work element by element.
_GROUPS = {
    "Reductions": ("reductions", "scans", "softmax"),
    "Shapes and types": ("shapes", "joining", "rearranging", "indexing", "conversion", "creation"),
    "Sorting and selecting": ("sorting", "gathering"),
    "Matrices and images": ("matrices", "contractions", "convolution", "pooling"),
}
_SHAPES: dict[str, Sequence[Index]] = {
    "matmul": [(2, 3), (3, 4)],
    "tensordot": [(2, 3), (3, 4)],
    "take": [(3, 4), (5,)],
    "take_along_axis": [(3, 4), (3, 2)],
    **dict.fromkeys(["tile", "repeat"], ((2, 3),)),
    "concat": [(2, 3), (1, 3)],
    "stack": [(4,), (4,)],
    "squeeze": [(3, 1, 4)],
    "broadcast_to": [(4,)],
    "conv": [(1, 1, 5, 5), (1, 1, 2, 2)],
    "conv1d": [(1, 8, 1), (3, 1, 1)],
    "conv2d": [(1, 5, 5, 1), (2, 2, 1, 1)],
    "conv3d": [(1, 3, 3, 3, 1), (2, 2, 2, 1, 1)],
    **dict.fromkeys(["max_pool", "avg_pool"], ((1, 1, 4, 4),)),
}
_SPANS: dict[str, Sequence[Span]] = {
    **dict.fromkeys(["log", "log1p", "log2", "log10", "sqrt", "rsqrt", "reciprocal"], (_POSITIVE,)),
    **dict.fromkeys(["asin", "acos", "atanh", "tan"], (_UNIT,)),
    **dict.fromkeys(["divide", "floor_divide", "remainder"], (_SIGNED, _POSITIVE)),
    "pow": [_POSITIVE, _SIGNED],
    "acosh": [(1.1, 3)],
}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    **{name: {"axis": 1} for name in ("sum", "mean", "prod", "var", "std", "max", "min")},
    **{name: {"axis": 1} for name in ("argmax", "argmin", "cumulative_sum", "logsumexp", "flip")},
    **{name: {"axis": 1} for name in ("cumulative_prod", "take")},
    **{name: {"window": 2} for name in ("max_pool", "avg_pool")},
    "astype": {"dtype": "float64"},
    "broadcast_to": {"shape": (3, 4)},
    "clip": {"min": -1, "max": 1},
    "full_like": {"fill_value": 1},
    "moveaxis": {"source": 0, "destination": 1},
    "pad": {"pad_width": 1},
    "permute_dims": {"axes": (1, 0)},
    "repeat": {"repeats": 2, "axis": 1},
    "reshape": {"shape": (2, 6)},
    "roll": {"shift": 1, "axis": 1},
    "tensordot": {"axes": 1},
    "tile": {"repetitions": (2, 2)},
}
# Those that do not take their inputs by position and the rest by name.
_ADAPTED: dict[str, Callable[..., pg.Tensor]] = {
    "astype": lambda x, dtype: pg.astype(x, dtype),
    "concat": lambda *tensors, axis: pg.concat(tensors, axis=axis),
    "stack": lambda *tensors, axis: pg.stack(tensors, axis=axis),
    "moveaxis": lambda x, source, destination: pg.moveaxis(x, source, destination),
    "repeat": lambda x, repeats, axis: pg.repeat(x, repeats, axis=axis),
    "tile": lambda x, repetitions: pg.tile(x, repetitions),
}
_NOT_TENSORS = ("dtype", "source", "destination", "repeats", "repetitions")
# They give several results, or need an input that the explorer cannot make or move.
_LEFT_OUT = re.compile(r"from_dlpack|unstack|nonzero|unique_\w+|searchsorted")


@dataclass(frozen=True)
class Slot:
    """An input. Its values are made, unless they are given."""

    name: str
    shape: Index
    span: Span
    dtype: str = "float32"
    given: pg.Tensor | None = None


@dataclass(frozen=True)
class Subject:
    name: str
    summary: str
    function: Callable[..., Any]  # of the inputs by position, and the arguments by name
    slots: tuple[Slot, ...]
    arguments: Mapping[str, Any]
    is_built_in: bool

    @property
    def mentions_stop_gradient(self) -> bool:
        code = getattr(self.function, "__code__", None)
        return code is not None and pg.stop_gradient.__name__ in code.co_names


def _is_input(parameter: inspect.Parameter) -> bool:
    is_operand = parameter.kind is parameter.POSITIONAL_ONLY and parameter.name not in _NOT_TENSORS
    return is_operand and parameter.default is REQUIRED


def _takes_tensors(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()))
    return first.name in ("x", "condition", "tensors") and not _LEFT_OUT.fullmatch(
        function.__name__
    )


BUILT_IN = {name: each for name, each in sorted(_library.OPS.items()) if _takes_tensors(each)}


def groups() -> dict[str, list[str]]:
    """The built-in ops, for a menu."""
    titles = {module: title for title, modules in _GROUPS.items() for module in modules}
    found: dict[str, list[str]] = {title: [] for title in ("Element-wise", *_GROUPS, "No gradient")}
    for name, function in BUILT_IN.items():
        title = titles.get(function.__module__.rpartition(".")[2], "Element-wise")
        has_gradient = _library.primitives_of(name) and name != "full_like"
        found[title if has_gradient else "No gradient"].append(name)
    return found


def subject_of(
    op: object, inputs: Sequence[pg.Tensor] = (), count: int = 0, keywords: Sequence[str] = ()
) -> Subject:
    """A function takes `count` inputs, if that is not 0, and `keywords` are none of them."""
    if isinstance(op, str):
        if op in _library.OPS and _LEFT_OUT.fullmatch(op):
            raise ValueError(f"to explore {op}, call it in a function that returns one tensor")
        if op not in BUILT_IN:
            hint = _library.suggestion(op, BUILT_IN)
            raise ValueError(f"no built-in op on tensors is named {op!r}{hint}")
        return _built_in(op, inputs)
    if not callable(op):
        raise TypeError(f"the op must be a name or a function, but got {type(op).__name__}")
    if isinstance(op, pg.Kernel):
        return _kernel(op, inputs, count, keywords)
    name = next((name for name, each in BUILT_IN.items() if each is op), None)
    return _built_in(name, inputs) if name else _own(op, inputs, count, keywords)


def _built_in(name: str, inputs: Sequence[pg.Tensor]) -> Subject:
    op = BUILT_IN[name]
    unseen = ("copy", "device") if name == "astype" else ("copy",)  # they change no value
    parameters = [x for x in inspect.signature(op).parameters.values() if x.name not in unseen]
    names = [each.name for each in parameters if _is_input(each)]
    if names == ["tensors"]:
        names = [f"x{at}" for at in range(len(inputs) or 2)]
    shapes = _SHAPES.get(name, [(3, 4)] * (len(names) - 1) + [(4,) if names[1:] else (3, 4)])
    spans = _SPANS.get(name, [_SIGNED] * len(names))
    slots = [_typed(name, Slot(*each)) for each in zip(names, shapes, spans, strict=False)]
    arguments = {each.name: each.default for each in parameters if not _is_input(each)}
    usual = _ARGUMENTS.get(name, {})
    return Subject(
        name,
        _summary(op),
        _ADAPTED.get(name, op),
        _filled(name, names, slots, inputs),
        # What suits the inputs made here may not suit given ones.
        arguments
        | {key: x for key, x in usual.items() if not inputs or arguments[key] is REQUIRED},
        is_built_in=True,
    )


def _typed(op: str, slot: Slot) -> Slot:
    if op.startswith("bitwise_") or op in ("isin", "count_nonzero"):
        return Slot(slot.name, slot.shape, (0, 7), "int32")
    if slot.name == "indices":
        return Slot(slot.name, slot.shape, (0, 2), "int32")
    if op.startswith("logical_") or op in ("any", "all") or slot.name == "condition":
        return Slot(slot.name, slot.shape, (0, 1), "bool")
    return slot


def _kernel(
    kernel: pg.Kernel, inputs: Sequence[pg.Tensor], count: int, keywords: Sequence[str]
) -> Subject:
    """Its inputs go by position, as those of any `*args` do: stored text forms have these names."""
    made = {name: each for name, each in kernels.shapes(kernel).items() if name not in keywords}
    names = [f"x{at}" for at in range(len(inputs) or count or len(made))]
    shapes = itertools.chain(made.values(), itertools.repeat((3, 4)))
    slots = [Slot(name, shape, _POSITIVE) for name, shape in zip(names, shapes, strict=False)]
    meanings = [f"{ours} is {own}" for ours, own in zip(names, made, strict=False)]
    return Subject(
        "kernel",
        ", ".join([repr(kernel), *meanings]),
        kernel,
        _filled("kernel", names, slots, inputs),
        kernels.arguments(kernel),
        is_built_in=False,
    )


def _own(
    function: Callable[..., Any], inputs: Sequence[pg.Tensor], count: int, keywords: Sequence[str]
) -> Subject:
    name = getattr(function, "__name__", type(function).__name__.lower())
    name = name if name.isidentifier() else "f"
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.kind not in _VARIADIC
    ]
    positional = [each for each in parameters if each.kind in _POSITIONAL]
    positional = [each for each in positional if each.name not in keywords]
    count = len(inputs) or count or sum(each.default is REQUIRED for each in positional) or 1
    names = [each.name for each in positional[:count]]
    names += [f"x{at}" for at in range(len(names), count)]
    # Positive values are in the domain of most functions.
    slots = [Slot(each, (3, 4), _POSITIVE) for each in names]
    arguments = {each.name: each.default for each in parameters if each.name not in names}
    return Subject(
        name,
        _summary(function) if inspect.isfunction(function) else "",
        function,
        _filled(name, names, slots, inputs),
        arguments,
        is_built_in=False,
    )


def _filled(
    op: str, names: Sequence[str], slots: Sequence[Slot], inputs: Sequence[pg.Tensor]
) -> tuple[Slot, ...]:
    if not inputs:
        return tuple(slots)
    if len(inputs) != len(names):
        raise TypeError(f"{op} takes the inputs {', '.join(names)}, but got {len(inputs)}")
    spans = [each.span for each in slots] + [_SIGNED] * len(inputs)
    return tuple(
        Slot(name, each.shape, span, each.dtype.name, each)
        for name, each, span in zip(names, inputs, spans, strict=False)
    )


def _summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0].replace("`", "")
