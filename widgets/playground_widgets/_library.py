"""All that the widgets use of the library's internals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import playground as pg
from playground.autodiff.checker.check import check_inputs
from playground.autodiff.checker.report import GradientReport
from playground.backends.stopping import Cancelled, cancel_when
from playground.kernel import texts
from playground.kernel.texts import checked_gradients
from playground.language.errors import Span

__all__ = [
    "Cancelled",
    "GradientReport",
    "Parts",
    "Place",
    "bind",
    "cancel_when",
    "check_inputs",
    "checked_gradients",
    "gradient_names",
    "locate",
    "parts_of",
    "split_source",
    "values_taken",
]


@dataclass(frozen=True)
class Parts:
    """A kernel taken apart, with a text for each editor."""

    source: str
    gradients: Mapping[str, str]
    signature: str | None = None
    out_of_bounds: str | None = None

    def kernel(self, *, with_gradients: bool = True) -> pg.Kernel:
        gradients = self.gradients if with_gradients else None
        return pg.Kernel(
            self.source, self.signature, gradients=gradients, out_of_bounds=self.out_of_bounds
        )


def _editor_texts(found: texts.Texts) -> tuple[str, dict[str, str]]:
    def own(span: Span) -> str:
        return span.text if span.text == span.source.text else span.text.strip()

    return own(found.forward), {name: own(each.code) for name, each in found.gradients.items()}


def parts_of(kernel: pg.Kernel) -> Parts:
    found = kernel._definition.texts
    return Parts(*_editor_texts(found), *kernel._overrides)


def split_source(source: str) -> tuple[str, dict[str, str]]:
    """The kernel's code and its `#pragma gradient` sections. A broken text is kept whole."""
    try:
        return _editor_texts(texts.read(source, None, {}, None))
    except pg.CompileError:
        return source, {}


def gradient_names(kernel: pg.Kernel) -> list[str]:
    return list(kernel._definition.texts.gradients)


def values_taken(kernel: pg.Kernel, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in values.items() if name in kernel._definition.arguments}


def bind(
    kernel: pg.Kernel, inputs: Sequence[pg.Tensor], values: Mapping[str, Any]
) -> tuple[dict[str, pg.Tensor], tuple[int, ...]]:
    """The inputs by name, and the shape that the output will have."""
    call = kernel._bind(inputs, values)
    return dict(call.inputs), call.bound.batch + call.bound.output_shape


@dataclass(frozen=True)
class Place:
    """Where in the editors an error is."""

    gradient: str | None  # None: the kernel's editor
    line: int
    column: int
    length: int
    message: str


def locate(error: pg.KernelError, parts: Parts) -> Place | None:
    """None if the error is in a text that no editor shows."""
    span = error._span
    editors = {"": None, **{texts.gradient_label(name): name for name in parts.gradients}}
    if span.source.label not in editors:
        return None
    editor = editors[span.source.label]
    return Place(editor, error.line, error.column, span.end - span.start, error._message)
