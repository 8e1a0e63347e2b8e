"""One op on one set of arguments. Each stage runs once, however often it is asked for."""

import functools
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.workbench import limits, presets
from playground_widgets.worker import OutOfTimeError, time_allowed

_Value = TypeVar("_Value")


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
        self.floats = [name for name, each in inputs.items() if each.dtype.kind == "f"]
        self.seconds: dict[str, float] = {}
        self._tape = pg.Tape(persistent=True)
        self._outcomes: dict[str, tuple[Hashable, Any]] = {}

    def is_of(
        self, parts: _library.Parts, inputs: Mapping[str, pg.Tensor], values: Mapping[str, Any]
    ) -> bool:
        same_op = parts == self.parts and list(parts.gradients) == list(self.parts.gradients)
        return same_op and call_key(inputs, values) == call_key(self.inputs, self.values)

    def shape(self) -> tuple[int, ...]:
        return _library.output_shape(self.kernel, self.arguments)

    def output(self) -> pg.Tensor:
        def run() -> pg.Tensor:
            self._tape = pg.Tape(persistent=True)
            with self._tape as tape:
                tape.watch([self.inputs[name] for name in self.floats])
                return self._call(*self.inputs.values())

        limits.refuse_large("the output", self.shape())
        self._once(
            "compile", lambda: _library.compile_forward(self.kernel, self.arguments, self.device)
        )
        return self._once("run", run)

    def gradient(self, name: str, dy: pg.Tensor) -> pg.Tensor:
        self.output()
        return self._once(f"gradient {name}", lambda: self.gradient_for(name, dy), _Same(dy))

    def gradient_for(self, name: str, dy: pg.Tensor) -> pg.Tensor:
        """For a dy other than the one that is drawn, so it is not kept."""
        output = self.output()
        gradient: pg.Tensor = self._tape.gradient(output, self.inputs[name], dy)
        return gradient

    def usual_size(self, name: str) -> float:
        """Of the gradient's largest element, for a random dy."""

        def measure() -> float:
            noise = pg.tensor(presets.preset("noise", output.shape, seed="dy"))
            return largest_size(self.gradient_for(name, noise))

        output = self.output()
        return self._once(f"size {name}", measure)

    def derived(self, name: str) -> str:
        def derive() -> str:
            return _library.derived_source(self.kernel, name, (), self.arguments)

        return self._once(f"derive {name}", derive)

    def emitted(self, what: str) -> str:
        return self._once(f"emit {what}", lambda: self.kernel.emit(what, **self.arguments))

    def costs(self) -> dict[tuple[str, ...], _library.inspection.Costs]:
        sections = _library.inspection.costs_by_section(self.kernel, self.arguments, self.device)
        return self._once("costs", lambda: dict(sections))

    def has_costs(self) -> bool:
        return "costs" in self._outcomes

    def check(self) -> _library.GradientReport | str:
        """The report, or why there is none."""

        def check() -> _library.GradientReport | str:
            labels = {at: name for at, name in enumerate(self.inputs) if name in self.floats}
            try:
                with time_allowed(limits.SECONDS_TO_CHECK):
                    return _library.check_inputs(self._call, list(self.inputs.values()), labels)
            except OutOfTimeError:
                return (
                    f"The gradient is not checked: that takes over {limits.SECONDS_TO_CHECK:g} s."
                )

        if not self.floats:
            return "There is no float input to have a gradient."
        if any(
            each.size > limits.LARGEST_CHECKED for each in [*self.inputs.values(), self.output()]
        ):
            return f"The gradient is not checked above {limits.LARGEST_CHECKED:,} elements."
        return self._once("check", check)

    def has_checked(self) -> bool:
        return "check" in self._outcomes

    @functools.cached_property
    def on_cpu(self) -> "Run":
        return Run(self.parts, self.kernel, self.inputs, self.values)

    def _call(self, *tensors: pg.Tensor) -> pg.Tensor:
        moved = {name: x.to(self.device) for name, x in zip(self.inputs, tensors, strict=True)}
        with pg.device(self.device):
            output: pg.Tensor = self.kernel(**self.values, **moved)
        return output.to("cpu")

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


def largest_size(tensor: pg.Tensor) -> float:
    return float(np.abs(np.asarray(tensor)).max(initial=0))


def call_key(inputs: Mapping[str, pg.Tensor], values: Mapping[str, Any]) -> Hashable:
    """Equal for calls with the same arguments."""
    numbers = [(name, repr(np.asarray(each, object).tolist())) for name, each in values.items()]
    return (*((name, _Same(each)) for name, each in inputs.items()), *numbers)
