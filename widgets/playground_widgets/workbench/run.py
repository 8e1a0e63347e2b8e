"""One op on one set of arguments. Each stage runs once, however often it is asked for."""

import functools
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.calls import by_name
from playground_widgets.pictures.summary import Index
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
        self.float_outputs = self.outline.float_outputs
        floats = [name for name, each in inputs.items() if each.dtype.kind == "f"]
        self.floats = floats if self.float_outputs else []  # the inputs that have a gradient
        self.seconds: dict[str, float] = {}
        self._tape = pg.Tape(persistent=True)
        self._outcomes: dict[str, tuple[Hashable, Any]] = {}

    def is_of(
        self, parts: _library.Parts, inputs: Mapping[str, pg.Tensor], values: Mapping[str, Any]
    ) -> bool:
        same_op = parts == self.parts and list(parts.gradients) == list(self.parts.gradients)
        return same_op and call_key(inputs, values) == call_key(self.inputs, self.values)

    def shapes(self) -> dict[str, Index]:
        """Of the outputs."""
        return inspection.output_shapes(self.kernel, self.arguments)

    def outputs(self) -> Tensors:
        def compile_() -> None:
            for name, shape in self.shapes().items():
                limits.refuse_large(f"the {in_words(name)}", shape)
            inspection.compile_forward(self.kernel, self.arguments, self.device)

        def run() -> Tensors:
            self._tape = pg.Tape(persistent=True)
            with self._tape as tape:
                tape.watch([self.inputs[name] for name in self.floats])
                return by_name(self.kernel, self._call(*self.inputs.values()))

        self._once("compile", compile_)
        return self._once("run", run)

    def failing_output(self) -> str:
        return self._once("blame", lambda: inspection.failing_output(self.kernel, self.arguments))

    def gradient(self, name: str, dys: Tensors) -> pg.Tensor:
        """An output that `dys` lacks has no part in it."""
        self.outputs()
        key = call_key(dys, {})
        return self._once(f"gradient {name}", lambda: self.gradient_for(name, dys), key)

    def gradient_for(self, name: str, dys: Tensors) -> pg.Tensor:
        """For dys other than those that are drawn, so it is not kept."""
        outputs = self.outputs()
        targets = [outputs[each] for each in dys]
        gradient: pg.Tensor = self._tape.gradient(targets, self.inputs[name], [*dys.values()])
        return gradient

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
            try:
                with time_allowed(limits.SECONDS_TO_CHECK):
                    return _library.check_inputs(
                        self._call, list(self.inputs.values()), labels, outputs=self.kernel.outputs
                    )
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
    def on_cpu(self) -> "Run":
        return Run(self.parts, self.kernel, self.inputs, self.values)

    def _call(self, *tensors: pg.Tensor) -> Any:
        moved = {name: x.to(self.device) for name, x in zip(self.inputs, tensors, strict=True)}
        with pg.device(self.device):
            found = self.kernel(**self.values, **moved)
        return tuple(x.to("cpu") for x in found) if isinstance(found, tuple) else found.to("cpu")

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
