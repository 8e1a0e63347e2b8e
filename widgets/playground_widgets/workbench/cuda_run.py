"""A `Run` of CUDA C, and the choice between the two kinds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import cuda, inspection
from playground_widgets.calls import by_name
from playground_widgets.pictures.summary import Array
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run, Tensors, call_key
from playground_widgets.worker import OutOfTimeError, time_allowed

_STEP = 1e-6  # of finite differences, as a share of the element's size
_ROUNDING = 64 * np.finfo(np.float64).eps


def new_run(
    parts: _library.Parts,
    kernel: pg.Kernel,
    inputs: Tensors,
    values: Mapping[str, Any],
    device: str,
) -> Run:
    kind = CudaRun if _library.outline(kernel).is_cuda else Run
    return kind(parts, kernel, inputs, values, device)


class CudaRun(Run):
    _printed_forward = ""

    def unwritten(self) -> Mapping[str, Array]:
        def find() -> Mapping[str, Array]:
            with suppress(OutOfTimeError, pg.TimeLimitError), time_allowed(limits.SECONDS_TO_RUN):
                return {name: x for name, x in self.watcher().unwritten().items() if x.any()}
            return {}

        self.outputs()
        return self._once("unwritten", find)

    def gradient(self, name: str, dys: Tensors) -> pg.Tensor:
        def find() -> Tensors:
            if self.device != "cpu":
                self.on_cpu.gradient(name, dys)
            with self._printing(self._printed_forward):
                return self._gradients(self.floats, dys)

        self.outputs()
        return self._once("gradient", find, call_key(dys, {}))[name]

    def gradient_for(self, name: str, dys: Tensors) -> pg.Tensor:
        """One backward kernel gives them all, and one for a single input would be compiled anew."""
        return self._gradients(self.floats, dys)[name]

    def check(self) -> _library.GradientReport | str:
        """Its thousands of runs, all close to this one, go without hazard checks."""
        if self.outline.covered and self.floats:
            self.usual_size(self.floats[0])  # which runs the backward with them
        with pg.hazard_checks(False):
            return super().check()

    def watcher(self) -> cuda.Watcher:
        return self._once("watcher", lambda: cuda.forward_watcher(self.kernel, self.arguments))

    def backward_watcher(self, dys: Tensors) -> cuda.Watcher:
        def make() -> cuda.Watcher:
            return cuda.backward_watcher(self.kernel, self.arguments, dys, self.outputs())

        return self._once("backward watcher", make, call_key(dys, {}))

    def profiles(self) -> list[cuda.Profile]:
        """Of each launch, and then of those of a hand-written backward."""

        def count() -> list[cuda.Profile]:
            found = self.watcher().profiles()
            with suppress(pg.KernelError):
                if self.outline.covered:
                    dys, outputs = self.random_dys(), self.outputs()
                    backward = cuda.backward_watcher(self.kernel, self.arguments, dys, outputs)
                    found += backward.profiles()
            return found

        return self._once("costs", count)

    def slopes(self, element: inspection.Reading) -> dict[str, Array]:
        """By finite differences in float64, as CUDA C has no forward mode."""
        wide = {
            n: pg.astype(x, "float64") if n in self.floats else x for n, x in self.inputs.items()
        }
        step = _STEP * max(1.0, abs(float(wide[element.input].numpy()[element.index])))

        def moved(by: float) -> Tensors:
            x = np.array(wide[element.input].numpy())
            x[element.index] += by
            inputs = wide | {element.input: pg.tensor(x, device="cpu")}
            return by_name(self.kernel, self.kernel(**self.values, **inputs))

        above, below, found = moved(step), moved(-step), {}
        for name in (name for name in above if name not in self.outline.ints):
            high, low = above[name].numpy(), below[name].numpy()
            with np.errstate(all="ignore"):
                is_moved = abs(high - low) > _ROUNDING * abs(high)
                found[name] = np.where(is_moved, (high - low) / (2 * step), 0)
        return found

    def _prepare(self) -> None:
        """A GPU checks nothing, and one stray access there ends the whole CUDA context."""
        if self.device != "cpu":
            self.on_cpu.outputs()

    def _run(self) -> Tensors:
        with self._printing(""):
            outputs = super()._run()
        self._printed_forward = self.printed
        return outputs

    @contextmanager
    def _printing(self, earlier: str) -> Iterator[None]:
        def keep(text: str) -> None:
            self.printed += text[: limits.MOST_PRINTED + 1 - len(self.printed)]

        self.printed = earlier
        with _library.printing_to(keep):
            yield
