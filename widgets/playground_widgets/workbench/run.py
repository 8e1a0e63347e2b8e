"""One op on one set of arguments. Each stage runs once, however often it is asked for."""

import functools
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.calls import by_name
from playground_widgets.pictures.summary import Array, Index
from playground_widgets.titles import in_words
from playground_widgets.workbench import limits, presets
from playground_widgets.worker import OutOfTimeError, time_allowed

_Value = TypeVar("_Value")

Tensors = Mapping[str, pg.Tensor]  # by name


class Run:
    def __init__(
        self,
        parts: _library.Parts,
        kernel: pg.Kernel,
        inputs: Mapping[str, pg.Tensor],
        values: Mapping[str, Any],
        device: str = "cpu",
    ) -> None:
        """The tensors that it takes and gives are the CPU's, wherever the kernel runs."""
        self.device = device
        self.parts, self.kernel, self.inputs, self.values = parts, kernel, inputs, values
        self.arguments = {**values, **inputs}
        self.outline = _library.outline(kernel)
        # For each input whose gradient is hand-written, the editor that holds it.
        self.editors = dict.fromkeys(self.outline.covered, _library.KERNEL_EDITOR) | parts.editors()
        self.float_outputs = self.outline.float_outputs
        floats = [name for name, each in inputs.items() if each.dtype.kind == "f"]
        self.floats = floats if self.float_outputs else []  # the inputs that have a gradient
        self.seconds: dict[str, float] = {}
        self.printed = ""  # by the run that is drawn
        self._tape = pg.Tape(persistent=True)
        self._outcomes: dict[str, tuple[Hashable, Any]] = {}

    def is_of(
        self, parts: _library.Parts, inputs: Mapping[str, pg.Tensor], values: Mapping[str, Any]
    ) -> bool:
        same_op = parts == self.parts and list(parts.gradients) == list(self.parts.gradients)
        return same_op and call_key(inputs, values) == call_key(self.inputs, self.values)

    @property
    def coarseness(self) -> float:
        """The relative error of storage that is narrower than the tensors' dtype, if any is."""
        return 0.0

    def shapes(self) -> dict[str, Index]:
        """Of the outputs."""
        return inspection.output_shapes(self.kernel, self.arguments)

    def outputs(self) -> Tensors:
        self._once("sizes", self._refuse_large)
        self._prepare()
        return self._once("run", self._run)

    def unwritten(self) -> Mapping[str, Array]:
        """By output, where nothing was written, if anywhere."""
        return {}

    def failing_output(self) -> str:
        return self._once("blame", lambda: inspection.failing_output(self.kernel, self.arguments))

    def gradient(self, name: str, dys: Tensors) -> pg.Tensor:
        """An output that `dys` lacks has no part in it."""
        self.outputs()
        key = call_key(dys, {})
        return self._once(f"gradient {name}", lambda: self.gradient_for(name, dys), key)

    def gradient_for(self, name: str, dys: Tensors) -> pg.Tensor:
        """For dys other than those that are drawn, so it is not kept."""
        return self._gradients([name], dys)[name]

    def random_dys(self) -> Tensors:
        return {name: noise(name, self.outputs()[name].shape) for name in self.float_outputs}

    def usual_size(self, name: str) -> float:
        """Of the gradient's largest element, for a random dy."""
        self.outputs()
        return self._once(
            f"size {name}", lambda: largest_size(self.gradient_for(name, self.random_dys()))
        )

    def derived(self, name: str) -> str:
        def derive() -> str:
            return inspection.derived_source(self.kernel, name, (), self.arguments)

        return self._once(f"derive {name}", derive)

    def emitted(self, what: str) -> str:
        return self._once(f"emit {what}", lambda: self.kernel.emit(what, **self.arguments))

    def costs(self) -> list[tuple[tuple[str, ...], inspection.Costs]]:
        sections = inspection.costs_by_section(self.kernel, self.arguments, self.device)
        return self._once("costs", lambda: list(sections))

    def has_costs(self) -> bool:
        return "costs" in self._outcomes

    def check(self) -> _library.GradientReport | str:
        """The report, or why there is none."""

        def check() -> _library.GradientReport | str:
            labels = {at: name for at, name in enumerate(self.inputs) if name in self.floats}
            kernel, left_out = _library.without_untaken(self.kernel)
            f, inputs = functools.partial(self._call, kernel), list(self.inputs.values())
            try:
                with time_allowed(limits.SECONDS_TO_CHECK):
                    report = _library.check_inputs(f, inputs, labels, outputs=self.kernel.outputs)
                return replace(report, _left_out=left_out)
            except OutOfTimeError:
                return (
                    f"The gradient is not checked: that takes over {limits.SECONDS_TO_CHECK:g} s."
                )

        if not self.float_outputs:
            return "There is no float output to have a gradient."
        if not self.floats:
            return "There is no float input to have a gradient."
        tensors = [*self.inputs.values(), *self.outputs().values()]
        if any(each.size > limits.LARGEST_CHECKED for each in tensors):
            return f"The gradient is not checked above {limits.LARGEST_CHECKED:,} elements."
        return self._once("check", check)

    def has_checked(self) -> bool:
        return "check" in self._outcomes

    @functools.cached_property
    def on_cpu(self) -> Self:
        return self.on(self.inputs, "cpu")

    def on(self, inputs: Tensors, device: str) -> Self:
        return type(self)(self.parts, self.kernel, inputs, self.values, device)

    def _refuse_large(self) -> None:
        for name, shape in self.shapes().items():
            limits.refuse_large(f"the {in_words(name)}", shape)

    def _prepare(self) -> None:
        self._once(
            "compile", lambda: inspection.compile_forward(self.kernel, self.arguments, self.device)
        )

    def _run(self) -> Tensors:
        self._tape = pg.Tape(persistent=True)
        with self._tape as tape:
            tape.watch([self.inputs[name] for name in self.floats])
            return by_name(self.kernel, self._call(self.kernel, *self.inputs.values()))

    def _gradients(self, names: Sequence[str], dys: Tensors) -> Tensors:
        outputs, sources = self.outputs(), {name: self.inputs[name] for name in names}
        targets = [outputs[each] for each in dys]
        gradients: Tensors = self._tape.gradient(targets, sources, [*dys.values()])
        return gradients

    def _call(self, kernel: Callable[..., Any], *tensors: pg.Tensor) -> Any:
        moved = {name: x.to(self.device) for name, x in zip(self.inputs, tensors, strict=True)}
        with pg.device(self.device):
            found = kernel(**self.values, **moved)
        if isinstance(found, tuple):
            return tuple(None if x is None else x.to("cpu") for x in found)
        return found.to("cpu")

    def _once(self, stage: str, compute: Callable[[], _Value], key: Hashable = None) -> _Value:
        """An error is kept too, so that a click does not start an endless loop again."""
        if stage not in self._outcomes or self._outcomes[stage][0] != key:
            start = time.perf_counter()
            try:
                self._outcomes[stage] = key, compute()
                self.seconds[stage] = time.perf_counter() - start
            except _library.Cancelled:
                raise
            except Exception as error:
                self._outcomes[stage] = key, error
        outcome: _Value | Exception = self._outcomes[stage][1]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class _Same:
    """Equal only for the very same tensor, as `==` on tensors compares their elements."""

    def __init__(self, tensor: pg.Tensor) -> None:
        self._tensor = tensor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._tensor is self._tensor

    def __hash__(self) -> int:
        return id(self._tensor)


def noise(output: str, shape: Index) -> pg.Tensor:
    """The random dy of an output."""
    seed = "dy" if output == inspection.RESULT else f"dy {output}"
    return pg.tensor(presets.preset("noise", shape, seed=seed))


def largest_size(tensor: pg.Tensor) -> float:
    return float(np.abs(np.asarray(tensor)).max(initial=0))


def call_key(inputs: Mapping[str, pg.Tensor], values: Mapping[str, Any]) -> Hashable:
    """Equal for calls with the same arguments."""
    numbers = [(name, repr(np.asarray(each, object).tolist())) for name, each in values.items()]
    return (*((name, _Same(each)) for name, each in inputs.items()), *numbers)
